// SPDX-License-Identifier: GPL-2.0

//! Ports that are down, and what a link that went down leaves behind.

use crate::model::{Port, PortState, QpState, QpType};
use crate::why::end::End;
use crate::why::finding::Chain;
use crate::why::scene::Site;
use crate::why::{Cause, Observation, SubjectKind};

/// The QPN of a port's GSI QP.
const GSI: u32 = 1;

/// A port with no cable and no users is how many healthy hosts are built, so it is let pass.
pub(super) fn outages(site: &Site) -> Vec<Chain> {
    let ports = site.now.ports.iter();
    ports
        .filter(|port| failed_gsi(site, port.number).is_some() || in_use(site, port))
        .filter_map(|port| outage(site, port.number))
        .collect()
}

/// Whether somebody set up a QP on `port`. The kernel keeps datagram QPs on every port.
fn in_use(site: &Site, port: &Port) -> bool {
    site.now.qps.iter().any(|qp| {
        qp.port == Some(port.number)
            && qp.state != QpState::Reset
            && (!qp.owner.is_kernel() || qp.qp_type == QpType::Rc)
    })
}

pub(super) fn outage_under(end: &End) -> Option<Chain> {
    outage(&end.site, end.qp.port?)
}

pub(super) fn port_down_under(end: &End) -> Option<Observation> {
    port_down(&end.site, end.qp.port?)
}

pub(super) fn outage(site: &Site, port: u32) -> Option<Chain> {
    let down = port_down(site, port).map(Observation::root);
    match failed_gsi(site, port) {
        Some(gsi) => Some(gsi.because(down)),
        None => down,
    }
}

fn port_down(site: &Site, number: u32) -> Option<Observation> {
    let port = site.now.port(number)?;
    if matches!(port.state, PortState::Active | PortState::ActiveDefer) {
        return None;
    }
    let netdev = port.netdev.as_ref().map(|netdev| &netdev.name);
    let subject = site.subject(SubjectKind::Port, number, None);
    let remedy = match (port.state, netdev) {
        (PortState::Init | PortState::Armed, _) => "check that a subnet manager is running".into(),
        (_, Some(name)) => format!("bring the link up (ip link set {name} up); check its far end"),
        (_, None) => "bring the link up; check the cable and its far end".into(),
    };
    let observation = Observation::new(Cause::PortDown, subject, "is down")
        .fact(format!(
            "its state is {}, and its physical state {}",
            port.state, port.phys_state
        ))
        .remedy(remedy);
    Some(observation)
}

fn failed_gsi(site: &Site, port: u32) -> Option<Observation> {
    let mut first = site.now.qps.iter().take_while(|qp| qp.id <= GSI);
    let gsi = first.find(|qp| {
        qp.qp_type == QpType::Gsi && qp.port == Some(port) && qp.state == QpState::Err
    })?;
    let counters = &site.now.port(port)?.counters;
    let flaps = counters.get("link_downed").filter(|&&count| count > 0);
    let name = &site.now.name;

    let observation = Observation::new(
        Cause::GsiError,
        site.subject_of(SubjectKind::Qp, gsi),
        "(GSI) is in error, so rdma_cm can make no connection",
    )
    .facts(flaps.map(|&count| format!("the port's link_downed counter is {count}")));
    Some(match site.now.is_rxe() {
        true => observation
            .fact("rxe fails every QP when its netdev goes down, and nothing restarts this one")
            .remedy(format!(
                "make the device again: `rdma link delete {name}`, then `rdma link add`"
            )),
        false => observation.remedy("reload the device's driver"),
    })
}
