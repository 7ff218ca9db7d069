// SPDX-License-Identifier: GPL-2.0

//! Ports, and the QP that manages a port's connections.

use crate::analysis::why::evidence::{Evidence, OfFabric};
use crate::analysis::why::{Cause, Observation, Subject};
use crate::model::{DeviceView, PortState};

pub const NO_SUBNET_MANAGER: Cause = Cause {
    id: "no-subnet-manager",
    family: "device",
    of_many: "have no subnet manager",
    before_peer: ", on connections with",
    explanation: "An InfiniBand port has a link and stays in INIT, whether or not QPs use it: no \
        subnet manager has set it up.",
    scenarios: &[],
};

pub const PORT_DOWN: Cause = Cause {
    id: "port-down",
    family: "device",
    of_many: "are down",
    before_peer: ", on connections with",
    explanation: "A port is not active, and QPs use it or its GSI QP has failed.",
    scenarios: &["port-down"],
};

pub const GSI_ERROR: Cause = Cause {
    id: "gsi-error",
    family: "device",
    of_many: "are GSI QPs in error",
    before_peer: ", on connections with",
    explanation: "The port's GSI QP is in error, so rdma_cm can make no connection. On soft \
        RoCE, taking the netdev down and up leaves it so.",
    scenarios: &["gsi-error"],
};

pub fn unmanaged<'a>(view: &'a DeviceView<'a>, number: u32) -> Option<Observation<'a>> {
    let port = view
        .now
        .device
        .port(number)
        .filter(|it| it.awaits_manager())?;
    let predicate = "has a link, and no subnet manager has set it up";
    let observation = Observation::new(&NO_SUBNET_MANAGER, Subject::port(view, number), predicate)
        .with(Evidence::PortState(port))
        .with(port.sm_lid.map(OfFabric::ManagerLid).map(Evidence::Fabric))
        .remedy(
            "start one on a switch or a host of this fabric (opensm), and see what `sminfo` finds",
        );
    Some(observation)
}

pub fn port_down<'a>(view: &'a DeviceView<'a>, number: u32) -> Option<Observation<'a>> {
    let port = view
        .now
        .device
        .port(number)
        .filter(|port| !port.is_active())?;
    let remedy = match (port.state, port.netdev.as_ref().map(|netdev| &netdev.name)) {
        (PortState::Init | PortState::Armed, _) if port.lid.is_some() => {
            "check that a subnet manager is running".into()
        }
        (PortState::Init, Some(name)) => format!("give {name} an IP address"),
        (_, Some(name)) => format!("bring the link up (ip link set {name} up); check its far end"),
        (_, None) => "bring the link up; check the cable and its far end".into(),
    };
    let observation = Observation::new(&PORT_DOWN, Subject::port(view, number), "is down");
    Some(observation.with(Evidence::PortState(port)).remedy(remedy))
}

pub fn gsi_error<'a>(view: &'a DeviceView<'a>, port: u32) -> Option<Observation<'a>> {
    let device = view.now.device;
    let subject = Subject::object(view, device.failed_gsi(port)?);
    let flaps = device
        .port(port)?
        .counters
        .get("link_downed")
        .filter(|&&count| count > 0);
    let predicate = "(GSI) is in error, so rdma_cm can make no connection";
    let observation = Observation::new(&GSI_ERROR, subject, predicate)
        .with(flaps.copied().map(Evidence::LinkDowned));
    Some(match view.quirks.fails_with_netdev {
        true => observation
            .with(Evidence::FailsWithNetdev {
                driver: view.driver_name(),
            })
            .remedy(format!(
                "make the device again: `rdma link delete {}`, then `rdma link add`",
                device.name
            )),
        false => observation.remedy("reload the device's driver"),
    })
}
