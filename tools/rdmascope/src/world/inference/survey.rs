// SPDX-License-Identifier: GPL-2.0

//! What a port's QPs, taken together, can have added to its counters.

use super::retries::{lacks_receives, Counts, PortRetries, RetryKind};
use crate::model::{DeviceView, PortEvent, QpType, QpView};
use crate::world::counters::{self, Count};
use crate::world::progress::took_a_request;

/// One or two in an interval are mishaps, which every busy port has.
const SLOW_RETRIES: u64 = 3;

/// One port, and those of its QPs that do not count their own retries.
pub(super) struct Survey<'a> {
    pub device: &'a DeviceView<'a>,
    pub port: u32,
    pub strangers: bool,
    pub counts: Counts<'a>,
    pub qps: Vec<QpView<'a>>,
}

impl<'a> Survey<'a> {
    pub fn key(&self) -> (usize, u32) {
        (self.device.position, self.port)
    }

    pub fn reliable(&self) -> impl Iterator<Item = QpView<'a>> + '_ {
        let qps = self.qps.iter().copied();
        qps.filter(|qp| qp.object.qp_type == QpType::Rc)
    }

    /// The receivers that can have made the count of missing receives grow.
    pub fn stopped_receivers(&self) -> Vec<QpView<'a>> {
        let connected = || self.reliable().filter(|qp| qp.is_connected());
        let may_move = |qp: QpView| {
            qp.steady().is_none() || qp.now.responder.expected_psn.is_none() || took_a_request(qp)
        };
        // A card counts the datagrams and frames that it drops there too.
        let may_drop = |qp: &QpView| {
            matches!(
                qp.object.qp_type,
                QpType::Ud | QpType::Uc | QpType::RawPacket
            )
        };
        let is_alone = !self.strangers && !self.qps.iter().any(may_drop);
        match connected().any(may_move) {
            true => Vec::new(),
            false => connected()
                .filter(|&qp| is_alone && lacks_receives(qp) != Some(false))
                .collect(),
        }
    }

    /// What slows the port's connections down, given what has been `found` to grow.
    pub fn slowed_by(&self, found: Option<(RetryKind, Count<'a>)>) -> Option<PortRetries<'a>> {
        let count = |event| counters::of(self.device, self.port, event);
        // In software, timeouts alone are those of an overloaded host.
        let timeouts = self
            .counts
            .timeouts
            .filter(|_| !self.device.quirks.loops_back);
        let losses = [
            count(PortEvent::SequenceNak),
            count(PortEvent::OutOfSequence),
            timeouts,
        ];
        let loss = losses
            .into_iter()
            .flatten()
            .max_by_key(|count| count.growth);
        let (kind, count) = match found {
            // An RNR NAK brings sequence errors too, with nothing lost.
            Some(found) if found.0 != RetryKind::Unanswered => found,
            _ => (RetryKind::Unanswered, loss?),
        };
        let is_slow =
            count.growth >= SLOW_RETRIES && counters::is_frequent(self.device, self.port, &count);
        is_slow.then_some(PortRetries {
            kind,
            count,
            suspects: Vec::new(),
        })
    }
}
