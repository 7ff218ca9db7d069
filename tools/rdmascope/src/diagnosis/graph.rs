// SPDX-License-Identifier: GPL-2.0

//! Observations and their edges, followed to roots and rings. Each thing is said once.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::iter::successors;

use super::finding::Finding;
use crate::model::{Process, ProcessState};
use crate::rules::base::{say, Edge, KnownFinding, Observation, Sentence, Subject, Tag};
use crate::text::thousands;
use crate::world::select::Chosen;
use crate::world::subject::{OwnerKey, SubjectKey};

/// Of a history, at most this many findings are kept, with this many observations in all.
const MOST_FINDINGS: usize = 8192;
const MOST_OBSERVATIONS: usize = 4 * MOST_FINDINGS;
/// When that is reached, each finding keeps this many consequences.
const MOST_CONSEQUENCES: usize = 128;

struct Node<'a> {
    seen: Observation<'a>,
    /// Its first cause. Following these never leads back to it.
    cause: Option<usize>,
    /// When it happened or was first seen. It is 0 in a sample.
    at: u64,
}

#[derive(PartialEq, Eq, Hash)]
enum Name {
    Subject(SubjectKey),
    Owner(OwnerKey),
}

#[derive(Default)]
pub struct Graph<'a> {
    nodes: Vec<Node<'a>>,
    by_key: HashMap<(&'static str, SubjectKey), usize>,
    /// The nodes that have a cause, in the order in which they were given it.
    consequences: Vec<usize>,
    /// Each node that has a further cause, and that cause.
    further_causes: BTreeSet<(usize, usize)>,
    waits: Vec<(usize, OwnerKey)>,
    /// The first node that blocks each owner.
    blocks: HashMap<OwnerKey, usize>,
    /// For recorded subjects and their owners: a node of the earliest finding that names each.
    naming: HashMap<Name, usize>,
    /// For recorded roots: the tags of all that follows from each.
    tags: HashMap<usize, Vec<Tag>>,
    /// The recorded roots that have passed, and whether that leaves nothing to say of each.
    passed: HashMap<usize, bool>,
    /// How many findings were dropped to bound the memory.
    pub forgotten: usize,
}

impl<'a> Graph<'a> {
    fn root_of(&self, node: usize) -> usize {
        self.ancestry(node).last().unwrap_or(node)
    }

    fn ancestry(&self, node: usize) -> impl Iterator<Item = usize> + use<'_, 'a> {
        successors(Some(node), |&node| self.nodes[node].cause)
    }

    /// Adds `seen` and its causes, and gives its node. If that is there, it keeps its words unless
    /// `seen` `replaces` them.
    pub fn add(&mut self, mut seen: Observation<'a>, replaces: bool) -> usize {
        let (cause, awaited) = match seen.edge.take().map(|edge| *edge) {
            Some(Edge::Because(cause)) => (Some(self.add(cause, false)), None),
            Some(Edge::WaitsOn(owner)) => (None, Some(owner)),
            None => (None, None),
        };
        let at = seen.time_ns;
        let node = self.insert(seen, cause, at, replaces);
        self.waits.extend(awaited.map(|owner| (node, owner)));
        node
    }

    /// Adds what a sample showed at `at`. A later sample says it better, and an earlier one when.
    pub fn add_finding(
        &mut self,
        Finding {
            mut root,
            consequences,
        }: Finding<'a>,
        mut at: u64,
    ) {
        if consequences
            .iter()
            .any(|it| self.is_explained_better(it, &root))
        {
            return;
        }
        let earlier = self.by_key.get(&(root.cause.id, root.subject.key()));
        if let Some(&earlier) = earlier.filter(|it| self.passed.remove(it) != Some(true)) {
            let earlier = &self.nodes[earlier];
            // One that had passed begins anew.
            if !earlier.seen.is_warning || root.is_warning {
                (at, root.time_ns) = (at.min(earlier.at), earlier.seen.time_ns.or(root.time_ns));
            }
        }
        let root = self.insert(root, None, Some(at), true);
        for seen in consequences {
            self.insert(seen, Some(root), Some(at), true);
        }
    }

    /// Whether `seen` has the cause of `root` already, on the object that has the fault. What is
    /// kept of a destroyed QP shows only its own end.
    fn is_explained_better(&self, seen: &Observation, root: &Observation) -> bool {
        let subject = seen.subject.key();
        let node = self.by_key.get(&(seen.cause.id, subject.clone()));
        let known = node.map(|&it| &self.nodes[self.root_of(it)].seen);
        root.subject.key() == subject
            && known.is_some_and(|it| it.cause == root.cause && it.subject.key() != subject)
    }

    fn insert(
        &mut self,
        seen: Observation<'a>,
        cause: Option<usize>,
        at: Option<u64>,
        replaces: bool,
    ) -> usize {
        let next = self.nodes.len();
        let node = *self
            .by_key
            .entry((seen.cause.id, seen.subject.key()))
            .or_insert(next);
        if let Some(owner) = seen
            .blocks_owner
            .then(|| seen.subject.owner_key())
            .flatten()
        {
            self.blocks.entry(owner).or_insert(node);
        }
        match self.nodes.get_mut(node) {
            None => {
                self.nodes.push(Node {
                    seen,
                    cause: None,
                    at: at.unwrap_or(0),
                });
            }
            Some(old) => {
                let is_warning = old.seen.is_warning && seen.is_warning;
                if replaces {
                    (old.seen, old.at) = (seen, at.unwrap_or(old.at));
                } else if cause.is_none() {
                    old.seen.certainty = old.seen.certainty.max(seen.certainty);
                }
                old.seen.is_warning = is_warning;
            }
        }
        // Nothing follows from a new node yet, so its edge cannot close a cycle.
        let is_sound = |&cause: &usize| node == next || self.ancestry(cause).all(|it| it != node);
        match (cause.filter(is_sound), self.nodes[node].cause) {
            (Some(cause), None) => {
                self.nodes[node].cause = Some(cause);
                self.consequences.push(node);
            }
            (Some(cause), Some(first)) if cause != first => {
                self.further_causes.extend([(node, cause)]);
            }
            _ => {}
        }
        if matches!(self.nodes[node].seen.subject, Subject::Recorded(_)) {
            self.index(node);
        }
        node
    }

    fn index(&mut self, node: usize) {
        let (seen, root) = (&self.nodes[node].seen, self.root_of(node));
        let gathered = self.tags.remove(&node).unwrap_or_default();
        let tags = self.tags.entry(root).or_default();
        for tag in gathered.iter().chain(seen.cause.tags) {
            tags.extend((!tags.contains(tag)).then_some(tag));
        }
        let owner = seen.subject.owner_key().map(Name::Owner);
        for name in owner.into_iter().chain([Name::Subject(seen.subject.key())]) {
            let rank = |root: usize| (self.nodes[root].seen.is_warning, self.nodes[root].at);
            if self
                .naming
                .get(&name)
                .is_none_or(|&it| rank(self.root_of(it)) > rank(root))
            {
                self.naming.insert(name, node);
            }
        }
    }

    /// The earliest finding that names a recorded `subject`, or else anything of its owner's.
    pub fn known(&self, subject: &Subject, of_owner: bool) -> Option<KnownFinding<'a>> {
        let name = match of_owner {
            true => Name::Owner(subject.owner_key()?),
            false => Name::Subject(subject.key()),
        };
        let root = self.root_of(*self.naming.get(&name)?);
        let Node { seen, at, .. } = &self.nodes[root];
        (!seen.is_warning).then(|| KnownFinding {
            root: seen.clone(),
            at: *at,
            tags: self.tags.get(&root).cloned().unwrap_or_default(),
        })
    }

    pub fn owners_with_findings(&self) -> HashSet<OwnerKey> {
        let is_failed = |&node: &usize| !self.nodes[self.root_of(node)].seen.is_warning;
        let failed = (0..self.nodes.len()).filter(is_failed);
        let owners = failed.filter_map(|node| self.nodes[node].seen.subject.owner_key());
        owners.collect()
    }

    /// Makes a warning of the recorded finding with this root, for a reason that it then gives.
    pub fn soften(&mut self, cause: &'static str, subject: SubjectKey, reason: Sentence<'a>) {
        if let Some(&node) = self.by_key.get(&(cause, subject)) {
            let has_failed = |tags: &Vec<Tag>| tags.iter().any(Tag::is_final);
            let seen = &mut self.nodes[node].seen;
            // A finding stays, as a warning, however often it is softened.
            let is_void = seen.is_warning && seen.cause.is(Tag::Fleeting);
            let is_news = !self.passed.contains_key(&node);
            self.passed.entry(node).or_insert(is_void);
            if seen.cause.is(Tag::Outage) {
                seen.evidence
                    .extend(is_news.then(|| say!("that has ended since")));
            } else if !seen.is_warning && !self.tags.get(&node).is_some_and(has_failed) {
                seen.is_warning = true;
                seen.evidence.push(reason);
            }
        }
    }

    /// Leaves nothing to say of the recorded finding with this root.
    pub fn withdraw(&mut self, root: &Observation) {
        if let Some(&node) = self.by_key.get(&(root.cause.id, root.subject.key())) {
            self.nodes[node].seen.is_warning = true;
            self.passed.insert(node, true);
        }
    }

    /// If it is full, forgets half: what is not of the `chosen`, then warnings, and the oldest first.
    pub fn bound(&mut self, chosen: &Chosen) {
        let roots = self.nodes.len() - self.consequences.len();
        if roots < MOST_FINDINGS && self.nodes.len() < MOST_OBSERVATIONS {
            return;
        }
        let is_chosen = |it: &Finding| it.observations().any(|it| chosen.has(it.subject.process()));
        let (mut findings, mut size) = (Vec::new(), 0);
        let mut forgotten = self.forgotten;
        let mut trees = std::mem::take(self).trees();
        trees.sort_by_cached_key(|(it, _)| (is_chosen(it), !it.root.is_warning));
        for (mut finding, at) in trees.into_iter().rev() {
            finding.consequences.truncate(MOST_CONSEQUENCES);
            size += 1 + finding.consequences.len();
            match findings.len() < MOST_FINDINGS / 2 && size <= MOST_OBSERVATIONS / 2 {
                true => findings.push((finding, at)),
                false => forgotten += usize::from(is_chosen(&finding)),
            }
        }
        findings
            .into_iter()
            .rev()
            .for_each(|(finding, at)| self.add_finding(finding, at));
        self.forgotten = forgotten;
    }

    /// Makes each root that waits on an owner follow from what blocks that owner. Where that would
    /// close a ring, it stays the root of the whole ring.
    fn follow_waits(&mut self) {
        let waiting = HashSet::<_>::from_iter(self.waits.iter().map(|wait| wait.0));
        // Each node's cause, or a node nearer to its root, so that a long chain is walked once.
        let mut above = Vec::from_iter(self.nodes.iter().map(|node| node.cause));
        let mut rings = HashSet::new();
        // The last wait of a ring is the one that stays a root, so the first comes last.
        for (node, owner) in std::mem::take(&mut self.waits).into_iter().rev() {
            let is_open = self.nodes[node].cause.is_none() && !rings.contains(&node);
            let Some(&block) = self.blocks.get(&owner).filter(|_| is_open) else {
                continue;
            };
            let path = Vec::from_iter(successors(Some(block), |&it| above[it]));
            let root = path[path.len() - 1];
            path[..path.len() - 1]
                .iter()
                .for_each(|&it| above[it] = Some(root));
            if root != node {
                (self.nodes[node].cause, above[node]) = (Some(block), Some(root));
                continue;
            }
            rings.insert(node);
            let owners = self
                .ancestry(block)
                .filter(|it| waiting.contains(it))
                .count();
            let ring = say!(
                "its owner is one of {} that wait for each other in a ring",
                thousands(owners)
            );
            self.nodes[node]
                .seen
                .evidence
                .extend((owners > 1).then_some(ring));
        }
    }

    /// Each root with all that follows from it and with its time, the earliest first.
    fn trees(mut self) -> Vec<(Finding<'a>, u64)> {
        drop((
            std::mem::take(&mut self.by_key),
            std::mem::take(&mut self.naming),
        ));
        let roots = (0..self.nodes.len()).filter(|&it| self.nodes[it].cause.is_none());
        let roots = Vec::from_iter(roots);
        self.follow_waits();
        let copy = |(node, cause): (usize, usize)| (node, cause, self.nodes[node].seen.clone());
        let further = Vec::from_iter(self.further_causes.into_iter().map(copy));
        let mut nodes = Vec::from_iter(self.nodes.into_iter().map(Some));
        let (mut trees, mut tree_of) = (Vec::with_capacity(roots.len()), vec![0; nodes.len()]);
        let mut path = Vec::new();
        for last in roots.into_iter().chain(self.consequences) {
            // Its causes come before it, unless they have been placed.
            let mut next = Some(last);
            while let Some((position, node)) = next.and_then(|it| Some((it, nodes[it].take()?))) {
                next = node.cause;
                path.push((position, node));
            }
            while let Some((position, Node { seen, cause, at })) = path.pop() {
                tree_of[position] = cause.map_or(trees.len(), |cause| tree_of[cause]);
                match cause {
                    None => trees.push((
                        Finding {
                            root: seen,
                            consequences: Vec::new(),
                        },
                        at,
                    )),
                    Some(_) => attach(&mut trees[tree_of[position]].0, seen),
                }
            }
        }
        let mut said = HashSet::new();
        for (node, cause, seen) in further {
            if tree_of[node] != tree_of[cause] && said.insert((node, tree_of[cause])) {
                attach(&mut trees[tree_of[cause]].0, seen);
            }
        }
        drop(nodes);
        let void = self.passed.iter().filter(|it| *it.1);
        let void = HashSet::<_>::from_iter(void.map(|it| tree_of[*it.0]));
        let mut positions = 0..;
        trees.retain(|_| positions.next().is_some_and(|it| !void.contains(&it)));
        // A sample has no times, and is listed by cause and then by subject.
        let ranks = HashMap::<_, _>::from_iter(crate::rules::causes().map(|it| it.id).zip(0..));
        trees.sort_by_cached_key(|(Finding { root, .. }, at)| {
            let place = root
                .subject
                .sampled()
                .map(|it| (ranks[root.cause.id], it.key()));
            (*at, place)
        });
        trees
    }

    pub fn finish(self) -> (Vec<Finding<'a>>, Vec<Finding<'a>>) {
        let mut findings = Vec::from_iter(self.trees().into_iter().map(|tree| tree.0));
        findings
            .iter_mut()
            .for_each(|it| mention_stopped_owner(&mut it.root));
        findings.sort_by_cached_key(|it| it.root.is_warning);
        let mut warnings = findings.split_off(findings.partition_point(|it| !it.root.is_warning));

        // What has stopped is slow too, and saying so would only bury the finding.
        let name = |seen: &Observation| match seen.subject.sampled() {
            Some(entity) => Some(Name::Subject(entity.key())),
            None => seen.subject.owner_key().map(Name::Owner),
        };
        if !warnings.is_empty() {
            let failed = findings.iter().flat_map(Finding::observations);
            let failed = HashSet::<_>::from_iter(failed.filter_map(name));
            warnings.retain(|Finding { root, .. }| {
                let can_be_buried =
                    root.subject.sampled().is_some() || root.cause.is(Tag::Precursor);
                !(can_be_buried && name(root).is_some_and(|it| failed.contains(&it)))
            });
        }
        (findings, warnings)
    }
}

fn attach<'a>(finding: &mut Finding<'a>, mut consequence: Observation<'a>) {
    consequence.remedy = None;
    if finding.consequences.is_empty() {
        // There can be a hundred thousand findings, most with one consequence.
        finding.consequences.reserve_exact(1);
    }
    finding.consequences.push(consequence);
}

/// A stopped owner explains much, even where nothing proves that it is the cause.
fn mention_stopped_owner(root: &mut Observation) {
    let process = root.subject.sampled().and_then(|it| it.process());
    let stopped =
        process.filter(|it| it.state == ProcessState::Stopped && !root.cause.is(Tag::OfOwner));
    root.evidence.extend(stopped.map(|&Process { pid, .. }| {
        say!("its owner is stopped, by a signal or a debugger (kill -CONT {pid} resumes it)")
    }));
}
