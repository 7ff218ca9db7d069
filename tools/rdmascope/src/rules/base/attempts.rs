// SPDX-License-Identifier: GPL-2.0

//! How grave a step that failed is. That depends on what became of its owner.

use super::cause::Tag;
use super::inquiry::Inquiry;
use super::observation::{say, Observation};
use super::question::Question;
use super::words::exit_after;
use crate::world::timeline::Attempt;

/// A process that fails later than this after a step that it got past has another reason.
const AFTERMATH_NS: u64 = 60_000_000_000;

impl<'a> Inquiry<'a> {
    /// Reports `seen`, which tells of `attempt`, as a finding, as a warning, or as no fault.
    pub fn judge_attempt(&self, attempt: &Attempt, seen: Observation<'a>) {
        let on = &attempt.occurrence;
        let went_on = attempt.is_followed_by_connection();
        let got_past = attempt.is_followed_by_success || went_on;
        let was_lost = self.timeline.attempts.may_have_missed(on) && !attempt.is_spinning();
        let seen = seen
            .at(on.at)
            .only_likely_if(got_past || was_lost)
            .with_if(
                attempt.is_followed_by_success,
                say!("a later call of that kind succeeded, but may have asked for less"),
            )
            .with_if(went_on, say!("it made a connection after that"))
            .with(exit_after(&on.life, on.at))
            .with_if(
                was_lost,
                say!("events were lost after it, so a later try may have succeeded"),
            );

        // A stall that came after the first failure, and has not cleared.
        let stall = self.finding_about_owner(on.site.owner(&on.life));
        let stall = stall.filter(|it| it.root.cause.is(Tag::MayPass) && it.at >= attempt.first_at);
        let stall = stall.filter(|_| !got_past || attempt.is_spinning());
        let is_warning = match on.life.own_failure() {
            _ if on.life.has_succeeded() => return self.excuse(seen),
            _ if attempt.is_spinning() || stall.is_some() => false,
            Some((end, _)) if got_past && end.saturating_sub(on.at) < AFTERMATH_NS => went_on,
            _ if got_past => return self.excuse(seen),
            Some(_) => false,
            // The kernel's users have no exit to go by.
            None => on.life.process.is_some(),
        };
        let removal = self.ask(Question::Removal(&on.site, on.at));
        self.revise(seen.clone().warning(is_warning).because(removal));
        if let Some(stall) = stall {
            self.revise(stall.root.only_likely_if(true).because(seen));
        }
    }
}
