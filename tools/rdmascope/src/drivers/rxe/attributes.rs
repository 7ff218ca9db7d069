// SPDX-License-Identifier: GPL-2.0

//! Facts from rxe's named attributes, which any user may read.

use crate::model::{
    AttributeValue, Attributes, CompletionStatus, Fill, FirstError, MrFacts, Qp, QpFacts,
    SharedQueueFacts, WorkRequest,
};
use crate::wire::Access;

/// Whether `qp` has the attributes of `rdma_rxe_info`.
pub fn are_rxes(qp: &Qp) -> bool {
    qp.driver.get("rnr_naks_sent").is_some()
}

fn fill(attributes: &Attributes, depth: &str, capacity: &str) -> Option<Fill> {
    Some(Fill {
        depth: attributes.number(depth)?,
        capacity: attributes.number(capacity)?,
    })
}

pub fn qp(attributes: &Attributes, facts: &mut QpFacts) {
    facts.send_queue.fill = fill(attributes, "sq_depth", "sq_capacity");
    facts.receive_queue.fill = fill(attributes, "rq_depth", "rq_capacity");
    facts.send_cq = attributes.number("send_cqn");
    facts.receive_cq = attributes.number("recv_cqn");
    facts.requester.unacked_psn = attributes.number("unacked_psn");
    let receive_bytes = attributes.number("rq_ring_bytes").unwrap_or(0);
    let send_bytes = attributes.number::<u64>("sq_ring_bytes");
    facts.ring_bytes = send_bytes.map(|bytes| bytes.saturating_add(receive_bytes));

    let status = attributes.get("first_error_status");
    // The module that gives the counter would have given the error.
    let would_know = status.or(attributes.get("rnr_naks_sent"));
    facts.has_failed = would_know.map(|_| status.is_some());
    if let Some(AttributeValue::Text(name)) = status {
        facts.first_error = CompletionStatus::from_name(name).map(|status| {
            Box::new(FirstError {
                status,
                origin: None,
                time_ns: None,
                work: WorkRequest::default(),
                request: None,
                fault: None,
                access: None,
            })
        });
    }
}

pub fn shared_queue(attributes: &Attributes) -> SharedQueueFacts {
    let mut facts = SharedQueueFacts {
        ring_bytes: attributes.number("ring_bytes"),
        overruns: attributes.number("overruns"),
        ..SharedQueueFacts::default()
    };
    facts.queue.fill = fill(attributes, "depth", "capacity");
    facts
}

pub fn mr(attributes: &Attributes) -> MrFacts {
    let access = attributes.number("access").map(Access);
    MrFacts {
        on_demand: access.map(|access| access.contains(Access::ON_DEMAND)),
        pinned_bytes: attributes.number("pinned_bytes"),
    }
}
