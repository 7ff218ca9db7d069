// SPDX-License-Identifier: GPL-2.0

//! What rxe has noted of a QP's past: its traffic, its drops and the access that failed.

use super::{
    fault::first_error,
    live::field,
    Qp, //
};
use crate::{
    bindings::*,
    history::refusal::{
        Attempt,
        Target, //
    },
    wire::{
        self,
        Access,
        DropReason, //
    },
};

/// The sections of a QP's past. One that has nothing to say is `None`.
pub(crate) struct Notes {
    /// Of the same instant as `refusal`, which explains it.
    pub(crate) first_error: Option<wire::FirstError>,
    pub(crate) times: wire::Times,
    pub(crate) traffic: Option<wire::Traffic>,
    pub(crate) refusal: Option<wire::Refusal>,
    pub(crate) drops: Option<wire::Drops>,
    pub(crate) last_drop: Option<wire::LastDrop>,
    pub(crate) unmapped: Option<wire::Unmapped>,
}

impl Notes {
    pub(crate) fn read(qp: Qp<'_>) -> Self {
        let (kernel, pdn, guard, qp) = (qp.is_kernel(), qp.pdn(), qp.lock_state(), qp.live());
        let waiting = match field!(qp.rnr_wait_start) {
            0 => 0,
            // SAFETY: There are no preconditions.
            start => unsafe { ktime_get() }.saturating_sub(start),
        };
        let raw = qp.as_raw();
        // SAFETY: The QP is alive, and `state_lock`, which guards these, is held.
        let (fault, drops, unmapped) =
            unsafe { ((*raw).first_fault, (*raw).drops, (*raw).unmapped) };
        let state_since_ns = field!(qp.state_time);
        let rnr_wait = field!(qp.rnr_waited).saturating_add(waiting);
        drop(guard);

        let msn = field!(qp.resp.msn);
        let traffic = wire::Traffic {
            bytes_sent: field!(qp.req.stats.bytes_sent)
                .wrapping_add(field!(qp.resp.stats.bytes_sent)),
            bytes_received: field!(qp.req.stats.bytes_received)
                .wrapping_add(field!(qp.resp.stats.bytes_received)),
            packets_resent: field!(qp.req.stats.packets_resent),
            packets_sent: field!(qp.req.stats.packets),
            duplicates: field!(qp.resp.stats.duplicates),
            rnr_wait_ns: rnr_wait.try_into().unwrap_or(0),
        };

        let explain = |refusal| attempt(refusal, pdn, kernel)?.explain();
        let dropped = || {
            explain(&drops.last.refusal).map(|refusal| wire::Refusal {
                dropped: true,
                ..refusal
            })
        };
        let has_dropped = drops.count.iter().any(|&count| count > 0);
        Self {
            first_error: first_error(&fault, kernel),
            times: wire::Times { state_since_ns },
            traffic: (traffic != wire::Traffic::default()).then_some(traffic),
            refusal: explain(&fault.refusal).or_else(dropped),
            drops: has_dropped.then(|| drop_counts(&drops)),
            last_drop: has_dropped.then(|| last_drop(&drops.last, msn, traffic.packets_sent)),
            unmapped: (unmapped.count > 0).then_some(wire::Unmapped {
                uses: unmapped.count,
                mrn: unmapped.mrn,
                addr: unmapped.iova,
            }),
        }
    }
}

fn attempt(refusal: &rxe_refusal, pdn: u32, kernel: bool) -> Option<Attempt> {
    let target = &refusal.target;
    (refusal.use_ != rxe_key_use_RXE_KEY_NONE).then(|| Attempt {
        remote: refusal.use_ == rxe_key_use_RXE_KEY_REMOTE,
        key: refusal.key,
        addr: refusal.iova,
        length: refusal.length,
        needs: Access(refusal.access),
        pdn,
        kernel,
        target: target.found.then(|| Target {
            key: target.key,
            window: target.is_mw,
            valid: target.valid,
            other_qp: target.other_qp,
            user: target.user_mr,
            on_demand: target.odp,
            mrn: target.has_mr.then_some(target.mrn),
            pdn: target.pdn,
            access: Access(target.access),
            iova: target.iova,
            length: target.length,
        }),
    })
}

fn drop_counts(drops: &rxe_drops) -> wire::Drops {
    let count = |reason: DropReason| {
        let count = drops.count.get(usize::from(reason.0));
        count.copied().filter(|&count| count > 0)
    };
    wire::Drops {
        qkey: count(DropReason::QKEY),
        pkey: count(DropReason::PKEY),
        no_receive: count(DropReason::NO_RECEIVE),
        too_long: count(DropReason::TOO_LONG),
        state: count(DropReason::STATE),
        stranger: count(DropReason::STRANGER),
        icrc: count(DropReason::ICRC),
        sequence: count(DropReason::SEQUENCE),
        access: count(DropReason::ACCESS),
        length: count(DropReason::LENGTH),
        oversize: count(DropReason::OVERSIZE),
    }
}

fn last_drop(drop: &rxe_drop, msn: u32, packets_sent: u64) -> wire::LastDrop {
    let reason = DropReason(drop.reason as u8);
    wire::LastDrop {
        reason,
        delivered_since: match reason {
            DropReason::OVERSIZE => packets_sent != drop.packets,
            _ => msn != drop.msn,
        },
        sender_qpn: drop.has_deth.then_some(drop.src_qpn),
        qkey: drop.has_deth.then_some(drop.qkey),
        length: drop.length,
        room: matches!(reason, DropReason::TOO_LONG | DropReason::OVERSIZE).then_some(drop.room),
    }
}
