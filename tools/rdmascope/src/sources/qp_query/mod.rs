// SPDX-License-Identifier: GPL-2.0

//! A probe that sees each QP's attributes on any driver, and its rings on some, while nldev lists it.

mod mlx5;
mod program;
mod software;

use std::collections::{BTreeMap, HashMap};

use libbpf_rs::Link;

use crate::model::{
    mtu_bytes, Context, Cq, Device, Gap, Host, Object as _, Qp, Queried, Ring, Topic,
};
use crate::sources::bpf::program::gid;
use crate::sources::request::{Rings, RING_BUDGET};
use crate::Result;
use program::{bpf, Program, Record};
use software::Parsed;

/// It is loaded when the first device needs it.
#[derive(Default)]
pub struct Probe {
    links: Vec<Link>,
    loaded: Option<Program>,
    has_failed: bool,
    wanted: Rings,
    seen: Seen,
}

/// What the records have told of the device that is being listed. No slot's bytes are kept.
#[derive(Default)]
struct Seen {
    queries: Vec<bpf::record>,
    slots: BTreeMap<u32, Vec<u8>>,
    rings: Vec<(u32, Parsed)>,
    listings: Vec<Ring>,
    listed_bytes: u64,
    transports: Vec<bpf::rxe>,
    places: Vec<bpf::mlx5>,
    devx: Vec<bpf::devx>,
}

impl Probe {
    /// Says, the first time, why it cannot be attached, or cannot read rings.
    pub fn attach(&mut self, host: &Host, wanted: Rings) -> Option<Gap> {
        if self.has_failed || !self.links.is_empty() {
            return None;
        }
        self.wanted = wanted;
        let refused = |error| {
            Gap::new(
                Topic::Probes,
                format!("the kernel refused it: {error}"),
                true,
            )
        };
        let gap = crate::sources::bpf::gap(host).or_else(crate::sources::bpf::lack_of_types);
        let outcome = gap.map_or_else(|| self.try_to_attach().map_err(refused), Err);
        self.has_failed = outcome.is_err();
        match outcome {
            Ok(lack) => lack.map(|it| {
                Gap::new(
                    Topic::Rings,
                    format!("no probe read the rings: the kernel refused it: {it}"),
                    true,
                )
            }),
            Err(mut gap) => {
                gap.message
                    .insert_str(0, "no probe looked at the QPs' addresses and rings: ");
                Some(gap)
            }
        }
    }

    fn try_to_attach(&mut self) -> Result<Option<crate::Error>> {
        let (program, lack) = self
            .loaded
            .take()
            .map_or_else(Program::load, |it| Ok((it, None)))?;
        self.links = self.loaded.insert(program).attach(self.wanted)?;
        Ok(lack)
    }

    pub fn is_attached(&self) -> bool {
        !self.links.is_empty()
    }

    pub fn detach(&mut self) {
        self.links.clear();
    }

    /// Makes room for what the next netlink message will bring.
    pub fn gather(&mut self) {
        let (seen, wants_rings) = (&mut self.seen, self.wanted != Rings::None);
        for record in self
            .loaded
            .iter()
            .flat_map(|it| it.records.take(i32::MAX as usize))
        {
            let slots = match record {
                Record::Slots(first, bytes) => {
                    seen.slots.insert(first, bytes);
                    continue;
                }
                _ => std::mem::take(&mut seen.slots),
            };
            match record {
                Record::Query(it) => seen.queries.push(it),
                Record::Rxe(it) => seen.transports.push(it),
                Record::Mlx5(it) => seen.places.push(it),
                Record::Devx(it) => seen.devx.push(it),
                Record::Ring(it) => {
                    let is_wanted = wants_rings && seen.listed_bytes < RING_BUDGET;
                    let Some((parsed, listing)) = software::parse(&it, slots, is_wanted) else {
                        continue;
                    };
                    seen.listed_bytes += listing.as_ref().map_or(0, |it| it.data.len() as u64);
                    seen.rings.push((it.head.id, parsed));
                    seen.listings.extend(listing);
                }
                Record::Slots(..) => {}
            }
        }
    }

    /// Gives the objects of `device`, which are in order, what was seen of them. Says why some
    /// rings could not be read.
    pub fn add_to(&mut self, device: &mut Device) -> Option<Gap> {
        self.gather();
        let mut seen = std::mem::take(&mut self.seen);
        seen.queries.iter().for_each(|it| add_query(device, it));
        for (id, parsed) in seen.rings {
            software::add_ring(device, id, parsed);
        }
        for it in &seen.transports {
            software::add_transport(device, it);
        }
        // A QP that did not fit its message was seen twice, and an SRQ with each of its QPs.
        seen.listings.sort_by_key(|it| (it.id, it.queue as u8));
        seen.listings.dedup_by_key(|it| (it.id, it.queue));
        device.rings = seen.listings;
        add_unlisted(device, &seen.devx);

        seen.places.sort_by_key(|it| it.head.id);
        seen.places.dedup_by_key(|it| it.head.id);
        let trouble = mlx5::add_to(device, seen.places, self.wanted)?;
        Some(Gap::new(
            Topic::Probes,
            format!("some rings of {} are left out: {trouble}", device.name),
            false,
        ))
    }
}

fn add_query(device: &mut Device, seen: &bpf::record) {
    let key = (seen.head.id, if seen.head.id <= 1 { seen.port } else { 0 });
    let position = device.qps.binary_search_by_key(&key, Qp::key);
    let Some(position) = position.ok().filter(|_| seen.head.device == device.index) else {
        return;
    };
    for cq in [seen.send_cq, seen.recv_cq] {
        if let Some(it) = known(cq.id).and_then(|id| device.find_mut::<Cq>(id)) {
            it.raised_error = known(cq.had_event).map(|it| it != 0).max(it.raised_error);
        }
    }
    device.qps[position].queried = Some(Box::new(queried(seen)));
}

fn add_unlisted(device: &mut Device, records: &[bpf::devx]) {
    let (mut qpns, index) = (HashMap::<_, Vec<_>>::new(), device.index);
    for it in records.iter().filter(|it| it.head.device == index) {
        let found = qpns.entry(it.head.id).or_default();
        if it.is_end == 0 {
            found.push(it.qpn);
        } else if let Some(context) = device.find_mut::<Context>(it.head.id) {
            found.sort_unstable();
            found.dedup();
            context.unlisted_qps = Some(std::mem::take(found));
        }
    }
}

fn known(value: u32) -> Option<u32> {
    (value != u32::MAX).then_some(value)
}

fn queried(it: &bpf::record) -> Queried {
    Queried {
        send_cq: known(it.send_cq.id),
        recv_cq: known(it.recv_cq.id),
        srq: known(it.srq),
        sgid_index: it.sgid_index.try_into().ok(),
        netdev_mtu: known(it.netdev_mtu).filter(|&mtu| mtu != 0),
        dlid: Some(it.dlid).filter(|&lid| lid != 0),
        path_mtu: mtu_bytes(it.path_mtu),
        access: known(it.access).unwrap_or(0),
        timeout: it.timeout,
        retry_cnt: it.retry_cnt,
        rnr_retry: it.rnr_retry,
        max_rd_atomic: it.max_rd_atomic,
        max_dest_rd_atomic: it.max_dest_rd_atomic,
        max_send_wr: known(it.max_send_wr).unwrap_or(0),
        max_recv_wr: known(it.max_recv_wr).unwrap_or(0),
        sgid: gid(it.sgid),
        dgid: gid(it.dgid),
    }
}
