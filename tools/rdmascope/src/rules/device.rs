// SPDX-License-Identifier: GPL-2.0

//! Devices, their ports, and the QP that manages a port's connections.

use super::base::*;
use crate::model::*;
use crate::world::inference::owners_of_unlisted_queues;
use crate::world::timeline::{Connection, Site};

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

    /// No port of a host is active. One with no cable is let pass only beside one that is up.
    NO_PORT_UP = Warning("no-port-up", "are down, and no other is up", needs: &[Check::PORTS]);

    /// A device was unregistered: its driver was unloaded or reset, its link or its netdev was
    /// deleted, or the card left its bus. It is a warning unless a connection or a call of a
    /// process that did not end well was on it.
    DEVICE_REMOVED = Recorded("device-removed", "were removed");

    /// A QP was connected when its device was removed. Always a consequence.
    LOST_WITH_DEVICE = Recorded("lost-with-device", "were lost with their device");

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
        Part::Samples => {
            let hosts = cx
                .window
                .devices
                .chunk_by(|a, b| std::ptr::eq(a.snapshot, b.snapshot));
            hosts.for_each(|devices| cx.observe(no_port_up(devices)));
        }
        Part::Timeline => {
            let recent = cx
                .timeline
                .ports
                .removals()
                .filter(|it| it.1 >= cx.timeline.since_ns);
            recent.for_each(|(site, at)| cx.observe(removed(site, at).warning(true)));
        }
        Part::Connections(all) => all.iter().for_each(|it| report_lost(cx, it)),
        _ => {}
    }
}

fn removed<'a>(site: &Site, at: u64) -> Observation<'a> {
    Observation::new(&DEVICE_REMOVED, site.whole_device(), "was removed")
        .at(at)
        .with(say!("the kernel unregistered it, which ends every context and connection on it"))
        .remedy("see in dmesg what did it: a driver that was reloaded or reset, `rdma link delete`, or the loss of its netdev")
}

/// Reports `it` if it was lost with its device, and what a sample then made of that.
fn report_lost(cx: &Inquiry, it: &Connection) {
    let removal = cx.timeline.ports.removal(&it.site, it.made, it.until());
    let Some(at) = removal.filter(|&at| at >= cx.timeline.since_ns && !it.life.has_succeeded())
    else {
        return;
    };
    let lost =
        || Observation::new(&LOST_WITH_DEVICE, it.named(), "was lost with its device").at(at);
    let seen = match cx.finding_about(it.named()) {
        Some(known) if known.at < at && !known.root.with_link => return,
        Some(known) => known.root,
        None => lost().with(exit_after(&it.life, at)),
    };
    cx.observe(seen.because(removed(&it.site, at)));
}

/// Nothing, if a port is active, could not be queried, or is a finding by itself.
fn no_port_up<'a>(devices: &'a [DeviceView<'a>]) -> Option<Observation<'a>> {
    let ports = || {
        devices
            .iter()
            .flat_map(|view| view.now.device.ports.iter().map(move |it| (view, it)))
    };
    let is_idle =
        |(view, port): (_, &Port)| !port.is_active() && matches!(check_port(view, port), Ok(None));
    let are_all_known = devices.iter().all(|it| check_has_ports(it).is_ok());
    let (view, port) = ports()
        .next()
        .filter(|_| are_all_known && ports().all(is_idle))?;
    let mut seen = Observation::new(
        &NO_PORT_UP,
        Entity::port(view, port.number),
        "is down, and no other is up",
    );
    seen.remedy = port_down(view, port.number)?.remedy;
    Some(seen.with(port_state(port)))
}

fn explain<'a>(cx: &Inquiry<'a>, question: Question<'_, 'a>) -> Option<Observation<'a>> {
    match question {
        Question::Outage(device, port) => outage(device, port),
        Question::Removal(site, at) => {
            let removal = cx
                .timeline
                .ports
                .removal(site, at.saturating_sub(PROMPT_NS), at)?;
            Some(removed(site, removal))
        }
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

#[cfg(test)]
mod tests {
    use crate::diagnosis::{scene::*, story::*};

    #[test]
    fn a_port_that_is_down_and_unused_is_a_warning_only_if_none_is_up() {
        let with = |has_other: bool| {
            when(move |s| {
                (s.a.qp.state, s.b.qp.state) = (Some(QpState::Reset), Some(QpState::Reset));
                let other = Port {
                    number: 2,
                    ..s.device.ports[0].clone()
                };
                s.device.ports[0].state = PortState::Down;
                s.device.ports.extend(has_other.then_some(other));
            })
        };
        with(false).is(&["!no-port-up 1"]);
        with(true).healthy();
    }

    #[test]
    fn a_device_that_is_removed_is_the_root_of_what_was_on_it() {
        let chains = |ending| {
            let mut story = Story::connected();
            let down = EventKind::Async {
                name: AsyncEvent::PortErr,
                id: 1,
            };
            story
                .add(2, 900, down)
                .add(2, 1000, EventKind::DeviceRemoved);
            story.ends(2, 1100, ending).chains()
        };
        assert_eq!(chains(FAILED), "device-removed > lost-with-device");
        assert_eq!(chains(Ending::SUCCESS), "(device-removed)");

        let mut refused = Story::default();
        refused
            .add(2, 1000, EventKind::DeviceRemoved)
            .fails(2, 1100, Call::RegMr, libc::EIO);
        assert_eq!(
            refused.ends(2, 1200, FAILED).chains(),
            "device-removed > call-failed"
        );
    }

    #[test]
    fn a_device_that_comes_with_no_link_has_not_lost_one() {
        let chains = |added, down| {
            let mut story = Story::default();
            story.add(2, added, EventKind::DeviceAdded);
            story.add(
                2,
                down,
                EventKind::Async {
                    name: AsyncEvent::PortErr,
                    id: 1,
                },
            );
            story.0.sort_by_key(|it| it.1.at.time_ns);
            story.chains()
        };
        assert_eq!((chains(1000, 990), chains(1000, 1010)), Default::default());
        assert_eq!(chains(1000, 9000), "(link-flapped)");
    }
}
