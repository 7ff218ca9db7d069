// SPDX-License-Identifier: GPL-2.0

//! Reading a `struct rxe_qp`.

use super::{
    count,
    live::{
        field,
        Live, //
    },
    Queue, //
};
use crate::{
    bindings::*,
    rdma,
    slot::{
        Format,
        Work, //
    },
    wire::{
        self,
        Access,
        Gid,
        QpState,
        QpType,
        Status,
        TaskState,
        Waits, //
    },
};
use kernel::sync::{
    SpinLockIrq,
    SpinLockIrqGuard, //
};

/// A QP.
///
/// # Invariants
///
/// It is fully created, and is not destroyed during `'a`. Nor then are its device, PD, CQs, SRQ
/// and rings, which are all fixed when it is created.
#[derive(Clone, Copy)]
pub(crate) struct Qp<'a>(Live<'a, rxe_qp>);

impl<'a> Qp<'a> {
    /// # Safety
    ///
    /// `qp` must belong to an rxe device.
    pub(super) unsafe fn new(qp: &'a rdma::Qp) -> Self {
        // SAFETY: rxe embeds each of its `ib_qp`s in an `rxe_qp`.
        let raw = unsafe { kernel::container_of!(qp.as_raw(), rxe_qp, ibqp) };
        // SAFETY: The borrow of `qp` keeps it alive.
        // INVARIANT: It also says that it is fully created.
        Self(unsafe { Live::new(raw) })
    }

    pub(crate) fn identity(self) -> wire::Qp {
        let qp = self.0;
        let (scq, rcq, srq) = (field!(qp.scq), field!(qp.rcq), field!(qp.srq));
        // SAFETY: By the invariant the CQs are alive.
        let (scq, rcq) = unsafe { (Live::new(scq), Live::new(rcq)) };
        // SAFETY: By the invariant any SRQ is alive.
        let srq = (!srq.is_null()).then(|| unsafe { Live::new(srq) });
        wire::Qp {
            qpn: field!(qp.ibqp.qp_num),
            qp_type: self.qp_type(),
            state: self.state(),
            kernel: self.is_kernel(),
            pdn: self.pdn(),
            send_cqn: field!(scq.ibcq.res.id),
            recv_cqn: field!(rcq.ibcq.res.id),
            srqn: srq.map(|srq| field!(srq.ibsrq.res.id)),
            access: Access(field!(qp.attr.qp_access_flags) as u32),
            qkey: (!self.is_connected()).then_some(field!(qp.attr.qkey)),
            signal_all: field!(qp.sq_sig_type) == ib_sig_type_IB_SIGNAL_ALL_WR,
            sq_draining: field!(qp.attr.sq_draining) != 0,
            max_inline: count(field!(qp.sq.max_inline)),
        }
    }

    pub(crate) fn path(self) -> wire::Path {
        let qp = self.0;
        // A reset leaves the last address behind.
        let connected = self.is_connected();
        let sgid = self
            .sgid()
            .filter(|_| connected && !matches!(self.state(), QpState::RESET | QpState::INIT));
        let rxe = self.rxe();
        wire::Path {
            port: field!(qp.attr.port_num) as u8,
            sgid,
            dgid: sgid.and(Some(Gid(field!(qp.pri_av.grh.dgid.raw)))),
            dest_qpn: sgid.and(Some(field!(qp.attr.dest_qp_num))),
            sgid_index: field!(qp.pri_av.grh.sgid_index),
            hop_limit: field!(qp.pri_av.grh.hop_limit),
            traffic_class: field!(qp.pri_av.grh.traffic_class),
            flow_label: field!(qp.pri_av.grh.flow_label),
            udp_sport: field!(qp.src_port),
            path_mtu: connected.then_some(field!(qp.mtu)),
            port_mtu: field!(rxe.port.mtu_cap),
            netdev_mtu: self.netdev_mtu(),
        }
    }

    pub(crate) fn requester(self) -> wire::Requester {
        let qp = self.0;
        let waits = [
            (Waits::FENCE, field!(qp.req.wait_fence)),
            (Waits::RD_ATOMIC, field!(qp.req.need_rd_atomic)),
            (Waits::PSN_WINDOW, field!(qp.req.wait_psn)),
            (Waits::RNR_TIMER, field!(qp.req.wait_for_rnr_timer)),
            (Waits::RETRY, field!(qp.req.need_retry)),
            (Waits::SKB, field!(qp.need_req_skb)),
        ];
        let timers = [field!(&raw qp.retrans_timer), field!(&raw qp.rnr_nak_timer)];
        // SAFETY: They are in the QP. Unless it is RC they are zeroed, which reads as not pending.
        let pending = timers.map(|timer| unsafe { rxe_timer_pending(timer) });
        let [ack_timer_pending, rnr_timer_pending] = pending;
        let waiting = waits.iter().filter(|(_, set)| *set != 0);
        wire::Requester {
            start_psn: field!(qp.attr.sq_psn),
            next_psn: field!(qp.req.psn),
            unacked_psn: field!(qp.comp.psn),
            sq_next_index: count(field!(qp.req.wqe_index)),
            waits: Waits(waiting.fold(0, |bits, (flag, _)| bits | flag.0)),
            timeout: field!(qp.attr.timeout),
            retry_cnt: field!(qp.attr.retry_cnt),
            retries_left: field!(qp.comp.retry_cnt) as u8,
            rnr_retry: field!(qp.attr.rnr_retry),
            rnr_retries_left: field!(qp.comp.rnr_retry) as u8,
            max_rd_atomic: field!(qp.attr.max_rd_atomic).into(),
            rd_atomic_left: count(field!(qp.req.rd_atomic.counter)),
            retrying: field!(qp.comp.started_retry) != 0,
            ack_timer_pending,
            rnr_timer_pending,
            packets_out: count(field!(qp.skb_out.counter)),
            packets_queued: field!(qp.resp_pkts.qlen),
            task: TaskState(field!(qp.send_task.state) as u8),
            timeouts: self.counter(rxe_qp_counter_RXE_QP_CNT_TIMEOUT),
            rnr_naks_received: self.counter(rxe_qp_counter_RXE_QP_CNT_RCV_RNR_NAK),
            seq_naks_received: self.counter(rxe_qp_counter_RXE_QP_CNT_RCV_SEQ_NAK),
        }
    }

    pub(crate) fn responder(self) -> wire::Responder {
        let qp = self.0;
        wire::Responder {
            start_psn: field!(qp.attr.rq_psn),
            expected_psn: field!(qp.resp.psn),
            msn: field!(qp.resp.msn),
            status: Status(field!(qp.resp.status)),
            aeth_syndrome: field!(qp.resp.aeth_syndrome),
            sent_psn_nak: field!(qp.resp.sent_psn_nak) != 0,
            dropping: field!(qp.resp.drop_msg) != 0,
            resid: field!(qp.resp.resid),
            min_rnr_timer: field!(qp.attr.min_rnr_timer),
            max_dest_rd_atomic: field!(qp.attr.max_dest_rd_atomic).into(),
            packets_queued: field!(qp.req_pkts.qlen),
            task: TaskState(field!(qp.recv_task.state) as u8),
            rnr_naks_sent: self.counter(rxe_qp_counter_RXE_QP_CNT_SND_RNR_NAK),
            seq_naks_sent: self.counter(rxe_qp_counter_RXE_QP_CNT_SND_SEQ_NAK),
            rnr_drops: self.counter(rxe_qp_counter_RXE_QP_CNT_RNR_DROP),
        }
    }

    pub(crate) fn send_ring(self) -> Queue<'a> {
        let qp = self.0;
        let work = match self.is_connected() {
            true => Work::Connected,
            false => Work::Datagram,
        };
        let (queue, format) = (
            field!(qp.sq.queue),
            self.format(work, field!(qp.sq.max_sge)),
        );
        // SAFETY: By the invariant the ring is alive during `'a`, and rxe never resizes a QP.
        unsafe { Queue::new(queue, wire::Queue::SEND, Some(format)) }.sent_by(self)
    }

    /// A QP that uses an SRQ has none.
    pub(crate) fn recv_ring(self) -> Option<Queue<'a>> {
        let qp = self.0;
        let (queue, format) = (
            field!(qp.rq.queue),
            self.format(Work::Receive, field!(qp.rq.max_sge)),
        );
        // SAFETY: By the invariant any ring is alive during `'a`, and rxe never resizes a QP.
        (!queue.is_null()).then(|| unsafe { Queue::new(queue, wire::Queue::RECV, Some(format)) })
    }

    pub(super) fn live(self) -> Live<'a, rxe_qp> {
        self.0
    }

    pub(super) fn lock_state(self) -> SpinLockIrqGuard<'a, ()> {
        let qp = self.0;
        let lock = field!(&raw qp.state_lock);
        // SAFETY: By the invariant the QP, and so its lock, is initialised and alive during `'a`.
        unsafe { SpinLockIrq::from_raw(lock) }.lock()
    }

    pub(super) fn device(self) -> *mut ib_device {
        let qp = self.0;
        field!(qp.ibqp.device)
    }

    pub(super) fn rxe(self) -> Live<'a, rxe_dev> {
        // SAFETY: By the invariant the device is alive, and rxe embeds its own in an `rxe_dev`.
        unsafe { Live::new(kernel::container_of!(self.device(), rxe_dev, ib_dev)) }
    }

    pub(super) fn pdn(self) -> u32 {
        let qp = self.0;
        let pd = field!(qp.pd);
        // SAFETY: By the invariant the PD is alive.
        unsafe { read_once!((*pd).ibpd.res.id) }
    }

    fn counter(self, which: rxe_qp_counter) -> u64 {
        // SAFETY: By the invariant the QP is alive. This file passes only members of the enum.
        unsafe { rxe_qp_count(self.0.as_raw(), which) }
    }

    fn format(self, work: Work, max_sge: i32) -> Format {
        Format {
            work,
            max_sge: count(max_sge),
            kernel: self.is_kernel(),
        }
    }

    fn qp_type(self) -> QpType {
        let qp = self.0;
        QpType(field!(qp.ibqp.qp_type) as u8)
    }

    fn state(self) -> QpState {
        let qp = self.0;
        QpState(field!(qp.attr.qp_state) as u8)
    }

    pub(super) fn is_kernel(self) -> bool {
        // SAFETY: By the invariant the QP is alive, and the flag is fixed.
        !unsafe { (*self.0.as_raw()).is_user }
    }

    fn is_connected(self) -> bool {
        matches!(self.qp_type(), QpType::RC | QpType::UC)
    }

    fn sgid(self) -> Option<Gid> {
        let mut gid = ib_gid::default();
        // SAFETY: By the invariant the QP is alive, and `gid` is writable. Any bytes are a `raw`.
        unsafe {
            (rxe_av_sgid(&raw mut (*self.0.as_raw()).pri_av, &mut gid) == 0).then_some(Gid(gid.raw))
        }
    }

    fn netdev_mtu(self) -> Option<u32> {
        // SAFETY: By the invariant the QP and its device are alive. An rxe device has port 1.
        let netdev = unsafe { ib_device_get_netdev(self.device(), 1) };
        if netdev.is_null() {
            return None;
        }
        // SAFETY: The lookup took a reference.
        let mtu = unsafe { netdev_mtu(netdev) };
        // SAFETY: That reference is ours, and this is its last use.
        unsafe { dev_put(netdev) };
        Some(mtu)
    }
}
