// SPDX-License-Identifier: GPL-2.0

//! The numbers of nldev's protocol. Names leave out `RES_`.
//!
//! C header: [`include/uapi/rdma/rdma_netlink.h`](srctree/include/uapi/rdma/rdma_netlink.h)

use crate::bindings::c_enum;

c_enum! {
    /// The type of an attribute, `RDMA_NLDEV_ATTR_*`.
    pub enum Attr: u16 = rdma_nldev_attr_RDMA_NLDEV_ATTR_ {
        Pad = PAD,
        DevIndex = DEV_INDEX,
        DevName = DEV_NAME,
        DevDim = DEV_DIM,
        PortIndex = PORT_INDEX,
        Driver = DRIVER,
        DriverDetails = DRIVER_DETAILS,
        DriverPrintType = DRIVER_PRINT_TYPE,
        DriverS32 = DRIVER_S32,
        DriverString = DRIVER_STRING,
        DriverU32 = DRIVER_U32,
        DriverU64 = DRIVER_U64,
        MinRange = MIN_RANGE,
        MaxRange = MAX_RANGE,
        CmId = RES_CM_ID,
        CmIdEntry = RES_CM_ID_ENTRY,
        CmIdn = RES_CM_IDN,
        Cq = RES_CQ,
        CqEntry = RES_CQ_ENTRY,
        Cqe = RES_CQE,
        Cqn = RES_CQN,
        Ctx = RES_CTX,
        CtxEntry = RES_CTX_ENTRY,
        Ctxn = RES_CTXN,
        DstAddr = RES_DST_ADDR,
        KernName = RES_KERN_NAME,
        Lkey = RES_LKEY,
        LocalDmaLkey = RES_LOCAL_DMA_LKEY,
        Lqpn = RES_LQPN,
        Mr = RES_MR,
        MrEntry = RES_MR_ENTRY,
        Mrlen = RES_MRLEN,
        Mrn = RES_MRN,
        PathMigState = RES_PATH_MIG_STATE,
        Pd = RES_PD,
        PdEntry = RES_PD_ENTRY,
        Pdn = RES_PDN,
        Pid = RES_PID,
        PollCtx = RES_POLL_CTX,
        Ps = RES_PS,
        Qp = RES_QP,
        QpEntry = RES_QP_ENTRY,
        Raw = RES_RAW,
        Rkey = RES_RKEY,
        RqPsn = RES_RQ_PSN,
        Rqpn = RES_RQPN,
        SqPsn = RES_SQ_PSN,
        SrcAddr = RES_SRC_ADDR,
        Srq = RES_SRQ,
        SrqEntry = RES_SRQ_ENTRY,
        Srqn = RES_SRQN,
        State = RES_STATE,
        Subtype = RES_SUBTYPE,
        SummaryEntryCurr = RES_SUMMARY_ENTRY_CURR,
        Type = RES_TYPE,
        UnsafeGlobalRkey = RES_UNSAFE_GLOBAL_RKEY,
        Usecnt = RES_USECNT,
        StatCounter = STAT_COUNTER,
        StatCounterEntry = STAT_COUNTER_ENTRY,
        StatCounterId = STAT_COUNTER_ID,
        StatHwcounters = STAT_HWCOUNTERS,
        StatHwcounterEntry = STAT_HWCOUNTER_ENTRY,
        StatHwcounterEntryName = STAT_HWCOUNTER_ENTRY_NAME,
        StatHwcounterEntryValue = STAT_HWCOUNTER_ENTRY_VALUE,
        StatMode = STAT_MODE,
        StatRes = STAT_RES,
    }
}

c_enum! {
    /// A command, `RDMA_NLDEV_CMD_*`.
    pub enum Command: u16 = rdma_nldev_command_RDMA_NLDEV_CMD_ {
        CmIdGet = RES_CM_ID_GET,
        CqGet = RES_CQ_GET,
        CqGetRaw = RES_CQ_GET_RAW,
        CtxGet = RES_CTX_GET,
        MrGet = RES_MR_GET,
        MrGetRaw = RES_MR_GET_RAW,
        PdGet = RES_PD_GET,
        QpGet = RES_QP_GET,
        QpGetRaw = RES_QP_GET_RAW,
        SrqGet = RES_SRQ_GET,
        SrqGetRaw = RES_SRQ_GET_RAW,
        StatGet = STAT_GET,
    }
}
