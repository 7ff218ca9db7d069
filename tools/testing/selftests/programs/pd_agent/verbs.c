// SPDX-License-Identifier: GPL-2.0
/* The commands of pd_agent that use libibverbs. Each returns 0 or an errno. */
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rdma_pd_share.h>

#include "agent.h"

#define PORT 1
#define MR_BYTES 64
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)

/* device index -> context */
static int do_open(struct call *call)
{
	static struct ibv_device **devices;

	/* Listing the devices is slow, so it is done again only for a new one. */
	for (int attempt = 0; attempt < 2; attempt++) {
		for (int i = 0; devices && devices[i]; i++)
			if ((uint64_t)ibv_get_device_index(devices[i]) == call->arg[0])
				return made(call, ibv_open_device(devices[i]));
		if (devices)
			ibv_free_device_list(devices);
		devices = attempt ? NULL : ibv_get_device_list(NULL);
	}
	errno = ENODEV;
	return made(call, NULL);
}

/* context */
static int do_close(struct call *call)
{
	return ibv_close_device(object(call, 0)) ? errno : 0;
}

/* context -> PD */
static int do_alloc_pd(struct call *call)
{
	return made(call, ibv_alloc_pd(object(call, 0)));
}

/* context, count: allocates and frees that many PDs */
static int do_churn_pds(struct call *call)
{
	int error = 0;

	for (uint64_t i = 0; i < call->arg[1] && !error; i++) {
		struct ibv_pd *pd = ibv_alloc_pd(object(call, 0));

		error = pd ? ibv_dealloc_pd(pd) : errno;
	}
	return error;
}

/* PD -> descriptor */
static int do_export(struct call *call)
{
	call->fd_out = rdma_pd_export(object(call, 0));
	return call->fd_out < 0 ? errno : 0;
}

/* PD -> the F_GETFD flags of a new descriptor, which passing it on would lose */
static int do_export_flags(struct call *call)
{
	int fd = rdma_pd_export(object(call, 0));

	if (fd < 0)
		return errno;
	call->result[0] = fcntl(fd, F_GETFD);
	return close(fd) ? errno : 0;
}

/* context, descriptor -> PD */
static int do_import(struct call *call)
{
	return made(call, rdma_pd_import(object(call, 0), call->fd_in));
}

/* device index, count, optional descriptor: opens that many contexts, which import it */
static int do_crowd(struct call *call)
{
	for (uint64_t i = 0; i < call->arg[1]; i++) {
		int error = do_open(call);

		if (error)
			return error;
		if (call->fd_in >= 0 &&
		    !rdma_pd_import((void *)(uintptr_t)call->result[0], call->fd_in))
			return errno;
	}
	return 0;
}

/* PD */
static int do_release(struct call *call)
{
	return rdma_pd_release(object(call, 0)) ? errno : 0;
}

/* PD */
static int do_dealloc_pd(struct call *call)
{
	return ibv_dealloc_pd(object(call, 0));
}

static int register_memory(struct call *call, void *memory, size_t length, int access)
{
	struct ibv_mr *mr;

	access |= IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | REMOTE_ACCESS;
	mr = ibv_reg_mr(object(call, 0), memory, length, access);
	if (mr) {
		call->result[1] = mr->rkey;
		call->result[2] = (uintptr_t)memory;
		call->result[3] = mr->handle;
	}
	return made(call, mr);
}

/* PD, first word -> MR, key, address, handle */
static int do_create_mr(struct call *call)
{
	uint64_t *memory = calloc(1, MR_BYTES);

	if (!memory)
		return errno;
	*memory = call->arg[1];
	return register_memory(call, memory, MR_BYTES, 0);
}

/* PD, length, optional descriptor -> the same: on-demand over that file, or else pinned */
static int do_map_mr(struct call *call)
{
	bool file = call->fd_in >= 0;
	void *memory = mmap(NULL, call->arg[1], PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | (file ? 0 : MAP_ANONYMOUS), call->fd_in, 0);

	/* One fault, one read. */
	if (memory == MAP_FAILED || madvise(memory, call->arg[1], MADV_RANDOM))
		return errno;
	return register_memory(call, memory, call->arg[1], file ? IBV_ACCESS_ON_DEMAND : 0);
}

/* MR -> its first word */
static int do_peek(struct call *call)
{
	struct ibv_mr *mr = object(call, 0);

	call->result[0] = *(uint64_t *)mr->addr;
	return 0;
}

/* MR */
static int do_destroy_mr(struct call *call)
{
	return ibv_dereg_mr(object(call, 0));
}

/* PD, type or 0 for RC -> QP with a CQ of its own that holds one completion, QP number */
static int do_create_qp(struct call *call)
{
	struct ibv_pd *pd = object(call, 0);
	struct ibv_cq *cq = ibv_create_cq(pd->context, 1, NULL, NULL, 0);
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = 31, .max_recv_wr = 4, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = call->arg[1] ?: IBV_QPT_RC,
		/* Nobody waits for an unreliable request. */
		.sq_sig_all = !call->arg[1],
	};
	struct ibv_qp *qp = cq ? ibv_create_qp(pd, &attr) : NULL;

	if (qp)
		call->result[1] = qp->qp_num;
	return made(call, qp);
}

/* QP */
static int do_destroy_qp(struct call *call)
{
	struct ibv_qp *qp = object(call, 0);
	struct ibv_cq *cq = qp->send_cq;

	return ibv_destroy_qp(qp) ?: ibv_destroy_cq(cq);
}

/* PD -> SRQ */
static int do_create_srq(struct call *call)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = 1, .max_sge = 1 } };

	return made(call, ibv_create_srq(object(call, 0), &attr));
}

/* SRQ */
static int do_destroy_srq(struct call *call)
{
	return ibv_destroy_srq(object(call, 0));
}

/* PD, type or 0 for type 1 -> MW, key */
static int do_create_mw(struct call *call)
{
	struct ibv_mw *mw = ibv_alloc_mw(object(call, 0), call->arg[1] ?: IBV_MW_TYPE_1);

	if (mw)
		call->result[1] = mw->rkey;
	return made(call, mw);
}

/* MW */
static int do_destroy_mw(struct call *call)
{
	return ibv_dealloc_mw(object(call, 0));
}

/* Addresses the port's own IPv4 GID, so that nothing leaves the device. */
static int loopback(struct ibv_context *context, struct ibv_ah_attr *attr)
{
	*attr = (struct ibv_ah_attr){ .is_global = 1, .port_num = PORT, .grh.hop_limit = 1 };
	for (; attr->grh.sgid_index < UINT8_MAX; attr->grh.sgid_index++) {
		if (ibv_query_gid(context, PORT, attr->grh.sgid_index, &attr->grh.dgid))
			return errno;
		if (attr->grh.dgid.raw[0] == 0 && attr->grh.dgid.raw[10] == 0xff)
			return 0;
	}
	errx(1, "the port has no IPv4 GID");
}

/* PD -> AH */
static int do_create_ah(struct call *call)
{
	struct ibv_pd *pd = object(call, 0);
	struct ibv_ah_attr attr;

	return loopback(pd->context, &attr) ?: made(call, ibv_create_ah(pd, &attr));
}

/* AH */
static int do_destroy_ah(struct call *call)
{
	return ibv_destroy_ah(object(call, 0));
}

/*
 * QP, peer's QP number, last byte of its address or 0 for our own: starts afresh
 * at PSN 0. There is no timeout, so a slow machine causes no error.
 */
static int do_connect(struct call *call)
{
	struct ibv_qp *qp = object(call, 0);
	struct ibv_qp_attr attr = {
		.port_num = PORT,
		.qp_access_flags = REMOTE_ACCESS,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = call->arg[1],
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
	};
	static const struct {
		enum ibv_qp_state state;
		int mask, rc_mask;
	} steps[] = {
		{ IBV_QPS_RESET, 0, 0 },
		{ IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, 0 },
		{ IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
		  IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER },
		{ IBV_QPS_RTS, IBV_QP_SQ_PSN,
		  IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC },
	};
	int error = loopback(qp->context, &attr.ah_attr);

	if (call->arg[2])
		attr.ah_attr.grh.dgid.raw[15] = call->arg[2];
	for (int i = 0; i < 4 && !error; i++) {
		int mask = steps[i].mask | (qp->qp_type == IBV_QPT_RC ? steps[i].rc_mask : 0);

		attr.qp_state = steps[i].state;
		error = ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask);
	}
	return error;
}

/* QP, state */
static int do_set_state(struct call *call)
{
	return ibv_modify_qp(object(call, 0), &(struct ibv_qp_attr){ .qp_state = call->arg[1] },
			     IBV_QP_STATE);
}

/* QP, local key and address, remote key and address, opcode, length or 0 for a word */
static int do_post_rdma(struct call *call)
{
	struct ibv_sge sge = { call->arg[2], call->arg[6] ?: 8, call->arg[1] };
	struct ibv_send_wr *bad, wr = {
		.opcode = call->arg[5],
		.sg_list = &sge,
		.num_sge = 1,
		.wr.rdma = { .rkey = call->arg[3], .remote_addr = call->arg[4] },
	};

	return ibv_post_send(object(call, 0), &wr, &bad);
}

/* QP, MW's key, MR's key and address. The keys may be another process's. */
static int do_post_bind(struct call *call)
{
	struct ibv_mw mw = { .rkey = call->arg[1] };
	struct ibv_mr mr = { .lkey = call->arg[2] };
	struct ibv_send_wr *bad, wr = {
		.opcode = IBV_WR_BIND_MW,
		.bind_mw = {
			.mw = &mw,
			.rkey = mw.rkey,
			.bind_info = { &mr, call->arg[3], MR_BYTES, REMOTE_ACCESS },
		},
	};

	return ibv_post_send(object(call, 0), &wr, &bad);
}

/* QP, MW's key */
static int do_post_invalidate(struct call *call)
{
	struct ibv_send_wr *bad, wr = {
		.opcode = IBV_WR_LOCAL_INV,
		.invalidate_rkey = call->arg[1],
	};

	return ibv_post_send(object(call, 0), &wr, &bad);
}

/* QP: posts a receive without a buffer */
static int do_post_recv(struct call *call)
{
	struct ibv_recv_wr *bad, wr = {};

	return ibv_post_recv(object(call, 0), &wr, &bad);
}

/* QP -> number of completions, status */
static int do_poll(struct call *call)
{
	struct ibv_qp *qp = object(call, 0);
	struct ibv_wc wc = {};
	int count = ibv_poll_cq(qp->send_cq, 1, &wc);

	call->result[0] = count;
	call->result[1] = wc.status;
	return count < 0 ? EIO : 0;
}

const struct command verbs_commands[] = {
	COMMAND(open), COMMAND(close), COMMAND(alloc_pd), COMMAND(churn_pds), COMMAND(export),
	COMMAND(export_flags), COMMAND(import), COMMAND(crowd), COMMAND(release),
	COMMAND(dealloc_pd), COMMAND(create_mr), COMMAND(map_mr), COMMAND(peek),
	COMMAND(destroy_mr), COMMAND(create_qp), COMMAND(destroy_qp), COMMAND(create_srq),
	COMMAND(destroy_srq), COMMAND(create_mw), COMMAND(destroy_mw), COMMAND(create_ah),
	COMMAND(destroy_ah), COMMAND(connect), COMMAND(set_state), COMMAND(post_rdma),
	COMMAND(post_bind), COMMAND(post_invalidate), COMMAND(post_recv), COMMAND(poll),
	{},
};
