// SPDX-License-Identifier: GPL-2.0

//! The failed QPs and overrun CQs that `rdma_rxe_info` has kept since they were destroyed.

#[cfg(test)]
mod tests;

use std::{fs, io};

use rustix::time::ClockId;

use super::{host, now};
use crate::drivers::rxe;
use crate::model::{Cq, Device, Host, ObjectKind, Owner, Process, Qp, Sample, Snapshot};
use crate::wire::failed_file::{Failure, Failures, PATH};
use crate::wire::{self, Cause, Kind, Queue, Status};
use crate::{Error, Result};

/// A dead object, with any others whose records bear on why it failed.
#[derive(Clone, Debug)]
pub struct Remains {
    /// When the last of them was destroyed, in nanoseconds of `CLOCK_BOOTTIME`.
    pub boot_ns: u64,
    /// A host that has only those objects, at that time. It can be diagnosed, but only alone.
    pub snapshot: Snapshot,
}

/// All that the module has kept.
#[derive(Clone, Debug)]
pub struct Store {
    /// The oldest first.
    pub remains: Vec<Remains>,
    /// How many more objects have failed since the module was loaded.
    pub dropped: u64,
}

/// Reads the store, unless the module is not loaded.
pub fn read() -> Result<Option<Store>> {
    let host = host::read();
    if !host.has_module(rxe::MODULE) {
        return Ok(None);
    }
    let bytes = fs::read(PATH).map_err(|error| {
        Error::io(format_args!("cannot read {PATH}"), &error).remedy(match error.kind() {
            _ if !host.privileged => host::how_to_get_privilege().into(),
            io::ErrorKind::NotFound => format!(
                "mount debugfs on /sys/kernel/debug, and load a {} as new as this rdmascope",
                rxe::MODULE
            ),
            _ => "run as root, on a kernel that is not locked down".into(),
        })
    })?;
    decode(&bytes, &host, &Clocks::read()).map(Some)
}

/// One moment, on each clock.
struct Clocks {
    boot_ns: u64,
    time_ns: u64,
    monotonic_ns: u64,
}

impl Clocks {
    fn read() -> Self {
        Self {
            boot_ns: now(ClockId::Boottime),
            time_ns: now(ClockId::Realtime),
            monotonic_ns: now(ClockId::Monotonic),
        }
    }

    /// An empty sample of an earlier moment.
    fn sample_at(&self, boot_ns: u64) -> Sample {
        let age = self.boot_ns.saturating_sub(boot_ns);
        Sample {
            time_ns: self.time_ns.saturating_sub(age),
            monotonic_ns: self.monotonic_ns.saturating_sub(age),
            ..Sample::default()
        }
    }
}

fn decode(bytes: &[u8], host: &Host, clocks: &Clocks) -> Result<Store> {
    let undecodable = |reason: String| {
        let remedy = format!("use an rdmascope and a {} of one release", rxe::MODULE);
        Error::new(reason).context(PATH).remedy(remedy)
    };
    let failures = Failures::parse(bytes).map_err(|error| undecodable(error.to_string()))?;
    let remains = group(failures.entries()).into_iter().map(|group| {
        remains(&group, host, clocks)
            .ok_or_else(|| undecodable("a record lacks one of its sections".into()))
    });
    Ok(Store {
        remains: remains.collect::<Result<_>>()?,
        dropped: failures.summary.dropped,
    })
}

/// Keeps the order, both within a group and of the groups' last members.
fn group<'a>(failures: impl Iterator<Item = Failure<'a>>) -> Vec<Vec<Failure<'a>>> {
    let mut groups: Vec<Vec<Failure>> = Vec::new();
    for failure in failures {
        let is_related = |other: &Failure| {
            other.destruction.device_index == failure.destruction.device_index
                && (explains(other, &failure) || explains(&failure, other))
        };
        let (related, others) = groups
            .into_iter()
            .partition(|group| group.iter().any(is_related));
        groups = others;
        let related: Vec<Vec<_>> = related;
        groups.push(related.into_iter().flatten().chain([failure]).collect());
    }
    groups
}

/// Whether `cause` may be why `qp`, of the same device, failed.
///
/// A CQ goes only with the QPs that its overflow failed. Beside any other, it would seem to have
/// been overrun by that QP's flush, since the healthy QPs that used it are not kept.
fn explains(cause: &Failure, qp: &Failure) -> bool {
    let error = |failure: &Failure| failure.record.get::<wire::FirstError>();
    let Some(own) = error(qp) else {
        return false;
    };
    if cause.record.header.kind == Kind::CQ {
        let receive_cq = qp.record.get::<wire::Qp>().map(|qp| qp.recv_cqn);
        return own.cause == Some(Cause::CQ_OVERFLOW) && receive_cq == Some(cause.record.header.id);
    }
    // A peer that gave up first had no answer, and nothing later is the reason for that.
    let came_first = |it: wire::FirstError| {
        it.status != Status::RETRY_EXC_ERR
            && (own.status != Status::RETRY_EXC_ERR || it.time_ns <= own.time_ns)
    };
    error(cause).is_some_and(came_first) && sends_to(qp, cause) && sends_to(cause, qp)
}

fn sends_to(qp: &Failure, other: &Failure) -> bool {
    let path = |failure: &Failure| failure.record.get::<wire::Path>();
    path(qp).zip(path(other)).is_some_and(|(from, to)| {
        (from.dgid, from.dest_qpn) == (to.sgid, Some(other.record.header.id))
    })
}

/// The snapshot claims nothing that the records do not show. Its lists are not whole, so no peer
/// is missing. It has no ports, so none is blamed. Its first sample is empty, so nothing is stuck.
fn remains(group: &[Failure], host: &Host, clocks: &Clocks) -> Option<Remains> {
    let last = &group.last()?.destruction;
    let kinds = ObjectKind::ALL.iter();
    let mut device = Device {
        index: last.device_index,
        name: String::from_utf8_lossy(last.device_name.as_bytes()).into_owned(),
        driver: Some(rxe::NAME.into()),
        protocol: Some("roce".into()),
        unlisted: kinds.map(|kind| (kind.name().into(), None)).collect(),
        ..Device::default()
    };
    let earlier = clocks.sample_at(last.time_ns);
    let mut sample = earlier.clone();
    for failure in group {
        let process = process(&failure.destruction.owner);
        let owner = process
            .as_ref()
            .map_or(Owner::Unknown, |it| Owner::Process { pid: it.pid });
        sample.processes.extend(process);
        match failure.record.header.kind {
            Kind::QP => device.qps.push(qp(failure, owner)?),
            Kind::CQ => device.cqs.push(cq(failure, owner)?),
            // A later module may keep more.
            _ => {}
        }
    }
    sample.devices.push(device);
    sample.normalize();
    sample.processes.dedup_by_key(|process| process.pid);
    Some(Remains {
        boot_ns: last.time_ns,
        snapshot: Snapshot {
            host: host.clone(),
            omitted: Vec::new(),
            earlier: Some(earlier),
            sample,
        },
    })
}

fn process(owner: &wire::failed_file::Owner) -> Option<Process> {
    let ticks = u128::from(owner.start_ns) * u128::from(rustix::param::clock_ticks_per_second());
    (owner.pid != 0).then(|| Process {
        pid: owner.pid,
        name: String::from_utf8_lossy(owner.comm.as_bytes()).into_owned(),
        uid: Some(owner.uid),
        start_ticks: (ticks / 1_000_000_000) as u64,
        ..Process::default()
    })
}

fn qp(failure: &Failure, owner: Owner) -> Option<Qp> {
    let qp = failure.record.get::<wire::Qp>()?;
    Some(Qp {
        id: qp.qpn,
        owner,
        // The record has the netdev as it was at the destruction, and not at the failure.
        port: None,
        pd: Some(qp.pdn),
        qp_type: u32::from(qp.qp_type.0).into(),
        subtype: None,
        state: u32::from(qp.state.0).into(),
        remote_qpn: failure.record.get::<wire::Path>()?.dest_qpn,
        sq_psn: Some(failure.record.get::<wire::Requester>()?.next_psn),
        rq_psn: Some(failure.record.get::<wire::Responder>()?.expected_psn),
        queried: None,
        driver: Default::default(),
        raw: Some(failure.raw.into()),
    })
}

fn cq(failure: &Failure, owner: Owner) -> Option<Cq> {
    let cq = failure.record.get::<wire::Cq>()?;
    Some(Cq {
        id: cq.cqn,
        owner,
        context: None,
        cqe: failure.record.ring(Queue::CQ)?.ring.capacity,
        users: cq.num_wq.into(),
        poll_context: None,
        raised_error: None,
        driver: Default::default(),
        raw: Some(failure.raw.into()),
    })
}
