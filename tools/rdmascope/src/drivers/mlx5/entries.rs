// SPDX-License-Identifier: GPL-2.0

//! The entries of mlx5's rings. The bytes may be anything, and no payload in them is passed on.

use crate::drivers::pages::Request;
use crate::model::{CompletionStatus as Status, FailedWork, ProbedWork};
use crate::wire::{Opcode, SendFlags, Sge, Wqe};

/// The unit of a send ring. A request takes one or more.
pub const BLOCK: usize = 64;
const SEGMENT: usize = 16;

fn number(bytes: &[u8], offset: usize, length: usize) -> u64 {
    let bytes = bytes.iter().skip(offset).take(length);
    bytes.fold(0, |all, &byte| (all << 8) | u64::from(byte))
}

fn word(bytes: &[u8], offset: usize) -> u32 {
    number(bytes, offset, 4) as u32
}

fn opcode(code: u8) -> Option<Opcode> {
    Some(match code {
        0x01 => Opcode::SEND_WITH_INV,
        0x08 => Opcode::RDMA_WRITE,
        0x09 => Opcode::RDMA_WRITE_WITH_IMM,
        0x0a => Opcode::SEND,
        0x0b => Opcode::SEND_WITH_IMM,
        0x0e => Opcode::TSO,
        0x10 => Opcode::RDMA_READ,
        0x11 => Opcode::ATOMIC_CMP_AND_SWP,
        0x12 => Opcode::ATOMIC_FETCH_AND_ADD,
        0x14 => Opcode::MASKED_ATOMIC_CMP_AND_SWP,
        0x15 => Opcode::MASKED_ATOMIC_FETCH_AND_ADD,
        // One request binds, invalidates and registers.
        0x25 => Opcode::REG_MR,
        _ => return None,
    })
}

/// The status that a library makes of a syndrome.
pub fn status(syndrome: u8) -> Status {
    match syndrome {
        0x01 => Status::LocLenErr,
        0x02 => Status::LocQpOpErr,
        0x04 => Status::LocProtErr,
        0x05 => Status::WrFlushErr,
        0x06 => Status::MwBindErr,
        0x10 => Status::BadRespErr,
        0x11 => Status::LocAccessErr,
        0x12 => Status::RemInvReqErr,
        0x13 => Status::RemAccessErr,
        0x14 => Status::RemOpErr,
        0x15 => Status::RetryExcErr,
        0x16 => Status::RnrRetryExcErr,
        0x22 => Status::RemAbortErr,
        _ => Status::GeneralErr,
    }
}

/// The last 12 bytes of a completion, which say what it is of.
#[derive(Clone, Copy)]
pub struct Completion(pub [u8; 12]);

impl Completion {
    fn kind(self) -> u8 {
        self.0[11] >> 4
    }

    /// Whether the card wrote it in that lap of the ring.
    pub fn is_of_lap(self, lap: u32) -> bool {
        self.kind() != 15 && u32::from(self.0[11] & 1) == lap & 1
    }

    /// Whether it stands for several, in a form that is not read here.
    pub fn is_compressed(self) -> bool {
        (self.0[11] >> 2) & 3 == 3
    }

    pub fn qpn(self) -> u32 {
        number(&self.0, 5, 3) as u32
    }

    /// Of a send, its first block. Of a receive, its count or its entry in an SRQ.
    pub fn index(self) -> u16 {
        number(&self.0, 8, 2) as u16
    }

    pub fn is_of_send(self) -> bool {
        matches!(self.kind(), 0 | 13)
    }

    pub fn is_message(self) -> bool {
        matches!(self.kind(), 1..=4)
    }

    pub fn is_of_receive(self) -> bool {
        self.is_message() || self.kind() == 14
    }

    pub fn failure(self) -> Option<FailedWork> {
        let status = Some(status(self.0[3])).filter(|&it| it != Status::WrFlushErr);
        let name = |code| {
            opcode(code)
                .map_or(0x100 | u32::from(code), |it| it.0)
                .into()
        };
        Some(FailedWork {
            status: status.filter(|_| matches!(self.kind(), 13 | 14))?,
            work: ProbedWork {
                opcode: self.is_of_send().then(|| name(self.0[4])),
                length: None,
            },
            vendor_syndrome: Some(self.0[2]),
        })
    }
}

/// The index of the send that begins with `block`, and how many blocks it has, if it is that QP's.
pub fn send_at(block: &[u8], qpn: u32) -> Option<(u16, u16)> {
    let segments = block.get(7)? & 0x3f;
    let is_sound = segments > 0 && number(block, 4, 3) == u64::from(qpn);
    is_sound.then(|| (number(block, 1, 2) as u16, segments.div_ceil(4).into()))
}

fn buffer(segment: &[u8]) -> Sge {
    Sge {
        length: word(segment, 0),
        lkey: word(segment, 4),
        addr: Some(number(segment, 8, 8)),
    }
}

fn with_buffers(wqe: Wqe, inline: u32, sges: Vec<Sge>) -> Request {
    let length = sges
        .iter()
        .fold(inline, |sum, it| it.length.saturating_add(sum));
    (
        Wqe {
            length,
            resid: length,
            num_sge: sges.len() as u32,
            ..wqe
        },
        sges,
    )
}

/// `blocks` are those of one request.
pub fn send(blocks: &[u8], is_datagram: bool) -> Request {
    let (control, opcode) = (number(blocks, 11, 1), opcode(number(blocks, 3, 1) as u8));
    let names = [
        (0x08, SendFlags::SIGNALED),
        (0x02, SendFlags::SOLICITED),
        (0x80, SendFlags::FENCE),
    ];
    let flags = SendFlags(
        names
            .iter()
            .filter(|it| control & it.0 != 0)
            .map(|it| it.1 .0)
            .sum(),
    );
    let mut wqe = Wqe {
        opcode,
        flags,
        ..Wqe::default()
    };
    let length = SEGMENT * (number(blocks, 7, 1) as usize & 0x3f);
    let mut segments = blocks[..length.min(blocks.len())]
        .chunks_exact(SEGMENT)
        .skip(1);
    let mut next = || segments.next().unwrap_or_default();

    match opcode {
        Some(Opcode::SEND_WITH_IMM | Opcode::RDMA_WRITE_WITH_IMM) => {
            wqe.imm = Some(word(blocks, 12))
        }
        Some(Opcode::SEND_WITH_INV | Opcode::REG_MR) => wqe.rkey = Some(word(blocks, 12)),
        _ => {}
    }
    match opcode {
        Some(Opcode::SEND | Opcode::SEND_WITH_IMM) if is_datagram => {
            let address = next();
            (wqe.remote_qkey, wqe.remote_qpn) =
                (Some(word(address, 0)), Some(number(address, 9, 3) as u32));
            if word(address, 8) >> 31 != 0 {
                _ = (next(), next());
            }
        }
        Some(Opcode::SEND | Opcode::SEND_WITH_IMM | Opcode::SEND_WITH_INV) => {}
        Some(Opcode::RDMA_WRITE | Opcode::RDMA_WRITE_WITH_IMM | Opcode::RDMA_READ)
        | Some(Opcode::ATOMIC_CMP_AND_SWP | Opcode::ATOMIC_FETCH_AND_ADD) => {
            let remote = next();
            (wqe.remote_addr, wqe.rkey) = (Some(number(remote, 0, 8)), Some(word(remote, 8)));
            if matches!(
                opcode,
                Some(Opcode::ATOMIC_CMP_AND_SWP | Opcode::ATOMIC_FETCH_AND_ADD)
            ) {
                next();
            }
        }
        // What follows in the others may be operands or headers.
        _ => return (wqe, Vec::new()),
    }

    let (mut sges, mut inline) = (Vec::new(), 0);
    while let Some(segment) = segments.next() {
        if word(segment, 0) >> 31 == 0 {
            sges.push(buffer(segment));
            continue;
        }
        let bytes = word(segment, 0) & 0x3ff;
        inline += bytes;
        wqe.flags.0 |= SendFlags::INLINE.0;
        segments
            .by_ref()
            .take((bytes as usize + 4).div_ceil(SEGMENT) - 1)
            .for_each(drop);
    }
    with_buffers(wqe, inline, sges)
}

/// An SRQ's entry begins with a link to the next.
pub fn receive(entry: &[u8], is_shared: bool) -> Request {
    const END_OF_LIST: u32 = 0x100;
    let buffers = entry
        .chunks_exact(SEGMENT)
        .skip(is_shared.into())
        .map(buffer);
    with_buffers(
        Wqe::default(),
        0,
        buffers
            .take_while(|it| it.lkey != END_OF_LIST && it.lkey != 0)
            .collect(),
    )
}

pub fn link(entry: &[u8]) -> u32 {
    number(entry, 2, 2) as u32
}
