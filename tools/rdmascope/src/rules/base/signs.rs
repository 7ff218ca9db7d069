// SPDX-License-Identifier: GPL-2.0

//! Whether a recorded QP failed. Completions are not recorded, so that is known only by signs.

use super::cause::Tag;
use super::inquiry::Inquiry;
use super::observation::Observation;
use super::question::{FailureSign, Question, SignKind};
use crate::model::{Certainty, PortEvent};
use crate::world::timeline::Connection;

/// A program that tears down because it has failed is gone within this time.
pub const PROMPT_NS: u64 = 5_000_000_000;

/// Whether a finding with this root may be all that was seen of a peer or a link that went.
fn is_of_silence(root: &Observation) -> bool {
    let is_unexplained = root.cause.is(Tag::InError) && root.certainty == Certainty::Likely;
    root.cause.is(Tag::Silence) || is_unexplained
}

impl<'a> Inquiry<'a> {
    /// The sign that `it` failed after the time `after`, unless something else is known to be why.
    pub fn failure_sign(&self, it: &Connection, after: u64) -> Option<FailureSign<'_, 'a>> {
        let sign = |kind, at| Some(FailureSign { kind, at });
        if let Some(known) = self.finding_about(it.named()) {
            let at = Some(known.at).filter(|&at| at > after && is_of_silence(&known.root))?;
            return sign(SignKind::Diagnosed(known.into()), at);
        }
        let in_error = it.in_error.filter(|&at| at > after);
        let exit = it.life.own_failure().filter(|exit| exit.0 > after);
        let first = in_error.or(exit.map(|exit| exit.0))?.min(it.until());
        let could_give_up = after.saturating_add(it.patience_ns);
        let counted =
            self.timeline
                .ports
                .retries(&it.site, PortEvent::GaveUp, could_give_up, first);
        if let Some(retries) = counted.filter(|_| could_give_up <= first) {
            return sign(SignKind::GaveUp(retries), first.min(retries.to));
        }
        if let Some(at) = in_error {
            return sign(SignKind::InError, at);
        }
        // It may have closed the QP long before it failed at something else.
        let (at, ending) = exit.filter(|exit| exit.0.saturating_sub(it.until()) < PROMPT_NS)?;
        sign(SignKind::Exited(ending), at)
            .filter(|_| self.finding_about_owner(it.named()).is_none())
    }

    /// What `sign` says of `it`.
    pub fn observation_of(
        &self,
        it: &Connection,
        sign: &FailureSign<'_, 'a>,
    ) -> Option<Observation<'a>> {
        match &sign.kind {
            SignKind::Diagnosed(known) => Some(known.root.clone()),
            _ => Some(
                self.ask(Question::Sign(it, sign))?
                    .at(sign.at)
                    .only_likely_if(true),
            ),
        }
    }
}
