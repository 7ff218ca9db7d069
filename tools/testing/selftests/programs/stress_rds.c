// SPDX-License-Identifier: GPL-2.0
/* stress_rds SEED: RDS sockets map memory, and free it or close while they hold it. */

#include "rds_helpers.h"
#include "stress.h"

int main(int argc, char **argv)
{
	static char memory[4 * 4096];

	if (argc != 2)
		errx(2, "usage: stress_rds SEED");
	srandom(atoi(argv[1]));
	/* The test itself tells slow from hung. */
	rds_patience_seconds = 0;

	while (running()) {
		struct rds_pair pair = rds_pair_open(RDS_OWNER_ADDRESS, RDS_PEER_ADDRESS);

		for (int maps = 1 + below(8); maps; maps--) {
			rds_rdma_cookie_t cookie = rds_map(pair, memory, 1 + below(sizeof(memory)), 0);

			count("rds map");
			if (below(4)) {
				rds_free(pair, cookie);
				count("rds free");
			}
		}
		rds_pair_close(pair);
	}
	return 0;
}
