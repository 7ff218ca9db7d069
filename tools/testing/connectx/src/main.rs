// SPDX-License-Identifier: GPL-2.0 OR MIT

//! `connectx DIR`: serves the cards on sockets in `DIR`, until QEMU leaves.

use std::{env, path::PathBuf, process::ExitCode};

fn main() -> ExitCode {
    let arguments: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let result = match &arguments[..] {
        [directory] if directory.is_dir() => connectx::serve(directory),
        _ => Err("give one directory, for the sockets mlx5_0, mlx5_1 and control".into()),
    };
    if let Err(error) = result {
        eprintln!("connectx: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
