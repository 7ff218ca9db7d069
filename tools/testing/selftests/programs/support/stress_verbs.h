/* SPDX-License-Identifier: GPL-2.0 */
/* What the stress workers that use libibverbs share. */
#ifndef STRESS_VERBS_H
#define STRESS_VERBS_H

#include <rdma_pd_share.h>

#include "stress.h"

struct ibv_ah_attr own_port(struct ibv_context *context);

struct ibv_context *open_or_leave(struct ibv_device *device);

/* Returns NULL in the parent, and a new context in the child. */
struct ibv_context *fork_with_context(struct ibv_device *device,
				      struct ibv_context *parents);

/* Runs @play in a child, again each time that it and its children have gone. */
void play_rounds(const char *name, void (*play)(struct ibv_device *device),
		 const char *kills);

#endif
