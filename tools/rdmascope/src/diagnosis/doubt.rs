// SPDX-License-Identifier: GPL-2.0

//! What other samples of the same host might tell better.

use std::time::Duration;

use super::finding::Finding;
use crate::model::{ObjectKind, Qp, QpState, QpView};
use crate::rules::base::{Observation, Tag};
use crate::world::inference::SendProgress;
use crate::world::World;

/// Healthy programs keep their peers waiting for seconds. What lasts this long is called stuck.
pub const PATIENCE: Duration = Duration::from_secs(6);
const MOST_PATIENCE: Duration = Duration::from_secs(20);
/// NCCL's, which stands in for an ACK timeout that is not in view.
const USUAL_LONG_TIMEOUT: Duration = Duration::from_millis(4295);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Doubt {
    /// Whether a sample may have caught a QP at a misleading instant. A retry moves the send PSN
    /// back, and from there a QP that is stuck seems to advance.
    pub was_ill_timed: bool,
    /// Whether a QP failed between the samples, which only two later ones can explain.
    pub has_new_failure: bool,
    /// How far apart the samples must be to tell whether a finding passes by itself.
    pub for_findings: Duration,
    /// The same, for connections that stand still to show whether they are retrying.
    pub for_timeouts: Duration,
}

/// The time that is sure to hold two of them.
fn two_timeouts(each: Duration) -> Duration {
    each.mul_f32(2.2).min(MOST_PATIENCE)
}

fn patience_for(seen: &Observation) -> Duration {
    let entity = seen.subject.sampled();
    let entity = entity.filter(|_| seen.subject.object_kind() == Some(ObjectKind::Qp));
    let timeout = entity.and_then(|it| it.device.find::<Qp>(it.id)?.now.requester.ack_timeout());
    timeout.map_or(PATIENCE, two_timeouts).max(PATIENCE)
}

/// Nothing, unless `qp` stands still with its queues out of view, and something hints at a wait.
fn patience_for_retries<'a>(world: &World<'a>, qp: QpView<'a>) -> Option<Duration> {
    let progress = world.inference.progress_of(qp)?;
    let has_retried = world.inference.has_retried(qp.device, qp.object.port?)?;
    let owner = world.owners.of_qp(qp);
    let timeout = qp.now.requester.ack_timeout();
    (!matches!(progress, SendProgress::Moving | SendProgress::Settled)
        && !owner.is_moving
        && (has_retried || owner.expects_something()))
    .then(|| timeout.or(has_retried.then_some(USUAL_LONG_TIMEOUT)))?
    .map(two_timeouts)
}

/// Services that are idle all day have no ranks, and should not make every look long.
fn is_worth_a_wait(warning: &Observation) -> bool {
    let is_numbered = warning
        .subject
        .process()
        .is_some_and(|it| it.rank.is_some());
    warning.cause.is(Tag::Fleeting) && (is_numbered || !warning.cause.is(Tag::MayBeIdle))
}

impl Doubt {
    pub(super) fn of(world: &World, findings: &[Finding], warnings: &[Finding]) -> Self {
        let qps = || world.window.all::<Qp>();
        let passing = findings.iter().filter(|it| it.may_pass());
        let passing = passing.chain(warnings.iter().filter(|it| is_worth_a_wait(&it.root)));
        let waits = passing.flat_map(Finding::observations).map(patience_for);
        let silent = qps().filter(|_| findings.is_empty());
        let has_failed = |qp: QpView| {
            qp.state() == QpState::Err && qp.earlier.is_some() && qp.steady().is_none()
        };
        Self {
            was_ill_timed: findings.is_empty() && world.inference.has_unexplained_retries,
            has_new_failure: qps().any(has_failed),
            for_findings: waits.max().unwrap_or_default(),
            for_timeouts: silent
                .filter_map(|qp| patience_for_retries(world, qp))
                .max()
                .unwrap_or_default(),
        }
    }
}
