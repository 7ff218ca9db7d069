// SPDX-License-Identifier: GPL-2.0

//! The statuses, operations and flags of the verbs.

use std::fmt;

use serde::{de, Deserialize, Deserializer, Serialize, Serializer};

use super::names::named;

named! {
    /// `enum ib_wc_status`.
    CompletionStatus {
        Success = 0 "SUCCESS",
        LocLenErr = 1 "LOC_LEN_ERR",
        LocQpOpErr = 2 "LOC_QP_OP_ERR",
        LocEecOpErr = 3 "LOC_EEC_OP_ERR",
        LocProtErr = 4 "LOC_PROT_ERR",
        WrFlushErr = 5 "WR_FLUSH_ERR",
        MwBindErr = 6 "MW_BIND_ERR",
        BadRespErr = 7 "BAD_RESP_ERR",
        LocAccessErr = 8 "LOC_ACCESS_ERR",
        RemInvReqErr = 9 "REM_INV_REQ_ERR",
        RemAccessErr = 10 "REM_ACCESS_ERR",
        RemOpErr = 11 "REM_OP_ERR",
        RetryExcErr = 12 "RETRY_EXC_ERR",
        RnrRetryExcErr = 13 "RNR_RETRY_EXC_ERR",
        LocRddViolErr = 14 "LOC_RDD_VIOL_ERR",
        RemInvRdReqErr = 15 "REM_INV_RD_REQ_ERR",
        RemAbortErr = 16 "REM_ABORT_ERR",
        InvEecnErr = 17 "INV_EECN_ERR",
        InvEecStateErr = 18 "INV_EEC_STATE_ERR",
        FatalErr = 19 "FATAL_ERR",
        RespTimeoutErr = 20 "RESP_TIMEOUT_ERR",
        GeneralErr = 21 "GENERAL_ERR",
    }
}

named! {
    /// `enum ib_wr_opcode`.
    Opcode {
        RdmaWrite = 0 "RDMA_WRITE",
        RdmaWriteWithImm = 1 "RDMA_WRITE_WITH_IMM",
        Send = 2 "SEND",
        SendWithImm = 3 "SEND_WITH_IMM",
        RdmaRead = 4 "RDMA_READ",
        AtomicCmpAndSwp = 5 "ATOMIC_CMP_AND_SWP",
        AtomicFetchAndAdd = 6 "ATOMIC_FETCH_AND_ADD",
        LocalInv = 7 "LOCAL_INV",
        BindMw = 8 "BIND_MW",
        SendWithInv = 9 "SEND_WITH_INV",
        Tso = 10 "TSO",
        RdmaReadWithInv = 11 "RDMA_READ_WITH_INV",
        MaskedAtomicCmpAndSwp = 12 "MASKED_ATOMIC_CMP_AND_SWP",
        MaskedAtomicFetchAndAdd = 13 "MASKED_ATOMIC_FETCH_AND_ADD",
        Flush = 14 "FLUSH",
        AtomicWrite = 15 "ATOMIC_WRITE",
        RegMr = 32 "REG_MR",
    }
}

named! {
    /// What a request packet asks of a responder.
    RemoteOperation {
        Send = 1 "SEND",
        RdmaWrite = 2 "RDMA_WRITE",
        RdmaRead = 3 "RDMA_READ",
        Atomic = 4 "ATOMIC",
        Flush = 5 "FLUSH",
        AtomicWrite = 6 "ATOMIC_WRITE",
    }
}

named! {
    /// The check of a responder that a request failed.
    ResponderFault {
        BadReceiveWqe = 1 "bad_receive_wqe",
        OperationNotAllowed = 2 "operation_not_allowed",
        MisalignedAtomic = 3 "misaligned_atomic",
        MissingFirstPacket = 4 "missing_first_packet",
        MissingLastPacket = 5 "missing_last_packet",
        NoResponderResources = 6 "no_responder_resources",
        RkeyViolation = 7 "rkey_violation",
        InvalidateFailed = 8 "invalidate_failed",
        BadLength = 9 "bad_length",
        CqOverflow = 10 "cq_overflow",
    }
}

/// The bytes of an `enum ib_mtu`.
pub fn mtu_bytes(code: u32) -> Option<u32> {
    (1..=5).contains(&code).then(|| 128 << code)
}

/// `enum ib_access_flags`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccessFlags(pub u32);

impl fmt::Display for AccessFlags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMES: &[(u32, &str)] = &[
            (0x1, "local_write"),
            (0x2, "remote_write"),
            (0x4, "remote_read"),
            (0x8, "remote_atomic"),
            (0x10, "mw_bind"),
            (0x20, "zero_based"),
            (0x40, "on_demand"),
            (0x80, "hugetlb"),
            (0x100, "flush_global"),
            (0x200, "flush_persistent"),
            (0x10_0000, "relaxed_ordering"),
        ];

        let set = NAMES.iter().filter(|(bit, _)| self.0 & bit != 0);
        let mut parts: Vec<String> = set.map(|&(_, name)| name.into()).collect();
        let unnamed = NAMES.iter().fold(self.0, |rest, (bit, _)| rest & !bit);
        parts.extend((unnamed != 0).then(|| format!("{unnamed:#x}")));
        match parts.is_empty() {
            true => f.write_str("none"),
            false => f.write_str(&parts.join("|")),
        }
    }
}
