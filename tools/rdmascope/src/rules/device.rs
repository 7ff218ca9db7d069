// SPDX-License-Identifier: GPL-2.0

//! Devices, their ports, and the QP that manages a port's connections.

use super::base::*;
use crate::model::*;
use crate::world::inference::owners_of_unlisted_queues;

family! {
    "device": examine, explain;

    /// An InfiniBand port has a link and stays in INIT, whether or not QPs use it: no subnet
    /// manager has set it up.
    NO_SUBNET_MANAGER = Finding("no-subnet-manager", "have no subnet manager",
        needs: &[Check::PORTS]);

    /// A port is not active, and QPs use it or its GSI QP has failed.
    PORT_DOWN = Finding("port-down", "are down", needs: &[Check::PORTS], tags: &[Tag::LinkDown],
        scenarios: &["port-down"]);

    /// The port's GSI QP is in error, so rdma_cm can make no connection. On soft RoCE, taking the
    /// netdev down and up leaves it so.
    GSI_ERROR = Finding("gsi-error", "are GSI QPs in error", needs: &[Check::PORTS],
        tags: &[Tag::Silence], scenarios: &["gsi-error"]);

    /// A device, or an SRQ on it, raised a fatal asynchronous event.
    DEVICE_FAILED = Recorded("device-failed", "had a fatal error");
}
fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    match part {
        Part::Device(device) => {
            cx.check(Check::LISTS, Entity::device(device), check_lists(device));
            cx.check(
                Check::PORTS,
                Entity::device(device),
                check_has_ports(device),
            );
        }
        Part::Port(device, port) => cx.check(
            Check::PORTS,
            Entity::port(device, port.number),
            check_port(device, port),
        ),
        Part::Raised(on, name @ (AsyncEvent::SrqErr | AsyncEvent::DeviceFatal), id) => {
            let subject = match name {
                AsyncEvent::SrqErr => on.object(ObjectKind::Srq, id),
                _ => on.site.whole_device(),
            };
            cx.observe_raised(name, subject, |it| {
                let seen = Observation::new(&DEVICE_FAILED, it, "had a fatal error");
                seen.at(on.at).remedy("see what the driver says in dmesg")
            });
        }
        _ => {}
    }
}

fn explain<'a>(_: &Inquiry<'a>, question: Question<'_, 'a>) -> Option<Observation<'a>> {
    match question {
        Question::Outage(device, port) => outage(device, port),
        Question::CutOff(qp) => port_down(qp.device, qp.object.port?),
        _ => None,
    }
}

fn check_lists<'a>(device: &DeviceView) -> Answer<'a> {
    if !device.lists_are_whole() {
        return Err(Fact::Objects);
    }
    match owners_of_unlisted_queues(device).is_empty() {
        true => Ok(None),
        false => Err(Fact::UnlistedQueues),
    }
}

/// Every device has a port. An older snapshot does not say which could not be queried.
fn check_has_ports<'a>(device: &DeviceView) -> Answer<'a> {
    let device = device.now.device;
    match device.ports.is_empty() || !device.unread_ports.is_empty() {
        true => Err(Fact::PortState),
        false => Ok(None),
    }
}

/// A port with no cable and no users is how many healthy hosts are built, so it is let pass.
fn check_port<'a>(view: &'a DeviceView<'a>, port: &Port) -> Answer<'a> {
    let device = view.now.device;
    // The kernel keeps datagram QPs on every port.
    let in_use = || {
        device.qps.iter().any(|qp| {
            qp.port == Some(port.number)
                && qp.state != QpState::Reset
                && (!qp.owner.is_kernel() || qp.qp_type == QpType::Rc)
        })
    };
    let before = view
        .before
        .as_ref()
        .and_then(|it| it.device.port(port.number));
    let unmanaged = port.awaits_manager() && before.is_some_and(Port::awaits_manager);
    let out =
        unmanaged || device.failed_gsi(port.number).is_some() || (!port.is_active() && in_use());
    Ok(out.then(|| outage(view, port.number)).flatten())
}

fn outage<'a>(view: &'a DeviceView<'a>, port: u32) -> Option<Observation<'a>> {
    let down = port_down(view, port);
    match gsi_error(view, port) {
        Some(gsi) => Some(gsi.because(down)),
        None => down,
    }
}

fn port_state(port: &Port) -> Sentence<'_> {
    say!(
        "its state is {}, and its physical state {}",
        port.state,
        port.phys_state
    )
}

fn unmanaged<'a>(view: &'a DeviceView<'a>, port: &'a Port) -> Observation<'a> {
    let predicate = "has a link, and no subnet manager has set it up";
    Observation::new(
        &NO_SUBNET_MANAGER,
        Entity::port(view, port.number),
        predicate,
    )
    .with(port_state(port))
    .with(port.sm_lid.map(|lid| match lid {
        0 => say!("it knows of no subnet manager's LID"),
        _ => say!("the last subnet manager that it knew of had LID {lid}"),
    }))
    .remedy("start one on a switch or a host of this fabric (opensm), and see what `sminfo` finds")
}

fn port_down<'a>(view: &'a DeviceView<'a>, number: u32) -> Option<Observation<'a>> {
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
    let observation = Observation::new(&PORT_DOWN, Entity::port(view, number), "is down");
    let cause = port.awaits_manager().then(|| unmanaged(view, port));
    Some(
        observation
            .with(port_state(port))
            .remedy(remedy)
            .because(cause),
    )
}

fn gsi_error<'a>(view: &'a DeviceView<'a>, port: u32) -> Option<Observation<'a>> {
    let device = view.now.device;
    let subject = Entity::object(view, device.failed_gsi(port)?);
    let flaps = device
        .port(port)?
        .counters
        .get("link_downed")
        .filter(|&&count| count > 0);
    let predicate = "(GSI) is in error, so rdma_cm can make no connection";
    let observation = Observation::new(&GSI_ERROR, subject, predicate)
        .with(flaps.map(|count| say!("the port's link_downed counter is {count}")));
    Some(match view.quirks.fails_with_netdev {
        true => observation
            .with(say!(
                "{} fails every QP when its netdev goes down, and nothing restarts this one",
                view.driver_name()
            ))
            .remedy(format!(
                "make the device again: `rdma link delete {}`, then `rdma link add`",
                device.name
            )),
        false => observation.remedy("reload the device's driver"),
    })
}
