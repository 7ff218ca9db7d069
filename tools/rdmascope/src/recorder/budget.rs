// SPDX-License-Identifier: GPL-2.0

//! What samples cost, and the pauses that keep that to a share of the time.

use std::time::Duration;

use rustix::time::{clock_gettime, ClockId};

use crate::sources;

/// The share of this much time may be spent early, so that a few slow samples do not delay the next.
const ADVANCE: Duration = Duration::from_secs(100);

pub struct Budget {
    share: f64,
    /// What has been spent, and not yet earned by pausing.
    debt: Duration,
}

impl Budget {
    pub fn new(share: f64) -> Self {
        Self {
            share,
            debt: Duration::ZERO,
        }
    }

    /// The pause after a sample that took `cost`. It is `period` or more.
    pub fn pause_after(&mut self, cost: Duration, period: Duration) -> Duration {
        let debt = self.debt + cost;
        let pause = period.max(debt.div_f64(self.share).saturating_sub(ADVANCE));
        self.debt = debt.saturating_sub(pause.mul_f64(self.share));
        pause
    }
}

/// The time in which this thread has run or slept, and not waited for a CPU. A card's firmware
/// takes long over a command, and the thread sleeps meanwhile.
pub fn busy_time() -> Duration {
    let now = Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default();
    now.saturating_sub(sources::proc::time_without_a_cpu())
}

pub fn cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

#[test]
fn samples_are_prompt_at_first_and_then_keep_to_their_share() {
    let (mut budget, ms) = (Budget::new(0.005), Duration::from_millis);
    let pauses = [(); 100].map(|()| budget.pause_after(ms(100), ms(1000)).as_secs_f64().round());
    assert_eq!(
        (&pauses[..5], &pauses[6..]),
        (&[1.0; 5][..], &[20.0; 94][..])
    );
}
