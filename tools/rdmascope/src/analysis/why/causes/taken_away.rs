// SPDX-License-Identifier: GPL-2.0

//! Addresses and memory that have been taken away from under a QP.

use crate::analysis::why::evidence::{Evidence, OfTraffic};
use crate::analysis::why::{Cause, Observation};
use crate::model::{QpView, UnmappedUse};

pub const GID_REMOVED: Cause = Cause {
    id: "gid-removed",
    family: "taken-away",
    of_many: "have lost their own GID",
    before_peer: ", on connections with",
    explanation: "A QP has stalled or failed, or its peer has, and the GID that it sends from is \
        no longer at its index in the port's table. That happens when an IP address is removed, \
        even if it is added again.",
    scenarios: &[],
};

pub const GID_STALE: Cause = Cause {
    id: "gid-stale",
    family: "taken-away",
    of_many: "have lost their own GID, and will fail",
    before_peer: ", on connections with",
    explanation: "As `gid-removed`, of a QP that has not tried to send since.",
    scenarios: &[],
};

pub const UNMAPPED_MEMORY: Cause = Cause {
    id: "unmapped-memory",
    family: "taken-away",
    of_many: "have used memory that was unmapped",
    before_peer: ", on connections with",
    explanation: "A QP has read or written pages of an MR that no process maps any longer. The \
        MR keeps the old pages, so the program and the device see different bytes at one address. \
        A registration cache that misses a `munmap` or `free` does this.",
    scenarios: &[],
};

fn gid<'a>(cause: &'static Cause, qp: QpView<'a>, outlook: &str) -> Option<Observation<'a>> {
    let (gid, index) = (qp.now.path.source?, qp.now.path.source_index?);
    let port = qp.device.now.device.port(qp.object.port?)?;
    qp.has_lost_its_gid().then(|| {
        let address = gid.to_canonical();
        let predicate = format!("{outlook}: its GID {address}, at index {index}, was removed");
        Observation::new(cause, qp, predicate)
            .with(Evidence::Traffic(OfTraffic::GidTable(port, index)))
            .remedy(
                "find out what removed that address from the netdev (DHCP, a network manager), \
                 and connect again with an index that `rdmascope ports` lists",
            )
    })
}

pub fn gid_removed(qp: QpView) -> Option<Observation> {
    gid(&GID_REMOVED, qp, "cannot send")
}

pub fn gid_stale(qp: QpView) -> Option<Observation> {
    gid(&GID_STALE, qp, "will fail when it next sends")
}

pub fn unmapped<'a>(qp: QpView<'a>, used: &'a UnmappedUse) -> Observation<'a> {
    let mr = used.mr.map_or("an MR".into(), |mr| format!("MR {mr}"));
    let predicate = format!("has used {mr} after its memory was unmapped");
    Observation::new(&UNMAPPED_MEMORY, qp, predicate)
        .with(Evidence::Traffic(OfTraffic::Unmapped(used)))
        .remedy(
            "deregister an MR before its memory is freed, unmapped or given back with madvise; \
             if a library caches registrations, try it with the cache off",
        )
}
