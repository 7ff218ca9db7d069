// SPDX-License-Identifier: GPL-2.0

//! Everything that can be wrong, a file for each family.
//!
//! Beside each [`Cause`] is the function that says it of an object, with evidence and a remedy.

pub(super) mod cannot_send;
pub(super) mod completions;
pub(super) mod device;
pub(super) mod failed;
pub(super) mod looks_idle;
pub(super) mod malformed;
pub(super) mod mismatch;
pub(super) mod no_answer;
pub(super) mod no_receive;

use super::Cause;

/// Every cause. Findings are listed in this order.
pub const ALL: &[&Cause] = &[
    &device::PORT_DOWN,
    &device::GSI_ERROR,
    &malformed::MALFORMED_RING,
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
];
