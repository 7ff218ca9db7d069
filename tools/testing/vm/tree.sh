# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Brings $linux, by default this flavour's kernel tree, to a wanted state. Only what
# differs is written, so that the next build is incremental.
vm=/src/tools/testing/vm
# shellcheck source=tools/testing/vm/lib.sh
. $vm/lib.sh

# Kbuild's searches for sources pass over a directory of this name, which is quilt's.
state=${linux:=/linux}/.pc
source_id=$($vm/linux-source id)

# Looking for warnings is a quarter of clang's time, so of the built-in code only ours gets it.
# shellcheck disable=SC2016 # for make to expand
export MAKEFLAGS='CFLAGS_KERNEL=$$(if\ $$(filter\ drivers/infiniband/%\ net/rds/%\ rust/helpers/helpers.o,$$@),,-w)'
# Debug information is there only to be turned into BTF. pahole leaves Rust out of that, and no
# probe looks into the built-in code of these directories. A user's own configuration keeps it all.
# resolve_btfids warns of their tracepoints, which BPF then cannot use.
if [[ $FLAVOR != debug && ! -e /host/config ]]; then
	# shellcheck disable=SC2016 # for make to expand
	MAKEFLAGS+='\ $$(if\ $$(filter\ arch/%\ crypto/%\ drivers/%\ lib/%,$$@),-g0)'
	MAKEFLAGS+=' RUSTFLAGS_KERNEL=-Cdebuginfo=0'
fi

# series_patches [NAME]: those of out/series; or that part of it, after the parts that it builds on.
series_patches() {
	local dir=/src/out/series/${1:-} base

	[ -e "$dir/series" ] || die "'make series' has written no $dir"
	for base in $([ -z "${1:-}" ] || cat "$dir/base"); do
		listed "/src/out/series/$base"
	done
	listed "${dir%/}"
}

# options STATE PATCH...: sets the option of each module that those patches add.
options() {
	sed -n "/^+config /{N; s/^+config \(.*\)\n+\ttristate.*/CONFIG_\1=$1/p}" /dev/null "${@:2}"
}

# fragments FLAVOR: the files that make up its configuration.
fragments() {
	printf '%s\n' "$vm"/config/{required,base,"${ARCH:-x86_64}"}
	echo "$vm/config/$([ "$1" = debug ] && echo debug || echo bpf)"
}

is_current() {
	[ "$(cat "$state/$1" 2>/dev/null)" = "$2" ]
}

unpack() {
	find "$linux" -mindepth 1 -delete
	$vm/linux-source unpack "$linux"
	mkdir -p "$state/pristine"
	touch "$state/touched"
	echo "$source_id" >"$state/source"
}

# Enters the tree, which is this shell's until it exits.
take_tree() {
	lock "/cache/tree/$TREE.lock"
	log=/cache/log/kernel-$TREE
	cd "$linux" || exit
	is_current source "$source_id" || step "$log" "unpacking Linux" unpack
}

# set_patches PATCH...: patches a copy of the files concerned, then writes that back.
set_patches() {
	local work file patch

	sed -n 's,^diff --git a/.* b/,,p' /dev/null "$@" | sort -u | while read -r file; do
		grep -qxF "$file" "$state/touched" && continue
		[ ! -e "$file" ] || cp --parents "$file" "$state/pristine"
		echo "$file" >>"$state/touched"
	done
	work=$(mktemp -d)
	cp -r "$state/pristine/." "$work"
	for patch; do
		patch -d "$work" -p1 -s -f -F0 --no-backup-if-mismatch <"$patch" >&2 ||
			die "${patch#/src/} does not apply"
	done
	while read -r file; do
		[ -e "$work/$file" ] || rm -f "$file"
	done <"$state/touched"
	rsync -r --checksum "$work/" "$linux"
	rm -r "$work"
}

# patches_id PATCH...: a name for what those change.
patches_id() {
	cat /dev/null "$@" | sed '/^From 0*/,/^---$/d; /^index /d' | digest
}

# export_tree DIR ARCH: copies the headers for user space, what an external module builds against, and
# the kernel's test and lint tools.
export_tree() {
	mkdir -p "$1/uapi/linux"
	cp -r usr/include/rdma "$1/uapi"
	cp usr/include/linux/rds.h "$1/uapi/linux"
	srctree=. SRCARCH=$2 CC='' HOSTCC='' scripts/package/install-extmod-build "$1/build"
	cp -a --parents .config .rustfmt.toml .clippy.toml rust/*.{rmeta,so} \
		drivers/infiniband/{core,sw/rxe}/*.h net/rds/*.h tools/testing/kunit \
		tools/testing/selftests/{run_kselftest.sh,kselftest} "$1/build"
}

# merge_config FRAGMENT...: adds them to .config.
merge_config() {
	rm -f "$state/config"
	scripts/kconfig/merge_config.sh -m .config "$@"
	make olddefconfig
}

configure() {
	local lost

	make tinyconfig
	merge_config "$@"
	lost=$(grep -h ^CONFIG_ "$@" | grep -vxFf .config) && die "this kernel does not accept: $lost"
	config_id "$@" >"$state/config"
}

config_id() {
	grep -h CONFIG_ "$@" | sort | digest
}

# set_config FRAGMENT...: makes .config from tinyconfig and those.
set_config() {
	is_current config "$(config_id "$@")" || step "$log" "configuring Linux" configure "$@"
}
