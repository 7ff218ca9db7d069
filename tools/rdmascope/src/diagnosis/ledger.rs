// SPDX-License-Identifier: GPL-2.0

//! Where the rules' results go: observations to the graph, and the checks' answers to the tally.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use super::coverage::Tally;
use super::graph::Graph;
use super::scope::Scope;
use crate::rules::base::{Check, Entity, Fact, Inquiry, KnownFinding, Log, Observation, Subject};
use crate::rules::RULES;
use crate::world::{select::Chosen, subject::OwnerKey, World};

#[derive(Default)]
pub struct Ledger<'a> {
    pub graph: Graph<'a>,
    pub tally: Tally,
    pub scope: Scope,
    pub chosen: Chosen,
    /// What went wrong in the past, and did no harm.
    pub excused: Vec<Observation<'a>>,
}

/// Begins a diagnosis of `world` by every rule.
pub fn open(world: World, scope: Scope) -> (Inquiry, Rc<RefCell<Ledger>>) {
    let ledger = Rc::new(RefCell::new(Ledger {
        scope,
        chosen: world.timeline.chosen.clone(),
        ..Ledger::default()
    }));
    let log = ledger.clone();
    (
        Inquiry {
            world,
            rules: RULES,
            log,
        },
        ledger,
    )
}

impl<'a> Log<'a> for Ledger<'a> {
    fn count(&mut self, check: Check, entity: Entity<'a>, missing: Option<Fact>) {
        if self.scope.includes(&entity) {
            self.tally.count(check, &entity, missing);
        }
    }

    fn observe(&mut self, seen: Observation<'a>, replaces: bool) {
        // A sample is in memory anyway, and a history can be of any length.
        if seen.subject.sampled().is_none() {
            self.graph.bound(&self.chosen);
        }
        self.graph.add(seen, replaces);
    }

    fn excuse(&mut self, seen: Observation<'a>) {
        self.excused.push(seen);
    }

    fn withdraw(&mut self, root: &Observation) {
        self.graph.withdraw(root);
    }

    fn is_chosen(&self, entity: &Entity) -> bool {
        self.scope.includes(entity)
    }

    fn owners_with_findings(&self) -> HashSet<OwnerKey> {
        self.graph.owners_with_findings()
    }

    fn known(&self, subject: &Subject, of_owner: bool) -> Option<KnownFinding<'a>> {
        self.graph.known(subject, of_owner)
    }
}
