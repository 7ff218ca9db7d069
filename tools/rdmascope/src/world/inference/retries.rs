// SPDX-License-Identifier: GPL-2.0

//! The retries that a port counts, and whom they are put down to.

use crate::model::{DeviceView, PortEvent, QpFacts, QpView};
use crate::world::counters::{self, Count};

/// The counters of a port that tell of retries.
#[derive(Clone, Copy)]
pub struct Counts<'a> {
    pub rnr_naks: Option<Count<'a>>,
    pub timeouts: Option<Count<'a>>,
    pub no_receives: Option<Count<'a>>,
}

pub fn grown(count: Option<Count>, least: u64) -> Option<Count> {
    count.filter(|count| count.growth >= least)
}

impl<'a> Counts<'a> {
    pub fn of(device: &DeviceView<'a>, port: u32) -> Self {
        Self {
            rnr_naks: counters::of(device, port, PortEvent::RnrNak),
            timeouts: counters::of(device, port, PortEvent::Timeout),
            no_receives: counters::of(device, port, PortEvent::NoReceive),
        }
    }

    pub fn retrying(&self) -> bool {
        grown(self.rnr_naks, 1)
            .or(grown(self.timeouts, 1))
            .is_some()
    }
}

/// Why packets are sent again and again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RetryKind {
    /// Senders are told that there is no receive.
    Refused,
    /// Receivers answer that they have no receive.
    Refusing,
    /// Senders get no answer, or packets are lost.
    Unanswered,
}

/// Retries that are put down to one QP.
#[derive(Clone, Copy)]
pub struct QpRetries<'a> {
    pub kind: RetryKind,
    /// The counter of its port that agrees.
    pub count: Option<Count<'a>>,
    /// Whether only that counter shows it, and no other QP can have made that grow.
    pub by_elimination: bool,
}

/// Retries on a port that cannot be put down to one QP.
pub struct PortRetries<'a> {
    pub kind: RetryKind,
    pub count: Count<'a>,
    /// The QPs of which one or more have stopped. With none, something on the port still moves.
    pub suspects: Vec<QpView<'a>>,
}

/// Whether the receive queue or the SRQ of `qp` held nothing in either sample.
pub fn lacks_receives(qp: QpView) -> Option<bool> {
    let depths = match qp.srq() {
        Some(srq) => [srq.earlier?.1, srq.now].map(|it| it.queue.depth()),
        None => [qp.steady()?, qp.now].map(|it: &QpFacts| it.receive_queue.depth()),
    };
    Some(depths[0]? == 0 && depths[1]? == 0)
}
