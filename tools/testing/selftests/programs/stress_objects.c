// SPDX-License-Identifier: GPL-2.0
/*
 * stress_objects SEED DEVICE
 *
 * Again and again, three processes share a PD and make, change and destroy
 * objects at random until each is killed. Any call may fail: an object may be
 * in use, the PD dead, or the device gone. Once it is gone, objects can be
 * destroyed in any order, so none is reached through another's pointer.
 */
#include "stress_verbs.h"

#define SLOTS 6
#define SHARERS 3
#define LONGEST_LIFE_MS 10000

static struct ibv_context *context;
static int exported;
/* The first PD is the shared one. */
static struct ibv_pd *pds[3];
static struct ibv_cq *cqs[3];
static struct ibv_srq *srqs[3];
static struct ibv_qp *qps[SLOTS];
static struct ibv_mr *mrs[SLOTS];
static struct ibv_mw *mws[2];
static struct ibv_ah *ahs[2];

#define ANY(slots) ((slots)[below(ARRAY_SIZE(slots))])

static struct ibv_pd *make_pd(struct ibv_pd *pd)
{
	(void)pd;
	return ibv_alloc_pd(context);
}

static struct ibv_cq *make_cq(struct ibv_pd *pd)
{
	return ibv_create_cq(pd->context, 1 + below(64), NULL, NULL, 0);
}

static struct ibv_srq *make_srq(struct ibv_pd *pd)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = 1 + below(64), .max_sge = 1 } };

	return ibv_create_srq(pd, &attr);
}

static struct ibv_qp *make_qp(struct ibv_pd *pd)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };
	struct ibv_qp_init_attr attr = {
		.send_cq = ANY(cqs),
		.recv_cq = ANY(cqs),
		.srq = ANY(srqs),
		.cap = { 1 + below(16), 1 + below(16), 1, 1, 0 },
		.qp_type = ANY(types),
	};

	return attr.send_cq && attr.recv_cq ? ibv_create_qp(pd, &attr) : NULL;
}

static struct ibv_mr *make_mr(struct ibv_pd *pd)
{
	static char memory[8192];

	return ibv_reg_mr(pd, memory, 1 + below(sizeof(memory)),
			  IBV_ACCESS_LOCAL_WRITE | (below(4) ? 0 : IBV_ACCESS_ON_DEMAND));
}

static struct ibv_mw *make_mw(struct ibv_pd *pd)
{
	return ibv_alloc_mw(pd, below(2) ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2);
}

static struct ibv_ah *make_ah(struct ibv_pd *pd)
{
	struct ibv_ah_attr attr = own_port(context);

	return ibv_create_ah(pd, &attr);
}

/* Empties a full slot, or fills an empty one. */
#define TOGGLE(place, kind, destroy) do {			\
	__typeof__(&(place)) slot = &(place);			\
	struct ibv_pd *pd = ANY(pds);				\
								\
	if (*slot && !destroy(*slot)) {				\
		*slot = NULL;					\
		count("destroy " #kind);			\
	} else if (!*slot && pd) {				\
		*slot = make_##kind(pd);			\
		if (*slot)					\
			count("create " #kind);			\
	}							\
} while (0)

static void toggle_shared_pd(void)
{
	if (pds[0] && !rdma_pd_release(pds[0])) {
		pds[0] = NULL;
		count("release pd");
	} else if (!pds[0]) {
		pds[0] = rdma_pd_import(context, exported);
		if (pds[0])
			count("import pd");
	}
}

static void change_qp(struct ibv_qp *qp)
{
	static const enum ibv_qp_state states[] = { IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_ERR };
	struct ibv_qp_attr attr = { .qp_state = ANY(states), .port_num = 1 };
	struct ibv_recv_wr *bad, wr = {};
	int mask = IBV_QP_STATE;

	if (attr.qp_state == IBV_QPS_INIT)
		mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			(qp->qp_type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	/* rxe would log the refusal, and the console is slow. */
	if (attr.qp_state == IBV_QPS_INIT && qp->state != IBV_QPS_RESET)
		return;
	if (attr.qp_state == IBV_QPS_ERR && qp->state == IBV_QPS_RESET)
		return;
	if (!ibv_modify_qp(qp, &attr, mask))
		count("modify qp");
	if (!qp->srq)
		ibv_post_recv(qp, &wr, &bad);
}

static void change_sizes(struct ibv_cq *cq, struct ibv_srq *srq)
{
	struct ibv_srq_attr attr = { .max_wr = 1 + below(256) };
	struct ibv_recv_wr *bad, wr = {};

	if (cq && !ibv_resize_cq(cq, 1 + below(256)))
		count("resize cq");
	/* A resize that fails can leave the provider without a ring to post to. */
	if (srq && !ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR)) {
		count("resize srq");
		ibv_post_srq_recv(srq, &wr, &bad);
	}
}

static void step(void)
{
	struct ibv_qp *qp = ANY(qps);

	switch (below(11)) {
	case 0:
		TOGGLE(pds[1 + below(2)], pd, ibv_dealloc_pd);
		break;
	case 1:
		TOGGLE(ANY(cqs), cq, ibv_destroy_cq);
		break;
	case 2:
		TOGGLE(ANY(srqs), srq, ibv_destroy_srq);
		break;
	case 3 ... 4:
		TOGGLE(ANY(qps), qp, ibv_destroy_qp);
		break;
	case 5:
		TOGGLE(ANY(mrs), mr, ibv_dereg_mr);
		break;
	case 6:
		TOGGLE(ANY(mws), mw, ibv_dealloc_mw);
		break;
	case 7:
		TOGGLE(ANY(ahs), ah, ibv_destroy_ah);
		break;
	case 8:
		toggle_shared_pd();
		break;
	case 9:
		if (qp)
			change_qp(qp);
		break;
	default:
		change_sizes(ANY(cqs), ANY(srqs));
	}
}

static void play(struct ibv_device *device)
{
	context = open_or_leave(device);
	pds[0] = ibv_alloc_pd(context);
	exported = pds[0] ? rdma_pd_export(pds[0]) : -1;
	for (int i = 1; i < SHARERS; i++) {
		struct ibv_context *own = fork_with_context(device, context);

		if (!own)
			continue;
		context = own;
		pds[0] = NULL;
		toggle_shared_pd();
		break;
	}
	die_within(LONGEST_LIFE_MS);
	for (;;)
		step();
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: stress_objects SEED DEVICE");
	srandom(atoi(argv[1]));
	play_rounds(argv[2], play, "kill sharer");
	return 0;
}
