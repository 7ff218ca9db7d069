// SPDX-License-Identifier: GPL-2.0

//! Soft RoCE, whose details `rdma_rxe_info` gives.

mod attributes;
pub mod listing;
pub mod outline;
mod record;

use super::{Basis, Driver};
use crate::model::{
    CompletionStatus, Cq, Device, Host, Mr, MrFacts, Obstacle, Qp, QpFacts, Quirks,
    SharedQueueFacts, Srq,
};
use crate::wire::Queue;

/// The driver's name.
pub const NAME: &str = "rxe";
/// The module that gives its details.
pub const MODULE: &str = "rdma_rxe_info";

/// The driver.
pub struct Rxe;

impl Driver for Rxe {
    fn drives(&self, device: &Device) -> bool {
        match &device.driver {
            Some(name) => name == NAME,
            // Without ib_uverbs, the name takes the sysfs of the device's network namespace.
            None => device.qps.first().is_some_and(attributes::are_rxes),
        }
    }

    fn quirks(&self) -> Quirks {
        Quirks {
            lists_every_qp: true,
            endless_retry_count: Some(7),
            times_out_during_rnr_wait: true,
            keeps_refused_posts: true,
            loops_back: true,
            fails_with_netdev: true,
            unsendable_status: Some(CompletionStatus::LocQpOpErr),
        }
    }

    fn obstacle(&self, host: &Host) -> Obstacle {
        match (host.has_module(MODULE), host.privileged) {
            (false, _) if host.lacks_module(MODULE) => Obstacle::ModuleNotInstalled(MODULE),
            (false, _) => Obstacle::ModuleNotLoaded(MODULE),
            (true, false) if host.in_user_namespace => Obstacle::UserNamespace,
            (true, false) => Obstacle::Privilege,
            (true, true) => Obstacle::QueryFailed,
        }
    }

    fn qp(&self, qp: &Qp, basis: Basis, facts: &mut QpFacts) {
        attributes::qp(&qp.driver, facts);
        if let Some(raw) = &qp.raw {
            facts.undecodable = record::qp(raw, basis, facts).err();
        }
    }

    fn cq(&self, cq: &Cq, basis: Basis) -> SharedQueueFacts {
        let mut facts = attributes::shared_queue(&cq.driver);
        if let (Some(raw), Basis::Records) = (&cq.raw, basis) {
            facts.undecodable = record::shared_queue(raw, Queue::CQ, &mut facts).err();
        }
        facts
    }

    fn srq(&self, srq: &Srq, basis: Basis) -> SharedQueueFacts {
        let mut facts = attributes::shared_queue(&srq.driver);
        if let (Some(raw), Basis::Records) = (&srq.raw, basis) {
            facts.undecodable = record::shared_queue(raw, Queue::SRQ, &mut facts).err();
        }
        facts
    }

    fn mr(&self, mr: &Mr) -> MrFacts {
        attributes::mr(&mr.driver)
    }
}
