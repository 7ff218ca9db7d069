// SPDX-License-Identifier: GPL-2.0
/* Copies out what ib_query_qp() has told nldev, and the QP's rings, while the reader dumps QPs. */

#include <stdbool.h>

#include "../bpf/core.h"

#define UNKNOWN 0xffffffff
/* It is emptied after each netlink message, which has some hundreds of QPs. */
#define RECORDS_BYTES (8 << 20)

enum kind { QUERY, SLOTS, RING, RXE, MLX5, DEVX };

/* Every record starts with it. The id is that of a QP, unless the record is of something else. */
struct head {
	enum kind kind;
	__u32 device, id;
};

struct cq {
	__u32 id;
	/* Whether it has had an asynchronous event, of which a CQ has only CQ_ERR. */
	__u32 had_event;
};

struct record {
	struct head head;
	__u32 port;
	struct cq send_cq, recv_cq;
	__u32 srq, sgid_index, netdev_mtu, path_mtu, access;
	__u32 max_send_wr, max_recv_wr;
	__u16 dlid;
	__u8 timeout, retry_cnt, rnr_retry, max_rd_atomic, max_dest_rd_atomic;
	__u8 sgid[16], dgid[16];
};

struct reader {
	/* Its pid namespace, and its pid there. */
	__u64 namespace_device, namespace_inode, pid;
	/* The QP or SRQ whose rings it wants whole, unless it wants all. */
	__u64 wants_all, wanted_id;
	__u64 recent_cqs[2];
} reader;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RECORDS_BYTES);
} records SEC(".maps");

#define SEND_RECORD(record) bpf_ringbuf_output(&records, &(record), sizeof(record), BPF_RB_NO_WAKEUP)

static bool is_reader(void)
{
	struct bpf_pidns_info caller;

	return !bpf_get_ns_current_pid_tgid(reader.namespace_device, reader.namespace_inode, &caller,
					    sizeof(caller)) && caller.tgid == reader.pid;
}

static bool is_asked_of(struct ib_qp *qp, enum rdma_driver_id driver)
{
	return is_reader() && BPF_CORE_READ(qp, device, ops.driver_id) == driver;
}

static __always_inline struct head head_of(struct ib_qp *qp, enum kind kind)
{
	return (struct head){ kind, BPF_CORE_READ(qp, device, index), BPF_CORE_READ(qp, qp_num) };
}

#include "rings.h"
#include "rxe.h"
#include "siw.h"
#include "mlx5.h"

static void copy_cq(struct cq *to, struct ib_cq *cq)
{
	struct ib_uevent_object *events = (void *)BPF_CORE_READ(cq, uobject);

	to->id = cq ? BPF_CORE_READ(cq, res.id) : UNKNOWN;
	to->had_event = UNKNOWN;
	/* The type is in ib_uverbs, which need not be loaded. */
	if (!bpf_core_type_exists(struct ib_uevent_object) || !events)
		return;
	to->had_event = BPF_CORE_READ(events, events_reported) ||
			BPF_CORE_READ(events, event_list.next) != &events->event_list;
}

/* It is not inline, so that the BTF describes a record. */
static __noinline void copy_path(struct record *to, struct ib_qp *qp, struct ib_qp_attr *attr)
{
	const struct ib_gid_attr *source = BPF_CORE_READ(qp, av_sgid_attr);

	to->sgid_index = source ? BPF_CORE_READ(source, index) : UNKNOWN;
	to->netdev_mtu = BPF_CORE_READ(source, ndev, mtu);
	if (source)
		BPF_CORE_READ_INTO(&to->sgid, source, gid.raw);
	if (BPF_CORE_READ(attr, ah_attr.ah_flags) & IB_AH_GRH)
		BPF_CORE_READ_INTO(&to->dgid, attr, ah_attr.grh.dgid.raw);
	if (BPF_CORE_READ(attr, ah_attr.type) == RDMA_AH_ATTR_TYPE_IB)
		to->dlid = BPF_CORE_READ(attr, ah_attr.ib.dlid);
	to->path_mtu = BPF_CORE_READ(attr, path_mtu);
}

SEC("fexit/ib_query_qp")
int BPF_PROG(rdmascope_query, struct ib_qp *qp, struct ib_qp_attr *attr, int mask, void *init,
	     int error)
{
	struct record to = {};
	struct ib_srq *srq;

	if (error || !is_reader())
		return 0;

	to.head = head_of(qp, QUERY);
	to.port = BPF_CORE_READ(qp, port);
	copy_cq(&to.send_cq, BPF_CORE_READ(qp, send_cq));
	copy_cq(&to.recv_cq, BPF_CORE_READ(qp, recv_cq));
	srq = BPF_CORE_READ(qp, srq);
	to.srq = srq ? BPF_CORE_READ(srq, res.id) : UNKNOWN;
	copy_path(&to, qp, attr);
	to.access = BPF_CORE_READ(attr, qp_access_flags);
	to.timeout = BPF_CORE_READ(attr, timeout);
	to.retry_cnt = BPF_CORE_READ(attr, retry_cnt);
	to.rnr_retry = BPF_CORE_READ(attr, rnr_retry);
	to.max_rd_atomic = BPF_CORE_READ(attr, max_rd_atomic);
	to.max_dest_rd_atomic = BPF_CORE_READ(attr, max_dest_rd_atomic);
	to.max_send_wr = BPF_CORE_READ(attr, cap.max_send_wr);
	to.max_recv_wr = BPF_CORE_READ(attr, cap.max_recv_wr);
	SEND_RECORD(to);
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
