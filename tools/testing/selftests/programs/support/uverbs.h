/* SPDX-License-Identifier: GPL-2.0 */
/* Calls of uverbs methods that the libraries do not make. Each returns 0 or an errno. */
#ifndef UVERBS_H
#define UVERBS_H

#include <errno.h>
#include <sys/ioctl.h>

#include <infiniband/verbs.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#define ATTR(id, length, value) { .attr_id = (id), .len = (length), .data = (uint64_t)(value) }
#define END_OF_ATTRS { .attr_id = UINT16_MAX }

/* @first gets the first attribute's value afterwards: a new object's handle. */
int method(uint64_t *first, struct ibv_context *context, uint32_t driver,
	   uint16_t object_id, uint16_t method_id, const struct ib_uverbs_attr *attrs);

/* rxe's provider has no ibv_advise_mr(). */
int prefetch_list(struct ibv_pd *pd, const struct ibv_sge *sges, unsigned int count, int advice,
		  uint32_t flags);

static inline int prefetch(struct ibv_pd *pd, struct ibv_sge sge, int advice, uint32_t flags)
{
	return prefetch_list(pd, &sge, 1, advice, flags);
}

#endif
