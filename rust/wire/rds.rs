// SPDX-License-Identifier: GPL-2.0

//! The record that `getsockopt(SOL_RDS, RDS_INFO_MRS)` returns for each socket.
//!
//! This is `struct rds_info_mr` of `<linux/rds.h>`: packed, and in the host's byte order but for
//! the address and the port. `rds_mr_info` checks the two against each other when it is built.

// The kernel only encodes and the reader only decodes.
#![allow(dead_code)]

use core::net::Ipv6Addr;

/// The `SOL_RDS` option that returns [`MrRecord`]s.
pub const RDS_INFO_MRS: i32 = 10018;

/// Where each field of an encoded [`MrRecord`] starts.
#[allow(missing_docs)]
pub mod offset {
    pub const PID: usize = 0;
    pub const COMM: usize = 4;
    pub const GETS: usize = 20;
    pub const PUTS: usize = 28;
    pub const ADDR: usize = 36;
    pub const PORT: usize = 52;
    pub const TOS: usize = 54;
}

/// One socket's use of memory regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MrRecord {
    /// The process that made the socket, or 0 if no pid names it for this reader.
    pub pid: u32,
    /// That process's name at the time, padded with NULs. It chose these bytes.
    pub comm: [u8; 16],
    /// MRs obtained since the socket was made.
    pub gets: u64,
    /// MRs given back.
    pub puts: u64,
    /// The bound address: IPv4-mapped for IPv4, unspecified for an unbound socket.
    pub addr: Ipv6Addr,
    /// The bound port, or 0.
    pub port: u16,
    /// The type of service.
    pub tos: u8,
}

impl MrRecord {
    /// The size of an encoded record.
    pub const SIZE: usize = 55;

    /// Encodes the record. Every byte belongs to a field.
    #[inline]
    pub fn to_bytes(self) -> [u8; Self::SIZE] {
        let mut bytes = [0; Self::SIZE];
        bytes[offset::PID..offset::COMM].copy_from_slice(&self.pid.to_ne_bytes());
        bytes[offset::COMM..offset::GETS].copy_from_slice(&self.comm);
        bytes[offset::GETS..offset::PUTS].copy_from_slice(&self.gets.to_ne_bytes());
        bytes[offset::PUTS..offset::ADDR].copy_from_slice(&self.puts.to_ne_bytes());
        bytes[offset::ADDR..offset::PORT].copy_from_slice(&self.addr.octets());
        bytes[offset::PORT..offset::TOS].copy_from_slice(&self.port.to_be_bytes());
        bytes[offset::TOS] = self.tos;
        bytes
    }

    /// Decodes a record.
    pub fn from_bytes(bytes: &[u8; Self::SIZE]) -> Self {
        fn field<const N: usize>(bytes: &[u8; MrRecord::SIZE], start: usize) -> [u8; N] {
            core::array::from_fn(|i| bytes[start + i])
        }

        Self {
            pid: u32::from_ne_bytes(field(bytes, offset::PID)),
            comm: field(bytes, offset::COMM),
            gets: u64::from_ne_bytes(field(bytes, offset::GETS)),
            puts: u64::from_ne_bytes(field(bytes, offset::PUTS)),
            addr: Ipv6Addr::from(field::<16>(bytes, offset::ADDR)),
            port: u16::from_be_bytes(field(bytes, offset::PORT)),
            tos: bytes[offset::TOS],
        }
    }
}
