// SPDX-License-Identifier: GPL-2.0

//! What keeps a process from the host's devices: its container, its rights and its addresses.

use super::base::*;
use crate::model::*;
use crate::text::errno;
use crate::world::access::{carries, choose};
use crate::world::timeline::{FailedCall, FailedConnect};

family! {
    "access": examine, explain;

    /// A device's node under `/dev/infiniband`, or rdma_cm's, is not among the process's files, as
    /// in a container that was not given it. A job that then works on, over TCP, gets a warning.
    NO_DEVICE_NODE = Recorded("no-device-node", "have no device node");

    /// The node is there, and its mode or the process's device cgroup forbids opening it.
    DEVICE_DENIED = Recorded("device-denied", "may not be opened");

    /// The kernel has a device, and libibverbs has no provider library for its driver, so it lists
    /// none. `check` looks only in the usual folders, and so gives it as likely.
    NO_PROVIDER = Recorded("no-provider", "have no provider");

    /// No port of a device is active, or a connection was refused on a port that is not.
    PORT_INACTIVE = Recorded("port-inactive", "have no active port");

    /// The process's network namespace has none of the addresses that are GIDs, as in a pod whose
    /// only network device is a veth.
    NO_OWN_GID = Recorded("no-own-gid", "have no GID in their network namespace");

    /// An address that is to be listened on, or sent from, is that of a network device with no RDMA
    /// device.
    NOT_AN_RDMA_ADDRESS = Recorded("not-an-rdma-address", "use an address that has no RDMA device");

    /// The kernel has no route to the address that `check` was given.
    PEER_UNROUTABLE = Recorded("peer-unroutable", "have no route to the peer");
}

fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    if let Part::Device(device) = part {
        let access = device.snapshot.sample.access.as_deref();
        cx.observe(access.and_then(|it| obstacle(cx, device, it)));
    }
}

fn explain<'a>(_: &Inquiry<'a>, question: Question<'_, 'a>) -> Option<Observation<'a>> {
    match question {
        Question::ShutOut(FailedCall { attempt, failure }) => {
            let (on, facts) = (&attempt.occurrence, failure.facts.as_ref()?);
            let owner = on.site.owner(&on.life);
            match (failure.call, &facts.route) {
                (Call::GetDeviceList, _) => Some(no_provider(owner, &facts.drivers.join(" or "))),
                (Call::OpenDevice | Call::OpenCm, _) => {
                    of_node(owner, facts.path.as_ref()?, failure.errno)
                }
                (_, Some(route)) if route.is_port_down => {
                    let predicate = format!(
                        "could not connect: port {} of {} is not active",
                        route.port,
                        on.site.label()
                    );
                    Some(Observation::new(&PORT_INACTIVE, owner, predicate).remedy(
                        "choose a device whose port is active (`rdmascope check`), or bring the link up",
                    ))
                }
                (Call::BindAddr | Call::ResolveAddr, _) if failure.errno == libc::ENODEV => {
                    Some(plain_address(owner, "use", facts.source.as_ref()?))
                }
                _ => None,
            }
        }
        Question::Unaddressed(FailedConnect { attempt, event, .. }) if event.lacks_gid => {
            let on = &attempt.occurrence;
            Some(no_own_gid(on.site.owner(&on.life)).at(on.at))
        }
        _ => None,
    }
}

/// The first thing that the process would meet on `device`.
fn obstacle<'a>(
    cx: &Inquiry<'a>,
    device: &'a DeviceView<'a>,
    access: &Access,
) -> Option<Observation<'a>> {
    let (subject, listed) = (Entity::device(device), device.now.device);
    let Some(node) = access.nodes.get(&listed.name) else {
        let seen = Observation::new(&NO_DEVICE_NODE, subject, "has no interface for user space");
        let evidence = say!("it is not in /sys/class/infiniband_verbs");
        return Some(
            seen.with(evidence)
                .remedy("run `modprobe -a ib_uverbs rdma_ucm` on the host"),
        );
    };
    if let Some(seen) = node.errno.and_then(|it| of_node(subject, &node.path, it)) {
        return Some(seen);
    }
    let driver = listed.driver.as_deref();
    if let Some(driver) =
        driver.filter(|driver| !access.providers.iter().any(|it| serves(it, driver)))
    {
        let evidence = say!("no file of /etc/libibverbs.d names one that is installed");
        return Some(
            no_provider(subject, driver)
                .only_likely_if(true)
                .with(evidence),
        );
    }
    if choose(device, access).is_some() {
        return None;
    }
    if !listed.ports.iter().any(Port::is_active) {
        let states = listed
            .ports
            .iter()
            .map(|it| format!("port {} is {} ({})", it.number, it.state, it.phys_state));
        let states = Vec::from_iter(states).join(", ");
        let netdev = listed.ports.iter().find_map(|it| it.netdev.as_ref());
        let remedy = match netdev {
            _ if listed.ports.iter().any(Port::awaits_manager) => {
                "start a subnet manager, such as opensm, on this fabric".into()
            }
            Some(it) => format!("run `ip link set {} up`, and check its cable", it.name),
            None => "check its cable and the switch's port".into(),
        };
        let seen = Observation::new(&PORT_INACTIVE, subject, "has no active port");
        return Some(seen.with(say!("{states}")).remedy(remedy));
    }
    let Some(route) = &access.route else {
        return Some(no_own_gid(subject));
    };
    let peer = route.peer;
    let source = match &route.source {
        Ok(source) => source,
        &Err(number) => {
            let seen = Observation::new(&PEER_UNROUTABLE, subject, say!("has no route to {peer}"));
            let seen = seen.with(say!("the kernel says \"{}\"", errno(number)));
            return Some(seen.remedy(say!("check the address, and `ip route get {peer}`")));
        }
    };
    let devices = cx.window.devices.iter();
    let mut ports = devices.flat_map(|it| it.now.device.ports.iter().map(move |port| (it, port)));
    // Another device leads to the peer, and nothing is wrong with this one.
    (!ports.any(|(it, port)| carries(it, port, source)))
        .then(|| plain_address(subject, &format!("reach {peer} from"), source))
}

/// Nothing, unless `number` is how the opening of a node that is missing or forbidden fails.
fn of_node<'a>(
    subject: impl Into<Subject<'a>>,
    path: &str,
    number: i32,
) -> Option<Observation<'a>> {
    let (cause, state, remedy) = match number {
        libc::ENOENT | libc::ENXIO | libc::ENODEV => (
            &NO_DEVICE_NODE,
            "does not exist here",
            "give the container the nodes: `--device /dev/infiniband`, or in Kubernetes a \
             resource of an RDMA device plugin"
                .into(),
        ),
        libc::EACCES => (
            &DEVICE_DENIED,
            "may not be opened",
            format!("run `chmod a+rw {path}`, as rdma-core's udev rules do"),
        ),
        libc::EPERM => (
            &DEVICE_DENIED,
            "is forbidden by a device cgroup",
            "give the container the nodes with `--device /dev/infiniband`, and not as a volume"
                .into(),
        ),
        _ => return None,
    };
    let seen = Observation::new(cause, subject, format!("has no RDMA: {path} {state}"));
    Some(
        seen.with(say!("opening it gives \"{}\"", errno(number)))
            .remedy(remedy),
    )
}

fn no_provider<'a>(subject: impl Into<Subject<'a>>, driver: &str) -> Observation<'a> {
    let predicate = format!("has no RDMA: libibverbs has no provider library for {driver}");
    Observation::new(&NO_PROVIDER, subject, predicate).remedy(
        "install it where the job runs: `apt install ibverbs-providers`, or `dnf install libibverbs`",
    )
}

fn no_own_gid<'a>(subject: impl Into<Subject<'a>>) -> Observation<'a> {
    Observation::new(
        &NO_OWN_GID,
        subject,
        "has no GID to send from in this network namespace",
    )
    .with(say!(
        "none of the namespace's addresses is on a network device with an RDMA device"
    ))
    .remedy(
        "give the RDMA NIC an address, or the container that NIC: `--network host`, a macvlan \
             on it, or one of its virtual functions",
    )
}

fn plain_address<'a>(
    subject: impl Into<Subject<'a>>,
    verb: &str,
    source: &LocalAddress,
) -> Observation<'a> {
    let (address, netdev) = (source.address, source.netdev.as_deref());
    let predicate = format!(
        "cannot {verb} {address}: {} has no RDMA device",
        netdev.unwrap_or("its network device")
    );
    let remedy = "use an address that `rdmascope ports` lists, or give that network device an \
                  RDMA device with `rdma link add`";
    Observation::new(&NOT_AN_RDMA_ADDRESS, subject, predicate)
        .with(say!("no port has {address} for a GID"))
        .remedy(remedy)
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::story::*;
    use crate::model::*;

    fn cannot_open(errno: i32) -> Story {
        let facts = CallFacts {
            path: Some("/dev/infiniband/uverbs0".into()),
            ..CallFacts::default()
        };
        let failure = Failure {
            call: Call::OpenDevice,
            errno,
            object: None,
            asked: Default::default(),
            reason: Reason::Unknown,
            facts: Some(facts),
        };
        let mut story = Story::default();
        story.add(1, 10, EventKind::CallFailed(failure.into()));
        story
    }

    #[test]
    fn a_refused_connection_is_put_down_to_a_port_only_if_that_was_down() {
        let chains = |is_port_down| {
            let mut story = cannot_open(libc::ETIMEDOUT);
            if let EventKind::CallFailed(failure) = &mut story.0[0].1.what {
                let route = Some(AddressVector {
                    is_port_down,
                    ..AddressVector::default()
                });
                (failure.call, failure.facts) = (
                    Call::ToRtr,
                    Some(CallFacts {
                        route,
                        ..CallFacts::default()
                    }),
                );
            }
            story.ends(1, 20, FAILED).chains()
        };
        assert_eq!([true, false].map(chains), ["port-inactive", "call-failed"]);
    }

    #[test]
    fn an_address_that_is_not_resolved_may_follow_from_a_namespace() {
        let chains = |lacks_gid| {
            let mut story = Story::default();
            if let EventKind::Cm(report) = &mut story.cm(10, CmEvent::AddrError, -19).0[0].1.what {
                report.lacks_gid = lacks_gid;
            }
            story.ends(1, 20, FAILED).chains()
        };
        assert_eq!(
            [true, false].map(chains),
            ["no-own-gid > address-unresolved", "address-unresolved"]
        );
    }

    #[test]
    fn a_node_that_cannot_be_opened_matters_unless_another_can() {
        assert_eq!(
            cannot_open(libc::ENOENT).ends(1, 20, FAILED).chains(),
            "no-device-node"
        );
        assert_eq!(
            cannot_open(libc::EPERM).ends(1, 20, FAILED).chains(),
            "device-denied"
        );
        assert_eq!(
            cannot_open(libc::EMFILE).ends(1, 20, FAILED).chains(),
            "call-failed"
        );
        // It fell back to TCP.
        let mut story = cannot_open(libc::ENOENT);
        assert_eq!(
            story.ends(1, 20, Ending::SUCCESS).chains(),
            "(no-device-node)"
        );
        let mut story = cannot_open(libc::ENOENT);
        assert_eq!(
            story
                .add(1, 5, EventKind::DeviceOpened)
                .ends(1, 20, FAILED)
                .chains(),
            ""
        );
    }
}
