// SPDX-License-Identifier: GPL-2.0

//! What a port counts, whatever its driver calls it.

use serde::{Deserialize, Serialize};

/// Something that a port counts for all its QPs together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PortEvent {
    /// A message came, and no receive was posted.
    NoReceive,
    /// An RNR NAK came: the peer had no receive.
    RnrNak,
    Timeout,
    /// A QP ran out of `retry_cnt`.
    GaveUp,
    /// A QP ran out of `rnr_retry`.
    GaveUpOnRnr,
    /// A request was refused for its key, range or access.
    Refused,
    OutOfSequence,
    /// A sequence NAK came: the peer missed a request.
    SequenceNak,
    /// A packet came with a mark of congestion, or a notice of one.
    Congestion,
    /// A tick passed with data to send, and no credit.
    Starved,
    /// The far end sent a pause frame.
    Paused,
    /// A microsecond passed in a pause that the far end had asked for.
    TimePaused,
    /// A remote host stopped answering, where the card keeps the connections itself.
    PeerUnresponsive,
    /// A good frame came, and was discarded.
    Discard,
    LinkDown,
    /// A symbol or a frame was damaged, or the link had to be retrained.
    LinkError,
    PacketSent,
    PacketReceived,
    /// Four bytes were sent.
    WordSent,
}

/// The counters that the InfiniBand specification and Linux's network devices name alike for all.
pub const STANDARD_COUNTERS: &[(PortEvent, &str)] = &[
    (PortEvent::LinkDown, "link_downed"),
    (PortEvent::LinkDown, "carrier_down_count"),
    (PortEvent::LinkError, "symbol_error"),
    (PortEvent::LinkError, "port_rcv_errors"),
    (PortEvent::LinkError, "link_error_recovery"),
    (PortEvent::LinkError, "local_link_integrity_errors"),
    (PortEvent::LinkError, "rx_crc_errors"),
    (PortEvent::Starved, "port_xmit_wait"),
    (PortEvent::PacketSent, "port_xmit_packets"),
    (PortEvent::PacketReceived, "port_rcv_packets"),
    (PortEvent::WordSent, "port_xmit_data"),
];

/// InfiniBand's counters of trouble stop at these values.
pub const COUNTER_MAXIMA: &[(&str, u64)] = &[
    ("link_downed", 0xff),
    ("link_error_recovery", 0xff),
    ("local_link_integrity_errors", 0xf),
    ("port_rcv_errors", 0xffff),
    ("port_xmit_wait", 0xffff_ffff),
    ("symbol_error", 0xffff),
];

/// Whether a counter's `name` is one that `pattern` stands for.
pub fn is_named(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name
            .strip_prefix(start)
            .is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}
