// SPDX-License-Identifier: GPL-2.0

//! QPs in error.

use crate::analysis::why::evidence::Evidence;
use crate::analysis::why::{Cause, Observation};
use crate::model::{CompletionStatus as Status, FirstError, QpView, ResponderFault as Fault};

pub const QP_ERROR: Cause = Cause {
    id: "qp-error",
    family: "failed",
    of_many: "are in error",
    before_peer: ", on connections with",
    explanation: "A QP is in error. The evidence is its first error, with the work request and \
        the time, even if the program saw only flush errors. Where the driver does not give \
        that, it is only likely: the owner may have closed the QP.",
    scenarios: &["bad-lkey", "bad-rkey"],
};

pub fn with<'a>(qp: QpView<'a>, error: &'a FirstError) -> Observation<'a> {
    Observation::new(&QP_ERROR, qp, format!("has failed with {}", error.status))
        .with(Evidence::FirstError(error))
        .remedy(remedy(error))
}

pub fn with_its_link<'a>(qp: QpView<'a>, error: &FirstError) -> Observation<'a> {
    Observation::new(&QP_ERROR, qp, "failed when its network device went down")
        .with(error.time_ns.map(|time_ns| Evidence::FailedAt { time_ns }))
        .remedy("reconnect, once the link is up")
}

/// For when a closed QP is the reason that another gets no answer.
pub fn closed(qp: QpView) -> Observation {
    Observation::new(&QP_ERROR, qp, "was moved to ERR by its owner")
        .with(Evidence::NoErrorOfItsOwn)
        .remedy("have its peer stop sending, or disconnect too, before this end closes")
}

/// For when no more than a status is known.
pub fn unexplained(qp: QpView) -> Observation {
    let error = qp.now.first_error.as_deref();
    Observation::new(&QP_ERROR, qp, "is in error")
        .only_likely_if(qp.now.has_failed.is_none())
        .with(error.map_or(Evidence::ErrorUnknown, Evidence::FirstError))
        .remedy("look for its first completion that is not a flush error, and in dmesg")
}

fn remedy(error: &FirstError) -> &'static str {
    match (error.fault, error.status) {
        (Some(Fault::RkeyViolation), _) | (_, Status::RemAccessErr) => {
            "check the request's rkey, address and length against the responder's MR, and that \
             MR's access flags and PD (`rdmascope raw mr` shows them)"
        }
        (Some(Fault::BadLength), _) => {
            "post receives as large as the peer's largest message, and give both ends one path_mtu"
        }
        (Some(Fault::BadReceiveWqe), _) | (_, Status::RemOpErr) => {
            "check the lkey, address and length of the posted receive, and that its MR allows \
             local writes"
        }
        (Some(Fault::MisalignedAtomic), _) => "align the target of an atomic to 8 bytes",
        (Some(Fault::InvalidateFailed), _) => "check the key that the peer asked to invalidate",
        (None, Status::RemInvReqErr) => {
            "the peer refused the request: check its QP's access flags, max_dest_rd_atomic and \
             path MTU and the size of its receives, or add its snapshot with --from"
        }
        (_, Status::LocProtErr) => {
            "check that the request's buffers lie inside the MRs that its lkeys name, and for a \
             read that those allow local writes"
        }
        (_, Status::LocQpOpErr) => {
            "check the request's lkey (it must name an MR of the QP's PD), that its opcode suits \
             this type of QP, and that the route to the peer takes packets of this size"
        }
        _ => "put that first error right and reconnect; the flush errors after it say nothing more",
    }
}
