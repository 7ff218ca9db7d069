// SPDX-License-Identifier: GPL-2.0
/* The stalls. Each returns once its queues are in the state that it describes. */

#include <arpa/inet.h>

#include "stall.h"

#define SMALL		64
#define SMALL_CQ	3

static void create(struct end *a, struct end *b)
{
	end_create(a);
	end_create(b);
	end_aim(a, b);
	end_aim(b, a);
}

static void start(struct end *end)
{
	end_init(end);
	end_rtr(end);
	end_rts(end);
}

static void join(struct end *a, struct end *b)
{
	create(a, b);
	start(a);
	start(b);
}

static void post_sends(struct end *end, int count)
{
	while (count--)
		end_post(end, IBV_WR_SEND, SMALL, 0);
}

/* Delivers some messages, with both programs polling as they should. */
static void exchange(struct end *sender, struct end *receiver, int count)
{
	end_post_receives(receiver, count);
	post_sends(sender, count);
	end_await_completions(sender, count);
	end_await_completions(receiver, count);
}

/* Starts a pair whose addressing is spoilt, and sends what would otherwise arrive. */
static void start_and_send(struct end *sender, struct end *receiver)
{
	start(sender);
	start(receiver);
	end_post_receives(receiver, 1);
	post_sends(sender, 1);
}

static void aim_at_nobody(struct end *end)
{
	inet_pton(AF_INET6, "::ffff:" SILENT_ADDRESS, end->attr.ah_attr.grh.dgid.raw);
	if (end->lid)
		end->attr.ah_attr.dlid = SILENT_LID;
}

static void healthy(struct end *sender, struct end *receiver)
{
	join(sender, receiver);
	exchange(sender, receiver, 2);
	end_post_receives(receiver, 4);
}

static void closed(struct end *sender, struct end *receiver)
{
	healthy(sender, receiver);
	end_move(sender, IBV_QPS_ERR);
	end_move(receiver, IBV_QPS_ERR);
}

static void no_receive(struct end *sender, struct end *receiver)
{
	join(sender, receiver);
	exchange(sender, receiver, 2);
	post_sends(sender, 3);
}

static void rnr_exhausted(struct end *sender, struct end *receiver)
{
	sender->attr.rnr_retry = 2;
	join(sender, receiver);
	post_sends(sender, 1);
	end_await_error(sender);
}

/* The RNR wait is longer than the ACK timeout, and rxe counts each wait as a retry. */
static void rnr_timeout(struct end *sender, struct end *receiver)
{
	sender->attr.retry_cnt = 1;
	receiver->attr.min_rnr_timer = 30;	/* 328 ms */
	join(sender, receiver);
	post_sends(sender, 1);
	end_await_error(sender);
}

static void srq_empty(struct end *sender, struct end *receiver)
{
	receiver->use_srq = true;
	no_receive(sender, receiver);
}

static void no_answer(struct end *sender, struct end *receiver)
{
	create(sender, receiver);
	end_destroy_qp(receiver);
	aim_at_nobody(sender);
	start(sender);
	post_sends(sender, 1);
}

static void retries_exhausted(struct end *sender, struct end *receiver)
{
	sender->attr.retry_cnt = 2;
	sender->attr.timeout = SHORT_TIMEOUT;
	no_answer(sender, receiver);
	end_await_error(sender);
}

static void peer_not_ready(struct end *sender, struct end *receiver)
{
	create(sender, receiver);
	start(sender);
	end_init(receiver);
	end_post_receives(receiver, 1);
	post_sends(sender, 1);
}

/* The one packet is lost to a peer that is ready a moment later. */
static void timeout_zero(struct end *sender, struct end *receiver)
{
	sender->attr.timeout = 0;
	peer_not_ready(sender, receiver);
	end_await_sent(sender, 1);
	end_rtr(receiver);
	end_rts(receiver);
}

static void idle_peer_gone(struct end *sender, struct end *receiver)
{
	healthy(sender, receiver);
	end_post_receives(sender, 1);
	end_destroy_qp(receiver);
}

static void peer_destroyed(struct end *sender, struct end *receiver)
{
	idle_peer_gone(sender, receiver);
	post_sends(sender, 1);
}

static void wrong_gid(struct end *sender, struct end *receiver)
{
	create(sender, receiver);
	aim_at_nobody(sender);
	start_and_send(sender, receiver);
}

static void wrong_qpn(struct end *sender, struct end *receiver)
{
	create(sender, receiver);
	/* No device has so high a number, so no bystander gets the packets. */
	sender->attr.dest_qp_num += 0x800000;
	start_and_send(sender, receiver);
}

static void wrong_psn(struct end *sender, struct end *receiver)
{
	create(sender, receiver);
	sender->attr.sq_psn += 1000;
	start_and_send(sender, receiver);
}

static void send_large_and_fail(struct end *sender, struct end *receiver)
{
	join(sender, receiver);
	end_post_receives(receiver, 1);
	end_send_and_fail(sender, BUFFER_SIZE);
}

static void path_mtu(struct end *sender, struct end *receiver)
{
	receiver->attr.path_mtu = IBV_MTU_512;
	send_large_and_fail(sender, receiver);
	end_await_error(receiver);
}

static void netdev_mtu(struct end *sender, struct end *receiver)
{
	veth_set(SENDER_SIDE, "mtu 9000");
	sender->attr.path_mtu = IBV_MTU_4096;
	receiver->attr.path_mtu = IBV_MTU_4096;
	/* A bare veth tells the sender of the drop. Behind a queue or a switch, retries run out. */
	sender->attr.retry_cnt = 2;
	send_large_and_fail(sender, receiver);
}

static void be_refused(struct end *sender, struct end *receiver, enum ibv_wr_opcode opcode)
{
	end_post(sender, opcode, SMALL, 0);
	end_await_error(sender);
	end_await_error(receiver);
}

static void access_denied(struct end *sender, struct end *receiver)
{
	receiver->attr.qp_access_flags &= ~IBV_ACCESS_REMOTE_WRITE;
	join(sender, receiver);
	be_refused(sender, receiver, IBV_WR_RDMA_WRITE);
}

/* The library puts the request in the ring. rxe then refuses it, and mlx5 does not. */
static void not_rts(struct end *sender, struct end *receiver)
{
	create(sender, receiver);
	start(receiver);
	end_post_receives(receiver, 1);
	end_init(sender);
	end_try_post(sender, IBV_WR_SEND, SMALL, 0);
}

static void not_started(struct end *sender, struct end *receiver)
{
	not_rts(sender, receiver);
	end_rtr(sender);
	end_rts(sender);
}

static void drained(struct end *sender, struct end *receiver)
{
	healthy(sender, receiver);
	end_move(sender, IBV_QPS_SQD);
	post_sends(sender, 1);
}

static void read_limit_zero(struct end *sender, struct end *receiver)
{
	sender->attr.max_rd_atomic = 0;
	join(sender, receiver);
	end_post(sender, IBV_WR_RDMA_READ, SMALL, 0);
}

static void peer_read_limit_zero(struct end *sender, struct end *receiver)
{
	receiver->attr.max_dest_rd_atomic = 0;
	join(sender, receiver);
	be_refused(sender, receiver, IBV_WR_RDMA_READ);
}

static void fence(struct end *sender, struct end *receiver)
{
	create(sender, receiver);
	start(sender);
	end_init(receiver);
	end_post(sender, IBV_WR_RDMA_READ, SMALL, 0);
	end_post(sender, IBV_WR_RDMA_WRITE, SMALL, IBV_SEND_FENCE);
}

/* Every completion that the program sees, the first too, says "flushed". */
static void bad_lkey(struct end *sender, struct end *receiver)
{
	join(sender, receiver);
	end_post_receives(receiver, 3);
	sender->lkey ^= 0xff;
	post_sends(sender, 3);
	end_await_error(sender);
}

static void bad_rkey(struct end *sender, struct end *receiver)
{
	join(sender, receiver);
	sender->rkey ^= 0xff;
	be_refused(sender, receiver, IBV_WR_RDMA_WRITE);
}

static void cq_full(struct end *sender, struct end *receiver)
{
	int room;

	receiver->cq_size = SMALL_CQ;
	join(sender, receiver);
	/* mlx5 has room for one more than it says. */
	room = receiver->cq->cqe + !!receiver->lid;
	end_post_receives(receiver, room + 1);
	post_sends(sender, room);
	end_await_completions(sender, room);
}

static void recv_cq_overrun(struct end *sender, struct end *receiver)
{
	cq_full(sender, receiver);
	post_sends(sender, 1);
	end_await_error(receiver);
}

static void send_cq_overrun(struct end *sender, struct end *receiver)
{
	int count;

	sender->cq_size = SMALL_CQ;
	join(sender, receiver);
	count = sender->cq->cqe + 2;
	end_post_receives(receiver, count);
	post_sends(sender, count);
	end_await_completions(receiver, count);
}

static void port_down(struct end *sender, struct end *receiver)
{
	healthy(sender, receiver);
	if (sender->lid)
		cards_cut_link();
	else
		veth_set(SENDER_SIDE, "down");
	end_await_port(sender, IBV_PORT_DOWN);
	end_await_port(receiver, IBV_PORT_DOWN);
}

static void gsi_error(struct end *sender, struct end *receiver)
{
	veth_set(SENDER_SIDE, "down");
	end_await_port(sender, IBV_PORT_DOWN);
	veth_set(SENDER_SIDE, "up");
	end_await_port(sender, IBV_PORT_ACTIVE);
	end_await_port(receiver, IBV_PORT_ACTIVE);
}

static void malformed_ring(struct end *sender, struct end *receiver)
{
	join(sender, receiver);
	end_post_receives(receiver, 1);
	ring_overwrite(FIRST_WR_ID);
}

const struct scenario scenarios[] = {
	{ "healthy", healthy, ANY_LINK, "no stall: an idle connection with receives posted" },
	{ "closed", closed, ANY_LINK, "no stall: both ends have disconnected" },
	{ "no-receive", no_receive, ANY_LINK, "the receiver has run out of receives" },
	{ "rnr-exhausted", rnr_exhausted, ANY_LINK, "the same, and the sender has given up" },
	{ "rnr-timeout", rnr_timeout, RXE_ONLY, "the same, reported as a timeout" },
	{ "srq-empty", srq_empty, ANY_LINK, "the receiver's SRQ has run dry" },
	{ "no-answer", no_answer, PRIVATE, "the sender retries to a silent host" },
	{ "retries-exhausted", retries_exhausted, PRIVATE, "the same, and it has given up" },
	{ "timeout-zero", timeout_zero, ANY_LINK, "a lost packet is never sent again" },
	{ "peer-destroyed", peer_destroyed, ANY_LINK, "the receiver's QP was destroyed" },
	{ "peer-not-ready", peer_not_ready, ANY_LINK, "the receiver's QP is still in INIT" },
	{ "wrong-gid", wrong_gid, PRIVATE, "the sender has the wrong address" },
	{ "wrong-qpn", wrong_qpn, ANY_LINK, "the sender has the wrong QP number" },
	{ "wrong-psn", wrong_psn, ANY_LINK, "the two ends start from different PSNs" },
	{ "path-mtu", path_mtu, ANY_LINK, "the two ends have different path MTUs" },
	{ "netdev-mtu", netdev_mtu, PRIVATE | RXE_ONLY,
	  "only the sender's netdev takes jumbo frames" },
	{ "access-denied", access_denied, ANY_LINK, "the receiver's QP forbids RDMA writes" },
	{ "not-rts", not_rts, RXE_ONLY, "a send was posted in INIT" },
	{ "not-started", not_started, RXE_ONLY, "the same, and the QP then went to RTS" },
	{ "drained", drained, RXE_ONLY, "a send was posted in SQD" },
	{ "read-limit-zero", read_limit_zero, RXE_ONLY, "a read is posted with max_rd_atomic 0" },
	{ "peer-read-limit-zero", peer_read_limit_zero, ANY_LINK,
	  "a read meets max_dest_rd_atomic 0" },
	{ "fence", fence, ANY_LINK, "a fenced write waits behind an unanswered read" },
	{ "bad-lkey", bad_lkey, ANY_LINK, "a send names the wrong local key" },
	{ "bad-rkey", bad_rkey, ANY_LINK, "an RDMA write names the wrong remote key" },
	{ "cq-full", cq_full, ANY_LINK, "the receiver does not poll, and its CQ is full" },
	{ "recv-cq-overrun", recv_cq_overrun, ANY_LINK, "the same, and one more has come" },
	{ "send-cq-overrun", send_cq_overrun, ANY_LINK, "the sender has lost completions" },
	{ "idle-peer-gone", idle_peer_gone, ANY_LINK, "an idle QP's peer was destroyed" },
	{ "not-accepted", stage_not_accepted, RXE_ONLY, "an rdma_cm listener ignores a request" },
	{ "port-down", port_down, PRIVATE, "the link goes down under a connection" },
	{ "gsi-error", gsi_error, PRIVATE | RXE_ONLY, "the link has gone down and come back" },
	{ "malformed-ring", malformed_ring, RXE_ONLY, "the receiver's ring is overwritten" },
	{}
};
