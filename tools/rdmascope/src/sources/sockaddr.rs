// SPDX-License-Identifier: GPL-2.0

//! The kernel's socket addresses.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

/// Reads a `sockaddr_in`, `sockaddr_in6` or `sockaddr_ib`.
pub fn parse(address: &[u8]) -> Option<SocketAddr> {
    const AF_IB: i32 = 27;

    fn at<const N: usize>(address: &[u8], offset: usize) -> Option<[u8; N]> {
        address.get(offset..)?.first_chunk().copied()
    }

    let (ip, port) = match i32::from(u16::from_ne_bytes(at(address, 0)?)) {
        libc::AF_INET => (Ipv4Addr::from(at(address, 4)?).into(), at(address, 2)?),
        libc::AF_INET6 => (Ipv6Addr::from(at(address, 8)?).into(), at(address, 2)?),
        // The port is the low 16 bits of the service id.
        AF_IB => (Ipv6Addr::from(at(address, 8)?).into(), at(address, 30)?),
        _ => return None,
    };
    Some(SocketAddr::new(ip, u16::from_be_bytes(port)))
}
