// SPDX-License-Identifier: GPL-2.0
/*
 * stress_traffic SEED DEVICE SLOW_DIRECTORY
 *
 * Again and again, two processes keep every kind of work request in flight, on
 * every transport and kind of memory, until each is killed. Half of the time
 * they share a PD, and then a third prefetches a slow file of the first. Nobody
 * kills that one, so it ends only if its prefetch does. Any call may fail.
 */
#include <sys/mman.h>

#include "stress_verbs.h"
#include "uverbs.h"

#define LONGEST_LIFE_MS 3000
#define DEPTH 32
#define QKEY 1
/* The part of each MR that work requests use. */
#define SPAN (1 << 20)
/* At 5 ms a page, minutes of prefetching. */
#define SLOW_BYTES (128 << 20)
#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | \
		IBV_ACCESS_REMOTE_ATOMIC)

enum { PINNED, ON_DEMAND, SLOW, MEMORIES };
enum { RC, UC, UD, TRANSPORTS };

/* QPs of the first row are connected to the other process, those of the second to themselves. */
#define QPS (2 * TRANSPORTS)

/* What a process tells the others. */
static struct board {
	uint32_t qpns[QPS], window_keys[2];
	struct { uint32_t key; uint64_t start; } mrs[MEMORIES];
} *boards, *ours, *theirs;

#define OPCODE(name) { IBV_WR_##name, IBV_QP_EX_WITH_##name, "post " #name }

/* Each transport takes the first so many. */
static const struct opcode {
	enum ibv_wr_opcode number;
	uint64_t flag;
	const char *counter;
} opcodes[] = {
	OPCODE(SEND), OPCODE(SEND_WITH_IMM),
	OPCODE(RDMA_WRITE), OPCODE(RDMA_WRITE_WITH_IMM), OPCODE(BIND_MW),
	OPCODE(RDMA_READ), OPCODE(ATOMIC_CMP_AND_SWP), OPCODE(ATOMIC_FETCH_AND_ADD),
	OPCODE(LOCAL_INV), OPCODE(SEND_WITH_INV), OPCODE(FLUSH), OPCODE(ATOMIC_WRITE),
};

static const struct transport {
	enum ibv_qp_type type;
	unsigned int opcodes;
	const char *counter;
} transports[] = {
	[RC] = { IBV_QPT_RC, ARRAY_SIZE(opcodes), "complete rc" },
	[UC] = { IBV_QPT_UC, 5, "complete uc" },
	[UD] = { IBV_QPT_UD, 2, "complete ud" },
};

static const char *slow_directory;
static bool sharing;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_srq *srq;
static struct ibv_ah *ah;
static struct ibv_ah_attr path;
static struct ibv_qp *qps[QPS];
static struct ibv_mr *mrs[MEMORIES];
static struct ibv_mw *windows[2];

/* Leaves if the device has gone. */
static void *created(void *object, const char *counter)
{
	if (!object)
		_exit(0);
	count(counter);
	return object;
}

static void *map(int memory)
{
	char name[256];
	void *start;
	int fd = -1;

	if (memory == SLOW) {
		snprintf(name, sizeof(name), "%s/5-%ld", slow_directory, random());
		fd = open(name, O_RDONLY);
	}
	start = mmap(NULL, memory == SLOW ? SLOW_BYTES : SPAN, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_NORESERVE | (memory == SLOW ? 0 : MAP_ANONYMOUS), fd, 0);
	if (start == MAP_FAILED)
		err(1, "mmap");
	madvise(start, SLOW_BYTES * (memory == SLOW), MADV_RANDOM);
	close(fd);
	return start;
}

static void make_mr(int memory)
{
	int access = ACCESS | IBV_ACCESS_MW_BIND | IBV_ACCESS_FLUSH_GLOBAL |
		     (memory == PINNED ? 0 : IBV_ACCESS_ON_DEMAND);
	void *start = (void *)ours->mrs[memory].start ?: map(memory);

	mrs[memory] = created(ibv_reg_mr(pd, start, memory == SLOW ? SLOW_BYTES : SPAN, access),
			      "create mr");
	ours->mrs[memory].start = (uintptr_t)start;
	ours->mrs[memory].key = mrs[memory]->rkey;
}

static void make_window(int index)
{
	windows[index] = created(ibv_alloc_mw(pd, IBV_MW_TYPE_1 + index), "create mw");
}

static void make_qp(int index)
{
	const struct transport *transport = &transports[index % TRANSPORTS];
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.srq = below(2) ? srq : NULL,
		.cap = { DEPTH, DEPTH, 1, 1, 0 },
		.qp_type = transport->type,
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
	};

	for (unsigned int i = 0; i < transport->opcodes; i++)
		attr.send_ops_flags |= opcodes[i].flag;
	qps[index] = created(ibv_create_qp_ex(pd->context, &attr), "create qp");
	ours->qpns[index] = qps[index]->qp_num;
}

static struct board *peer_of(int index)
{
	return index < TRANSPORTS ? theirs : ours;
}

static void connect_qp(int index)
{
	static const int masks[TRANSPORTS][IBV_QPS_RTS + 1] = {
		[RC] = { 0, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
			 IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
			 IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			 IBV_QP_MAX_QP_RD_ATOMIC },
		[UC] = { 0, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
			 IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
			 IBV_QP_SQ_PSN },
		[UD] = { 0, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY, 0, IBV_QP_SQ_PSN },
	};
	struct ibv_qp_attr attr = {
		.port_num = 1,
		.qp_access_flags = ACCESS | IBV_ACCESS_FLUSH_GLOBAL,
		.qkey = QKEY,
		.ah_attr = path,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer_of(index)->qpns[index],
		.max_rd_atomic = 4,
		.max_dest_rd_atomic = 4,
		.min_rnr_timer = below(32),
		.timeout = below(2) ? 14 : 0,
		.retry_cnt = below(8),
		.rnr_retry = below(2) ? 7 : 1,
	};

	for (attr.qp_state = IBV_QPS_RESET; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		if (ibv_modify_qp(qps[index], &attr,
				  IBV_QP_STATE | masks[index % TRANSPORTS][attr.qp_state]))
			return;
	count("modify qp");
}

/* Mostly pinned memory, so that a queue gets somewhere between two stalls. */
static struct ibv_sge place(struct board *owner, uint32_t length)
{
	int memory = below(4) ? PINNED : below(4) ? ON_DEMAND : SLOW;

	return (struct ibv_sge){
		.addr = owner->mrs[memory].start + 8 * below((SPAN - length) / 8 + 1),
		.length = length,
		.lkey = owner->mrs[memory].key,
	};
}

static struct ibv_sge local_place(uint32_t length)
{
	return place(sharing && !below(4) ? theirs : ours, length);
}

static void post_receive(int index)
{
	struct ibv_sge sge = local_place(SPAN / 4);
	struct ibv_recv_wr *bad, wr = { .wr_id = index, .sg_list = &sge, .num_sge = 1 };

	if (qps[index]->srq)
		ibv_post_srq_recv(srq, &wr, &bad);
	else
		ibv_post_recv(qps[index], &wr, &bad);
}

static struct ibv_mw_bind_info whole_span(void)
{
	struct ibv_mr *mr = mrs[below(MEMORIES)];

	return (struct ibv_mw_bind_info){ mr, (uintptr_t)mr->addr, SPAN,
					  ACCESS & ~IBV_ACCESS_LOCAL_WRITE };
}

/* Says whether the request takes local memory. */
static bool build(struct ibv_qp_ex *qp, enum ibv_wr_opcode opcode, struct ibv_sge remote,
		  uint32_t remote_window)
{
	static const uint64_t word;
	struct ibv_mw_bind_info span = whole_span();

	switch (opcode) {
	case IBV_WR_SEND:
		ibv_wr_send(qp);
		return true;
	case IBV_WR_SEND_WITH_IMM:
		ibv_wr_send_imm(qp, 0);
		return true;
	case IBV_WR_SEND_WITH_INV:
		ibv_wr_send_inv(qp, remote_window);
		return true;
	case IBV_WR_RDMA_WRITE:
		ibv_wr_rdma_write(qp, remote.lkey, remote.addr);
		return true;
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		ibv_wr_rdma_write_imm(qp, remote.lkey, remote.addr, 0);
		return true;
	case IBV_WR_RDMA_READ:
		ibv_wr_rdma_read(qp, remote.lkey, remote.addr);
		return true;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		ibv_wr_atomic_cmp_swp(qp, remote.lkey, remote.addr, 0, 1);
		return true;
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		ibv_wr_atomic_fetch_add(qp, remote.lkey, remote.addr, 1);
		return true;
	case IBV_WR_ATOMIC_WRITE:
		ibv_wr_atomic_write(qp, remote.lkey, remote.addr, &word);
		return false;
	case IBV_WR_FLUSH:
		ibv_wr_flush(qp, remote.lkey, remote.addr, remote.length, IBV_FLUSH_GLOBAL,
			     IBV_FLUSH_RANGE);
		return false;
	case IBV_WR_BIND_MW:
		ibv_wr_bind_mw(qp, windows[1], windows[1]->rkey, &span);
		ours->window_keys[1] = windows[1]->rkey;
		return false;
	default:
		ibv_wr_local_inv(qp, windows[1]->rkey);
		return false;
	}
}

static void post_send(int index)
{
	int transport = index % TRANSPORTS;
	const struct opcode *opcode = &opcodes[below(transports[transport].opcodes)];
	bool atomic = opcode->flag & (IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
				      IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD);
	uint32_t length = atomic ? 8 : below(transport == UD || below(8) ? 1024 : SPAN / 4);
	struct board *peer = peer_of(index);
	struct ibv_sge local = local_place(length), remote = place(peer, length);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(qps[index]);

	if (!below(16))
		remote.lkey = peer->window_keys[below(2)];
	ibv_wr_start(qp);
	qp->wr_id = index;
	if (build(qp, opcode->number, remote, peer->window_keys[1]))
		ibv_wr_set_sge_list(qp, 1, &local);
	if (transport == UD)
		ibv_wr_set_ud_addr(qp, ah, peer->qpns[index], QKEY);
	if (!ibv_wr_complete(qp))
		count(opcode->counter);
}

static void bind_type_1(int index)
{
	struct ibv_mw_bind bind = { .wr_id = index, .bind_info = whole_span() };

	if (index % TRANSPORTS != UD && !ibv_bind_mw(qps[index], windows[0], &bind))
		ours->window_keys[0] = windows[0]->rkey;
}

static void prefetch_some(void)
{
	struct ibv_sge sge = local_place(below(SPAN / 16));
	uint32_t flags = below(2) ? IBV_ADVISE_MR_FLAG_FLUSH : 0;

	if (!flags && !below(8))
		sge = (struct ibv_sge){ ours->mrs[SLOW].start, SLOW_BYTES, ours->mrs[SLOW].key };
	if (!prefetch(pd, sge, below(3), flags))
		count("prefetch");
}

static void poll_completions(void)
{
	struct ibv_wc wcs[4 * DEPTH];
	int polled = ibv_poll_cq(cq, ARRAY_SIZE(wcs), wcs);
	unsigned int failed = 0;

	for (int i = 0; i < polled; i++) {
		if (wcs[i].status)
			failed |= 1 << wcs[i].wr_id;
		else if (!(wcs[i].opcode & IBV_WC_RECV))
			count(transports[wcs[i].wr_id % TRANSPORTS].counter);
	}
	for (int index = 0; index < QPS; index++)
		if (failed >> index & 1)
			connect_qp(index);
}

/* Destroys an object that is in use, and makes its successor. */
static void replace(int index)
{
	int memory = below(MEMORIES), window = below(2);

	switch (below(4)) {
	case 0:
		if (ibv_destroy_qp(qps[index]))
			break;
		make_qp(index);
		connect_qp(index);
		break;
	case 1:
		if (!ibv_dereg_mr(mrs[memory]))
			make_mr(memory);
		break;
	case 2:
		if (!ibv_dealloc_mw(windows[window]))
			make_window(window);
		break;
	default:
		if (!ibv_destroy_ah(ah))
			ah = created(ibv_create_ah(pd, &path), "create ah");
	}
}

static void step(void)
{
	int index = below(QPS);

	switch (below(16)) {
	case 0:
		replace(index);
		break;
	case 1:
		connect_qp(index);
		break;
	case 2:
		bind_type_1(index);
		break;
	case 3:
		prefetch_some();
		break;
	default:
		for (int n = below(DEPTH / 4); n; n--) {
			post_receive(index);
			post_send(index);
		}
		usleep(below(2000));
		poll_completions();
	}
}

static void work_until_killed(int self)
{
	struct ibv_srq_init_attr srq_attr = { .attr = { .max_wr = DEPTH, .max_sge = 1 } };
	/* An exit destroys the newest object first, so the order is part of the test. */
	unsigned int first = below(3), backwards = below(2);

	ours = &boards[self];
	theirs = &boards[!self];
	path = own_port(pd->context);
	cq = created(ibv_create_cq(pd->context, 2 * QPS * DEPTH, NULL, NULL, 0), "create cq");
	srq = created(ibv_create_srq(pd, &srq_attr), "create srq");
	ah = created(ibv_create_ah(pd, &path), "create ah");
	for (int turn = 0; turn < 3; turn++) {
		static void (*const makers[])(int) = { make_qp, make_mr, make_window };
		static const int counts[] = { QPS, MEMORIES, ARRAY_SIZE(windows) };
		int kind = (first + (backwards ? 3 - turn : turn)) % 3;

		for (int i = 0; i < counts[kind]; i++)
			makers[kind](i);
	}
	for (int waited = 0; !theirs->qpns[UD] && waited < 100; waited++)
		usleep(10000);
	for (int index = 0; index < QPS; index++)
		connect_qp(index);

	die_within(LONGEST_LIFE_MS);
	for (;;)
		step();
}

static void prefetch_until_refused(void)
{
	for (int waited = 0; !boards->mrs[SLOW].key && waited < 1000; waited++)
		usleep(10000);
	prefetch(pd, (struct ibv_sge){ boards->mrs[SLOW].start, SLOW_BYTES, boards->mrs[SLOW].key },
		 IBV_ADVISE_MR_ADVICE_PREFETCH, IBV_ADVISE_MR_FLAG_FLUSH);
	count("outlive owner");
	_exit(0);
}

static void play(struct ibv_device *device)
{
	struct ibv_context *context = open_or_leave(device);
	int exported, role = 0;

	boards = mmap(NULL, 2 * sizeof(*boards), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (boards == MAP_FAILED)
		err(1, "mmap");
	sharing = below(2);
	pd = created(ibv_alloc_pd(context), "create pd");
	exported = rdma_pd_export(pd);

	for (int next = 1; next < 2 + sharing && !role; next++) {
		context = fork_with_context(device, pd->context);
		if (!context)
			continue;
		role = next;
		pd = sharing ? created(rdma_pd_import(context, exported), "import pd") :
			       created(ibv_alloc_pd(context), "create pd");
	}
	if (role == 2)
		prefetch_until_refused();
	work_until_killed(role);
}

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: stress_traffic SEED DEVICE SLOW_DIRECTORY");
	srandom(atoi(argv[1]));
	slow_directory = argv[3];
	/* Each has a counter of its own, so that one which hangs is not hidden by the other. */
	play_rounds(argv[2], play, strcmp(argv[2], "visitor") ? "kill busy process" :
								"kill busy visitor");
	return 0;
}
