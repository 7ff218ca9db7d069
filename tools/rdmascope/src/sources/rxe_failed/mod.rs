// SPDX-License-Identifier: GPL-2.0

//! The failed QPs and overrun CQs that `rdma_rxe_info` has kept since they were destroyed.

use std::{fs, io};

use rustix::time::ClockId;

use crate::drivers::rxe;
use crate::model::{Cq, Device, Host, ObjectKind, Owner, Process, Qp, Sample, Snapshot};
use crate::sources::clock::{nanoseconds, ticks};
use crate::sources::host;
use crate::wire::failed_file::{Failure, Failures, PATH};
use crate::wire::{self, Kind, Queue};
use crate::{Error, Result};

/// An object as it was when it was destroyed.
#[derive(Debug)]
pub struct Destroyed {
    pub boot_ns: u64,
    pub key: (ObjectKind, u32),
    /// Its device, with no other object.
    pub device: Device,
    process: Option<Process>,
}

/// All that the module has kept.
#[derive(Debug)]
pub struct Store {
    pub objects: Vec<Destroyed>,
    /// How many more objects have failed since the module was loaded.
    pub dropped: u64,
    host: Host,
    clocks: Clocks,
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
    decode(&bytes, host, Clocks::read()).map(Some)
}

/// One moment, on each clock.
#[derive(Debug)]
pub(crate) struct Clocks {
    pub boot_ns: u64,
    pub time_ns: u64,
    pub monotonic_ns: u64,
}

impl Clocks {
    fn read() -> Self {
        Self {
            boot_ns: nanoseconds(ClockId::Boottime),
            time_ns: nanoseconds(ClockId::Realtime),
            monotonic_ns: nanoseconds(ClockId::Monotonic),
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

pub(crate) fn decode(bytes: &[u8], host: Host, clocks: Clocks) -> Result<Store> {
    let undecodable = |reason: String| {
        let remedy = format!("use an rdmascope and a {} of one release", rxe::MODULE);
        Error::new(reason).context(PATH).remedy(remedy)
    };
    let failures = Failures::parse(bytes).map_err(|error| undecodable(error.to_string()))?;
    // A later module may keep more kinds.
    let known = failures
        .entries()
        .filter(|it| [Kind::QP, Kind::CQ].contains(&it.record.header.kind));
    let objects = known.map(|it| destroyed(&it)).collect::<Option<_>>();
    Ok(Store {
        objects: objects.ok_or_else(|| undecodable("a record lacks one of its sections".into()))?,
        dropped: failures.summary.dropped,
        host,
        clocks,
    })
}

impl Store {
    /// A host that has only `objects`, which are of one device, at the time that the last went.
    ///
    /// It claims nothing that the records do not show. Its lists are not whole, so no peer is
    /// missing. It has no ports, so none is blamed. Its first sample is empty, so nothing is stuck.
    pub fn snapshot_of(&self, objects: &[&Destroyed]) -> Option<Snapshot> {
        let (last, others) = objects.split_last()?;
        let mut device = last.device.clone();
        for other in others {
            device.qps.extend_from_slice(&other.device.qps);
            device.cqs.extend_from_slice(&other.device.cqs);
        }
        let earlier = self.clocks.sample_at(last.boot_ns);
        let mut sample = Sample {
            devices: vec![device],
            processes: objects.iter().filter_map(|it| it.process.clone()).collect(),
            ..earlier.clone()
        };
        sample.normalize();
        sample.processes.dedup_by_key(|process| process.pid);
        Some(Snapshot {
            host: self.host.clone(),
            omitted: Vec::new(),
            earlier: Some(earlier),
            sample,
        })
    }
}

fn destroyed(failure: &Failure) -> Option<Destroyed> {
    let (destruction, header) = (&failure.destruction, &failure.record.header);
    let kinds = ObjectKind::ALL.iter();
    let mut device = Device {
        index: destruction.device_index,
        name: String::from_utf8_lossy(destruction.device_name.as_bytes()).into_owned(),
        driver: Some(rxe::NAME.into()),
        protocol: Some("roce".into()),
        unlisted: kinds.map(|kind| (kind.name().into(), None)).collect(),
        ..Device::default()
    };
    let process = process(&destruction.owner);
    let owner = process.as_ref().map_or(Owner::Unknown, Process::owner);
    let kind = if header.kind == Kind::QP {
        device.qps.push(qp(failure, owner)?);
        ObjectKind::Qp
    } else {
        device.cqs.push(cq(failure, owner)?);
        ObjectKind::Cq
    };
    Some(Destroyed {
        boot_ns: destruction.time_ns,
        key: (kind, header.id),
        device,
        process,
    })
}

fn process(owner: &wire::failed_file::Owner) -> Option<Process> {
    (owner.pid != 0).then(|| Process {
        pid: owner.pid,
        name: String::from_utf8_lossy(owner.comm.as_bytes()).into_owned(),
        uid: Some(owner.uid),
        start_ticks: ticks(owner.start_ns),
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
        probed: None,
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
        probed: None,
        driver: Default::default(),
        raw: Some(failure.raw.into()),
    })
}
