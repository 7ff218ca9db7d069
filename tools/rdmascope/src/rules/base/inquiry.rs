// SPDX-License-Identifier: GPL-2.0

//! A rule, and what it works with: the world, the other rules' answers, and a log.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ops::Deref;
use std::rc::Rc;

use super::cause::Cause;
use super::check::{Check, Fact};
use super::observation::Observation;
use super::question::{KnownFinding, Part, Question};
use crate::model::{Named, QpView};
use crate::world::subject::{Entity, OwnerKey, Subject};
use crate::world::World;

/// `Ok(Some(_))` is *found*, `Ok(None)` is *clear*, and `Err(_)` is *blind*, for want of that fact.
pub type Answer<'a> = Result<Option<Observation<'a>>, Fact>;

/// One family of causes.
pub struct Rule {
    pub causes: &'static [&'static Cause],
    pub examine: for<'a> fn(&Inquiry<'a>, Part<'_, 'a>),
    pub explain: for<'a> fn(&Inquiry<'a>, Question<'_, 'a>) -> Option<Observation<'a>>,
}

impl Rule {
    /// One that finds nothing and has no answers.
    pub const IDLE: Self = Self {
        causes: &[],
        examine: |_, _| {},
        explain: |_, _| None,
    };
}

/// Where the rules' results go.
pub trait Log<'a> {
    /// Counts that `check` looked at `entity`, and whether it lacked a fact.
    fn count(&mut self, check: Check, entity: Entity<'a>, missing: Option<Fact>);
    /// Takes an observation and its causes. One that says the same of the same subject stays,
    /// unless this one `replaces` it.
    fn observe(&mut self, seen: Observation<'a>, replaces: bool);
    /// Takes what went wrong in the past and did no harm.
    fn excuse(&mut self, seen: Observation<'a>);
    /// Takes back the recorded finding with this root, and all that follows from it.
    fn withdraw(&mut self, root: &Observation);
    /// Whether the user asked about `entity`.
    fn is_chosen(&self, entity: &Entity) -> bool;
    /// The owners that the findings so far name.
    fn owners_with_findings(&self) -> HashSet<OwnerKey>;
    /// The earliest finding that names a recorded subject, or else anything of its owner's.
    fn known(&self, subject: &Subject, of_owner: bool) -> Option<KnownFinding<'a>>;
}

/// A diagnosis in progress, as a rule sees it.
pub struct Inquiry<'a> {
    pub world: World<'a>,
    pub rules: &'static [Rule],
    pub log: Rc<RefCell<dyn Log<'a> + 'a>>,
}

impl<'a> Deref for Inquiry<'a> {
    type Target = World<'a>;

    fn deref(&self) -> &World<'a> {
        &self.world
    }
}

impl<'a> Inquiry<'a> {
    pub fn examine(&self, part: Part<'_, 'a>) {
        self.rules
            .iter()
            .for_each(|rule| (rule.examine)(self, part));
    }

    pub fn ask(&self, question: Question<'_, 'a>) -> Option<Observation<'a>> {
        self.rules
            .iter()
            .find_map(|rule| (rule.explain)(self, question))
    }

    pub fn outage_under(&self, qp: QpView<'a>) -> Option<Observation<'a>> {
        self.ask(Question::Outage(qp.device, qp.object.port?))
    }

    /// Reports the answer of `check` for `entity`. With none, the check does not apply to it.
    pub fn check(
        &self,
        check: Check,
        entity: impl Into<Entity<'a>>,
        answer: impl Into<Option<Answer<'a>>>,
    ) {
        if let Some(answer) = answer.into() {
            self.log
                .borrow_mut()
                .count(check, entity.into(), answer.as_ref().err().copied());
            self.observe(answer.ok().flatten());
        }
    }

    /// Reports what no check of this rule accounts for.
    pub fn observe(&self, seen: impl Into<Option<Observation<'a>>>) {
        if let Some(seen) = seen.into() {
            self.log.borrow_mut().observe(seen, false);
        }
    }

    /// Reports `seen` in place of what was said of its cause and its subject before.
    pub fn revise(&self, seen: Observation<'a>) {
        self.log.borrow_mut().observe(seen, true);
    }

    /// Reports what went wrong and did no harm.
    pub fn excuse(&self, seen: Observation<'a>) {
        self.log.borrow_mut().excuse(seen);
    }

    pub fn withdraw(&self, finding: KnownFinding) {
        self.log.borrow_mut().withdraw(&finding.root);
    }

    pub fn is_chosen(&self, entity: &Entity) -> bool {
        self.log.borrow().is_chosen(entity)
    }

    pub fn owners_with_findings(&self) -> HashSet<OwnerKey> {
        self.log.borrow().owners_with_findings()
    }

    pub fn finding_about(&self, it: Named) -> Option<KnownFinding<'a>> {
        self.log.borrow().known(&it.into(), false)
    }

    /// The earliest finding that names the owner of `it`, or anything of that owner's.
    pub fn finding_about_owner(&self, it: Named) -> Option<KnownFinding<'a>> {
        self.log.borrow().known(&it.into(), true)
    }
}
