// SPDX-License-Identifier: GPL-2.0
/*
 * stress_cm SEED ADDRESS...
 *
 * Two processes create rdma_cm ids, bind them, listen, connect to themselves
 * and destroy them. One is killed again and again. An address may be on a link
 * that comes and goes, so any step may fail and none may block.
 *
 * The commands are written without librdmacm, whose context on the device would
 * hold up its removal, and name no real QP.
 */
#include <arpa/inet.h>
#include <rdma/rdma_user_cm.h>
#include <stdint.h>

#include "stress.h"

#define LONGEST_LIFE_MS 20000
#define QPT_RC 2

/* Of enum rdma_cm_event_type, whose header clashes with the kernel's. */
enum {
	ADDR_RESOLVED = 0,
	ROUTE_RESOLVED = 2,
	CONNECT_REQUEST = 4,
	CONNECT_RESPONSE = 5,
	ESTABLISHED = 9,
	DEVICE_REMOVAL = 11,
};

static struct id {
	enum { UNUSED, CREATED, BOUND, LISTENING, CONNECTING } state;
	uint32_t handle;
	struct sockaddr_in address;
} ids[16];

static char **addresses;
static int num_addresses, channel;

static bool write_command(uint32_t command, const void *args, size_t size)
{
	struct {
		struct rdma_ucm_cmd_hdr header;
		char args[sizeof(struct rdma_ucm_accept)];
	} request = { .header = { command, size, sizeof(struct rdma_ucm_event_resp) } };

	memcpy(request.args, args, size);
	return write(channel, &request, sizeof(request.header) + size) > 0;
}

#define command(name, type, ...)							\
	write_command(RDMA_USER_CM_CMD_##name, &(struct rdma_ucm_##type){ __VA_ARGS__ },	\
		      sizeof(struct rdma_ucm_##type))

static struct sockaddr_in6 widened(struct sockaddr_in address, in_port_t port)
{
	struct sockaddr_in6 wide = {};

	address.sin_port = port;
	memcpy(&wide, &address, sizeof(address));
	return wide;
}

/* The CM takes a second connection with one QP number for a sign that the first is stale. */
static struct rdma_ucm_conn_param new_qp(void)
{
	return (struct rdma_ucm_conn_param){ .qp_num = 0x800000 + below(0x700000), .valid = 1 };
}

static void discard(uint32_t handle)
{
	struct rdma_ucm_destroy_id_resp response;
	bool done = command(DESTROY_ID, destroy_id, .response = (uintptr_t)&response, .id = handle);

	if (!done)
		err(1, "cannot destroy a CM id");
	count("destroy cm id");
}

static void release(struct id *id)
{
	discard(id->handle);
	id->state = UNUSED;
}

static struct id *first_in(unsigned int state)
{
	unsigned int start = below(ARRAY_SIZE(ids));

	for (unsigned int i = 0; i < ARRAY_SIZE(ids); i++)
		if (ids[(start + i) % ARRAY_SIZE(ids)].state == state)
			return &ids[(start + i) % ARRAY_SIZE(ids)];
	return NULL;
}

static void make_id(struct id *id)
{
	bool done = command(CREATE_ID, create_id, .uid = (uintptr_t)id, .ps = RDMA_PS_TCP,
			    .qp_type = QPT_RC, .response = (uintptr_t)&id->handle);

	if (!done)
		err(1, "cannot create a CM id");
	id->state = CREATED;
	count("create cm id");
}

static bool bind_anywhere(struct id *id)
{
	struct sockaddr_in name = {
		.sin_family = AF_INET,
		.sin_addr = { inet_addr(addresses[below(num_addresses)]) },
		.sin_port = htons(20000 + below(10000)),
	};
	bool done = command(BIND_IP, bind_ip, .addr = widened(name, name.sin_port),
			    .id = id->handle);

	if (!done)
		return false;
	id->address = name;
	id->state = BOUND;
	count("bind cm id");
	return true;
}

static bool start_listening(struct id *id)
{
	bool done = command(LISTEN, listen, .id = id->handle, .backlog = 4);

	if (!done)
		return false;
	id->state = LISTENING;
	count("listen on cm id");
	return true;
}

static bool start_connecting(struct id *id, struct sockaddr_in to)
{
	id->state = CONNECTING;
	return command(RESOLVE_IP, resolve_ip, .src_addr = widened(to, 0),
		       .dst_addr = widened(to, to.sin_port), .id = id->handle, .timeout_ms = 2000);
}

/* Returns whether the id is worth keeping. */
static bool advance(struct id *id)
{
	struct id *listener = first_in(LISTENING);

	switch (id->state) {
	case UNUSED:
		make_id(id);
		return true;
	case CREATED:
		if (listener && below(2))
			return start_connecting(id, listener->address);
		return bind_anywhere(id);
	case BOUND:
		return start_listening(id);
	default:
		return below(6);
	}
}

static void accept_or_refuse(uint32_t handle)
{
	struct id *id = first_in(UNUSED);
	bool done;

	if (!id) {
		discard(handle);
		return;
	}
	*id = (struct id){ .state = CONNECTING, .handle = handle };
	done = command(ACCEPT, accept, .uid = (uintptr_t)id, .conn_param = new_qp(), .id = handle);
	if (!done)
		release(id);
}

/* Returns whether the id is worth keeping. Destroying an id takes back its unread events. */
static bool react(struct id *id, const struct rdma_ucm_event_resp *event)
{
	switch (event->event) {
	case ADDR_RESOLVED:
		return command(RESOLVE_ROUTE, resolve_route, .id = id->handle, .timeout_ms = 2000);
	case ROUTE_RESOLVED:
		return command(CONNECT, connect, .conn_param = new_qp(), .id = id->handle);
	case CONNECT_REQUEST:
		accept_or_refuse(event->id);
		return true;
	case CONNECT_RESPONSE:
		return command(ACCEPT, accept, .id = id->handle);
	case ESTABLISHED:
		count("connect cm id");
		return true;
	case DEVICE_REMOVAL:
		count("cm id loses link");
		return false;
	default:
		return false;
	}
}

static void work(void)
{
	channel = open("/dev/infiniband/rdma_cm", O_RDWR | O_NONBLOCK);
	if (channel < 0)
		err(1, "rdma_cm");

	for (; running(); usleep(below(200000))) {
		struct id *id = &ids[below(ARRAY_SIZE(ids))];
		struct rdma_ucm_event_resp event;

		if (!advance(id))
			release(id);
		while (command(GET_EVENT, get_event, .response = (uintptr_t)&event)) {
			id = (struct id *)(uintptr_t)event.uid;
			if (!react(id, &event))
				release(id);
		}
		if (errno != EAGAIN)
			err(1, "cannot get a CM event");
	}
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: stress_cm SEED ADDRESS...");
	srandom(atoi(argv[1]));
	addresses = argv + 2;
	num_addresses = argc - 2;

	run_with_victims(work, work, LONGEST_LIFE_MS, "kill cm process");
	return 0;
}
