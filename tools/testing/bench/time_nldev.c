// SPDX-License-Identifier: GPL-2.0
/*
 * time_nldev COMMAND dump|get BUFFER REPEATS [ATTRIBUTE=VALUE...]
 *
 * Sends one nldev request with those numbered 32-bit attributes REPEATS times,
 * and prints the mean seconds per answer and the entries in a dump. An answer
 * is read with a BUFFER-byte buffer and not parsed further.
 */
#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#define MAX_ATTRIBUTES 8

static struct {
	struct nlmsghdr header;
	struct {
		struct nlattr header;
		__u32 value;
	} attributes[MAX_ATTRIBUTES];
} request;

static const struct nlattr *after(const struct nlattr *attr)
{
	return (const void *)attr + NLA_ALIGN(attr->nla_len);
}

/* The table follows the device's index and name. */
static long count_entries(const struct nlmsghdr *message)
{
	const struct nlattr *table = after(after(NLMSG_DATA(message)));
	long count = 0;

	for (const struct nlattr *entry = table + 1; entry < after(table); entry = after(entry))
		count++;
	return count;
}

static long ask(int fd, void *buffer, size_t size)
{
	long entries = 0;

	if (send(fd, &request, request.header.nlmsg_len, 0) < 0)
		err(1, "send");
	for (;;) {
		ssize_t len = recv(fd, buffer, size, 0);

		if (len < 0)
			err(1, "recv");
		for (struct nlmsghdr *m = buffer; NLMSG_OK(m, len); m = NLMSG_NEXT(m, len)) {
			if (m->nlmsg_type == NLMSG_DONE || m->nlmsg_type == NLMSG_ERROR) {
				errno = -*(int *)NLMSG_DATA(m);
				if (errno)
					err(1, "the request failed");
				return entries;
			}
			if (!(m->nlmsg_flags & NLM_F_MULTI))
				return 1;
			entries += count_entries(m);
		}
	}
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	int count = argc - 5, repeats, fd;
	long entries = 0;
	void *buffer;
	double start;
	size_t size;

	if (count < 0 || count > MAX_ATTRIBUTES)
		errx(2, "usage: time_nldev COMMAND dump|get BUFFER REPEATS [ATTRIBUTE=VALUE...]");
	size = atol(argv[3]);
	repeats = atoi(argv[4]);
	request.header.nlmsg_len = NLMSG_LENGTH(count * sizeof(request.attributes[0]));
	request.header.nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, atoi(argv[1]));
	request.header.nlmsg_flags = NLM_F_REQUEST | (strcmp(argv[2], "dump") ? 0 : NLM_F_DUMP);
	for (int i = 0; i < count; i++) {
		request.attributes[i].header.nla_len = sizeof(request.attributes[i]);
		if (sscanf(argv[5 + i], "%hu=%u", &request.attributes[i].header.nla_type,
			   &request.attributes[i].value) != 2)
			errx(2, "'%s' is not ATTRIBUTE=VALUE", argv[5 + i]);
	}

	fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA);
	buffer = calloc(1, size);
	if (fd < 0 || !buffer)
		err(1, "cannot start");
	/* An emulator translates code the first time it runs. One long answer needs no warm-up. */
	if (repeats > 1)
		ask(fd, buffer, size);

	start = now();
	for (int i = 0; i < repeats; i++)
		entries = ask(fd, buffer, size);
	printf("%.9f %ld\n", (now() - start) / repeats, entries);
	return 0;
}
