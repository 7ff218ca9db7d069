// SPDX-License-Identifier: GPL-2.0

//! Jobs: the processes that connections or a launcher join, on whatever hosts.

mod grouping;
mod rank;

use std::collections::HashMap;

pub use rank::{Rank, Stance};

use super::counters;
use super::owners::{key, Key, Owners};
use super::peers::Peers;
use crate::model::{DeviceView, Owner, Window};

/// A port that carries more than this is not taken to be silent. UCX sends keep-alives.
const MOST_IDLE_PACKETS_PER_SECOND: u64 = 1;

/// Whether a job's connections carried anything between the samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Motion {
    Still,
    /// Some are not in view, and their ports carried packets that may be anyone's.
    Unknown,
    Moving,
}

pub struct Job<'a> {
    /// In order of their numbers.
    pub ranks: Vec<Rank<'a>>,
    /// Whether its processes work in step: a launcher numbered them, or each has several peers.
    /// The others may be a server and its clients.
    pub is_collective: bool,
    pub motion: Motion,
    /// The positions of the ranks that keep the others waiting.
    pub laggards: Vec<usize>,
}

impl<'a> Job<'a> {
    fn new(ranks: Vec<Rank<'a>>) -> Self {
        let motion = |rank: &Rank| match (rank.has_moved, rank.has_hidden_connections) {
            (true, _) => Motion::Moving,
            (false, true) if !rank.ports.iter().all(is_silent) => Motion::Unknown,
            (false, _) => Motion::Still,
        };
        let mut job = Self {
            is_collective: ranks
                .iter()
                .all(|it| it.process.rank.is_some() || it.peers.len() > 1),
            motion: ranks.iter().map(motion).max().unwrap_or(Motion::Still),
            laggards: Vec::new(),
            ranks,
        };
        job.laggards = job.find_laggards();
        job
    }

    fn those(&self, test: impl Fn(Stance<'a>) -> bool) -> Vec<usize> {
        Vec::from_iter((0..self.ranks.len()).filter(|&at| test(self.ranks[at].stance)))
    }

    fn find_laggards(&self) -> Vec<usize> {
        if self.motion == Motion::Moving {
            return Vec::new();
        }
        let (held, waiting) = (self.those(Stance::is_held), self.those(Stance::may_wait));
        if !self.is_collective {
            return Vec::from_iter(held.into_iter().filter(|&at| self.owes_a_message(at)));
        }
        if !held.is_empty() {
            // With no rank that waits, the job is suspended, or takes turns at a lock.
            let matters = |&at: &usize| match self.ranks[at].stance {
                Stance::Halted(_) => held.len() < self.ranks.len(),
                stance if stance.waits_for_io() => true,
                _ => !waiting.is_empty() || self.ranks[at].has_absent_peers,
            };
            return Vec::from_iter(held.iter().copied().filter(matters));
        }
        // Where most ranks wait by spinning, one that sleeps is not in the same call.
        let spinning = self.those(|it| it == Stance::Polling).len();
        let is_away = |it: Stance| it.is_away() || (it == Stance::OnThread && spinning > 0);
        let away = self.those(is_away);
        let awaiting = self.those(|it| it.may_wait() && !is_away(it)).len();
        match self.motion == Motion::Still && away.len() <= awaiting {
            true => away,
            false => Vec::new(),
        }
    }

    /// Whether a peer of the rank at `at` waits, and has had the last word.
    fn owes_a_message(&self, at: usize) -> bool {
        let rank = &self.ranks[at];
        let mut peers = rank.peers.iter().map(|&peer| &self.ranks[peer]);
        peers.any(|it| it.stance.waits() && rank.sent.is_some() && it.sent > rank.sent)
    }

    /// The one rank that has sent fewer messages than every other, if they have all sent about as
    /// many. In a job whose ranks send alike, it is the one that has got least far.
    pub fn least_advanced(&self) -> Option<usize> {
        let counts = self.ranks.iter().map(|it| it.sent);
        let mut counts = Vec::from_iter(counts.collect::<Option<Vec<_>>>()?.into_iter().zip(0..));
        counts.sort_unstable();
        let (&(least, at), next, most) = (counts.first()?, counts.get(1)?.0, counts.last()?.0);
        (least < next && most - least <= 4 * counts.len() as u64).then_some(at)
    }

    /// The ranks by how many connections lie between them and the `roots`, following the way that
    /// messages go. The last list has those that no connection in view leads to.
    pub fn by_distance_from(&self, roots: &[usize]) -> (Vec<Vec<usize>>, Vec<usize>) {
        let mut is_placed = vec![false; self.ranks.len()];
        roots.iter().for_each(|&at| is_placed[at] = true);
        let (mut levels, mut level) = (Vec::new(), roots.to_vec());
        loop {
            let next = level.iter().flat_map(|&at| &self.ranks[at].listeners);
            let is_new = |&at: &usize| !std::mem::replace(&mut is_placed[at], true);
            level = Vec::from_iter(next.copied().filter(is_new));
            level.sort_unstable();
            if level.is_empty() {
                let rest = (0..self.ranks.len()).filter(|&at| !is_placed[at]);
                return (levels, rest.collect());
            }
            levels.push(level.clone());
        }
    }
}

fn is_silent(&(device, port): &(&DeviceView, u32)) -> bool {
    let rate = counters::packets(device, port).and_then(|it| counters::per_second(device, it));
    rate.is_some_and(|it| it <= MOST_IDLE_PACKETS_PER_SECOND)
}

pub struct Jobs<'a> {
    pub all: Vec<Job<'a>>,
    by_owner: HashMap<Key<'a>, usize>,
}

impl<'a> Jobs<'a> {
    pub fn new(window: &'a Window<'a>, peers: &Peers<'a>, owners: &Owners<'a>) -> Self {
        let groups = grouping::find(window, peers, owners);
        let all = Vec::from_iter(groups.into_iter().map(Job::new));
        let members = all.iter().enumerate().flat_map(|(at, job)| {
            let owners = job.ranks.iter().map(|it| key(it.device, it.owner));
            owners.map(move |owner| (owner, at))
        });
        Self {
            by_owner: members.collect(),
            all,
        }
    }

    pub fn of(&self, device: &DeviceView, owner: &'a Owner) -> Option<&Job<'a>> {
        Some(&self.all[*self.by_owner.get(&key(device, owner))?])
    }
}
