// SPDX-License-Identifier: GPL-2.0
/* An rdma_cm listener that never takes its connection request. */

#include <poll.h>
#include <string.h>

#include <rdma/rdma_cma.h>

#include "stall.h"

#define RESOLVE_MS	2000
#define ARRIVE_MS	60000

static struct sockaddr_in address_of(const struct end *end)
{
	struct sockaddr_in address = { .sin_family = AF_INET };

	memcpy(&address.sin_addr, &end->gid.raw[12], sizeof(address.sin_addr));
	return address;
}

/* An id finds addresses in the network namespace where it was made. */
static struct rdma_cm_id *create_id(const struct end *end, struct rdma_event_channel *channel)
{
	int home = veth_enter(ibv_get_device_name(end->context->device));
	struct rdma_cm_id *id;

	if (rdma_create_id(channel, &id, NULL, RDMA_PS_TCP))
		fail_errno("cannot create an rdma_cm id");
	veth_leave(home);
	return id;
}

void stage_not_accepted(struct end *client, struct end *server)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct sockaddr_in from = address_of(client), to = address_of(server);
	struct rdma_event_channel *client_channel = rdma_create_event_channel();
	struct rdma_conn_param param = {};
	struct rdma_cm_id *listener, *id;
	struct pollfd request = { .events = POLLIN };

	if (!channel || !client_channel)
		fail_errno("cannot open rdma_cm (is rdma_ucm loaded?)");

	listener = create_id(server, channel);
	if (rdma_bind_addr(listener, (struct sockaddr *)&to) || rdma_listen(listener, 1))
		fail_errno("cannot listen");
	to.sin_port = rdma_get_src_port(listener);

	end_create(client);
	param.qp_num = client->qp->qp_num;

	/* Without a channel each call waits for its result, which only connecting must not. */
	id = create_id(client, NULL);
	if (rdma_resolve_addr(id, (struct sockaddr *)&from, (struct sockaddr *)&to, RESOLVE_MS) ||
	    rdma_resolve_route(id, RESOLVE_MS) ||
	    rdma_migrate_id(id, client_channel) ||
	    rdma_connect(id, &param))
		fail_errno("cannot connect");

	request.fd = channel->fd;
	if (poll(&request, 1, ARRIVE_MS) != 1)
		fail("the connection request did not arrive");
}
