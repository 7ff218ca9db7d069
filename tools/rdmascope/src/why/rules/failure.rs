// SPDX-License-Identifier: GPL-2.0

//! QPs in error, explained by their first error.

use std::collections::HashSet;
use std::time::{Duration, UNIX_EPOCH};

use super::{answer, completion, device, mtu, receive, send};
use crate::model::{self, CmState, DriverAttrs};
use crate::text::plural;
use crate::why::end::{describe_work, End};
use crate::why::finding::Chain;
use crate::why::scene::{Scene, Site};
use crate::why::{Cause, Observation, SubjectKind};
use crate::wire::{Cause as Check, FirstError, QpState, QpType, Request, Side, Status};

/// Nothing for a QP that its owner moved to ERR, which is how every connection ends.
pub(super) fn failed(scene: &Scene, end: &End) -> Option<Chain> {
    if end.state() != QpState::ERR {
        return None;
    }
    if end.now.qp.qp_type == QpType::GSI {
        return device::outage_under(end);
    }
    let error = end.now.error?;
    Some(match error.side {
        Side::REQUESTER => as_requester(scene, end, &error),
        Side::RESPONDER => as_responder(scene, end, &error),
        Side::NETDEV => end
            .observe(Cause::QpError, "failed when its network device went down")
            .fact(format!("that was at {}", time(&error)))
            .remedy("reconnect, once the link is up")
            .because(device::outage_under(end)),
        _ => in_error(end, &error).root(),
    })
}

/// For when a closed QP is the reason that another gets no answer.
pub(super) fn closed(end: &End) -> Observation {
    end.observe(Cause::QpError, "was moved to ERR by its owner")
        .fact("it had no error of its own, and now drops every packet")
        .remedy("have its peer stop sending, or disconnect too, before this end closes")
}

fn time(error: &FirstError) -> String {
    let time = UNIX_EPOCH + Duration::from_nanos(error.time_ns);
    humantime::format_rfc3339_millis(time).to_string()
}

fn first_error(error: &FirstError) -> String {
    let work = |operation: &str| describe_work(operation, error.length, error.wr_id);
    let mut text = format!("its first error was {} at {}", error.status, time(error));
    if let Some(opcode) = error.opcode {
        text += &format!(", on {}", work(&opcode.to_string()));
    }
    if let (Some(request), Some(check)) = (error.request, error.cause) {
        text += &format!(", on the peer's {request} ({check})");
    }
    if error.request.is_some() && error.wr_id.is_some() {
        text += &format!(", into {}", work("RECV"));
    }
    text
}

fn in_error(end: &End, error: &FirstError) -> Observation {
    end.observe(
        Cause::QpError,
        format_args!("has failed with {}", error.status),
    )
    .fact(first_error(error))
    .remedy(remedy(error))
}

fn remedy(error: &FirstError) -> &'static str {
    match (error.cause, error.status) {
        (Some(Check::RKEY_VIOLATION), _) | (_, Status::REM_ACCESS_ERR) => {
            "check the request's rkey, address and length against the responder's MR, and that \
             MR's access flags and PD (`rdmascope raw mr` shows them)"
        }
        (Some(Check::LENGTH), _) => {
            "post receives as large as the peer's largest message, and give both ends one path_mtu"
        }
        (Some(Check::MALFORMED_WQE), _) | (_, Status::REM_OP_ERR) => {
            "check the lkey, address and length of the posted receive, and that its MR allows \
             local writes"
        }
        (Some(Check::MISALIGNED_ATOMIC), _) => "align the target of an atomic to 8 bytes",
        (Some(Check::INVALIDATE_RKEY), _) => "check the key that the peer asked to invalidate",
        (None, Status::REM_INV_REQ_ERR) => {
            "the peer refused the request: check its QP's access flags, max_dest_rd_atomic and \
             path MTU and the size of its receives, or add its snapshot with --from"
        }
        (_, Status::LOC_PROT_ERR) => {
            "check that the request's buffers lie inside the MRs that its lkeys name, and for a \
             read that those allow local writes"
        }
        (_, Status::LOC_QP_OP_ERR) => {
            "check the request's lkey (it must name an MR of the QP's PD), that its opcode suits \
             this type of QP, and that the route to the peer takes packets of this size"
        }
        _ => "put that first error right and reconnect; the flush errors after it say nothing more",
    }
}

fn as_requester(scene: &Scene, end: &End, error: &FirstError) -> Chain {
    let peer = scene.peer_of(end);
    let cause = match error.status {
        Status::RETRY_EXC_ERR => {
            let cause = answer::explain(scene, end, error.length)
                .or_else(|| receive::outlasted(end, peer?));
            return retries_exhausted(end, error).because(cause);
        }
        Status::RNR_RETRY_EXC_ERR => Some(receive::exhausted(scene, end)),
        Status::REM_INV_REQ_ERR | Status::REM_ACCESS_ERR | Status::REM_OP_ERR => {
            peer.and_then(|peer| {
                let refusal = peer.now.error.filter(|e| e.side == Side::RESPONDER)?;
                Some(as_responder(scene, peer, &refusal))
            })
        }
        // rxe's status for a packet that the network stack would not take.
        Status::LOC_QP_OP_ERR => device::port_down_under(end)
            .or_else(|| mtu::netdev(end, peer, error.length))
            .map(Observation::root),
        _ => None,
    };
    in_error(end, error).because(cause)
}

fn retries_exhausted(end: &End, error: &FirstError) -> Observation {
    let requester = &end.now.requester;
    end.observe(
        Cause::RetriesExhausted,
        format_args!("had no answer from {}, and gave up", end.target_text()),
    )
    .fact(first_error(error))
    .fact(format!(
        "it had {} of {}, and retry_cnt is {}",
        plural(requester.timeouts, "timeout"),
        send::ack_timeout(end),
        requester.retry_cnt
    ))
    .remedy(answer::REMEDY)
}

fn as_responder(scene: &Scene, end: &End, error: &FirstError) -> Chain {
    let cause = match error.cause {
        Some(Check::CQ_OVERFLOW) => completion::overrun(&end.site, end.now.qp.recv_cqn),
        Some(Check::UNSUPPORTED_OPCODE) => error.request.map(|request| forbids(end, request)),
        Some(Check::NO_RESOURCES) => Some(
            end.observe(Cause::ReadLimitZero, "takes no reads or atomics")
                .fact("its max_dest_rd_atomic is 0")
                .remedy(
                    "connect with max_dest_rd_atomic (rdma_cm's responder_resources) of at least 1",
                ),
        ),
        Some(Check::LENGTH) => scene.peer_of(end).and_then(|sender| {
            mtu::path(end, sender, sender.now.error.and_then(|error| error.length))
        }),
        _ => None,
    };
    in_error(end, error).because(cause.map(Observation::root))
}

fn forbids(end: &End, request: Request) -> Observation {
    let flag = match request {
        Request::RDMA_READ => "IBV_ACCESS_REMOTE_READ",
        Request::ATOMIC => "IBV_ACCESS_REMOTE_ATOMIC",
        Request::FLUSH => "IBV_ACCESS_FLUSH_GLOBAL or IBV_ACCESS_FLUSH_PERSISTENT",
        _ => "IBV_ACCESS_REMOTE_WRITE",
    };
    end.observe(
        Cause::AccessDenied,
        format_args!("does not allow its peer's {request}"),
    )
    .fact(format!("its access flags are {}", end.now.qp.access))
    .remedy(format!(
        "add {flag} to the QP's qp_access_flags: the MR's flags are not enough"
    ))
}

/// QPs that stay in ERR on another vendor's device, on a stock kernel, or seen without privilege.
pub(super) fn failed_without_record(scene: &Scene, site: &Site) -> Vec<Chain> {
    let ids = site.now.cm_ids.iter();
    let disconnected: HashSet<u32> = ids
        .filter(|id| id.state == CmState::Disconnect)
        .filter_map(|id| id.qpn)
        .collect();
    let in_err = |qp: &model::Qp| qp.state == model::QpState::Err;

    let qps = site.now.qps.iter();
    qps.filter(|qp| in_err(qp) && site.earlier(*qp).is_some_and(in_err))
        .filter(|qp| qp.qp_type != model::QpType::Gsi && scene.end(site, qp.id).is_none())
        .filter_map(|qp| {
            let evidence = named_error(&qp.driver, disconnected.contains(&qp.id))?;
            let subject = site.subject_of(SubjectKind::Qp, qp);
            let observation = Observation::new(Cause::QpError, subject, "is in error")
                .fact(evidence)
                .remedy("look for its first completion that is not a flush error, and in dmesg");
            Some(observation.because(qp.port.and_then(|port| device::outage(site, port))))
        })
        .collect()
}

/// What is known of a QP's error from its named attributes, unless it has merely been closed.
fn named_error(attributes: &DriverAttrs, disconnected: bool) -> Option<String> {
    if let Some(status) = attributes.get("first_error_status") {
        return Some(format!("its first error was {status}"));
    }
    // Only `rdma_rxe_info` gives this attribute, and it would have given the error.
    let would_know = attributes.get("rnr_naks_sent").is_some();
    (!would_know && !disconnected)
        .then(|| "the driver does not say why; its owner may also have put it there".into())
}
