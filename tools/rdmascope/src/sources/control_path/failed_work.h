/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An mlx5 CQ is in its owner's memory, and keeps a failed completion after it
 * has been polled. This copies those out just before that memory goes.
 */
#ifndef FAILED_WORK_H
#define FAILED_WORK_H

#include "recorder.h"

#include <bpf/bpf_endian.h>
#include <rdma/mlx5-abi.h>

/* Of one process, only the newest CQs are remembered. */
#define MAX_CQS		256
/* A CQ is read in runs, backwards from one run beyond its consumer. */
#define RUN		32
#define LEAST_RUNS	3
#define MAX_RUNS	32

#define CQE_REQ_ERR	13
#define CQE_RESP_ERR	14
#define CQE_FLUSHED	5

struct cq_key {
	struct process_key process;
	__u64 number;
};

/* What the calls that make and destroy a CQ both know of it. */
struct cq_name {
	__u64 scope, handle;
};

struct cq_place {
	__u64 address, record;
	/* One of these tells its device. */
	__u64 device;
	__u32 node;
	__u32 entries, stride;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, struct cq_key);
	__type(value, struct cq_place);
} cqs SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, struct cq_name);
	__type(value, __u32);
} cq_numbers SEC(".maps");

static struct cq_place *cq_numbered(__u32 number)
{
	struct cq_key key = { key_of(current()), number };

	return bpf_map_lookup_elem(&cqs, &key);
}

/* `place` has its device and its size, and `command` is the address of the driver's part. */
static __always_inline void remember_cq(struct cq_name name, struct cq_place *place, __u64 command)
{
	struct cq_key key = { key_of(current()) };
	struct mlx5_ib_create_cq in;
	struct process *process;
	__u32 number;

	if (bpf_probe_read_user(&in, offsetof(typeof(in), flags), (void *)command) || in.cqe_comp_en)
		return;
	admit((__u64)current());
	process = known(current());
	if (!process)
		return;
	key.number = number = process->cqs++ % MAX_CQS;
	place->address = in.buf_addr;
	place->record = in.db_addr;
	place->stride = in.cqe_size;
	bpf_map_update_elem(&cqs, &key, place, BPF_ANY);
	bpf_map_update_elem(&cq_numbers, &name, &number, BPF_ANY);
}

/* Returns whether the entry that ends at `end` is an error, or a flush. */
__noinline int copy_if_failed(__u64 end, __u32 number)
{
	struct ib_device *device = NULL;
	struct completion_tail tail;
	struct cq_place *cq;
	struct record *to;

	bpf_probe_read_user(&tail, sizeof(tail), (void *)end - sizeof(tail));
	if (tail.bytes[11] >> 4 != CQE_REQ_ERR && tail.bytes[11] >> 4 != CQE_RESP_ERR)
		return 0;
	cq = tail.bytes[3] == CQE_FLUSHED ? NULL : cq_numbered(number);
	if (!cq)
		return 1;
	if (bpf_core_type_exists(struct ib_device))
		device = (void *)cq->device;
	to = begin(FAILED_WORK, current(), device);
	if (!to)
		return 1;
	to->header.node = cq->node;
	to->completion_tail = tail;
	send(to);
	return 1;
}

/* Reads a run that begins `back` entries before `last`. Returns whether it has errors. */
__noinline int copy_run(__u32 number, __u32 last, __u32 back)
{
	struct cq_place *cq = cq_numbered(number);
	int errors = 0;

	for (__u32 i = 0; cq && i < RUN && back + i < cq->entries; i++) {
		__u64 slot = (last - back - i) & (cq->entries - 1);

		errors |= copy_if_failed(cq->address + (slot + 1) * cq->stride, number);
	}
	return errors;
}

/* A failure lies near the consumer, or behind the flushes that followed it. */
__noinline int forget_cq_numbered(__u32 number)
{
	struct cq_key key = { key_of(current()), number };
	struct cq_place *cq = bpf_map_lookup_elem(&cqs, &key);
	__u32 consumer;

	if (cq && !bpf_probe_read_user(&consumer, sizeof(consumer), (void *)cq->record)) {
		for (__u32 run = 0; run < MAX_RUNS; run++) {
			if (!copy_run(number, bpf_ntohl(consumer) + RUN, run * RUN) &&
			    run + 1 >= LEAST_RUNS)
				break;
		}
	}
	return bpf_map_delete_elem(&cqs, &key);
}

static int forget_cq(struct cq_name name)
{
	__u32 *number = bpf_map_lookup_elem(&cq_numbers, &name);

	if (number) {
		forget_cq_numbered(*number);
		bpf_map_delete_elem(&cq_numbers, &name);
	}
	return 0;
}

/* The tracepoint of an exit comes after the memory has gone. */
SEC("kprobe/do_group_exit")
int exiting(void *context)
{
	struct process *process = known(current());

	for (__u32 number = 0; process && number < MAX_CQS && number < process->cqs; number++)
		forget_cq_numbered(number);
	return 0;
}

#endif
