// SPDX-License-Identifier: GPL-2.0

//! QPs in error.

use crate::analysis::why::evidence::{failed_check, missing_flags, Evidence};
use crate::analysis::why::{Cause, Observation};
use crate::model::{
    CompletionStatus as Status, FirstError, MemoryCheck, QpState, QpView, RefusedAccess,
    ResponderFault as Fault,
};

pub const QP_ERROR: Cause = Cause {
    id: "qp-error",
    family: "failed",
    of_many: "are in error",
    before_peer: ", on connections with",
    explanation: "A QP is in error. The evidence is its first error, with the work request and \
        the time, even if the program saw only flush errors. For an access to memory it has the \
        key, the range and the MR as they were, and the check that failed. Where the driver gives \
        no first error, it is only likely: the owner may have closed the QP.",
    scenarios: &["bad-lkey", "bad-rkey"],
};

pub fn with<'a>(qp: QpView<'a>, error: &'a FirstError) -> Observation<'a> {
    let mut predicate = format!("has failed with {}", error.status);
    predicate.extend(
        error
            .access
            .map(|access| format!(": {}", failed_check(&access))),
    );
    let observation = Observation::new(&QP_ERROR, qp, predicate)
        .with(Evidence::FirstError(error))
        .with(error.access.as_ref().map(Evidence::Refused));
    match &error.access {
        Some(access) => observation.remedy(memory_remedy(access)),
        None => observation.remedy(remedy(error)),
    }
}

/// `sent` is the first error of its peer.
pub fn too_long<'a>(
    qp: QpView<'a>,
    error: &'a FirstError,
    sent: &FirstError,
) -> Option<Observation<'a>> {
    let (message, room) = (sent.work.length?, error.work.length?);
    let is_of_receive = error.fault == Some(Fault::BadReceiveWqe) && error.access.is_none();
    (is_of_receive && sent.status == Status::RemOpErr && message > room).then(|| {
        let predicate = format!(
            "has failed with {}: a message of {message} bytes was longer than its receive of {room}",
            error.status
        );
        Observation::new(&QP_ERROR, qp, predicate)
            .with(Evidence::FirstError(error))
            .remedy("post receives as large as the peer's largest message")
    })
}

/// Stored histories have these words, and are matched against them.
pub const WITH_ITS_LINK: &str = "failed when its network device went down";

pub fn with_its_link<'a>(qp: QpView<'a>, error: &FirstError) -> Observation<'a> {
    Observation::new(&QP_ERROR, qp, WITH_ITS_LINK)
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
    if qp.state() == QpState::Sqe {
        return Observation::new(&QP_ERROR, qp, "stays in SQE, and sends nothing")
            .with(Evidence::SendsFailed)
            .remedy("look for the send that failed, then move the QP back to RTS or reconnect");
    }
    Observation::new(&QP_ERROR, qp, "is in error")
        .only_likely_if(qp.now.has_failed.is_none())
        .with(error.map_or(Evidence::ErrorUnknown, Evidence::FirstError))
        .remedy("look for its first completion that is not a flush error, and in dmesg")
}

fn memory_remedy(access: &RefusedAccess) -> String {
    let text = match (access.check, access.remote) {
        (MemoryCheck::UnknownKey | MemoryCheck::StaleKey, true) => {
            "keep an MR until the peer has finished with its rkey, and check how the key is sent \
             to the peer, byte order included"
        }
        (MemoryCheck::UnknownKey | MemoryCheck::StaleKey, false) => {
            "keep an MR until the work requests that use it have completed, and give each SGE its \
             MR's lkey"
        }
        (MemoryCheck::OtherPd, _) => "register the memory in the PD that the QP was created in",
        (MemoryCheck::OtherQp, _) => "use a type 2 window only through the QP that bound it",
        (MemoryCheck::MissingAccess, _) => {
            let flags = missing_flags(access).map_or("that flag".into(), |it| it.to_string());
            return format!("register the memory, or bind the window, with {flags}");
        }
        (MemoryCheck::OutOfRange, true) => {
            "correct remote_addr or the length in the peer, or register the whole buffer; \
             remote_addr is an address, and an offset only in a zero-based MR"
        }
        (MemoryCheck::OutOfRange, false) => {
            "correct the SGE's address or length, or register the whole buffer"
        }
        (MemoryCheck::PageFault, _) => "keep that range mapped, and writable if it is written to",
    };
    text.into()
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
