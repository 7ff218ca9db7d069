// SPDX-License-Identifier: GPL-2.0
/*
 * stress_rds_links SEED OWNER_ADDRESS PEER_ADDRESS
 *
 * Again and again, a process maps memory, frees it and has a peer read and
 * write it, until it is killed. The addresses are on a link that comes and
 * goes, so any call may fail and none may block.
 */
#include <arpa/inet.h>
#include <linux/rds.h>
#include <stdint.h>
#include <sys/socket.h>

#include "stress.h"

#define LONGEST_LIFE_MS 20000

static char memory[4 * 4096];
static rds_rdma_cookie_t cookies[16];

static int open_or_leave(const char *address, struct sockaddr_in *name)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET | SOCK_NONBLOCK, 0), transport = RDS_TRANS_IB;
	socklen_t length = sizeof(*name);

	*name = (struct sockaddr_in){ .sin_family = AF_INET, .sin_addr = { inet_addr(address) } };
	if (setsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, &transport, sizeof(transport)))
		err(1, "no IB transport");
	if (bind(fd, (void *)name, length) || getsockname(fd, (void *)name, &length)) {
		usleep(300000);
		_exit(0);
	}
	return fd;
}

static bool send_with(int fd, struct sockaddr_in *to, int type, const void *args, size_t size)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(struct rds_rdma_args))];
	} control = { .header = { CMSG_LEN(size), SOL_RDS, type } };
	struct msghdr message = {
		.msg_name = to,
		.msg_namelen = sizeof(*to),
		.msg_iov = &(struct iovec){ "", below(2) },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_SPACE(size),
	};

	memcpy(CMSG_DATA(&control.header), args, size);
	return sendmsg(fd, &message, 0) >= 0;
}

static void work_until_killed(char **addresses)
{
	struct sockaddr_in owner_name, peer_name;
	int owner = open_or_leave(addresses[0], &owner_name);
	int peer = open_or_leave(addresses[1], &peer_name);

	die_within(LONGEST_LIFE_MS);
	for (;; usleep(below(50000))) {
		rds_rdma_cookie_t made, *cookie = &cookies[below(ARRAY_SIZE(cookies))];
		struct rds_iovec all = { (uintptr_t)memory, 1 + below(sizeof(memory)) };
		struct rds_iovec word = { (uintptr_t)memory, 1 };
		uint64_t flags = below(4) ? 0 : below(2) ? RDS_RDMA_INVALIDATE : RDS_RDMA_USE_ONCE;
		struct rds_get_mr_args map = { all, (uintptr_t)&made, flags };
		struct rds_free_mr_args unmap = { *cookie, flags };
		struct rds_rdma_args rdma = {
			.cookie = *cookie,
			.remote_vec.bytes = 1,
			.local_vec_addr = (uintptr_t)&word,
			.nr_local = 1,
			.flags = random() & (RDS_RDMA_READWRITE | RDS_RDMA_SILENT),
		};
		char byte;

		if (!*cookie) {
			if (send_with(owner, &peer_name, RDS_CMSG_RDMA_MAP, &map, sizeof(map))) {
				*cookie = made;
				count("rds map on visitor");
			}
		} else if (below(2)) {
			send_with(peer, &owner_name, RDS_CMSG_RDMA_ARGS, &rdma, sizeof(rdma));
		} else {
			setsockopt(owner, SOL_RDS, RDS_FREE_MR, &unmap, sizeof(unmap));
			*cookie = 0;
		}
		while (recv(owner, &byte, 1, 0) >= 0 || recv(peer, &byte, 1, 0) >= 0)
			;
	}
}

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: stress_rds_links SEED OWNER_ADDRESS PEER_ADDRESS");
	srandom(atoi(argv[1]));

	while (running()) {
		if (!fork_with_seed())
			work_until_killed(argv + 2);
		wait_for_all("kill rds process");
	}
	return 0;
}
