// SPDX-License-Identifier: GPL-2.0
#include "rds_helpers.h"

int rds_patience_seconds = 60;

int rds_open(const char *address)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST }, *local;
	struct timeval patience = { .tv_sec = rds_patience_seconds };
	int transport = RDS_TRANS_IB;
	int fd;

	if (getaddrinfo(address, NULL, &hints, &local))
		errx(1, "%s is not an IP address", address);

	fd = socket(AF_RDS, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (fd < 0)
		err(1, "no RDS socket (is rds_rdma loaded?)");
	/* Of the transports, only IB has MRs. */
	if (setsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, &transport, sizeof(transport)))
		err(1, "no IB transport (is rds_rdma loaded?)");
	if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)))
		err(1, "SO_RCVTIMEO");
	if (bind(fd, local->ai_addr, local->ai_addrlen))
		err(1, "cannot bind to %s (is it on an RDMA device?)", address);

	freeaddrinfo(local);
	return fd;
}

void rds_aim(int from, int to)
{
	struct sockaddr_storage address;
	socklen_t length = sizeof(address);

	if (getsockname(to, (struct sockaddr *)&address, &length) ||
	    connect(from, (struct sockaddr *)&address, length))
		err(1, "connect");
}

void rds_send(int fd, int type, const void *args, size_t size)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(struct rds_rdma_args))];
	} control = { .header = { CMSG_LEN(size), SOL_RDS, type } };
	struct iovec byte = { "", 1 };
	struct msghdr message = { .msg_iov = &byte, .msg_iovlen = 1 };

	if (args) {
		memcpy(CMSG_DATA(&control.header), args, size);
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(size);
	}
	if (sendmsg(fd, &message, 0) < 0)
		err(1, "sendmsg");
}

void rds_receive(int fd, int type, void *args, size_t size)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(struct rds_rdma_notify))];
	} control = {};
	char data;
	struct iovec byte = { &data, 1 };
	struct msghdr message = {
		.msg_iov = &byte,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};

	if (recvmsg(fd, &message, 0) < 0)
		err(1, "recvmsg");
	if (!args)
		return;
	if (control.header.cmsg_type != type)
		errx(1, "expected control message %d, got %d", type, control.header.cmsg_type);
	memcpy(args, CMSG_DATA(&control.header), size);
}

void rds_ping(int from, int to)
{
	rds_send(from, 0, NULL, 0);
	rds_receive(to, 0, NULL, 0);
}

struct rds_pair rds_pair_open(const char *owner, const char *peer)
{
	struct rds_pair pair = { rds_open(owner), rds_open(peer) };

	rds_aim(pair.owner, pair.peer);
	rds_aim(pair.peer, pair.owner);
	/* An MR is registered through a connection, and a message makes one. */
	rds_ping(pair.owner, pair.peer);
	rds_ping(pair.peer, pair.owner);
	return pair;
}

void rds_pair_close(struct rds_pair pair)
{
	close(pair.owner);
	close(pair.peer);
}

rds_rdma_cookie_t rds_map(struct rds_pair pair, void *memory, size_t size,
			  uint64_t flags)
{
	struct rds_get_mr_args args = { .vec = { (uintptr_t)memory, size }, .flags = flags };
	rds_rdma_cookie_t cookie;

	rds_send(pair.owner, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	rds_receive(pair.peer, RDS_CMSG_RDMA_DEST, &cookie, sizeof(cookie));
	/* The message holds on to the MR until a reply acknowledges it. */
	rds_ping(pair.peer, pair.owner);
	return cookie;
}

void rds_free(struct rds_pair pair, rds_rdma_cookie_t cookie)
{
	struct rds_free_mr_args args = { .cookie = cookie };

	if (setsockopt(pair.owner, SOL_RDS, RDS_FREE_MR, &args, sizeof(args)))
		err(1, "RDS_FREE_MR");
}
