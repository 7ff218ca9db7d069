// SPDX-License-Identifier: GPL-2.0

//! Working on many files at once.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// A login node has hundreds of cores, which are not all ours.
const MOST_THREADS: usize = 16;

/// `work` of each item, in their order. Where no thread can be started, this one does it all.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let share = || {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        Vec::from_iter(taken.map_while(|at| Some((at, work(items.get(at)?)))))
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let mut results = thread::scope(|scope| {
        let others = 1..cores.min(MOST_THREADS).min(items.len());
        let start = |_| thread::Builder::new().spawn_scoped(scope, share).ok();
        let helpers = Vec::from_iter(others.map_while(start));
        let mut results = share();
        for helper in helpers {
            let joined = helper.join();
            results.extend(joined.unwrap_or_else(|it| std::panic::resume_unwind(it)));
        }
        results
    });
    results.sort_unstable_by_key(|it| it.0);
    results.into_iter().map(|it| it.1).collect()
}

#[test]
fn results_come_in_order_however_long_each_takes() {
    let items = Vec::from_iter(0..200u64);
    let slowly = |&it: &u64| {
        thread::sleep(std::time::Duration::from_micros(it * 37 % 200));
        it
    };
    assert_eq!(map(&items, slowly), items);
}
