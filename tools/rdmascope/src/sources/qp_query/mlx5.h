/* SPDX-License-Identifier: GPL-2.0 */
/* Copies out where an mlx5 QP's rings are in its owner's memory, and the numbers of DEVX's QPs. */

#define MLX5_IB_OBJECT_DEVX_OBJ	0x1001
#define MLX5_CMD_OP_CREATE_QP	0x500
#define MAX_OBJECTS		256

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ib_umem {
	struct mm_struct *owning_mm;
	unsigned long address;
	__u32 is_dmabuf : 1, is_peer : 1;
};

struct mlx5_ib_user_db_page {
	struct ib_umem *umem;
};

struct mlx5_db {
	union {
		struct mlx5_ib_user_db_page *user_page;
	} u;
	__u64 dma;
};

struct mlx5_ib_wq {
	int wqe_cnt, wqe_shift, offset;
};

struct mlx5_ib_ubuffer {
	struct ib_umem *umem;
};

struct mlx5_ib_qp_base {
	struct mlx5_ib_ubuffer ubuffer;
};

struct mlx5_ib_qp_trans {
	struct mlx5_ib_qp_base base;
};

struct mlx5_ib_qp {
	struct ib_qp ibqp;
	struct mlx5_ib_qp_trans trans_qp;
	struct mlx5_db db;
	struct mlx5_ib_wq rq, sq;
	enum ib_qp_type type;
	__u32 underlay_qpn;
};

struct mlx5_ib_cq_buf {
	struct ib_umem *umem;
};

struct mlx5_ib_cq {
	struct ib_cq ibcq;
	struct mlx5_ib_cq_buf buf;
	struct mlx5_db db;
	int cqe_size;
};

struct mlx5_core_srq {
	int max, wqe_shift;
};

struct mlx5_ib_srq {
	struct ib_srq ibsrq;
	struct mlx5_core_srq msrq;
	struct mlx5_db db;
	struct ib_umem *umem;
};

struct devx_obj {
	__u64 obj_id;
};

#pragma clang attribute pop

/* The record is in the page at `record_page`, as far in as `record_dma` is in its own. */
struct place {
	__u64 address, record_page, record_dma;
	__u32 entries, stride;
};

/* A ring that is not in its owner's ordinary memory has no address. */
struct mlx5 {
	struct head head;
	__u32 pad;
	__u64 owner_start_ns;
	struct place send, receive, shared, send_cq, receive_cq;
};

/* With `is_end`, all of the context's QPs have been given. */
struct devx {
	struct head head;
	__u32 qpn, is_end;
};

static bool is_ordinary(struct ib_umem *umem, struct mm_struct *mm)
{
	if (bpf_core_field_exists(umem->is_dmabuf) && BPF_CORE_READ_BITFIELD_PROBED(umem, is_dmabuf))
		return false;
	if (bpf_core_field_exists(umem->is_peer) && BPF_CORE_READ_BITFIELD_PROBED(umem, is_peer))
		return false;
	return mm && BPF_CORE_READ(umem, owning_mm) == mm;
}

static __noinline void locate(struct place *to, struct ib_umem *umem, struct mlx5_db *db,
			      struct mm_struct *mm)
{
	struct ib_umem *page = BPF_CORE_READ(db, u.user_page, umem);

	if (!is_ordinary(umem, mm) || !is_ordinary(page, mm))
		return;
	to->address = BPF_CORE_READ(umem, address);
	to->record_page = BPF_CORE_READ(page, address);
	to->record_dma = BPF_CORE_READ(db, dma);
}

static __noinline void locate_cq(struct place *to, struct ib_cq *ibcq, struct mm_struct *mm)
{
	struct mlx5_ib_cq *cq = CONTAINER(ibcq, struct mlx5_ib_cq, ibcq);

	locate(to, BPF_CORE_READ(cq, buf.umem), &cq->db, mm);
	to->entries = BPF_CORE_READ(ibcq, cqe) + 1;
	to->stride = BPF_CORE_READ(cq, cqe_size);
}

static __noinline void locate_all(struct mlx5 *to, struct mlx5_ib_qp *qp, struct ib_qp *ibqp)
{
	struct task_struct *owner = BPF_CORE_READ(ibqp, res.task);
	struct mm_struct *mm = BPF_CORE_READ(owner, mm);
	struct ib_srq *ibsrq = BPF_CORE_READ(ibqp, srq);
	struct mlx5_ib_srq *srq = CONTAINER(ibsrq, struct mlx5_ib_srq, ibsrq);

	to->owner_start_ns = BPF_CORE_READ(owner, start_boottime);
	locate(&to->receive, BPF_CORE_READ(qp, trans_qp.base.ubuffer.umem), &qp->db, mm);
	to->send = to->receive;
	if (to->send.address)
		to->send.address += BPF_CORE_READ(qp, sq.offset);
	to->send.entries = BPF_CORE_READ(qp, sq.wqe_cnt);
	to->send.stride = 1 << BPF_CORE_READ(qp, sq.wqe_shift);
	to->receive.entries = BPF_CORE_READ(qp, rq.wqe_cnt);
	to->receive.stride = 1 << BPF_CORE_READ(qp, rq.wqe_shift);
	if (ibsrq) {
		locate(&to->shared, BPF_CORE_READ(srq, umem), &srq->db, mm);
		to->shared.entries = BPF_CORE_READ(srq, msrq.max);
		to->shared.stride = 1 << BPF_CORE_READ(srq, msrq.wqe_shift);
	}
	locate_cq(&to->send_cq, BPF_CORE_READ(ibqp, send_cq), mm);
	locate_cq(&to->receive_cq, BPF_CORE_READ(ibqp, recv_cq), mm);
	SEND_RECORD(*to);
}

SEC("fexit/ib_query_qp")
int BPF_PROG(rdmascope_mlx5, struct ib_qp *ibqp, void *attr, int mask, void *init, int error)
{
	struct mlx5_ib_qp *qp;
	struct mlx5 to = {};
	__u32 type;

	if (!bpf_core_type_exists(struct mlx5_ib_qp) || error ||
	    !is_asked_of(ibqp, RDMA_DRIVER_MLX5) || !BPF_CORE_READ(ibqp, uobject))
		return 0;
	qp = CONTAINER(untyped(ctx), struct mlx5_ib_qp, ibqp);
	type = BPF_CORE_READ(qp, type);
	/* The other types keep something else where these have their buffer. */
	if (type < IB_QPT_RC || type > IB_QPT_UD || BPF_CORE_READ(qp, underlay_qpn))
		return 0;
	to.head = head_of(ibqp, MLX5);
	locate_all(&to, qp, ibqp);
	return 0;
}

static __noinline int send_devx(struct devx *to)
{
	return SEND_RECORD(*to);
}

/* Gives the object at `node` if it is a QP, and returns the next node, or 0 if that fails. */
__noinline __u64 devx_step(__u64 node, __u32 device, __u32 context)
{
	struct ib_uobject *uobject = CONTAINER(node, struct ib_uobject, list);
	struct devx_obj *object = BPF_CORE_READ(uobject, object);
	__u64 id = BPF_CORE_READ(object, obj_id);
	struct devx to = { { DEVX, device, context }, id & 0xffffff };

	if (BPF_CORE_READ(uobject, uapi_object, id) == MLX5_IB_OBJECT_DEVX_OBJ &&
	    (__u16)(id >> 32) == MLX5_CMD_OP_CREATE_QP && send_devx(&to))
		return 0;
	return (__u64)BPF_CORE_READ(uobject, list.next);
}

__noinline __u64 devx_walk(__u64 node, __u64 end, __u32 device, __u32 context)
{
	for (int i = 0; i < MAX_OBJECTS && node && node != end; i++)
		node = devx_step(node, device, context);
	return node;
}

/* nldev lets go of each context once it has listed it. The list is read without its lock. */
SEC("fentry/rdma_restrack_put")
int BPF_PROG(rdmascope_devx, struct rdma_restrack_entry *res)
{
	struct ib_ucontext *context = CONTAINER(untyped(ctx), struct ib_ucontext, res);
	struct ib_uverbs_file *file;
	struct devx to = { .is_end = true };
	__u64 node, end;

	if (!bpf_core_type_exists(struct devx_obj) || res->type != RES_CTX || !is_reader() ||
	    BPF_CORE_READ(context, device, ops.driver_id) != RDMA_DRIVER_MLX5)
		return 0;
	to.head = (struct head){ DEVX, BPF_CORE_READ(context, device, index), res->id };
	file = BPF_CORE_READ(context, ufile);
	end = (__u64)&file->uobjects;
	node = (__u64)BPF_CORE_READ(file, uobjects.next);
	for (int i = 0; i < MAX_OBJECTS && node && node != end; i++)
		node = devx_walk(node, end, to.head.device, to.head.id);
	if (node == end)
		send_devx(&to);
	return 0;
}
