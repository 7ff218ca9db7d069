/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's structures that only these probes read, in the manner of core.h. */
#ifndef KERNEL_H
#define KERNEL_H

#include "../bpf/core.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

enum ib_event_type { IB_EVENT_GID_CHANGE = 18 };
enum rdma_cm_event_type { RDMA_CM_EVENT_ADDR_RESOLVED };
enum gid_table_entry_state { GID_TABLE_ENTRY_VALID = 2 };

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
};

struct ib_gid_table_entry {
	struct ib_gid_attr attr;
	enum gid_table_entry_state state;
};

struct ib_gid_table {
	int sz;
	struct ib_gid_table_entry **data_vec;
};

/* Later kernels have the entries in the table itself. */
struct ib_gid_table___inline {
	int sz;
	struct ib_gid_table_entry *data_vec[];
};

struct ib_port_cache {
	struct ib_gid_table *gid;
};

struct ib_port_immutable {
	__u32 core_cap_flags;
};

struct ib_port_data {
	struct ib_port_immutable immutable;
	struct ib_port_cache cache;
};

struct ib_ucontext {
	struct ib_device *device;
	struct rdma_restrack_entry res;
};

struct ib_mr {
	struct ib_device *device;
	struct ib_pd *pd;
	struct rdma_restrack_entry res;
};

struct ib_qp_init_attr {
	struct ib_qp_cap cap;
	enum ib_qp_type qp_type;
};

struct ib_srq_attr {
	__u32 max_wr;
	__u32 max_sge;
};

struct ib_srq_init_attr {
	struct ib_srq_attr attr;
};

struct ib_event {
	struct ib_device *device;
	union {
		struct ib_cq *cq;
		struct ib_qp *qp;
		struct ib_srq *srq;
		__u32 port_num;
	} element;
	enum ib_event_type event;
};

struct ib_udata {
	const void *inbuf;
};

struct ib_uverbs_device {
	struct ib_device *ib_dev;
};

struct ib_uverbs_file {
	struct ib_uverbs_device *device;
	struct list_head uobjects;
};

struct uverbs_attr_bundle {
	struct ib_udata ucore;
	struct ib_uverbs_file *ufile;
};

struct bundle_priv {
	struct ib_uverbs_attr *uattrs;
	struct uverbs_attr_bundle bundle;
};

struct uverbs_api_object {
	__u32 id;
};

struct ib_uobject {
	struct ib_uverbs_file *ufile;
	void *object;
	struct list_head list;
	const struct uverbs_api_object *uapi_object;
	int id;
};

struct any_address {
	char bytes[128];
};

struct rdma_addr {
	struct any_address src_addr;
	struct any_address dst_addr;
};

struct rdma_route {
	struct rdma_addr addr;
};

struct rdma_cm_id {
	struct ib_device *device;
	struct rdma_route route;
};

struct rdma_id_private {
	struct rdma_cm_id id;
	struct rdma_restrack_entry res;
};

struct rdma_cm_event {
	enum rdma_cm_event_type event;
	int status;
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

#endif
