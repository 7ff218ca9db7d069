// SPDX-License-Identifier: GPL-2.0

//! QPs in error, and owners of connections that exit with one.

use std::num::NonZeroU64;

use super::base::*;
use crate::model::*;
use crate::text::{span, time};
use crate::world::counters::{self, Count};
use crate::world::progress::lead_over;
use crate::world::timeline::{Connection, Occurrence, OwnerLife, Site};

family! {
    "failed": examine, explain;

    /// A QP is in error. The evidence is its first error, with the work request and the time, even
    /// if the program saw only flush errors. For an access to memory it has the key, the range and
    /// the MR as they were, and the check that failed. Where the driver gives no first error, it is
    /// only likely: the owner may have closed the QP.
    QP_ERROR = Finding("qp-error", "are in error", needs: &[Check::ERRORS], tags: &[Tag::InError],
        scenarios: &["bad-lkey", "bad-rkey"]);

    /// A warning. A process exited with an error while it had connections or just after, or it
    /// crashed after it had made QPs, and no other cause is known. The error may have nothing to do
    /// with RDMA.
    FAILED_EXIT = Recorded("failed-exit", "exited with an error", tags: &[Tag::Precursor]);
}

type Status = CompletionStatus;

fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    match part {
        Part::Qp(qp) => cx.check(Check::ERRORS, qp, check(cx, qp)),
        Part::Raised(on, name, qpn) => raised(cx, on, name, qpn),
        Part::Timeline => {
            for (on, qpn, index, work) in &cx.timeline.failed_work {
                found_in_ring(cx, on, on.object(ObjectKind::Qp, *qpn), *index, *work);
            }
            for Occurrence { site, life, at } in &cx.timeline.bad_exits {
                let crash = life
                    .own_failure()
                    .filter(|it| matches!(it.1, Ending::Signal(_)));
                let crash = crash.filter(|_| *at >= cx.timeline.since_ns);
                cx.observe(crash.map(|(at, ending)| failed_exit(site, life, at, ending)));
            }
        }
        Part::BadExit(connection) => cx.observe(exited(cx, connection)),
        _ => {}
    }
}

fn explain<'a>(cx: &Inquiry<'a>, question: Question<'_, 'a>) -> Option<Observation<'a>> {
    match question {
        Question::Failure(qp) => failure(cx, qp).or_else(|| closed(qp)),
        Question::LikelyFailure(qp) => Some(likely_failure(cx, qp)),
        Question::Sign(
            it,
            &FailureSign {
                kind: SignKind::InError,
                at,
            },
        ) => Some(
            Observation::new(&QP_ERROR, it.named(), "was in error")
                .with(say!(
                    "a sample found it in ERR, and its owner had not put it there"
                ))
                .with(exit_after(&it.life, at)),
        ),
        _ => None,
    }
}

/// A QP that its owner put in ERR is let pass, since that is how every connection ends.
fn check<'a>(cx: &Inquiry<'a>, qp: QpView<'a>) -> Answer<'a> {
    if qp.state() == QpState::Sqe && !qp.counts_its_retries() {
        return Ok(qp.steady().map(|_| likely_failure(cx, qp)));
    }
    // A GSI QP is checked with its port.
    if qp.state() != QpState::Err || qp.object.qp_type == QpType::Gsi {
        return Ok(None);
    }
    if cx.first_error(qp).is_some() {
        return Ok(failure(cx, qp));
    }
    match qp.now.has_failed {
        Some(false) => Ok(None),
        None if cx.is_disconnected(qp) || cx.was_rejected(qp) => Ok(None),
        // iWARP's clean close leaves the QP in ERR, and its rdma_cm id connected.
        None if qp.device.now.device.is_iwarp() || was_closed_at_rest(cx, qp) => {
            Err(Fact::FirstError)
        }
        _ if qp.steady().is_some() => Ok(Some(likely_failure(cx, qp))),
        // It may be on its way to being destroyed.
        _ => Err(Fact::FirstError),
    }
}

/// Whether both ends are in ERR, and each has taken all that the other sent.
fn was_closed_at_rest<'a>(cx: &Inquiry<'a>, qp: QpView<'a>) -> bool {
    cx.peers.partner_of(qp).is_some_and(|peer| {
        peer.state() == QpState::Err
            && (lead_over(qp, peer), lead_over(peer, qp)) == (Some(0), Some(0))
    })
}

/// Nothing, unless the origin of the first error of `qp`, which is in ERR, is known.
fn failure<'a>(cx: &Inquiry<'a>, qp: QpView<'a>) -> Option<Observation<'a>> {
    if qp.object.qp_type == QpType::Gsi {
        return cx.outage_under(qp);
    }
    let error = cx.first_error(qp)?;
    Some(match error.origin? {
        ErrorOrigin::Requester => as_requester(cx, qp, error)?,
        ErrorOrigin::Responder => as_responder(cx, qp, error),
        ErrorOrigin::Link => {
            let mut seen =
                Observation::new(&QP_ERROR, qp, "failed when its network device went down")
                    .with(error.time_ns.map(|at| say!("that was at {}", time(at))))
                    .remedy("reconnect, once the link is up");
            seen.with_link = true;
            seen.because(cx.outage_under(qp))
        }
    })
}

/// Whether it is the status of a request that the peer refused.
fn is_remote(status: Status) -> bool {
    matches!(
        status,
        Status::RemInvReqErr | Status::RemAccessErr | Status::RemOpErr
    )
}

fn as_requester<'a>(
    cx: &Inquiry<'a>,
    qp: QpView<'a>,
    error: FirstError,
) -> Option<Observation<'a>> {
    let mut seen = failed_with(qp, error);
    let cause = match error.status {
        Status::RetryExcErr => return cx.ask(Question::GaveUp(qp)),
        Status::RnrRetryExcErr => {
            let none_given = qp.now.requester.rnr_retries.is_some_and(|it| it.limit == 0);
            let from_peer = say!(
                "its rnr_retry is 0, which came from its peer: rdma_cm takes it from \
                 rnr_retry_count in the other side's conn_param, where 7 means for ever"
            );
            seen = seen.with_if(none_given && cx.cm_id_of(qp).is_some(), from_peer);
            cx.ask(Question::FoundNoReceive(qp))
        }
        _ if error.access.is_some() => None,
        status if is_remote(status) => cx.peers.peer_of(qp).and_then(|peer| {
            let refusal = cx.first_error(peer)?;
            (refusal.origin? == ErrorOrigin::Responder).then(|| as_responder(cx, peer, refusal))
        }),
        status if qp.device.quirks.unsendable_status == Some(status) => cx
            .ask(Question::CutOff(qp))
            .or_else(|| cx.ask(Question::PacketSize(qp, error.work.length))),
        _ => None,
    };
    Some(seen.because(cause))
}

fn as_responder<'a>(cx: &Inquiry<'a>, qp: QpView<'a>, error: FirstError) -> Observation<'a> {
    let cause = match error.fault {
        Some(ResponderFault::CqOverflow) => {
            qp.receive_cq().and_then(|cq| cx.ask(Question::Overrun(cq)))
        }
        _ => cx.ask(Question::Refusal(qp, &error)),
    };
    let sent = cx
        .peers
        .peer_of(qp)
        .and_then(|peer| peer.now.first_error.as_deref());
    let too_long = sent.and_then(|sent| too_long(qp, error, sent));
    // It is ambiguous whether the flag or the limit was left out.
    let may_take_no_reads = qp.device.quirks.hides_no_reads
        && error.fault.is_none()
        && matches!(
            error.request,
            Some(RemoteOperation::RdmaRead | RemoteOperation::Atomic)
        );
    let either = say!("its access flags forbid that, or it was given a max_dest_rd_atomic of 0, which this driver does not tell apart");
    too_long
        .unwrap_or_else(|| failed_with(qp, error))
        .with_if(
            may_take_no_reads && qp.now.responder.max_dest_rd_atomic == Some(1),
            either,
        )
        .because(cause)
}

/// Judges a QP in ERR or SQE whose first error is not known.
fn likely_failure<'a>(cx: &Inquiry<'a>, qp: QpView<'a>) -> Observation<'a> {
    let outside = cx.outage_under(qp).or_else(|| {
        let mut cqs = qp.cqs().filter_map(|id| qp.device.find::<Cq>(id));
        cqs.find_map(|cq| cx.ask(Question::Overrun(cq)))
    });
    let is_open = outside.is_none() && qp.state() == QpState::Err && qp.now.has_failed.is_none();
    match is_open.then(|| guess(cx, qp)).flatten() {
        Some(guess) => guess.all_only_likely(),
        None => unexplained(qp).because(outside),
    }
}

fn guess<'a>(cx: &Inquiry<'a>, qp: QpView<'a>) -> Option<Observation<'a>> {
    let peer = cx.peers.partner_of(qp);
    let is_ahead = |a, b| lead_over(a, b).is_some_and(|lead| lead > 0);
    if let Some(peer) = peer.filter(|peer| peer.state() == QpState::Err) {
        return match (is_ahead(qp, peer), is_ahead(peer, qp)) {
            (false, true) => Some(refusal(cx, qp, peer)),
            (true, false) => Some(
                cx.with_lead(qp, unexplained(qp))
                    .because(refusal(cx, peer, qp)),
            ),
            _ => out_of_retries(cx, qp),
        };
    }
    if let Some(narrow) = cx.ask(Question::PacketSize(qp, None)) {
        return Some(unexplained(qp).because(narrow));
    }
    // A QP whose peer has all that it sent was waiting for nothing.
    peer.is_none_or(|peer| is_ahead(qp, peer))
        .then(|| out_of_retries(cx, qp))?
}

/// Both are in ERR, and `responder` has not executed what `requester` sent.
fn refusal<'a>(cx: &Inquiry<'a>, responder: QpView<'a>, requester: QpView<'a>) -> Observation<'a> {
    let takes_no_reads = responder.now.responder.max_dest_rd_atomic == Some(0);
    unexplained(responder)
        .with(access_flags(responder))
        .with_if(
            takes_no_reads,
            say!("its max_dest_rd_atomic is 0, so it would refuse a read"),
        )
        .because(cx.ask(Question::Segmentation(responder, requester, None)))
}

/// Nothing, unless running out of retries is the one kind of failure that fits both the QP's
/// limits and what its port has ever counted.
fn out_of_retries<'a>(cx: &Inquiry<'a>, qp: QpView<'a>) -> Option<Observation<'a>> {
    let gave_up = cx.ask(Question::GaveUp(qp))?;
    let has_cause = gave_up.edge.is_some();
    let (port, requester) = (qp.object.port?, &qp.now.requester);
    let ever = |event| counters::of(qp.device, port, event).filter(|count| count.total > 0);
    let [retry_cnt, rnr_retry] =
        [requester.retries, requester.rnr_retries].map(|it| Some(it?.limit));
    let is_endless = retry_cnt.is_some() && retry_cnt == qp.device.quirks.endless_retry_count;
    let timed_out = ever(PortEvent::GaveUp).filter(|_| !is_endless && requester.timeout != Some(0));
    let refused =
        ever(PortEvent::GaveUpOnRnr).filter(|_| rnr_retry != Some(ENDLESS_RNR_RETRY) && !has_cause);
    // A peer that refuses a request fails too, so one in view that works has not.
    let peer = cx.peers.partner_of(qp);
    let denied = ever(PortEvent::Refused)
        .filter(|_| !has_cause && !peer.is_some_and(|it| it.is_connected()));

    let total = |Count { name, total, .. }: Count<'a>| {
        say!("its port's {name} is {total}, for all QPs since the device was added")
    };
    let limits = retry_cnt.zip(rnr_retry);
    let limits =
        limits.map(|(count, rnr)| say!("its retry_cnt is {count}, and its rnr_retry {rnr}"));
    let with_limits = |seen, count| cx.with_lead(qp, seen).with(total(count)).with(limits);
    // With no peer to agree, a count that older failures have added to proves nothing of this one.
    let fits = |count: Count| {
        let is_recent = count.total <= cx.inference.failed_on(qp.device, port);
        qp.object.qp_type == QpType::Rc && (is_recent || peer.is_some() || has_cause)
    };
    match (timed_out, refused, denied) {
        (Some(count), None, None) if fits(count) => Some(with_limits(gave_up, count)),
        (None, Some(count), None) if fits(count) => {
            let lack = cx.ask(Question::FoundNoReceive(qp))?.with(total(count));
            Some(with_limits(unexplained(qp), count).because(lack))
        }
        _ => None,
    }
}

fn raised(cx: &Inquiry, on: &Occurrence, name: AsyncEvent, qpn: u32) {
    let (predicate, remedy) = match name {
        AsyncEvent::QpFatal => ("had a fatal error", "look at its CQs, and in dmesg"),
        AsyncEvent::QpReqErr => (
            "refused a request of its peer as invalid",
            "check its access flags, its max_dest_rd_atomic and the size of its receives",
        ),
        AsyncEvent::QpAccessErr => (
            "refused its peer access to memory",
            "check the peer's rkey, address and length against the MR, and its access flags",
        ),
        _ => return,
    };
    cx.observe_raised(name, on.object(ObjectKind::Qp, qpn), |qp| {
        let earlier = cx.finding_about_owner(qp.clone()).map(|it| it.root);
        let overrun = earlier.filter(|it| name == AsyncEvent::QpFatal && it.cause.is(Tag::Overrun));
        let mut seen = Observation::new(&QP_ERROR, qp, predicate);
        seen.refused_ns = NonZeroU64::new(on.at).filter(|_| name != AsyncEvent::QpFatal);
        seen.at(on.at).remedy(remedy).because(overrun)
    });
}

/// Programs that end well also leave failures behind, of last sends to peers that had finished.
fn found_in_ring(cx: &Inquiry, on: &Occurrence, qp: Named, index: u16, work: FailedWork) {
    if cx.finding_about(qp.clone()).is_some() {
        return;
    }
    let gave_up = (work.status == Status::RetryExcErr).then_some(Question::RanOutOfRetries(&qp));
    let seen = gave_up.and_then(|it| cx.ask(it)).unwrap_or_else(|| {
        Observation::new(
            &QP_ERROR,
            qp.clone(),
            format!("failed with {}", work.status),
        )
        .remedy(remedy(None, work.status))
    });
    let seen = seen
        .at(on.at)
        .warning(on.life.bad_end().is_none())
        .with(say!("{}", failed_work(&work, index)))
        .with(exit_after(&on.life, on.at));
    match on.life.has_succeeded() {
        true => cx.excuse(seen),
        false => cx.observe(seen),
    }
}

/// What to say of a connection whose owner ended badly, if neither a peer nor a link is why.
fn exited<'a>(cx: &Inquiry<'a>, it: &Connection) -> Option<Observation<'a>> {
    let sign = cx.failure_sign(it, it.made)?;
    if sign.at < cx.timeline.since_ns || cx.finding_about_owner(it.named()).is_some() {
        return None;
    }
    let on_rnr = cx
        .timeline
        .ports
        .retries(&it.site, PortEvent::GaveUpOnRnr, it.made, it.until());
    Some(match (&sign.kind, on_rnr) {
        (SignKind::GaveUp(_), _) => {
            let address = it.dgid.map(|gid| format!(" at {}", gid.to_canonical()));
            let (qpn, address) = (it.peer_qpn, address.unwrap_or_default());
            cx.observation_of(it, &sign)?
                .with(say!("it was connected to QP {qpn}{address}"))
                .remedy("see what became of that peer: add its host's history with --history")
        }
        (_, Some(retries)) => {
            let at = sign.at.min(it.until());
            let seen = Observation::new(&QP_ERROR, it.named(), "ran out of RNR retries");
            let lack = cx.ask(Question::CountedRnr(it, retries))?.at(at);
            seen.at(at)
                .with(exit_after(&it.life, sign.at))
                .because(lack)
                .all_only_likely()
        }
        (&SignKind::Exited(ending), None) if !it.is_loop() => {
            failed_exit(&it.site, &it.life, sign.at, ending)
        }
        _ => return None,
    })
}

fn failed_exit<'a>(site: &Site, life: &OwnerLife, at: u64, ending: Ending) -> Observation<'a> {
    let predicate = say!("{ending}, and nothing that was recorded says why");
    let still = life.still_ns().map(span);
    Observation::new(&FAILED_EXIT, site.owner(life), predicate)
        .at(at)
        .warning(true)
        .with(say!(
            "it had QPs, and a work request that fails leaves no event"
        ))
        .with(still.map(|it| {
            say!(
                "its connections had stood still for {it} or more, so it may have given up waiting"
            )
        }))
        .remedy("look in its log for the first completion that is not a flush error")
}

fn failed_with(qp: QpView<'_>, error: FirstError) -> Observation<'_> {
    let mut predicate = format!("has failed with {}", error.status);
    predicate.extend(
        error
            .access
            .map(|access| format!(": {}", failed_check(&access))),
    );
    let mut observation = Observation::new(&QP_ERROR, qp, predicate)
        .with(say!("{}", first_error(&error)))
        .with(error.access.map(|it| say!("{}", refused_access(&it))));
    let has_refused = error.origin == Some(ErrorOrigin::Responder) || error.access.is_some();
    observation.refused_by_peer = !has_refused && is_remote(error.status);
    observation.refused_ns = error
        .time_ns
        .filter(|_| has_refused || observation.refused_by_peer)
        .and_then(NonZeroU64::new);
    match &error.access {
        Some(access) => observation.remedy(memory_remedy(access)),
        None => observation.remedy(remedy(error.fault, error.status)),
    }
}

/// `sent` is the first error of its peer.
fn too_long<'a>(qp: QpView<'a>, error: FirstError, sent: &FirstError) -> Option<Observation<'a>> {
    let (message, room) = (sent.work.length?, error.work.length?);
    let is_of_receive =
        error.fault == Some(ResponderFault::BadReceiveWqe) && error.access.is_none();
    (is_of_receive && sent.status == Status::RemOpErr && message > room).then(|| {
        let predicate = format!(
            "has failed with {}: a message of {message} bytes was longer than its receive of {room}",
            error.status
        );
        Observation::new(&QP_ERROR, qp, predicate)
            .with(say!("{}", first_error(&error)))
            .remedy("post receives as large as the peer's largest message")
    })
}

/// A QP that was closed can be the reason that another gets no answer.
fn closed(qp: QpView) -> Option<Observation> {
    (qp.now.has_failed == Some(false)).then(|| {
        Observation::new(&QP_ERROR, qp, "was moved to ERR by its owner")
            .with(say!(
                "it had no error of its own, and now drops every packet"
            ))
            .remedy("have its peer stop sending, or disconnect too, before this end closes")
    })
}

/// Says that a QP has failed, where no more than a status is known.
fn unexplained(qp: QpView) -> Observation {
    let error = qp.now.first_error.as_deref();
    if qp.state() == QpState::Sqe {
        return Observation::new(&QP_ERROR, qp, "stays in SQE, and sends nothing")
            .with(say!(
                "only an error leads there: of a send or, on iWARP, of the connection"
            ))
            .remedy("look for the send that failed, then move the QP back to RTS or reconnect");
    }
    Observation::new(&QP_ERROR, qp, "is in error")
        .only_likely_if(qp.now.has_failed.is_none())
        .with(match error {
            Some(error) => say!("{}", first_error(error)),
            None => say!("the driver does not say why; its owner may also have put it there"),
        })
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

fn remedy(fault: Option<ResponderFault>, status: Status) -> &'static str {
    match (fault, status) {
        (Some(ResponderFault::RkeyViolation), _) | (_, Status::RemAccessErr) => {
            "check the request's rkey, address and length against the responder's MR, and that \
             MR's access flags and PD (`rdmascope raw mr` shows them)"
        }
        (Some(ResponderFault::BadLength), _) => {
            "post receives as large as the peer's largest message, and give both ends one path_mtu"
        }
        (Some(ResponderFault::BadReceiveWqe), _) | (_, Status::RemOpErr) => {
            "check the lkey, address and length of the posted receive, and that its MR allows \
             local writes"
        }
        (Some(ResponderFault::MisalignedAtomic), _) => "align the target of an atomic to 8 bytes",
        (Some(ResponderFault::InvalidateFailed), _) => {
            "check the key that the peer asked to invalidate"
        }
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

#[cfg(test)]
mod tests {
    use crate::diagnosis::{scene::*, story::*};

    /// For 64 bytes at `address`, of an MR with 4,096 at 0x1000.
    fn refused(check: MemoryCheck, address: u64, edit: fn(&mut RefusedAccess)) -> Outcome {
        let outcome = when(|s| {
            let mut access = RefusedAccess {
                check,
                remote: true,
                key: Some(0x2a7),
                address: Some(address),
                length: Some(64),
                needs: Some(AccessFlags(2)),
                pd: Some(3),
                region: Some(Region {
                    mr: Some(9),
                    is_window: false,
                    pd: Some(4),
                    address: Some(0x1000),
                    length: Some(4096),
                    access: Some(AccessFlags(5)),
                }),
            };
            edit(&mut access);
            s.a.fail(ErrorOrigin::Requester, CompletionStatus::RemAccessErr);
            s.b.fail(ErrorOrigin::Responder, CompletionStatus::RemAccessErr)
                .access = Some(access);
        });
        outcome.is(&["qp-error 6 > qp-error 5"])
    }

    #[test]
    fn each_check_has_its_words() {
        use MemoryCheck::*;

        refused(OutOfRange, 0x1fe0, |_| {})
            .says("the bytes run 32 bytes past the end of MR 9")
            .says(
                "asked for 64 bytes at 0x1fe0 with rkey 0x2a7; MR 9 then had 4096 bytes at 0x1000",
            );
        refused(OutOfRange, 0xff8, |_| {}).says("start 8 bytes before");
        refused(OutOfRange, u64::MAX, |_| {}).says("past the end of MR 9");
        refused(OtherPd, 0x1000, |it| it.remote = false)
            .says("lkey 0x2a7 names MR 9, of another PD (PD 4, not PD 3)");
        refused(MissingAccess, 0x1000, |_| {}).says("MR 9 lacks the access flag remote_write");
        refused(UnknownKey, 0x1000, |it| it.region = None).says("no MR has rkey 0x2a7");
    }

    #[test]
    fn without_keys_and_addresses_the_check_is_still_named() {
        refused(MemoryCheck::OutOfRange, 0, |it| {
            (it.key, it.address) = (None, None)
        })
        .says("do not lie inside MR 9");
    }

    #[test]
    fn a_failed_qp_has_given_up_only_if_no_other_failure_was_ever_counted() {
        let with = |counters: &'static [(&str, u64)]| {
            on_a_card(true, move |s| {
                s.part();
                s.a.qp.state = Some(QpState::Err);
                let totals = counters.iter().map(|&(name, total)| (name.into(), total));
                s.device.ports[0].counters.extend(totals);
            })
        };
        with(&[("gave_up", 1)]).is(&["retries-exhausted? 5"]);
        with(&[("gave_up", 2)]).is(&["qp-error? 5"]);
        with(&[("gave_up", 1), ("denied", 1)]).is(&["qp-error? 5"]);
        with(&[]).is(&["qp-error? 5"]);
    }

    #[test]
    fn two_ends_in_err_were_closed_if_nothing_was_left_between_them() {
        let with = |lead| {
            on_a_card(true, move |s| {
                (s.a.qp.state, s.b.qp.state) = (Some(QpState::Err), Some(QpState::Err));
                ahead(s, lead);
            })
        };
        with(0).is(&[]).says("2 QPs in ERR");
        with(1).is(&["qp-error? 6 > qp-error? 5"]);
    }

    #[test]
    fn an_exit_with_an_error_is_explained_by_the_counters_or_said_not_to_be() {
        let chains = |status, counts| {
            let mut story = Story::connected();
            story
                .ends(2, 4000, Ending::Status(status))
                .counts(2, 5000, counts)
                .chains()
        };
        assert_eq!(chains(1, PortEvent::GaveUp), "retries-exhausted?");
        assert_eq!(chains(1, PortEvent::GaveUpOnRnr), "no-receive? > qp-error?");
        assert_eq!(chains(1, PortEvent::Timeout), "(failed-exit)");
        assert_eq!(chains(0, PortEvent::GaveUp), "");
    }

    #[test]
    fn a_completion_that_was_found_at_the_end_counts_by_how_its_owner_ended() {
        let story = |status, ending: Option<Ending>| {
            let work = FailedWork {
                status,
                work: ProbedWork::default(),
                vendor_syndrome: Some(0x81),
            };
            let (mut story, qpn, index) = (Story::connected(), 2, 7);
            story.add(2, 4000, EventKind::WorkFailed { qpn, index, work });
            ending.map(|it| story.ends(2, 4001, it));
            story
        };
        let (silence, denial) = (
            CompletionStatus::RetryExcErr,
            CompletionStatus::RemAccessErr,
        );
        assert_eq!(story(silence, Some(FAILED)).chains(), "retries-exhausted");
        assert_eq!(story(denial, Some(FAILED)).chains(), "qp-error");
        assert_eq!(story(denial, None).chains(), "(qp-error)");
        assert_eq!(story(silence, Some(Ending::SUCCESS)).chains(), "");
    }

    #[test]
    fn asynchronous_errors_are_findings_and_other_events_are_not() {
        let chains = |names: &[AsyncEvent]| {
            let mut story = Story::default();
            for &name in names {
                story.add(1, 10, EventKind::Async { name, id: 5 });
            }
            story.chains()
        };
        assert_eq!(
            chains(&[AsyncEvent::CqErr, AsyncEvent::CqErr, AsyncEvent::QpFatal]),
            "cq-overrun? > qp-error"
        );
        assert_eq!(chains(&[AsyncEvent::DeviceFatal]), "device-failed");
        assert_eq!(
            chains(&[
                AsyncEvent::CommEst,
                AsyncEvent::QpLastWqeReached,
                AsyncEvent::SrqLimitReached
            ]),
            ""
        );
    }
}
