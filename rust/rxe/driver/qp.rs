// SPDX-License-Identifier: GPL-2.0

//! Reading a `struct rxe_qp`.

use super::{count, notes::Notes, Queue};
use crate::{
    bindings::*,
    rdma,
    slot::{Format, Work},
    wire::{self, Access, Gid, QpState, QpType, Status, TaskState, Waits},
};
use core::marker::PhantomData;

/// A QP.
///
/// # Invariants
///
/// It is fully created, and is not destroyed during `'a`. Nor then are its device, PD, CQs, SRQ
/// and rings, which are all fixed when it is created.
#[derive(Clone, Copy)]
pub(crate) struct Qp<'a>(*mut rxe_qp, PhantomData<&'a ()>);

impl<'a> Qp<'a> {
    /// # Safety
    ///
    /// `qp` must belong to an rxe device.
    pub(super) unsafe fn new(qp: &'a rdma::Qp) -> Self {
        // SAFETY: rxe embeds each of its `ib_qp`s in an `rxe_qp`.
        let raw = unsafe { kernel::container_of!(qp.as_raw(), rxe_qp, ibqp) };
        // INVARIANT: The borrow of `qp` says so.
        Self(raw, PhantomData)
    }

    pub(crate) fn identity(self) -> wire::Qp {
        let qp = self.0;
        // SAFETY: By the invariant `qp` and the objects that it points to are alive.
        unsafe {
            let (pd, scq, rcq, srq) = ((*qp).pd, (*qp).scq, (*qp).rcq, (*qp).srq);
            wire::Qp {
                qpn: read_once!((*qp).ibqp.qp_num),
                qp_type: self.qp_type(),
                state: self.state(),
                kernel: self.is_kernel(),
                pdn: read_once!((*pd).ibpd.res.id),
                send_cqn: read_once!((*scq).ibcq.res.id),
                recv_cqn: read_once!((*rcq).ibcq.res.id),
                srqn: (!srq.is_null()).then(|| read_once!((*srq).ibsrq.res.id)),
                access: Access(read_once!((*qp).attr.qp_access_flags) as u32),
                qkey: (!self.is_connected()).then_some(read_once!((*qp).attr.qkey)),
                signal_all: read_once!((*qp).sq_sig_type) == ib_sig_type_IB_SIGNAL_ALL_WR,
                sq_draining: read_once!((*qp).attr.sq_draining) != 0,
                max_inline: count(read_once!((*qp).sq.max_inline)),
            }
        }
    }

    pub(crate) fn path(self) -> wire::Path {
        let qp = self.0;
        // A reset leaves the last address behind.
        let connected = self.is_connected();
        let sgid = self
            .sgid()
            .filter(|_| connected && !matches!(self.state(), QpState::RESET | QpState::INIT));
        // SAFETY: By the invariant `qp` and its device, which is an rxe device, are alive.
        unsafe {
            let rxe = kernel::container_of!((*qp).ibqp.device, rxe_dev, ib_dev);
            wire::Path {
                port: read_once!((*qp).attr.port_num) as u8,
                sgid,
                dgid: sgid.and(Some(Gid(read_once!((*qp).pri_av.grh.dgid.raw)))),
                dest_qpn: sgid.and(Some(read_once!((*qp).attr.dest_qp_num))),
                sgid_index: read_once!((*qp).pri_av.grh.sgid_index),
                hop_limit: read_once!((*qp).pri_av.grh.hop_limit),
                traffic_class: read_once!((*qp).pri_av.grh.traffic_class),
                flow_label: read_once!((*qp).pri_av.grh.flow_label),
                udp_sport: read_once!((*qp).src_port),
                path_mtu: connected.then_some(read_once!((*qp).mtu)),
                port_mtu: read_once!((*rxe).port.mtu_cap),
                netdev_mtu: self.netdev_mtu(),
            }
        }
    }

    pub(crate) fn requester(self) -> wire::Requester {
        let qp = self.0;
        // SAFETY: By the invariant `qp` is alive. The timers of a QP that is not RC are zeroed,
        // which reads as not pending.
        unsafe {
            let waits = [
                (Waits::FENCE, read_once!((*qp).req.wait_fence)),
                (Waits::RD_ATOMIC, read_once!((*qp).req.need_rd_atomic)),
                (Waits::PSN_WINDOW, read_once!((*qp).req.wait_psn)),
                (Waits::RNR_TIMER, read_once!((*qp).req.wait_for_rnr_timer)),
                (Waits::RETRY, read_once!((*qp).req.need_retry)),
                (Waits::SKB, read_once!((*qp).need_req_skb)),
            ];
            let waiting = waits.iter().filter(|(_, set)| *set != 0);
            wire::Requester {
                start_psn: read_once!((*qp).attr.sq_psn),
                next_psn: read_once!((*qp).req.psn),
                unacked_psn: read_once!((*qp).comp.psn),
                sq_next_index: count(read_once!((*qp).req.wqe_index)),
                waits: Waits(waiting.fold(0, |bits, (flag, _)| bits | flag.0)),
                timeout: read_once!((*qp).attr.timeout),
                retry_cnt: read_once!((*qp).attr.retry_cnt),
                retries_left: read_once!((*qp).comp.retry_cnt) as u8,
                rnr_retry: read_once!((*qp).attr.rnr_retry),
                rnr_retries_left: read_once!((*qp).comp.rnr_retry) as u8,
                max_rd_atomic: read_once!((*qp).attr.max_rd_atomic).into(),
                rd_atomic_left: count(read_once!((*qp).req.rd_atomic.counter)),
                retrying: read_once!((*qp).comp.started_retry) != 0,
                ack_timer_pending: rxe_timer_pending(&raw const (*qp).retrans_timer),
                rnr_timer_pending: rxe_timer_pending(&raw const (*qp).rnr_nak_timer),
                packets_out: count(read_once!((*qp).skb_out.counter)),
                packets_queued: rxe_skb_queue_len(&raw const (*qp).resp_pkts),
                task: TaskState(read_once!((*qp).send_task.state) as u8),
                timeouts: rxe_qp_count(qp, rxe_qp_counter_RXE_QP_CNT_TIMEOUT),
                rnr_naks_received: rxe_qp_count(qp, rxe_qp_counter_RXE_QP_CNT_RCV_RNR_NAK),
                seq_naks_received: rxe_qp_count(qp, rxe_qp_counter_RXE_QP_CNT_RCV_SEQ_NAK),
            }
        }
    }

    pub(crate) fn responder(self) -> wire::Responder {
        let qp = self.0;
        // SAFETY: By the invariant `qp` is alive.
        unsafe {
            wire::Responder {
                start_psn: read_once!((*qp).attr.rq_psn),
                expected_psn: read_once!((*qp).resp.psn),
                msn: read_once!((*qp).resp.msn),
                status: Status(read_once!((*qp).resp.status)),
                aeth_syndrome: read_once!((*qp).resp.aeth_syndrome),
                sent_psn_nak: read_once!((*qp).resp.sent_psn_nak) != 0,
                dropping: read_once!((*qp).resp.drop_msg) != 0,
                resid: read_once!((*qp).resp.resid),
                min_rnr_timer: read_once!((*qp).attr.min_rnr_timer),
                max_dest_rd_atomic: read_once!((*qp).attr.max_dest_rd_atomic).into(),
                packets_queued: rxe_skb_queue_len(&raw const (*qp).req_pkts),
                task: TaskState(read_once!((*qp).recv_task.state) as u8),
                rnr_naks_sent: rxe_qp_count(qp, rxe_qp_counter_RXE_QP_CNT_SND_RNR_NAK),
                seq_naks_sent: rxe_qp_count(qp, rxe_qp_counter_RXE_QP_CNT_SND_SEQ_NAK),
                rnr_drops: rxe_qp_count(qp, rxe_qp_counter_RXE_QP_CNT_RNR_DROP),
            }
        }
    }

    pub(crate) fn notes(self) -> Notes {
        // SAFETY: By the invariant the QP and its PD are alive.
        unsafe { Notes::read(self.0) }
    }

    pub(crate) fn send_ring(self) -> Queue<'a> {
        let qp = self.0;
        let work = match self.is_connected() {
            true => Work::Connected,
            false => Work::Datagram,
        };
        // SAFETY: By the invariant `qp` and its ring are alive during `'a`. rxe never resizes a QP.
        unsafe {
            let format = self.format(work, read_once!((*qp).sq.max_sge));
            Queue::new((*qp).sq.queue, wire::Queue::SEND, Some(format)).sent_by(qp)
        }
    }

    /// A QP that uses an SRQ has none.
    pub(crate) fn recv_ring(self) -> Option<Queue<'a>> {
        let qp = self.0;
        // SAFETY: By the invariant any ring is alive during `'a`, and rxe never resizes a QP.
        unsafe {
            let format = self.format(Work::Receive, read_once!((*qp).rq.max_sge));
            let queue = (*qp).rq.queue;
            (!queue.is_null()).then(|| Queue::new(queue, wire::Queue::RECV, Some(format)))
        }
    }

    pub(super) fn device(self) -> *mut ib_device {
        // SAFETY: By the invariant the QP is alive, and its device is fixed.
        unsafe { (*self.0).ibqp.device }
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
        // SAFETY: By the invariant `qp` is alive.
        QpType(unsafe { read_once!((*qp).ibqp.qp_type) } as u8)
    }

    fn state(self) -> QpState {
        let qp = self.0;
        // SAFETY: By the invariant `qp` is alive.
        QpState(unsafe { read_once!((*qp).attr.qp_state) } as u8)
    }

    fn is_kernel(self) -> bool {
        let qp = self.0;
        // SAFETY: By the invariant `qp` is alive, and the flag is fixed.
        !unsafe { (*qp).is_user }
    }

    fn is_connected(self) -> bool {
        matches!(self.qp_type(), QpType::RC | QpType::UC)
    }

    fn sgid(self) -> Option<Gid> {
        let mut gid = ib_gid::default();
        // SAFETY: By the invariant the QP is alive, and `gid` is writable. Any bytes are a `raw`.
        unsafe { (rxe_av_sgid(&raw mut (*self.0).pri_av, &mut gid) == 0).then_some(Gid(gid.raw)) }
    }

    fn netdev_mtu(self) -> Option<u32> {
        // SAFETY: By the invariant the QP and its device are alive. An rxe device has port 1.
        let netdev = unsafe { ib_device_get_netdev((*self.0).ibqp.device, 1) };
        if netdev.is_null() {
            return None;
        }
        // SAFETY: The lookup took a reference, which is dropped after the last use.
        unsafe {
            let mtu = read_once!((*netdev).mtu);
            dev_put(netdev);
            Some(mtu)
        }
    }
}
