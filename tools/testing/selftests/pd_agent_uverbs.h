/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The commands of pd_agent that speak to uverbs directly, to make the requests
 * that the libraries do not. Each returns 0 or an errno.
 */
#ifndef PD_AGENT_UVERBS_H
#define PD_AGENT_UVERBS_H

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <infiniband/verbs.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "pd_agent.h"

#define ATTR(id, length, value) { .attr_id = (id), .len = (length), .data = (uint64_t)(value) }
#define END_OF_ATTRS { .attr_id = UINT16_MAX }

/* The first result is the first attribute's value afterwards: a new object's handle. */
static int method(struct call *call, struct ibv_context *context, uint32_t driver,
		  uint16_t object_id, uint16_t method_id, const struct ib_uverbs_attr *attrs)
{
	union {
		struct ib_uverbs_ioctl_hdr hdr;
		char bytes[256];
	} request = {
		.hdr = { .object_id = object_id, .method_id = method_id, .driver_id = driver },
	};
	struct ib_uverbs_ioctl_hdr *hdr = &request.hdr;

	while (attrs->attr_id != UINT16_MAX)
		hdr->attrs[hdr->num_attrs++] = *attrs++;
	hdr->length = sizeof(*hdr) + hdr->num_attrs * sizeof(*attrs);
	if (ioctl(context->cmd_fd, RDMA_VERBS_IOCTL, hdr))
		return errno;
	call->result[0] = hdr->attrs[0].data;
	return 0;
}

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

	return method(call, pd->context, call->arg[1] ? RDMA_DRIVER_SIW : RDMA_DRIVER_RXE,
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

	return method(call, object(call, 0), RDMA_DRIVER_SIW, UVERBS_OBJECT_PD,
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

	return method(call, pd->context, RDMA_DRIVER_RXE, UVERBS_OBJECT_MR,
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

/* context, handle */
static int do_raw_destroy_mr(struct call *call)
{
	struct ib_uverbs_attr attrs[] = {
		ATTR(UVERBS_ATTR_DESTROY_MR_HANDLE, 0, call->arg[1]),
		END_OF_ATTRS,
	};

	return method(call, object(call, 0), RDMA_DRIVER_RXE, UVERBS_OBJECT_MR,
		      UVERBS_METHOD_MR_DESTROY, attrs);
}

#endif
