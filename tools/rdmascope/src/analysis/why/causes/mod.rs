// SPDX-License-Identifier: GPL-2.0

//! Everything that can be wrong, a file for each family.
//!
//! Beside each [`Cause`] is the function that says it of an object, with evidence and a remedy.

pub(crate) mod cannot_send;
pub(crate) mod completions;
pub(crate) mod device;
pub(crate) mod drops;
pub(crate) mod fabric;
pub(crate) mod failed;
pub(crate) mod limits;
pub(crate) mod looks_idle;
pub(crate) mod malformed;
pub(crate) mod mismatch;
pub(crate) mod no_answer;
pub(crate) mod no_receive;
pub(crate) mod path;
pub(crate) mod polling;
pub(crate) mod recorded;
pub(crate) mod setup;
pub(crate) mod slow;
pub(crate) mod taken_away;

use super::Cause;

/// Every cause that a sample can show.
pub fn all() -> impl Iterator<Item = &'static Cause> {
    FINDINGS.iter().chain(WARNINGS).copied()
}

/// Those, and the causes that only a recorder sees.
pub fn with_recorded() -> impl Iterator<Item = &'static Cause> {
    all().chain(RECORDED.iter().copied())
}

/// The causes of what has stopped or failed, in the order in which it is listed.
pub const FINDINGS: &[&Cause] = &[
    &device::NO_SUBNET_MANAGER,
    &device::PORT_DOWN,
    &device::GSI_ERROR,
    &malformed::MALFORMED_RING,
    &taken_away::GID_REMOVED,
    &polling::OWNER_STOPPED,
    &polling::MISSED_WAKEUP,
    &polling::PEER_WAITS,
    &completions::CQ_OVERTAKEN,
    &completions::CQ_OVERRUN,
    &completions::CQ_FULL,
    &mismatch::PATH_MTU,
    &mismatch::NETDEV_MTU,
    &mismatch::ACCESS_DENIED,
    &no_receive::NO_RECEIVE,
    &no_receive::SRQ_EMPTY,
    &no_receive::RNR_WAIT,
    &no_answer::PEER_DESTROYED,
    &no_answer::PEER_NOT_READY,
    &no_answer::WRONG_GID,
    &no_answer::WRONG_QPN,
    &no_answer::WRONG_PSN,
    &no_answer::REPLIES_LOST,
    &no_answer::TIMEOUT_ZERO,
    &no_answer::NO_ANSWER,
    &no_answer::RETRIES_EXHAUSTED,
    &cannot_send::NOT_RTS,
    &cannot_send::NOT_STARTED,
    &cannot_send::READ_LIMIT_ZERO,
    &cannot_send::FENCE,
    &failed::QP_ERROR,
    &looks_idle::IDLE_PEER_GONE,
    &looks_idle::NOT_ACCEPTED,
    &looks_idle::CONNECT_WAIT,
    &setup::REJECTED,
    &setup::UNRESOLVED,
];

/// The causes of what is slow or about to fail, likewise.
pub const WARNINGS: &[&Cause] = &[
    &polling::NOT_POLLING,
    &polling::PEER_STOPPED,
    &taken_away::GID_STALE,
    &taken_away::UNMAPPED_MEMORY,
    &drops::WRONG_QKEY,
    &drops::RECEIVE_TOO_SMALL,
    &drops::DROPPED,
    &slow::LATE_RECEIVES,
    &slow::PACKET_LOSS,
    &setup::CONNECTING,
    &setup::UNCONNECTED,
    &limits::MEMLOCK_LIMIT,
    &limits::CGROUP_LIMIT,
    &limits::DEVICE_LIMIT,
    &fabric::LINK_FLAPPED,
    &fabric::LINK_ERRORS,
    &fabric::CONGESTION,
    &fabric::PAUSED,
    &fabric::PCIE_ERRORS,
    &fabric::PCIE_SLOW,
    &path::ROCE_V1,
    &path::SMALL_MTU,
];

/// The causes that only a recorder sees.
pub const RECORDED: &[&Cause] = &[
    &recorded::MEMLOCK_EXCEEDED,
    &recorded::CGROUP_FULL,
    &recorded::BEYOND_DEVICE_LIMIT,
    &recorded::BAD_TRANSITION,
    &recorded::BAD_ARGUMENT,
    &recorded::BAD_GID_INDEX,
    &recorded::NO_ROUTE,
    &recorded::BAD_MEMORY,
    &recorded::STILL_IN_USE,
    &recorded::CALL_FAILED,
    &recorded::PEER_DIED,
    &recorded::PEER_CLOSED_FIRST,
    &recorded::UNREACHABLE,
    &recorded::DEVICE_FAILED,
    &recorded::FAILED_EXIT,
];
