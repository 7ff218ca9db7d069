// SPDX-License-Identifier: GPL-2.0 OR MIT

//! What the card says that it can do. The driver then asks for little else.

use crate::{
    counters, cq, eq,
    field::Field,
    ifc::{atomic_caps, cmd_hca_cap::*, debug_cap},
    key,
    pci::BAR_SIZE,
    qp, receives,
    settings::Settings,
};

/// How many objects of most kinds there can be.
pub const LOG_OBJECTS: u32 = 18;
pub const LOG_USER_CONTEXTS: u32 = 16;

const FEATURES: &[Field] = &[
    // The port is read by commands and not by MADs, so it can be active with no subnet manager.
    IB_VIRT,
    RC,
    UC,
    UD,
    XRC,
    ATOMIC,
    PKV,
    QKV,
    // It has no multicast, so none is looped back.
    BLOCK_LB_MC,
    // Memory windows.
    IMAICL,
    UMR_EXTENDED_TRANSLATION_OFFSET,
    COMPACT_ADDRESS_VECTOR,
    SCTR_DATA_CQE,
    CQ_OI,
    CQ_RESIZE,
    VPORT_COUNTERS,
    OUT_OF_SEQ_CNT,
    RETRANSMISSION_Q_COUNTERS,
    ENHANCED_ERROR_Q_COUNTERS,
    RTS2RTS_QP_COUNTERS_SET_ID,
    DEBUG,
];

const LIMITS: &[(Field, u32)] = &[
    (NUM_PORTS, 1),
    (LOG_MAX_QP, LOG_OBJECTS),
    (LOG_MAX_CQ, LOG_OBJECTS),
    (LOG_MAX_SRQ, LOG_OBJECTS),
    (LOG_MAX_RMP, LOG_OBJECTS),
    (LOG_MAX_PD, LOG_OBJECTS),
    (LOG_MAX_XRCD, LOG_OBJECTS),
    (LOG_MAX_UMEM, LOG_OBJECTS),
    (LOG_MAX_UCTX, LOG_USER_CONTEXTS),
    (LOG_MAX_EQ, eq::LOG_QUEUES),
    (LOG_MAX_MKEY, key::LOG_KEYS),
    (MAX_QP_CNT, counters::SETS),
    (LOG_MAX_QP_SZ, receives::LOG_ENTRIES),
    (LOG_MAX_SRQ_SZ, receives::LOG_ENTRIES),
    (LOG_MAX_WQ_SZ, receives::LOG_ENTRIES),
    (LOG_MAX_CQ_SZ, cq::LOG_ENTRIES),
    (LOG_MAX_EQ_SZ, eq::LOG_ENTRIES),
    (MAX_WQE_SZ_SQ, 1024),
    (MAX_WQE_SZ_RQ, 1 << receives::LOG_STRIDE),
    (LOG_MAX_MSG, qp::LOG_MESSAGE),
    (LOG_MAX_RA_REQ_QP, 4),
    (LOG_MAX_RA_RES_QP, 4),
    (LOG_MAX_MRW_SZ, 64),
    (LOG_MAX_KLM_LIST_SIZE, key::LOG_INDIRECT_ENTRIES),
    (MAX_INDIRECTION, key::INDIRECTIONS),
    (LOG_PG_SZ, 12),
    (UAR_SZ, (BAR_SIZE >> 20).ilog2()),
    (LOG_BF_REG_SIZE, 9),
    (LOCAL_CA_ACK_DELAY, 16),
    (CQE_VERSION, 1),
    // The clock counts nanoseconds.
    (DEVICE_FREQUENCY_MHZ, 1_000),
    (DEVICE_FREQUENCY_KHZ, 1_000_000),
];

/// The fields of a group of capabilities that are not zero.
pub fn of_kind(kind: u32, settings: &Settings) -> Vec<(Field, u32)> {
    match kind {
        0 => FEATURES
            .iter()
            .map(|&feature| (feature, 1))
            .chain(LIMITS.iter().copied())
            .collect(),
        // Compare-and-swap and fetch-and-add, on 8 bytes, in the host's byte order.
        3 => vec![
            (atomic_caps::ATOMIC_OPERATIONS, 0b11),
            (atomic_caps::ATOMIC_SIZE_QP, 8),
            (atomic_caps::ATOMIC_REQ_8B_ENDIANNESS_MODE, 1),
            (atomic_caps::SUPPORTED_ATOMIC_REQ_8B_ENDIANNESS_MODE_1, 1),
        ],
        13 => vec![(debug_cap::RESOURCE_DUMP, settings.dumps.into())],
        _ => Vec::new(),
    }
}
