/* SPDX-License-Identifier: GPL-2.0 */
/* Copies out a stock rxe's QP. */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct rxe_queue_buf {
	__u32 log2_elem_size, index_mask, producer_index, consumer_index;
	__u8 data[];
};

struct rxe_queue {
	struct rxe_queue_buf *buf;
	unsigned long buf_size;
	unsigned int log2_elem_size, index_mask, index;
};

struct rxe_sq {
	int max_sge;
	struct rxe_queue *queue;
};

struct rxe_rq {
	int max_sge;
	struct rxe_queue *queue;
};

struct rxe_task {
	int state;
};

struct sk_buff_head {
	__u32 qlen;
};

struct rxe_req_info {
	__u32 psn;
	int wait_fence, need_rd_atomic, wait_psn, need_retry, wait_for_rnr_timer;
	struct rxe_task task;
};

struct rxe_comp_info {
	__u32 psn, retry_cnt, rnr_retry;
};

enum ib_wc_status { IB_WC_SUCCESS };

struct rxe_resp_info {
	__u32 msn, psn;
	int sent_psn_nak;
	enum ib_wc_status status;
	struct rxe_task task;
};

struct rxe_qp {
	struct ib_qp ibqp;
	struct ib_qp_attr attr;
	struct rxe_sq sq;
	struct rxe_rq rq;
	struct sk_buff_head req_pkts, resp_pkts;
	struct rxe_task send_task, recv_task;
	struct rxe_req_info req;
	struct rxe_comp_info comp;
	struct rxe_resp_info resp;
	struct counter skb_out;
	int need_req_skb;
};

struct rxe_cq {
	struct ib_cq ibcq;
	struct rxe_queue *queue;
	__u8 notify;
};

struct rxe_srq {
	struct ib_srq ibsrq;
	struct rxe_rq rq;
};

#pragma clang attribute pop

struct rxe {
	struct head head;
	__u32 sq_psn, next_psn, unacked_psn, retries_left, rnr_retries_left;
	__u32 wait_fence, need_rd_atomic, wait_for_rnr_timer, other_waits;
	__u32 send_task, packets_out, responses_queued;
	__u32 rq_psn, expected_psn, msn, status, sent_psn_nak, receive_task, requests_queued;
};

static __noinline void rxe_indexes(struct indexes *to, struct rxe_queue *queue)
{
	struct rxe_queue_buf *buf = BPF_CORE_READ(queue, buf);

	/* The private index comes first: a consumer read later could be past the producer. */
	to->private_index = BPF_CORE_READ(queue, index);
	to->producer = BPF_CORE_READ(buf, producer_index);
	to->consumer = BPF_CORE_READ(buf, consumer_index);
	to->index_mask = BPF_CORE_READ(buf, index_mask);
	to->log2_stride = BPF_CORE_READ(buf, log2_elem_size);
}

static __noinline void rxe_ring(struct ring *ring, struct rxe_queue *queue, __u32 max_sge)
{
	struct rxe_queue_buf *buf = BPF_CORE_READ(queue, buf);
	__u32 mask = BPF_CORE_READ(queue, index_mask), first, end;

	if (!buf)
		return;
	ring->slots = mask + 1;
	ring->stride = 1 << BPF_CORE_READ(queue, log2_elem_size);
	ring->bytes = BPF_CORE_READ(queue, buf_size);
	ring->max_sge = max_sge;
	rxe_indexes(&ring->before, queue);
	first = ring->queue == COMPLETION ? ring->before.consumer : ring->before.private_index;
	end = ring->queue == COMPLETION ? ring->before.private_index : ring->before.producer;
	copy_slots(ring, buf->data, first & mask, (end - first) & mask);
	rxe_indexes(&ring->after, queue);
	SEND_RECORD(*ring);
}

static __noinline void rxe_cq(struct ring *ring, struct ib_qp *qp, struct ib_cq *ibcq)
{
	struct rxe_cq *cq = CONTAINER(ibcq, struct rxe_cq, ibcq);

	if (!begin_cq(ring, qp, ibcq))
		return;
	ring->notify = BPF_CORE_READ(cq, notify);
	rxe_ring(ring, BPF_CORE_READ(cq, queue), 0);
}

static __noinline void rxe_state(struct rxe *to, struct rxe_qp *qp)
{
	to->sq_psn = BPF_CORE_READ(qp, attr.sq_psn);
	to->next_psn = BPF_CORE_READ(qp, req.psn);
	to->unacked_psn = BPF_CORE_READ(qp, comp.psn);
	to->retries_left = BPF_CORE_READ(qp, comp.retry_cnt);
	to->rnr_retries_left = BPF_CORE_READ(qp, comp.rnr_retry);
	to->wait_fence = BPF_CORE_READ(qp, req.wait_fence);
	to->need_rd_atomic = BPF_CORE_READ(qp, req.need_rd_atomic);
	if (bpf_core_field_exists(qp->req.wait_for_rnr_timer))
		to->wait_for_rnr_timer = BPF_CORE_READ(qp, req.wait_for_rnr_timer);
	to->other_waits = BPF_CORE_READ(qp, req.wait_psn) | BPF_CORE_READ(qp, req.need_retry) |
			  BPF_CORE_READ(qp, need_req_skb);
	to->packets_out = READ_AS(__u32, qp, skb_out);
	to->responses_queued = BPF_CORE_READ(qp, resp_pkts.qlen);
	to->rq_psn = BPF_CORE_READ(qp, attr.rq_psn);
	to->expected_psn = BPF_CORE_READ(qp, resp.psn);
	to->msn = BPF_CORE_READ(qp, resp.msn);
	to->status = BPF_CORE_READ(qp, resp.status);
	to->sent_psn_nak = BPF_CORE_READ(qp, resp.sent_psn_nak);
	to->requests_queued = BPF_CORE_READ(qp, req_pkts.qlen);
	if (bpf_core_field_exists(qp->send_task)) {
		to->send_task = READ_AS(__u32, qp, send_task.state);
		to->receive_task = READ_AS(__u32, qp, recv_task.state);
	} else {
		to->send_task = BPF_CORE_READ(qp, req.task.state);
		to->receive_task = BPF_CORE_READ(qp, resp.task.state);
	}
	SEND_RECORD(*to);
}

SEC("fexit/ib_query_qp")
int BPF_PROG(rdmascope_rxe, struct ib_qp *ibqp, void *attr, int mask, void *init, int error)
{
	struct ib_srq *ibsrq = BPF_CORE_READ(ibqp, srq);
	struct rxe_srq *srq;
	struct rxe state = {};
	struct rxe_qp *qp;
	struct ring ring;

	if (!bpf_core_type_exists(struct rxe_qp) || error || !is_asked_of(ibqp, RDMA_DRIVER_RXE))
		return 0;
	qp = CONTAINER(untyped(ctx), struct rxe_qp, ibqp);
	srq = CONTAINER(ibsrq, struct rxe_srq, ibsrq);

	begin_ring(&ring, ibqp, SEND);
	/* The request that failed is still in its slot. */
	ring.is_whole |= BPF_CORE_READ(qp, attr.qp_state) >= IB_QPS_SQE;
	rxe_ring(&ring, BPF_CORE_READ(qp, sq.queue), BPF_CORE_READ(qp, sq.max_sge));
	state.head = head_of(ibqp, RXE);
	rxe_state(&state, qp);

	begin_ring(&ring, ibqp, ibsrq ? SHARED : RECEIVE);
	if (ibsrq)
		rxe_ring(&ring, BPF_CORE_READ(srq, rq.queue), BPF_CORE_READ(srq, rq.max_sge));
	else
		rxe_ring(&ring, BPF_CORE_READ(qp, rq.queue), BPF_CORE_READ(qp, rq.max_sge));
	rxe_cq(&ring, ibqp, BPF_CORE_READ(ibqp, send_cq));
	rxe_cq(&ring, ibqp, BPF_CORE_READ(ibqp, recv_cq));
	return 0;
}
