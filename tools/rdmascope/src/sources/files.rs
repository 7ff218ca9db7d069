// SPDX-License-Identifier: GPL-2.0

//! Small files in `/proc` and `/sys`.

use std::fmt::Display;
use std::fs;
use std::path::Path;
use std::str::FromStr;

/// A file's text, without its final newline.
pub fn read_text(path: impl AsRef<Path>) -> Option<String> {
    let bytes = fs::read(path).ok()?;
    let bytes = bytes.strip_suffix(b"\n").unwrap_or(&bytes);
    Some(String::from_utf8_lossy(bytes).into_owned())
}

pub fn read_number<T: FromStr>(path: impl AsRef<Path>) -> Option<T> {
    read_text(path)?.parse().ok()
}

/// Parses one of a process's files. A name need not be UTF-8, and `procfs` alone would refuse that.
pub fn read_proc<T: procfs::FromRead>(pid: impl Display, file: &str) -> Option<T> {
    T::from_read(read_text(format!("/proc/{pid}/{file}"))?.as_bytes()).ok()
}
