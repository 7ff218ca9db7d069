// SPDX-License-Identifier: GPL-2.0

//! What drivers' named attributes say about queues and memory. Any user may read those.

use rdmascope_internal::analysis::progress;
use rdmascope_internal::drivers::{self, rxe::Rxe, Basis, Driver};
use rdmascope_internal::model as current;
pub use rdmascope_internal::model::Fill;

use crate::convert::Released;
use crate::model::{Cq, Device, Mr, Qp, Srq};

impl Qp {
    fn facts(&self) -> current::QpFacts {
        drivers::qp_facts(
            &Rxe,
            &drivers::Driver::quirks(&Rxe),
            &self.current(),
            Basis::Lists,
        )
    }

    /// Its send queue.
    pub fn send_fill(&self) -> Option<Fill> {
        self.facts().send_queue.fill
    }

    /// Its receive queue. A QP on an SRQ has none.
    pub fn receive_fill(&self) -> Option<Fill> {
        self.facts().receive_queue.fill
    }

    /// The memory that its rings take.
    pub fn ring_bytes(&self) -> Option<u64> {
        self.facts().ring_bytes
    }

    /// The ids of the CQs that it completes into.
    pub fn cqs(&self) -> impl Iterator<Item = u32> + '_ {
        let facts = self.facts();
        facts.send_cq.into_iter().chain(facts.receive_cq)
    }

    /// Packets sent since `earlier`. Where the driver tells, only those that were acknowledged.
    pub fn sent_since(&self, earlier: &Qp) -> Option<u32> {
        progress::packets_sent(
            (&earlier.current(), &earlier.facts()),
            (&self.current(), &self.facts()),
        )
    }

    /// Packets received in sequence since `earlier`.
    pub fn received_since(&self, earlier: &Qp) -> Option<u32> {
        progress::packets_received(
            (&earlier.current(), &earlier.facts()),
            (&self.current(), &self.facts()),
        )
    }
}

impl Cq {
    /// Its completions that have not been polled.
    pub fn fill(&self) -> Option<Fill> {
        Rxe.cq(&self.current(), Basis::Lists).queue.fill
    }

    /// The memory that its ring takes.
    pub fn ring_bytes(&self) -> Option<u64> {
        Rxe.cq(&self.current(), Basis::Lists).ring_bytes
    }

    /// Completions lost because it was full.
    pub fn overruns(&self) -> Option<u64> {
        Rxe.cq(&self.current(), Basis::Lists).overruns
    }
}

impl Srq {
    /// Its posted receives.
    pub fn fill(&self) -> Option<Fill> {
        Rxe.srq(&self.current(), Basis::Lists).queue.fill
    }

    /// The memory that its ring takes.
    pub fn ring_bytes(&self) -> Option<u64> {
        Rxe.srq(&self.current(), Basis::Lists).ring_bytes
    }
}

impl Mr {
    /// Whether it is paged in as it is used, and so pins nothing.
    pub fn is_on_demand(&self, device: &Device) -> Option<bool> {
        let device = current::Device {
            driver: device.driver.clone(),
            ..Default::default()
        };
        drivers::of(&device).mr(&self.current()).on_demand
    }

    /// The bytes that it pins, in whole pages.
    pub fn pinned_bytes(&self) -> Option<u64> {
        Rxe.mr(&self.current()).pinned_bytes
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
