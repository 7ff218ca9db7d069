// SPDX-License-Identifier: GPL-2.0

//! Every field of every record.
//!
//! The order here is the order of the bytes. A section's released fields never change. A new fact
//! is a new section, or an optional field in a second pair of braces after the released ones.
//!
//! `Named` makes a field readable by any user, so it is never for a key, a memory address, a
//! `wr_id` or an immediate. Values that could be kernel addresses are `None` for the kernel's own
//! objects.

use super::{
    field::{
        Field,
        Gid, //
    },
    names::*,
    section::{
        sections,
        FieldInfo,
        Layout,
        Section,
        Show, //
    },
};

sections! {
    /// A QP's identity and the objects that it uses.
    Qp = 1 "qp" 39 {
        /// The QP number.
        Raw qpn: u32,
        /// The transport.
        Raw qp_type: QpType,
        /// The state.
        Raw state: QpState,
        /// Whether the kernel, not a process, owns it.
        Raw kernel: bool,
        /// The id of its PD.
        Raw pdn: u32,
        /// The id of its send CQ.
        Named send_cqn: u32,
        /// The id of its receive CQ.
        Named recv_cqn: u32,
        /// The id of its SRQ.
        Named srqn: Option<u32>,
        /// What a peer may do through it.
        Named access: Access,
        /// The Q_Key of a UD or GSI QP.
        Hex qkey: Option<u32>,
        /// Whether every send makes a completion.
        Raw signal_all: bool,
        /// Whether it is in SQD with sends still in flight.
        Raw sq_draining: bool,
        /// The most bytes that a send can carry inline.
        Raw max_inline: u32,
    }

    /// Where a QP's packets go.
    Path = 2 "path" 63 {
        /// The port, or 0 before INIT.
        Raw port: u8,
        /// The local GID, once an RC or UC QP has an address.
        Named sgid: Option<Gid>,
        /// The peer's GID, likewise.
        Named dgid: Option<Gid>,
        /// The peer's QP number, likewise.
        Raw dest_qpn: Option<u32>,
        /// The index of the local GID in the port's table.
        Named sgid_index: u8,
        /// The IP time to live.
        Raw hop_limit: u8,
        /// The IP traffic class.
        Raw traffic_class: u8,
        /// The IPv6 flow label.
        Raw flow_label: u32,
        /// The UDP source port.
        Raw udp_sport: u16,
        /// The path MTU of an RC or UC QP, in bytes.
        Named path_mtu: Option<u32>,
        /// The port's active MTU, in bytes.
        Named port_mtu: u32,
        /// The MTU of the network device, if the port still has one.
        Named netdev_mtu: Option<u32>,
    }

    /// The side of a QP that sends requests and takes their acknowledgments.
    Requester = 3 "requester" 69 {
        /// The PSN that it was set to start from.
        Named start_psn: u32,
        /// The PSN of the next packet to send. A retry moves it back.
        Raw next_psn: u32,
        /// The oldest PSN not yet acknowledged (RC).
        Named unacked_psn: u32,
        /// The slot of the send queue to work on next.
        Named sq_next_index: u32,
        /// What it has stopped to wait for.
        Named waits: Waits,
        /// The ACK timeout is 4.096 us times 2 to this power; 0 never times out.
        Named timeout: u8,
        /// The limit on retries; 7 is for ever.
        Named retry_cnt: u8,
        /// Retries left.
        Named retries_left: u8,
        /// The limit on retries after an RNR NAK; 7 is for ever.
        Named rnr_retry: u8,
        /// RNR retries left.
        Named rnr_retries_left: u8,
        /// The limit on reads and atomics in flight.
        Named max_rd_atomic: u32,
        /// How many more of them may start.
        Raw rd_atomic_left: u32,
        /// Whether it has retried since the last acknowledgment.
        Raw retrying: bool,
        /// Whether the ACK timer is running.
        Raw ack_timer_pending: bool,
        /// Whether the RNR timer is running.
        Raw rnr_timer_pending: bool,
        /// Packets of this QP that the network stack holds.
        Named packets_out: u32,
        /// Responses received and not yet handled.
        Named packets_queued: u32,
        /// The state of its work item.
        Named task: TaskState,
        /// Times that the ACK timer expired with packets unacknowledged.
        Named timeouts: u64,
        /// RNR NAKs received.
        Named rnr_naks_received: u64,
        /// Sequence NAKs received.
        Named seq_naks_received: u64,
    }

    /// The side of a QP that executes a peer's requests.
    Responder = 4 "responder" 57 {
        /// The PSN that it was set to start from.
        Named start_psn: u32,
        /// The PSN that it expects next.
        Raw expected_psn: u32,
        /// Messages completed, modulo 2 to the 32.
        Named msn: u32,
        /// The status of the last request.
        Raw status: Status,
        /// The AETH syndrome of the response in hand.
        Hex aeth_syndrome: u8,
        /// Whether it has sent a sequence NAK and still awaits the expected PSN.
        Named sent_psn_nak: bool,
        /// Whether it is discarding the current message (UC, UD).
        Raw dropping: bool,
        /// Bytes left of the latest RDMA operation.
        Raw resid: u32,
        /// The code of the delay that its RNR NAKs ask for.
        Raw min_rnr_timer: u8,
        /// The limit on a peer's reads and atomics; 0 refuses them.
        Raw max_dest_rd_atomic: u32,
        /// Requests received and not yet handled.
        Named packets_queued: u32,
        /// The state of its work item.
        Named task: TaskState,
        /// RNR NAKs sent.
        Named rnr_naks_sent: u64,
        /// Sequence NAKs sent.
        Named seq_naks_sent: u64,
        /// UC or UD messages dropped because no receive was posted.
        Named rnr_drops: u64,
    }

    /// The error that moved a QP to ERR. A QP in ERR without one was put there by `modify_qp`.
    FirstError = 5 "first_error" 36 {
        /// What failed.
        Named side: Side,
        /// The completion status; `GENERAL_ERR` for a CQ overflow, `WR_FLUSH_ERR` for `netdev`.
        Named status: Status,
        /// The requester's failed operation.
        Named opcode: Option<Opcode>,
        /// The peer's operation that the responder failed.
        Named request: Option<Request>,
        /// The responder's reason.
        Named cause: Option<Cause>,
        /// The `wr_id` of the failed send, or of the receive in use.
        Hex wr_id: Option<u64>,
        /// The bytes of that work request.
        Named length: Option<u32>,
        /// When, in nanoseconds since 1970.
        Named time_ns: u64,
    }

    /// A CQ.
    Cq = 6 "cq" 22 {
        /// Its id.
        Named cqn: u32,
        /// Its number in rxe's log messages.
        Named index: u32,
        /// Whether the kernel, not a process, owns it.
        Raw kernel: bool,
        /// Which completion raises the next event.
        Named arm_state: ArmState,
        /// Send and receive queues that complete into it.
        Named num_wq: u32,
        /// Completions lost because it was full.
        Named overruns: u64,
    }

    /// An MR.
    Mr = 7 "mr" 48 {
        /// How it was made.
        Named mr_type: MrType,
        /// Whether its keys work.
        Named state: MrState,
        /// What it allows. `on_demand` is paged in as it is used.
        Named access: Access,
        /// The local key.
        Hex lkey: u32,
        /// The remote key.
        Hex rkey: u32,
        /// The address of its first byte, as work requests name it.
        Hex iova: Option<u64>,
        /// Bytes registered.
        Raw length: u64,
        /// Bytes of a process's memory that it pins, in whole pages.
        Named pinned_bytes: u64,
        /// Its page size is 2 to this power.
        Named page_shift: u8,
        /// Entries in use in its page table.
        Named pages: u32,
        /// Memory windows bound to it.
        Named num_mw: u32,
    }

    /// An SRQ.
    Srq = 8 "srq" 14 {
        /// Whether the kernel, not a process, owns it.
        Raw kernel: bool,
        /// The id of its PD.
        Raw pdn: u32,
        /// The depth below which it raises an event; 0 if unarmed.
        Named limit: u32,
        /// Whether it has failed.
        Named error: bool,
        /// QPs that receive from it.
        Named num_qp: u32,
    }

    /// The ring of a queue. It has `capacity + 1` slots, one always empty.
    Ring = 9 "ring" 35 {
        /// Which queue.
        Raw queue: Queue,
        /// `malformed` if its owner has damaged its header.
        Named ring_state: RingState,
        /// The most entries that it can hold.
        Named capacity: u32,
        /// The entries that it holds: outstanding work requests, or completions not yet polled.
        Named depth: u32,
        /// The slot to be filled next.
        Named producer_index: u32,
        /// The slot of the oldest entry.
        Named consumer_index: u32,
        /// The most SGEs in a work request.
        Named max_sge: Option<u32>,
        /// Bytes in a slot.
        Raw slot_bytes: u32,
        /// Bytes of kernel memory that it takes, in whole pages.
        Named ring_bytes: u64,
    }

    /// A slot of the last [`Ring`]. An unused or malformed one has only `index` and `slot`.
    Wqe = 10 "wqe" 82 {
        /// The slot's number.
        Raw index: u32,
        /// What the slot holds.
        Raw slot: SlotState,
        /// Whether SGEs were left out for lack of room.
        Raw cut: bool,
        /// The owner's cookie.
        Hex wr_id: Option<u64>,
        /// A send's operation; a receive has none.
        Raw opcode: Option<Opcode>,
        /// A send's flags.
        Raw flags: SendFlags,
        /// How far a send has got.
        Raw state: Option<WqeState>,
        /// The status of a send in the state `error`.
        Raw status: Option<Status>,
        /// The PSN of a send's first packet, once it has started.
        Raw first_psn: Option<u32>,
        /// The PSN of its last packet, likewise.
        Raw last_psn: Option<u32>,
        /// Bytes in all, inline or in SGEs.
        Raw length: u32,
        /// Bytes not yet transferred.
        Raw resid: u32,
        /// The SGEs that it has; 0 with inline data. Those of a retired send are not listed.
        Raw num_sge: u32,
        /// The address at the peer.
        Hex remote_addr: Option<u64>,
        /// The key at the peer, or the key to bind, register or invalidate.
        Hex rkey: Option<u32>,
        /// The immediate, read as a big-endian number.
        Hex imm: Option<u32>,
        /// The destination QP of a datagram.
        Raw remote_qpn: Option<u32>,
        /// The Q_Key of a datagram.
        Hex remote_qkey: Option<u32>,
    }

    /// A scatter/gather element of the last [`Wqe`].
    Sge = 11 "sge" 17 {
        /// The address of the buffer.
        Hex addr: Option<u64>,
        /// Its bytes.
        Raw length: u32,
        /// The key of its MR.
        Hex lkey: u32,
    }

    /// When a QP came to be as it is.
    Times = 12 "times" 8 {
        /// When it was made or last modified to another state, in nanoseconds since 1970.
        Named state_since_ns: u64,
    }

    /// What a QP has carried. Left out while all is 0.
    Traffic = 13 "traffic" 48 {
        /// Bytes of payload sent in requests and read responses. A repeat is not counted.
        Named bytes_sent: u64,
        /// Bytes of payload taken, likewise.
        Named bytes_received: u64,
        /// Request packets sent, with the repeats.
        Named packets_sent: u64,
        /// Request packets that had been sent before.
        Named packets_resent: u64,
        /// Request packets that came again after they had been executed.
        Named duplicates: u64,
        /// Nanoseconds spent waiting after RNR NAKs, with the wait in progress.
        Named rnr_wait_ns: u64,
    }

    /// The access to memory behind a QP's [`FirstError`], or else behind its [`LastDrop`].
    Refusal = 14 "refusal" 63 {
        /// The check that it failed.
        Named check: Check,
        /// Whether a peer's request named the key, and not one of the QP's own work requests.
        Named remote: bool,
        /// Whether it belongs to the last drop.
        Named dropped: bool,
        /// The key.
        Hex key: u32,
        /// The address of the SGE, or of what was left of the peer's request.
        Hex addr: Option<u64>,
        /// Its bytes.
        Named length: u32,
        /// The flags that it takes.
        Named needs: Access,
        /// The id of the QP's PD.
        Named pdn: u32,
        /// Whether the whole key matched. `other_pd` goes by the index alone.
        Raw key_matches: bool,
        /// Whether the key led to a memory window, which the `mr_` fields then describe.
        Named window: bool,
        /// The id of the MR that it led to, or that the window is bound to.
        Named mrn: Option<u32>,
        /// The id of the PD of that MR.
        Named mr_pdn: Option<u32>,
        /// The address of its first byte.
        Hex mr_iova: Option<u64>,
        /// Its bytes.
        Named mr_length: Option<u64>,
        /// What it allows.
        Named mr_access: Option<Access>,
    }

    /// The packets that a QP has dropped, by reason. Left out while there are none.
    Drops = 15 "drops" 99 {
        /// Datagrams with another Q_Key.
        Named qkey: Option<u64>,
        /// Packets with another P_Key.
        Named pkey: Option<u64>,
        /// UC or UD messages that found no receive.
        Named no_receive: Option<u64>,
        /// Datagrams that, with the 40 bytes of the GRH, were longer than the receive.
        Named too_long: Option<u64>,
        /// Requests that came before RTR, and responses before RTS.
        Named state: Option<u64>,
        /// Packets of another transport, or with other addresses than the connection's.
        Named stranger: Option<u64>,
        /// Packets with a wrong ICRC.
        Named icrc: Option<u64>,
        /// UC messages that came after a lost packet, and were lost with it.
        Named sequence: Option<u64>,
        /// UC writes that were not allowed.
        Named access: Option<u64>,
        /// UC packets of a length that the path MTU and their header do not give.
        Named length: Option<u64>,
        /// Its own datagrams that were longer than the port's MTU, and were not sent.
        Named oversize: Option<u64>,
    }

    /// The latest of the [`Drops`].
    LastDrop = 16 "last_drop" 21 {
        /// Why.
        Named reason: DropReason,
        /// Whether the QP has since received a message or, after `oversize`, sent one.
        Named delivered_since: bool,
        /// The QP that a datagram came from.
        Named sender_qpn: Option<u32>,
        /// The Q_Key that it came with.
        Hex qkey: Option<u32>,
        /// Bytes of payload.
        Named length: u32,
        /// The bytes of the receive for `too_long`, and the MTU for `oversize`.
        Named room: Option<u32>,
    }

    /// A QP's use of pinned pages that no process maps. Left out while there is none.
    Unmapped = 17 "unmapped" 20 {
        /// Times that it has read or written such a page.
        Named uses: u64,
        /// The id of the MR, the last time.
        Named mrn: u32,
        /// The address, likewise.
        Hex addr: u64,
    }

    /// A QP's oldest outstanding send, if it has one.
    Oldest = 18 "oldest" 15 {
        /// Its operation.
        Named opcode: Option<Opcode>,
        /// Its bytes.
        Named length: Option<u32>,
        /// The number of its slot, if that is malformed and so has neither.
        Named bad_slot: Option<u32>,
    }

    /// What waits in a CQ.
    Completions = 19 "completions" 11 {
        /// Whether its consumer index has ever been seen past the producer's.
        Named overtaken: bool,
        /// Successful receives among its oldest 256 completions, unless it is `overtaken`.
        Named receives: Option<u32>,
        /// The QP of the oldest of those, in a process's CQ.
        Named receiving_qpn: Option<u32>,
    }

    /// A CQ's completion channel, if it has one.
    Channel = 20 "channel" 3 {
        /// Whether it holds unread events, of any CQ.
        Named has_events: bool,
        /// Whether a thread is in `read`, `poll` or `select` on it.
        Named has_sleeper: bool,
        /// Whether epoll, io_uring or AIO watches it.
        Named is_watched: bool,
    }

    /// Where the last [`Wqe`] goes, if it is a datagram whose AH still exists.
    Destination = 21 "destination" 17 {
        /// The peer's GID.
        Raw dgid: Gid,
        /// The index of the local GID in the port's table.
        Raw sgid_index: u8,
    }
}
