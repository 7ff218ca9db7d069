// SPDX-License-Identifier: GPL-2.0

//! Telling a leak from churn, by the trend of a count's low-water mark.
//!
//! What is in use comes and goes, and what has leaked stays: so the lowest count of each part of a
//! span rises from part to part. A leak may be fast or slow, so spans of several lengths are tried.

use std::array;
use std::collections::VecDeque;

/// The parts that a span is cut into.
const PARTS: usize = 6;
/// The lengths of a part that are tried, in samples.
const PART_LENGTHS: [usize; 12] = [2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 50, 100];
/// The shortest part that shows the low-water mark of a count which also falls.
const SHORTEST_IN_CHURN: usize = 6;
/// The samples that are remembered.
const KEPT: usize = PARTS * PART_LENGTHS[PART_LENGTHS.len() - 1];

/// The history of one count, from the last sample before it first changed.
#[derive(Clone, Default)]
pub struct CountHistory(VecDeque<u64>);

impl CountHistory {
    pub fn observe(&mut self, count: u64) {
        if self.0 == [count] {
            return;
        }
        if self.0.len() == KEPT {
            self.0.pop_front();
        }
        self.0.push_back(count);
    }

    /// Whether its low-water mark has been rising, and still is.
    pub fn is_growing(&self) -> bool {
        if self.0.len() < PARTS * PART_LENGTHS[0] {
            return false;
        }
        let counts = Vec::from_iter(self.0.iter().copied());
        let has_churn = !counts.is_sorted();
        let shortest = if has_churn { SHORTEST_IN_CHURN } else { 0 };
        let longest = counts.len() / PARTS;
        let lengths = PART_LENGTHS.into_iter().chain([longest]);
        lengths
            .filter(|length| (shortest..=longest).contains(length))
            .any(|length| {
                let (before, span) = counts.split_at(counts.len() - PARTS * length);
                let parts: [_; PARTS] = array::from_fn(|part| &span[part * length..][..length]);
                let lows = parts.map(|part| part.iter().copied().min().unwrap_or(0));
                rises_throughout(lows)
                    && (!has_churn || outgrows_churn(parts, lows))
                    // A cache that fills again only gets back to where it has been.
                    && before.iter().all(|&count| count < lows[PARTS - 1])
            })
    }
}

/// Whether every step, and each end, has a share of the rise. A ramp that levels off fails this.
fn rises_throughout(lows: [u64; PARTS]) -> bool {
    let rise = |from: usize, to: usize| lows[to].saturating_sub(lows[from]);
    let whole = rise(0, PARTS - 1);
    whole > 0
        && (1..PARTS).all(|part| rise(part - 1, part) >= whole.div_ceil(20))
        && rise(0, 2).min(rise(PARTS - 3, PARTS - 1)) >= whole / 5
}

/// Whether `lows`, which rise, do so by more than churn alone could lift them.
fn outgrows_churn(parts: [&[u64]; PARTS], lows: [u64; PARTS]) -> bool {
    let [first, second, .., last] = lows;
    let mut falls = parts.map(deepest_fall);
    falls.sort_unstable();
    // Objects that outlive a part show in no fall, but their number wanders by its square root.
    // The first part is left out of that, since it may hold a start-up.
    last - first > falls[PARTS / 2] && last - second > 3 * second.isqrt()
}

fn deepest_fall(counts: &[u64]) -> u64 {
    let falls = counts.iter().scan(0, |peak, &count| {
        *peak = count.max(*peak);
        Some(*peak - count)
    });
    falls.max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// The samples at which `counts` is called growing.
    fn alarms(counts: impl IntoIterator<Item = u64>) -> Vec<usize> {
        let mut course = CountHistory::default();
        let samples = counts.into_iter().enumerate();
        let growing = samples.filter(|&(_, count)| {
            course.observe(count);
            course.is_growing()
        });
        growing.map(|(sample, _)| sample).collect()
    }

    /// Tries `holds` on the alarms of `floor` under churn of up to `churn` objects, for many seeds.
    fn under_churn(churn: u64, floor: fn(u64) -> u64, holds: fn(&[usize]) -> bool) {
        for seed in 0..40 {
            let mut rng = Rng::with_seed(seed);
            let found = alarms((0..200).map(|sample| floor(sample) + rng.u64(0..=churn)));
            assert!(holds(&found), "seed {seed}, churn {churn}: {found:?}");
        }
    }

    #[test]
    fn a_count_that_doubles_in_50_samples_shows_by_then_and_stays() {
        let holds = |found: &[usize]| found.first() <= Some(&50) && found.len() > 140;
        for churn in [0, 5, 30] {
            under_churn(churn, |sample| 100 + 2 * sample, holds);
        }
    }

    #[test]
    fn a_leak_shows_under_churn_as_large_as_the_count() {
        under_churn(100, |sample| 100 + 2 * sample, |found| found.len() > 100);
    }

    #[test]
    fn a_leak_that_starts_late_shows() {
        let holds = |found: &[usize]| found.first().is_some_and(|at| (100..150).contains(at));
        under_churn(30, |sample| 100 + 2 * sample.saturating_sub(100), holds);
    }

    #[test]
    fn without_churn_a_leak_shows_soon_however_slow() {
        assert_eq!(alarms(0..12), [11]);
        assert!(alarms((0..KEPT as u64 * 2).map(|sample| sample / 60)).contains(&(KEPT * 2 - 1)));
    }

    #[test]
    fn steady_churn_is_silent() {
        for churn in [0, 1, 10, 1000] {
            under_churn(churn, |_| 100, <[_]>::is_empty);
        }
    }

    #[test]
    fn churn_of_objects_that_outlive_a_sample_is_silent() {
        for seed in 0..40 {
            let mut rng = Rng::with_seed(seed);
            let mut slots = [false; 100];
            let counts = (0..200).map(|_| {
                for slot in slots.iter_mut() {
                    *slot = if rng.u8(..3) == 0 { rng.bool() } else { *slot };
                }
                slots.iter().filter(|&&held| held).count() as u64
            });
            assert_eq!(alarms(counts), [0; 0], "seed {seed}");
        }
    }

    #[test]
    fn a_short_ramp_is_silent_and_a_long_one_is_once_it_has_levelled_off() {
        for churn in [0, 30] {
            under_churn(churn, |sample| 40 * sample.min(6), <[_]>::is_empty);
            let ends = |found: &[usize]| found.last() < Some(&70);
            under_churn(churn, |sample| 10 * sample.min(40), ends);
        }
    }

    #[test]
    fn a_cache_is_silent_once_it_has_been_seen_to_empty() {
        for churn in [0, 10] {
            under_churn(churn, |sample| sample % 9 * 20, <[_]>::is_empty);
            let ends = |found: &[usize]| found.last() < Some(&60);
            under_churn(churn, |sample| sample % 60 * 5, ends);
        }
    }

    #[test]
    fn a_leak_under_a_cache_shows() {
        let holds = |found: &[usize]| found.last() > Some(&190);
        under_churn(10, |sample| sample % 9 * 20 + 2 * sample, holds);
    }
}
