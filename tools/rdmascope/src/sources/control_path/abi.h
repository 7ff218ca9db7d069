/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The calls of uverbs and rdma_cm, read as they return to user space. This
 * needs no type of a module's, and no probe in one. A kretprobe would do
 * without the cost to other system calls, but loses calls when many sleep.
 */
#ifndef ABI_H
#define ABI_H

#include "failed_work.h"
#include "files.h"

#include <rdma/rdma_user_ioctl.h>

#define MAX_ATTRIBUTES	32
#define MISC_MAJOR	10
#define MINOR_BITS	20

#define METHOD(object, method)	(UVERBS_OBJECT_##object << 16 | UVERBS_METHOD_##method)

static struct file *file_of(__u32 descriptor)
{
	struct fdtable *table = BPF_CORE_READ(current(), files, fdt);
	struct file *file = NULL;

	if (descriptor < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + descriptor);
	return file;
}

/* The address of an attribute of the ioctl at `header`, or 0. */
__noinline __u64 find_attribute(__u64 header, __u32 id)
{
	struct ib_uverbs_ioctl_hdr *user = (void *)header;
	__u16 count = 0, found;

	bpf_probe_read_user(&count, sizeof(count), &user->num_attrs);
	for (__u32 i = 0; i < MAX_ATTRIBUTES && i < count; i++) {
		bpf_probe_read_user(&found, sizeof(found), &user->attrs[i].attr_id);
		if (found == id)
			return (__u64)&user->attrs[i];
	}
	return 0;
}

/* A handle, an input that fits in the attribute, or the address of anything else. */
__noinline __u64 value_of(__u64 header, __u32 id)
{
	struct ib_uverbs_attr it;

	bpf_probe_read_user(&it, sizeof(it), (void *)find_attribute(header, id));
	return it.data;
}

/* One call of a verb. */
struct verb {
	__u64 header, context;
	__u32 node;
	int error;
};

static __always_inline int send_of(struct record *to, const struct verb *verb, __u32 handle)
{
	if (!to)
		return 0;
	to->header.context = verb->context;
	to->header.node = verb->node;
	to->header.handle = handle;
	return send(to);
}

static __noinline int plain_verb(const struct verb *verb, enum call call)
{
	return send_of(outcome(call, NULL, verb->error), verb, 0);
}

static __noinline int made_queue(const struct verb *verb, enum call call, struct creation *asked)
{
	struct record *to = outcome(call, NULL, verb->error);

	if (!to)
		return 0;
	to->creation = *asked;
	put_pinning(&to->creation.pinning);
	return send_of(to, verb, 0);
}

static __noinline int qp_lives(const struct verb *verb, enum kind kind, __u32 handle, __u32 qpn,
			       __u32 type)
{
	struct record *to = verb->error ? NULL : begin(kind, current(), NULL);

	if (!to)
		return 0;
	to->lifetime = (struct lifetime){ qpn, type };
	return send_of(to, verb, handle);
}

/* `cap` is the address of its sizes. */
static __noinline int made_qp(const struct verb *verb, __u64 cap, __u32 type, __u32 handle,
			      __u32 qpn)
{
	struct creation asked = {
		{ field_at(cap, ib_uverbs_qp_cap, max_send_wr) },
		{ field_at(cap, ib_uverbs_qp_cap, max_send_sge) },
		{ field_at(cap, ib_uverbs_qp_cap, max_recv_wr) },
		{ field_at(cap, ib_uverbs_qp_cap, max_recv_sge) },
		field_at(cap, ib_uverbs_qp_cap, max_inline_data), type
	};

	made_queue(verb, CREATE_QP, &asked);
	return qp_lives(verb, CREATED, handle, qpn, type);
}

static __noinline void place_cq(const struct verb *verb)
{
	struct cq_place place = {
		.node = verb->node,
		.entries = value_of(verb->header, UVERBS_ATTR_CREATE_CQ_CQE) + 1,
	};

	remember_cq((struct cq_name){
		verb->context, value_of(verb->header, UVERBS_ATTR_CREATE_CQ_HANDLE)
	}, &place, value_of(verb->header, UVERBS_ATTR_UHW_IN));
}

/* For a CQ or an SRQ, given the attributes that have its sizes. */
static __noinline int made_ring(const struct verb *verb, enum call call, int entries, int sges)
{
	struct creation asked = {
		{ value_of(verb->header, entries) }, { value_of(verb->header, sges) }
	};

	return made_queue(verb, call, &asked);
}

static __noinline int registered(const struct verb *verb, __u64 command)
{
	struct record *to = outcome(REG_MR, NULL, verb->error);
	struct ib_uverbs_reg_mr in;

	if (!to)
		return 0;
	READ_AT(in, command);
	to->registration = (struct registration){ in.start, in.length, in.access_flags };
	put_pinning(&to->registration.pinning);
	return send_of(to, verb, 0);
}

static __noinline int made_ah(const struct verb *verb, __u64 command)
{
	struct record *to = outcome(CREATE_AH, NULL, verb->error);
	struct ib_uverbs_create_ah in;

	if (!to)
		return 0;
	READ_AT(in, command);
	to->route = (struct route){ in.attr.port_num, in.attr.grh.sgid_index, in.attr.is_global };
	__builtin_memcpy(to->route.dgid, in.attr.grh.dgid, 16);
	return send_of(to, verb, 0);
}

static __noinline int modified(const struct verb *verb, __u64 command)
{
	struct ib_uverbs_modify_qp in;
	struct record *to;

	READ_AT(in, command);
	to = begin_modification(&in, NULL, verb->error);
	if (!to)
		return 0;
	to->modification.route = (struct route){
		in.dest.port_num, in.dest.sgid_index, in.dest.is_global
	};
	__builtin_memcpy(to->modification.route.dgid, in.dest.dgid, 16);
	return send_of(to, verb, in.qp_handle);
}

/* The verbs that are still commands, which the library wraps in an ioctl. */
static __noinline int command_returned(const struct verb *verb)
{
	__u32 number = value_of(verb->header, UVERBS_ATTR_WRITE_CMD);
	__u64 in = value_of(verb->header, UVERBS_ATTR_CORE_IN);
	__u64 out = value_of(verb->header, UVERBS_ATTR_CORE_OUT);

	switch (number & IB_USER_VERBS_CMD_COMMAND_MASK) {
	case IB_USER_VERBS_CMD_GET_CONTEXT:
		plain_verb(verb, OPEN_DEVICE);
		return qp_lives(verb, OPENED, 0, 0, 0);
	case IB_USER_VERBS_CMD_ALLOC_PD:
		return plain_verb(verb, ALLOC_PD);
	case IB_USER_VERBS_CMD_ALLOC_MW:
		return plain_verb(verb, ALLOC_MW);
	case IB_USER_VERBS_CMD_REG_MR:
		return registered(verb, in);
	case IB_USER_VERBS_CMD_CREATE_AH:
		return made_ah(verb, in);
	case IB_USER_VERBS_CMD_MODIFY_QP:
		return modified(verb, in);
	case IB_USER_VERBS_CMD_CREATE_QP:
		/* The two commands differ only by the address of the response. */
		if (!(number & IB_USER_VERBS_CMD_FLAG_EXTENDED))
			in += offsetof(struct ib_uverbs_create_qp, user_handle);
		return made_qp(verb, in + offsetof(struct ib_uverbs_ex_create_qp, max_send_wr),
			       field_at(in, ib_uverbs_ex_create_qp, qp_type),
			       field_at(out, ib_uverbs_create_qp_resp, qp_handle),
			       field_at(out, ib_uverbs_create_qp_resp, qpn));
	case IB_USER_VERBS_CMD_DESTROY_QP:
		return qp_lives(verb, DESTROYED, field_at(in, ib_uverbs_destroy_qp, qp_handle), 0, 0);
	}
	return 0;
}

#define COMMAND(name)	(-1 - IB_USER_VERBS_##name)

/* Of the calls that no other function here or probe reads, the one that `header` makes. */
static __noinline enum call rare_call(__u64 header)
{
	int what = field_at(header, ib_uverbs_ioctl_hdr, object_id) << 16 |
		   field_at(header, ib_uverbs_ioctl_hdr, method_id);

	if (what & (UVERBS_ID_NS_MASK << 16 | UVERBS_ID_NS_MASK))
		return DRIVER_CALL;
	if (what == METHOD(DEVICE, INVOKE_WRITE))
		what = -1 - (value_of(header, UVERBS_ATTR_WRITE_CMD) & IB_USER_VERBS_CMD_COMMAND_MASK);

	switch (what) {
	case COMMAND(CMD_REREG_MR):		return REREG_MR;
	case COMMAND(CMD_CREATE_COMP_CHANNEL):	return CREATE_COMP_CHANNEL;
	case COMMAND(CMD_RESIZE_CQ):		return RESIZE_CQ;
	case COMMAND(CMD_MODIFY_SRQ):		return MODIFY_SRQ;
	case COMMAND(CMD_ATTACH_MCAST):		return ATTACH_MCAST;
	case COMMAND(CMD_DETACH_MCAST):		return DETACH_MCAST;
	case COMMAND(CMD_OPEN_XRCD):		return OPEN_XRCD;
	case COMMAND(EX_CMD_CREATE_FLOW):	return CREATE_FLOW;
	case COMMAND(EX_CMD_CREATE_WQ):		return CREATE_WQ;
	case COMMAND(CMD_DEREG_MR):
	case METHOD(MR, MR_DESTROY):		return DEREG_MR;
	case COMMAND(CMD_DESTROY_QP):
	case METHOD(QP, QP_DESTROY):		return DESTROY_QP;
	case METHOD(MR, ADVISE_MR):		return ADVISE_MR;
	case METHOD(DM, DM_ALLOC):		return ALLOC_DM;
	case METHOD(WQ, WQ_CREATE):		return CREATE_WQ;
	case METHOD(AH, AH_DESTROY):		return DESTROY_AH;
	}
	return NO_CALL;
}

/* `header` is that of an ioctl on `file`, or 0 for an mmap. */
__noinline int rare_call_returned(__u64 file, __u64 header, int error)
{
	struct process_key key = own_key();
	struct process *process = bpf_map_lookup_elem(&processes, &key);
	struct verb verb = { header, file, 0, error };
	enum call call;

	if (error == -EPROTONOSUPPORT || (!error && !(process && process->failed >> MMAP)))
		return 0;
	call = header ? rare_call(header) : MMAP;
	if (call == NO_CALL)
		return 0;
	verb.node = BPF_CORE_READ((struct file *)file, f_inode, i_rdev);
	return plain_verb(&verb, call);
}

/* The first eight bytes of the name of `file`. */
static __u64 name_of(struct file *file)
{
	__u64 name = 0;

	bpf_probe_read_kernel(&name, sizeof(name), BPF_CORE_READ(file, f_path.dentry, d_name.name));
	return name;
}

/* Every mmap comes here. */
__noinline int mmap_returned(__u32 descriptor, long result)
{
	struct file *file = file_of(descriptor);

	if (!file || name_of(file) << 16 != WORD("uverbs\0") << 16)
		return 0;
	return rare_call_returned((__u64)file, 0, result < 0 ? result : 0);
}

__noinline int ioctl_returned(__u32 descriptor, __u64 address, int error)
{
	struct file *file = file_of(descriptor);
	struct verb verb = { address, (__u64)file, BPF_CORE_READ(file, f_inode, i_rdev), error };

	/* The library asks whether there is a method by calling it. */
	if (error == -EPROTONOSUPPORT || !verb.node)
		return 0;
	rare_call_returned(verb.context, address, error);
	switch (field_at(address, ib_uverbs_ioctl_hdr, object_id) << 16 |
		field_at(address, ib_uverbs_ioctl_hdr, method_id)) {
	case METHOD(DEVICE, INVOKE_WRITE):
		return command_returned(&verb);
	case METHOD(DEVICE, GET_CONTEXT):
		plain_verb(&verb, OPEN_DEVICE);
		return qp_lives(&verb, OPENED, 0, 0, 0);
	case METHOD(MR, REG_DMABUF_MR):
		return plain_verb(&verb, REG_DMABUF_MR);
	case METHOD(PD, PD_DESTROY):
		return plain_verb(&verb, DEALLOC_PD);
	case METHOD(CQ, CQ_CREATE):
		if (!error && field_at(address, ib_uverbs_ioctl_hdr, driver_id) == RDMA_DRIVER_MLX5)
			place_cq(&verb);
		return made_ring(&verb, CREATE_CQ, UVERBS_ATTR_CREATE_CQ_CQE, -1);
	case METHOD(CQ, CQ_DESTROY):
		if (!error)
			forget_cq((struct cq_name){
				verb.context, value_of(address, UVERBS_ATTR_DESTROY_CQ_HANDLE)
			});
		return plain_verb(&verb, DESTROY_CQ);
	case METHOD(SRQ, SRQ_CREATE):
		return made_ring(&verb, CREATE_SRQ, UVERBS_ATTR_CREATE_SRQ_MAX_WR,
				 UVERBS_ATTR_CREATE_SRQ_MAX_SGE);
	case METHOD(SRQ, SRQ_DESTROY):
		return plain_verb(&verb, DESTROY_SRQ);
	case METHOD(QP, QP_CREATE):
		return made_qp(&verb, value_of(address, UVERBS_ATTR_CREATE_QP_CAP),
			       value_of(address, UVERBS_ATTR_CREATE_QP_TYPE),
			       value_of(address, UVERBS_ATTR_CREATE_QP_HANDLE),
			       number_in(value_of(address, UVERBS_ATTR_CREATE_QP_RESP_QP_NUM), 4));
	case METHOD(QP, QP_DESTROY):
		return qp_lives(&verb, DESTROYED, value_of(address, UVERBS_ATTR_DESTROY_QP_HANDLE),
				0, 0);
	}
	return 0;
}

static __noinline int cm_addressed(__u32 id, __u64 source, __u64 destination, __u64 guid)
{
	struct record *to = begin(CM_ADDRESSED, current(), NULL);

	if (!to)
		return 0;
	to->event.id = id;
	READ_AT(to->event.source, source);
	READ_AT(to->event.destination, destination);
	READ_AT(to->event.node_guid, guid);
	return send(to);
}

#define ADDRESSED(id, type, at, guid)					\
	cm_addressed(id, (at) + offsetof(struct type, src_addr),	\
		     (at) + offsetof(struct type, dst_addr), guid)

/* Every short write comes here. */
__noinline int write_returned(__u32 descriptor, __u64 address, int error)
{
	struct file *file = file_of(descriptor);
	__u32 node = BPF_CORE_READ(file, f_inode, i_rdev);
	__u64 in = address + sizeof(struct rdma_ucm_cmd_hdr);
	struct rdma_ucm_query query;
	struct record *to;

	if (node >> MINOR_BITS != MISC_MAJOR || name_of(file) != WORD("rdma_cm"))
		return 0;

	cm_returned(address, error);
	if (error)
		return 0;
	READ_AT(query, in);
	switch (field_at(address, rdma_ucm_cmd_hdr, cmd)) {
	case RDMA_USER_CM_CMD_RESOLVE_IP:
		return ADDRESSED(field_at(in, rdma_ucm_resolve_ip, id), rdma_ucm_resolve_ip, in, 0);
	case RDMA_USER_CM_CMD_RESOLVE_ADDR:
		return ADDRESSED(field_at(in, rdma_ucm_resolve_addr, id),
				 rdma_ucm_resolve_addr, in, 0);
	case RDMA_USER_CM_CMD_QUERY_ROUTE:
		return ADDRESSED(query.id, rdma_ucm_query_route_resp, query.response, query.response);
	case RDMA_USER_CM_CMD_QUERY:
		if (query.option != RDMA_USER_CM_QUERY_ADDR)
			return 0;
		return ADDRESSED(query.id, rdma_ucm_query_addr_resp, query.response, query.response);
	case RDMA_USER_CM_CMD_GET_EVENT:
		in = field_at(in, rdma_ucm_get_event, response);
		to = begin(CM_DELIVERED, current(), NULL);
		if (!to)
			return 0;
		to->event.name = field_at(in, rdma_ucm_event_resp, event);
		to->event.id = field_at(in, rdma_ucm_event_resp, id);
		to->event.status = field_at(in, rdma_ucm_event_resp, status);
		return send(to);
	}
	return 0;
}

/* Every system call of the host comes here, so it makes plain loads until it knows which. */
SEC("tp_btf/sys_exit")
int BPF_PROG(call_returned, void *registers, long result)
{
	struct pt_regs___on_arm64 *arm64 = registers;
	struct pt_regs___on_x86 *x86 = registers;
	__u64 descriptor, second, third, fifth;
	bool is_write, is_ioctl, is_open, is_stat, is_mmap;

	/* The numbers are those of write, ioctl, openat, newfstatat, stat and mmap. */
	if (bpf_core_field_exists(x86->orig_ax)) {
		is_write = x86->orig_ax == 1;
		is_ioctl = x86->orig_ax == 16;
		is_open = x86->orig_ax == 257;
		is_stat = x86->orig_ax == 262 || x86->orig_ax == 4;
		is_mmap = x86->orig_ax == 9;
		fifth = x86->r8;
		descriptor = x86->di;
		second = x86->orig_ax == 4 ? x86->di : x86->si;
		third = x86->dx;
	} else {
		is_write = arm64->syscallno == 64;
		is_ioctl = arm64->syscallno == 29;
		is_open = arm64->syscallno == 56;
		is_stat = arm64->syscallno == 79;
		is_mmap = arm64->syscallno == 222;
		fifth = arm64->regs[4];
		descriptor = arm64->orig_x0;
		second = arm64->regs[1];
		third = arm64->regs[2];
	}
	if (is_ioctl && (__u32)second == RDMA_VERBS_IOCTL)
		ioctl_returned(descriptor, third, result);
	else if (is_write && third <= 2 * sizeof(struct rdma_ucm_resolve_addr))
		write_returned(descriptor, second, result < 0 ? result : 0);
	else if (is_open || is_stat)
		file_returned(second, result, is_stat);
	else if (is_mmap)
		mmap_returned(fifth, result);
	return 0;
}

#endif
