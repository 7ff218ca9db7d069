// SPDX-License-Identifier: GPL-2.0
/*
 * Reads and writes one RDS socket's memory from another by RDMA. After each
 * step it checks the data, and the counters that RDS_INFO_MRS reports.
 *
 *	rds_rdma [OWNER-ADDRESS PEER-ADDRESS]
 */
#include <stdio.h>
#include <sys/random.h>

#include "rds_helpers.h"

#define SIZE	(64 * 1024)

static char owners[SIZE], peers[SIZE];

/* The record of the first socket that this process made: the owner. */
static struct rds_info_mr owner_record(int fd)
{
	struct rds_info_mr *records = NULL, found;
	socklen_t length = 0;
	int each;

	while ((each = getsockopt(fd, SOL_RDS, RDS_INFO_MRS, records, &length)) < 0) {
		if (errno != ENOSPC)
			err(1, "RDS_INFO_MRS (it needs rds_mr_info and CAP_NET_ADMIN)");
		records = realloc(records, length);
		if (!records)
			err(1, "realloc");
	}
	if (each != sizeof(found))
		errx(1, "RDS_INFO_MRS has records of %d bytes", each);

	for (size_t i = 0; i < length / sizeof(found); i++) {
		found = records[i];
		if (found.pid == (__u32)getpid()) {
			free(records);
			return found;
		}
	}
	errx(1, "RDS_INFO_MRS does not list this process");
}

/* A put can trail its cause, until the message that named the MR is let go. */
static void expect(struct rds_pair pair, const char *step, __u64 gets, __u64 puts)
{
	struct rds_info_mr now = owner_record(pair.owner);

	for (int ms = 0; now.mr_puts < puts && ms < rds_patience_seconds * 1000; ms++) {
		usleep(1000);
		now = owner_record(pair.owner);
	}
	printf("%-32s gets %llu  puts %llu  in use %llu\n", step, now.mr_gets, now.mr_puts,
	       now.mr_gets - now.mr_puts);
	if (now.mr_gets != gets || now.mr_puts != puts)
		errx(1, "expected %llu gets and %llu puts", gets, puts);
}

/* The peer moves fresh data: to the owner with RDS_RDMA_READWRITE, else from it. */
static void transfer(struct rds_pair pair, rds_rdma_cookie_t cookie, uint64_t direction)
{
	struct rds_iovec local = { (uintptr_t)peers, SIZE };
	struct rds_rdma_args args = {
		.cookie = cookie,
		.remote_vec = { 0, SIZE },
		.local_vec_addr = (uintptr_t)&local,
		.nr_local = 1,
		/* The fence holds the message back until a read has finished. */
		.flags = direction | RDS_RDMA_FENCE | RDS_RDMA_NOTIFY_ME,
	};
	struct rds_rdma_notify done;

	if (getrandom(direction ? peers : owners, SIZE, 0) != SIZE)
		err(1, "getrandom");

	rds_send(pair.peer, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
	rds_receive(pair.owner, 0, NULL, 0);
	rds_receive(pair.peer, RDS_CMSG_RDMA_STATUS, &done, sizeof(done));

	if (done.status != RDS_RDMA_SUCCESS)
		errx(1, "the RDMA failed with status %d", done.status);
	if (memcmp(owners, peers, SIZE))
		errx(1, "the data differs after the RDMA");
}

int main(int argc, char **argv)
{
	rds_rdma_cookie_t cookie;
	struct rds_pair pair;

	if (argc != 1 && argc != 3)
		errx(2, "usage: rds_rdma [OWNER-ADDRESS PEER-ADDRESS]");
	pair = argc == 3 ? rds_pair_open(argv[1], argv[2]) :
			   rds_pair_open(RDS_OWNER_ADDRESS, RDS_PEER_ADDRESS);
	expect(pair, "connected", 0, 0);

	cookie = rds_map(pair, owners, SIZE, 0);
	expect(pair, "mapped", 1, 0);
	transfer(pair, cookie, RDS_RDMA_READWRITE);
	expect(pair, "written by the peer", 1, 0);
	transfer(pair, cookie, 0);
	expect(pair, "read by the peer", 1, 0);
	rds_free(pair, cookie);
	expect(pair, "freed", 1, 1);

	cookie = rds_map(pair, owners, SIZE, RDS_RDMA_USE_ONCE);
	expect(pair, "mapped for one use", 2, 1);
	transfer(pair, cookie, RDS_RDMA_READWRITE);
	expect(pair, "written, which frees it", 2, 2);

	cookie = rds_map(pair, owners, SIZE, RDS_RDMA_USE_ONCE);
	expect(pair, "mapped for one use", 3, 2);
	transfer(pair, cookie, 0);
	expect(pair, "read, which frees it", 3, 3);

	rds_pair_close(pair);
	return 0;
}
