// SPDX-License-Identifier: GPL-2.0
#include "uverbs.h"

int method(uint64_t *first, struct ibv_context *context, uint32_t driver,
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
	*first = hdr->attrs[0].data;
	return 0;
}

int prefetch_list(struct ibv_pd *pd, const struct ibv_sge *sges, unsigned int count, int advice,
		  uint32_t flags)
{
	struct ib_uverbs_attr attrs[] = {
		ATTR(UVERBS_ATTR_ADVISE_MR_PD_HANDLE, 0, pd->handle),
		ATTR(UVERBS_ATTR_ADVISE_MR_ADVICE, 8, advice),
		ATTR(UVERBS_ATTR_ADVISE_MR_FLAGS, 4, flags),
		ATTR(UVERBS_ATTR_ADVISE_MR_SGE_LIST, count * sizeof(*sges), sges),
		END_OF_ATTRS,
	};
	uint64_t handle;

	return method(&handle, pd->context, RDMA_DRIVER_RXE, UVERBS_OBJECT_MR,
		      UVERBS_METHOD_ADVISE_MR, attrs);
}
