// SPDX-License-Identifier: GPL-2.0

//! The numbers of `<rdma/rdma_netlink.h>` that the reader uses.

const RDMA_NL_NLDEV: u16 = 5;

/// `RDMA_NL_GET_TYPE` for an nldev command.
pub fn message_type(command: u16) -> u16 {
    (RDMA_NL_NLDEV << 10) + command
}

/// The name of an `enum rdma_driver_id`.
pub fn driver_name(id: u32) -> Option<&'static str> {
    const FROM_ONE: &[&str] = &[
        "mlx5",
        "mlx4",
        "cxgb3",
        "cxgb4",
        "mthca",
        "bnxt_re",
        "ocrdma",
        "nes",
        "irdma",
        "vmw_pvrdma",
        "qedr",
        "hns",
        "usnic",
        "rxe",
        "hfi1",
        "qib",
        "efa",
        "siw",
        "erdma",
        "mana",
        "ionic",
    ];
    FROM_ONE.get((id as usize).checked_sub(1)?).copied()
}

/// `RDMA_NLDEV_CMD_*`.
pub mod cmd {
    pub const GET: u16 = 1;
    pub const PORT_GET: u16 = 5;
    pub const SYS_GET: u16 = 6;
    pub const RES_GET: u16 = 9;
    pub const RES_QP_GET: u16 = 10;
    pub const RES_CM_ID_GET: u16 = 11;
    pub const RES_CQ_GET: u16 = 12;
    pub const RES_MR_GET: u16 = 13;
    pub const RES_PD_GET: u16 = 14;
    pub const GET_CHARDEV: u16 = 15;
    pub const STAT_GET: u16 = 17;
    pub const RES_QP_GET_RAW: u16 = 19;
    pub const RES_CQ_GET_RAW: u16 = 20;
    pub const RES_MR_GET_RAW: u16 = 21;
    pub const RES_CTX_GET: u16 = 22;
    pub const RES_SRQ_GET: u16 = 23;
    pub const RES_SRQ_GET_RAW: u16 = 25;
}

/// `RDMA_NLDEV_ATTR_*`.
pub mod attr {
    pub const DEV_INDEX: u16 = 1;
    pub const DEV_NAME: u16 = 2;
    pub const PORT_INDEX: u16 = 3;
    pub const FW_VERSION: u16 = 5;
    pub const NODE_GUID: u16 = 6;
    pub const LID: u16 = 9;
    pub const SM_LID: u16 = 10;
    pub const PORT_STATE: u16 = 12;
    pub const PORT_PHYS_STATE: u16 = 13;
    pub const RES_SUMMARY: u16 = 15;
    pub const RES_SUMMARY_ENTRY_NAME: u16 = 17;
    pub const RES_SUMMARY_ENTRY_CURR: u16 = 18;
    pub const RES_QP: u16 = 19;
    pub const RES_LQPN: u16 = 21;
    pub const RES_RQPN: u16 = 22;
    pub const RES_RQ_PSN: u16 = 23;
    pub const RES_SQ_PSN: u16 = 24;
    pub const RES_TYPE: u16 = 26;
    pub const RES_STATE: u16 = 27;
    pub const RES_PID: u16 = 28;
    pub const RES_KERN_NAME: u16 = 29;
    pub const RES_CM_ID: u16 = 30;
    pub const RES_PS: u16 = 32;
    pub const RES_SRC_ADDR: u16 = 33;
    pub const RES_DST_ADDR: u16 = 34;
    pub const RES_CQ: u16 = 35;
    pub const RES_CQE: u16 = 37;
    pub const RES_USECNT: u16 = 38;
    pub const RES_POLL_CTX: u16 = 39;
    pub const RES_MR: u16 = 40;
    pub const RES_RKEY: u16 = 42;
    pub const RES_LKEY: u16 = 43;
    pub const RES_MRLEN: u16 = 45;
    pub const RES_PD: u16 = 46;
    pub const RES_LOCAL_DMA_LKEY: u16 = 48;
    pub const RES_UNSAFE_GLOBAL_RKEY: u16 = 49;
    pub const NDEV_NAME: u16 = 51;
    pub const DRIVER: u16 = 52;
    pub const DRIVER_STRING: u16 = 54;
    pub const DRIVER_S32: u16 = 56;
    pub const DRIVER_U32: u16 = 57;
    pub const DRIVER_S64: u16 = 58;
    pub const DRIVER_U64: u16 = 59;
    pub const RES_PDN: u16 = 60;
    pub const RES_CQN: u16 = 61;
    pub const RES_MRN: u16 = 62;
    pub const RES_CM_IDN: u16 = 63;
    pub const RES_CTXN: u16 = 64;
    pub const SYS_NETNS_MODE: u16 = 66;
    pub const DEV_PROTOCOL: u16 = 67;
    pub const CHARDEV_TYPE: u16 = 69;
    pub const UVERBS_DRIVER_ID: u16 = 73;
    pub const STAT_HWCOUNTERS: u16 = 80;
    pub const STAT_HWCOUNTER_ENTRY_NAME: u16 = 82;
    pub const STAT_HWCOUNTER_ENTRY_VALUE: u16 = 83;
    pub const RES_RAW: u16 = 85;
    pub const RES_CTX: u16 = 86;
    pub const RES_SRQ: u16 = 88;
    pub const RES_SRQN: u16 = 90;
    pub const MIN_RANGE: u16 = 91;
    pub const MAX_RANGE: u16 = 92;
    pub const DRIVER_DETAILS: u16 = 97;
    pub const RES_SUBTYPE: u16 = 98;

    /// One more than the highest above.
    pub const COUNT: usize = RES_SUBTYPE as usize + 1;

    /// Past `COUNT`, and so not in `Fields`, which every entry of a long dump would pay for.
    pub const RES_SUMMARY_ENTRY_MAX: u16 = 118;
}
