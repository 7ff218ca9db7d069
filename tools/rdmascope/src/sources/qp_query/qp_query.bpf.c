// SPDX-License-Identifier: GPL-2.0
/* Copies out what ib_query_qp() has told nldev, while the reader dumps QPs. */

#include "../bpf/core.h"

#define UNKNOWN 0xffffffff

struct cq {
	__u32 id;
	/* Whether it has had an asynchronous event, of which a CQ has only CQ_ERR. */
	__u32 had_event;
};

struct record {
	__u32 device, qpn, port;
	struct cq send_cq, recv_cq;
	__u32 srq, sgid_index, netdev_mtu, path_mtu, access;
	__u32 max_send_wr, max_recv_wr;
	__u16 dlid;
	__u8 timeout, retry_cnt, rnr_retry, max_rd_atomic, max_dest_rd_atomic;
	__u8 sgid[16], dgid[16];
};

/* The reader's pid namespace, and its pid there. */
struct reader {
	__u64 namespace_device, namespace_inode, pid;
} reader;

/* Emptied after each netlink message, which has some hundreds of QPs. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 512 << 10);
} records SEC(".maps");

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
	struct bpf_pidns_info caller;
	struct record to = {};
	struct ib_srq *srq;

	if (error ||
	    bpf_get_ns_current_pid_tgid(reader.namespace_device, reader.namespace_inode, &caller,
					sizeof(caller)) ||
	    caller.tgid != reader.pid)
		return 0;

	to.device = BPF_CORE_READ(qp, device, index);
	to.qpn = BPF_CORE_READ(qp, qp_num);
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
	bpf_ringbuf_output(&records, &to, sizeof(to), BPF_RB_NO_WAKEUP);
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
