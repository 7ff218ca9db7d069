// SPDX-License-Identifier: GPL-2.0

//! The entries of soft iWARP's rings, as `<rdma/siw-abi.h>` has them. The bytes may be anything.

use super::pages::Request;
use crate::slot::{Format, Work};
use crate::wire::{Opcode, SendFlags, Sge, SlotState, Wqe};

const MOST_SGES: u8 = 6;
const INLINE: u16 = 2;
const RECEIVE: u8 = 8;

fn at<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

/// The QP of a completion, if that is a successful receive.
pub fn received_by(completion: &[u8]) -> Option<u32> {
    let is_receive = at(completion, 9)? == [RECEIVE, 0, 0];
    is_receive.then_some(u64::from_ne_bytes(at(completion, 24)?) as u32)
}

pub(crate) fn request(bytes: &[u8], format: &Format, index: u32, is_held: bool) -> Option<Request> {
    let (flags, [count, opcode]) = (u16::from_ne_bytes(at(bytes, 8)?), at(bytes, 10)?);
    let bare = |slot| {
        Some((
            Wqe {
                index,
                slot,
                ..Wqe::default()
            },
            Vec::new(),
        ))
    };
    // siw clears the flags of a request that it takes, so the rest cannot be told from inline data.
    if !is_held {
        return bare(SlotState::UNUSED);
    }
    let is_send = format.work != Work::Receive;
    let opcode = match opcode {
        _ if !is_send => None,
        0 => Some(Opcode::RDMA_WRITE),
        1 => Some(Opcode::RDMA_READ),
        2 => Some(Opcode::RDMA_READ_WITH_INV),
        3 => Some(Opcode::SEND),
        5 => Some(Opcode::SEND_WITH_INV),
        10 => Some(Opcode::LOCAL_INV),
        11 => Some(Opcode::REG_MR),
        _ => return bare(SlotState::MALFORMED),
    };
    let is_local = matches!(opcode, Some(Opcode::LOCAL_INV | Opcode::REG_MR));
    if count > MOST_SGES && !is_local {
        return bare(SlotState::MALFORMED);
    }
    let own = |offset| {
        at(bytes, offset)
            .map(u64::from_ne_bytes)
            .filter(|_| !format.kernel)
    };
    let word = |offset| at(bytes, offset).map_or(0, u32::from_ne_bytes);
    let is_inline = is_send && flags & INLINE != 0;
    // Inline data has its length in the first SGE, and lies in the others.
    let count = if is_local {
        0
    } else if is_inline {
        1
    } else {
        count.into()
    };
    let offsets = (0..count).map(|n| 16 * n + if is_send { 24 } else { 16 });
    let mut sges = Vec::from_iter(offsets.map(|at| Sge {
        addr: own(at),
        length: word(at + 8),
        lkey: word(at + 12),
    }));
    let length = sges.iter().fold(0, |sum, it| it.length.saturating_add(sum));
    sges.retain(|_| !is_inline);

    let names = [
        (INLINE, SendFlags::INLINE),
        (4, SendFlags::SIGNALED),
        (8, SendFlags::SOLICITED),
        (16, SendFlags::FENCE),
    ];
    let set = names.into_iter().filter(|it| is_send && flags & it.0 != 0);
    let is_remote = matches!(
        opcode,
        Some(Opcode::RDMA_WRITE | Opcode::RDMA_READ | Opcode::RDMA_READ_WITH_INV)
    );
    let wqe = Wqe {
        index,
        slot: SlotState::OUTSTANDING,
        wr_id: own(0),
        opcode,
        flags: SendFlags(set.map(|it| it.1 .0).sum()),
        length,
        resid: length,
        num_sge: sges.len() as u32,
        remote_addr: own(16).filter(|_| is_remote),
        rkey: (is_send && opcode != Some(Opcode::SEND)).then(|| word(12)),
        ..Wqe::default()
    };
    Some((wqe, sges))
}
