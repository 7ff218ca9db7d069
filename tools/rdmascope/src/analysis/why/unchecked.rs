// SPDX-License-Identifier: GPL-2.0

//! The causes whose absence says nothing, because every check that finds them was blind.

use std::collections::HashMap;

use super::checks::Check;
use super::{causes, Cause, Subject, SubjectKind};
use crate::model::{ObjectKind, Qp};

/// For each check that was asked, whether it saw any one object.
#[derive(Default)]
pub struct Sight(HashMap<Check, bool>);

/// The checks that lead to `cause`. With none, every host gives what it takes.
fn checks_for(cause: &Cause) -> &'static [Check] {
    match (cause.family, cause.id) {
        (_, "cq-overrun") => &[Check::Completions, Check::Overruns],
        (_, "idle-peer-gone" | "peer-destroyed" | "peer-not-ready" | "wrong-gid" | "wrong-qpn") => {
            &[Check::Peers]
        }
        (_, "gid-removed" | "gid-stale") => &[Check::Addresses],
        (_, "owner-stopped" | "missed-wakeup" | "not-polling") => &[Check::Polling],
        (_, "unmapped-memory" | "access-denied" | "replies-lost") => &[Check::Sends],
        (_, "qp-error" | "retries-exhausted") => &[Check::Errors],
        ("device", _) => &[Check::Ports],
        ("malformed", _) => &[Check::Rings],
        ("completions", _) => &[Check::Completions],
        ("cannot-send", _) => &[Check::Sends],
        ("mismatch", _) => &[Check::Addresses],
        ("no-receive" | "no-answer" | "slow", _) => &[Check::Sends, Check::Progress],
        ("drops", _) => &[Check::Drops],
        ("fabric", _) => &[Check::Links],
        ("path", _) => &[Check::Paths],
        _ => &[],
    }
}

impl Sight {
    pub fn count(&mut self, check: Check, subject: &Subject, saw: bool) {
        // Most checks pass a QP that has no connection without a look, and polling is of CQs.
        let is_qp = subject.kind == SubjectKind::Object(ObjectKind::Qp);
        let is_connected = || {
            subject
                .device
                .find::<Qp>(subject.id)
                .is_some_and(|qp| qp.is_connected())
        };
        let is_moot = || match check {
            Check::Errors | Check::Drops | Check::Rings => false,
            Check::Polling => true,
            _ => !is_connected(),
        };
        if !(saw && is_qp && is_moot()) {
            *self.0.entry(check).or_default() |= saw;
        }
    }

    pub fn unchecked(&self) -> Vec<&'static Cause> {
        // Some checks are not even asked without their facts. A host that shows its queues has those.
        let hides_queues = self.0.get(&Check::Sends) == Some(&false);
        let was_blind = |cause: &&Cause| {
            let checks = checks_for(cause);
            match checks.iter().filter_map(|check| self.0.get(check)).max() {
                Some(saw) => !saw,
                None => hides_queues && !checks.is_empty(),
            }
        };
        causes::all().filter(was_blind).collect()
    }
}
