// SPDX-License-Identifier: GPL-2.0

//! The attributes that each transition of a QP takes.

use crate::model::{QpAttrMask, QpState, QpType, Reason};

enum Transition {
    /// The attributes that it needs, and those that it may have.
    Takes(&'static str, &'static str),
    Impossible,
    NotKnown,
}

fn look_up(qp_type: QpType, from: QpState, to: QpState) -> Transition {
    use QpState::*;
    let by_type = |ud, uc, rc| match qp_type {
        QpType::Ud => Some(ud),
        QpType::Uc => Some(uc),
        QpType::Rc => Some(rc),
        _ => None,
    };
    let connected = "PKEY_INDEX PORT ACCESS_FLAGS";
    let of_init = by_type("PKEY_INDEX PORT QKEY", connected, connected);
    let of_rts = by_type(
        "CUR_STATE QKEY",
        "CUR_STATE ALT_PATH ACCESS_FLAGS PATH_MIG_STATE",
        "CUR_STATE ALT_PATH ACCESS_FLAGS PATH_MIG_STATE MIN_RNR_TIMER",
    );
    let (needed, allowed) = match (from, to) {
        (Reset, Init) => (of_init, Some("")),
        (Init, Init) => (Some(""), of_init),
        (Init, Rtr) => {
            let connected = "ALT_PATH ACCESS_FLAGS PKEY_INDEX";
            let needed = by_type(
                "",
                "AV PATH_MTU DEST_QPN RQ_PSN",
                "AV PATH_MTU DEST_QPN RQ_PSN MAX_DEST_RD_ATOMIC MIN_RNR_TIMER",
            );
            (needed, by_type("PKEY_INDEX QKEY", connected, connected))
        }
        (Rtr, Rts) => {
            let reliable = "SQ_PSN TIMEOUT RETRY_CNT RNR_RETRY MAX_QP_RD_ATOMIC";
            (by_type("SQ_PSN", "SQ_PSN", reliable), of_rts)
        }
        (Rts | Sqd, Rts) => (Some(""), of_rts),
        (Rts, Sqd) => (Some(""), Some("EN_SQD_ASYNC_NOTIFY")),
        (Sqd, Sqd) | (Sqe, Rts) => return Transition::NotKnown,
        (Reset, Err) => return Transition::Impossible,
        (_, Reset | Err) => (Some(""), Some("")),
        _ => return Transition::Impossible,
    };
    match needed.zip(allowed) {
        Some((needed, allowed)) => Transition::Takes(needed, allowed),
        None => Transition::NotKnown,
    }
}

/// Why the kernel's table refused this transition.
pub fn fault(qp_type: QpType, from: QpState, to: QpState, mask: QpAttrMask) -> Option<Reason> {
    let (mut missing, mut unwanted) = (Vec::new(), Vec::new());
    match look_up(qp_type, from, to) {
        Transition::NotKnown => return None,
        Transition::Impossible => {}
        Transition::Takes(needed, allowed) => {
            let lists = |list: &str, name| list.split(' ').any(|it| it == name);
            for &name in &QpAttrMask::NAMES[1..] {
                match (mask.has(name), lists(needed, name)) {
                    (false, true) => missing.push(format!("IBV_QP_{name}")),
                    (true, false) if !lists(allowed, name) => {
                        unwanted.push(format!("IBV_QP_{name}"));
                    }
                    _ => {}
                }
            }
            missing.first().or(unwanted.first())?;
        }
    }
    Some(Reason::Transition {
        from,
        to,
        missing,
        unwanted,
    })
}
