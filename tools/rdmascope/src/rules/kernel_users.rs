// SPDX-License-Identifier: GPL-2.0

//! NVMe controllers, NFS mounts and RDS sockets that get no further.

use super::base::*;
use crate::model::*;
use crate::text::{plural, size};
use crate::world::progress::{in_flight, sends_stand_still, SendStall};

family! {
    "kernel-users": examine;

    /// An NVMe controller is not live, or an NFS mount has calls waiting and no connection. The
    /// kernel tries again and again, and I/O waits or fails meanwhile. An idle mount that has closed
    /// its connection is let pass.
    TARGET_LOST = Finding("target-lost", "have lost their targets", needs: &[USERS],
        tags: &[Tag::MayPass, Tag::Outage]);

    /// An NVMe controller or an NFS mount is connected and has requests waiting, and none was
    /// answered between the samples. If all that it sent was acknowledged, the link is sound and the
    /// fault is behind the target.
    IO_STALLED = Finding("io-stalled", "get no answer to their I/O", needs: &[USERS],
        tags: &[Tag::MayPass]);

    /// An RDS socket's receive buffer is full, and nothing was read from it between the samples.
    /// Every sender to that port then waits, or gets ENOBUFS.
    RDS_CONGESTED = Finding("rds-congested", "are congested", tags: &[Tag::MayPass]);

    /// A thread has slept through both samples in a send to an RDS socket that is congested, or that
    /// was when the send began. Only its own user and root can see that.
    RDS_BLOCKED = Finding("rds-blocked", "wait for a congested socket", tags: &[Tag::MayPass]);

    /// An NVMe target took the connection and then refused the host: it has no such subsystem, or
    /// does not allow this host. The kernel's log tells.
    TARGET_REFUSED = Recorded("target-refused", "were refused by their targets");
}

const USERS: Check = Check::own("kernel-users");

/// One of them, on its device.
#[derive(Clone, Copy)]
struct User<'a> {
    entity: Entity<'a>,
    now: &'a KernelUser,
}

impl<'a> User<'a> {
    fn all(device: &'a DeviceView<'a>) -> impl Iterator<Item = Self> {
        let all = device.snapshot.sample.kernel_users.iter().enumerate();
        all.filter(|it| it.1.device == device.now.device.name)
            .map(|(position, now)| Self {
                entity: Entity::kernel_user(device, position),
                now,
            })
    }

    /// The same in the first sample, unless it has got further since.
    fn unmoved(self) -> Option<&'a KernelUser> {
        let key = |it: &'a KernelUser| (it.role, &it.owner, it.address, it.progress);
        let mut earlier = self
            .entity
            .device
            .snapshot
            .earlier
            .as_ref()?
            .kernel_users
            .iter();
        earlier.find(|&it| key(it) == key(self.now))
    }

    fn qps(self) -> impl Iterator<Item = QpView<'a>> {
        let device = self.entity.device;
        let ids = device.now.device.cm_ids.iter();
        ids.filter(move |it| self.now.may_have(&it.owner, it.destination))
            .filter_map(|it| device.find(it.qpn?))
    }

    fn peer(self) -> String {
        let noun = if self.now.role == Role::NfsMount {
            "server"
        } else {
            "target"
        };
        self.now
            .address
            .map_or(format!("its {noun}"), |it| format!("its {noun} {it}"))
    }

    fn backlog(self) -> Option<Sentence<'a>> {
        let (count, interval) = (
            self.now.waiting.filter(|&it| it > 0)?,
            self.entity.device.interval(),
        );
        Some(say!(
            "{} outstanding, and none was answered in {}",
            plural(count, "request"),
            seconds(interval)
        ))
    }
}

fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    match part {
        Part::Device(device) => {
            for user in User::all(device) {
                match user.now.role {
                    Role::NvmeController | Role::NfsMount => {
                        cx.check(USERS, user.entity, check_storage(cx, user))
                    }
                    Role::RdsReceiver => cx.observe(congested(user)),
                    Role::RdsSender => cx.observe(blocked(cx, user)),
                    Role::RdsHalfFull | Role::RdsDrained | Role::Other => {}
                }
            }
        }
        Part::Timeline => report_refusals(cx),
        _ => {}
    }
}

fn check_storage<'a>(cx: &Inquiry<'a>, user: User<'a>) -> Answer<'a> {
    let waiting = user.now.waiting.ok_or(Fact::Objects)?;
    let Some(before) = user.unmoved() else {
        return Ok(None);
    };
    let has_waited = waiting > 0 && before.waiting > Some(0);
    Ok(match (&before.disconnected, &user.now.disconnected) {
        (Some(_), Some(state)) => {
            (has_waited || user.now.role == Role::NvmeController).then(|| lost(cx, user, state))
        }
        (None, None) => has_waited.then(|| stalled(cx, user)),
        // An attempt that gets halfway looks connected for a moment.
        _ => has_waited.then(|| stalled(cx, user).only_likely_if(true)),
    })
}

fn lost<'a>(cx: &Inquiry<'a>, user: User<'a>, state: &'a str) -> Observation<'a> {
    let device = user.entity.device;
    let unheard = user.now.address.and_then(|to| {
        let server = cx.peers.only_device_with(gid_of(to.ip()))?;
        let is_heard = cx.listener_at(server, PortSpace::Tcp, to).is_some();
        (!is_heard && server.lists_every(ObjectKind::Cm)).then(|| {
            say!(
                "that address is on {}, where nothing listens on port {}",
                server.label,
                to.port()
            )
        })
    });
    let outage = match &device.now.device.ports[..] {
        [only] => cx.ask(Question::Outage(device, only.number)),
        _ => None,
    };
    Observation::new(&TARGET_LOST, user.entity, format!("has lost {}", user.peer()))
        .with(say!("it has been {state} for at least {}", seconds(device.interval())))
        .with(user.backlog())
        .with(unheard)
        .remedy(
            "check that the other end is up and still exports it, and the path there (`rdmascope check \
             ADDRESS`); the kernel connects again by itself",
        )
        .because(outage)
}

fn stalled<'a>(cx: &Inquiry<'a>, user: User<'a>) -> Observation<'a> {
    let seen = Observation::new(
        &IO_STALLED,
        user.entity,
        format!("gets no answer to its I/O from {}", user.peer()),
    )
    .with(user.backlog());
    let is_unacknowledged = |qp: QpView| in_flight(qp.object.qp_type, qp.now);
    let stuck = user
        .qps()
        .find(|&qp| sends_stand_still(qp) == Some(true) && is_unacknowledged(qp) == Some(true));
    if let Some(qp) = stuck {
        return seen
            .remedy("check the path to the other end")
            .because(cx.ask(Question::Stalled(qp, SendStall::Unanswered)));
    }
    let is_sound = |qp: QpView| {
        qp.is_connected()
            && (is_unacknowledged(qp) == Some(false) || sends_stand_still(qp) == Some(false))
    };
    match user.qps().next().is_some() && user.qps().all(is_sound) {
        true => seen
            .with(say!("its QPs have had all their sends acknowledged: the link is sound, and the fault is behind the other end"))
            .remedy("look at the disks and the threads that serve it there"),
        false => seen.only_likely_if(true).remedy("look at the disks that serve it at the other end, and at the path there"),
    }
}

fn congested(user: User) -> Option<Observation> {
    let (bytes, interval) = (user.unmoved()?.waiting?, user.entity.device.interval());
    Some(
        Observation::new(
            &RDS_CONGESTED,
            user.entity,
            "is congested, since its owner does not read it",
        )
        .with(say!(
            "its buffer holds {}, and nothing was read in {}",
            size(bytes),
            seconds(interval)
        ))
        .remedy("see why its owner does not call recvmsg; a larger SO_RCVBUF only puts this off"),
    )
}

fn blocked<'a>(cx: &Inquiry<'a>, user: User<'a>) -> Option<Observation<'a>> {
    user.unmoved()?;
    let to = user.now.address;
    let mut all = cx.window.devices.iter().flat_map(User::all);
    let receiver = all.find(|it| it.now.role.receives() && it.now.address == to);
    if receiver.is_some_and(|it| it.unmoved().is_none()) {
        // It is being read, and the sender gets its turn.
        return None;
    }
    let socket = to.map_or("an RDS socket".into(), |it| format!("the RDS socket {it}"));
    let waits = |predicate: String| {
        Observation::new(&RDS_BLOCKED, user.entity, predicate).with(say!(
            "it has slept in rds_cong_wait for at least {}",
            seconds(user.entity.device.interval())
        ))
    };
    Some(match receiver {
        Some(it) if it.now.role == Role::RdsDrained => {
            waits(format!("still waits for {socket}, which is no longer congested"))
                .with(say!("RDS over RDMA does not wake a sender on another address of its own host"))
                .remedy("stop and continue the sender; to avoid this, send from the receiver's address, or with MSG_DONTWAIT")
        }
        _ => waits(format!("cannot send: {socket} is congested"))
            .remedy("run `rdmascope why` on that socket's host, which names its owner")
            .because(receiver.and_then(congested)),
    })
}

fn report_refusals(cx: &Inquiry) {
    let refusals = cx
        .timeline
        .log
        .iter()
        .filter(|(on, line)| line.is_refusal && on.at >= cx.timeline.since_ns);
    for (on, owner) in refusals.filter_map(|(on, line)| Some((on, line.owner.as_ref()?))) {
        let controller = on.site.kernel_user(owner, "NVMe controller");
        let outage = cx
            .finding_about(controller.clone())
            .filter(|it| it.root.cause.is(Tag::Outage));
        let seen = Observation::new(&TARGET_REFUSED, controller, "was refused by its target")
            .at(on.at)
            .with(say!("the RDMA connection was made, and the target refused the Connect command"))
            .remedy("compare the subsystem's NQN with `nvme discover`, and this host's with those that the target allows");
        match outage {
            Some(outage) => cx.revise(outage.root.because(seen)),
            None => cx.observe(seen),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::scene::*;

    /// QP 5 is its connection.
    fn add(s: &mut Scene, role: &str, disconnected: Option<&str>, waiting: u64, progress: u64) {
        let owner = json!({"kind": "kernel", "module": "m", "user": "data (filer)"});
        let user = json!({
            "role": role, "owner": owner, "device": "card0", "address": "192.0.2.9:4420",
            "disconnected": disconnected, "waiting": waiting, "progress": progress,
        });
        s.kernel_users.push(from_value(user).unwrap());
        let id = json!({
            "id": 0, "owner": owner, "state": "CONNECT", "port_space": "TCP", "qpn": 5,
            "source": "192.0.2.1:40000", "destination": "192.0.2.9:4420",
        });
        s.device.cm_ids = vec![from_value(id).unwrap()];
    }

    #[test]
    fn only_a_mount_may_be_without_a_connection_and_only_while_it_is_idle() {
        when(|s| add(s, "nvme_controller", Some("connecting"), 0, 0))
            .is(&["target-lost 0"])
            .says("NVMe controller data (filer) has lost its target 192.0.2.9:4420");
        when(|s| add(s, "nfs_mount", Some("not connected"), 2, 0)).is(&["target-lost 0"]);
        when(|s| add(s, "nfs_mount", Some("not connected"), 0, 0)).healthy();
        when(|s| {
            add(
                s,
                "nvme_controller",
                (s.second == 0).then_some("resetting"),
                0,
                0,
            )
        })
        .healthy();
    }

    #[test]
    fn io_that_waits_is_the_targets_fault_only_if_the_link_is_sound() {
        when(|s| add(s, "nvme_controller", None, 3, 0))
            .is(&["io-stalled 0"])
            .says("the link is sound");
        when(|s| add(s, "nvme_controller", None, 3, s.second)).healthy();
        when(|s| add(s, "nvme_controller", None, s.second, 0)).healthy();
        let outcome = when(|s| {
            add(s, "nvme_controller", None, 3, 0);
            unanswered(s);
        });
        outcome.is(&["no-answer 5 > io-stalled 0"]);
    }

    #[test]
    fn a_sender_waits_for_the_socket_that_it_sends_to() {
        let with = |reads: u64, port: u16| {
            when(move |s| {
                add(s, "rds_receiver", None, 1 << 20, reads * s.second);
                add(s, "rds_sender", None, 1, 0);
                s.kernel_users[0].address.as_mut().unwrap().set_port(port);
            })
        };
        with(0, 4420).is(&["rds-congested 0 > rds-blocked 1"]);
        with(0, 4421).is(&["rds-congested 0", "rds-blocked 1"]);
        with(1, 4420).healthy();
    }

    #[test]
    fn a_sender_whose_socket_stays_drained_was_not_woken() {
        let after = |first: &'static str| {
            when(move |s| {
                add(s, "rds_sender", None, 1, 0);
                let role = if s.second == 0 { first } else { "rds_drained" };
                add(s, role, None, 0, 0);
            })
        };
        after("rds_drained")
            .is(&["rds-blocked 0"])
            .says("no longer congested");
        after("rds_receiver").healthy();
    }

    #[test]
    fn a_socket_that_is_half_full_is_congested_only_if_a_sender_waits() {
        when(|s| add(s, "rds_half_full", None, 1 << 19, 0)).healthy();
        let outcome = when(|s| {
            add(s, "rds_half_full", None, 1 << 19, 0);
            add(s, "rds_sender", None, 1, 0);
        });
        outcome.is(&["rds-congested 0 > rds-blocked 1"]);
    }
}
