// SPDX-License-Identifier: GPL-2.0

//! Every device in view, each with its two samples side by side.

use std::collections::HashMap;
use std::net::Ipv6Addr;
use std::time::Duration;

use super::end::{Address, End};
use super::{Subject, SubjectKind};
use crate::model::{Bytes, Cq, Device, Object, Owner, Sample, Snapshot, Srq};
use crate::wire::{self, Queue, Record, RingView};
use crate::{Error, Result};

/// A device, twice.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    /// Its place in [`Scene::sites`].
    pub index: usize,
    pub snapshot: &'a Snapshot,
    pub now: &'a Device,
    /// Nothing, if it was added between the samples.
    pub before: Option<&'a Device>,
    pub interval: Duration,
    /// Whether its name needs its host's beside it.
    qualified: bool,
}

/// A ring in both samples.
#[derive(Clone, Copy)]
pub(super) struct Rings<'a> {
    pub before: RingView<'a>,
    pub now: RingView<'a>,
}

impl Rings<'_> {
    /// Whether nothing was added or taken.
    pub fn still(&self) -> bool {
        let (before, now) = (self.before.ring, self.now.ring);
        (before.producer_index, before.consumer_index) == (now.producer_index, now.consumer_index)
    }
}

pub(super) fn record(raw: &Option<Bytes>) -> Option<Record<'_>> {
    Record::parse(raw.as_ref()?).ok()
}

impl<'a> Site<'a> {
    pub fn name(&self) -> String {
        match self.qualified {
            true => format!("{}:{}", self.snapshot.host.name, self.now.name),
            false => self.now.name.clone(),
        }
    }

    pub fn subject(&self, kind: SubjectKind, id: u32, owner: Option<&Owner>) -> Subject {
        let sample = &self.snapshot.sample;
        Subject {
            host: self.snapshot.host.name.clone(),
            device: self.now.name.clone(),
            kind,
            id,
            owner: owner.cloned(),
            process: owner.and_then(|owner| sample.process(owner)).cloned(),
            owner_text: owner.map(|owner| sample.describe(owner)),
            place: self.name(),
            scope: (self.index, 0),
        }
    }

    /// Names `object`, which is of this `kind`.
    pub fn subject_of(&self, kind: SubjectKind, object: &impl Object) -> Subject {
        Subject {
            scope: (self.index, object.key().1),
            ..self.subject(kind, object.id(), Some(object.owner()))
        }
    }

    /// `object` as it was in the first sample.
    pub fn earlier<T: Object>(&self, object: &T) -> Option<&'a T> {
        let objects = T::of(self.before?);
        let index = objects.binary_search_by_key(&object.key(), T::key).ok()?;
        objects.get(index)
    }

    /// The time between the samples, as `1.0 s`.
    pub fn period(&self) -> String {
        format!("{:.1} s", self.interval.as_secs_f64())
    }

    /// Whether the two were read together, so that their states can be compared.
    pub fn read_with(&self, other: &Site) -> bool {
        std::ptr::eq(self.snapshot, other.snapshot)
    }

    pub fn cq_rings(&self, cq: &'a Cq) -> Option<Rings<'a>> {
        Some(Rings {
            before: record(&self.earlier(cq)?.raw)?.ring(Queue::CQ)?,
            now: record(&cq.raw)?.ring(Queue::CQ)?,
        })
    }

    pub fn srq_rings(&self, srq: &'a Srq) -> Option<Rings<'a>> {
        Some(Rings {
            before: record(&self.earlier(srq)?.raw)?.ring(Queue::SRQ)?,
            now: record(&srq.raw)?.ring(Queue::SRQ)?,
        })
    }
}

/// The devices and their QPs, indexed so that a diagnosis takes time in proportion to their number.
pub(super) struct Scene<'a> {
    pub sites: Vec<Site<'a>>,
    /// The QPs that have an rxe record.
    pub ends: Vec<End<'a>>,
    /// Site and QPN to index in `ends`.
    by_number: HashMap<(usize, u32), usize>,
    /// The ends that send to an address.
    by_target: HashMap<Address, Vec<usize>>,
    /// Site and CQN to the ends that complete into it.
    by_cq: HashMap<(usize, u32), Vec<usize>>,
    /// The sites that have a GID.
    by_gid: HashMap<Ipv6Addr, Vec<usize>>,
}

impl<'a> Scene<'a> {
    pub fn new(snapshots: &'a [Snapshot]) -> Result<Self> {
        let mut scene = Self {
            sites: sites(snapshots)?,
            ends: Vec::new(),
            by_number: HashMap::new(),
            by_target: HashMap::new(),
            by_cq: HashMap::new(),
            by_gid: HashMap::new(),
        };
        for site in scene.sites.clone() {
            for gid in site.now.ports.iter().flat_map(|port| &port.gids) {
                scene.add_gid(gid.address, &site);
            }
            for end in site.now.qps.iter().filter_map(|qp| End::new(site, qp)) {
                scene.add_end(end);
            }
        }
        Ok(scene)
    }

    fn add_gid(&mut self, gid: Ipv6Addr, site: &Site) {
        let sites = self.by_gid.entry(gid).or_default();
        if sites.last() != Some(&site.index) {
            sites.push(site.index);
        }
    }

    fn add_end(&mut self, end: End<'a>) {
        let (site, index) = (end.site.index, self.ends.len());
        self.by_number.insert((site, end.qp.id), index);
        // A GID table can be out of the reader's sight while its QPs are not.
        if let Some(address) = end.address() {
            self.add_gid(address.gid, &end.site);
        }
        if let Some(target) = end.target() {
            self.by_target.entry(target).or_default().push(index);
        }
        let wire::Qp {
            send_cqn, recv_cqn, ..
        } = end.now.qp;
        self.by_cq.entry((site, send_cqn)).or_default().push(index);
        if recv_cqn != send_cqn {
            self.by_cq.entry((site, recv_cqn)).or_default().push(index);
        }
        self.ends.push(end);
    }

    pub fn end(&self, site: &Site, qpn: u32) -> Option<&End<'a>> {
        self.ends.get(*self.by_number.get(&(site.index, qpn))?)
    }

    pub fn ends_sending_to(&self, address: Address) -> impl Iterator<Item = &End<'a>> {
        let indexes = self.by_target.get(&address).into_iter().flatten();
        indexes.map(|&index| &self.ends[index])
    }

    pub fn ends_using_cq(&self, site: &Site, cqn: u32) -> impl Iterator<Item = &End<'a>> {
        let indexes = self.by_cq.get(&(site.index, cqn)).into_iter().flatten();
        indexes.map(|&index| &self.ends[index])
    }

    pub fn sites_with_gid(&self, gid: Ipv6Addr) -> impl Iterator<Item = Site<'a>> + '_ {
        let indexes = self.by_gid.get(&gid).into_iter().flatten();
        indexes.map(|&index| self.sites[index])
    }
}

/// Lists each device once: snapshots from two network namespaces of one host both hold them all.
fn sites(snapshots: &[Snapshot]) -> Result<Vec<Site<'_>>> {
    let qualified = snapshots
        .iter()
        .any(|snapshot| snapshot.host.name != snapshots[0].host.name);
    let worth = |snapshot: &Snapshot| (snapshot.host.privileged, snapshot.sample.monotonic_ns);
    let mut sites: Vec<Site> = Vec::new();
    let mut places = HashMap::new();

    for snapshot in snapshots {
        let earlier = first_sample(snapshot)?;
        for now in &snapshot.sample.devices {
            let index = match &snapshot.host.boot_id {
                Some(boot) => *places.entry((boot, now.index)).or_insert(sites.len()),
                None => sites.len(),
            };
            let site = Site {
                index,
                snapshot,
                now,
                before: earlier.devices.iter().find(|old| old.index == now.index),
                interval: snapshot.sample.since(earlier),
                qualified,
            };
            match sites.get_mut(index) {
                Some(twin) if worth(snapshot) > worth(twin.snapshot) => *twin = site,
                Some(_) => {}
                None => sites.push(site),
            }
        }
    }
    Ok(sites)
}

fn first_sample(snapshot: &Snapshot) -> Result<&Sample> {
    snapshot.earlier.as_ref().ok_or_else(|| {
        let host = &snapshot.host.name;
        Error::new(format!(
            "the snapshot of {host} has one sample, and telling slow from stuck takes two"
        ))
        .remedy("take another with `rdmascope snapshot`")
    })
}
