// SPDX-License-Identifier: GPL-2.0

//! Reading the running kernel: netlink for objects, sysfs for ports, `/proc` for owners.

pub mod caller;
mod cgroups;
mod counters;
mod devices;
mod entries;
mod ethtool;
pub mod failed;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod host;
mod limits;
mod netlink;
mod objects;
mod probes;
mod processes;
pub mod rds;
mod records;
mod rings;
mod salvage;
mod sysfs;
mod uapi;

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use glob::Pattern;
use rustix::time::{clock_gettime, ClockId};

use crate::drivers::Basis;
use crate::model::{Device, Host, Moment, ObjectKind, Omission, Rds, Sample, Snapshot, Topic};
use crate::{Error, Result};
pub use host::{read as this_host, MODULES};
use netlink::Nldev;
use probes::Probe;
pub use probes::Watch;
pub use rings::RingFile;

/// What to collect. Asking for less is faster; the default is the devices alone.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Only this device.
    pub device: Option<String>,
    /// Not the devices whose name matches one of these.
    pub excluded: Vec<Pattern>,
    /// The kinds of object to list.
    pub kinds: Vec<ObjectKind>,
    /// Those of `kinds` whose raw records are wanted too.
    pub raw: Vec<ObjectKind>,
    /// Those whose raw records are wanted only where their driver makes facts of them,
    pub facts: Vec<ObjectKind>,
    /// on this basis.
    pub basis: Basis,
    /// Whether to watch the kernel's queries of QPs with a probe, where they tell more.
    pub probe: bool,
    /// Whether to query the ports. What is read of ports, below, implies it.
    pub ports: bool,
    /// Whether to read each port's GIDs and counters.
    pub port_tables: bool,
    /// Whether to read the counters even without `port_tables`.
    pub port_counters: bool,
    /// Whether to read, even without `port_tables`, the GIDs of QPs and the start of each table.
    pub gids_in_use: bool,
    /// Whether to read each device's PCIe link, and its netdevs' counters.
    pub links: bool,
    /// Whether to read each device's limits, for which the kernel counts all its objects.
    pub limits: bool,
    /// Whether to read whole rings of work requests.
    pub rings: bool,
    /// Whether to read RDS's sockets and pools.
    pub rds: bool,
    /// A hint that only this process's objects matter. Others may still be listed.
    pub pid: Option<u32>,
    /// A hint that only this PD's objects matter. Others may still be listed.
    pub pd: Option<u32>,
    /// Take two samples, this far apart.
    pub interval: Option<Duration>,
}

impl Request {
    /// Lists these kinds, and nothing more.
    pub fn of(kinds: &[ObjectKind]) -> Self {
        Self {
            kinds: kinds.to_vec(),
            ..Self::default()
        }
    }

    /// Adds what `why` reasons from, to a request that lists every kind of queue.
    pub fn with_diagnosis(self, interval: Duration) -> Self {
        Self {
            facts: vec![ObjectKind::Qp, ObjectKind::Cq, ObjectKind::Srq],
            basis: Basis::Records,
            probe: true,
            port_counters: true,
            gids_in_use: true,
            links: true,
            limits: true,
            interval: Some(interval),
            ..self
        }
    }

    /// All that any command could need, in two samples.
    pub fn everything(interval: Duration) -> Self {
        Self {
            raw: ObjectKind::ALL.to_vec(),
            port_tables: true,
            rings: true,
            rds: true,
            ..Self::of(&ObjectKind::ALL).with_diagnosis(interval)
        }
    }
}

/// Takes a snapshot of this machine.
pub fn snapshot(request: &Request) -> Result<Snapshot> {
    let mut collector = Collector {
        nldev: Nldev::open()?,
        host: host::read(),
        request,
        omitted: Vec::new(),
        probe: Probe::default(),
    };
    collector.note_namespaces();
    let mut earlier = None;
    if let Some(interval) = request.interval {
        earlier = Some(collector.sample(true)?);
        // Counted from the end, so that even the last queue read has the whole interval to move.
        thread::sleep(interval);
    }
    let mut sample = collector.sample(false)?;
    if request.rings {
        sample
            .devices
            .iter_mut()
            .for_each(|device| collector.rings(device));
    }
    Ok(Snapshot {
        host: collector.host,
        omitted: collector.omitted,
        earlier,
        sample,
    })
}

/// The state of one call to [`snapshot`].
struct Collector<'a> {
    nldev: Nldev,
    host: Host,
    request: &'a Request,
    omitted: Vec<Omission>,
    probe: Probe,
}

impl Collector<'_> {
    fn sample(&mut self, is_earlier: bool) -> Result<Sample> {
        let mut sample = Sample {
            time_ns: now(ClockId::Realtime),
            monotonic_ns: now(ClockId::Monotonic),
            ..Sample::default()
        };
        let (devices, last_ports): (_, Vec<_>) = self.devices()?.into_iter().unzip();
        sample.devices = devices;
        let indexes = sample.devices.iter().map(|device| device.index);
        let last_ports: HashMap<_, _> = indexes.zip(last_ports).collect();
        if let Some(name) = &self.request.device {
            sample.keep_device(name)?;
        }
        sample.keep_devices(|name| !self.request.excluded.iter().any(|it| it.matches(name)));
        for mut device in std::mem::take(&mut sample.devices) {
            let last_port = last_ports[&device.index];
            match self.fill(&mut device, last_port, is_earlier) {
                Err(_) if self.has_gone(&device) => continue,
                Err(error) => self.give_up_on(&mut device, &error),
                Ok(()) => {}
            }
            sample.devices.push(device);
        }
        self.probe.detach();
        self.processes(&mut sample);
        if self.request.rds {
            match Rds::collect() {
                Ok(rds) => sample.rds = Some(rds),
                // A host without RDS has no sockets to miss.
                Err(error) if error.errno() == Some(libc::EAFNOSUPPORT) => {}
                Err(error) => self.omit(Topic::Rds, error.to_string()),
            }
        }
        sample.normalize();
        Ok(sample)
    }

    /// Fails only if `device` has gone, or the kernel's answers make no sense.
    fn fill(&mut self, device: &mut Device, last_port: u32, is_earlier: bool) -> Result<()> {
        device.driver = self.driver(device);
        // A switch has the one port 0.
        let numbers = last_port.min(1)..=last_port;
        // Whatever the counters gain between two samples, they gain while the PSNs are watched.
        if !is_earlier {
            self.ports(device, numbers.clone())?;
        }
        if self.request.limits {
            self.limits(device)?;
        }
        self.objects(device, numbers.clone())?;
        if is_earlier {
            self.ports(device, numbers)?;
        }
        self.gids(device);
        Ok(())
    }

    fn give_up_on(&mut self, device: &mut Device, error: &Error) {
        let kinds = self.request.kinds.iter();
        device.unlisted = kinds.map(|kind| (kind.name().into(), None)).collect();
        let message = format!("some of {} is left out: {error}", device.name);
        self.omit(Topic::Objects, message);
    }

    /// Records, once, that something is left out.
    fn omit(&mut self, topic: Topic, message: impl Into<String>) {
        self.add_omission(topic, message.into(), false);
    }

    fn add_omission(&mut self, topic: Topic, message: String, permanent: bool) {
        let omission = Omission {
            topic,
            message,
            permanent,
        };
        if !self.omitted.contains(&omission) {
            self.omitted.push(omission);
        }
    }
}

/// Now.
pub fn moment() -> Moment {
    Moment {
        time_ns: now(ClockId::Realtime),
        boot_ns: now(ClockId::Boottime),
    }
}

fn now(clock: ClockId) -> u64 {
    let time = Duration::try_from(clock_gettime(clock)).unwrap_or_default();
    time.as_nanos() as u64
}

/// The text of a file in `/proc` or `/sys`, without its final newline.
fn read_text(path: impl AsRef<Path>) -> Option<String> {
    let bytes = fs::read(path).ok()?;
    let bytes = bytes.strip_suffix(b"\n").unwrap_or(&bytes);
    Some(String::from_utf8_lossy(bytes).into_owned())
}

/// The value after `key:` in the text of `/proc/PID/status`.
fn status_field<'a>(status: &'a str, key: &str) -> Option<&'a str> {
    let mut lines = status.lines();
    lines.find_map(|line| Some(line.strip_prefix(key)?.strip_prefix(':')?.trim()))
}
