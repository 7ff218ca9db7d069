/* SPDX-License-Identifier: GPL-2.0 */
/* Copies out the rings that a software driver keeps in kernel memory. */
#ifndef RINGS_H
#define RINGS_H

#define CHUNK		4096
#define MAX_CHUNKS	512
/* How many of a ring's oldest entries a diagnosis takes. */
#define OLDEST_WORK	4
#define OLDEST_CQES	256

/* These are the raw record format's. */
enum queue { SEND = 1, RECEIVE, SHARED, COMPLETION };

/* One reading of a ring's indexes. Its owner can write all but the last. */
struct indexes {
	__u32 producer, consumer, index_mask, log2_stride, private_index;
};

/* It follows the records with its slots. */
struct ring {
	struct head head;
	__u32 queue, is_siw, is_kernel, is_datagram;
	__u32 slots, stride, max_sge, notify;
	__u32 has_channel, has_events, has_waiters, is_whole;
	__u64 bytes;
	struct indexes before, after;
};

/* The slots' bytes follow it. */
struct slots {
	struct head head;
	__u32 first;
};

struct chunk {
	struct slots slots;
	__u8 bytes[CHUNK];
};

/* Only the reader's one thread gets here. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct chunk);
} scratch SEC(".maps");

/* Copies as many of `count` slots as make one record, and returns how many that were. */
__noinline int copy_chunk(__u64 data, __u32 stride, __u32 first, __u32 count)
{
	__u32 zero = 0;
	struct chunk *chunk = bpf_map_lookup_elem(&scratch, &zero);
	__u64 bytes;

	if (!chunk || !stride)
		return 0;
	if (count > CHUNK / stride)
		count = CHUNK / stride;
	bytes = (__u64)count * stride;
	barrier_var(bytes);
	if (bytes > CHUNK)
		return 0;
	chunk->slots.head.kind = SLOTS;
	chunk->slots.first = first;
	if (bpf_probe_read_kernel(chunk->bytes, bytes, (void *)data + (__u64)first * stride) ||
	    bpf_ringbuf_output(&records, chunk, sizeof(chunk->slots) + bytes, BPF_RB_NO_WAKEUP))
		return 0;
	return count;
}

/* The range does not go round the end. */
__noinline int copy_range(__u64 data, __u32 stride, __u32 first, __u32 count)
{
	for (int i = 0; i < MAX_CHUNKS; i++) {
		__u32 copied = copy_chunk(data, stride, first, count);

		if (copied == 0 || copied >= count)
			break;
		first += copied;
		count -= copied;
	}
	return 0;
}

/* Copies the oldest of the `depth` entries from `first` on. If `ring` is to be whole, all slots. */
static __noinline void copy_slots(struct ring *ring, void *data, __u32 first, __u32 depth)
{
	__u32 count = ring->queue == COMPLETION ? OLDEST_CQES : OLDEST_WORK;
	__u32 to_end = ring->slots - first;

	/* Whole rings leave room for what the other QPs of this message need. */
	ring->is_whole = ring->is_whole && ring->queue != COMPLETION &&
			 bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) < RECORDS_BYTES / 2;
	if (ring->is_whole) {
		copy_range((__u64)data, ring->stride, 0, ring->slots);
		return;
	}
	if (count > depth)
		count = depth;
	if (count)
		copy_range((__u64)data, ring->stride, first, count < to_end ? count : to_end);
	if (count > to_end)
		copy_range((__u64)data, ring->stride, 0, count - to_end);
}

/* A new record of one of the QP's rings. */
static __noinline void begin_ring(struct ring *ring, struct ib_qp *qp, enum queue queue)
{
	__builtin_memset(ring, 0, sizeof(*ring));
	ring->head = head_of(qp, RING);
	ring->queue = queue;
	ring->is_kernel = !BPF_CORE_READ(qp, uobject);
	ring->is_datagram = BPF_CORE_READ(qp, qp_type) != IB_QPT_RC &&
			    BPF_CORE_READ(qp, qp_type) != IB_QPT_UC;
	if (queue == SHARED)
		ring->head.id = BPF_CORE_READ(qp, srq, res.id);
	ring->is_whole = reader.wants_all || reader.wanted_id == ring->head.id ||
			 reader.wanted_id == BPF_CORE_READ(qp, qp_num);
}

/* Returns false for a CQ that has just been copied: QPs that share one are mostly neighbours. */
static __noinline bool begin_cq(struct ring *ring, struct ib_qp *qp, struct ib_cq *cq)
{
	struct ib_uverbs_event_queue *channel = BPF_CORE_READ(cq, cq_context);

	if ((__u64)cq == reader.recent_cqs[0] || (__u64)cq == reader.recent_cqs[1])
		return false;
	reader.recent_cqs[1] = reader.recent_cqs[0];
	reader.recent_cqs[0] = (__u64)cq;

	begin_ring(ring, qp, COMPLETION);
	ring->head.id = BPF_CORE_READ(cq, res.id);
	if (bpf_core_type_exists(struct ib_uverbs_event_queue) && !ring->is_kernel && channel) {
		ring->has_channel = true;
		ring->has_events = BPF_CORE_READ(channel, event_list.next) != &channel->event_list;
		ring->has_waiters = BPF_CORE_READ(channel, poll_wait.head.next) !=
				    &channel->poll_wait.head;
	}
	return true;
}

#endif
