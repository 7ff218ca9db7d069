/* SPDX-License-Identifier: GPL-2.0 */
/*
 * RDS over its IB transport, between two sockets of one process. Any failure
 * ends the program with a message.
 *
 * rds_pair_open() makes the kernel create QPs and CQs, which last until
 * rds_rdma is unloaded. rds_map() makes it create an MR.
 */
#ifndef RDS_HELPERS_H
#define RDS_HELPERS_H

#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <linux/rds.h>
#include <linux/sockios.h>

/* Two addresses of one RDMA device, as "make vm" sets them up. */
#define RDS_OWNER_ADDRESS	"192.0.2.1"
#define RDS_PEER_ADDRESS	"192.0.2.2"

/* How long a socket that is opened from now on waits for a message, or 0 for no limit. */
extern int rds_patience_seconds;

/* The owner maps its memory, and the peer reads or writes it. */
struct rds_pair {
	int owner;
	int peer;
};

int rds_open(const char *address);

/* Makes @to the destination of whatever @from sends. */
void rds_aim(int from, int to);

/* Sends one byte, with a control message if there are @args. */
void rds_send(int fd, int type, const void *args, size_t size);

/* Receives one message. With @args, it must carry that control message. */
void rds_receive(int fd, int type, void *args, size_t size);

void rds_ping(int from, int to);

struct rds_pair rds_pair_open(const char *owner, const char *peer);

void rds_pair_close(struct rds_pair pair);

/* Maps the owner's memory, and returns the cookie that the peer was sent. */
rds_rdma_cookie_t rds_map(struct rds_pair pair, void *memory, size_t size,
			  uint64_t flags);

void rds_free(struct rds_pair pair, rds_rdma_cookie_t cookie);

#endif
