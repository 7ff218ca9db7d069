// SPDX-License-Identifier: GPL-2.0
/*
 * Reads RDS_INFO_MRS, and the records that rds_rdma provides, as fast as it
 * can until its input closes. It prints a line whenever what it finds changes:
 * "absent" without a provider, else the most MRs that any one socket holds.
 * A negative count, a counter that runs backwards or another error ends it.
 */
#include <poll.h>
#include <stdio.h>

#include "rds_helpers.h"

#define ABSENT	-1

static struct rds_info_mr records[256], previous[256];

static long long most_held(int fd)
{
	socklen_t length = sizeof(records);
	long long most = 0;

	if (getsockopt(fd, SOL_RDS, RDS_INFO_MRS, records, &length) < 0) {
		if (errno != ENOPROTOOPT)
			err(1, "RDS_INFO_MRS");
		return ABSENT;
	}

	for (size_t i = 0; i < length / sizeof(*records); i++) {
		struct rds_info_mr now = records[i], before = previous[i];
		long long held = now.mr_gets - now.mr_puts;

		if (held < 0)
			errx(1, "%llu gets but %llu puts", now.mr_gets, now.mr_puts);
		if (now.bound_port && now.bound_port == before.bound_port &&
		    (now.mr_gets < before.mr_gets || now.mr_puts < before.mr_puts))
			errx(1, "a counter ran backwards");
		if (held > most)
			most = held;
	}
	memcpy(previous, records, length);
	return most;
}

static void read_transport_info(int fd, int option)
{
	static char buffer[16384];
	socklen_t length = sizeof(buffer);

	if (getsockopt(fd, SOL_RDS, option, buffer, &length) < 0 && errno != ENOPROTOOPT)
		err(1, "option %d", option);
}

int main(void)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);
	long long last = ABSENT - 1;

	if (fd < 0)
		err(1, "socket");
	setlinebuf(stdout);

	while (!poll(&input, 1, 0)) {
		long long most = most_held(fd);

		if (most != last)
			printf(most == ABSENT ? "absent\n" : "%lld\n", most);
		last = most;

		read_transport_info(fd, RDS_INFO_COUNTERS);
		read_transport_info(fd, RDS6_INFO_IB_CONNECTIONS);
	}
	return 0;
}
