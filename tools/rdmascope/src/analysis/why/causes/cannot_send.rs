// SPDX-License-Identifier: GPL-2.0

//! Work that its QP does not start.

use crate::analysis::why::evidence::Evidence;
use crate::analysis::why::{Cause, Observation};
use crate::model::{QpState, QpView};

pub const NOT_RTS: Cause = Cause {
    id: "not-rts",
    family: "cannot-send",
    of_many: "are not in RTS, and have work to send",
    before_peer: " to",
    explanation: "Work sits on a QP that is not in RTS. Soft RoCE refuses a post before RTS, \
        but leaves it in the queue.",
    scenarios: &["not-rts", "drained"],
};

pub const NOT_STARTED: Cause = Cause {
    id: "not-started",
    family: "cannot-send",
    of_many: "have work that was never started",
    before_peer: " for",
    explanation: "Work that was posted before RTS is still in the queue, and nothing has woken \
        the driver since.",
    scenarios: &["not-started"],
};

pub const READ_LIMIT_ZERO: Cause = Cause {
    id: "read-limit-zero",
    family: "cannot-send",
    of_many: "meet a limit of 0 on reads and atomics",
    before_peer: ", on connections with",
    explanation: "A read or an atomic meets the requester's `max_rd_atomic`, or the \
        responder's `max_dest_rd_atomic`, of 0.",
    scenarios: &["read-limit-zero", "peer-read-limit-zero"],
};

pub const FENCE: Cause = Cause {
    id: "fence",
    family: "cannot-send",
    of_many: "hold a fenced request",
    before_peer: ", on connections with",
    explanation: "A fenced request waits for an earlier one that is stuck. Always a \
        consequence, under the cause of that stall.",
    scenarios: &["fence"],
};

pub fn not_rts(qp: QpView) -> Observation {
    const EARLY: &str = "move the QP to RTS before posting, and check what ibv_post_send returns";

    let state = qp.state();
    let remedy = match state {
        QpState::Sqd | QpState::Sqe => "move the QP back to RTS, then post again to wake it".into(),
        _ if qp.device.quirks.keeps_refused_posts => format!(
            "{EARLY}: {} refuses an early post but leaves it in the queue",
            qp.device.driver_name()
        ),
        _ => EARLY.into(),
    };
    Observation::new(&NOT_RTS, qp, format!("has work to send, but is in {state}"))
        .with(Evidence::backlog(qp))
        .remedy(remedy)
}

pub fn not_started(qp: QpView) -> Observation {
    let predicate = format!(
        "has work that {} was never told of",
        qp.device.driver_name()
    );
    Observation::new(&NOT_STARTED, qp, predicate)
        .with(Evidence::backlog(qp))
        .with(Evidence::AtRest)
        .remedy(
            "post only in RTS: what was posted before stays in the queue until the next post \
             wakes the driver",
        )
}

pub fn may_not_read(qp: QpView) -> Observation {
    Observation::new(&READ_LIMIT_ZERO, qp, "may not start a read or an atomic")
        .with(Evidence::ZeroLimit {
            attribute: "max_rd_atomic",
        })
        .with(Evidence::backlog(qp))
        .remedy("connect with max_rd_atomic (rdma_cm's initiator_depth) of at least 1")
}

pub fn takes_no_reads(qp: QpView) -> Observation {
    Observation::new(&READ_LIMIT_ZERO, qp, "takes no reads or atomics")
        .with(Evidence::ZeroLimit {
            attribute: "max_dest_rd_atomic",
        })
        .remedy("connect with max_dest_rd_atomic (rdma_cm's responder_resources) of at least 1")
}

pub fn fence(qp: QpView) -> Observation {
    Observation::new(&FENCE, qp, "holds a fenced request behind the stuck one")
        .with(qp.now.requester.fenced.as_deref().map(Evidence::Fenced))
}
