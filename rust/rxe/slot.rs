// SPDX-License-Identifier: GPL-2.0

//! Turns a private copy of a ring's slot into a work request.
//!
//! The bytes may be anything. Only the fields that an opcode gives a meaning are read, so inline
//! data, atomic operands and what earlier requests left behind never reach the output.

use crate::wire::{
    Gid,
    Opcode,
    SendFlags,
    Sge,
    SlotState,
    Status,
    Wqe,
    WqeState, //
};

/// Offsets in `struct rxe_send_wqe`.
pub(crate) mod send {
    pub(crate) const OPCODE: usize = 12;
    pub(crate) const FLAGS: usize = 16;
    /// The immediate, or the key to invalidate.
    pub(crate) const EX: usize = 20;
    /// The union of each opcode's arguments.
    pub(crate) const ARGS: usize = 24;
    /// The number of a datagram's AH, or 0 if its address is in the next two.
    pub(crate) const AH: usize = 36;
    pub(crate) const DGID: usize = 64;
    pub(crate) const SGID_INDEX: usize = 84;
    pub(crate) const STATUS: usize = 144;
    pub(crate) const STATE: usize = 148;
    pub(crate) const FIRST_PSN: usize = 164;
    pub(crate) const LAST_PSN: usize = 168;
    pub(crate) const SSN: usize = 176;
    pub(crate) const DMA: usize = 184;
}

/// The offset of `dma` in `struct rxe_recv_wqe`.
pub(crate) const RECV_DMA: usize = 16;

/// Offsets in `struct rxe_dma_info`.
pub(crate) mod dma {
    pub(crate) const LENGTH: usize = 0;
    pub(crate) const RESID: usize = 4;
    pub(crate) const NUM_SGE: usize = 12;
    /// The SGEs, or in their place the inline data.
    pub(crate) const DATA: usize = 24;
}

/// Bytes in `struct rxe_sge`.
pub(crate) const SGE_SIZE: usize = 16;

/// Bytes in the largest work request: a send with 32 SGEs.
pub(crate) const MAX_SLOT: usize = send::DMA + dma::DATA + 32 * SGE_SIZE;

/// What a ring's slots hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Work {
    /// Sends of an RC or UC QP.
    Connected,
    /// Sends of a UD or GSI QP.
    Datagram,
    /// Receives.
    Receive,
}

/// What rxe knows of a ring's slots, and the owner cannot change.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Format {
    pub(crate) work: Work,
    pub(crate) max_sge: u32,
    /// The kernel owns the queue, so any address or `wr_id` in it may be a kernel address.
    pub(crate) kernel: bool,
}

impl Format {
    fn dma(&self) -> usize {
        match self.work {
            Work::Connected | Work::Datagram => send::DMA,
            Work::Receive => RECV_DMA,
        }
    }
}

/// How a datagram says where it goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Address {
    /// By the number of an AH.
    Handle(u32),
    /// In the slot, as old libraries do.
    Inline { dgid: Gid, sgid_index: u8 },
}

/// A parsed slot.
pub(crate) struct Slot<'a> {
    pub(crate) wqe: Wqe,
    pub(crate) address: Option<Address>,
    sges: &'a [u8],
    kernel: bool,
}

impl<'a> Slot<'a> {
    /// Parses the copy of slot `index`. `outstanding` says that rxe held the slot all through the
    /// copy; otherwise its owner may have been halfway through writing it.
    pub(crate) fn parse(bytes: &'a [u8], format: &Format, index: u32, outstanding: bool) -> Self {
        let bytes = Bytes(bytes);
        let fixed = bytes.0.iter().take(format.dma() + dma::DATA);
        let bare = |slot| {
            let wqe = Wqe {
                slot,
                ..Wqe::default()
            };
            (wqe, &[][..])
        };
        let (wqe, sges) = if !outstanding && fixed.copied().all(|byte| byte == 0) {
            bare(SlotState::UNUSED)
        } else {
            request(bytes, format, outstanding).unwrap_or_else(|| bare(SlotState::MALFORMED))
        };
        Self {
            wqe: Wqe { index, ..wqe },
            address: wqe.remote_qpn.and_then(|_| address(bytes, format)),
            sges,
            kernel: format.kernel,
        }
    }

    /// The SGEs that may be shown.
    pub(crate) fn sges(&self) -> impl ExactSizeIterator<Item = Sge> + '_ {
        self.sges.chunks_exact(SGE_SIZE).map(Bytes).map(|sge| Sge {
            addr: sge.u64(0).filter(|_| !self.kernel),
            length: sge.u32(8).unwrap_or_default(),
            lkey: sge.u32(12).unwrap_or_default(),
        })
    }
}

#[derive(Clone, Copy)]
struct Bytes<'a>(&'a [u8]);

impl Bytes<'_> {
    fn array<const N: usize>(self, offset: usize) -> Option<[u8; N]> {
        self.0.get(offset..)?.first_chunk().copied()
    }

    fn u32(self, offset: usize) -> Option<u32> {
        self.array(offset).map(u32::from_ne_bytes)
    }

    fn u64(self, offset: usize) -> Option<u64> {
        self.array(offset).map(u64::from_ne_bytes)
    }
}

/// The work request and the bytes of its SGEs, unless the slot is malformed.
fn request<'a>(bytes: Bytes<'a>, format: &Format, outstanding: bool) -> Option<(Wqe, &'a [u8])> {
    let at = format.dma();
    let mut wqe = Wqe {
        slot: match outstanding {
            true => SlotState::OUTSTANDING,
            false => SlotState::RETIRED,
        },
        wr_id: bytes.u64(0),
        length: bytes.u32(at + dma::LENGTH)?,
        resid: bytes.u32(at + dma::RESID)?,
        num_sge: bytes.u32(at + dma::NUM_SGE)?,
        ..Wqe::default()
    };
    if format.work != Work::Receive {
        add_send(&mut wqe, bytes, format.work)?;
    }
    if format.kernel {
        wqe.wr_id = None;
        wqe.remote_addr = None;
    }
    if wqe.num_sge > format.max_sge {
        return None;
    }

    // In a send that is being rewritten, the flags may say SGEs where there is inline data.
    let shown = match outstanding || format.work == Work::Receive {
        true => wqe.num_sge as usize,
        false => 0,
    };
    let data = bytes.0.get(at + dma::DATA..)?;
    Some((wqe, data.get(..shown.checked_mul(SGE_SIZE)?)?))
}

fn add_send(wqe: &mut Wqe, bytes: Bytes<'_>, work: Work) -> Option<()> {
    let opcode = Opcode(bytes.u32(send::OPCODE)?);
    let state = WqeState(bytes.u32(send::STATE)?.try_into().ok()?);
    opcode.name().and(state.name())?;
    wqe.opcode = Some(opcode);
    wqe.state = Some(state);
    wqe.flags = SendFlags(bytes.u32(send::FLAGS)?);

    let local = matches!(opcode, Opcode::LOCAL_INV | Opcode::BIND_MW | Opcode::REG_MR);
    if local {
        (wqe.length, wqe.resid) = (0, 0);
    }
    let inline = wqe.flags.contains(SendFlags::INLINE) || opcode == Opcode::ATOMIC_WRITE;
    if local || inline || opcode == Opcode::FLUSH {
        wqe.num_sge = 0;
    }

    match state {
        WqeState::ERROR => wqe.status = bytes.u32(send::STATUS).map(Status),
        WqeState::POSTED => {}
        _ if local => {}
        _ => {
            wqe.first_psn = bytes.u32(send::FIRST_PSN);
            wqe.last_psn = bytes.u32(send::LAST_PSN);
        }
    }

    if matches!(opcode, Opcode::SEND_WITH_IMM | Opcode::RDMA_WRITE_WITH_IMM) {
        wqe.imm = bytes.array(send::EX).map(u32::from_be_bytes);
    }
    if work == Work::Datagram {
        wqe.remote_qpn = bytes.u32(send::ARGS);
        wqe.remote_qkey = bytes.u32(send::ARGS + 4);
    } else {
        (wqe.remote_addr, wqe.rkey) = target(opcode, bytes);
    }
    Some(())
}

fn address(bytes: Bytes<'_>, format: &Format) -> Option<Address> {
    Some(match bytes.u32(send::AH)? {
        0 if format.kernel => return None,
        0 => Address::Inline {
            dgid: Gid(bytes.array(send::DGID)?),
            sgid_index: u8::from_ne_bytes(bytes.array(send::SGID_INDEX)?),
        },
        number => Address::Handle(number),
    })
}

/// The remote address and the key, from the member of the union that `opcode` uses.
fn target(opcode: Opcode, bytes: Bytes<'_>) -> (Option<u64>, Option<u32>) {
    let address = bytes.u64(send::ARGS);
    let key = |offset| bytes.u32(send::ARGS + offset);
    match opcode {
        Opcode::RDMA_WRITE
        | Opcode::RDMA_WRITE_WITH_IMM
        | Opcode::RDMA_READ
        | Opcode::RDMA_READ_WITH_INV
        | Opcode::ATOMIC_WRITE => (address, key(8)),
        Opcode::FLUSH => (address, key(12)),
        Opcode::ATOMIC_CMP_AND_SWP | Opcode::ATOMIC_FETCH_AND_ADD => (address, key(24)),
        Opcode::BIND_MW => (None, key(24)),
        Opcode::REG_MR => (None, key(8)),
        Opcode::SEND_WITH_INV | Opcode::LOCAL_INV => (None, bytes.u32(send::EX)),
        _ => (None, None),
    }
}
