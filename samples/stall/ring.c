// SPDX-License-Identifier: GPL-2.0
/* A stray write into a receive ring, which rxe maps into its owner. */

#include <stdio.h>
#include <string.h>

#include <netinet/in.h>
#include <rdma/rdma_user_rxe.h>

#include "stall.h"

/* libibverbs does not say where a ring is, so look for its first entry. */
static struct rxe_recv_wqe *find_receive(__u64 wr_id)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	struct rxe_recv_wqe *found = NULL;
	char line[256];

	if (!maps)
		fail_errno("cannot read /proc/self/maps");

	while (!found && fgets(line, sizeof(line), maps)) {
		struct rxe_recv_wqe *first;
		void *start;

		if (!strstr(line, "/uverbs") || sscanf(line, "%p", &start) != 1)
			continue;
		first = (void *)((struct rxe_queue_buf *)start)->data;
		if (first->wr_id == wr_id)
			found = first;
	}
	fclose(maps);

	if (!found)
		fail("cannot find the receive ring: is this an rxe device?");
	return found;
}

/* Damages the first entry of a receive ring, which has this wr_id. */
void ring_overwrite(__u64 wr_id)
{
	find_receive(wr_id)->dma.num_sge = 0xdeadbeef;
}
