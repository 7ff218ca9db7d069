// SPDX-License-Identifier: GPL-2.0
/* One end of a reliable connection, built a step at a time. */

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stall.h"

#define PORT		1
#define QUEUE_SIZE	32
#define MAX_GIDS	64
#define START_PSN	5000
#define ALL_ACCESS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)

static void *created(void *object, const char *what)
{
	if (!object)
		fail_errno("cannot create %s", what);
	return object;
}

static void check(int error, const char *action)
{
	if (error)
		fail("cannot %s: %s", action, strerror(error));
}

static struct ibv_context *open_device(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	for (int i = 0; devices && devices[i] && !context; i++)
		if (!strcmp(ibv_get_device_name(devices[i]), name))
			context = created(ibv_open_device(devices[i]), "a device context");
	if (!context)
		fail("no RDMA device is called %s: name one with --device, or use --veth", name);
	ibv_free_device_list(devices);
	return context;
}

/* Takes the port's nth IPv4 GID, or its last if it has fewer. */
static bool choose_gid(struct end *end, unsigned int nth)
{
	unsigned int found = 0;
	struct ibv_gid_entry entry;
	struct in6_addr address;

	for (int i = 0; i < MAX_GIDS && found <= nth; i++) {
		if (ibv_query_gid_ex(end->context, PORT, i, &entry, 0))
			continue;
		memcpy(&address, entry.gid.raw, sizeof(address));
		if (!IN6_IS_ADDR_V4MAPPED(&address))
			continue;
		end->gid = entry.gid;
		end->gid_index = i;
		found++;
	}
	return found;
}

void end_open(struct end *end, const char *device, unsigned int nth_address)
{
	struct wait wait = { .what = "the device to have an IPv4 address" };
	struct ibv_port_attr port;

	*end = (struct end) {
		.cq_size = 4 * QUEUE_SIZE,
		.attr = {
			.port_num = PORT,
			.qp_access_flags = ALL_ACCESS,
			.path_mtu = IBV_MTU_1024,
			.sq_psn = START_PSN,
			.rq_psn = START_PSN,
			.max_rd_atomic = 4,
			.max_dest_rd_atomic = 4,
			.min_rnr_timer = 24,	/* 41 ms */
			.retry_cnt = FOR_EVER,
			.rnr_retry = FOR_EVER,
		},
		.context = open_device(device),
		.next_wr_id = FIRST_WR_ID,
	};

	end_await_port(end, IBV_PORT_ACTIVE);
	check(ibv_query_port(end->context, PORT, &port), "query a port");
	end->lid = port.link_layer == IBV_LINK_LAYER_INFINIBAND ? port.lid : 0;
	/* So that a stall holds. */
	end->attr.timeout = end->lid ? LONG_TIMEOUT : SHORT_TIMEOUT;
	/* A new device's GID table is filled in the background. */
	while (!end->lid && !choose_gid(end, nth_address))
		wait_more(&wait);
}

void end_create(struct end *end)
{
	void *buffer = created(calloc(1, BUFFER_SIZE), "a buffer");
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = QUEUE_SIZE, .max_sge = 1 } };
	struct ibv_qp_init_attr qp = {
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
		.cap = {
			.max_send_wr = QUEUE_SIZE,
			.max_recv_wr = QUEUE_SIZE,
			.max_send_sge = 1,
			.max_recv_sge = 1,
		},
	};

	end->pd = created(ibv_alloc_pd(end->context), "a PD");
	end->mr = created(ibv_reg_mr(end->pd, buffer, BUFFER_SIZE, ALL_ACCESS), "an MR");
	end->lkey = end->mr->lkey;
	end->cq = created(ibv_create_cq(end->context, end->cq_size, NULL, NULL, 0), "a CQ");
	if (end->use_srq)
		end->srq = created(ibv_create_srq(end->pd, &srq), "an SRQ");

	qp.send_cq = end->cq;
	qp.recv_cq = end->cq;
	qp.srq = end->srq;
	end->qp = created(ibv_create_qp(end->pd, &qp), "a QP");
}

void end_aim(struct end *end, const struct end *peer)
{
	end->attr.dest_qp_num = peer->qp->qp_num;
	end->attr.ah_attr = (struct ibv_ah_attr) {
		.is_global = !peer->lid,
		.dlid = peer->lid,
		.port_num = PORT,
		.grh = { .dgid = peer->gid, .sgid_index = end->gid_index, .hop_limit = 1 },
	};
	end->remote_addr = (uintptr_t)peer->mr->addr;
	end->rkey = peer->mr->rkey;
}

static void modify(struct end *end, enum ibv_qp_state state, int mask)
{
	end->attr.qp_state = state;
	check(ibv_modify_qp(end->qp, &end->attr, IBV_QP_STATE | mask), "change a QP's state");
}

void end_init(struct end *end)
{
	modify(end, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

void end_rtr(struct end *end)
{
	modify(end, IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
}

void end_rts(struct end *end)
{
	modify(end, IBV_QPS_RTS, IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				 IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC);
}

/* For the transitions that take no attributes. */
void end_move(struct end *end, enum ibv_qp_state state)
{
	modify(end, state, 0);
}

void end_destroy_qp(struct end *end)
{
	check(ibv_destroy_qp(end->qp), "destroy a QP");
	end->qp = NULL;
}

int end_try_post(struct end *end, enum ibv_wr_opcode opcode, __u32 length, unsigned int flags)
{
	struct ibv_sge sge = { (uintptr_t)end->mr->addr, length, end->lkey };
	struct ibv_send_wr *bad, wr = {
		.wr_id = end->next_wr_id++,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = flags,
		.wr.rdma = { .remote_addr = end->remote_addr, .rkey = end->rkey },
	};

	return ibv_post_send(end->qp, &wr, &bad);
}

void end_post(struct end *end, enum ibv_wr_opcode opcode, __u32 length, unsigned int flags)
{
	check(end_try_post(end, opcode, length, flags), "post to a send queue");
}

void end_post_receives(struct end *end, int count)
{
	struct ibv_sge sge = { (uintptr_t)end->mr->addr, BUFFER_SIZE, end->lkey };
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };

	while (count--) {
		wr.wr_id = end->next_wr_id++;
		check(end->srq ? ibv_post_srq_recv(end->srq, &wr, &bad) :
				 ibv_post_recv(end->qp, &wr, &bad),
		      "post a receive");
	}
}

void end_await_completions(struct end *end, int count)
{
	struct wait wait = { .what = "a completion" };
	struct ibv_wc wc;

	while (count--) {
		while (ibv_poll_cq(end->cq, 1, &wc) != 1)
			wait_more(&wait);
		if (wc.status != IBV_WC_SUCCESS)
			fail("a work request failed: %s", ibv_wc_status_str(wc.status));
	}
}

static struct ibv_qp_attr attributes(struct end *end)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	check(ibv_query_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN, &init), "query a QP");
	return attr;
}

void end_await_error(struct end *end)
{
	struct wait wait = { .what = "a QP to fail" };

	while (attributes(end).qp_state != IBV_QPS_ERR)
		wait_more(&wait);
}

static unsigned long unsent_packets(struct end *end)
{
	unsigned long count = 0;
	char path[IBV_SYSFS_PATH_MAX + 64];
	FILE *file;

	snprintf(path, sizeof(path), "%s/ports/%d/hw_counters/send_err",
		 end->context->device->ibdev_path, PORT);
	file = fopen(path, "re");
	if (file) {
		if (fscanf(file, "%lu", &count) != 1)
			count = 0;
		fclose(file);
	}
	return count;
}

/*
 * Posts a send that cannot succeed, and waits for the QP to fail. Linux 6.1 lets
 * some succeed, and tries for ever a packet that its netdev will not take.
 */
void end_send_and_fail(struct end *end, __u32 length)
{
	struct wait wait = { .what = "a QP to fail" };
	unsigned long unsent = unsent_packets(end);
	struct ibv_wc wc;

	end_post(end, IBV_WR_SEND, length, 0);
	while (attributes(end).qp_state != IBV_QPS_ERR && unsent_packets(end) < unsent + 100) {
		if (ibv_poll_cq(end->cq, 1, &wc) == 1 && wc.status == IBV_WC_SUCCESS)
			fail("the send succeeded: this kernel's rxe does not have this fault");
		wait_more(&wait);
	}
}

/* rxe and mlx5 answer a query with the next PSN, not the one that it was given. */
void end_await_sent(struct end *end, __u32 packets)
{
	struct wait wait = { .what = "packets to leave" };

	while (attributes(end).sq_psn != end->attr.sq_psn + packets)
		wait_more(&wait);
}

void end_await_port(struct end *end, enum ibv_port_state state)
{
	struct wait wait = { .what = "a port to change state" };
	struct ibv_port_attr port;

	for (;;) {
		check(ibv_query_port(end->context, PORT, &port), "query a port");
		if (port.state == state)
			return;
		wait_more(&wait);
	}
}
