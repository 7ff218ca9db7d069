// SPDX-License-Identifier: GPL-2.0

//! Reading the running kernel, with a folder for each of its interfaces.
//!
//! A source gives samples, events, or a [`Gap`] that says why it cannot. It decides no cause.

mod bpf;
mod clock;
mod files;
mod host;
#[cfg_attr(not(feature = "probes"), path = "qp_query/absent.rs")]
mod qp_query;
mod request;
pub mod rxe_failed;
mod sockaddr;
mod source;

use std::thread;
use std::time::{Duration, Instant};

use rustix::time::ClockId;

use crate::model::{Gap, Host, Sample, Snapshot};
use crate::Result;
pub use clock::now;
pub use host::{read as this_host, MODULES};
pub use request::{DeviceFilter, Request, Rings};
pub use source::Watch;
use source::{Gaps, Scan, Source};

macro_rules! sources {
    ($($folder:ident::$type:ident,)*) => {
        $(pub mod $folder;)*

        fn all() -> Vec<Box<dyn Source>> {
            vec![$(Box::<$folder::$type>::default(),)*]
        }
    };
}

// A sample goes through them in this order.
sources! {
    nldev::Nldev,
    sysfs::Sysfs,
    netdev::Netdevs,
    kernel_users::KernelUsers,
    proc::Proc,
    threads::Ranks,
    access::OwnView,
    rds::RdsInfo,
    rxe_rings::RxeRings,
    control_path::ControlPath,
    drops::Drops,
    kernel_log::KernelLog,
}

/// It is no round time, so that it does not keep step with a program.
const GLANCE_PERIOD: Duration = Duration::from_millis(37);
/// The rest after a glance is at least this many times its CPU time.
const GLANCE_REST: u32 = 20;

/// Takes samples of what one request asks for.
pub struct Sampler<'a> {
    sources: Vec<Box<dyn Source>>,
    scan: Scan<'a>,
}

impl<'a> Sampler<'a> {
    pub fn new(request: &'a Request) -> Self {
        let scan = Scan {
            request,
            host: host::read(),
            is_earlier: false,
            gaps: Gaps::default(),
        };
        Self {
            sources: all(),
            scan,
        }
    }

    fn sample(&mut self, is_earlier: bool) -> Result<Sample> {
        let mut sample = Sample {
            time_ns: clock::nanoseconds(ClockId::Realtime),
            monotonic_ns: clock::nanoseconds(ClockId::Monotonic),
            ..Sample::default()
        };
        self.scan.is_earlier = is_earlier;
        for source in &mut self.sources {
            source.sample(&mut sample, &mut self.scan)?;
        }
        sample.normalize();
        Ok(sample)
    }

    /// Lets `interval` pass, in which the sources may glance at what changes quickly.
    fn pause(&mut self, interval: Duration) {
        let (began, cpu) = (Instant::now(), || {
            clock::nanoseconds(ClockId::ThreadCPUTime)
        });
        while let Some(left) = interval.checked_sub(began.elapsed()) {
            let before = cpu();
            let glancing = self.sources.iter_mut().map(|it| it.glance());
            let rest = match glancing.filter(|&it| it).count() {
                0 => left,
                _ => GLANCE_PERIOD.max(Duration::from_nanos(cpu() - before) * GLANCE_REST),
            };
            thread::sleep(rest.min(left));
        }
    }

    /// Replaces the second sample of `snapshot` by one that is an interval later.
    pub fn stretch(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        self.pause(self.scan.request.interval.unwrap_or_default());
        snapshot.sample = Sample::default();
        snapshot.sample = self.sample(false)?;
        snapshot.omitted.clone_from(&self.scan.gaps.0);
        Ok(())
    }

    pub fn snapshot(&mut self) -> Result<Snapshot> {
        let mut earlier = None;
        if let Some(interval) = self.scan.request.interval {
            earlier = Some(self.sample(true)?);
            // Counted from the end, so that even the last queue read has the whole interval to move.
            self.pause(interval);
        }
        Ok(Snapshot {
            earlier,
            sample: self.sample(false)?,
            host: self.scan.host.clone(),
            omitted: self.scan.gaps.0.clone(),
        })
    }
}

/// Starts every source of events that can run on `host`, and says why the others cannot.
pub fn watch(host: &Host) -> (Vec<Box<dyn Watch>>, Vec<Gap>) {
    let mut gaps = Vec::new();
    let watches = all()
        .into_iter()
        .filter_map(|mut it| it.watch(host, &mut gaps));
    (watches.collect(), gaps)
}
