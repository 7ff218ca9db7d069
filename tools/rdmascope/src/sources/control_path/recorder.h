/* SPDX-License-Identifier: GPL-2.0 */
/* What all the probes share: the ring of records, and the processes that those are of. */
#ifndef RECORDER_H
#define RECORDER_H

#include "kernel.h"
#include "record.h"

#include <stdbool.h>
#include <linux/errno.h>
#include <rdma/ib_user_ioctl_cmds.h>

#define RING_BYTES	(4 << 20)
/* The records that one process may add to a ring that is half full. */
#define BURST		32
#define MAX_DEPTH	32

#define RLIMIT_MEMLOCK	8
#define IB_QP_STATE	1
/* A bit for each of HUP, INT, QUIT, KILL and TERM. */
#define ENDING_SIGNALS	(1 << 1 | 1 << 2 | 1 << 3 | 1 << 9 | 1 << 15)
#define SEND_SIG_PRIV	1
/* A signal that comes later than this after another takes its place. */
#define SHUTDOWN_NS	120000000000

struct process_key {
	__u64 tgid, start_ns;
};

struct process {
	/* A bit for each call whose last try failed. */
	__u64 failed;
	__u32 burst;
	/* How many CQs it has made on mlx5. */
	__u32 cqs;
	bool is_descendant, has_opened, has_exited;
	struct signalled signalled;
};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_BYTES);
} records SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__type(key, struct process_key);
	__type(value, struct process);
} processes SEC(".maps");

/* By thread: the twin that has handled its present call, and how often the thread had slept. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, __u64);
	__type(value, __u64);
} turns SEC(".maps");

/* The reader takes the losses from the start of .bss. */
struct {
	struct losses losses;
	struct pid_namespace *namespace;
	__u32 level;
	int tgid;
} recorder;

static struct task_struct *current(void)
{
	return (void *)bpf_get_current_task();
}

/* Plain loads cost less than a helper's. They take Linux 5.11. */
#define HAS_TYPED_TASK bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_get_current_task_btf)

/* A thread does not sleep between twins, so a turn from before a sleep is an earlier call's. */
static __noinline bool is_turn_of(__u32 twin)
{
	__u64 sleeps = HAS_TYPED_TASK ? bpf_get_current_task_btf()->nvcsw
				      : BPF_CORE_READ(current(), nvcsw);
	__u64 thread = bpf_get_current_pid_tgid(), turn = sleeps << 32 | twin;
	__u64 *last = bpf_map_lookup_elem(&turns, &thread);

	if (last && *last == (turn ^ 1)) {
		bpf_map_delete_elem(&turns, &thread);
		return false;
	}
	bpf_map_update_elem(&turns, &thread, &turn, BPF_ANY);
	return true;
}

#define TWIN(section, name, n)					\
SEC(section) int name##_##n(__u64 *context)			\
{								\
	return is_turn_of(2 * __LINE__ + n) ? name(context) : 0;	\
}

/*
 * While a task is preempted in a program, the kernel skips that program for
 * every other task on its CPU. So a probe that records what goes well, which
 * the ranks of a job do all at once, is two programs. The first to run acts.
 */
#define TWINS(section, name)					\
static __always_inline int name(__u64 *context);		\
TWIN(section, name, 0)						\
TWIN(section, name, 1)

static struct upid *number_at(struct pid *pid, __u32 level)
{
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       level * bpf_core_type_size(struct upid);
}

/* The recorder runs this once, so that pids are those of its namespace. */
SEC("raw_tp")
int identify(void *context)
{
	struct task_struct *task = current();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *number;

	recorder.tgid = BPF_CORE_READ(task, tgid);
	recorder.level = BPF_CORE_READ(pid, level);
	number = number_at(pid, recorder.level);
	recorder.namespace = BPF_CORE_READ(number, ns);
	return 0;
}

static __u32 visible_pid(struct task_struct *leader)
{
	struct pid *pid = BPF_CORE_READ(leader, thread_pid);
	struct upid *number = number_at(pid, recorder.level);

	if (BPF_CORE_READ(pid, level) < recorder.level ||
	    BPF_CORE_READ(number, ns) != recorder.namespace)
		return 0;
	return BPF_CORE_READ(number, nr);
}

static struct process_key key_of(struct task_struct *task)
{
	return (struct process_key){
		BPF_CORE_READ(task, tgid), BPF_CORE_READ(task, group_leader, start_boottime)
	};
}

static struct process *known(struct task_struct *task)
{
	struct process_key key = key_of(task);

	return bpf_map_lookup_elem(&processes, &key);
}

/* It is not static, so that the verifier goes through it once for each program. */
__noinline int admit(__u64 address)
{
	struct task_struct *task = (void *)address;
	struct process_key key = key_of(task);
	struct process fresh = {};

	if (bpf_map_lookup_elem(&processes, &key))
		return 0;
	for (int depth = 0; depth < MAX_DEPTH && !fresh.is_descendant; depth++) {
		task = BPF_CORE_READ(task, real_parent);
		fresh.is_descendant = BPF_CORE_READ(task, tgid) == recorder.tgid;
	}
	return bpf_map_update_elem(&processes, &key, &fresh, BPF_NOEXIST);
}

static bool is_flooding(struct process *process)
{
	if (bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) < RING_BYTES / 2)
		process->burst = 0;
	return process->burst++ > BURST;
}

static __noinline void describe(struct record *to, struct task_struct *task,
				struct ib_device *device, struct process *process)
{
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);

	__builtin_memset(to, 0, sizeof(*to));
	to->header.boot_ns = bpf_ktime_get_boot_ns();
	if (device)
		bpf_core_read_str(to->header.device, sizeof(to->header.device), &device->name);
	if (process) {
		const struct cred *cred = BPF_CORE_READ(task, cred);

		to->header.is_descendant = process->is_descendant;
		to->header.start_ns = BPF_CORE_READ(leader, start_boottime);
		to->header.pid = visible_pid(leader);
		to->header.uid = READ_AS(__u32, cred, uid);
		bpf_core_read_str(to->header.name, sizeof(to->header.name), &leader->comm);
	}
}

/*
 * `task` and `device` may be NULL. A record that is returned must be sent.
 *
 * Linux 6.1's verifier forgets that a record is not NULL, and takes a second
 * test for a leak. What returns one is inline and its result is tested at once,
 * so that the compiler leaves one test.
 */
static __always_inline struct record *begin(enum kind kind, struct task_struct *task,
					    struct ib_device *device)
{
	struct process *process = NULL;
	struct record *to = NULL;

	if (task) {
		admit((__u64)task);
		process = known(task);
	}
	if (!process || kind == EXITED || !is_flooding(process))
		to = bpf_ringbuf_reserve(&records, sizeof(*to), 0);
	if (!to) {
		__sync_fetch_and_add(&recorder.losses.records, 1);
		return NULL;
	}
	if (process && kind == OPENED)
		process->has_opened = true;
	describe(to, task, device, process);
	to->header.kind = kind;
	return to;
}

static __always_inline int send(struct record *record)
{
	if (record)
		bpf_ringbuf_submit(record, 0);
	return 0;
}

static struct process_key own_key(void)
{
	struct task_struct *task;

	if (!HAS_TYPED_TASK)
		return key_of(current());
	task = bpf_get_current_task_btf();
	return (struct process_key){ task->tgid, task->group_leader->start_boottime };
}

/* Every call that works comes here. */
static __noinline void succeeded(enum call call, struct ib_device *device)
{
	struct process_key key = own_key();
	struct process *process = bpf_map_lookup_elem(&processes, &key);
	__u64 alike = 1 << REG_MR | 1 << REG_DMABUF_MR;
	struct record *to;

	if (!(alike & 1ULL << call))
		alike = 1ULL << call;
	if (!process || !(process->failed & alike))
		return;
	to = begin(RECOVERED, current(), device);
	if (!to)
		return;
	to->header.call = call;
	process->failed &= ~alike;
	send(to);
}

/* Returns a record if the call has failed. */
static __always_inline struct record *outcome(enum call call, struct ib_device *device, long error)
{
	struct process *process;
	struct record *to;

	if (!error) {
		succeeded(call, device);
		return NULL;
	}
	admit((__u64)current());
	process = known(current());
	if (process) {
		/* The charge has told of this one. */
		if (error == -EAGAIN && call != CHARGE && process->failed & 1 << CHARGE)
			return NULL;
		process->failed |= 1ULL << call;
	}
	to = begin(FAILED, current(), device);
	if (to) {
		to->header.call = call;
		to->header.error = -error;
	}
	return to;
}

/* Returns a record, with the command in it, however the call went. */
static __always_inline struct record *begin_modification(struct ib_uverbs_modify_qp *in,
							 struct ib_device *device, long error)
{
	enum call call = MODIFY_QP;
	struct record *to;

	if (in->attr_mask & IB_QP_STATE && in->qp_state <= 6)
		call = TO_STATE + in->qp_state;
	if (error) {
		to = outcome(call, device, error);
	} else {
		succeeded(call, device);
		to = begin(MODIFIED, current(), device);
	}
	if (to)
		to->modification.command = *in;
	return to;
}

static void put_pinning(struct pinning *to)
{
	struct task_struct *task = current();
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	const struct cred *cred = BPF_CORE_READ(task, cred);

	to->pinned_pages = READ_AS(__u64, mm, pinned_vm);
	to->memlock_bytes = BPF_CORE_READ(task, signal, rlim[RLIMIT_MEMLOCK].rlim_cur);
	to->capabilities = READ_AS(__u32, cred, cap_effective);
	to->user_namespace_level = BPF_CORE_READ(cred, user_ns, level);
}

/* The verifier lets no arithmetic be done on a pointer whose type it knows. */
static long returned(__u64 *slot)
{
	long value;

	bpf_probe_read_kernel(&value, sizeof(value), slot);
	return value;
}

static __u64 exit_code(struct task_struct *task)
{
	return BPF_CORE_READ(task, signal, group_exit_code) ?: BPF_CORE_READ(task, exit_code);
}

TWINS("tp_btf/sched_process_exit", exited)
int exited(__u64 *context)
{
	struct task_struct *task = current();
	struct signal_struct *signal = BPF_CORE_READ(task, signal);
	struct process *process = known(task);
	struct record *to;

	if (!process || process->has_exited || READ_AS(int, signal, live))
		return 0;
	process->has_exited = true;
	to = begin(EXITED, task, NULL);
	if (!to)
		return 0;
	to->departure.exit_code = exit_code(task);
	to->departure.parent_pid = visible_pid(BPF_CORE_READ(task, real_parent, group_leader));
	to->departure.is_oom_victim = !!BPF_CORE_READ(signal, oom_mm);
	to->departure.signalled = process->signalled;
	return send(to);
}

/* The arguments are the signal, its information, the task, a flag, and 0 if it was delivered. */
SEC("tp_btf/signal_generate")
int signalled(__u64 *context)
{
	struct task_struct *sender;
	struct process *process;
	__u32 signal = context[0];
	struct signalled *it;
	__u64 now;

	if (signal > 15 || !(ENDING_SIGNALS & 1 << signal) || (int)context[4])
		return 0;
	process = known((void *)returned(&context[2]));
	if (!process)
		return 0;
	it = &process->signalled;
	now = bpf_ktime_get_boot_ns();
	if (it->signal && now - it->boot_ns < SHUTDOWN_NS)
		return 0;
	*it = (struct signalled){ now, signal };
	if (returned(&context[1]) == SEND_SIG_PRIV)
		return 0;
	sender = BPF_CORE_READ(current(), group_leader);
	it->sender_pid = visible_pid(sender);
	bpf_core_read_str(it->sender_name, sizeof(it->sender_name), &sender->comm);
	return 0;
}

#endif
