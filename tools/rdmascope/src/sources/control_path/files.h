/* SPDX-License-Identifier: GPL-2.0 */
/* What a process does before it has a device: the files that it opens, and its calls of rdma_cm. */
#ifndef FILES_H
#define FILES_H

#include "recorder.h"

#include <rdma/rdma_user_cm.h>

#define READ_AT(it, address) bpf_probe_read_user(&(it), sizeof(it), (void *)(address))

/* A number of `size` bytes in user space, or 0. */
static __noinline __u64 number_in(__u64 address, __u32 size)
{
	__u64 value = 0;

	bpf_probe_read_user(&value, size, (void *)address);
	return value;
}

#define field_at(address, type, field) \
	number_in((address) + offsetof(struct type, field), sizeof(((struct type *)0)->field))

#define WORD(text) (*(__u64 *)(text))

/* The threads that have found a device's node, as libibverbs does before it seeks a provider. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, __u64);
	__type(value, __u64);
} finders SEC(".maps");

/* Every open and every stat comes here, with its path and what it returns. */
__noinline int file_returned(__u64 path, long result, int is_stat)
{
	__u64 thread = bpf_get_current_pid_tgid();
	struct process *process;
	struct record *to;
	char whole[200];
	__u64 start[3];
	long length;

	length = bpf_probe_read_user_str(start, sizeof(start), (void *)path);
	if (length > 16 && start[0] == WORD("/dev/inf") && start[1] == WORD("iniband/")) {
		enum call call = start[2] == WORD("rdma_cm") ? OPEN_CM : OPEN_DEVICE;

		if (call == OPEN_DEVICE && (__u32)start[2] != (__u32)WORD("uverbs\0"))
			return 0;
		if (result >= 0)
			return is_stat && bpf_map_update_elem(&finders, &thread, &thread, BPF_ANY);
		to = outcome(call, NULL, result);
	} else if (is_stat) {
		return 0;
	} else if (length == sizeof("/etc/libibverbs.d") && start[0] == WORD("/etc/lib") &&
		   start[1] == WORD("ibverbs.")) {
		if (bpf_map_delete_elem(&finders, &thread))
			return 0;
		to = begin(SEEKS_PROVIDERS, current(), NULL);
	} else {
		process = result >= 0 ? known(current()) : NULL;
		if (!process || process->has_opened)
			return 0;
		length = bpf_probe_read_user_str(whole, sizeof(whole), (void *)path);
		if (length < (long)sizeof("-rdmav34.so") ||
		    number_in(path + length - sizeof("-rdmav34.so"), 6) != WORD("-rdmav\0"))
			return 0;
		if (length > PATH_BYTES)
			path += length - PATH_BYTES;
		to = begin(LOADED_PROVIDER, current(), NULL);
	}
	if (!to)
		return 0;
	bpf_probe_read_user_str(to->opening.path, sizeof(to->opening.path), (void *)path);
	return send(to);
}

/* `address` is that of a command of rdma_cm. */
__noinline int cm_returned(__u64 address, int error)
{
	__u64 in = address + sizeof(struct rdma_ucm_cmd_hdr), source = 0, destination = 0;
	struct record *to;
	enum call call;

	switch (field_at(address, rdma_ucm_cmd_hdr, cmd)) {
	case RDMA_USER_CM_CMD_CREATE_ID:
		call = CREATE_ID;
		break;
	case RDMA_USER_CM_CMD_BIND_IP:
		call = BIND_ADDR;
		source = in + offsetof(struct rdma_ucm_bind_ip, addr);
		break;
	case RDMA_USER_CM_CMD_BIND:
		call = BIND_ADDR;
		source = in + offsetof(struct rdma_ucm_bind, addr);
		break;
	case RDMA_USER_CM_CMD_RESOLVE_IP:
		call = RESOLVE_ADDR;
		source = in + offsetof(struct rdma_ucm_resolve_ip, src_addr);
		destination = in + offsetof(struct rdma_ucm_resolve_ip, dst_addr);
		break;
	case RDMA_USER_CM_CMD_RESOLVE_ADDR:
		call = RESOLVE_ADDR;
		source = in + offsetof(struct rdma_ucm_resolve_addr, src_addr);
		destination = in + offsetof(struct rdma_ucm_resolve_addr, dst_addr);
		break;
	case RDMA_USER_CM_CMD_RESOLVE_ROUTE:
		call = RESOLVE_ROUTE;
		break;
	case RDMA_USER_CM_CMD_LISTEN:
		call = LISTEN;
		break;
	case RDMA_USER_CM_CMD_CONNECT:
		call = CONNECT;
		break;
	case RDMA_USER_CM_CMD_ACCEPT:
		call = ACCEPT;
		break;
	case RDMA_USER_CM_CMD_JOIN_IP_MCAST:
	case RDMA_USER_CM_CMD_JOIN_MCAST:
		call = JOIN_MULTICAST;
		break;
	default:
		return 0;
	}
	to = outcome(call, NULL, error);
	if (!to)
		return 0;
	READ_AT(to->event.source, source);
	READ_AT(to->event.destination, destination);
	return send(to);
}

#endif
