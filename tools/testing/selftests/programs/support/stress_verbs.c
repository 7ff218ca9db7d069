// SPDX-License-Identifier: GPL-2.0
#include "stress_verbs.h"

struct ibv_ah_attr own_port(struct ibv_context *context)
{
	struct ibv_ah_attr attr = { .is_global = 1, .port_num = 1, .grh.hop_limit = 1 };

	ibv_query_gid(context, 1, 0, &attr.grh.dgid);
	return attr;
}

struct ibv_context *open_or_leave(struct ibv_device *device)
{
	struct ibv_context *context = device ? ibv_open_device(device) : NULL;

	if (!context) {
		usleep(100000);
		_exit(0);
	}
	count("open context");
	return context;
}

struct ibv_context *fork_with_context(struct ibv_device *device,
				      struct ibv_context *parents)
{
	if (fork_with_seed())
		return NULL;
	/* The parent's context must end with the parent. */
	close(parents->cmd_fd);
	close(parents->async_fd);
	return open_or_leave(device);
}

void play_rounds(const char *name, void (*play)(struct ibv_device *device),
		 const char *kills)
{
	while (running()) {
		struct ibv_device **devices = ibv_get_device_list(NULL), **device = devices;

		while (device && *device && strcmp(ibv_get_device_name(*device), name))
			device++;
		if (!fork_with_seed())
			play(device ? *device : NULL);
		wait_for_all(kills);
		if (devices)
			ibv_free_device_list(devices);
	}
}
