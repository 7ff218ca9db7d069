// SPDX-License-Identifier: GPL-2.0

//! The providers that libibverbs loads in a process, until that opens a device or does not.

use std::collections::{BTreeMap, HashMap};

use crate::model::{Call, CallFacts, Event, EventKind, Failure, ProcessKey, Reason};

/// A process that has loaded no provider for this long has them all.
const SETTLED_NS: u64 = 2_000_000_000;
const MOST_PROCESSES: usize = 4096;
const MOST_PROVIDERS: usize = 64;

struct Search {
    /// Its latest step, and whether the process descends from this one.
    event: (Event, bool),
    providers: Vec<String>,
}

#[derive(Default)]
pub struct Searches(HashMap<ProcessKey, Search>);

impl Search {
    /// The recorder knows the host's drivers, and drops this if a provider serves one.
    fn into_event(self) -> (Event, bool) {
        let (mut event, is_descendant) = self.event;
        event.what = EventKind::CallFailed(Box::new(Failure {
            call: Call::GetDeviceList,
            errno: libc::ENODEV,
            object: None,
            asked: BTreeMap::new(),
            reason: Reason::Unknown,
            facts: Some(CallFacts {
                providers: self.providers,
                ..CallFacts::default()
            }),
        }));
        (event, is_descendant)
    }
}

impl Searches {
    /// Takes in that a search has begun, or has loaded the library at `path`.
    pub fn step(&mut self, key: ProcessKey, event: (Event, bool), path: &str) {
        let name = path
            .rsplit_once("/lib")
            .and_then(|it| it.1.split_once("-rdmav"));
        let has_room = self.0.len() < MOST_PROCESSES;
        match (name, self.0.get_mut(&key)) {
            (Some((name, _)), Some(search)) if search.providers.len() < MOST_PROVIDERS => {
                search.event = event;
                search.providers.push(name.into());
            }
            (None, None) if has_room => {
                self.0.insert(
                    key,
                    Search {
                        event,
                        providers: Vec::new(),
                    },
                );
            }
            _ => {}
        }
    }

    /// The end of the search of that process, if it has one.
    pub fn end(&mut self, key: ProcessKey) -> Option<(Event, bool)> {
        Some(self.0.remove(&key)?.into_event())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn settled(&mut self, now_ns: u64) -> Vec<(Event, bool)> {
        let is_old = |it: &Search| now_ns.saturating_sub(it.event.0.at.boot_ns) >= SETTLED_NS;
        let keys = Vec::from_iter(self.0.iter().filter(|it| is_old(it.1)).map(|it| *it.0));
        keys.into_iter().filter_map(|it| self.end(it)).collect()
    }
}
