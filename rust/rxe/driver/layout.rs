// SPDX-License-Identifier: GPL-2.0

//! Fails the build if an offset or a number that is spelt out in Rust differs from C's.

use crate::{
    bindings::{
        self,
        *, //
    },
    slot::{
        self,
        dma,
        send, //
    },
    wire::{
        MrState,
        MrType,
        Opcode,
        QpState,
        QpType,
        Status,
        TaskState,
        WqeState, //
    },
};
use core::mem::offset_of;

same_layout!(file { private_data });
same_layout!(file_operations);
same_layout!(file_operations {
    open,
    owner,
    read,
    release,
    write
});
same_layout!(sk_buff_head { qlen });
same_layout!(wait_queue_entry { entry });
same_layout!(wait_queue_head { head, lock });

macro_rules! same {
    ($($rust:expr => $c:expr,)*) => {
        $(const _: () = assert!($rust as u64 == $c as u64);)*
    };
}

same! {
    0 => offset_of!(rxe_send_wqe, wr.wr_id),
    send::OPCODE => offset_of!(rxe_send_wqe, wr.opcode),
    send::FLAGS => offset_of!(rxe_send_wqe, wr.send_flags),
    send::EX => offset_of!(rxe_send_wqe, wr.ex),
    send::ARGS => offset_of!(rxe_send_wqe, wr.wr),
    send::AH => RUST_OFFSET_ud_ah_num,
    send::DGID => RUST_OFFSET_ud_dgid,
    send::SGID_INDEX => RUST_OFFSET_ud_sgid_index,
    send::STATUS => offset_of!(rxe_send_wqe, status),
    send::STATE => offset_of!(rxe_send_wqe, state),
    send::FIRST_PSN => offset_of!(rxe_send_wqe, first_psn),
    send::LAST_PSN => offset_of!(rxe_send_wqe, last_psn),
    send::SSN => offset_of!(rxe_send_wqe, ssn),
    send::DMA => offset_of!(rxe_send_wqe, dma),
    0 => offset_of!(rxe_recv_wqe, wr_id),
    slot::RECV_DMA => offset_of!(rxe_recv_wqe, dma),
    dma::LENGTH => offset_of!(rxe_dma_info, length),
    dma::RESID => offset_of!(rxe_dma_info, resid),
    dma::NUM_SGE => offset_of!(rxe_dma_info, num_sge),
    dma::DATA => size_of::<rxe_dma_info>(),
    slot::SGE_SIZE => size_of::<rxe_sge>(),
    slot::MAX_SLOT => rxe_device_param_RXE_MAX_WQE_SIZE,
    size_of::<rxe_queue_buf>() => offset_of!(rxe_queue_buf, data),
}

// These lists are copied by number. An insertion would move the last member.
same! {
    QpType::UD.0 => ib_qp_type_IB_QPT_UD,
    QpState::ERR.0 => ib_qp_state_IB_QPS_ERR,
    Status::GENERAL_ERR.0 => ib_wc_status_IB_WC_GENERAL_ERR,
    Opcode::REG_MR.0 => ib_wr_opcode_IB_WR_REG_MR,
    WqeState::ERROR.0 => wqe_state_wqe_state_error,
    TaskState::INVALID.0 => TASK_STATE_INVALID,
    MrState::VALID.0 => rxe_mr_state_RXE_MR_STATE_VALID,
    MrType::USER.0 => ib_mr_type::IB_MR_TYPE_USER.0,
    MrType::DMA.0 => ib_mr_type::IB_MR_TYPE_DMA.0,
}

#[cfg(CONFIG_RDMA_RXE_HISTORY)]
same! {
    crate::history::completions::STATUS => offset_of!(ib_uverbs_wc, status),
    crate::history::completions::STATUS => offset_of!(ib_wc, status),
    crate::history::completions::OPCODE => offset_of!(ib_uverbs_wc, opcode),
    crate::history::completions::OPCODE => offset_of!(ib_wc, opcode),
    crate::history::completions::QPN => offset_of!(ib_uverbs_wc, qp_num),
    crate::history::completions::RECEIVES[0] => ib_wc_opcode_IB_WC_RECV,
    crate::history::completions::RECEIVES[1] => ib_wc_opcode_IB_WC_RECV_RDMA_WITH_IMM,
    crate::wire::DropReason::OVERSIZE.0 => rxe_drop_reason_RXE_DROP_OVERSIZE,
}
