// SPDX-License-Identifier: GPL-2.0
/*
 * time_transfer DEVICE GID_INDEX send|write|read BYTES BATCHES
 *
 * Moves batches of messages between two RC QPs, and prints the mean nanoseconds
 * per message. It sleeps while rxe works and never spins, so that one CPU is
 * busy all through with nothing but the transfer.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <infiniband/verbs.h>

#define BATCH	16
#define ACCESS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)

static struct ibv_context *context;
static struct ibv_comp_channel *channel;
static struct ibv_cq *send_cq, *recv_cq;
static struct ibv_qp *sender, *receiver;
static struct ibv_mr *mr;

static void *made(void *object)
{
	if (!object)
		err(1, "cannot make an object");
	return object;
}

static struct ibv_context *open_device(const char *name)
{
	for (struct ibv_device **device = made(ibv_get_device_list(NULL)); *device; device++)
		if (!strcmp(ibv_get_device_name(*device), name))
			return made(ibv_open_device(*device));
	errx(1, "there is no device %s", name);
}

static struct ibv_qp *make_qp(void)
{
	struct ibv_qp_init_attr init = {
		.send_cq = send_cq,
		.recv_cq = recv_cq,
		.cap = { 2 * BATCH, 2 * BATCH, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
	};

	return made(ibv_create_qp(mr->pd, &init));
}

static void move(struct ibv_qp *qp, struct ibv_qp_attr *attr, enum ibv_qp_state state, int mask)
{
	attr->qp_state = state;
	if (ibv_modify_qp(qp, attr, IBV_QP_STATE | mask))
		errx(1, "cannot bring a QP to state %d", state);
}

static void connect_qp(struct ibv_qp *qp, struct ibv_qp *peer, int gid_index)
{
	struct ibv_qp_attr attr = {
		.port_num = 1,
		.qp_access_flags = ACCESS,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer->qp_num,
		.max_rd_atomic = BATCH,
		.max_dest_rd_atomic = BATCH,
		.timeout = 18,
		.retry_cnt = 7,
		.ah_attr = { .is_global = 1, .port_num = 1, .grh.sgid_index = gid_index },
	};

	if (ibv_query_gid(context, 1, gid_index, &attr.ah_attr.grh.dgid))
		errx(1, "there is no GID %d", gid_index);
	move(qp, &attr, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	move(qp, &attr, IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
	     IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	move(qp, &attr, IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
	     IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}

static void move_batch(enum ibv_wr_opcode opcode)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, mr->length, mr->lkey };
	struct ibv_recv_wr receive = { .sg_list = &sge, .num_sge = 1 }, *bad_receive;
	int receives = opcode == IBV_WR_SEND ? BATCH : 0;
	struct ibv_send_wr sends[BATCH], *bad_send;
	struct ibv_wc done[BATCH];
	struct ibv_cq *cq;
	void *cookie;

	for (int i = 0; i < receives; i++)
		if (ibv_post_recv(receiver, &receive, &bad_receive))
			errx(1, "cannot post a receive");
	for (int i = 0; i < BATCH; i++)
		sends[i] = (struct ibv_send_wr) {
			.next = i + 1 < BATCH ? &sends[i + 1] : NULL,
			.sg_list = &sge,
			.num_sge = 1,
			.opcode = opcode,
			.send_flags = i + 1 < BATCH ? 0 : IBV_SEND_SIGNALED,
			.wr.rdma = { sge.addr, mr->rkey },
		};
	if (ibv_req_notify_cq(send_cq, 0) || ibv_post_send(sender, sends, &bad_send) ||
	    ibv_get_cq_event(channel, &cq, &cookie))
		errx(1, "cannot send");
	if (ibv_poll_cq(send_cq, 1, done) != 1 || done->status ||
	    ibv_poll_cq(recv_cq, BATCH, done) != receives)
		errx(1, "a message failed");
}

static double nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_RAW, &now);
	return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(int argc, char **argv)
{
	enum ibv_wr_opcode opcode;
	int bytes, batches;
	double start;

	if (argc != 6)
		errx(2, "usage: time_transfer DEVICE GID_INDEX send|write|read BYTES BATCHES");
	opcode = !strcmp(argv[3], "send") ? IBV_WR_SEND :
		 !strcmp(argv[3], "read") ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
	bytes = atoi(argv[4]);
	batches = atoi(argv[5]);

	context = open_device(argv[1]);
	mr = made(ibv_reg_mr(made(ibv_alloc_pd(context)), made(valloc(bytes)), bytes, ACCESS));
	channel = made(ibv_create_comp_channel(context));
	send_cq = made(ibv_create_cq(context, 2 * BATCH, NULL, channel, 0));
	recv_cq = made(ibv_create_cq(context, 2 * BATCH, NULL, NULL, 0));
	sender = make_qp();
	receiver = make_qp();
	connect_qp(sender, receiver, atoi(argv[2]));
	connect_qp(receiver, sender, atoi(argv[2]));

	move_batch(opcode);
	start = nanoseconds();
	for (int i = 0; i < batches; i++)
		move_batch(opcode);
	printf("%.1f\n", (nanoseconds() - start) / batches / BATCH);
	return 0;
}
