// SPDX-License-Identifier: GPL-2.0

//! The RDS info protocol: `getsockopt` gives an array of records, or the length that it needs.

use std::{
    io,
    os::fd::{AsRawFd, FromRawFd, OwnedFd},
};

use crate::model::Host;
use crate::sources::{files::read_text, host};
use crate::{Error, Result};

const SOL_RDS: libc::c_int = 276;

/// How often to ask before concluding that records appear faster than they can be read.
const ATTEMPTS: usize = 32;

/// An info option, and how to read its records of `SIZE` bytes.
pub(super) struct InfoOption<T, const SIZE: usize> {
    pub option: i32,
    /// What the records describe, for messages.
    pub subject: &'static str,
    pub module: &'static str,
    pub decode: fn(&[u8; SIZE]) -> T,
}

enum Reply {
    Records { each: usize, length: usize },
    NeedsLength(usize),
}

/// A socket through which to ask about RDS in this network namespace.
pub struct Info(OwnedFd);

impl Info {
    /// Opens the socket. If RDS is not loaded, the error's number is `EAFNOSUPPORT`.
    #[allow(unsafe_code)]
    pub fn open() -> Result<Self> {
        let failure = |error: io::Error| {
            let error = Error::io("cannot open an RDS socket", &error);
            match (error.errno(), host::read().lacks_module(Host::RDS_MODULE)) {
                (Some(libc::EAFNOSUPPORT), true) => {
                    error.remedy("the rds module is not loaded: run `modprobe rds_rdma`")
                }
                (Some(libc::EAFNOSUPPORT), false) => error
                    .remedy("the rds module is not loaded: run `modprobe -a rds_rdma rds_mr_info`"),
                _ => error,
            }
        };
        // Opening the socket would load the module, and looking should change nothing.
        let is_absent = |list: String| !list.lines().any(|line| line.starts_with("RDS "));
        if read_text("/proc/net/protocols").is_some_and(is_absent) {
            return Err(failure(io::Error::from_raw_os_error(libc::EAFNOSUPPORT)));
        }
        // SAFETY: `socket` takes no pointers.
        let fd =
            unsafe { libc::socket(libc::AF_RDS, libc::SOCK_SEQPACKET | libc::SOCK_CLOEXEC, 0) };
        if fd < 0 {
            return Err(failure(io::Error::last_os_error()));
        }
        // SAFETY: The descriptor is new, and nothing else owns it.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(fd) }))
    }

    pub(super) fn read<T, const SIZE: usize>(
        &self,
        source: &InfoOption<T, SIZE>,
    ) -> Result<Vec<T>> {
        source.read(|buffer| self.ask(source.option, buffer))
    }

    #[allow(unsafe_code)]
    fn ask(&self, option: i32, buffer: &mut [u8]) -> io::Result<Reply> {
        let mut length = libc::socklen_t::try_from(buffer.len()).map_err(io::Error::other)?;
        let (fd, start) = (self.0.as_raw_fd(), buffer.as_mut_ptr().cast());
        // SAFETY: The kernel writes at most `length` bytes at `start`, which is all of `buffer`.
        let result = unsafe { libc::getsockopt(fd, SOL_RDS, option, start, &mut length) };
        let length = length as usize;
        if let Ok(each) = usize::try_from(result) {
            return Ok(Reply::Records { each, length });
        }
        match io::Error::last_os_error() {
            error if error.raw_os_error() == Some(libc::ENOSPC) => Ok(Reply::NeedsLength(length)),
            error => Err(error),
        }
    }
}

impl<T, const SIZE: usize> InfoOption<T, SIZE> {
    fn read(&self, mut ask: impl FnMut(&mut [u8]) -> io::Result<Reply>) -> Result<Vec<T>> {
        let mut buffer = Vec::new();
        for _ in 0..ATTEMPTS {
            match ask(&mut buffer).map_err(|error| self.explain(&error))? {
                // The spare room lets a host that keeps opening sockets be read at all.
                Reply::NeedsLength(length) => buffer.resize(length + length / 4, 0),
                Reply::Records { each, length } => {
                    buffer.truncate(length);
                    return self.decode_all(each, &buffer);
                }
            }
        }
        Err(self
            .failure("their number keeps growing")
            .remedy("try again"))
    }

    fn decode_all(&self, each: usize, bytes: &[u8]) -> Result<Vec<T>> {
        // Oracle's kernels append fields to mainline's records, and give our number to another.
        if each < SIZE || (each > SIZE && self.module == Host::RDS_MODULE) {
            let option = self.option;
            let cause = format!("option {option} has records of {each} bytes here, not {SIZE}");
            return Err(self
                .failure(&cause)
                .remedy("this kernel's format is unknown"));
        }
        let records = bytes.chunks_exact(each).filter_map(<[u8]>::first_chunk);
        Ok(records.map(self.decode).collect())
    }

    fn failure(&self, cause: &str) -> Error {
        Error::new(format!("cannot list RDS {}: {cause}", self.subject))
    }

    fn explain(&self, error: &io::Error) -> Error {
        let module = self.module;
        match error.raw_os_error() {
            Some(libc::ENOPROTOOPT) if host::read().lacks_module(module) => self.failure(&format!(
                "that takes {module}, which this kernel does not have"
            )),
            Some(libc::ENOPROTOOPT) => self
                .failure(&format!("the {module} module is not loaded"))
                .remedy(format!("run `modprobe {module}`")),
            Some(libc::EACCES) => self
                .failure("that needs CAP_NET_ADMIN")
                .remedy(host::how_to_get_privilege()),
            _ => Error::io(format_args!("cannot list RDS {}", self.subject), error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAIRS: InfoOption<[u8; 2], 2> = InfoOption {
        option: 7,
        subject: "pairs",
        module: "pairing",
        decode: |bytes| *bytes,
    };

    /// Reads from a kernel that has `count(call)` records of `each` bytes, all ones.
    fn read(each: usize, count: impl Fn(u32) -> usize) -> Result<Vec<[u8; 2]>> {
        let mut calls = 0..;
        PAIRS.read(|buffer| {
            let length = each * count(calls.next().unwrap());
            Ok(match buffer.get_mut(..length) {
                Some(room) => {
                    room.fill(1);
                    Reply::Records { each, length }
                }
                None => Reply::NeedsLength(length),
            })
        })
    }

    #[test]
    fn records_that_appear_between_calls_are_read() {
        let records = read(2, |call| 10_usize.pow(call.min(3))).unwrap();
        assert_eq!(records, [[1, 1]; 1000]);
    }

    #[test]
    fn records_that_vanish_between_calls_are_not_invented() {
        let records = read(2, |call| if call == 0 { 100 } else { 3 }).unwrap();
        assert_eq!(records, [[1, 1]; 3]);
    }

    #[test]
    fn endless_growth_ends_in_an_error() {
        let error = PAIRS.read(|_| Ok(Reply::NeedsLength(2))).unwrap_err();
        assert!(error.to_string().contains("keeps growing"), "{error}");
    }

    #[test]
    fn a_shorter_record_is_refused_even_if_there_is_none() {
        for count in [2, 0] {
            let error = read(1, |_| count).unwrap_err().to_string();
            assert!(error.contains("1 bytes here, not 2"), "{error}");
        }
    }

    #[test]
    fn a_longer_record_gives_its_known_start_unless_the_option_is_ours() {
        let bytes = [1, 2, 9, 3, 4, 9];
        assert_eq!(PAIRS.decode_all(3, &bytes).unwrap(), [[1, 2], [3, 4]]);
        let ours = InfoOption {
            module: Host::RDS_MODULE,
            ..PAIRS
        };
        for bytes in [&bytes[..], &[]] {
            let error = ours.decode_all(3, bytes).unwrap_err().to_string();
            assert!(error.contains("3 bytes here, not 2"), "{error}");
        }
    }
}
