// SPDX-License-Identifier: GPL-2.0
/*
 * refused_calls ORDER [COUNT]
 *
 * Makes a call on rxe0 that the kernel must refuse, and gives up with 1. Most
 * orders are a mistake and its name; `orders` lists them. With a COUNT of 1,
 * the program gets past the mistake and exits with 0. Besides:
 *
 *   flood COUNT  is refused that many CQs
 *   cycle COUNT  registers and deregisters a page that often, and prints the
 *                seconds that it took
 */
#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include <infiniband/verbs.h>

#define PAGE 4096
#define IPV4_GID_INDEX 1
#define TO_INIT (IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS)
#define TO_RTR (IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | \
		IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)

static struct ibv_device_attr limits;
static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static long count;

static void *made(void *object)
{
	if (!object)
		err(1, "cannot make an object");
	return object;
}

static struct ibv_qp *create_qp(int depth)
{
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC, .cap = { depth, 1, 1, 1, 0 }
	};

	return ibv_create_qp(pd, &init);
}

static void *map(int protection)
{
	return mmap(NULL, PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Each of these makes its mistake, or does not, and returns whether the call succeeded. */

static bool deep_qp(bool wrong)
{
	return create_qp(wrong ? limits.max_qp_wr + 1 : 1);
}

static bool large_cq(bool wrong)
{
	return ibv_create_cq(context, wrong ? limits.max_cqe + 1 : 1, NULL, NULL, 0);
}

static bool deep_srq(bool wrong)
{
	struct ibv_srq_init_attr init = { .attr = { wrong ? limits.max_srq_wr + 1 : 1, 1, 0 } };

	return ibv_create_srq(pd, &init);
}

static bool read_only(bool wrong)
{
	return ibv_reg_mr(pd, map(PROT_READ), PAGE, wrong ? IBV_ACCESS_LOCAL_WRITE : 0);
}

static bool remote_write_alone(bool wrong)
{
	int access = IBV_ACCESS_REMOTE_WRITE | (wrong ? 0 : IBV_ACCESS_LOCAL_WRITE);

	return ibv_reg_mr(pd, map(PROT_READ | PROT_WRITE), PAGE, access);
}

static bool dmabuf_test(bool wrong)
{
	return !wrong || ibv_reg_dmabuf_mr(pd, 0, 0, 0, -1, 0);
}

static bool busy_cq(bool wrong)
{
	static struct ibv_qp *qp;

	if (wrong)
		qp = made(create_qp(1));
	else
		ibv_destroy_qp(qp);
	printf("%u\n", wrong ? qp->qp_num : 0);
	return !ibv_destroy_cq(cq);
}

static bool connect_qp(bool through_init, int mask, int gid_index, bool to_ipv6)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	struct ibv_qp *qp = made(create_qp(1));

	if (through_init && ibv_modify_qp(qp, &attr, TO_INIT))
		errx(1, "cannot reach INIT");
	attr = (struct ibv_qp_attr){
		.qp_state = IBV_QPS_RTR, .path_mtu = IBV_MTU_1024, .dest_qp_num = qp->qp_num,
		.ah_attr = { .port_num = 1, .is_global = 1, .grh.sgid_index = gid_index },
	};
	ibv_query_gid(context, 1, to_ipv6 ? 0 : IPV4_GID_INDEX, &attr.ah_attr.grh.dgid);
	return !ibv_modify_qp(qp, &attr, mask);
}

static bool no_mtu(bool wrong)
{
	return connect_qp(true, wrong ? TO_RTR & ~IBV_QP_PATH_MTU : TO_RTR, IPV4_GID_INDEX, false);
}

static bool no_init(bool wrong)
{
	return connect_qp(!wrong, TO_RTR, IPV4_GID_INDEX, false);
}

static bool empty_gid(bool wrong)
{
	return connect_qp(true, TO_RTR, wrong ? 99 : IPV4_GID_INDEX, false);
}

static bool other_family(bool wrong)
{
	return connect_qp(true, TO_RTR, IPV4_GID_INDEX, wrong);
}

static bool flood(bool wrong)
{
	for (; count > 1; count--)
		large_cq(wrong);
	count = 0;
	return large_cq(wrong);
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static bool cycle(bool wrong)
{
	void *memory = map(PROT_READ | PROT_WRITE);
	double start = now();

	for (; count > 0; count--)
		ibv_dereg_mr(made(ibv_reg_mr(pd, memory, PAGE, IBV_ACCESS_LOCAL_WRITE)));
	printf("%f\n", now() - start);
	return !wrong;
}

#define ORDER(name) { #name, name }

static const struct {
	const char *name;
	bool (*call)(bool wrong);
} orders[] = {
	ORDER(deep_qp), ORDER(large_cq), ORDER(deep_srq), ORDER(read_only),
	ORDER(remote_write_alone), ORDER(dmabuf_test), ORDER(busy_cq), ORDER(no_mtu),
	ORDER(no_init), ORDER(empty_gid), ORDER(other_family), ORDER(flood), ORDER(cycle), {}
};

int main(int argc, char **argv)
{
	struct ibv_device **device = made(ibv_get_device_list(NULL));
	int at = 0;

	while (argc > 1 && orders[at].name && strcmp(orders[at].name, argv[1]))
		at++;
	if (argc < 2 || !orders[at].name)
		errx(2, "usage: refused_calls ORDER [COUNT]");
	count = argc > 2 ? atol(argv[2]) : 0;
	while (*device && strcmp(ibv_get_device_name(*device), "rxe0"))
		device++;
	context = made(ibv_open_device(made(*device)));
	pd = made(ibv_alloc_pd(context));
	cq = made(ibv_create_cq(context, 1, NULL, NULL, 0));
	ibv_query_device(context, &limits);

	if (orders[at].call(true))
		errx(2, "%s was not refused", argv[1]);
	if (count && !orders[at].call(false))
		err(2, "%s was refused again", argv[1]);
	return orders[at].call == flood || argc == 2;
}
