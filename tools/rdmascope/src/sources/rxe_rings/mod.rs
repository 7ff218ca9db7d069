// SPDX-License-Identifier: GPL-2.0

//! Whole rings of work requests, from `rdma_rxe_info`'s file in debugfs.

use std::fs::File;
use std::io::{self, Read, Write};

use crate::drivers::rxe::{self, listing};
use crate::model::{Bytes, Device, Ring, RingQueue, Sample, Topic};
use crate::sources::host;
use crate::sources::request::{Rings, RING_BUDGET};
use crate::sources::source::{Scan, Source};
use crate::wire::ring_file::{Query, PATH};
use crate::wire::MAX_RECORD;
use crate::{text, Error, Result};

pub struct RingFile(File);

impl RingFile {
    pub fn open() -> Result<Self> {
        let file = File::options().read(true).write(true).open(PATH);
        file.map(Self).map_err(|error| {
            Error::io(format_args!("cannot open {PATH}"), &error).remedy(match error.kind() {
                io::ErrorKind::NotFound if host::read().lacks_module(rxe::MODULE) => {
                    format!("it takes {}, which this kernel does not have", rxe::MODULE)
                }
                io::ErrorKind::NotFound => format!(
                    "load {}, and mount debugfs on /sys/kernel/debug",
                    rxe::MODULE
                ),
                _ => host::how_to_get_privilege().into(),
            })
        })
    }

    /// Reads one ring of the device with this index, unless the queue no longer exists.
    pub fn read(&mut self, device: u32, queue: RingQueue, id: u32) -> Result<Option<Ring>> {
        let query = Query {
            device,
            queue: queue.into(),
            id,
            range: None,
        };
        match self.pages(&query) {
            Ok(data) => Ok(Some(Ring { queue, id, data })),
            Err(error) => match error.raw_os_error() {
                Some(libc::ENODEV | libc::ENOENT | libc::ENXIO | libc::ENODATA) => Ok(None),
                _ => Err(Error::io(format_args!("cannot read {PATH}"), &error)),
            },
        }
    }

    fn pages(&mut self, query: &Query) -> io::Result<Bytes> {
        self.0.write_all(query.to_string().as_bytes())?;
        // Not `read_to_end`, whose small reads would cut work requests short.
        let mut page = [0; MAX_RECORD];
        let mut data = Vec::new();
        loop {
            match self.0.read(&mut page)? {
                0 => return Ok(Bytes(data.into())),
                length => data.extend_from_slice(&page[..length]),
            }
        }
    }
}

#[derive(Default)]
pub(super) struct RxeRings;

impl Source for RxeRings {
    fn sample(&mut self, sample: &mut Sample, scan: &mut Scan) -> Result<()> {
        let is_wanted = scan.request.rings == Rings::All && !scan.is_earlier;
        for device in sample.devices.iter_mut().filter(|_| is_wanted) {
            if let Err(error) = read_rings(device) {
                let message = format!("whole rings of {} are left out: {error}", device.name);
                scan.gaps.add(Topic::Rings, message);
            }
        }
        Ok(())
    }
}

fn read_rings(device: &mut Device) -> Result<()> {
    let queues = queues(device);
    if queues.is_empty() {
        return Ok(());
    }
    let mut file = RingFile::open()?;
    let mut bytes = 0;
    for (queue, id) in queues {
        if bytes > RING_BUDGET {
            let budget = text::size(RING_BUDGET);
            return Err(Error::new(format!("all after the first {budget}"))
                .remedy("run `rdmascope wqe` on the host itself for those"));
        }
        if let Some(ring) = file.read(device.index, queue, id)? {
            bytes += ring.data.len() as u64;
            device.rings.push(ring);
        }
    }
    Ok(())
}

/// In order of interest: waiting sends, posted receives, then empty rings.
fn queues(device: &Device) -> Vec<(RingQueue, u32)> {
    let qps = |queue| device.qps.iter().map(move |qp| (queue, qp.id));
    let srqs = device.srqs.iter().map(|srq| (RingQueue::Shared, srq.id));
    let depth = |(queue, id): (RingQueue, u32)| {
        // A record that cannot be decoded is kept, and whatever reads it says so.
        let record = listing::decode(listing::raw_record(device, queue, id)?).ok()?;
        let view = record.ring(queue.into())?;
        Some(((queue, id), view.ring.depth))
    };
    let all = qps(RingQueue::Send)
        .chain(srqs)
        .chain(qps(RingQueue::Receive));
    let mut queues: Vec<_> = all.filter_map(depth).collect();
    queues.sort_by_key(|&(_, depth)| depth == 0);
    queues.into_iter().map(|(queue, _)| queue).collect()
}
