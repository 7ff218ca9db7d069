// SPDX-License-Identifier: GPL-2.0

//! Stand-ins, numbered in the order in which the things are met, so that none tells of its thing.

use std::collections::HashMap;
use std::hash::Hash;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::model::gid_of;

/// Gives each thing a number, from 1.
struct Numbers<T>(HashMap<T, u64>);

impl<T> Default for Numbers<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T: Eq + Hash> Numbers<T> {
    fn of(&mut self, thing: T) -> u64 {
        let next = self.0.len() as u64 + 1;
        *self.0.entry(thing).or_insert(next)
    }
}

/// Equal things get equal stand-ins, and different things different ones.
#[derive(Default)]
pub struct StandIns {
    names: HashMap<&'static str, Numbers<String>>,
    secrets: Numbers<u64>,
    networks: [Numbers<u128>; 2],
    hosts: HashMap<u128, Numbers<u128>>,
}

impl StandIns {
    /// Replaces `name` by its `kind` and a number.
    pub fn name(&mut self, kind: &'static str, name: &mut String) {
        let number = self.names.entry(kind).or_default().of(std::mem::take(name));
        *name = format!("{kind}{number}");
    }

    /// Replaces each part of a cgroup's path, so that it keeps its ancestors.
    pub fn path(&mut self, path: &mut String) {
        let part = |part: &str| {
            let mut part = String::from(part);
            if !matches!(part.as_str(), "" | "..") {
                self.name("cgroup", &mut part);
            }
            part
        };
        *path = Vec::from_iter(path.split('/').map(part)).join("/");
    }

    /// For a key, a cookie or an address of memory. 0, which is a mistake's mark, stays.
    pub fn secret(&mut self, secret: u64) -> u64 {
        match secret {
            0 => 0,
            _ => self.secrets.of(secret),
        }
    }

    /// It keeps its family, whether it is link-local, and whom it shares a /24 or a /64 with.
    pub fn gid(&mut self, gid: Ipv6Addr) -> Ipv6Addr {
        let address = gid.to_canonical();
        if address.is_unspecified() || address.is_loopback() {
            return gid;
        }
        let host_bits = if address.is_ipv4() { 8 } else { 64 };
        let network = gid.to_bits() >> host_bits << host_bits;
        let host = self.hosts.entry(network).or_default().of(gid.to_bits());
        let mut number = || self.networks[usize::from(address.is_ipv4())].of(network);
        match address {
            IpAddr::V4(_) => {
                let network = ((10 << 16) + number() as u32) << 8;
                Ipv4Addr::from_bits(network | (host as u32 & 0xff)).to_ipv6_mapped()
            }
            IpAddr::V6(_) => {
                let prefix = match network >> 64 {
                    LINK_LOCAL => LINK_LOCAL,
                    _ => DOCUMENTATION + u128::from(number()),
                };
                Ipv6Addr::from_bits((prefix << 64) | u128::from(host))
            }
        }
    }

    /// The stand-in for the GID of `address`, as an address.
    pub fn address(&mut self, address: IpAddr) -> IpAddr {
        let gid = self.gid(gid_of(address));
        match address {
            IpAddr::V4(_) => gid.to_canonical(),
            IpAddr::V6(_) => gid.into(),
        }
    }
}

const LINK_LOCAL: u128 = 0xfe80 << 48;
const DOCUMENTATION: u128 = 0x2001_0db8 << 32;

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn an_address_keeps_its_kind_and_its_neighbours() {
        let mut stand_ins = StandIns::default();
        for (address, expected) in [
            ("192.0.2.77", "10.0.1.1"),
            ("198.51.100.77", "10.0.2.1"),
            ("192.0.2.3", "10.0.1.2"),
            ("::ffff:192.0.2.77", "::ffff:10.0.1.1"),
            ("fe80::8c1b:5ff:fe52:7a10", "fe80::1"),
            ("fd00:7::9", "2001:db8:0:1::1"),
            ("0.0.0.0", "0.0.0.0"),
            ("::", "::"),
        ] {
            let found = stand_ins.address(address.parse().unwrap());
            assert_eq!(found.to_string(), expected);
        }
    }

    #[test]
    fn no_two_addresses_of_full_networks_share_a_stand_in() {
        let mut stand_ins = StandIns::default();
        let all = (0..300 << 8).map(|at| Ipv4Addr::from_bits((172 << 24) + at).into());
        let found = HashSet::<_>::from_iter(all.map(|it| stand_ins.address(it)));
        assert_eq!(found.len(), 300 << 8);
    }
}
