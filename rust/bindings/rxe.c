// SPDX-License-Identifier: GPL-2.0
/* The bindings and C wrappers of rdma_rxe_info. */

#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/mount.h>
#include <linux/poll.h>

#include "rdma.c"

#include "rxe.h"
#include "rxe_info.h"
#include "rxe_queue.h"

RUST_FIELD(file, private_data);
RUST_FIELD(file_operations, open);
RUST_FIELD(file_operations, owner);
RUST_FIELD(file_operations, read);
RUST_FIELD(file_operations, release);
RUST_FIELD(file_operations, write);
RUST_SIZE(file_operations, const struct file_operations);
RUST_FIELD(sk_buff_head, qlen);
RUST_FIELD(wait_queue_entry, entry);
RUST_FIELD(wait_queue_head, head);
RUST_FIELD(wait_queue_head, lock);

/* Rust's offset_of!() cannot see into the unions that bindgen makes. */
static const size_t __maybe_unused
	RUST_OFFSET_ud_ah_num = offsetof(struct rxe_send_wqe, wr.wr.ud.ah_num),
	RUST_OFFSET_ud_dgid = offsetof(struct rxe_send_wqe, wr.wr.ud.av.grh.dgid),
	RUST_OFFSET_ud_sgid_index = offsetof(struct rxe_send_wqe, wr.wr.ud.av.grh.sgid_index);

#ifdef CONFIG_RDMA_RXE_HISTORY
struct rxe_process {
	struct pid *pid;
	u64 start_ns;
	u32 uid;
	char comm[TASK_COMM_LEN];
};

/*
 * Describes the process of @thread, and takes a reference to its pid. If it has
 * been reaped there is no pid, and the rest is the thread's own.
 */
void rust_helper_rxe_get_process(struct task_struct *thread, struct rxe_process *process)
{
	struct task_struct *leader;

	guard(rcu)();
	process->pid = get_task_pid(thread, PIDTYPE_TGID);
	leader = pid_task(process->pid, PIDTYPE_TGID) ?: thread;
	process->start_ns = leader->start_boottime;
	process->uid = from_kuid_munged(&init_user_ns, task_uid(leader));
	get_task_comm(process->comm, leader);
}
#endif

bool rust_helper_this_module_is_coming(void)
{
	return __is_defined(MODULE) && module_is_coming(THIS_MODULE);
}

#if IS_BUILTIN(CONFIG_KUNIT) && IS_ENABLED(CONFIG_DEBUG_FS)
/* For the tests, which cannot count on debugfs being mounted. */
struct file *rust_helper_debugfs_open(const char *name)
{
	struct file_system_type *type = get_fs_type("debugfs");
	struct vfsmount *mount;
	struct file *file;

	if (!type)
		return ERR_PTR(-ENODEV);
	mount = vfs_kern_mount(type, 0, type->name, NULL);
	module_put(type->owner);
	if (IS_ERR(mount))
		return ERR_CAST(mount);
	file = file_open_root_mnt(mount, name, O_RDONLY, 0);
	mntput(mount);
	return file;
}
#endif

bool rust_helper_rxe_timer_pending(const struct timer_list *timer)
{
	return timer_pending(timer);
}

u64 rust_helper_rxe_qp_count(const struct rxe_qp *qp, enum rxe_qp_counter index)
{
	return atomic64_read(&qp->counters[index]);
}

/* How poll() and select() are woken. The function is static, so it is found by using it. */
static wait_queue_func_t poll_wake_function;

static int find_poll_wake_function(void)
{
	static const struct file_operations nothing = { .owner = THIS_MODULE };
	struct file *file = anon_inode_getfile(KBUILD_MODNAME, &nothing, NULL, O_RDONLY);
	DECLARE_WAIT_QUEUE_HEAD_ONSTACK(head);
	struct poll_wqueues table;

	if (IS_ERR(file))
		return PTR_ERR(file);

	poll_initwait(&table);
	poll_wait(file, &head, &table.pt);
	poll_wake_function = list_first_entry(&head.head, struct wait_queue_entry, entry)->func;
	poll_freewait(&table);
	__fput_sync(file);
	return 0;
}

/* Whether @entry is that of a thread in read(), poll() or select(). */
bool rust_helper_rxe_is_sleeper(const struct wait_queue_entry *entry)
{
	return entry->func == autoremove_wake_function || entry->func == poll_wake_function;
}

int rust_helper_rxe_av_sgid(struct rxe_av *av, union ib_gid *gid)
{
	return rdma_ip2gid((struct sockaddr *)&av->sgid_addr, gid);
}

bool rust_helper_is_odp_mr(struct rxe_mr *mr)
{
	return is_odp_mr(mr);
}

u32 rust_helper_netdev_mtu(const struct net_device *dev)
{
	return READ_ONCE(dev->mtu);
}

void rust_helper_dev_put(struct net_device *dev)
{
	dev_put(dev);
}

void rust_helper_rxe_copy_shared(u8 *to, const u8 *from, size_t length)
{
	memcpy(to, from, length);
}

/*
 * "modprobe -r" also removes the unused modules that a module is linked against,
 * and rdma_rxe counts as unused even while it has devices. So its functions are
 * looked up at run time. A registered provider keeps it loaded.
 */
int rust_helper_rxe_add_provider(const struct rxe_info_provider *provider)
{
	typeof(&rxe_info_register) add;
	int err;

	err = find_poll_wake_function();
	if (err)
		return err;
	add = symbol_request(rxe_info_register);
	if (!add)
		return -ENODEV;
	err = add(provider);
	if (err)
		symbol_put(rxe_info_register);
	return err;
}

void rust_helper_rxe_remove_provider(const struct rxe_info_provider *provider)
{
	typeof(&rxe_info_unregister) remove = symbol_get(rxe_info_unregister);

	remove(provider);
	symbol_put(rxe_info_unregister);
	symbol_put(rxe_info_register);
}

struct ib_device *rust_helper_rxe_current_device(u32 index)
{
	typeof(&rxe_info_get_device) get;
	struct ib_device *device;

	/* An exiting task closes its files after it has left its namespaces. */
	if (!current->nsproxy)
		return NULL;
	get = symbol_get(rxe_info_get_device);
	if (!get)
		return NULL;
	device = get(current->nsproxy->net_ns, index);
	symbol_put(rxe_info_get_device);
	return device;
}
