// SPDX-License-Identifier: GPL-2.0
/*
 * reader_workload DEVICE NAME
 *
 * Takes the name NAME, opens a context with one PD and one CQ, and prints its
 * pid. Then it obeys one order a line, answering each with a line of numbers:
 *
 *   mr BYTES      registers memory, and prints the lkey
 *   free COUNT    deregisters that many MRs, the latest first; prints how many
 *                 are left
 *   odp BYTES     the same, on demand
 *   pair SENDS    connects two QPs and posts sends that no receive awaits;
 *                 prints both QPNs
 *   mail COUNT    the same with receives, and leaves their completions in the CQ
 *   poll COUNT    takes that many completions
 *   srq RECEIVES  makes an SRQ with a QP and posts receives; prints the QPN
 *   import BYTES  has a child import the PD and register memory; prints its pid
 *   thread BYTES  registers memory in a thread that lives on; prints its id
 *   brief BYTES   the same in a thread that then exits
 *   orphan STATUS exits, leaving the context open in a child
 */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <rdma_pd_share.h>

#define QUEUE_DEPTH 15
#define MOST_MRS 65536
#define IPV4_GID_INDEX 1

static struct ibv_device *device;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_mr *mrs[MOST_MRS];
static int mr_count;

static void *made(void *object, const char *what)
{
	if (!object)
		err(1, "cannot make %s", what);
	return object;
}

static void check(int error, const char *what)
{
	errno = error;
	if (error)
		err(1, "cannot %s", what);
}

static unsigned int register_memory(size_t bytes, int access)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr = ibv_reg_mr(pd, memory, bytes, access | IBV_ACCESS_LOCAL_WRITE);

	if (mr_count == MOST_MRS)
		errx(1, "too many MRs");
	mrs[mr_count++] = made(mr, "an MR");
	return mr->lkey;
}

static struct ibv_qp *make_qp(struct ibv_srq *srq)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.srq = srq,
		.cap = { QUEUE_DEPTH, QUEUE_DEPTH, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
	};

	return made(ibv_create_qp(pd, &attr), "a QP");
}

static void connect_to(struct ibv_qp *qp, struct ibv_qp *peer)
{
	struct ibv_qp_attr attr = {
		.port_num = 1,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer->qp_num,
		.ah_attr = { .is_global = 1, .port_num = 1 },
		.ah_attr.grh = { .sgid_index = IPV4_GID_INDEX, .hop_limit = 1 },
		.timeout = 20,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};

	check(ibv_query_gid(qp->context, 1, IPV4_GID_INDEX, &attr.ah_attr.grh.dgid), "read a GID");
	attr.qp_state = IBV_QPS_INIT;
	check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			    IBV_QP_ACCESS_FLAGS), "reach INIT");
	attr.qp_state = IBV_QPS_RTR;
	check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
			    IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
			    IBV_QP_MIN_RNR_TIMER), "reach RTR");
	attr.qp_state = IBV_QPS_RTS;
	check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT |
			    IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC),
	      "reach RTS");
}

static void order_mr(long bytes)
{
	printf("%u\n", register_memory(bytes, 0));
}

static void order_free(long count)
{
	while (count-- && mr_count)
		check(ibv_dereg_mr(mrs[--mr_count]), "deregister memory");
	printf("%d\n", mr_count);
}

static void order_odp(long bytes)
{
	printf("%u\n", register_memory(bytes, IBV_ACCESS_ON_DEMAND));
}

static void make_pair(long sends, long receives)
{
	struct ibv_qp *sender = make_qp(NULL), *receiver = make_qp(NULL);
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND }, *bad;
	struct ibv_recv_wr receive = { }, *bad_receive;

	connect_to(sender, receiver);
	connect_to(receiver, sender);
	while (receives--)
		check(ibv_post_recv(receiver, &receive, &bad_receive), "post a receive");
	while (sends--)
		check(ibv_post_send(sender, &wr, &bad), "post a send");
	printf("%u %u\n", sender->qp_num, receiver->qp_num);
}

static void order_pair(long sends)
{
	make_pair(sends, 0);
}

static void order_mail(long count)
{
	make_pair(count, count);
}

static void order_poll(long count)
{
	struct ibv_wc wc;
	long taken = 0;

	while (taken < count)
		taken += ibv_poll_cq(cq, 1, &wc) > 0;
	printf("%ld\n", taken);
}

static void order_srq(long receives)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = QUEUE_DEPTH, .max_sge = 1 } };
	struct ibv_srq *srq = made(ibv_create_srq(pd, &attr), "an SRQ");
	struct ibv_recv_wr wr = { }, *bad;

	while (receives--)
		check(ibv_post_srq_recv(srq, &wr, &bad), "post a receive");
	printf("%u\n", make_qp(srq)->qp_num);
}

#ifdef SHARED_PDS
static void order_import(long bytes)
{
	int fd = rdma_pd_export(pd);

	if (fd < 0)
		err(1, "cannot export the PD");
	if (fork())
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	pd = made(rdma_pd_import(made(ibv_open_device(device), "a context"), fd), "an import");
	register_memory(bytes, 0);
	printf("%d\n", getpid());
	pause();
}
#endif

static void *register_briefly(void *bytes)
{
	register_memory((size_t)bytes, 0);
	printf("%d\n", gettid());
	return NULL;
}

static void *register_and_stay(void *bytes)
{
	prctl(PR_SET_NAME, "a thread");
	register_briefly(bytes);
	pause();
	return NULL;
}

static void order_thread(long bytes)
{
	pthread_t thread;

	check(pthread_create(&thread, NULL, register_and_stay, (void *)bytes), "start a thread");
}

static void order_brief(long bytes)
{
	pthread_t thread;

	check(pthread_create(&thread, NULL, register_briefly, (void *)bytes), "start a thread");
	pthread_join(thread, NULL);
}

static void order_orphan(long status)
{
	if (fork())
		_exit(status);
	printf("%d\n", getpid());
}

static const struct {
	const char *name;
	void (*obey)(long argument);
} orders[] = {
	{ "mr", order_mr },
	{ "free", order_free },
	{ "odp", order_odp },
	{ "pair", order_pair },
	{ "mail", order_mail },
	{ "poll", order_poll },
	{ "srq", order_srq },
#ifdef SHARED_PDS
	{ "import", order_import },
#endif
	{ "thread", order_thread },
	{ "brief", order_brief },
	{ "orphan", order_orphan },
	{ }
};

int main(int argc, char **argv)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context;
	char name[16];
	long argument;

	if (argc != 3)
		errx(2, "usage: reader_workload DEVICE NAME");
	while (devices && *devices && strcmp(argv[1], ibv_get_device_name(*devices)))
		devices++;
	if (!devices || !*devices)
		errx(1, "no RDMA device named %s", argv[1]);
	device = *devices;

	setlinebuf(stdout);
	prctl(PR_SET_NAME, argv[2]);
	context = made(ibv_open_device(device), "a context");
	pd = made(ibv_alloc_pd(context), "a PD");
	cq = made(ibv_create_cq(context, QUEUE_DEPTH, NULL, NULL, 0), "a CQ");
	printf("%d\n", getpid());

	while (scanf("%15s %ld", name, &argument) == 2) {
		int i = 0;

		while (orders[i].name && strcmp(orders[i].name, name))
			i++;
		if (!orders[i].name)
			errx(2, "'%s' is not an order", name);
		orders[i].obey(argument);
	}
	return 0;
}
