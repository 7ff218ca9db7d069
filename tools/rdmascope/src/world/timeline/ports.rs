// SPDX-License-Identifier: GPL-2.0

//! What happened on each port: links and GIDs that went, and retries that were counted.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::net::Ipv6Addr;

use super::connections::Connection;
use super::names::Site;
use crate::model::{AsyncEvent, Growth, PortEvent};

/// How many of each kind of thing are kept for a device.
const MOST: usize = 4096;
/// A port's event waits for a worker, so its driver may have failed a QP this much earlier.
const LAG_NS: u64 = 100_000_000;

/// A link that is down within this time of its device's coming or going is part of that.
const SETTLING_NS: u64 = 2_000_000_000;

/// A counter of retries that grew between two times.
pub struct CountedRetries {
    pub from: u64,
    pub to: u64,
    pub growth: Growth,
}

/// A time without a link, or from the removal of a GID on.
pub struct Outage {
    pub port: u32,
    pub gid: Option<Ipv6Addr>,
    pub from: u64,
    pub to: Option<u64>,
    /// The counter that tells of it, if no event did. It then lies somewhere between the times.
    pub counter: Option<String>,
}

#[derive(Default)]
struct DeviceHistory {
    retries: VecDeque<CountedRetries>,
    outages: VecDeque<Outage>,
    /// When a device of this name was last added, and the times at which one began to go.
    added: Option<u64>,
    removals: VecDeque<u64>,
}

#[derive(Default)]
pub struct Ports(HashMap<Site, DeviceHistory>);

fn push<T>(list: &mut VecDeque<T>, item: T) {
    if list.len() == MOST {
        list.pop_front();
    }
    list.push_back(item);
}

impl Outage {
    fn new(port: u32, from: u64) -> Self {
        Self {
            port,
            gid: None,
            from,
            to: None,
            counter: None,
        }
    }

    pub fn earliest(&self) -> u64 {
        self.from.saturating_sub(LAG_NS)
    }
}

impl Ports {
    fn of(&mut self, site: Site) -> &mut DeviceHistory {
        if self.0.len() > MOST {
            self.0.clear();
        }
        self.0.entry(site).or_default()
    }

    pub fn event(&mut self, site: &Site, name: AsyncEvent, port: u32, at: u64) {
        if !matches!(name, AsyncEvent::PortErr | AsyncEvent::PortActive) {
            return;
        }
        let history = self.of(site.clone());
        let is_recent = |&then: &u64| at.saturating_sub(then) < SETTLING_NS;
        let is_settling = history
            .added
            .iter()
            .chain(history.removals.back())
            .any(is_recent);
        let outages = &mut history.outages;
        let mut of_link = outages
            .iter_mut()
            .filter(|it| it.port == port && it.gid.is_none());
        match (name, of_link.next_back().filter(|it| it.to.is_none())) {
            (AsyncEvent::PortErr, None) if !is_settling => push(outages, Outage::new(port, at)),
            (AsyncEvent::PortActive, Some(open)) => open.to = Some(at),
            _ => {}
        }
    }

    /// Forgets the outages of `site` that began just before `at` and last. Gives the first's start.
    fn take_back(&mut self, site: &Site, at: u64) -> u64 {
        let outages = &mut self.of(site.clone()).outages;
        let is_part = |it: &Outage| it.to.is_none() && at.saturating_sub(it.from) < SETTLING_NS;
        let first = outages
            .iter()
            .find(|it| is_part(it))
            .map_or(at, |it| it.from);
        outages.retain(|it| !is_part(it));
        first
    }

    pub fn device_added(&mut self, site: Site, at: u64) {
        self.take_back(&site, at);
        self.of(site).added = Some(at);
    }

    pub fn device_removed(&mut self, site: Site, at: u64) {
        let began = self.take_back(&site, at);
        push(&mut self.of(site).removals, began);
    }

    pub fn removals(&self) -> impl Iterator<Item = (&Site, u64)> {
        self.0
            .iter()
            .flat_map(|(site, it)| it.removals.iter().map(move |&at| (site, at)))
    }

    /// The first time between two others at which the device of `site` was removed.
    pub fn removal(&self, site: &Site, from: u64, to: u64) -> Option<u64> {
        let all = &self.0.get(site)?.removals;
        let first = *all.get(all.partition_point(|&at| at < from))?;
        (first.saturating_sub(LAG_NS) <= to).then_some(first)
    }

    pub fn gid_removed(&mut self, site: Site, port: u32, gid: Ipv6Addr, at: u64) {
        let outage = Outage {
            gid: Some(gid),
            ..Outage::new(port, at)
        };
        push(&mut self.of(site).outages, outage);
    }

    pub fn counted(&mut self, site: Site, port: u32, (from, to): (u64, u64), grown: &[Growth]) {
        let DeviceHistory {
            retries, outages, ..
        } = self.of(site);
        for growth in grown.iter().cloned() {
            let is_this = |it: &Outage| {
                it.port == port && it.gid.is_none() && it.to.is_none_or(|back| back > from)
            };
            match growth.counts {
                PortEvent::GaveUp | PortEvent::GaveUpOnRnr => {
                    push(retries, CountedRetries { from, to, growth })
                }
                PortEvent::LinkDown if !outages.iter().any(is_this) => {
                    let outage = Outage {
                        to: Some(to),
                        counter: Some(growth.counter),
                        ..Outage::new(port, from)
                    };
                    push(outages, outage);
                }
                _ => {}
            }
        }
    }

    /// The first growth of a counter of `event` that may have come between two times.
    pub fn retries(
        &self,
        site: &Site,
        event: PortEvent,
        from: u64,
        to: u64,
    ) -> Option<&CountedRetries> {
        let all = &self.0.get(site)?.retries;
        let later = all.range(all.partition_point(|it| it.to < from)..);
        later
            .take_while(|it| it.from <= to)
            .find(|it| it.growth.counts == event)
    }

    /// For each port, the times without a link that reach past `since_ns`.
    pub fn flaps(&self, since_ns: u64) -> impl Iterator<Item = (&Site, Vec<&Outage>)> {
        self.0.iter().flat_map(move |(site, history)| {
            let mut ports = BTreeMap::<_, Vec<_>>::new();
            let recent = |it: &&Outage| it.gid.is_none() && it.to.unwrap_or(it.from) >= since_ns;
            for outage in history.outages.iter().filter(recent) {
                ports.entry(outage.port).or_default().push(outage);
            }
            ports.into_values().map(move |outages| (site, outages))
        })
    }

    /// The last few outages of its link or its own GID that `it` lived to see, the latest first.
    pub fn met_by<'t>(&'t self, it: &'t Connection) -> impl Iterator<Item = &'t Outage> {
        let earlier =
            self.0
                .get(&it.site)
                .into_iter()
                .flat_map(|DeviceHistory { outages, .. }| {
                    outages
                        .range(..outages.partition_point(|outage| outage.earliest() < it.until()))
                });
        let met = earlier
            .rev()
            .take(16)
            .take_while(|outage| outage.from >= it.made);
        met.filter(|outage| outage.gid.is_none() || outage.gid == it.sgid)
    }
}
