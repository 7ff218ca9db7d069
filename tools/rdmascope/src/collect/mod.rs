// SPDX-License-Identifier: GPL-2.0

//! Reading the running kernel: netlink for objects, sysfs for ports, `/proc` for owners.

mod cgroups;
mod devices;
mod entries;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod host;
mod limits;
mod netlink;
mod objects;
mod processes;
pub mod rds;
mod records;
mod rings;
mod uapi;

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use rustix::time::{clock_gettime, ClockId};

use crate::model::{Device, Host, ObjectKind, Omission, Rds, Sample, Snapshot, Topic};
use crate::Result;
pub use host::MODULES;
use netlink::Nldev;
pub use rings::RingFile;

/// What to collect. Asking for less is faster; the default is the devices and their ports alone.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Only this device.
    pub device: Option<String>,
    /// The kinds of object to list.
    pub kinds: Vec<ObjectKind>,
    /// Those of `kinds` whose raw records are wanted too.
    pub raw: Vec<ObjectKind>,
    /// Whether to read each port's GIDs and counters.
    pub port_tables: bool,
    /// Whether to read the counters even without `port_tables`.
    pub port_counters: bool,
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

    /// All that any command could need, in two samples.
    pub fn everything(interval: Duration) -> Self {
        Self {
            raw: ObjectKind::ALL.to_vec(),
            port_tables: true,
            limits: true,
            rings: true,
            rds: true,
            interval: Some(interval),
            ..Self::of(&ObjectKind::ALL)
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
    };
    let mut earlier = None;
    if let Some(interval) = request.interval {
        earlier = Some(collector.sample()?);
        // Counted from the end, so that even the last queue read has the whole interval to move.
        thread::sleep(interval);
    }
    let mut sample = collector.sample()?;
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
}

impl Collector<'_> {
    fn sample(&mut self) -> Result<Sample> {
        let mut sample = Sample {
            time_ns: now(ClockId::Realtime),
            monotonic_ns: now(ClockId::Monotonic),
            devices: self.devices()?,
            ..Sample::default()
        };
        if let Some(name) = &self.request.device {
            sample.keep_device(name)?;
        }
        for mut device in std::mem::take(&mut sample.devices) {
            match self.fill(&mut device) {
                Ok(()) => sample.devices.push(device),
                Err(_) if self.has_gone(&device)? => {}
                Err(error) => return Err(error.context(&device.name)),
            }
        }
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

    fn fill(&mut self, device: &mut Device) -> Result<()> {
        device.driver = self.driver(device);
        device.ports = self.ports(device)?;
        if self.request.limits {
            self.limits(device)?;
        }
        self.objects(device)
    }

    fn has_gone(&mut self, device: &Device) -> Result<bool> {
        Ok(self.devices()?.iter().all(|d| d.index != device.index))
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
