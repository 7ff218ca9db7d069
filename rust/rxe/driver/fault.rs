// SPDX-License-Identifier: GPL-2.0

//! Reading a `struct rxe_fault`: the error that moved a QP to ERR.

use super::Qp;
use crate::{
    bindings::{
        self,
        *, //
    },
    wire::{
        self,
        Cause,
        Opcode,
        Request,
        Side,
        Status, //
    },
};

impl Qp<'_> {
    pub(crate) fn first_error(self) -> Option<wire::FirstError> {
        first_error(&self.fault(), self.is_kernel())
    }

    fn fault(self) -> rxe_fault {
        let _guard = self.lock_state();
        // SAFETY: The QP is alive, and `state_lock`, which guards this, is held.
        unsafe { (*self.live().as_raw()).first_fault }
    }
}

pub(super) fn first_error(fault: &rxe_fault, kernel: bool) -> Option<wire::FirstError> {
    let side = match fault.side {
        bindings::rxe_fault_side_RXE_FAULT_REQUESTER => Side::REQUESTER,
        bindings::rxe_fault_side_RXE_FAULT_RESPONDER => Side::RESPONDER,
        bindings::rxe_fault_side_RXE_FAULT_NETDEV => Side::NETDEV,
        _ => return None,
    };
    Some(wire::FirstError {
        side,
        status: Status(fault.status),
        opcode: (side == Side::REQUESTER).then_some(Opcode(fault.wr_opcode)),
        request: request(fault.pkt_mask),
        cause: cause(fault.resp_state),
        wr_id: (fault.has_wr && !kernel).then_some(fault.wr_id),
        length: fault.has_wr.then_some(fault.length),
        time_ns: fault.time,
    })
}

fn request(packet_mask: u32) -> Option<Request> {
    [
        (rxe_hdr_mask_RXE_SEND_MASK, Request::SEND),
        (rxe_hdr_mask_RXE_WRITE_MASK, Request::RDMA_WRITE),
        (rxe_hdr_mask_RXE_READ_MASK, Request::RDMA_READ),
        (rxe_hdr_mask_RXE_ATOMIC_MASK, Request::ATOMIC),
        (rxe_hdr_mask_RXE_FLUSH_MASK, Request::FLUSH),
        (rxe_hdr_mask_RXE_ATOMIC_WRITE_MASK, Request::ATOMIC_WRITE),
    ]
    .into_iter()
    .find_map(|(mask, request)| (packet_mask & mask != 0).then_some(request))
}

fn cause(state: resp_states) -> Option<Cause> {
    Some(match state {
        bindings::resp_states_RESPST_ERR_MALFORMED_WQE => Cause::MALFORMED_WQE,
        bindings::resp_states_RESPST_ERR_UNSUPPORTED_OPCODE => Cause::UNSUPPORTED_OPCODE,
        bindings::resp_states_RESPST_ERR_MISALIGNED_ATOMIC => Cause::MISALIGNED_ATOMIC,
        bindings::resp_states_RESPST_ERR_MISSING_OPCODE_FIRST => Cause::MISSING_FIRST,
        bindings::resp_states_RESPST_ERR_MISSING_OPCODE_LAST_C => Cause::MISSING_LAST,
        bindings::resp_states_RESPST_ERR_TOO_MANY_RDMA_ATM_REQ => Cause::NO_RESOURCES,
        bindings::resp_states_RESPST_ERR_RKEY_VIOLATION => Cause::RKEY_VIOLATION,
        bindings::resp_states_RESPST_ERR_INVALIDATE_RKEY => Cause::INVALIDATE_RKEY,
        bindings::resp_states_RESPST_ERR_LENGTH => Cause::LENGTH,
        bindings::resp_states_RESPST_ERR_CQ_OVERFLOW => Cause::CQ_OVERFLOW,
        _ => return None,
    })
}
