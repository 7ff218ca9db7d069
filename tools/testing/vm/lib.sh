# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the set-up scripts share. Progress goes to stderr, results to stdout.

set -euo pipefail
shopt -s inherit_errexit nullglob

# What this run's guests boot. Each run has a /tmp of its own.
# shellcheck disable=SC2034 # for the scripts that source this
guest_dir=/tmp/guest

die() {
	echo "rdmascope: $*" >&2
	exit 1
}

# A short name for the content on standard input.
digest() {
	sha256sum | cut -c1-16
}

# The words of list files, without their comments.
words() {
	sed 's/#.*//' "$@" | xargs -r -n1
}

# suite_apt SUITE COMMAND...: runs one of apt's commands on that suite of the root's mirror.
# With SOURCES=deb-src, it is the suite's source packages. With DEB_ARCH, it is that architecture's,
# of which none is installed.
suite_apt() {
	local dir=/tmp/apt/$1 foreign=()

	[ -z "${DEB_ARCH:-}" ] || foreign=(-o "APT::Architecture=$DEB_ARCH" -o "APT::Architectures=$DEB_ARCH"
		-o Dir::State::status=/dev/null)
	mkdir -p "$dir"/{lists,archives}/partial
	echo "${SOURCES:-deb} $(grep -om1 -E 'https?://[^ ]+' /etc/apt/sources.list) $1 main" \
		>"$dir/sources.list"
	"$2" -o Dir::Etc::SourceList="$dir/sources.list" -o Dir::Cache="$dir" \
		-o Dir::State::Lists="$dir/lists" -o APT::Sandbox::User=root "${foreign[@]}" "${@:3}"
}

# listed DIR: the patches in DIR, in order.
listed() {
	local name

	for name in $(words "$1/series"); do
		echo "$1/$name"
	done
}

# series_names DIR: the series in DIR, which is the project's patches/, in order.
series_names() {
	awk '/^[a-z]/ { print $1 }' "$1/order"
}

# kernel_patches DIR: the patches of all of those, in order.
kernel_patches() {
	local name

	for name in $(series_names "$1"); do
		listed "$1/$name"
	done
}

# read_patches COMMAND...: sets the array "patches" to what that prints, by default to the project's.
read_patches() {
	local listing

	[ $# -gt 0 ] || set -- kernel_patches /src/patches
	listing=$("$@")
	# shellcheck disable=SC2034 # for the caller
	mapfile -t patches <<<"$listing"
}

# patch_name: turns the subject on standard input into the name of its file in patches/.
patch_name() {
	sed -E "s/'//g; s/[^[:alnum:]]+/-/g; s/.*/\L&.patch/"
}

# lock FILE: holds FILE until this shell exits.
lock() {
	local fd

	mkdir -p "$(dirname "$1")"
	exec {fd}>"$1"
	flock -n "$fd" && return
	echo "  waiting for another build that uses the cache" >&2
	flock "$fd"
}

# step LOG TITLE COMMAND...: runs a long command with its output in LOG.
step() {
	local log=$1 title=$2 start=$SECONDS status=0 ticker

	shift 2
	mkdir -p "$(dirname "$log")"
	echo "  $title" >&2
	(
		# Unlike sleep, read leaves no child behind to keep a lock.
		while ! read -r -t 30 <> <(:); do
			echo "    $((SECONDS - start)) s: $(tail -n1 "$log" | cut -c1-70)" >&2
		done
	) >/dev/null &
	ticker=$!
	# In a condition, the command would run with errexit switched off.
	set +e
	(
		set -e
		"$@"
	) >"$log" 2>&1 </dev/null
	status=$?
	set -e
	kill "$ticker"
	[ "$status" = 0 ] && return
	tail -n 120 "$log" >&2
	die "failed: $title. The whole log is $(host_path "$log")"
}

# The name that a file has outside the toolchain root.
host_path() {
	case $1 in
	/cache/*) echo "${HOST_CACHE:-/cache}${1#/cache}" ;;
	/build/*) echo "${HOST_BUILD:-/build}${1#/build}" ;;
	*) echo "$1" ;;
	esac
}
