/* SPDX-License-Identifier: GPL-2.0 */
/* What the probes give the reader. It copies these as bytes, so they hold only integers. */
#ifndef RECORD_H
#define RECORD_H

#include <rdma/ib_user_verbs.h>

enum kind {
	OPENED, EXITED, FAILED, RECOVERED, CREATED, MODIFIED, DESTROYED, ASYNC, CM, GID, ADDED,
	REMOVED, FAILED_WORK, CM_ADDRESSED, CM_DELIVERED, SEEKS_PROVIDERS, LOADED_PROVIDER
};

/* These are model/failure.rs's. */
enum call {
	CHARGE, ALLOC_PD, REG_MR, REG_DMABUF_MR, CREATE_CQ, CREATE_SRQ, CREATE_QP, CREATE_AH,
	ALLOC_MW, DESTROY_CQ, DEALLOC_PD, DESTROY_SRQ, OPEN_DEVICE, OPEN_CM, MODIFY_QP = 15, TO_STATE,
	CREATE_ID = 23, BIND_ADDR, RESOLVE_ADDR, RESOLVE_ROUTE, LISTEN, CONNECT, ACCEPT,
	JOIN_MULTICAST, MMAP, DRIVER_CALL, REREG_MR, DEREG_MR, ADVISE_MR, ALLOC_DM,
	CREATE_COMP_CHANNEL, RESIZE_CQ, MODIFY_SRQ, ATTACH_MCAST, DETACH_MCAST, OPEN_XRCD,
	CREATE_FLOW, CREATE_WQ, DESTROY_QP, DESTROY_AH, NO_CALL
};

struct header {
	__u64 boot_ns;
	/* When the process started, or 0 if the record is of none. */
	__u64 start_ns;
	enum kind kind;
	__u32 pid, uid, is_descendant;
	/* The name is that of the process, or of the module that has an rdma_cm id. */
	__u8 name[16], device[64];
	/* These two are for FAILED and RECOVERED. */
	enum call call;
	int error;
	/* What abi.h has for a device and a QP: a file, its character device, and a handle. */
	__u64 context;
	__u32 node, handle;
};

/* A signal that tells a process to end. The kernel has no name. */
struct signalled {
	__u64 boot_ns;
	__u32 signal, sender_pid;
	__u8 sender_name[16];
};

struct departure {
	__u32 exit_code, parent_pid, is_oom_victim, pad;
	struct signalled signalled;
};

/* For CREATED and DESTROYED. */
struct lifetime {
	__u32 qpn, qp_type, is_exiting, exit_code;
	__u8 sgid[16];
};

/* For ASYNC and those of CM. The addresses are socket addresses. */
struct event {
	__u32 name, id;
	int status;
	__u8 source[28], destination[28];
	__u8 node_guid[8];
};

/* The end of an mlx5 completion. */
struct completion_tail {
	__u8 bytes[12];
};

#define PATH_BYTES 48

/* A path, or its end. */
struct opening {
	__u8 path[PATH_BYTES];
};

struct gid_change {
	__u32 port, is_added;
	__u8 gid[16];
};

struct charge {
	__u32 resource, device_index;
};

struct pinning {
	__u64 pinned_pages, memlock_bytes;
	__u32 capabilities, user_namespace_level;
};

struct registration {
	__u64 address, length, access, max_mr_size;
	struct pinning pinning;
};

/* A size that was asked for, and the most that the device takes. */
struct size {
	__u32 asked, limit;
};

/* A CQ and an SRQ use the first sizes. */
struct creation {
	struct size entries, sges, recv_entries, recv_sges;
	__u32 max_inline_data, qp_type;
	struct pinning pinning;
};

struct route {
	__u32 port, sgid_index, is_global;
	__u32 ports, gid_table_size, port_flags;
	__u8 sgid[16], dgid[16];
};

/* What the functions below ibv_modify_qp's handler have seen. */
struct transition {
	__u32 qpn, qp_type, is_refused, from, to;
};

struct modification {
	struct ib_uverbs_modify_qp command;
	struct route route;
	struct transition transition;
	/* The QP's own port, if the call was refused before the core was given the QP. */
	__u32 has_port, port;
	__u32 max_qp_init_rd_atom, max_qp_rd_atom;
};

struct destruction {
	__u32 id, users, has_user, user_type, user_id;
};

/* The header's kind, and then its call, say which member follows it. */
struct record {
	struct header header;
	union {
		struct departure departure;
		struct lifetime lifetime;
		struct event event;
		struct completion_tail completion_tail;
		struct opening opening;
		struct gid_change gid_change;
		struct charge charge;
		struct registration registration;
		struct creation creation;
		struct route route;
		struct modification modification;
		struct destruction destruction;
	};
};

_Static_assert(sizeof(struct header) % _Alignof(struct record) == 0, "nothing pads the header");

struct birth {
	__u64 boot_ns;
	__u32 device, restrack_type, id, pad;
};

struct losses {
	__u64 records, births;
};

#endif
