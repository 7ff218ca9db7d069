/* SPDX-License-Identifier: GPL-2.0 */
/* Copies out the rings of a siw QP. Only one end of each has an index. */

/* From <rdma/siw-abi.h>: the sizes of the entries, and the byte with their flag "valid". */
#define SIW_SQE		120
#define SIW_RQE		112
#define SIW_CQE		32
#define SIW_FLAGS	8

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct siw_qp_attrs {
	__u32 sq_size, rq_size;
};

struct siw_qp {
	struct ib_qp base_qp;
	struct siw_qp_attrs attrs;
	struct siw_sqe *sendq;
	struct siw_rqe *recvq;
	__u32 sq_get, rq_get;
};

struct siw_srq {
	struct ib_srq base_srq;
	struct siw_rqe *recvq;
	__u32 rq_get, num_rqe;
};

struct siw_cq {
	struct ib_cq base_cq;
	struct siw_cqe *queue;
	__u32 cq_put, num_cqe;
};

#pragma clang attribute pop

__noinline int siw_is_valid(__u64 data, __u32 stride, __u32 slot)
{
	__u16 flags = 0;

	bpf_probe_read_kernel(&flags, sizeof(flags), (void *)data + slot * stride + SIW_FLAGS);
	return (stride == SIW_CQE ? *(__u8 *)&flags : flags) & 1;
}

/* How many entries are valid, from `index` on or, in a CQ, back. `slots` is a power of two. */
__noinline int siw_depth(__u64 data, __u32 stride, __u32 slots, __u32 index)
{
	__u32 depth = 0;

	for (int bit = 22; bit >= 0; bit--) {
		__u32 more = depth + (1 << bit);
		__u32 slot = stride == SIW_CQE ? index - more : index + more - 1;

		depth += (siw_is_valid(data, stride, slot & (slots - 1)) & (more <= slots)) << bit;
	}
	return depth;
}

static __noinline void siw_ring(struct ring *ring, void *data, __u32 slots, __u32 index)
{
	__u32 stride = ring->queue == SEND ? SIW_SQE : ring->queue == COMPLETION ? SIW_CQE : SIW_RQE;
	__u32 depth;

	if (!data || !slots)
		return;
	depth = siw_depth((__u64)data, stride, slots, index);
	ring->is_siw = true;
	ring->slots = slots;
	ring->stride = stride;
	ring->before.consumer = ring->queue == COMPLETION ? index - depth : index;
	ring->before.producer = ring->before.consumer + depth;
	copy_slots(ring, data, ring->before.consumer & (slots - 1), depth);
	SEND_RECORD(*ring);
}

static __noinline void siw_cq(struct ring *ring, struct ib_qp *qp, struct ib_cq *ibcq)
{
	struct siw_cq *cq = CONTAINER(ibcq, struct siw_cq, base_cq);

	if (begin_cq(ring, qp, ibcq))
		siw_ring(ring, BPF_CORE_READ(cq, queue), BPF_CORE_READ(cq, num_cqe),
			 BPF_CORE_READ(cq, cq_put));
}

SEC("fexit/ib_query_qp")
int BPF_PROG(rdmascope_siw, struct ib_qp *ibqp, void *attr, int mask, void *init, int error)
{
	struct ib_srq *ibsrq = BPF_CORE_READ(ibqp, srq);
	struct siw_srq *srq;
	struct siw_qp *qp;
	struct ring ring;

	if (!bpf_core_type_exists(struct siw_qp) || error || !is_asked_of(ibqp, RDMA_DRIVER_SIW))
		return 0;
	qp = CONTAINER(untyped(ctx), struct siw_qp, base_qp);
	srq = CONTAINER(ibsrq, struct siw_srq, base_srq);

	begin_ring(&ring, ibqp, SEND);
	siw_ring(&ring, BPF_CORE_READ(qp, sendq), BPF_CORE_READ(qp, attrs.sq_size),
		 BPF_CORE_READ(qp, sq_get));
	begin_ring(&ring, ibqp, ibsrq ? SHARED : RECEIVE);
	if (ibsrq)
		siw_ring(&ring, BPF_CORE_READ(srq, recvq), BPF_CORE_READ(srq, num_rqe),
			 BPF_CORE_READ(srq, rq_get));
	else
		siw_ring(&ring, BPF_CORE_READ(qp, recvq), BPF_CORE_READ(qp, attrs.rq_size),
			 BPF_CORE_READ(qp, rq_get));
	siw_cq(&ring, ibqp, BPF_CORE_READ(ibqp, send_cq));
	siw_cq(&ring, ibqp, BPF_CORE_READ(ibqp, recv_cq));
	return 0;
}
