// SPDX-License-Identifier: GPL-2.0

//! Soft RoCE, whose details `rdma_rxe_info` gives.

mod fields;
pub mod listing;
pub mod outline;
mod past;
mod qp;
mod queues;
mod record;
#[cfg(test)]
mod tests;

use super::{Basis, Driver};
use crate::model::{
    Attributes, Bytes, CompletionStatus, Cq, Device, Host, Mr, MrFacts, ObjectKind, Obstacle,
    PortEvent as Event, Qp, QpFacts, Quirks, SharedQueueFacts, Srq,
};
use crate::wire::{self, Access, Queue};
use fields::Fields;

/// The driver's name.
pub const NAME: &str = "rxe";
/// The module that gives its details.
pub const MODULE: &str = "rdma_rxe_info";

pub struct Rxe;

impl Driver for Rxe {
    fn drives(&self, device: &Device) -> bool {
        match &device.driver {
            Some(name) => name == NAME,
            // Without ib_uverbs, the name takes the sysfs of the device's network namespace.
            None => device
                .qps
                .first()
                .is_some_and(|qp| qp.driver.get("rnr_naks_sent").is_some()),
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
            // It looks at the limit before each packet, and so can be one beyond 128.
            send_window: Some(129),
            header_room: Some(80),
            counters: &[
                (Event::NoReceive, "send_rnr_err"),
                (Event::RnrNak, "rcvd_rnr_err"),
                (Event::Timeout, "completer_retry_err"),
                // Linux 6.1 tries again, for ever, a packet that its netdev will not take.
                (Event::Timeout, "send_err"),
                (Event::GaveUp, "retry_exceeded_err"),
                (Event::GaveUpOnRnr, "retry_rnr_exceeded_err"),
                (Event::OutOfSequence, "out_of_seq_request"),
                (Event::SequenceNak, "rcvd_seq_err"),
                (Event::PacketSent, "sent_pkts"),
                (Event::PacketReceived, "rcvd_pkts"),
            ],
            ..Quirks::NONE
        }
    }

    fn reads_records(&self, kind: ObjectKind, basis: Basis) -> bool {
        basis == Basis::Records && kind != ObjectKind::Mr
    }

    fn record_suffices(&self, qp: &Qp) -> bool {
        qp.raw.as_ref().is_some_and(|raw| record::qp(raw).is_ok())
    }

    /// None is ever a key or an address of memory.
    fn reads_attribute(&self, _name: &str) -> bool {
        true
    }

    fn names_addresses(&self, host: &Host) -> bool {
        host.has_module(MODULE)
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
        // Without the module, the RDMA core's facts are all that there are.
        if qp.raw.is_none() && qp.driver.is_empty() {
            return;
        }
        let record = qp.raw.as_ref().map(|raw| record::qp(raw));
        let fields = match (&record, basis) {
            (Some(Ok(record)), Basis::Records) => *record,
            _ => Fields::Named(&qp.driver),
        };
        *facts = qp::facts(fields, facts);
        match record {
            Some(Err(reason)) => facts.undecodable = Some(reason),
            // An older module names no address.
            Some(Ok(record)) if basis == Basis::Lists && facts.path.source.is_none() => {
                let path = qp::path(record);
                (facts.path.source, facts.path.destination) = (path.source, path.destination);
                facts.path.source_index = path.source_index;
            }
            _ => {}
        }
    }

    fn cq(&self, cq: &Cq, basis: Basis) -> SharedQueueFacts {
        shared_queue(&cq.driver, cq.raw.as_ref(), Queue::CQ, basis)
    }

    fn srq(&self, srq: &Srq, basis: Basis) -> SharedQueueFacts {
        shared_queue(&srq.driver, srq.raw.as_ref(), Queue::SRQ, basis)
    }

    fn mr(&self, mr: &Mr) -> MrFacts {
        let fields = Fields::Named(&mr.driver).section::<wire::Mr>();
        let access = fields.number("access").map(Access);
        MrFacts {
            on_demand: access.map(|access| access.contains(Access::ON_DEMAND)),
            pinned_bytes: fields.number("pinned_bytes"),
        }
    }
}

fn shared_queue(
    named: &Attributes,
    raw: Option<&Bytes>,
    queue: Queue,
    basis: Basis,
) -> SharedQueueFacts {
    let raw = raw.filter(|_| basis == Basis::Records);
    match raw.map(|raw| record::shared_queue(raw, queue)).transpose() {
        Ok(record) => queues::shared(record.unwrap_or(Fields::Named(named)), queue),
        Err(reason) => SharedQueueFacts {
            undecodable: Some(reason),
            ..queues::shared(Fields::Named(named), queue)
        },
    }
}
