// SPDX-License-Identifier: GPL-2.0

//! The causes whose absence says nothing, because every check that finds them was blind.

use std::collections::HashMap;

use super::checks::Check;
use super::{causes, Cause, Subject, SubjectKind};
use crate::model::ObjectKind;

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
        ("path", _) => &[Check::Paths],
        _ => &[],
    }
}

impl Sight {
    pub fn count(&mut self, check: Check, subject: &Subject, saw: bool) {
        // Most checks pass the QPs that manage a port without a look, and polling is of CQs.
        let is_qp = subject.kind == SubjectKind::Object(ObjectKind::Qp);
        if !(saw && is_qp && (subject.id <= 1 || check == Check::Polling)) {
            *self.0.entry(check).or_default() |= saw;
        }
    }

    pub fn unchecked(&self) -> Vec<&'static Cause> {
        let was_blind = |cause: &&Cause| {
            let sights = checks_for(cause)
                .iter()
                .filter_map(|check| self.0.get(check));
            sights.max() == Some(&false)
        };
        causes::all().filter(was_blind).collect()
    }
}
