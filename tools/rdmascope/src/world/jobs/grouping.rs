// SPDX-License-Identifier: GPL-2.0

//! Which processes are one job.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::rank::Rank;
use crate::model::{Qp, QpView, Snapshot, Window};
use crate::world::inference::owners_of_unlisted_queues;
use crate::world::owners::{key, Owners};
use crate::world::peers::Peers;
use crate::world::progress::completions_at_most;

/// What started a rank.
#[derive(PartialEq, Eq, Hash)]
enum Launcher {
    Process(*const Snapshot, u32),
    SlurmStep(String),
}

fn launchers(rank: &Rank) -> impl Iterator<Item = Launcher> {
    let parent = rank.process.launcher;
    let step = parent.and(rank.process.job());
    let step = step.filter(|it| it.starts_with("slurm:") && !it.ends_with(".batch"));
    let parent = parent.map(|pid| Launcher::Process(rank.device.snapshot, pid));
    parent.into_iter().chain(step.map(Launcher::SlurmStep))
}

/// For each rank, another of its job that is nearer to the first.
struct Forest(Vec<usize>);

impl Forest {
    fn root(&mut self, mut at: usize) -> usize {
        while self.0[at] != at {
            self.0[at] = self.0[self.0[at]];
            at = self.0[at];
        }
        at
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.0[a.max(b)] = a.min(b);
    }
}

/// Takes in a connection of `rank`, whose other end is `peer` if that is in view.
fn connect(rank: &mut Rank, qp: QpView, peer: Option<(usize, QpView)>) {
    match completions_at_most(qp) {
        Some(completions) => rank.has_moved |= completions != (0, 0),
        None if qp.steady().is_none() => rank.has_moved = true,
        None => rank.has_hidden_connections = true,
    }
    rank.has_absent_peers |= peer.is_none();
    let delivered = peer.and_then(|it| it.1.now.responder.messages);
    rank.sent = rank.sent.zip(delivered).map(|(a, b)| a + u64::from(b));
    if let Some((other, _)) = peer {
        rank.peers.push(other);
        rank.listeners
            .extend((delivered != Some(0)).then_some(other));
    }
}

/// The ranks of each job. A process alone is a job only if a launcher numbered it.
pub fn find<'a>(
    window: &'a Window<'a>,
    peers: &Peers<'a>,
    owners: &Owners<'a>,
) -> Vec<Vec<Rank<'a>>> {
    let (mut ranks, mut positions) = (Vec::new(), HashMap::new());
    for qp in window.all::<Qp>() {
        let owner = &qp.object.owner;
        positions.entry(key(qp.device, owner)).or_insert_with(|| {
            ranks.push(Rank::new(qp.device, owner, owners.of_qp(qp))?);
            Some(ranks.len() - 1)
        });
    }
    if ranks.is_empty() {
        return Vec::new();
    }
    let position = |qp: QpView<'a>| positions[&key(qp.device, &qp.object.owner)];

    let mut forest = Forest((0..ranks.len()).collect());
    let mut ports = HashSet::new();
    for (qp, at) in window
        .all::<Qp>()
        .filter_map(|qp| Some((qp, position(qp)?)))
    {
        let port = qp.object.port;
        let port = port.filter(|&it| ports.insert((at, qp.device.position, it)));
        ranks[at].ports.extend(port.map(|it| (qp.device, it)));
        if !qp.is_connected() {
            continue;
        }
        let peer = peers.partner_of(qp);
        let peer = peer.and_then(|it| Some((position(it)?, it)));
        let is_numbered = |at: usize| ranks[at].process.rank.is_some();
        // Two jobs are not one for using the same storage server.
        if peer.is_none_or(|it| it.0 != at && is_numbered(it.0) == is_numbered(at)) {
            peer.inspect(|it| forest.join(at, it.0));
            connect(&mut ranks[at], qp, peer);
        }
    }
    for device in &window.devices {
        for owner in owners_of_unlisted_queues(device) {
            if let Some(&Some(at)) = positions.get(&key(device, owner)) {
                ranks[at].has_hidden_connections = true;
            }
        }
    }
    let mut first_of = HashMap::new();
    for (at, rank) in ranks.iter().enumerate() {
        launchers(rank).for_each(|it| forest.join(at, *first_of.entry(it).or_insert(at)));
    }
    split(ranks, forest)
}

fn split(ranks: Vec<Rank>, mut forest: Forest) -> Vec<Vec<Rank>> {
    let mut ranks = Vec::from_iter(ranks.into_iter().enumerate());
    ranks.sort_by_key(|(_, it)| (it.process.rank, it.device.position, it.process.pid));
    let mut jobs = BTreeMap::<_, Vec<_>>::new();
    let mut places = vec![0; ranks.len()];
    for (at, rank) in ranks {
        let job = jobs.entry(forest.root(at)).or_default();
        places[at] = job.len();
        job.push(rank);
    }
    for rank in jobs.values_mut().flatten() {
        rank.sent = rank.sent.filter(|_| !rank.has_hidden_connections);
        for others in [&mut rank.peers, &mut rank.listeners] {
            others.iter_mut().for_each(|it| *it = places[*it]);
            others.sort_unstable();
            others.dedup();
        }
    }
    let is_job = |it: &Vec<Rank>| it.len() > 1 || it[0].process.rank.is_some();
    jobs.into_values().filter(is_job).collect()
}
