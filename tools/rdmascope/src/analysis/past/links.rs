// SPDX-License-Identifier: GPL-2.0

//! What happened on each port: links and GIDs that went, and retries that were counted.

use std::collections::{HashMap, VecDeque};
use std::net::Ipv6Addr;

use super::connections::Connection;
use super::found::{self, Found};
use super::peers::{harm, Harm};
use super::{state, Site};
use crate::analysis::why::causes::{device, fabric, failed, taken_away};
use crate::model::{AsyncEvent, Certainty, Growth, Incident, ObjectKind, PortEvent, Statement};
use crate::text::{span, time};

/// How many of each kind of thing are kept for a device.
const MOST: usize = 4096;
/// A QP that fails later than this after its link is back has failed for another reason.
const AFTERMATH_NS: u64 = 30_000_000_000;
/// A port's event waits for a worker, so its driver may have failed a QP this much earlier.
const LAG_NS: u64 = 100_000_000;

/// A counter of retries that grew between two times.
pub struct Retries {
    pub from: u64,
    pub to: u64,
    pub growth: Growth,
}

impl Retries {
    pub fn evidence(&self) -> String {
        let Growth { counter, by, .. } = &self.growth;
        format!("its port's {counter} grew by {by} at about that time")
    }
}

/// A time without a link, or from the removal of a GID on.
struct Outage {
    port: u32,
    gid: Option<Ipv6Addr>,
    from: u64,
    to: Option<u64>,
    /// The counter that tells of it, if no event did. It then lies somewhere between the times.
    counter: Option<String>,
}

#[derive(Default)]
struct Past {
    retries: VecDeque<Retries>,
    outages: VecDeque<Outage>,
}

#[derive(Default)]
pub struct Links(HashMap<Site, Past>);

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

    fn earliest(&self) -> u64 {
        self.from.saturating_sub(LAG_NS)
    }

    /// How `it` suffered from this, if it did.
    fn harm<'a>(&self, it: &Connection, links: &'a Links, found: &Found) -> Option<Harm<'a>> {
        let flushed = found.of(&it.named()).filter(|(_, incident, at)| {
            *at > self.earliest() && incident.root.summary.ends_with(failed::WITH_ITS_LINK)
        });
        match (self.gid, flushed) {
            (None, Some((key, _, at))) => Some(Harm::Diagnosed(key, at)),
            (Some(gid), _) if Some(gid) != it.sgid => None,
            _ => harm(it, self.earliest(), links, found),
        }
    }

    fn evidence(&self) -> String {
        let from = time(self.from);
        match (&self.counter, self.to) {
            (Some(name), Some(to)) => format!("{name} grew between {from} and {}", time(to)),
            (_, Some(to)) => {
                let length = span(to.saturating_sub(self.from));
                format!("it went down at {from}, and was back {length} later")
            }
            (_, None) => format!("it went down at {from}, and was not seen to come back"),
        }
    }

    fn statement(&self, site: &Site) -> Statement {
        let port = site.port(self.port);
        let Some(gid) = self.gid.map(|gid| gid.to_canonical()) else {
            return Statement {
                evidence: vec![self.evidence()],
                remedy: Some(format!(
                    "find out who took it down, or else {}",
                    fabric::CABLE
                )),
                ..state(&fabric::LINK_FLAPPED, port, "lost its link", self.from)
            };
        };
        let predicate = format!("lost its GID {gid}: the address was removed");
        Statement {
            remedy: Some(
                "find out what removed it from the netdev (DHCP, a network manager)".into(),
            ),
            ..state(&taken_away::GID_REMOVED, port, &predicate, self.from)
        }
    }
}

impl Links {
    fn of(&mut self, site: Site) -> &mut Past {
        if self.0.len() > MOST {
            self.0.clear();
        }
        self.0.entry(site).or_default()
    }

    pub fn event(&mut self, site: &Site, name: AsyncEvent, port: u32, at: u64) {
        if !matches!(name, AsyncEvent::PortErr | AsyncEvent::PortActive) {
            return;
        }
        let outages = &mut self.of(site.clone()).outages;
        let mut of_link = outages
            .iter_mut()
            .filter(|it| it.port == port && it.gid.is_none());
        match (name, of_link.next_back().filter(|it| it.to.is_none())) {
            (AsyncEvent::PortErr, None) => push(outages, Outage::new(port, at)),
            (AsyncEvent::PortActive, Some(open)) => open.to = Some(at),
            _ => {}
        }
    }

    pub fn gid_removed(&mut self, site: Site, port: u32, gid: Ipv6Addr, at: u64) {
        let outage = Outage {
            gid: Some(gid),
            ..Outage::new(port, at)
        };
        push(&mut self.of(site).outages, outage);
    }

    pub fn counted(&mut self, site: Site, port: u32, (from, to): (u64, u64), grown: &[Growth]) {
        let Past { retries, outages } = self.of(site);
        for growth in grown.iter().cloned() {
            let is_this = |it: &Outage| {
                it.port == port && it.gid.is_none() && it.to.is_none_or(|back| back > from)
            };
            match growth.counts {
                PortEvent::GaveUp | PortEvent::GaveUpOnRnr => {
                    push(retries, Retries { from, to, growth })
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
    pub fn retries(&self, site: &Site, event: PortEvent, from: u64, to: u64) -> Option<&Retries> {
        let all = &self.0.get(site)?.retries;
        let later = all.range(all.partition_point(|it| it.to < from)..);
        later
            .take_while(|it| it.from <= to)
            .find(|it| it.growth.counts == event)
    }

    /// Warns of each port that lost its link, unless [`Links::blame`] has said more.
    pub fn report(&self, since_ns: u64, found: &mut Found) {
        for (site, past) in &self.0 {
            let mut ports = std::collections::BTreeMap::<_, Vec<_>>::new();
            let recent = |it: &&Outage| it.gid.is_none() && it.to.unwrap_or(it.from) >= since_ns;
            for outage in past.outages.iter().filter(recent) {
                ports.entry(outage.port).or_default().push(outage);
            }
            for outages in ports.values() {
                let mut root = outages[0].statement(site);
                root.evidence.extend(outages[1..].last().map(|last| {
                    let count = outages.len();
                    format!(
                        "it did so {count} times; the last time, {}",
                        last.evidence()
                    )
                }));
                let key = found::key(&root);
                let earlier = found.remove(&key).map(|it| it.consequences);
                let down = found.remove(&(device::PORT_DOWN.id.into(), key.1.clone()));
                let manager = site.object(ObjectKind::Qp, 1, None);
                let manager = found
                    .of(&manager)
                    .filter(|it| it.2 > outages[0].from && it.0 != key);
                let manager = manager.map(|it| it.0).and_then(|it| found.remove(&it));
                found.warn(root.into());
                let later = earlier.into_iter().flatten().map(Incident::from);
                let later = later.chain(down).chain(manager);
                later.for_each(|it| found.attach(&key, it));
            }
        }
    }

    /// Makes each QP that failed just after it lost its link or its GID a consequence of that.
    pub fn blame(&self, connections: &[Connection], since_ns: u64, found: &mut Found) {
        for it in connections {
            let Some(Past { outages, .. }) = self.0.get(&it.site) else {
                continue;
            };
            let earlier =
                outages.range(..outages.partition_point(|outage| outage.earliest() < it.until()));
            let mut met = earlier
                .rev()
                .take(16)
                .take_while(|outage| outage.from >= it.made);
            let Some((outage, harm)) = met.find_map(|outage| {
                let harm = outage.harm(it, self, found)?;
                let last = outage
                    .to
                    .map_or(u64::MAX, |to| to.saturating_add(AFTERMATH_NS));
                (since_ns..=last)
                    .contains(&harm.at())
                    .then_some((outage, harm))
            }) else {
                continue;
            };
            let root = outage.statement(&it.site);
            let key = found::key(&root);
            let mut later = match harm {
                Harm::Diagnosed(ref own, _) if own.0 == root.cause => continue,
                harm => harm.into_incident(it, found),
            };
            // The two are only known to have come together.
            later.root.certainty = Certainty::Likely;
            found.ensure(root);
            found.attach(&key, later);
        }
    }
}
