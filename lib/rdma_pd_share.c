// SPDX-License-Identifier: GPL-2.0
#include "rdma_pd_share.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

/* Both methods take a PD handle and a file descriptor, in one direction each. */
enum { HANDLE, FD, NUM_ATTRS };

/*
 * Calls a method of the PD object, and returns its results in @attrs.
 *
 * The request names rxe as the driver, so the kernel refuses it on any other
 * device. That is needed: an import yields a bare struct ibv_pd, which suits
 * rxe's provider, while most providers expect private data behind it.
 */
static int call(struct ibv_context *context, uint16_t method,
		struct ib_uverbs_attr attrs[NUM_ATTRS])
{
	union {
		struct ib_uverbs_ioctl_hdr hdr;
		char bytes[sizeof(struct ib_uverbs_ioctl_hdr) + NUM_ATTRS * sizeof(*attrs)];
	} request = {
		.hdr = {
			.length = sizeof(request),
			.object_id = UVERBS_OBJECT_PD,
			.method_id = method,
			.num_attrs = NUM_ATTRS,
			.driver_id = RDMA_DRIVER_RXE,
		},
	};

	for (int i = 0; i < NUM_ATTRS; i++) {
		request.hdr.attrs[i] = attrs[i];
		request.hdr.attrs[i].flags = UVERBS_ATTR_F_MANDATORY;
	}

	if (ioctl(context->cmd_fd, RDMA_VERBS_IOCTL, &request)) {
		/* The driver ID is the only part that can be invalid. */
		if (errno == EINVAL)
			errno = EOPNOTSUPP;
		return -1;
	}

	for (int i = 0; i < NUM_ATTRS; i++)
		attrs[i] = request.hdr.attrs[i];
	return 0;
}

int rdma_pd_export(struct ibv_pd *pd)
{
	int32_t fd = -1;
	struct ib_uverbs_attr attrs[NUM_ATTRS] = {
		[HANDLE] = { .attr_id = UVERBS_ATTR_EXPORT_PD_HANDLE, .data = pd->handle },
		[FD] = {
			.attr_id = UVERBS_ATTR_EXPORT_PD_RESP_FD,
			.len = sizeof(fd),
			.data = (uintptr_t)&fd,
		},
	};

	return call(pd->context, UVERBS_METHOD_PD_EXPORT, attrs) ? -1 : fd;
}

struct ibv_pd *rdma_pd_import(struct ibv_context *context, int fd)
{
	struct ib_uverbs_attr attrs[NUM_ATTRS] = {
		[HANDLE] = { .attr_id = UVERBS_ATTR_IMPORT_PD_HANDLE },
		[FD] = { .attr_id = UVERBS_ATTR_IMPORT_PD_FD, .data_s64 = fd },
	};
	/* The provider's dealloc_pd() passes this to free(). */
	struct ibv_pd *pd = calloc(1, sizeof(*pd));

	if (!pd)
		return NULL;

	if (call(context, UVERBS_METHOD_PD_IMPORT, attrs)) {
		int error = errno;

		free(pd);
		errno = error;
		return NULL;
	}

	pd->context = context;
	pd->handle = attrs[HANDLE].data;
	return pd;
}

int rdma_pd_release(struct ibv_pd *pd)
{
	int error = ibv_dealloc_pd(pd);

	if (!error)
		return 0;
	errno = error;
	return -1;
}
