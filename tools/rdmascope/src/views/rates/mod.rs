// SPDX-License-Identifier: GPL-2.0

//! Bytes and retries a second, from the counters of two samples.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::model::{Device, DeviceView, Object, Owner, Qp, QpFacts, QpView, Window};
use crate::world::counters::per_second;

pub const HISTORY: usize = 16;

fn growth(qp: QpView, counter: fn(&QpFacts) -> Option<u64>) -> Option<u64> {
    let (_, before) = qp.earlier.filter(|(it, _)| it.owner == qp.object.owner)?;
    counter(qp.now)?.checked_sub(counter(before)?)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Throughput {
    pub sent_bytes_per_second: Option<u64>,
    pub received_bytes_per_second: Option<u64>,
}

impl Throughput {
    /// The payload of `qp`.
    pub fn of_qp(qp: QpView) -> Self {
        let rate = |counter| per_second(qp.device, growth(qp, counter)?);
        Self {
            sent_bytes_per_second: rate(|facts| Some(facts.traffic?.bytes_sent)),
            received_bytes_per_second: rate(|facts| Some(facts.traffic?.bytes_received)),
        }
    }

    /// The payload of the QPs of `device` or, if those have no counters, all that its ports carry.
    pub fn of_device<'a>(device: &'a DeviceView<'a>) -> Self {
        let of_qps = device.all::<Qp>().map(Self::share).reduce(Self::plus);
        of_qps
            .filter(|&sum| sum != Self::default())
            .unwrap_or(Self {
                sent_bytes_per_second: of_ports(device, "port_xmit_data"),
                received_bytes_per_second: of_ports(device, "port_rcv_data"),
            })
    }

    /// The payload of each owner that has a QP.
    pub fn by_owner<'a>(window: &'a Window<'a>) -> BTreeMap<&'a Owner, Self> {
        let mut owners = BTreeMap::<_, Self>::new();
        for qp in window.all::<Qp>() {
            let share = Self::share(qp);
            let entry = owners.entry(&qp.object.owner);
            entry
                .and_modify(|sum| *sum = sum.plus(share))
                .or_insert(share);
        }
        owners
    }

    pub fn total(self) -> u64 {
        let sent = self.sent_bytes_per_second.unwrap_or(0);
        sent.saturating_add(self.received_bytes_per_second.unwrap_or(0))
    }

    /// What `qp` adds to a sum. One that is new adds nothing yet, and leaves the sum known.
    fn share(qp: QpView) -> Self {
        let own = Self::of_qp(qp);
        let nothing = qp.now.traffic.and(qp.device.before.as_ref()).map(|_| 0);
        Self {
            sent_bytes_per_second: own.sent_bytes_per_second.or(nothing),
            received_bytes_per_second: own.received_bytes_per_second.or(nothing),
        }
    }

    fn plus(self, other: Self) -> Self {
        let add = |a: Option<u64>, b: Option<u64>| Some(a?.saturating_add(b?));
        Self {
            sent_bytes_per_second: add(self.sent_bytes_per_second, other.sent_bytes_per_second),
            received_bytes_per_second: add(
                self.received_bytes_per_second,
                other.received_bytes_per_second,
            ),
        }
    }
}

/// Bytes a second from one of the specification's port counters, which count words of 4 bytes.
fn of_ports(view: &DeviceView, counter: &str) -> Option<u64> {
    let words = |device: &Device| {
        let counts = device
            .ports
            .iter()
            .map(|port| port.counters.get(counter).copied());
        counts.reduce(|a, b| a?.checked_add(b?))?
    };
    let grown = words(view.now.device)?.checked_sub(words(view.before.as_ref()?.device)?)?;
    per_second(view, grown.saturating_mul(4))
}

/// What a QP has had to repeat, or has made its peer repeat, a second.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct RetryRates {
    /// Times that its ACK timer expired.
    pub timeouts: Option<u64>,
    pub packets_resent: Option<u64>,
    /// RNR NAKs received: the peer had no receive.
    pub rnr_naks_received: Option<u64>,
    /// Sequence NAKs received: a packet reached the peer out of order.
    pub sequence_naks_received: Option<u64>,
    pub rnr_naks_sent: Option<u64>,
    pub sequence_naks_sent: Option<u64>,
}

impl RetryRates {
    /// The rates of `qp`, if any is known.
    pub fn of(qp: QpView) -> Option<Self> {
        let rate = |counter| per_second(qp.device, growth(qp, counter)?);
        let rates = Self {
            timeouts: rate(|facts| facts.requester.timeouts),
            packets_resent: rate(|facts| Some(facts.traffic?.packets_resent)),
            rnr_naks_received: rate(|facts| facts.requester.rnr_naks),
            sequence_naks_received: rate(|facts| facts.requester.sequence_naks),
            rnr_naks_sent: rate(|facts| facts.responder.rnr_naks),
            sequence_naks_sent: rate(|facts| facts.responder.sequence_naks),
        };
        (rates != Self::default()).then_some(rates)
    }

    pub fn total(&self) -> u64 {
        let all = [
            self.timeouts,
            self.packets_resent,
            self.rnr_naks_received,
            self.sequence_naks_received,
            self.rnr_naks_sent,
            self.sequence_naks_sent,
        ];
        all.into_iter().flatten().fold(0, u64::saturating_add)
    }
}

/// The last few [`RetryRates::total`]s of each QP that has had any.
#[derive(Default)]
pub struct RetryHistory {
    by_qp: HashMap<Place, Vec<u64>>,
    /// The intervals seen so far, up to [`HISTORY`].
    intervals: usize,
}

/// A device's index, and a QP's key on it.
type Place = (u32, (u32, u32));

fn place(qp: QpView) -> Place {
    (qp.device.now.device.index, qp.object.key())
}

impl RetryHistory {
    /// Takes in the time between the samples of `window`.
    pub fn observe<'a>(&mut self, window: &'a Window<'a>) {
        if window.devices.iter().any(|device| device.before.is_some()) {
            self.intervals = HISTORY.min(self.intervals + 1);
        }
        let mut known = std::mem::take(&mut self.by_qp);
        for qp in window.all::<Qp>() {
            let Some(total) = RetryRates::of(qp).map(|rates| rates.total()) else {
                continue;
            };
            let new = || (total > 0).then(|| vec![0; self.intervals - 1]);
            let Some(mut totals) = known.remove(&place(qp)).or_else(new) else {
                continue;
            };
            totals.push(total);
            totals.drain(..totals.len().saturating_sub(HISTORY));
            if totals.iter().any(|&total| total > 0) {
                self.by_qp.insert(place(qp), totals);
            }
        }
    }

    /// The totals of `qp`, the latest last. Empty if they are all 0.
    pub fn of(&self, qp: QpView) -> &[u64] {
        self.by_qp.get(&place(qp)).map_or(&[], Vec::as_slice)
    }
}

#[cfg(test)]
mod tests;
