// SPDX-License-Identifier: GPL-2.0
/*
 * awkward_job HABIT [STATUS]
 *
 * Does on rxe0 something that sound programs do and that looks like a fault,
 * and then exits with STATUS, or 0. `habits` lists them.
 */
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>

#define PAGE 4096
#define HUGE (64 << 20)
#define PORT "7610"
#define UNUSED_PORT "7611"

#define MUST(call) do { if (call) err(2, "%s", #call); } while (0)

struct end {
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	char byte;
};

static int status;

static bool can_register(size_t length)
{
	static struct ibv_pd *pd;
	void *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
	struct ibv_mr *mr;

	if (!pd)
		MUST(!(pd = ibv_alloc_pd(*rdma_get_devices(NULL))));
	mr = ibv_reg_mr(pd, memory, length, IBV_ACCESS_LOCAL_WRITE);
	MUST(mr && ibv_dereg_mr(mr));
	munmap(memory, length);
	return mr;
}

static void probe_upwards(void)
{
	for (size_t length = PAGE; can_register(length); length *= 2)
		MUST(length > HUGE);
}

static void probe_by_halves(void)
{
	size_t length = HUGE;

	while (!can_register(length))
		length /= 2;
	MUST(length == HUGE);
}

/* This one is no sound habit: it never ends. */
static void insist(void)
{
	while (!can_register(HUGE))
		usleep(100000);
}

static struct rdma_cm_id *endpoint(const char *port, int flags)
{
	struct rdma_addrinfo hints = { .ai_flags = flags, .ai_port_space = RDMA_PS_TCP }, *found;
	struct ibv_qp_init_attr attributes = { .cap = { 1, 1, 1, 1, 0 }, .sq_sig_all = 1 };
	struct rdma_cm_id *id;

	MUST(rdma_getaddrinfo("192.0.2.1", port, &hints, &found));
	MUST(rdma_create_ep(&id, found, NULL, &attributes));
	return id;
}

/* Forks, connects the two, and returns whether this is the server, which is the parent. */
static bool pair_up(struct end *end, int seconds_to_accept, bool tries_another_port)
{
	int ready[2];
	pid_t child;

	MUST(pipe(ready) || (child = fork()) < 0);
	if (child) {
		struct rdma_cm_id *listener = endpoint(PORT, RAI_PASSIVE);

		MUST(rdma_listen(listener, 1) || write(ready[1], "", 1) != 1);
		MUST(rdma_get_request(listener, &end->id));
		sleep(seconds_to_accept);
		MUST(rdma_accept(end->id, NULL));
	} else {
		MUST(read(ready[0], &end->byte, 1) != 1);
		if (tries_another_port) {
			end->id = endpoint(UNUSED_PORT, 0);
			MUST(!rdma_connect(end->id, NULL));
			rdma_destroy_ep(end->id);
		}
		end->id = endpoint(PORT, 0);
		MUST(rdma_connect(end->id, NULL));
	}
	MUST(!(end->mr = rdma_reg_msgs(end->id, &end->byte, 1)));
	return child;
}

static void pass_a_message(struct end *end, bool receives)
{
	struct ibv_wc completion;

	if (receives) {
		MUST(rdma_post_recv(end->id, NULL, &end->byte, 1, end->mr));
		MUST(rdma_get_recv_comp(end->id, &completion) != 1);
	} else {
		MUST(rdma_post_send(end->id, NULL, &end->byte, 1, end->mr, 0));
		MUST(rdma_get_send_comp(end->id, &completion) != 1);
	}
	MUST(completion.status);
}

/* The client leaves, and the server outlives it. */
static void part(bool is_server)
{
	int ending;

	if (!is_server)
		exit(status);
	MUST(wait(&ending) < 0 || ending != status << 8);
}

static void talk(int seconds_to_accept, bool tries_another_port)
{
	struct end end;
	bool is_server = pair_up(&end, seconds_to_accept, tries_another_port);

	pass_a_message(&end, is_server);
	part(is_server);
}

static void finish_in_turn(void)
{
	talk(0, false);
}

static void fall_back(void)
{
	talk(0, true);
}

static void accept_slowly(void)
{
	talk(5, false);
}

/* These two say when there is something to look at. */
static void tidy_up_later(void)
{
	talk(0, false);
	dprintf(STDOUT_FILENO, "now\n");
	sleep(8);
}

static void receive_slowly(void)
{
	struct end end;
	bool is_server = pair_up(&end, 0, false);

	if (is_server)
		dprintf(STDOUT_FILENO, "now\n");
	for (int i = 0; i < 5; i++) {
		sleep(is_server ? 2 : 0);
		pass_a_message(&end, is_server);
	}
	part(is_server);
}

#define HABIT(name) { #name, name }

static const struct {
	const char *name;
	void (*act)(void);
} habits[] = {
	HABIT(probe_upwards), HABIT(probe_by_halves), HABIT(insist), HABIT(finish_in_turn),
	HABIT(fall_back), HABIT(accept_slowly), HABIT(tidy_up_later), HABIT(receive_slowly), {}
};

int main(int argc, char **argv)
{
	int at = 0;

	while (argc > 1 && habits[at].name && strcmp(habits[at].name, argv[1]))
		at++;
	if (argc < 2 || !habits[at].name)
		errx(2, "usage: awkward_job HABIT [STATUS]");
	status = argc > 2 ? atoi(argv[2]) : 0;
	habits[at].act();
	return status;
}
