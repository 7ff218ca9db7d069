// SPDX-License-Identifier: GPL-2.0

//! Each process that events tell of, and what became of it.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::rc::Rc;
use std::sync::Arc;

use crate::model::{Ending, ExitFacts, Process, ProcessKey, Sender};

/// A process that lives this long after a signal has not died of it.
const LONGEST_SHUTDOWN_NS: u64 = 120_000_000_000;
/// This many with QPs are kept until they end, though nothing refers to them.
const MOST_KEPT: usize = 65_536;
const MOST_ADDRESSES: usize = 4096;

/// A host's name, and a process on it or else its kernel.
pub type LifeKey = (Rc<str>, Option<ProcessKey>);

#[derive(Default)]
pub struct OwnerLife {
    /// With none, it stands for all the users of RDMA in one host's kernel.
    pub process: Option<Arc<Process>>,
    pub end: Cell<Option<(u64, Ending)>>,
    pub exit_facts: OnceCell<Box<ExitFacts>>,
    /// The device of its first QP.
    pub qp_device: OnceCell<Rc<str>>,
    pub has_opened_device: Cell<bool>,
    /// When it last made a connection.
    pub connected_at: Cell<u64>,
    /// The hosts that rdma_cm has connected it with.
    #[allow(clippy::box_collection)] // Few have any, and there can be a hundred thousand.
    reached: RefCell<Option<Box<HashSet<IpAddr>>>>,
}

/// The signal that told a process to end.
#[derive(Clone, Copy)]
pub struct Termination<'a> {
    pub at: u64,
    pub signal: u8,
    /// Unknown in a history that lacks the facts, and otherwise none for the kernel.
    pub sender: Option<Option<&'a Sender>>,
    pub is_from_parent: bool,
}

impl OwnerLife {
    pub fn of(process: Option<Arc<Process>>) -> Self {
        Self {
            process,
            ..Self::default()
        }
    }

    pub fn has_succeeded(&self) -> bool {
        self.end.get().is_some_and(|it| it.1 == Ending::SUCCESS)
    }

    /// When and how it ended, unless it has not or it succeeded.
    pub fn bad_end(&self) -> Option<(u64, Ending)> {
        self.end.get().filter(|it| it.1 != Ending::SUCCESS)
    }

    /// Its bad end, unless it had been told to end, which says nothing of this process.
    pub fn own_failure(&self) -> Option<(u64, Ending)> {
        self.bad_end().filter(|_| self.termination().is_none())
    }

    /// What told it to end, if it ended badly after that, whether or not it caught the signal.
    pub fn termination(&self) -> Option<Termination<'_>> {
        let ((end, ending), facts) = (self.bad_end()?, self.exit_facts.get());
        let signalled = facts.and_then(|it| it.signalled.as_ref());
        let Some(sent) = signalled.filter(|it| it.before_ns < LONGEST_SHUTDOWN_NS) else {
            let signal = ending.outside_signal()?;
            return Some(Termination {
                at: end,
                signal,
                sender: None,
                is_from_parent: false,
            });
        };
        Some(Termination {
            at: end.saturating_sub(sent.before_ns),
            signal: sent.signal,
            sender: Some(sent.sender.as_ref()),
            is_from_parent: sent
                .sender
                .as_ref()
                .is_some_and(|it| Some(it.pid) == self.parent()),
        })
    }

    pub fn parent(&self) -> Option<u32> {
        self.exit_facts.get()?.parent
    }

    /// For how long its connections had stood still when it ended, if they had.
    pub fn still_ns(&self) -> Option<u64> {
        self.exit_facts.get()?.still_ns
    }

    pub(super) fn reach(&self, host: IpAddr) {
        let mut reached = self.reached.borrow_mut();
        let reached = reached.get_or_insert_default();
        reached.extend((reached.len() < MOST_ADDRESSES).then_some(host));
    }

    pub fn has_reached(&self, host: IpAddr) -> bool {
        self.reached
            .borrow()
            .as_ref()
            .is_some_and(|it| it.contains(&host))
    }

    pub fn describe(&self) -> String {
        self.process
            .as_ref()
            .map_or("the kernel".into(), |it| it.describe())
    }
}

#[derive(Default)]
pub struct Lives {
    all: HashMap<LifeKey, Rc<OwnerLife>>,
    /// The number at which those that no longer matter are forgotten.
    limit: usize,
}

impl Lives {
    pub fn of(&mut self, host: &Rc<str>, process: Option<&Arc<Process>>) -> Rc<OwnerLife> {
        if self.all.len() >= self.limit {
            let has_room = self.all.len() < MOST_KEPT;
            let may_matter = |it: &OwnerLife| {
                has_room
                    && (it.qp_device.get().is_some() || it.has_opened_device.get())
                    && it.end.get().is_none()
            };
            self.all
                .retain(|_, life| Rc::strong_count(life) > 1 || may_matter(life));
            self.limit = 1024 + self.all.len() * 5 / 4;
        }
        let life = self.all.entry((host.clone(), process.map(|it| it.key())));
        life.or_insert_with(|| Rc::new(OwnerLife::of(process.cloned())))
            .clone()
    }
}
