// SPDX-License-Identifier: GPL-2.0

//! Messages that are dropped with no word to either program.

use super::base::*;
use crate::model::*;
use crate::text::plural;

family! {
    "drops": examine;

    /// Datagrams have another Q_Key than the QP that they are sent to. The sender's completions say
    /// that all is well.
    WRONG_QKEY = Warning("wrong-qkey", "drop datagrams that have another Q_Key",
        before_peer: " from", needs: &[Check::DROPS]);

    /// A UD or UC message is longer than the receive that is posted for it. A datagram's receive
    /// also takes the 40 bytes of a GRH.
    RECEIVE_TOO_SMALL = Warning("receive-too-small",
        "drop messages that do not fit their receives", before_peer: " from",
        needs: &[Check::DROPS]);

    /// A QP drops packets for another reason, which the evidence gives: no receive, its state, a
    /// P_Key, a checksum, a lost packet before, a write that is not allowed, or another path MTU. A
    /// datagram of its own that is longer than the MTU is dropped too, and still completes.
    DROPPED = Warning("dropped", "drop packets", before_peer: " from", needs: &[Check::DROPS]);
}

/// The bytes before the payload in a datagram's receive.
const GRH_BYTES: u32 = 40;

fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    if let Part::Qp(qp) = part {
        cx.check(Check::DROPS, qp, check(qp));
    }
}

fn count(facts: &QpFacts, reason: DropReason) -> u64 {
    let mut counts = facts.drops.iter().flat_map(|drops| &drops.counts);
    counts.find(|it| it.0 == reason).map_or(0, |it| it.1)
}

/// Nothing, of a QP whose drops are not counted and would be no program's silent loss.
fn check(qp: QpView) -> Option<Answer> {
    let reliable = !qp.object.qp_type.is_datagram() && qp.object.qp_type != QpType::Uc;
    match (qp.now.traffic, qp.now.drops.as_deref()) {
        (_, Some(drops)) if qp.state() != QpState::Err => Some(Ok(dropping(qp, drops, reliable))),
        (Some(_), _) => Some(Ok(None)),
        (None, _) if reliable || qp.object.owner.is_kernel() => None,
        (None, _) => Some(Err(Fact::Counters)),
    }
}

/// What goes on being dropped, or else what the last message met if the next will meet it too.
fn dropping<'a>(qp: QpView<'a>, drops: &Drops, reliable: bool) -> Option<Observation<'a>> {
    let lately = |reason| {
        let before = qp.earlier.map(|(_, facts)| count(facts, reason));
        before.map_or(0, |before| count(qp.now, reason).saturating_sub(before))
    };
    // A reliable sender tries again, and stalls if that does not help.
    let growing = drops
        .counts
        .iter()
        .map(|&(reason, _)| reason)
        .filter(|&reason| lately(reason) > 0 && (!reliable || reason == DropReason::Checksum))
        .max_by_key(|&reason| lately(reason));
    let lasting = drops
        .last
        .filter(|last| !last.delivered_since && !reliable && !qp.object.owner.is_kernel())
        .map(|last| last.reason)
        .filter(|reason| match reason {
            DropReason::Qkey | DropReason::Pkey | DropReason::TooLong | DropReason::Access => true,
            DropReason::PathMtu | DropReason::Oversize => true,
            DropReason::NoReceive => {
                let srq = qp.srq().map(|srq| &srq.now.queue);
                srq.unwrap_or(&qp.now.receive_queue).depth() == Some(0)
            }
            _ => false,
        });
    let reason = growing.or(lasting)?;
    dropped(qp, reason, lately(reason))
}

/// `lately` of them were dropped for `reason` between the samples.
fn dropped(qp: QpView, reason: DropReason, lately: u64) -> Option<Observation> {
    let drops = qp.now.drops.as_deref()?;
    let last = drops.last.as_ref().filter(|last| last.reason == reason);
    let only_the_grh = qp.object.qp_type.is_datagram()
        && last.is_some_and(|last| {
            last.length
                .zip(last.room)
                .is_some_and(|(is, room)| is <= room)
        });
    let (cause, predicate) = match reason {
        DropReason::Qkey => (
            &WRONG_QKEY,
            "drops datagrams that have another Q_Key".into(),
        ),
        DropReason::TooLong if only_the_grh => (
            &RECEIVE_TOO_SMALL,
            format!(
                "drops datagrams: its receives have no room for the {GRH_BYTES} bytes of the GRH"
            ),
        ),
        DropReason::TooLong => (
            &RECEIVE_TOO_SMALL,
            "drops messages that are longer than its receives".into(),
        ),
        _ => (&DROPPED, format!("drops packets {}", drop_reason(reason))),
    };
    let access = last.and_then(|last| last.access.as_ref());
    let observation = Observation::new(cause, qp, predicate)
        .with(counts(qp, drops, lately))
        .with(last.map(|last| say!("{}", last_drop(last, qp.now.qkey))))
        .with(access.map(|it| say!("{}", failed_check(it))))
        .with(access.map(|it| say!("{}", refused_access(it))));
    Some(observation.remedy(remedy(reason)))
}

fn counts<'a>(qp: QpView<'a>, drops: &Drops, lately: u64) -> Sentence<'a> {
    let counts = drops
        .counts
        .iter()
        .map(|&(why, count)| format!("{count} {}", drop_reason(why)));
    let so_far = format!(
        "packets dropped so far: {}",
        Vec::from_iter(counts).join(", ")
    );
    match lately {
        0 => say!("{so_far}; nothing has been delivered since"),
        _ => say!(
            "{so_far}; {lately} in the last {}",
            seconds(qp.device.interval())
        ),
    }
}

fn last_drop(last: &LastDrop, own_qkey: Option<u32>) -> String {
    let mut facts = Vec::new();
    facts.extend(last.sender_qpn.map(|qpn| format!("came from QP {qpn}")));
    facts.extend(
        last.length
            .map(|it| format!("carried {}", plural(it, "byte"))),
    );
    facts.extend(last.room.map(|it| match last.reason {
        DropReason::Oversize => format!("met an MTU of {}", plural(it, "byte")),
        _ => format!("met a receive of {}", plural(it, "byte")),
    }));
    let qkeys = last
        .qkey
        .zip(own_qkey)
        .filter(|(theirs, own)| theirs != own);
    facts.extend(qkeys.map(|(theirs, own)| format!("had Q_Key {theirs:#x}, not {own:#x}")));
    facts.extend(facts.is_empty().then(|| "left no details".into()));
    format!("the last {}", facts.join(", "))
}

fn drop_reason(reason: DropReason) -> &'static str {
    match reason {
        DropReason::Qkey => "for their Q_Key",
        DropReason::Pkey => "for their P_Key",
        DropReason::NoReceive => "for want of a receive",
        DropReason::TooLong => "as longer than the receive",
        DropReason::State => "while it was not ready to receive",
        DropReason::Stranger => "as not of its connection",
        DropReason::Checksum => "for a bad checksum",
        DropReason::Sequence => "after a lost packet",
        DropReason::Access => "as writes that are not allowed",
        DropReason::PathMtu => "as not of its path MTU",
        DropReason::Oversize => "of its own as longer than the port's MTU",
    }
}

fn remedy(reason: DropReason) -> &'static str {
    match reason {
        DropReason::Qkey => "make remote_qkey in the sender's work requests this QP's qkey",
        DropReason::Pkey => "give both QPs a pkey_index of the same partition",
        DropReason::NoReceive => "keep more receives posted: nothing makes this sender wait",
        DropReason::TooLong => {
            "post receives as long as the longest message, and for datagrams 40 bytes longer"
        }
        DropReason::State => "move it to RTR before its peers learn its number",
        DropReason::Stranger => "find the QP that sends to this number, and is not its peer",
        DropReason::Checksum => "look for a faulty link, or for something that rewrites packets",
        DropReason::Sequence => {
            "look for drops on the link; an unreliable connection never resends"
        }
        DropReason::Access => {
            "check the write's rkey and range, and the MR's and QP's access flags"
        }
        DropReason::PathMtu => "give both QPs the same path_mtu",
        DropReason::Oversize => "keep each datagram within the port's active MTU",
    }
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::scene::*;

    /// `b` is a UD QP that has dropped `count` packets of 256 bytes.
    fn dropped(s: &mut Scene, reason: DropReason, count: u64) -> &mut LastDrop {
        s.device
            .qps
            .iter_mut()
            .for_each(|qp| qp.qp_type = QpType::Ud);
        s.b.qp.qkey = Some(0x11);
        let drops = s.b.qp.drops.insert(Box::default());
        drops.counts = vec![(reason, count)];
        drops.last.insert(LastDrop {
            reason,
            delivered_since: false,
            sender_qpn: Some(5),
            qkey: Some(0x11),
            length: Some(256),
            room: None,
            access: None,
        })
    }

    #[test]
    fn another_qkey() {
        when(|s| dropped(s, DropReason::Qkey, 9 + 40 * s.second).qkey = Some(0x12))
            .is(&["!wrong-qkey 6"])
            .says("49 for their Q_Key; 40 in the last 1.0 s")
            .says("had Q_Key 0x12, not 0x11");
    }

    #[test]
    fn the_grh_is_blamed_only_if_the_payload_fits() {
        when(|s| dropped(s, DropReason::TooLong, 1).room = Some(256))
            .is(&["!receive-too-small 6"])
            .says("no room for the 40 bytes of the GRH");
        when(|s| dropped(s, DropReason::TooLong, 1).room = Some(64))
            .is(&["!receive-too-small 6"])
            .says("longer than its receives");
    }

    #[test]
    fn an_old_drop_counts_only_if_the_next_message_would_meet_the_same() {
        when(|s| dropped(s, DropReason::Qkey, 1).delivered_since = true).healthy();
        when(|s| _ = dropped(s, DropReason::State, 1)).healthy();
        when(|s| _ = dropped(s, DropReason::NoReceive, 1)).healthy();
        let outcome = when(|s| {
            dropped(s, DropReason::NoReceive, 1);
            s.b.qp.receive_queue = queue(0);
        });
        outcome.is(&["!dropped 6"]);
    }

    #[test]
    fn a_reliable_connection_makes_up_for_its_drops() {
        let outcome = when(|s| {
            dropped(s, DropReason::State, s.second);
            s.device
                .qps
                .iter_mut()
                .for_each(|qp| qp.qp_type = QpType::Rc);
        });
        outcome.healthy();
    }
}
