/* SPDX-License-Identifier: GPL-2.0 */
#ifndef STALL_H
#define STALL_H

#include <err.h>
#include <stdbool.h>
#include <linux/types.h>

#include <infiniband/verbs.h>

/* Like env(1), keep the usual exit codes free for the command. */
#define EXIT_STAGING	125
#define fail(...)	errx(EXIT_STAGING, __VA_ARGS__)
#define fail_errno(...)	err(EXIT_STAGING, __VA_ARGS__)

#define BUFFER_SIZE	8192
#define FIRST_WR_ID	1001
#define FOR_EVER	7	/* as a retry limit, but for a card's retry_cnt */
#define SHORT_TIMEOUT	14	/* 67 ms */
#define LONG_TIMEOUT	24	/* 69 s */

/*
 * One end of a reliable connection. end_open() fills in settings that work, and
 * a scenario spoils one before the step that uses it.
 */
struct end {
	/* Used by end_create(). */
	int cq_size;
	bool use_srq;

	/* Used by end_init(), end_rtr() and end_rts(); end_aim() adds the peer. */
	struct ibv_qp_attr attr;

	struct ibv_context *context;
	int gid_index;
	union ibv_gid gid;
	/* Its address on InfiniBand, or else 0. */
	__u16 lid;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	__u64 next_wr_id;

	/* The buffer that RDMA operations address, and the key to the local one. */
	__u64 remote_addr;
	__u32 rkey;
	__u32 lkey;
};

/* end.c */
void end_open(struct end *end, const char *device, unsigned int nth_address);
void end_create(struct end *end);
void end_aim(struct end *end, const struct end *peer);
void end_init(struct end *end);
void end_rtr(struct end *end);
void end_rts(struct end *end);
void end_move(struct end *end, enum ibv_qp_state state);
void end_destroy_qp(struct end *end);
int end_try_post(struct end *end, enum ibv_wr_opcode opcode, __u32 length, unsigned int flags);
void end_post(struct end *end, enum ibv_wr_opcode opcode, __u32 length, unsigned int flags);
void end_post_receives(struct end *end, int count);
void end_await_completions(struct end *end, int count);
void end_await_error(struct end *end);
void end_send_and_fail(struct end *end, __u32 length);
void end_await_sent(struct end *end, __u32 packets);
void end_await_port(struct end *end, enum ibv_port_state state);

/* veth.c: the private link. Each side's namespace and netdev share a name. */
#define SENDER_SIDE	"stall0"
#define RECEIVER_SIDE	"stall1"
#define SENDER_DEVICE	"rxe_" SENDER_SIDE
#define RECEIVER_DEVICE	"rxe_" RECEIVER_SIDE
/* Reachable from the sender's side, and nobody's. */
#define SILENT_ADDRESS	"198.51.100.254"

bool veth_create(void);
void veth_destroy(void);
void veth_set(const char *side, const char *setting);
int veth_enter(const char *device);
void veth_leave(int home);

/* cards.c: the emulated ConnectX pair of "make vm CARD=connectx". */
#define SENDER_CARD	"mlx5_0"
#define RECEIVER_CARD	"mlx5_1"
#define SILENT_LID	0xbee

bool cards_find(void);
void cards_cut_link(void);
void cards_restore_link(void);

/* wait.c */
struct wait {
	const char *what;
	unsigned int naps;
};

void wait_more(struct wait *wait);

/* listener.c */
void stage_not_accepted(struct end *client, struct end *server);

/* ring.c */
void ring_overwrite(__u64 wr_id);

/* scenarios.c */
struct scenario {
	const char *name;
	void (*stage)(struct end *sender, struct end *receiver);
	enum {
		ANY_LINK = 0,
		/* It disturbs its link or sends to a stranger, so it never runs on a real one. */
		PRIVATE = 1,
		RXE_ONLY = 2,
	} needs;
	const char *summary;
};

/* Ends with an entry that has no name. */
extern const struct scenario scenarios[];

#endif
