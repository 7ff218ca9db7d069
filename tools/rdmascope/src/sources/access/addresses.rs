// SPDX-License-Identifier: GPL-2.0

//! The addresses of a network namespace, and the one that a packet would be sent from.

use std::collections::BTreeSet;
use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};

use crate::model::LocalAddress;
use crate::sources::files::read_text;

const ROCE_PORT: u16 = 4791;

pub fn shares_our_network(pid: u32) -> bool {
    let namespace = |of: &str| fs::read_link(format!("/proc/{of}/ns/net")).ok();
    namespace(&pid.to_string()).is_none_or(|it| Some(it) == namespace("self"))
}

/// Those of the namespace of `pid`, while that lives.
pub fn of(pid: u32) -> Option<BTreeSet<IpAddr>> {
    let own = if pid == std::process::id() {
        "self".into()
    } else {
        pid.to_string()
    };
    let trie = read_text(format!("/proc/{own}/net/fib_trie"))?;
    let (mut all, mut leaf) = (BTreeSet::new(), None::<IpAddr>);
    for line in trie.lines().map(str::trim) {
        leaf = line.strip_prefix("|-- ").map_or(leaf, |it| it.parse().ok());
        all.extend(leaf.filter(|_| line == "/32 host LOCAL"));
    }
    let table = read_text(format!("/proc/{own}/net/if_inet6")).unwrap_or_default();
    let numbers = table
        .lines()
        .filter_map(|it| u128::from_str_radix(it.get(..32)?, 16).ok());
    all.extend(numbers.map(|it| IpAddr::from(Ipv6Addr::from(it))));
    Some(all)
}

pub fn describe(address: IpAddr) -> LocalAddress {
    let mut all = if_addrs::get_if_addrs().into_iter().flatten();
    let netdev = all.find(|it| it.ip() == address).map(|it| it.name);
    let device = netdev.as_ref().and_then(|name| {
        const INFINIBAND: &str = "32";
        read_text(format!("/sys/class/net/{name}/type")).filter(|it| it == INFINIBAND)?;
        let mut devices = fs::read_dir(format!("/sys/class/net/{name}/device/infiniband")).ok()?;
        devices.next()?.ok()?.file_name().into_string().ok()
    });
    LocalAddress {
        address,
        netdev,
        device,
    }
}

/// Connecting a datagram socket chooses a route, and sends nothing.
pub fn source_for(peer: IpAddr) -> Result<LocalAddress, i32> {
    let any = match peer {
        IpAddr::V4(_) => IpAddr::from(Ipv4Addr::UNSPECIFIED),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let source = UdpSocket::bind((any, 0)).and_then(|socket| {
        socket.connect((peer, ROCE_PORT))?;
        socket.local_addr()
    });
    source
        .map(|it| describe(it.ip()))
        .map_err(|it| it.raw_os_error().unwrap_or(0))
}

#[test]
fn the_loopback_address_is_ours_and_its_own_source() {
    let address = IpAddr::from(Ipv4Addr::LOCALHOST);
    assert!(of(std::process::id()).unwrap().contains(&address));
    let source = source_for(address).unwrap();
    assert_eq!(
        (source.address, source.netdev.as_deref()),
        (address, Some("lo"))
    );
}
