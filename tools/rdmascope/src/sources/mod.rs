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

use rustix::time::ClockId;

use crate::model::{Gap, Host, Sample, Snapshot};
use crate::Result;
pub use clock::moment;
pub use host::{read as this_host, MODULES};
pub use request::{DeviceFilter, Request};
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
    proc::Proc,
    rds::RdsInfo,
    rxe_rings::RxeRings,
    control_path::ControlPath,
}

pub fn snapshot(request: &Request) -> Result<Snapshot> {
    let mut sources = all();
    let mut scan = Scan {
        request,
        host: host::read(),
        is_earlier: false,
        gaps: Gaps::default(),
    };
    let mut take = |is_earlier| -> Result<Sample> {
        let mut sample = Sample {
            time_ns: clock::nanoseconds(ClockId::Realtime),
            monotonic_ns: clock::nanoseconds(ClockId::Monotonic),
            ..Sample::default()
        };
        scan.is_earlier = is_earlier;
        for source in &mut sources {
            source.sample(&mut sample, &mut scan)?;
        }
        sample.normalize();
        Ok(sample)
    };
    let mut earlier = None;
    if let Some(interval) = request.interval {
        earlier = Some(take(true)?);
        // Counted from the end, so that even the last queue read has the whole interval to move.
        thread::sleep(interval);
    }
    let sample = take(false)?;
    Ok(Snapshot {
        host: scan.host,
        omitted: scan.gaps.0,
        earlier,
        sample,
    })
}

/// Starts every source of events that can run on `host`, and says why the others cannot.
pub fn watch(host: &Host) -> (Vec<Box<dyn Watch>>, Vec<Gap>) {
    let mut gaps = Vec::new();
    let watches = all()
        .into_iter()
        .filter_map(|mut it| it.watch(host, &mut gaps));
    (watches.collect(), gaps)
}
