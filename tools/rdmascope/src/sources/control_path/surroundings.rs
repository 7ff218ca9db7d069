// SPDX-License-Identifier: GPL-2.0

//! What the host's ports and addresses were like when a call or a connection had just failed.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::model::{CmEvent, Event, EventKind};
use crate::sources::access::addresses;
use crate::sources::files::read_text;
use crate::sources::sysfs;

/// Whether a port needs no GID of an address, or has one of these.
fn can_send_from(addresses: &BTreeSet<IpAddr>) -> bool {
    let ports = glob::glob("/sys/class/infiniband/*/ports/*");
    ports.into_iter().flatten().flatten().any(|port| {
        let gids = sysfs::gids(&port, Some(&BTreeSet::new()));
        gids.iter()
            .all(|it| it.gid_type.as_deref() != Some("RoCE v2"))
            || gids
                .iter()
                .any(|it| addresses.contains(&it.address.to_canonical()))
    })
}

/// `sees_pids` is whether `/proc` numbers processes as events do.
pub fn add_to(event: &mut Event, sees_pids: bool) {
    let pid = event
        .process
        .as_ref()
        .filter(|_| sees_pids)
        .map(|it| it.pid);
    match &mut event.what {
        EventKind::Cm(report) if report.name == CmEvent::AddrError => {
            let foreign = pid.filter(|&pid| !addresses::shares_our_network(pid));
            report.lacks_gid = foreign
                .and_then(addresses::of)
                .is_some_and(|it| !can_send_from(&it));
        }
        EventKind::CallFailed(failure) => {
            let Some(facts) = &mut failure.facts else {
                return;
            };
            if let Some(source) = facts
                .source
                .as_mut()
                .filter(|_| failure.errno == libc::ENODEV)
            {
                *source = addresses::describe(source.address);
            }
            if let Some((route, device)) = facts.route.as_mut().zip(event.device.as_ref()) {
                let state = read_text(format!(
                    "/sys/class/infiniband/{device}/ports/{}/state",
                    route.port
                ));
                route.is_port_down = state.is_some_and(|it| !it.contains("ACTIVE"));
            }
        }
        _ => {}
    }
}
