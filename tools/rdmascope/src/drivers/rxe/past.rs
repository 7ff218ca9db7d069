// SPDX-License-Identifier: GPL-2.0

//! The facts of a QP's past: its error, its traffic and its drops.

use super::fields::Fields;
use crate::model::{
    AccessFlags, DropReason, Drops, ErrorOrigin, FirstError, LastDrop, MemoryCheck, RefusedAccess,
    Region, Traffic, UnmappedUse, WorkRequest,
};
use crate::wire::{self, Cause, Check, Opcode, Request, Side, Status};

const DROP_REASONS: [(wire::DropReason, DropReason); 11] = [
    (wire::DropReason::QKEY, DropReason::Qkey),
    (wire::DropReason::PKEY, DropReason::Pkey),
    (wire::DropReason::NO_RECEIVE, DropReason::NoReceive),
    (wire::DropReason::TOO_LONG, DropReason::TooLong),
    (wire::DropReason::STATE, DropReason::State),
    (wire::DropReason::STRANGER, DropReason::Stranger),
    (wire::DropReason::ICRC, DropReason::Checksum),
    (wire::DropReason::SEQUENCE, DropReason::Sequence),
    (wire::DropReason::ACCESS, DropReason::Access),
    (wire::DropReason::LENGTH, DropReason::PathMtu),
    (wire::DropReason::OVERSIZE, DropReason::Oversize),
];

pub fn first_error(fields: Fields) -> Option<FirstError> {
    let error = fields.section::<wire::FirstError>();
    let choice = |field, names| error.choice::<u32>(field, names);
    Some(FirstError {
        status: choice("status", Status::NAMES)?.into(),
        origin: match error.choice("side", Side::NAMES).map(Side) {
            Some(Side::REQUESTER) => Some(ErrorOrigin::Requester),
            Some(Side::RESPONDER) => Some(ErrorOrigin::Responder),
            Some(Side::NETDEV) => Some(ErrorOrigin::Link),
            _ => None,
        },
        time_ns: error.number("time_ns"),
        vendor_syndrome: None,
        work: WorkRequest {
            opcode: choice("opcode", Opcode::NAMES).map(Into::into),
            length: error.number("length"),
            wr_id: error.number("wr_id"),
        },
        request: choice("request", Request::NAMES).map(Into::into),
        fault: choice("cause", Cause::NAMES).map(Into::into),
        access: refused_access(fields, false),
    })
}

/// The access behind the last drop if `dropped`, and otherwise that behind the first error.
fn refused_access(fields: Fields, dropped: bool) -> Option<RefusedAccess> {
    let refusal = fields.section::<wire::Refusal>();
    if refusal.flag("dropped")? != dropped {
        return None;
    }
    let check = match Check(refusal.choice("check", Check::NAMES)?) {
        Check::UNKNOWN_KEY => MemoryCheck::UnknownKey,
        Check::STALE_KEY => MemoryCheck::StaleKey,
        Check::OTHER_PD if refusal.flag("key_matches") == Some(false) => MemoryCheck::UnknownKey,
        Check::OTHER_PD => MemoryCheck::OtherPd,
        Check::OTHER_QP => MemoryCheck::OtherQp,
        Check::MISSING_ACCESS => MemoryCheck::MissingAccess,
        Check::OUT_OF_RANGE => MemoryCheck::OutOfRange,
        Check::PAGE_FAULT => MemoryCheck::PageFault,
        _ => return None,
    };
    Some(RefusedAccess {
        check,
        remote: refusal.flag("remote")?,
        key: refusal.number("key"),
        address: refusal.number("addr"),
        length: refusal.number("length"),
        needs: refusal.number("needs").map(AccessFlags),
        pd: refusal.number("pdn"),
        region: (check != MemoryCheck::UnknownKey).then(|| Region {
            mr: refusal.number("mrn"),
            is_window: refusal.flag("window") == Some(true),
            pd: refusal.number("mr_pdn"),
            address: refusal.number("mr_iova"),
            length: refusal.number("mr_length"),
            access: refusal.number("mr_access").map(AccessFlags),
        }),
    })
}

pub fn traffic(fields: Fields) -> Option<Traffic> {
    let traffic = fields.section::<wire::Traffic>();
    Some(Traffic {
        bytes_sent: traffic.number("bytes_sent")?,
        bytes_received: traffic.number("bytes_received")?,
        packets_sent: traffic.number("packets_sent")?,
        packets_resent: traffic.number("packets_resent")?,
        duplicates: traffic.number("duplicates")?,
        rnr_wait_ns: traffic.number("rnr_wait_ns")?,
    })
}

pub fn drops(fields: Fields) -> Option<Drops> {
    if !fields.section::<wire::LastDrop>().has("reason") {
        return None;
    }
    let counts = fields.section::<wire::Drops>();
    let count =
        |&(field, reason): &(wire::DropReason, _)| Some((reason, counts.number(field.name()?)?));
    Some(Drops {
        counts: DROP_REASONS.iter().filter_map(count).collect(),
        last: last_drop(fields),
    })
}

fn last_drop(fields: Fields) -> Option<LastDrop> {
    let last = fields.section::<wire::LastDrop>();
    let reason = wire::DropReason(last.choice("reason", wire::DropReason::NAMES)?);
    Some(LastDrop {
        reason: DROP_REASONS.iter().find(|pair| pair.0 == reason)?.1,
        delivered_since: last.flag("delivered_since")?,
        sender_qpn: last.number("sender_qpn"),
        qkey: last.number("qkey"),
        length: last.number("length"),
        room: last.number("room"),
        access: refused_access(fields, true),
    })
}

pub fn unmapped_use(fields: Fields) -> Option<UnmappedUse> {
    let unmapped = fields.section::<wire::Unmapped>();
    Some(UnmappedUse {
        count: unmapped.number("uses")?,
        mr: unmapped.number("mrn"),
        address: unmapped.number("addr"),
    })
}
