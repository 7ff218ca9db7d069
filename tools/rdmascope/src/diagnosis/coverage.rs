// SPDX-License-Identifier: GPL-2.0

//! What was checked, what could not be, and so the verdict.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::finding::Finding;
use crate::model::{Cq, DeviceView, Gap, ObjectKind, Obstacle, Qp, Srq, Topic, Window};
use crate::rules::base::{Cause, Check, Fact};
use crate::world::subject::{Entity, SubjectKind};
use crate::Error;

/// A diagnosis in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&'static str")]
pub enum Verdict {
    /// Something has stopped or failed.
    Findings,
    /// Nothing has stopped or failed, but something is slow or about to fail.
    Warnings,
    /// Nothing was found, and no check was blind.
    Healthy,
    /// Nothing was found, but some check was blind, or a host had nothing to check.
    Incomplete,
}

impl Verdict {
    pub const ALL: [Self; 4] = [
        Self::Findings,
        Self::Warnings,
        Self::Healthy,
        Self::Incomplete,
    ];

    pub(super) fn of(
        findings: &[Finding],
        warnings: &[Finding],
        coverage: &[Coverage],
        every_host_seen: bool,
    ) -> Self {
        let nothing_blind = coverage.iter().all(|device| device.blind.is_empty());
        if !findings.is_empty() {
            Self::Findings
        } else if !warnings.is_empty() {
            Self::Warnings
        } else if every_host_seen && !coverage.is_empty() && nothing_blind {
            Self::Healthy
        } else {
            Self::Incomplete
        }
    }
}

impl From<Verdict> for &'static str {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Findings => "findings",
            Verdict::Warnings => "warnings",
            Verdict::Healthy => "healthy",
            Verdict::Incomplete => "incomplete",
        }
    }
}

/// How much of one device was seen.
#[derive(Serialize)]
pub struct Coverage<'a> {
    pub host: &'a str,
    pub device: &'a str,
    /// How a sentence names it.
    #[serde(skip)]
    pub label: &'a str,
    /// The checks that had something to look at, and saw all of it.
    pub checked: Vec<&'static str>,
    /// The checks that did not see all of it.
    pub blind: Vec<BlindSpot>,
    /// The one thing to do that would show the most, if anything would.
    pub step: Option<String>,
}

impl Coverage<'_> {
    pub(super) fn of_unread(errors: &[Error]) -> Self {
        let spot = |error: &Error| BlindSpot {
            check: "files",
            objects: 1,
            missing: "a snapshot".into(),
            reason: error.to_string(),
            curable: true,
            unwatched: Vec::new(),
        };
        Self {
            host: "",
            device: "",
            label: "the other hosts",
            checked: Vec::new(),
            blind: errors.iter().map(spot).collect(),
            step: Some("take those snapshots again, or move the files away".into()),
        }
    }
}

#[derive(Serialize)]
pub struct BlindSpot {
    pub check: &'static str,
    /// How many objects it was blind to.
    pub objects: u64,
    pub missing: String,
    pub reason: String,
    /// Whether the user can put that right, on this kernel and with this driver.
    pub curable: bool,
    /// What the missing probes are for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unwatched: Vec<String>,
}

#[derive(Default)]
pub(super) struct Tally {
    /// By the position of their device.
    devices: BTreeMap<usize, Answers>,
    /// For each check that was put to the test, whether it saw any one object.
    saw: BTreeMap<Check, bool>,
}

#[derive(Default)]
struct Answers {
    asked: BTreeSet<Check>,
    blind: BTreeMap<(Obstacle, Check, Fact), u64>,
}

impl Tally {
    pub fn count(&mut self, check: Check, subject: &Entity, missing: Option<Fact>) {
        let is_qp = subject.kind == SubjectKind::Object(ObjectKind::Qp);
        let is_moot = || {
            subject
                .device
                .find(subject.id)
                .is_some_and(|qp| !check.is_tested_by(qp))
        };
        if missing.is_some() || (self.saw.get(&check) != Some(&true) && !(is_qp && is_moot())) {
            *self.saw.entry(check).or_default() |= missing.is_none();
        }
        let answers = self.devices.entry(subject.device.position).or_default();
        answers.asked.insert(check);
        if let Some(fact) = missing {
            *answers
                .blind
                .entry((obstacle(subject, fact), check, fact))
                .or_default() += 1;
        }
    }

    /// Whether the absence of `cause` says nothing, because every check that finds it was blind.
    pub fn was_blind_to(&self, cause: &Cause) -> bool {
        match cause
            .needs
            .iter()
            .filter_map(|check| self.saw.get(check))
            .max()
        {
            Some(saw) => !saw,
            // Some checks are not even asked without their facts, which come with the queues.
            None => self.saw.get(&Check::SENDS) == Some(&false) && !cause.needs.is_empty(),
        }
    }

    pub fn finish<'a>(self, window: &'a Window<'a>) -> Vec<Coverage<'a>> {
        let devices = self
            .devices
            .into_iter()
            .map(|(position, Answers { mut asked, blind })| {
                let view = &window.devices[position];
                asked.retain(|check| blind.keys().all(|key| key.1 != *check));
                let spots = blind
                    .iter()
                    .map(|((obstacle, check, fact), &objects)| BlindSpot {
                        check: check.id,
                        objects,
                        missing: fact.to_string(),
                        reason: reason(obstacle, view),
                        curable: obstacle.is_curable(),
                        unwatched: Vec::new(),
                    });
                Coverage {
                    host: &view.snapshot.host.name,
                    device: &view.now.device.name,
                    label: &view.label,
                    checked: asked.into_iter().map(|check| check.id).collect(),
                    blind: spots.collect(),
                    step: blind.keys().find_map(|key| step(&key.0)),
                }
            });
        devices.collect()
    }
}

fn obstacle(subject: &Entity, missing: Fact) -> Obstacle {
    let DeviceView {
        snapshot,
        quirks,
        obstacle: own,
        ..
    } = subject.device;
    let mut omitted = snapshot.omitted.iter();
    let root_would_see = !own.is_curable() && matches!(missing, Fact::PeerAddress | Fact::CqErrors);
    let lacked_root = |it: &Gap| !it.permanent && !quirks.answers_only_state;
    match missing {
        Fact::Objects if quirks.lacks_query => Obstacle::NoQuery,
        Fact::PortCounters if quirks.counters.is_empty() => Obstacle::Driver,
        Fact::Growth => Obstacle::Saturated,
        Fact::UnlistedQueues => Obstacle::Untracked(quirks.unlisted_queues.unwrap_or_default()),
        Fact::Objects if omitted.all(|o| o.topic != Topic::Objects || o.permanent) => {
            Obstacle::OldKernel
        }
        Fact::Objects | Fact::PortState => Obstacle::QueryFailed,
        _ if is_undecodable(subject) == Some(true) => match quirks.card_records {
            Some(_) => Obstacle::Disbelieved,
            None => Obstacle::Undecodable,
        },
        _ if root_would_see && quirks.card_records.is_some() && !snapshot.host.privileged => {
            match snapshot.host.in_user_namespace {
                true => Obstacle::UserNamespace,
                false => Obstacle::Privilege,
            }
        }
        _ if root_would_see && snapshot.omission(Topic::Probes).is_some_and(lacked_root) => {
            match snapshot.host.in_user_namespace {
                true => Obstacle::UserNamespace,
                false => Obstacle::NotRoot,
            }
        }
        Fact::Counters | Fact::CompletionKinds | Fact::Age
            if subject.device.obstacle == Obstacle::QueryFailed =>
        {
            Obstacle::OldRecord
        }
        _ => own.clone(),
    }
}

fn is_undecodable(subject: &Entity) -> Option<bool> {
    macro_rules! in_either_sample {
        ($type:ty) => {{
            let view = subject.device.find::<$type>(subject.id)?;
            let before = view
                .earlier
                .and_then(|(_, facts)| facts.undecodable.as_ref());
            view.now.undecodable.as_ref().or(before).is_some()
        }};
    }

    Some(match subject.kind {
        SubjectKind::Object(ObjectKind::Qp) => in_either_sample!(Qp),
        SubjectKind::Object(ObjectKind::Cq) => in_either_sample!(Cq),
        SubjectKind::Object(ObjectKind::Srq) => in_either_sample!(Srq),
        _ => false,
    })
}

fn reason(obstacle: &Obstacle, device: &DeviceView) -> String {
    match obstacle {
        Obstacle::Privilege => "raw records need CAP_NET_ADMIN".into(),
        Obstacle::NotRoot => "the probe that sees that needs root".into(),
        Obstacle::Disbelieved => "the card's records disagree with the kernel's lists".into(),
        Obstacle::Untracked(interface) => {
            format!("the kernel does not list what is made through {interface}")
        }
        Obstacle::NoQuery => format!("{} cannot be asked about its QPs", device.driver_name()),
        Obstacle::UserNamespace => {
            "raw records need CAP_NET_ADMIN outside any user namespace".into()
        }
        Obstacle::ModuleNotLoaded(module) => format!("{module} is not loaded"),
        Obstacle::ModuleNotInstalled(module) => format!("this kernel does not have {module}"),
        Obstacle::QueryFailed => "the kernel did not give all that was asked".into(),
        Obstacle::Undecodable => "raw records cannot be decoded".into(),
        Obstacle::Saturated => "a counter is at its maximum, until `perfquery -R` clears it".into(),
        Obstacle::OldKernel => "this kernel cannot list every object".into(),
        Obstacle::OldRecord => "the raw records are from a version that did not keep that".into(),
        Obstacle::Driver if device.now.device.qps.iter().any(|it| it.probed.is_some()) => {
            format!(
                "rdmascope cannot see all that the queues of {} hold",
                device.driver_name()
            )
        }
        Obstacle::Driver => {
            format!(
                "rdmascope cannot see into the queues of {}",
                device.driver_name()
            )
        }
    }
}

fn step(obstacle: &Obstacle) -> Option<String> {
    Some(match obstacle {
        Obstacle::Privilege | Obstacle::NotRoot => "run as root".into(),
        Obstacle::UserNamespace => "run outside this user namespace".into(),
        Obstacle::ModuleNotLoaded(module) => {
            format!("as root, run `modprobe {module}` and look again")
        }
        Obstacle::QueryFailed => "look again, and see the notes if it stays so".into(),
        Obstacle::Undecodable => "use the rdmascope that came with the kernel's modules".into(),
        Obstacle::ModuleNotInstalled(_)
        | Obstacle::OldKernel
        | Obstacle::OldRecord
        | Obstacle::Disbelieved
        | Obstacle::Untracked(_)
        | Obstacle::NoQuery
        | Obstacle::Saturated
        | Obstacle::Driver => return None,
    })
}
