# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Builds a reader that needs no library, for x86-64 or arm64.
# shellcheck source=tools/testing/vm/lib.sh
. /src/tools/testing/vm/lib.sh

reader=(--locked --features probes --manifest-path /src/tools/rdmascope/Cargo.toml)
libraries=(libc6 libelf1t64 libgcc-s1 libzstd1 zlib1g)
archives=(libc6-dev libelf-dev libgcc-14-dev libzstd-dev zlib1g-dev linux-libc-dev)
rust=$(dpkg-query -Wf '${Version}' rustc)
declare -A machines=([amd64]=x86_64 [arm64]=aarch64)

# The C libraries and Rust's own, for $arch. The latter must be the compiler's very release.
fetch_libraries() {
	local DEB_ARCH=$arch deb

	cd "$(mktemp -d)"
	suite_apt trixie apt-get update --error-on=any
	suite_apt trixie apt-get download "${libraries[@]}" "${archives[@]}" gcc-14-base \
		"libstd-rust-dev=$rust"
	# The libelf.a of elfutils 0.192 lacks one of its own object files.
	rm libelf*.deb
	suite_apt trixie-backports apt-get update --error-on=any
	suite_apt trixie-backports apt-get download libelf1t64 libelf-dev
	rm -rf "$sysroot.part"
	for deb in *.deb; do
		dpkg-deb -x "$deb" "$sysroot.part"
		dpkg-deb -W "$deb" >>"$sysroot.part/packages"
	done
	# With no shared library to be found, the linker cannot pick one.
	find "$sysroot.part" -name '*.so*' ! -type d -delete
	mv "$sysroot.part" "$sysroot"
}

# Its programs go to /build/cargo/$target/release.
build_static() {
	local flags=(--sysroot "$sysroot/usr" -C target-feature=+crt-static -C linker=clang) argument

	for argument in "--target=$target" "--sysroot=$sysroot" -fuse-ld=lld -lzstd; do
		flags+=(-C "link-arg=$argument")
	done
	env -u ARCH RUSTFLAGS="${flags[*]}" "CC_$target=clang" "AR_$target=llvm-ar" \
		"CFLAGS_$target=--sysroot=$sysroot" cargo build --release --target "$target" "${reader[@]}"
}

# aim_at ARCH: sets $arch, $target and $sysroot for that Debian architecture.
aim_at() {
	arch=$1
	target=${machines[$arch]}-unknown-linux-gnu
	sysroot=/cache/sysroot/$arch-$(echo "$rust ${libraries[*]} ${archives[*]}" | digest)
	(
		lock "$sysroot.lock"
		[ -d "$sysroot" ] || step "/cache/log/sysroot-$arch" "fetching the libraries for $arch" fetch_libraries
	)
}
