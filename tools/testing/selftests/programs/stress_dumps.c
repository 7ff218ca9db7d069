// SPDX-License-Identifier: GPL-2.0
/*
 * stress_dumps SEED DEVICE_INDEX HOLDER_PID CM_HOLDER_PID COUNT
 *
 * Makes every request that the modules serve, at random. The holder has COUNT
 * lasting objects of each kind on the device, which a dump must list once each.
 * CM ids have a holder of their own, since librdmacm adds a context and a PD.
 * The file "visitor" holds the index of a device that comes and goes. The file
 * "modules" is locked while a module may be missing.
 */
#include <linux/netlink.h>
#include <linux/rds.h>
#include <rdma/rdma_netlink.h>
#include <stdint.h>
#include <sys/file.h>
#include <sys/socket.h>

#include "stress.h"

#define KIND(command, table, id) \
	{ RDMA_NLDEV_CMD_RES_##command, RDMA_NLDEV_ATTR_RES_##table, RDMA_NLDEV_ATTR_RES_##id }
#define MAX_IDS 4096

static const struct kind {
	uint16_t command, table, id;
} kinds[] = {
	KIND(PD_GET, PD, PDN), KIND(CTX_GET, CTX, CTXN), KIND(CM_ID_GET, CM_ID, CM_IDN),
	KIND(QP_GET, QP, LQPN), KIND(QP_GET_RAW, QP, LQPN),
	KIND(CQ_GET, CQ, CQN), KIND(CQ_GET_RAW, CQ, CQN),
	KIND(MR_GET, MR, MRN), KIND(MR_GET_RAW, MR, MRN),
	KIND(SRQ_GET, SRQ, SRQN), KIND(SRQ_GET_RAW, SRQ, SRQN),
};

struct pair {
	uint16_t type;
	uint32_t value;
};

/* The entries of a dump. Those of others than the holder are the ones that may be dying. */
struct seen {
	uint32_t others[MAX_IDS], held[MAX_IDS];
	unsigned int num_others, num_held;
};

static uint32_t holder, cm_holder;
static _Alignas(8) char buffer[32768];

#define for_each_attr(attr, start, length)						\
	for (struct nlattr *attr = (start), *end = (void *)((char *)attr + (length));	\
	     attr < end; attr = (void *)((char *)attr + NLA_ALIGN(attr->nla_len)))
#define for_each_nested(attr, nest) for_each_attr(attr, (nest) + 1, (nest)->nla_len - NLA_HDRLEN)

static uint32_t holder_of(const struct kind *kind)
{
	return kind->id == RDMA_NLDEV_ATTR_RES_CM_IDN ? cm_holder : holder;
}

static uint32_t value_in(struct nlattr *entry, uint16_t type)
{
	for_each_nested(attr, entry)
		if (attr->nla_type == type)
			return *(uint32_t *)(attr + 1);
	return 0;
}

/* Sends a request on a new socket. The attributes end with a type of 0. */
static int ask(const struct kind *kind, int flags, const struct pair *pairs)
{
	struct {
		struct nlmsghdr header;
		struct { struct nlattr header; uint32_t value; } attrs[4];
	} request = { .header = {
		.nlmsg_len = NLMSG_HDRLEN,
		.nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, kind->command),
		.nlmsg_flags = NLM_F_REQUEST | flags,
	} };
	int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA);

	for (int i = 0; pairs[i].type; i++) {
		request.attrs[i].header = (struct nlattr){ 8, pairs[i].type };
		request.attrs[i].value = pairs[i].value;
		request.header.nlmsg_len += 8;
	}
	if (send(fd, &request, request.header.nlmsg_len, 0) < 0)
		err(1, "send");
	return fd;
}

static void note(const struct kind *kind, struct nlattr *table, struct seen *seen)
{
	for_each_nested(entry, table) {
		uint32_t id = value_in(entry, kind->id);

		if (value_in(entry, RDMA_NLDEV_ATTR_RES_PID) == holder_of(kind))
			seen->held[seen->num_held++ % MAX_IDS] = id;
		else if (seen->num_others < MAX_IDS)
			seen->others[seen->num_others++] = id;
	}
}

/* Reads an answer to its end, closes the socket, and returns 0 or an errno. */
static int finish(int fd, const struct kind *kind, struct seen *seen)
{
	size_t size = below(2) ? 4096 : 4096 + below(sizeof(buffer) - 4096);
	int error = -1;

	while (error < 0) {
		struct nlmsghdr *message = (void *)buffer;
		ssize_t length = recv(fd, buffer, size, 0);

		if (length <= 0)
			err(1, "recv");
		for (; NLMSG_OK(message, length); message = NLMSG_NEXT(message, length)) {
			if (message->nlmsg_type < NLMSG_MIN_TYPE) {
				error = -*(int *)NLMSG_DATA(message);
			} else if (!(message->nlmsg_flags & NLM_F_MULTI)) {
				error = 0;
			} else {
				for_each_attr(attr, NLMSG_DATA(message), NLMSG_PAYLOAD(message, 0))
					if (attr->nla_type == kind->table)
						note(kind, attr, seen);
			}
		}
	}
	close(fd);
	return error;
}

static void check(const struct kind *kind, int error, const struct seen *seen, unsigned int held)
{
	if (error)
		errx(1, "dump %u failed: %s", kind->command, strerror(error));
	if (seen->num_held != held)
		errx(1, "dump %u lists %u of %u lasting objects", kind->command, seen->num_held,
		     held);
	for (unsigned int i = 1; i < held; i++)
		if (seen->held[i] <= seen->held[i - 1])
			errx(1, "dump %u repeats id %u", kind->command, seen->held[i]);
	count("checked dump");
	if (kind->id == RDMA_NLDEV_ATTR_RES_CM_IDN)
		count("cm id dump");
}

static void read_ring(uint32_t device, const char *queue, uint32_t id)
{
	int fd = open("/sys/kernel/debug/rdma_rxe_info/ring", O_RDWR);

	if (fd < 0)
		return;
	if (dprintf(fd, "%u %s %u", device, queue, id) > 0)
		while (read(fd, buffer, 256 + below(4096)) > 0)
			count("ring page");
	close(fd);
}

/* Asks about objects that were just listed, and so may be in the middle of their destruction. */
static void revisit(uint32_t device, const struct kind *kind, const struct seen *seen)
{
	static struct seen ignored;

	for (int i = 0; i < 4 && seen->num_others; i++) {
		uint32_t id = seen->others[below(seen->num_others)];
		bool qp = kind->id == RDMA_NLDEV_ATTR_RES_LQPN;
		bool on_port = qp || kind->id == RDMA_NLDEV_ATTR_RES_CM_IDN;
		struct pair one[] = {
			{ RDMA_NLDEV_ATTR_DEV_INDEX, device }, { kind->id, id },
			{ on_port ? RDMA_NLDEV_ATTR_PORT_INDEX : 0, 1 }, {},
		};
		const struct kind *any = &kinds[below(ARRAY_SIZE(kinds))];

		if (!finish(ask(kind, 0, one), kind, &ignored))
			count("single get");
		if (qp)
			read_ring(device, below(2) ? "sq" : "rq", id);
		else if (kind->id == RDMA_NLDEV_ATTR_RES_SRQN)
			read_ring(device, "srq", id);
		else if (kind->id == RDMA_NLDEV_ATTR_RES_PDN &&
			 !finish(ask(any, NLM_F_DUMP, one), any, &ignored))
			count("filtered dump");
	}
}

static void read_rds_records(int fd)
{
	socklen_t length = sizeof(buffer);

	if (getsockopt(fd, SOL_RDS, RDS_INFO_MRS, buffer, &length) < 0) {
		if (errno != ENOPROTOOPT)
			err(1, "RDS_INFO_MRS");
		return;
	}
	for (struct rds_info_mr *mr = (void *)buffer; (char *)mr < buffer + length; mr++)
		if (mr->mr_puts > mr->mr_gets)
			errx(1, "an RDS socket has more puts than gets");
	count("rds report");
}

int main(int argc, char **argv)
{
	int modules = open("modules", O_RDONLY), visitor = open("visitor", O_RDONLY);
	int rds = socket(AF_RDS, SOCK_SEQPACKET, 0), abandoned = -1;
	static struct seen seen;

	if (argc != 6 || modules < 0 || visitor < 0 || rds < 0)
		errx(2, "usage: stress_dumps SEED DEVICE_INDEX HOLDER_PID CM_HOLDER_PID COUNT");
	srandom(atoi(argv[1]));
	holder = atoi(argv[3]);
	cm_holder = atoi(argv[4]);

	while (running()) {
		const struct kind *kind = &kinds[below(ARRAY_SIZE(kinds))];
		struct pair all[] = {
			{ RDMA_NLDEV_ATTR_DEV_INDEX, atoi(argv[2]) },
			{ below(4) ? 0 : RDMA_NLDEV_ATTR_RES_PID, holder_of(kind) }, {},
		};
		bool lasting = below(2) || pread(visitor, &all[0].value, 4, 0) != 4;
		bool loaded = !flock(modules, LOCK_SH | LOCK_NB);
		int fd = ask(kind, NLM_F_DUMP, all), error;

		/* The last such dump has been open while others ran. */
		if (abandoned >= 0 && !close(abandoned))
			count("abandoned dump");
		abandoned = -1;
		if (!below(8)) {
			abandoned = fd;
			flock(modules, LOCK_UN);
			continue;
		}

		seen.num_others = 0;
		seen.num_held = 0;
		error = finish(fd, kind, &seen);
		flock(modules, LOCK_UN);
		if (loaded && lasting)
			check(kind, error, &seen, atoi(argv[5]));
		else if (!error)
			count("other dump");
		revisit(all[0].value, kind, &seen);
		read_rds_records(rds);
		/* Give rmmod a chance. */
		if (!loaded)
			usleep(below(100000));
	}
	return 0;
}
