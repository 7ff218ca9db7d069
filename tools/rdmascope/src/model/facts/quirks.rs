// SPDX-License-Identifier: GPL-2.0

//! What a driver does its own way, and why it leaves facts unknown.

use super::PortEvent;
use crate::model::CompletionStatus;

/// Where a driver departs from the specification, or goes beyond it.
#[derive(Clone, Copy, Debug)]
pub struct Quirks {
    /// No process can make a QP that the kernel does not list.
    pub lists_every_qp: bool,
    /// A `retry_cnt` that is never counted down.
    pub endless_retry_count: Option<u8>,
    /// The ACK timer runs, and spends `retry_cnt`, during an RNR wait.
    pub times_out_during_rnr_wait: bool,
    /// A post before RTS is refused, and yet stays in the queue.
    pub keeps_refused_posts: bool,
    /// Packets between two QPs of one device do not pass through its network device.
    pub loops_back: bool,
    /// The device is made with `rdma link add`, and every QP fails when its netdev goes down.
    pub fails_with_netdev: bool,
    /// The status of a request whose packet the network stack would not take.
    pub unsendable_status: Option<CompletionStatus>,
    /// A program can make queues that the kernel does not list, through this interface.
    pub unlisted_queues: Option<&'static str>,
    /// No QP can be queried, and so none listed.
    pub lacks_query: bool,
    /// A query of a QP gives its state, and may leave the other attributes unset.
    pub answers_only_state: bool,
    /// The PSNs in a QP's entry are those that it was given, or are not known to be newer.
    pub stale_psns: bool,
    /// A query of a QP gives one path MTU, whatever the QP has.
    pub misreports_mtu: bool,
    /// A `max_dest_rd_atomic` of 0 reads as 1, with reads and atomics taken out of the access flags.
    pub hides_no_reads: bool,
    /// The most packets that a requester has unacknowledged, but for the replies to a read.
    pub send_window: Option<u32>,
    /// The format of its raw records, if they are a card's own, whose indexes may lag.
    pub card_records: Option<&'static str>,
    /// What a RoCE port takes off its netdev's MTU before it rounds down to its own.
    pub header_room: Option<u32>,
    /// The names of its ports' counters. A `*` stands for any text.
    pub counters: &'static [(PortEvent, &'static str)],
    /// The names of the counters that can also fall.
    pub gauges: &'static [&'static str],
}

impl Quirks {
    pub const NONE: Self = Self {
        lists_every_qp: false,
        endless_retry_count: None,
        times_out_during_rnr_wait: false,
        keeps_refused_posts: false,
        loops_back: false,
        fails_with_netdev: false,
        unsendable_status: None,
        unlisted_queues: None,
        lacks_query: false,
        answers_only_state: false,
        stale_psns: false,
        misreports_mtu: false,
        hides_no_reads: false,
        send_window: None,
        card_records: None,
        header_room: None,
        counters: &[],
        gauges: &[],
    };
}

/// Why facts about a device's objects are unknown.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    /// The reader lacked `CAP_NET_ADMIN`.
    Privilege,
    /// It could not load the probe that would give them, for want of root.
    NotRoot,
    /// It was inside a user namespace, where no capability counts.
    UserNamespace,
    /// This module would give the facts.
    ModuleNotLoaded(&'static str),
    /// This module would give the facts, but the kernel does not have it.
    ModuleNotInstalled(&'static str),
    /// The kernel should have given them, and did not.
    QueryFailed,
    /// The driver's record was read, but not understood.
    Undecodable,
    /// The card's record disagrees with the kernel's list.
    Disbelieved,
    /// The objects are made through an interface that the kernel does not track.
    Untracked(&'static str),
    /// The driver cannot be asked about them.
    NoQuery,
    /// The kernel is too old to give them.
    OldKernel,
    /// The driver's record is from a version that did not keep them.
    OldRecord,
    /// A counter has reached its maximum.
    Saturated,
    /// The driver gives them in no form that is understood.
    Driver,
}

impl Obstacle {
    /// Whether the user can remove it on this kernel and with this driver.
    pub fn is_curable(&self) -> bool {
        !matches!(
            self,
            Self::ModuleNotInstalled(_)
                | Self::OldKernel
                | Self::OldRecord
                | Self::Driver
                | Self::Saturated
                | Self::Disbelieved
                | Self::Untracked(_)
                | Self::NoQuery
        )
    }
}
