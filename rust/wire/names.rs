// SPDX-License-Identifier: GPL-2.0

//! Numbers that have names.
//!
//! Each is a plain number with constants rather than an `enum`, so that a value from a newer
//! kernel, or one that a process wrote into its ring, survives decoding.

use super::field::{
    Field,
    Value, //
};
use core::fmt;

macro_rules! named_number {
    (
        $(#[$doc:meta])* $type:ident: $int:ty, $value:expr,
        $($id:ident $raw:literal $name:literal)*
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $type(pub $int);

        impl $type {
            $(
                #[doc = concat!("`", $name, "`")]
                pub const $id: Self = Self($raw);
            )*

            /// Every known value, with its name.
            pub const NAMES: &'static [(u32, &'static str)] = &[$(($raw, $name)),*];
        }

        impl Field for $type {
            const SIZE: usize = <$int>::SIZE;

            fn put<'a>(&self, out: &'a mut [u8]) -> Option<&'a mut [u8]> {
                self.0.put(out)
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                <$int>::take(input).map(Self)
            }

            fn value(self) -> Value {
                $value(self)
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.value().fmt(f)
            }
        }
    };
}

macro_rules! choices {
    ($(#[$doc:meta])* $type:ident: $int:ty { $($id:ident = $raw:literal $name:literal,)* }) => {
        named_number! {
            $(#[$doc])* $type: $int,
            |this: $type| Value::Choice { raw: this.0.into(), name: this.name() },
            $($id $raw $name)*
        }

        impl $type {
            /// The value's name, if it has one.
            pub const fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($raw => Some($name),)*
                    _ => None,
                }
            }
        }
    };
}

macro_rules! flags {
    ($(#[$doc:meta])* $type:ident { $($id:ident = $raw:literal $name:literal,)* }) => {
        named_number! {
            $(#[$doc])* $type: u32,
            |this: $type| Value::Flags { bits: this.0, names: $type::NAMES },
            $($id $raw $name)*
        }

        impl $type {
            /// Whether every flag of `other` is set.
            pub const fn contains(self, other: Self) -> bool {
                self.0 & other.0 == other.0
            }
        }
    };
}

choices! {
    /// What a record describes.
    Kind: u16 {
        QP = 1 "qp",
        CQ = 2 "cq",
        MR = 3 "mr",
        SRQ = 4 "srq",
        RING = 5 "ring",
    }
}

choices! {
    /// Which queue a ring holds.
    Queue: u8 {
        SEND = 1 "sq",
        RECV = 2 "rq",
        SRQ = 3 "srq",
        CQ = 4 "cq",
    }
}

choices! {
    /// Whether the header of a ring is as rxe and a well-behaved owner leave it.
    RingState: u8 {
        OK = 0 "ok",
        MALFORMED = 1 "malformed",
        UNKNOWN = 2 "unknown",
    }
}

choices! {
    /// What a slot of a ring holds.
    SlotState: u8 {
        OUTSTANDING = 0 "outstanding",
        RETIRED = 1 "retired",
        UNUSED = 2 "unused",
        MALFORMED = 3 "malformed",
        UNKNOWN = 4 "unknown",
    }
}

choices! {
    /// `enum ib_qp_type`.
    QpType: u8 {
        GSI = 1 "GSI",
        RC = 2 "RC",
        UC = 3 "UC",
        UD = 4 "UD",
    }
}

choices! {
    /// `enum ib_qp_state`.
    QpState: u8 {
        RESET = 0 "RESET",
        INIT = 1 "INIT",
        RTR = 2 "RTR",
        RTS = 3 "RTS",
        SQD = 4 "SQD",
        SQE = 5 "SQE",
        ERR = 6 "ERR",
    }
}

choices! {
    /// The state of the work item that runs one side of a QP.
    TaskState: u8 {
        IDLE = 0 "idle",
        BUSY = 1 "busy",
        ARMED = 2 "armed",
        DRAINING = 3 "draining",
        DRAINED = 4 "drained",
        INVALID = 5 "invalid",
    }
}

choices! {
    /// What failed: a side of a QP, or the network device, which went down.
    Side: u8 {
        REQUESTER = 1 "requester",
        RESPONDER = 2 "responder",
        NETDEV = 3 "netdev",
    }
}

choices! {
    /// The check of the responder that a request failed.
    Cause: u8 {
        MALFORMED_WQE = 1 "bad_receive_wqe",
        UNSUPPORTED_OPCODE = 2 "operation_not_allowed",
        MISALIGNED_ATOMIC = 3 "misaligned_atomic",
        MISSING_FIRST = 4 "missing_first_packet",
        MISSING_LAST = 5 "missing_last_packet",
        NO_RESOURCES = 6 "no_responder_resources",
        RKEY_VIOLATION = 7 "rkey_violation",
        INVALIDATE_RKEY = 8 "invalidate_failed",
        LENGTH = 9 "bad_length",
        CQ_OVERFLOW = 10 "cq_overflow",
    }
}

choices! {
    /// The check that an access to memory failed.
    Check: u8 {
        UNKNOWN_KEY = 1 "unknown_key",
        STALE_KEY = 2 "stale_key",
        OTHER_PD = 3 "other_pd",
        OTHER_QP = 4 "other_qp",
        MISSING_ACCESS = 5 "missing_access",
        OUT_OF_RANGE = 6 "out_of_range",
        PAGE_FAULT = 7 "page_fault",
    }
}

choices! {
    /// Why a packet was dropped: a field of `drops`.
    DropReason: u8 {
        QKEY = 0 "qkey",
        PKEY = 1 "pkey",
        NO_RECEIVE = 2 "no_receive",
        TOO_LONG = 3 "too_long",
        STATE = 4 "state",
        STRANGER = 5 "stranger",
        ICRC = 6 "icrc",
        SEQUENCE = 7 "sequence",
        ACCESS = 8 "access",
        LENGTH = 9 "length",
        OVERSIZE = 10 "oversize",
    }
}

choices! {
    /// `enum ib_wc_status`.
    Status: u32 {
        SUCCESS = 0 "SUCCESS",
        LOC_LEN_ERR = 1 "LOC_LEN_ERR",
        LOC_QP_OP_ERR = 2 "LOC_QP_OP_ERR",
        LOC_EEC_OP_ERR = 3 "LOC_EEC_OP_ERR",
        LOC_PROT_ERR = 4 "LOC_PROT_ERR",
        WR_FLUSH_ERR = 5 "WR_FLUSH_ERR",
        MW_BIND_ERR = 6 "MW_BIND_ERR",
        BAD_RESP_ERR = 7 "BAD_RESP_ERR",
        LOC_ACCESS_ERR = 8 "LOC_ACCESS_ERR",
        REM_INV_REQ_ERR = 9 "REM_INV_REQ_ERR",
        REM_ACCESS_ERR = 10 "REM_ACCESS_ERR",
        REM_OP_ERR = 11 "REM_OP_ERR",
        RETRY_EXC_ERR = 12 "RETRY_EXC_ERR",
        RNR_RETRY_EXC_ERR = 13 "RNR_RETRY_EXC_ERR",
        LOC_RDD_VIOL_ERR = 14 "LOC_RDD_VIOL_ERR",
        REM_INV_RD_REQ_ERR = 15 "REM_INV_RD_REQ_ERR",
        REM_ABORT_ERR = 16 "REM_ABORT_ERR",
        INV_EECN_ERR = 17 "INV_EECN_ERR",
        INV_EEC_STATE_ERR = 18 "INV_EEC_STATE_ERR",
        FATAL_ERR = 19 "FATAL_ERR",
        RESP_TIMEOUT_ERR = 20 "RESP_TIMEOUT_ERR",
        GENERAL_ERR = 21 "GENERAL_ERR",
    }
}

choices! {
    /// `enum ib_wr_opcode`.
    Opcode: u32 {
        RDMA_WRITE = 0 "RDMA_WRITE",
        RDMA_WRITE_WITH_IMM = 1 "RDMA_WRITE_WITH_IMM",
        SEND = 2 "SEND",
        SEND_WITH_IMM = 3 "SEND_WITH_IMM",
        RDMA_READ = 4 "RDMA_READ",
        ATOMIC_CMP_AND_SWP = 5 "ATOMIC_CMP_AND_SWP",
        ATOMIC_FETCH_AND_ADD = 6 "ATOMIC_FETCH_AND_ADD",
        LOCAL_INV = 7 "LOCAL_INV",
        BIND_MW = 8 "BIND_MW",
        SEND_WITH_INV = 9 "SEND_WITH_INV",
        TSO = 10 "TSO",
        RDMA_READ_WITH_INV = 11 "RDMA_READ_WITH_INV",
        MASKED_ATOMIC_CMP_AND_SWP = 12 "MASKED_ATOMIC_CMP_AND_SWP",
        MASKED_ATOMIC_FETCH_AND_ADD = 13 "MASKED_ATOMIC_FETCH_AND_ADD",
        FLUSH = 14 "FLUSH",
        ATOMIC_WRITE = 15 "ATOMIC_WRITE",
        REG_MR = 32 "REG_MR",
    }
}

choices! {
    /// The operation that a request packet belongs to.
    Request: u8 {
        SEND = 1 "SEND",
        RDMA_WRITE = 2 "RDMA_WRITE",
        RDMA_READ = 3 "RDMA_READ",
        ATOMIC = 4 "ATOMIC",
        FLUSH = 5 "FLUSH",
        ATOMIC_WRITE = 6 "ATOMIC_WRITE",
    }
}

choices! {
    /// How far rxe has got with a send: `pending` is sent and not yet acknowledged.
    WqeState: u8 {
        POSTED = 0 "posted",
        PROCESSING = 1 "processing",
        PENDING = 2 "pending",
        DONE = 3 "done",
        ERROR = 4 "error",
    }
}

choices! {
    /// Which completion makes a CQ raise its next event.
    ArmState: u8 {
        UNARMED = 0 "unarmed",
        SOLICITED = 1 "solicited",
        NEXT = 2 "next",
    }
}

choices! {
    /// Whether an MR's keys work: `free` awaits a fast registration.
    MrState: u8 {
        INVALID = 0 "invalid",
        FREE = 1 "free",
        VALID = 2 "valid",
    }
}

choices! {
    /// `enum ib_mr_type`.
    MrType: u8 {
        MEM_REG = 0 "mem_reg",
        USER = 3 "user",
        DMA = 4 "dma",
    }
}

flags! {
    /// `enum ib_access_flags`.
    Access {
        LOCAL_WRITE = 0x1 "local_write",
        REMOTE_WRITE = 0x2 "remote_write",
        REMOTE_READ = 0x4 "remote_read",
        REMOTE_ATOMIC = 0x8 "remote_atomic",
        MW_BIND = 0x10 "mw_bind",
        ZERO_BASED = 0x20 "zero_based",
        ON_DEMAND = 0x40 "on_demand",
        HUGETLB = 0x80 "hugetlb",
        FLUSH_GLOBAL = 0x100 "flush_global",
        FLUSH_PERSISTENT = 0x200 "flush_persistent",
        RELAXED_ORDERING = 0x10_0000 "relaxed_ordering",
    }
}

flags! {
    /// `enum ib_send_flags`.
    SendFlags {
        FENCE = 0x1 "fence",
        SIGNALED = 0x2 "signaled",
        SOLICITED = 0x4 "solicited",
        INLINE = 0x8 "inline",
        IP_CSUM = 0x10 "ip_csum",
    }
}

flags! {
    /// What the requester has stopped to wait for.
    Waits {
        FENCE = 0x1 "fence",
        RD_ATOMIC = 0x2 "rd_atomic",
        PSN_WINDOW = 0x4 "psn_window",
        RNR_TIMER = 0x8 "rnr_timer",
        RETRY = 0x10 "retry",
        SKB = 0x20 "skb",
    }
}
