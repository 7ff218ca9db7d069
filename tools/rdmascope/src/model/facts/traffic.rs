// SPDX-License-Identifier: GPL-2.0

//! What a QP has carried, repeated and dropped. The counters only grow.

#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    /// Bytes of payload that it has sent, in requests and in read responses, each counted once.
    pub bytes_sent: u64,
    /// Bytes of payload that it has taken. A repeat is not counted.
    pub bytes_received: u64,
    pub packets_sent: u64,
    /// Request packets sent again, for any reason.
    pub packets_resent: u64,
    /// Request packets that came again after it had executed them.
    pub duplicates: u64,
    /// Nanoseconds that it has spent in RNR back-off.
    pub rnr_wait_ns: u64,
}

/// Why a packet was dropped with no word to either program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DropReason {
    /// A datagram had another Q_Key than the QP.
    Qkey,
    /// A packet had another P_Key than the port.
    Pkey,
    /// No receive was posted.
    NoReceive,
    /// The message was longer than the receive.
    TooLong,
    /// The QP was not ready to receive.
    State,
    /// It came from or to another address than the connection's, or is for another transport.
    Stranger,
    Checksum,
    /// An earlier packet of an unreliable connection's message was lost.
    Sequence,
    /// A write on an unreliable connection was not allowed.
    Access,
    /// A packet on an unreliable connection was not of the length that the path MTU gives.
    PathMtu,
    /// A datagram of the QP's own was longer than the port's MTU, and was never sent.
    Oversize,
}

#[derive(Clone, Debug, Default)]
pub struct Drops {
    /// The count of each reason that has occurred.
    pub counts: Vec<(DropReason, u64)>,
    pub last: Option<LastDrop>,
}

#[derive(Clone, Copy, Debug)]
pub struct LastDrop {
    pub reason: DropReason,
    /// Whether the QP has taken a message since or, after [`DropReason::Oversize`], sent one.
    pub delivered_since: bool,
    /// The QP that sent it, if it was a datagram.
    pub sender_qpn: Option<u32>,
    /// The Q_Key that it came with, if it was a datagram.
    pub qkey: Option<u32>,
    /// Bytes of payload in it. A datagram's GRH is not counted.
    pub length: Option<u32>,
    /// Bytes in the receive that it did not fit, or in the MTU.
    pub room: Option<u32>,
    /// The memory check that a write failed.
    pub access: Option<super::RefusedAccess>,
}
