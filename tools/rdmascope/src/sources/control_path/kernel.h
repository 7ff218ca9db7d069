/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's structures that only these probes read, in the manner of core.h. */
#ifndef KERNEL_H
#define KERNEL_H

#include "../bpf/core.h"

/* Its structures are the ABI's, and must not be relocated. */
#include <rdma/rdma_user_ioctl_cmds.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

enum ib_event_type { IB_EVENT_GID_CHANGE = 18 };
enum rdma_cm_event_type { RDMA_CM_EVENT_ADDR_RESOLVED };
enum gid_table_entry_state { GID_TABLE_ENTRY_VALID = 2 };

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

struct rdma_restrack_slot {
	__u32 id;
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

struct uverbs_attr_bundle {
	struct ib_udata driver_udata;
	struct ib_udata ucore;
	struct ib_uverbs_file *ufile;
};

struct bundle_priv {
	struct ib_uverbs_attr *uattrs;
	struct uverbs_attr_bundle bundle;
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

struct inode {
	__u32 i_rdev;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct qstr d_name;
};

struct path {
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct pt_regs___on_x86 {
	unsigned long r8, dx, si, di, orig_ax;
};

struct pt_regs___on_arm64 {
	__u64 regs[31];
	__u64 orig_x0;
	__s32 syscallno;
};

#pragma clang attribute pop

#endif
