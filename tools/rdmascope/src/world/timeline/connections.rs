// SPDX-License-Identifier: GPL-2.0

//! The life of each connected QP.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::net::Ipv6Addr;
use std::rc::Rc;

use super::lives::OwnerLife;
use super::names::{Occurrence, Site};
use crate::model::{Ending, Named, ObjectKind, QpChange, QpState};
use crate::world::routes::{End, Route};

/// Beyond this many connections, the older half is judged and forgotten.
const MOST: usize = 100_000;

/// One end of a connection, from RTR until it is reset or destroyed.
pub struct Connection {
    pub site: Site,
    pub life: Rc<OwnerLife>,
    pub qpn: u32,
    pub peer_qpn: u32,
    pub sgid: Option<Ipv6Addr>,
    pub dgid: Option<Ipv6Addr>,
    /// Its port's LID and its peer's, where it has no GIDs.
    pub lids: Option<(u32, u32)>,
    pub made: u64,
    /// How long it goes on trying, at the least, when nothing answers.
    pub patience_ns: u64,
    /// When a sample found it in ERR, though its owner had not put it there.
    pub in_error: Option<u64>,
    /// When its owner closed or destroyed it, and how the owner ended if that did it.
    pub end: Option<(u64, Option<Ending>)>,
}

impl Connection {
    pub fn named(&self) -> Named {
        self.site.object(ObjectKind::Qp, self.qpn, Some(&self.life))
    }

    /// Whether it is its own peer, as the QP is with which NCCL flushes a GPU's memory.
    pub fn is_loop(&self) -> bool {
        let route = self.route();
        route.from == route.to
    }

    /// When it ended, or the end of time.
    pub fn until(&self) -> u64 {
        self.end.map_or(u64::MAX, |end| end.0)
    }
}

impl End for &Connection {
    fn route(self) -> Route {
        // Each card numbers its own QPs, so with no address a peer can only be on the same one.
        let own = || BuildHasherDefault::<DefaultHasher>::default().hash_one(&self.site);
        let stand_in = |number: u64| Some(Ipv6Addr::from(u128::from(number) << 64));
        let (from, to) = match (self.dgid, self.lids) {
            (Some(_), _) => (self.sgid, self.dgid),
            (None, Some((own, peer))) => (stand_in(own.into()), stand_in(peer.into())),
            (None, None) => (stand_in(own()), stand_in(own())),
        };
        Route {
            from: (from, self.qpn),
            to: (to, self.peer_qpn),
        }
    }

    fn since_ns(self) -> u64 {
        self.made
    }
}

#[derive(Default)]
pub struct Connections {
    open: HashMap<(Site, u32), Box<Connection>>,
    ended: Vec<Connection>,
}

impl Connections {
    pub fn modified(
        &mut self,
        Occurrence { site, life, at }: Occurrence,
        qpn: u32,
        change: &QpChange,
    ) {
        let given = |name| change.attributes.get(name).copied();
        let key = (site, qpn);
        match (change.state, given("dest_qp_num")) {
            (Some(QpState::Rtr), Some(peer_qpn)) => {
                let connection = Connection {
                    site: key.0.clone(),
                    life,
                    qpn,
                    peer_qpn: peer_qpn as u32,
                    sgid: change.sgid,
                    dgid: change.dgid,
                    lids: change.slid.zip(given("dlid").map(|it| it as u32)),
                    made: at,
                    patience_ns: 0,
                    in_error: None,
                    end: None,
                };
                self.open.insert(key, Box::new(connection));
            }
            (Some(QpState::Err | QpState::Reset), _) => self.destroyed(key.0, qpn, None, at),
            _ => {
                if let (Some(it), Some(timeout)) = (self.open.get_mut(&key), given("timeout")) {
                    let tries = given("retry_cnt").unwrap_or(0).clamp(1, 7);
                    it.patience_ns = (4096 << timeout.min(31)) * tries;
                }
            }
        }
    }

    pub fn destroyed(&mut self, site: Site, qpn: u32, ending: Option<Ending>, at: u64) {
        if let Some(mut connection) = self.open.remove(&(site, qpn)) {
            connection.end = Some((at, ending));
            self.ended.push(*connection);
        }
    }

    pub fn in_error(&mut self, site: &Site, qpns: &[u32], at: u64) {
        for &qpn in qpns {
            if let Some(connection) = self.open.get_mut(&(site.clone(), qpn)) {
                connection.in_error.get_or_insert(at);
            }
        }
    }

    /// Forgets the open ones of a host that has booted again.
    pub fn lose_sight_of(&mut self, host: &str) {
        self.open.retain(|key, _| *key.0.host != *host);
    }

    pub fn is_full(&self) -> bool {
        self.open.len() + self.ended.len() >= MOST
    }

    /// Gives up all of them, or half: those that ended first, and then the oldest.
    pub fn take(&mut self, all: bool) -> Vec<Connection> {
        let mut taken = std::mem::take(&mut self.ended);
        taken.reserve_exact(self.open.len());
        taken.extend(self.open.drain().map(|entry| *entry.1));
        taken.sort_unstable_by_key(|it| (it.until(), it.made, it.qpn));
        for kept in taken.drain(if all { taken.len() } else { taken.len() / 2 }..) {
            match kept.end {
                Some(_) => self.ended.push(kept),
                None => drop(
                    self.open
                        .insert((kept.site.clone(), kept.qpn), Box::new(kept)),
                ),
            }
        }
        taken
    }
}
