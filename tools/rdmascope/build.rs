// SPDX-License-Identifier: GPL-2.0

//! With the feature `probes`, compiles each source's BPF program and makes Rust types of its structs.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "probes")]
    compile_probes();
}

#[cfg(feature = "probes")]
fn compile_probes() {
    use std::{env, path::PathBuf};

    println!("cargo::rerun-if-env-changed=CLANG");
    // A new source is named there.
    println!("cargo::rerun-if-changed=src/sources/mod.rs");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let clang = env::var("CLANG").unwrap_or("clang".into());
    let target = match env::var("CARGO_CFG_TARGET_ENDIAN").as_deref() {
        Ok("big") => "--target=bpfeb",
        _ => "--target=bpfel",
    };
    // Debian keeps <asm/types.h> apart. Any machine's will do for the types that are used.
    let multiarch = format!("-idirafter/usr/include/{}-linux-gnu", env::consts::ARCH);
    let files = glob::glob("src/sources/*/*.[ch]").expect("the pattern is valid");
    for file in files.flatten() {
        println!("cargo::rerun-if-changed={}", file.display());
        let Some(name) = file
            .file_name()
            .and_then(|it| it.to_str()?.strip_suffix(".bpf.c"))
        else {
            continue;
        };
        libbpf_cargo::SkeletonBuilder::new()
            .source(&file)
            .clang(&clang)
            .clang_args([target, "-Wall", "-Werror", &multiarch])
            .obj(out.join(format!("{name}.bpf.o")))
            .reference_obj(true)
            .build_and_generate(out.join(format!("{name}.skel.rs")))
            .unwrap_or_else(|error| panic!("{clang} could not compile {file:?}: {error:#}"));
    }
}
