// SPDX-License-Identifier: GPL-2.0
/*
 * The commands of pd_agent that speak to uverbs directly, to make the requests
 * that the libraries do not. Each returns 0 or an errno.
 */
#include <string.h>
#include <unistd.h>

#include "agent.h"
#include "uverbs.h"

/* Sends a write() command whose first field is the address of its response. */
static int write_command(struct call *call, struct ibv_context *context, uint32_t command,
			 const void *body, size_t size)
{
	uint32_t response[32] = {};
	struct {
		struct ib_uverbs_cmd_hdr hdr;
		uint64_t body[16];
	} request = {
		.hdr = { command, (sizeof(request.hdr) + size) / 4, sizeof(response) / 4 },
	};

	memcpy(request.body, body, size);
	request.body[0] = (uintptr_t)response;
	if (write(context->cmd_fd, &request, sizeof(request.hdr) + size) < 0)
		return errno;
	call->result[0] = response[0];
	return 0;
}

/* PD, whether the device is siw, whether the response has nowhere to go -> descriptor */
static int do_raw_export(struct call *call)
{
	struct ibv_pd *pd = object(call, 0);
	struct ib_uverbs_attr attrs[] = {
		ATTR(UVERBS_ATTR_EXPORT_PD_HANDLE, 0, pd->handle),
		ATTR(UVERBS_ATTR_EXPORT_PD_RESP_FD, sizeof(int),
		     call->arg[2] ? NULL : &call->fd_out),
		END_OF_ATTRS,
	};

	return method(call->result, pd->context, call->arg[1] ? RDMA_DRIVER_SIW : RDMA_DRIVER_RXE,
		      UVERBS_OBJECT_PD, UVERBS_METHOD_PD_EXPORT, attrs);
}

/* context on siw, descriptor -> handle */
static int do_raw_import(struct call *call)
{
	struct ib_uverbs_attr attrs[] = {
		ATTR(UVERBS_ATTR_IMPORT_PD_HANDLE, 0, 0),
		ATTR(UVERBS_ATTR_IMPORT_PD_FD, 0, call->fd_in),
		END_OF_ATTRS,
	};

	return method(call->result, object(call, 0), RDMA_DRIVER_SIW, UVERBS_OBJECT_PD,
		      UVERBS_METHOD_PD_IMPORT, attrs);
}

/* PD -> handle */
static int do_raw_create_mr(struct call *call)
{
	static uint64_t memory;
	struct ibv_pd *pd = object(call, 0);
	uint32_t key;
	struct ib_uverbs_attr attrs[] = {
		ATTR(UVERBS_ATTR_REG_MR_HANDLE, 0, 0),
		ATTR(UVERBS_ATTR_REG_MR_PD_HANDLE, 0, pd->handle),
		ATTR(UVERBS_ATTR_REG_MR_IOVA, 8, &memory),
		ATTR(UVERBS_ATTR_REG_MR_ADDR, 8, &memory),
		ATTR(UVERBS_ATTR_REG_MR_LENGTH, 8, sizeof(memory)),
		ATTR(UVERBS_ATTR_REG_MR_ACCESS_FLAGS, 4, 0),
		ATTR(UVERBS_ATTR_REG_MR_RESP_LKEY, sizeof(key), &key),
		ATTR(UVERBS_ATTR_REG_MR_RESP_RKEY, sizeof(key), &key),
		END_OF_ATTRS,
	};

	return method(call->result, pd->context, RDMA_DRIVER_RXE, UVERBS_OBJECT_MR,
		      UVERBS_METHOD_REG_MR, attrs);
}

/* PD, depth -> handle */
static int do_raw_create_srq(struct call *call)
{
	struct ibv_pd *pd = object(call, 0);
	struct ib_uverbs_create_srq command = {
		.pd_handle = pd->handle,
		.max_wr = call->arg[1],
		.max_sge = 1,
	};

	return write_command(call, pd->context, IB_USER_VERBS_CMD_CREATE_SRQ,
			     &command, sizeof(command));
}

/* PD, depth -> handle */
static int do_raw_create_qp(struct call *call)
{
	struct ibv_pd *pd = object(call, 0);
	struct ibv_cq *cq = ibv_create_cq(pd->context, 1, NULL, NULL, 0);
	struct ib_uverbs_create_qp command = {
		.pd_handle = pd->handle,
		.max_send_wr = call->arg[1],
		.max_recv_wr = 1,
		.qp_type = IBV_QPT_RC,
	};

	if (!cq)
		return errno;
	command.send_cq_handle = cq->handle;
	command.recv_cq_handle = cq->handle;
	return write_command(call, pd->context, IB_USER_VERBS_CMD_CREATE_QP,
			     &command, sizeof(command));
}

/* MR, PD. rxe's provider has no ibv_rereg_mr(). */
static int do_raw_move_mr(struct call *call)
{
	struct ibv_mr *mr = object(call, 0);
	struct ibv_pd *pd = object(call, 1);
	struct ib_uverbs_rereg_mr command = {
		.mr_handle = mr->handle,
		.flags = IBV_REREG_MR_CHANGE_PD,
		.pd_handle = pd->handle,
	};

	return write_command(call, pd->context, IB_USER_VERBS_CMD_REREG_MR,
			     &command, sizeof(command));
}

/* MR, access flags */
static int do_raw_change_access(struct call *call)
{
	struct ibv_mr *mr = object(call, 0);
	struct ib_uverbs_rereg_mr command = {
		.mr_handle = mr->handle,
		.flags = IBV_REREG_MR_CHANGE_ACCESS,
		.access_flags = call->arg[1],
	};

	return write_command(call, mr->context, IB_USER_VERBS_CMD_REREG_MR,
			     &command, sizeof(command));
}

/* PD, key, address, length, whether to wait, how often to list that range if not once */
static int do_raw_prefetch(struct call *call)
{
	struct ibv_sge sge = { .lkey = call->arg[1], .addr = call->arg[2], .length = call->arg[3] };
	struct ibv_sge sges[UINT16_MAX / sizeof(sge)];
	uint64_t count = call->arg[5] ?: 1;

	if (count > sizeof(sges) / sizeof(sge))
		return E2BIG;
	for (uint64_t i = 0; i < count; i++)
		sges[i] = sge;
	return prefetch_list(object(call, 0), sges, count, IBV_ADVISE_MR_ADVICE_PREFETCH,
			     call->arg[4] ? IBV_ADVISE_MR_FLAG_FLUSH : 0);
}

/* context, handle */
static int do_raw_destroy_mr(struct call *call)
{
	struct ib_uverbs_attr attrs[] = {
		ATTR(UVERBS_ATTR_DESTROY_MR_HANDLE, 0, call->arg[1]),
		END_OF_ATTRS,
	};

	return method(call->result, object(call, 0), RDMA_DRIVER_RXE, UVERBS_OBJECT_MR,
		      UVERBS_METHOD_MR_DESTROY, attrs);
}

const struct command request_commands[] = {
	COMMAND(raw_export), COMMAND(raw_import), COMMAND(raw_create_mr),
	COMMAND(raw_create_srq), COMMAND(raw_create_qp), COMMAND(raw_move_mr),
	COMMAND(raw_change_access), COMMAND(raw_prefetch), COMMAND(raw_destroy_mr),
	{},
};
