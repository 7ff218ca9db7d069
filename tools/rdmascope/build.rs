// SPDX-License-Identifier: GPL-2.0

//! Compiles the BPF programs, if the feature `probes` is on.

use std::env;
use std::path::Path;
use std::process::Command;

const SOURCES: &str = "src/collect/probes";
const PROGRAMS: [&str; 2] = ["query", "recorder"];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_PROBES").is_none() {
        return;
    }
    println!("cargo::rerun-if-env-changed=CLANG");
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("cargo did not set {name}"));
    let clang = env::var("CLANG").unwrap_or("clang".into());
    let target = match variable("CARGO_CFG_TARGET_ENDIAN").as_str() {
        "big" => "--target=bpfeb",
        _ => "--target=bpfel",
    };
    // Debian keeps <asm/types.h> apart. Any machine's will do for the types that are used.
    let multiarch = format!("/usr/include/{}-linux-gnu", env::consts::ARCH);
    for header in ["core.h", "recorder.h"] {
        println!("cargo::rerun-if-changed={SOURCES}/{header}");
    }
    for program in PROGRAMS {
        let source = format!("{SOURCES}/{program}.bpf.c");
        println!("cargo::rerun-if-changed={source}");
        let status = Command::new(&clang)
            .args([target, "-O2", "-g", "-Wall", "-Werror", "-c", &source])
            .args(["-idirafter", &multiarch])
            .args(["-isystem", &variable("DEP_BPF_INCLUDE"), "-o"])
            .arg(Path::new(&variable("OUT_DIR")).join(format!("{program}.bpf.o")))
            .status()
            .unwrap_or_else(|error| panic!("the feature `probes` needs {clang}: {error}"));
        assert!(status.success(), "{clang} could not compile {source}");
    }
}
