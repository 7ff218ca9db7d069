// SPDX-License-Identifier: GPL-2.0

//! What drivers' named attributes say about queues and memory. Any user may read those.

use std::fmt;

use serde::Serialize;

use crate::model::{Cq, Device, DriverAttrs, Mr, Qp, QpState, QpType, Srq};
use crate::wire;

/// How full a queue is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Fill {
    /// Outstanding work requests, or completions not yet polled.
    pub depth: u64,
    /// The most that it can hold.
    pub capacity: u64,
}

impl Fill {
    fn read(attrs: &DriverAttrs, depth: &str, capacity: &str) -> Option<Self> {
        Some(Self {
            depth: attrs.number(depth)?,
            capacity: attrs.number(capacity)?,
        })
    }

    /// Whether it has no room for another entry.
    pub fn is_full(self) -> bool {
        self.capacity > 0 && self.depth >= self.capacity
    }
}

impl fmt::Display for Fill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.depth, self.capacity)
    }
}

impl Qp {
    /// Its send queue.
    pub fn send_fill(&self) -> Option<Fill> {
        Fill::read(&self.driver, "sq_depth", "sq_capacity")
    }

    /// Its receive queue. A QP on an SRQ has none.
    pub fn receive_fill(&self) -> Option<Fill> {
        Fill::read(&self.driver, "rq_depth", "rq_capacity")
    }

    /// The memory that its rings take.
    pub fn ring_bytes(&self) -> Option<u64> {
        let receive = self.driver.number("rq_ring_bytes").unwrap_or(0);
        Some(self.driver.number("sq_ring_bytes")?.saturating_add(receive))
    }

    /// The ids of the CQs that it completes into.
    pub fn cqs(&self) -> impl Iterator<Item = u32> + '_ {
        let names = ["send_cqn", "recv_cqn"].into_iter();
        names.filter_map(|name| self.driver.number(name)?.try_into().ok())
    }

    /// Packets sent since `earlier`. Where the driver tells, only those that were acknowledged.
    pub fn sent_since(&self, earlier: &Qp) -> Option<u32> {
        self.advance(earlier, |qp| match qp.driver.number("unacked_psn") {
            Some(psn) if qp.qp_type == QpType::Rc => psn.try_into().ok(),
            _ => qp.sq_psn,
        })
    }

    /// Packets received in sequence since `earlier`.
    pub fn received_since(&self, earlier: &Qp) -> Option<u32> {
        self.advance(earlier, |qp| qp.rq_psn)
    }

    fn advance(&self, earlier: &Qp, psn: fn(&Qp) -> Option<u32>) -> Option<u32> {
        const PSN_MASK: u32 = (1 << 24) - 1;
        // A retry moves the send PSN back by at most a window, which must not look like a lap.
        const STEP_BACK: u32 = PSN_MASK - (1 << 20);

        // Connecting sets the PSNs to arbitrary values.
        let connected = |qp: &Qp| !matches!(qp.state, QpState::Reset | QpState::Init);
        let comparable = connected(self)
            && connected(earlier)
            && (earlier.state == QpState::Rtr) == (self.state == QpState::Rtr)
            && earlier.remote_qpn == self.remote_qpn;
        let distance = psn(self)?.wrapping_sub(psn(earlier)?) & PSN_MASK;
        comparable.then_some(if distance > STEP_BACK { 0 } else { distance })
    }
}

impl Cq {
    /// Its completions that have not been polled.
    pub fn fill(&self) -> Option<Fill> {
        Fill::read(&self.driver, "depth", "capacity")
    }

    /// The memory that its ring takes.
    pub fn ring_bytes(&self) -> Option<u64> {
        self.driver.number("ring_bytes")
    }

    /// Completions lost because it was full.
    pub fn overruns(&self) -> Option<u64> {
        self.driver.number("overruns")
    }
}

impl Srq {
    /// Its posted receives.
    pub fn fill(&self) -> Option<Fill> {
        Fill::read(&self.driver, "depth", "capacity")
    }

    /// The memory that its ring takes.
    pub fn ring_bytes(&self) -> Option<u64> {
        self.driver.number("ring_bytes")
    }
}

impl Mr {
    /// Whether it is paged in as it is used, and so pins nothing.
    pub fn is_on_demand(&self, device: &Device) -> Option<bool> {
        if !device.is_rxe() {
            // mlx5, the only other driver with on-demand paging, marks just those MRs.
            return Some(self.driver.get("odp").is_some());
        }
        let access = self.driver.number("access")?;
        Some(access & u64::from(wire::Access::ON_DEMAND.0) != 0)
    }

    /// The bytes that it pins, in whole pages.
    pub fn pinned_bytes(&self) -> Option<u64> {
        self.driver.number("pinned_bytes")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn qp(state: &str, psn: u32) -> Qp {
        let qp = json!({"id": 17, "owner": {"kind": "exited"}, "type": "RC", "state": state, "sq_psn": psn});
        serde_json::from_value(qp).unwrap()
    }

    #[test]
    fn progress_follows_the_psn_around_its_24_bits() {
        assert_eq!(qp("RTS", 5).sent_since(&qp("RTS", 0xff_fffe)), Some(7));
    }

    #[test]
    fn neither_a_retry_nor_connecting_is_progress() {
        assert_eq!(qp("RTS", 90).sent_since(&qp("RTS", 100)), Some(0));
        assert_eq!(qp("RTS", 4000).sent_since(&qp("RTR", 0)), None);
        assert_eq!(qp("RTS", 4000).sent_since(&qp("INIT", 0)), None);
    }
}
