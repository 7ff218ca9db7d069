// SPDX-License-Identifier: GPL-2.0
/* Copies out what happens on the RDMA core's control path, and judges nothing. */

#include "abi.h"
#include "failed_work.h"
#include "files.h"
#include "recorder.h"

#define MAX_OBJECTS	128
#define PF_EXITING	4

/* By thread. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, __u64);
	__type(value, struct transition);
} transitions SEC(".maps");

/* By the address of an object's restrack entry. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1 << 18);
	__type(key, __u64);
	__type(value, struct birth);
} births SEC(".maps");

static bool is_error(void *pointer)
{
	return (unsigned long)pointer >= -4095UL;
}

static int raised(struct ib_event *event, struct task_struct *task, struct ib_device *device,
		  __u32 id)
{
	struct record *to = begin(ASYNC, task, device);

	if (to) {
		to->event.name = BPF_CORE_READ(event, event);
		to->event.id = id;
	}
	return send(to);
}

static struct ib_device *device_of(struct uverbs_attr_bundle *attrs)
{
	return attrs->ufile->device->ib_dev;
}

#define READ_COMMAND(command, attrs) \
	bpf_probe_read_user(&(command), sizeof(command), BPF_CORE_READ(attrs, ucore.inbuf))

/* The value of an ioctl's attribute that the method cannot do without. */
static __u64 attribute(struct uverbs_attr_bundle *attrs, __u16 id)
{
	struct bundle_priv *priv = CONTAINER(attrs, struct bundle_priv, bundle);
	struct ib_uverbs_attr *all = BPF_CORE_READ(priv, uattrs);
	struct ib_uverbs_attr one;

	for (int i = 0; i < 12; i++) {
		bpf_probe_read_kernel(&one, sizeof(one), all + i);
		if (one.attr_id == id)
			return one.len == sizeof(__u32) ? *(__u32 *)&one.data : one.data;
	}
	return 0;
}

TWINS("fexit/ib_init_ucontext", opened)
int BPF_PROG(opened, struct uverbs_attr_bundle *attrs, int error)
{
	send(outcome(OPEN_DEVICE, device_of(attrs), error));
	return error ? 0 : send(begin(OPENED, current(), device_of(attrs)));
}

SEC("fexit/do_sys_openat2")
int file_opened(__u64 *context)
{
	file_returned(returned(&context[1]), (int)context[3], false);
	return 0;
}

/* libibverbs leaves out a device whose node it does not find. */
SEC("fexit/vfs_fstatat")
int file_sought(__u64 *context)
{
	file_returned(returned(&context[1]), (int)context[4], true);
	return 0;
}

SEC("fexit/ucma_write")
int cm_command(__u64 *context)
{
	long result = returned(&context[4]);

	cm_returned(returned(&context[1]), result < 0 ? result : 0);
	return 0;
}

SEC("fexit/ib_uverbs_ioctl")
int ioctl_ended(__u64 *context)
{
	rare_call_returned(returned(&context[0]), context[2], context[3]);
	return 0;
}

/* A process that is out of mappings is refused before the device hears of it. */
SEC("fexit/ksys_mmap_pgoff")
int mmap_ended(__u64 *context)
{
	mmap_returned(context[4], context[6]);
	return 0;
}

/* Calls that make an object */

SEC("fexit/ib_rdmacg_try_charge")
int BPF_PROG(charge, void *charged, struct ib_device *device, int resource, int error)
{
	struct record *to = outcome(CHARGE, device, error);

	if (to)
		to->charge = (struct charge){ resource, BPF_CORE_READ(device, index) };
	return send(to);
}

SEC("fexit/ib_uverbs_alloc_pd")
int BPF_PROG(alloc_pd, struct uverbs_attr_bundle *attrs, int error)
{
	return send(outcome(ALLOC_PD, device_of(attrs), error));
}

SEC("fexit/ib_uverbs_alloc_mw")
int BPF_PROG(alloc_mw, struct uverbs_attr_bundle *attrs, int error)
{
	return send(outcome(ALLOC_MW, device_of(attrs), error));
}

SEC("fexit/ib_uverbs_reg_mr")
int BPF_PROG(reg_mr, struct uverbs_attr_bundle *attrs, int error)
{
	struct ib_device *device = device_of(attrs);
	struct record *to = outcome(REG_MR, device, error);
	struct ib_uverbs_reg_mr command;

	if (!to)
		return 0;
	READ_COMMAND(command, attrs);
	to->registration.address = command.start;
	to->registration.length = command.length;
	to->registration.access = command.access_flags;
	to->registration.max_mr_size = BPF_CORE_READ(device, attrs.max_mr_size);
	put_pinning(&to->registration.pinning);
	return send(to);
}

SEC("fexit/ib_uverbs_handler_UVERBS_METHOD_REG_MR")
int BPF_PROG(reg_mr_method, struct uverbs_attr_bundle *attrs, int error)
{
	/* Older headers lack these. */
	enum { ADDRESS = 4, LENGTH, ACCESS };
	struct ib_device *device = device_of(attrs);
	struct record *to = outcome(REG_MR, device, error);

	if (!to)
		return 0;
	to->registration.address = attribute(attrs, ADDRESS);
	to->registration.length = attribute(attrs, LENGTH);
	to->registration.access = attribute(attrs, ACCESS);
	to->registration.max_mr_size = BPF_CORE_READ(device, attrs.max_mr_size);
	put_pinning(&to->registration.pinning);
	return send(to);
}

SEC("fexit/ib_uverbs_handler_UVERBS_METHOD_REG_DMABUF_MR")
int BPF_PROG(reg_dmabuf_mr, struct uverbs_attr_bundle *attrs, int error)
{
	return send(outcome(REG_DMABUF_MR, device_of(attrs), error));
}

#define SIZE(asked, device, limit) ((struct size){ asked, BPF_CORE_READ(device, attrs.limit) })

static struct cq_name cq_named(__u64 user_handle)
{
	return (struct cq_name){ bpf_get_current_pid_tgid() >> 32, user_handle };
}

static int create_cq(struct uverbs_attr_bundle *attrs, int error, __u32 entries, __u64 user_handle)
{
	struct ib_device *device = device_of(attrs);
	struct record *to;

	if (!error && BPF_CORE_READ(device, ops.driver_id) == RDMA_DRIVER_MLX5)
		remember_cq(cq_named(user_handle),
			    &(struct cq_place){ .device = (__u64)device, .entries = entries + 1 },
			    (__u64)BPF_CORE_READ(attrs, driver_udata.inbuf));
	to = outcome(CREATE_CQ, device, error);
	if (!to)
		return 0;
	to->creation.entries = SIZE(entries, device, max_cqe);
	put_pinning(&to->creation.pinning);
	return send(to);
}

SEC("fexit/ib_uverbs_create_cq")
int BPF_PROG(create_cq_plain, struct uverbs_attr_bundle *attrs, int error)
{
	struct ib_uverbs_create_cq command;

	READ_COMMAND(command, attrs);
	return create_cq(attrs, error, command.cqe, command.user_handle);
}

SEC("fexit/ib_uverbs_ex_create_cq")
int BPF_PROG(create_cq_ex, struct uverbs_attr_bundle *attrs, int error)
{
	struct ib_uverbs_ex_create_cq command;

	READ_COMMAND(command, attrs);
	return create_cq(attrs, error, command.cqe, command.user_handle);
}

SEC("fexit/ib_uverbs_handler_UVERBS_METHOD_CQ_CREATE")
int BPF_PROG(create_cq_method, struct uverbs_attr_bundle *attrs, int error)
{
	return create_cq(attrs, error, attribute(attrs, UVERBS_ATTR_CREATE_CQ_CQE),
			 attribute(attrs, UVERBS_ATTR_CREATE_CQ_USER_HANDLE));
}

SEC("fexit/ib_create_srq_user")
int BPF_PROG(create_srq, struct ib_pd *pd, struct ib_srq_init_attr *init)
{
	struct ib_device *device = BPF_CORE_READ(pd, device);
	long srq = returned(&ctx[4]);
	struct record *to;

	if (!ctx[2])
		return 0;
	to = outcome(CREATE_SRQ, device, is_error((void *)srq) ? srq : 0);
	if (!to)
		return 0;
	to->creation.entries = SIZE(BPF_CORE_READ(init, attr.max_wr), device, max_srq_wr);
	to->creation.sges = SIZE(BPF_CORE_READ(init, attr.max_sge), device, max_srq_sge);
	put_pinning(&to->creation.pinning);
	return send(to);
}

TWINS("fexit/ib_create_qp_user", create_qp)
int BPF_PROG(create_qp, struct ib_device *device, void *pd, struct ib_qp_init_attr *init)
{
	struct ib_qp *qp = (void *)returned(&ctx[6]);
	struct record *to;

	if (!is_error(qp)) {
		succeeded(CREATE_QP, device);
		to = begin(CREATED, current(), device);
		if (!to)
			return 0;
		to->lifetime.qpn = BPF_CORE_READ(qp, qp_num);
		to->lifetime.qp_type = BPF_CORE_READ(qp, qp_type);
		return send(to);
	}
	to = outcome(CREATE_QP, device, (long)qp);
	if (!to)
		return 0;
	to->creation.entries = SIZE(BPF_CORE_READ(init, cap.max_send_wr), device, max_qp_wr);
	to->creation.sges = SIZE(BPF_CORE_READ(init, cap.max_send_sge), device, max_send_sge);
	to->creation.recv_entries = SIZE(BPF_CORE_READ(init, cap.max_recv_wr), device, max_qp_wr);
	to->creation.recv_sges = SIZE(BPF_CORE_READ(init, cap.max_recv_sge), device, max_recv_sge);
	to->creation.max_inline_data = BPF_CORE_READ(init, cap.max_inline_data);
	to->creation.qp_type = BPF_CORE_READ(init, qp_type);
	put_pinning(&to->creation.pinning);
	return send(to);
}

static struct ib_gid_table_entry **gid_entries(struct ib_gid_table *table)
{
	if (bpf_core_field_exists(table->data_vec))
		return BPF_CORE_READ(table, data_vec);
	return (void *)table + bpf_core_field_offset(struct ib_gid_table___inline, data_vec);
}

/* The source GID stays zero unless the port has one at `index`. */
static void put_route(struct route *to, struct ib_device *device, __u32 port, __u32 index,
		      bool is_global)
{
	__u32 ports = BPF_CORE_READ(device, phys_port_cnt);
	struct ib_port_data *data = (void *)BPF_CORE_READ(device, port_data) +
				    port * bpf_core_type_size(struct ib_port_data);
	struct ib_gid_table_entry *entry;
	struct ib_gid_table *table;
	__u32 size;

	to->port = port;
	to->ports = ports;
	to->sgid_index = index;
	to->is_global = is_global;
	if (!port || port > ports)
		return;
	table = BPF_CORE_READ(data, cache.gid);
	size = BPF_CORE_READ(table, sz);
	to->gid_table_size = size;
	to->port_flags = BPF_CORE_READ(data, immutable.core_cap_flags);
	if (!is_global || index >= size)
		return;
	bpf_probe_read_kernel(&entry, sizeof(entry), gid_entries(table) + index);
	if (BPF_CORE_READ(entry, state) == GID_TABLE_ENTRY_VALID)
		bpf_core_read(to->sgid, sizeof(to->sgid), &entry->attr.gid);
}

SEC("fexit/ib_uverbs_create_ah")
int BPF_PROG(create_ah, struct uverbs_attr_bundle *attrs, int error)
{
	struct ib_device *device = device_of(attrs);
	struct record *to = outcome(CREATE_AH, device, error);
	struct ib_uverbs_create_ah command;

	if (!to)
		return 0;
	READ_COMMAND(command, attrs);
	put_route(&to->route, device, command.attr.port_num, command.attr.grh.sgid_index,
		  command.attr.is_global);
	__builtin_memcpy(to->route.dgid, command.attr.grh.dgid, 16);
	return send(to);
}

/* A QP's life */

SEC("fentry/ib_modify_qp_with_udata")
int BPF_PROG(modify_begins, struct ib_qp *qp)
{
	struct transition seen = { BPF_CORE_READ(qp, qp_num), BPF_CORE_READ(qp, qp_type) };
	__u64 thread = bpf_get_current_pid_tgid();

	bpf_map_update_elem(&transitions, &thread, &seen, BPF_ANY);
	return 0;
}

SEC("fexit/ib_modify_qp_is_ok")
int BPF_PROG(modify_is_checked, __u32 from, __u32 to, int type, int mask, __u8 is_allowed)
{
	__u64 thread = bpf_get_current_pid_tgid();
	struct transition *seen = bpf_map_lookup_elem(&transitions, &thread);

	if (seen) {
		seen->is_refused = !is_allowed;
		seen->from = from;
		seen->to = to;
	}
	return 0;
}

/* The QP at `node` of a context's list, if it has that handle. */
__noinline __u64 qp_at(__u64 node, __u32 handle)
{
	struct ib_uobject *uobject = CONTAINER(node, struct ib_uobject, list);

	if (BPF_CORE_READ(uobject, uapi_object, id) != UVERBS_OBJECT_QP ||
	    BPF_CORE_READ(uobject, id) != handle)
		return 0;
	return (__u64)BPF_CORE_READ(uobject, object);
}

/* For a call that was refused before the core was given its QP. */
static void put_qp(struct modification *to, struct uverbs_attr_bundle *attrs, __u32 handle)
{
	struct ib_uverbs_file *file = BPF_CORE_READ(attrs, ufile);
	struct list_head *node = &file->uobjects;
	struct ib_qp *qp = NULL;

	for (int i = 0; i < MAX_OBJECTS && !qp; i++) {
		node = BPF_CORE_READ(node, next);
		if (node == &file->uobjects)
			break;
		qp = (void *)qp_at((__u64)node, handle);
	}
	to->transition.qpn = BPF_CORE_READ(qp, qp_num);
	to->transition.qp_type = BPF_CORE_READ(qp, qp_type);
	to->has_port = !!qp;
	to->port = BPF_CORE_READ(qp, port);
}

static int modify(struct uverbs_attr_bundle *attrs, int error)
{
	struct ib_device *device = device_of(attrs);
	__u64 thread = bpf_get_current_pid_tgid();
	struct ib_uverbs_modify_qp in;
	struct record *to;
	struct transition *seen;

	READ_COMMAND(in, attrs);
	to = begin_modification(&in, device, error);
	if (to) {
		struct modification *it = &to->modification;

		put_route(&it->route, device, in.dest.port_num, in.dest.sgid_index,
			  in.dest.is_global);
		__builtin_memcpy(it->route.dgid, in.dest.dgid, 16);
		seen = bpf_map_lookup_elem(&transitions, &thread);
		if (seen)
			it->transition = *seen;
		else
			put_qp(it, attrs, in.qp_handle);
		it->max_qp_init_rd_atom = BPF_CORE_READ(device, attrs.max_qp_init_rd_atom);
		it->max_qp_rd_atom = BPF_CORE_READ(device, attrs.max_qp_rd_atom);
		send(to);
	}
	bpf_map_delete_elem(&transitions, &thread);
	return 0;
}

TWINS("fexit/ib_uverbs_modify_qp", modify_plain)
int BPF_PROG(modify_plain, struct uverbs_attr_bundle *attrs, int error)
{
	return modify(attrs, error);
}

TWINS("fexit/ib_uverbs_ex_modify_qp", modify_ex)
int BPF_PROG(modify_ex, struct uverbs_attr_bundle *attrs, int error)
{
	return modify(attrs, error);
}

TWINS("fentry/ib_destroy_qp_user", destroy_qp)
int BPF_PROG(destroy_qp, struct ib_qp *qp)
{
	const struct ib_gid_attr *source = BPF_CORE_READ(qp, av_sgid_attr);
	struct task_struct *task = current();
	struct record *to;

	if (!BPF_CORE_READ(qp, uobject))
		return 0;
	to = begin(DESTROYED, task, BPF_CORE_READ(qp, device));
	if (!to)
		return 0;
	to->lifetime.qpn = BPF_CORE_READ(qp, qp_num);
	to->lifetime.is_exiting = BPF_CORE_READ(task, flags) & PF_EXITING;
	to->lifetime.exit_code = exit_code(task);
	bpf_core_read(to->lifetime.sgid, sizeof(to->lifetime.sgid), &source->gid);
	return send(to);
}

/* Destroys that are refused */

static bool uses(struct ib_uobject *uobject, void *used, struct rdma_restrack_entry **res)
{
	void *object = BPF_CORE_READ(uobject, object);
	struct ib_srq *srq = object;
	struct ib_qp *qp = object;
	struct ib_mr *mr = object;

	switch (BPF_CORE_READ(uobject, uapi_object, id)) {
	case UVERBS_OBJECT_QP:
		*res = &qp->res;
		return BPF_CORE_READ(qp, pd) == used || BPF_CORE_READ(qp, srq) == used ||
		       BPF_CORE_READ(qp, send_cq) == used || BPF_CORE_READ(qp, recv_cq) == used;
	case UVERBS_OBJECT_MR:
		*res = &mr->res;
		return BPF_CORE_READ(mr, pd) == used;
	case UVERBS_OBJECT_SRQ:
		*res = &srq->res;
		return BPF_CORE_READ(srq, pd) == used;
	}
	return false;
}

/* The restrack entry of the object at `node` of a context's list, if it uses `used`. */
__noinline __u64 user_at(__u64 node, __u64 used)
{
	struct rdma_restrack_entry *res = NULL;

	return uses(CONTAINER(node, struct ib_uobject, list), (void *)used, &res) ? (__u64)res : 0;
}

static int destroy(enum call call, struct ib_uobject *uobject, int error, __u32 id, int users)
{
	struct ib_uverbs_file *file = BPF_CORE_READ(uobject, ufile);
	__u64 used = (__u64)BPF_CORE_READ(uobject, object);
	struct record *to = outcome(call, BPF_CORE_READ(file, device, ib_dev), error);
	struct rdma_restrack_entry *user = NULL;
	struct list_head *node = &file->uobjects;

	if (!to)
		return 0;
	for (int i = 0; i < MAX_OBJECTS && !user; i++) {
		node = BPF_CORE_READ(node, next);
		if (node == &file->uobjects)
			break;
		user = (void *)user_at((__u64)node, used);
	}
	to->destruction = (struct destruction){
		id, users, !!user, BPF_CORE_READ(user, type), BPF_CORE_READ(user, id)
	};
	return send(to);
}

/* `why` is 0 if the program asked, and the object is read only if it is still there. */
#define DESTROY_PROBE(name, call)							\
SEC("fexit/uverbs_free_" #name)								\
int BPF_PROG(destroy_##name, struct ib_uobject *uobject, int why, void *attrs, int error)	\
{											\
	struct ib_##name *it = error ? BPF_CORE_READ(uobject, object) : NULL;		\
											\
	return why ? 0 : destroy(call, uobject, error, BPF_CORE_READ(it, res.id),	\
				 READ_AS(int, it, usecnt));				\
}

SEC("fentry/uverbs_free_cq")
int BPF_PROG(cq_goes, struct ib_uobject *uobject, int why)
{
	struct ib_cq *cq = BPF_CORE_READ(uobject, object);

	if (why || READ_AS(int, cq, usecnt))
		return 0;
	return forget_cq(cq_named(BPF_CORE_READ(uobject, user_handle)));
}

DESTROY_PROBE(cq, DESTROY_CQ)
DESTROY_PROBE(pd, DEALLOC_PD)
DESTROY_PROBE(srq, DESTROY_SRQ)

/* Events */

#define EVENT_PROBE(name)								\
SEC("fentry/ib_uverbs_" #name "_event_handler")						\
int BPF_PROG(name##_event, struct ib_event *event)					\
{											\
	struct ib_##name *it = BPF_CORE_READ(event, element.name);			\
											\
	return raised(event, BPF_CORE_READ(it, res.task), BPF_CORE_READ(it, device),	\
		      BPF_CORE_READ(it, res.id));					\
}

EVENT_PROBE(cq)
EVENT_PROBE(qp)
EVENT_PROBE(srq)

SEC("fentry/ib_dispatch_event_clients")
int BPF_PROG(port_event, struct ib_event *event)
{
	if (BPF_CORE_READ(event, event) == IB_EVENT_GID_CHANGE)
		return 0;
	return raised(event, NULL, BPF_CORE_READ(event, device),
		      BPF_CORE_READ(event, element.port_num));
}

SEC("fexit/ib_register_device")
int BPF_PROG(device_added, struct ib_device *device, void *name, void *dma_device, int error)
{
	return error ? 0 : send(begin(ADDED, NULL, device));
}

/* Every way of unregistering comes here before it ends a context, and so does a failed start. */
SEC("fentry/__ib_unregister_device")
int BPF_PROG(device_removed, struct ib_device *device)
{
	return send(begin(REMOVED, NULL, device));
}

static int gid_changed(struct ib_device *device, __u32 port, union ib_gid *gid, bool added)
{
	struct record *to = begin(GID, NULL, device);

	if (to) {
		to->gid_change.port = port;
		to->gid_change.is_added = added;
		bpf_probe_read_kernel(to->gid_change.gid, sizeof(*gid), gid);
	}
	return send(to);
}

SEC("fexit/ib_cache_gid_add")
int BPF_PROG(gid_added, struct ib_device *device, __u32 port, void *gid, void *attr, int error)
{
	return error ? 0 : gid_changed(device, port, gid, true);
}

SEC("fexit/ib_cache_gid_del")
int BPF_PROG(gid_removed, struct ib_device *device, __u32 port, void *gid, void *attr, int error)
{
	return error ? 0 : gid_changed(device, port, gid, false);
}

TWINS("tp_btf/cm_event_handler", cm_event)
int cm_event(__u64 *context)
{
	struct rdma_id_private *id = (void *)returned(&context[0]);
	struct rdma_cm_event *event = (void *)returned(&context[1]);
	struct task_struct *owner = BPF_CORE_READ(id, res.task);
	struct record *to = begin(CM, owner, BPF_CORE_READ(id, id.device));

	if (!to)
		return 0;
	if (!owner)
		bpf_probe_read_kernel_str(to->header.name, sizeof(to->header.name),
					  BPF_CORE_READ(id, res.kern_name));
	to->event.name = BPF_CORE_READ(event, event);
	to->event.status = BPF_CORE_READ(event, status);
	to->event.id = BPF_CORE_READ(id, res.id);
	bpf_core_read(to->event.source, sizeof(to->event.source), &id->id.route.addr.src_addr);
	bpf_core_read(to->event.destination, sizeof(to->event.destination),
		      &id->id.route.addr.dst_addr);
	return send(to);
}

/* Ages */

#define DEVICE_AROUND(res, type, field) ({		\
	type *object = CONTAINER(res, type, res);	\
							\
	BPF_CORE_READ(object, field);			\
})

static struct ib_device *device_around(struct rdma_restrack_entry *res, __u32 type)
{
	switch (type) {
	case RES_PD:
		return DEVICE_AROUND(res, struct ib_pd, device);
	case RES_CQ:
		return DEVICE_AROUND(res, struct ib_cq, device);
	case RES_QP:
		return DEVICE_AROUND(res, struct ib_qp, device);
	case RES_MR:
		return DEVICE_AROUND(res, struct ib_mr, device);
	case RES_CTX:
		return DEVICE_AROUND(res, struct ib_ucontext, device);
	case RES_SRQ:
		return DEVICE_AROUND(res, struct ib_srq, device);
	case RES_CM_ID:
		if (bpf_core_type_exists(struct rdma_id_private))
			return DEVICE_AROUND(res, struct rdma_id_private, id.device);
	}
	return NULL;
}

TWINS("fexit/rdma_restrack_add", born)
int BPF_PROG(born, struct rdma_restrack_entry *res)
{
	__u64 key = returned(ctx);
	struct ib_device *device = device_around((void *)key, res->type);
	struct birth birth = {
		bpf_ktime_get_boot_ns(), BPF_CORE_READ(device, index), res->type, res->id
	};

	if (device && bpf_map_update_elem(&births, &key, &birth, BPF_ANY))
		recorder.losses.births = 1;
	return 0;
}

SEC("fentry/rdma_restrack_del")
int gone(__u64 *context)
{
	__u64 key = context[0];

	bpf_map_delete_elem(&births, &key);
	return 0;
}

SEC("fentry/rdma_restrack_commit_del")
int gone_in_steps(__u64 *context)
{
	__u64 key = context[0];

	bpf_map_delete_elem(&births, &key);
	return 0;
}

/* A core that keeps an MR's slot until its driver has freed it calls neither of those. */
SEC("fexit/ib_dereg_mr_user")
int mr_gone(__u64 *context)
{
	__u64 key;

	if (!bpf_core_type_exists(struct rdma_restrack_slot) || (int)context[2])
		return 0;
	key = returned(context) + bpf_core_field_offset(struct ib_mr, res);
	bpf_map_delete_elem(&births, &key);
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
