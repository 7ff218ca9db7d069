// SPDX-License-Identifier: GPL-2.0

//! Messages that are dropped with no word to either program.

use crate::analysis::why::evidence::{drop_reason, Evidence, OfTraffic, GRH_BYTES};
use crate::analysis::why::{Cause, Observation};
use crate::model::{DropReason, QpView};

pub const WRONG_QKEY: Cause = Cause {
    id: "wrong-qkey",
    family: "drops",
    of_many: "drop datagrams that have another Q_Key",
    before_peer: " from",
    explanation: "Datagrams have another Q_Key than the QP that they are sent to. The sender's \
        completions say that all is well.",
    scenarios: &[],
};

pub const RECEIVE_TOO_SMALL: Cause = Cause {
    id: "receive-too-small",
    family: "drops",
    of_many: "drop messages that do not fit their receives",
    before_peer: " from",
    explanation: "A UD or UC message is longer than the receive that is posted for it. A \
        datagram's receive also takes the 40 bytes of a GRH.",
    scenarios: &[],
};

pub const DROPPED: Cause = Cause {
    id: "dropped",
    family: "drops",
    of_many: "drop packets",
    before_peer: " from",
    explanation:
        "A QP drops packets for another reason, which the evidence gives: no receive, its \
        state, a P_Key, a checksum, a lost packet before, a write that is not allowed, or \
        another path MTU. A datagram of its own that is longer than the MTU is dropped too, and \
        still completes.",
    scenarios: &[],
};

/// `lately` of them were dropped for `reason` between the samples.
pub fn of(qp: QpView, reason: DropReason, lately: u64) -> Option<Observation> {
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
    let interval = qp.device.interval();
    let observation = Observation::new(cause, qp, predicate)
        .with(Evidence::Traffic(OfTraffic::Dropped(
            drops, lately, interval,
        )))
        .with(last.map(|last| Evidence::Traffic(OfTraffic::LastDrop(last, qp.now.qkey))))
        .with(
            last.and_then(|last| last.access.as_ref())
                .map(Evidence::FailedCheck),
        )
        .with(
            last.and_then(|last| last.access.as_ref())
                .map(Evidence::Refused),
        );
    Some(observation.remedy(remedy(reason)))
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
