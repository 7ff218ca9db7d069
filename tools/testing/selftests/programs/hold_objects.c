// SPDX-License-Identifier: GPL-2.0
/*
 * hold_objects DEVICE KIND=COUNT...
 *
 * Makes objects in bulk, prints "ready", and holds them until its input ends.
 * The kinds are ctx, pd, cq, mr, qp, srq and cm_id, which needs an IPv4 GID.
 * srq_qps=N gives each SRQ N QPs, dealt out in turn so that their numbers are
 * scattered. connected=N makes N QPs in RTS, in pairs. One context is always
 * made, and one PD and one CQ if other objects need them.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

enum { CTX, PD, CQ, MR, QP, SRQ, SRQ_QPS, CM_ID, CONNECTED, KINDS };

static const char *const names[KINDS] = {
	"ctx", "pd", "cq", "mr", "qp", "srq", "srq_qps", "cm_id", "connected",
};

static void *made(void *object, int kind)
{
	if (!object)
		err(1, "cannot make a %s", names[kind]);
	return object;
}

static void parse(const char *word, long *counts)
{
	for (int kind = 0; kind < KINDS; kind++) {
		size_t len = strlen(names[kind]);

		if (!strncmp(word, names[kind], len) && word[len] == '=') {
			counts[kind] = atol(word + len + 1);
			return;
		}
	}
	errx(2, "'%s' is not KIND=COUNT", word);
}

static struct ibv_device *find_device(const char *name)
{
	for (struct ibv_device **device = ibv_get_device_list(NULL); device && *device; device++)
		if (!strcmp(name, ibv_get_device_name(*device)))
			return *device;
	errx(1, "no RDMA device named %s", name);
}

static struct ibv_qp *make_qp(struct ibv_pd *pd, struct ibv_cq *cq, struct ibv_srq *srq)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.srq = srq,
		.cap = { 1, 1, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
	};

	return made(ibv_create_qp(pd, &attr), QP);
}

static void connect_to(struct ibv_qp *qp, const struct ibv_qp *peer)
{
	struct ibv_qp_attr attr = {
		.port_num = 1, .path_mtu = IBV_MTU_1024, .dest_qp_num = peer->qp_num,
		.timeout = 14, .retry_cnt = 7, .ah_attr = { .port_num = 1, .grh.hop_limit = 1 },
	};
	const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
	};
	static struct ibv_port_attr port;

	if (!port.state && ibv_query_port(qp->context, 1, &port))
		made(NULL, CONNECTED);
	attr.ah_attr.dlid = port.lid;
	attr.ah_attr.is_global = attr.ah_attr.grh.sgid_index = !port.lid;
	ibv_query_gid(qp->context, 1, attr.ah_attr.grh.sgid_index, &attr.ah_attr.grh.dgid);
	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		if (ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]))
			made(NULL, CONNECTED);
}

static struct in_addr address_of(struct ibv_context *context)
{
	struct in_addr address;
	union ibv_gid gid;

	for (int i = 0; !ibv_query_gid(context, 1, i, &gid); i++) {
		memcpy(&address, &gid.raw[12], sizeof(address));
		if (IN6_IS_ADDR_V4MAPPED((struct in6_addr *)&gid))
			return address;
	}
	errx(1, "the device has no IPv4 GID");
}

/* Each id takes a port, and one port space has too few. */
static void make_cm_ids(struct ibv_context *context, long count)
{
	struct rdma_event_channel *channel = made(rdma_create_event_channel(), CM_ID);
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = address_of(context) };
	struct rdma_cm_id *id;

	for (long i = 0; i < count; i++)
		if (rdma_create_id(channel, &id, NULL, i % 2 ? RDMA_PS_UDP : RDMA_PS_TCP) ||
		    rdma_bind_addr(id, (struct sockaddr *)&address))
			made(NULL, CM_ID);
}

int main(int argc, char **argv)
{
	static _Alignas(64) char memory[64];
	struct ibv_context *context = NULL;
	long counts[KINDS] = { };
	struct ibv_device *device;
	struct ibv_pd *pd = NULL;
	struct ibv_cq *cq = NULL;
	struct ibv_srq **srqs;

	if (argc < 2)
		errx(2, "usage: hold_objects DEVICE KIND=COUNT...");
	device = find_device(argv[1]);
	for (int i = 2; i < argc; i++)
		parse(argv[i], counts);
	counts[CTX] = counts[CTX] ?: 1;
	counts[PD] = counts[PD] ?: counts[MR] || counts[QP] || counts[SRQ] || counts[CONNECTED];
	counts[CQ] = counts[CQ] ?: counts[QP] || counts[SRQ_QPS] || counts[CONNECTED];

	for (long i = 0; i < counts[CTX]; i++)
		context = made(ibv_open_device(device), CTX);
	for (long i = 0; i < counts[PD]; i++)
		pd = made(ibv_alloc_pd(context), PD);
	for (long i = 0; i < counts[CQ]; i++)
		cq = made(ibv_create_cq(context, 1, NULL, NULL, 0), CQ);
	for (long i = 0; i < counts[MR]; i++)
		made(ibv_reg_mr(pd, memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE), MR);
	for (long i = 0; i < counts[QP]; i++)
		make_qp(pd, cq, NULL);
	for (long i = 0; i < counts[CONNECTED] / 2; i++) {
		struct ibv_qp *a = make_qp(pd, cq, NULL), *b = make_qp(pd, cq, NULL);

		connect_to(a, b);
		connect_to(b, a);
	}

	srqs = made(calloc(counts[SRQ] + 1, sizeof(*srqs)), SRQ);
	for (long i = 0; i < counts[SRQ]; i++) {
		struct ibv_srq_init_attr attr = { .attr = { .max_wr = 1, .max_sge = 1 } };

		srqs[i] = made(ibv_create_srq(pd, &attr), SRQ);
	}
	for (long i = 0; i < counts[SRQ] * counts[SRQ_QPS]; i++)
		make_qp(pd, cq, srqs[i % counts[SRQ]]);
	if (counts[CM_ID])
		make_cm_ids(context, counts[CM_ID]);

	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
	return 0;
}
