/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The parts of the RDMA core's structures that the probes read. Only names and
 * sizes matter: libbpf takes the offsets from the running kernel's BTF.
 */
#ifndef CORE_H
#define CORE_H

#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_tracing.h>
#include <rdma/ib_user_ioctl_verbs.h>

#define IB_AH_GRH		1
#define RDMA_AH_ATTR_TYPE_IB	1

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

enum ib_mtu { IB_MTU_256 = 1 };
enum rdma_ah_attr_type { RDMA_AH_ATTR_TYPE_UNDEFINED };
enum rdma_restrack_type { RES_PD, RES_CQ, RES_QP, RES_CM_ID, RES_MR, RES_CTX, RES_SRQ = 7 };
enum ib_qp_type { IB_QPT_RC = 2, IB_QPT_UC, IB_QPT_UD };
enum ib_qp_state { IB_QPS_SQE = 5 };

struct list_head {
	struct list_head *next;
};

struct net_device {
	unsigned int mtu;
};

struct rdma_restrack_entry {
	struct task_struct *task;
	const char *kern_name;
	enum rdma_restrack_type type;
	__u32 id;
};

struct ib_device_attr {
	__u64 max_mr_size;
	int max_qp_wr, max_send_sge, max_recv_sge, max_cqe, max_srq_wr, max_srq_sge;
	int max_qp_rd_atom, max_qp_init_rd_atom;
};

struct ib_device_ops {
	enum rdma_driver_id driver_id;
};

struct ib_device {
	const struct ib_device_ops ops;
	char name[64];
	struct ib_port_data *port_data;
	struct ib_device_attr attrs;
	__u32 phys_port_cnt;
	__u32 index;
};

/* The kernel's atomic_t. */
struct counter {
	int counter;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[];
};

struct user_namespace {
	int level;
};

struct kernel_uid {
	__u32 val;
};

struct capabilities {
	__u64 val;
};

struct cred {
	struct kernel_uid uid;
	struct capabilities cap_effective;
	struct user_namespace *user_ns;
};

struct rlimit {
	unsigned long rlim_cur;
};

struct signal_struct {
	struct counter live;
	int group_exit_code;
	struct mm_struct *oom_mm;
	struct rlimit rlim[16];
};

struct long_counter {
	__s64 counter;
};

struct mm_struct {
	struct long_counter pinned_vm;
};

struct task_struct {
	unsigned int flags;
	struct mm_struct *mm;
	int exit_code;
	int tgid;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	unsigned long nvcsw;
	__u64 start_boottime;
	const struct cred *cred;
	char comm[16];
	struct signal_struct *signal;
	struct files_struct *files;
};

struct ib_uverbs_device {
	struct ib_device *ib_dev;
};

struct ib_uverbs_file {
	struct ib_uverbs_device *device;
	struct list_head uobjects;
};

struct ib_ucontext {
	struct ib_device *device;
	struct ib_uverbs_file *ufile;
	struct rdma_restrack_entry res;
};

struct uverbs_api_object {
	__u32 id;
};

struct ib_uobject {
	__u64 user_handle;
	struct ib_uverbs_file *ufile;
	void *object;
	struct list_head list;
	const struct uverbs_api_object *uapi_object;
	int id;
};

struct ib_pd {
	struct ib_device *device;
	struct counter usecnt;
	struct rdma_restrack_entry res;
};

struct ib_uevent_object {
	struct list_head event_list;
	__u32 events_reported;
};

struct wait_queue_head {
	struct list_head head;
};

struct ib_uverbs_event_queue {
	struct wait_queue_head poll_wait;
	struct list_head event_list;
};

struct ib_ucq_object;

struct ib_cq {
	struct ib_device *device;
	struct ib_ucq_object *uobject;
	void *cq_context;
	int cqe;
	struct counter usecnt;
	struct rdma_restrack_entry res;
};

struct ib_srq {
	struct ib_device *device;
	struct ib_pd *pd;
	struct counter usecnt;
	struct rdma_restrack_entry res;
};

union ib_gid {
	__u8 raw[16];
};

struct ib_gid_attr {
	struct net_device *ndev;
	union ib_gid gid;
	__u16 index;
};

struct ib_qp {
	struct ib_device *device;
	struct ib_pd *pd;
	struct ib_uqp_object *uobject;
	struct ib_cq *send_cq;
	struct ib_cq *recv_cq;
	struct ib_srq *srq;
	const struct ib_gid_attr *av_sgid_attr;
	__u32 qp_num;
	__u32 port;
	enum ib_qp_type qp_type;
	struct rdma_restrack_entry res;
};

struct ib_global_route {
	union ib_gid dgid;
};

struct ib_ah_attr {
	__u16 dlid;
};

struct rdma_ah_attr {
	struct ib_global_route grh;
	__u8 ah_flags;
	enum rdma_ah_attr_type type;
	struct ib_ah_attr ib;
};

struct ib_qp_cap {
	__u32 max_send_wr;
	__u32 max_recv_wr;
	__u32 max_send_sge;
	__u32 max_recv_sge;
	__u32 max_inline_data;
};

struct ib_qp_attr {
	enum ib_qp_state qp_state;
	__u32 sq_psn, rq_psn;
	enum ib_mtu path_mtu;
	int qp_access_flags;
	struct ib_qp_cap cap;
	struct rdma_ah_attr ah_attr;
	__u8 max_rd_atomic;
	__u8 max_dest_rd_atomic;
	__u8 timeout;
	__u8 retry_cnt;
	__u8 rnr_retry;
};

#pragma clang attribute pop

/* The start of a field, as `type`. Kernels wrap these in structures that vary. */
#define READ_AS(type, object, field) ({					\
	type value = 0;							\
									\
	bpf_core_read(&value, sizeof(value), &(object)->field);		\
	value;								\
})

#define CONTAINER(pointer, type, field) \
	((type *)((void *)(pointer) - bpf_core_field_offset(type, field)))

/* A probe's first argument as a number, which the verifier lets it step back from. */
static __always_inline __u64 untyped(const void *arguments)
{
	__u64 first = 0;

	bpf_probe_read_kernel(&first, sizeof(first), arguments);
	return first;
}

#endif
