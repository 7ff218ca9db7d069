// SPDX-License-Identifier: GPL-2.0
/* What rust/rdma uses. Included by each module that has it. */

#include <linux/pid_namespace.h>
#include <net/sock.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>
#include <rdma/rdma_netlink.h>

/* Private to the core: a CM id's state, and a CQ's user object. */
#include "cma_priv.h"
#include "uverbs.h"

#include "layout.h"

#include "netlink.c"

RUST_SIZE(atomic_t, atomic_t);
RUST_FIELD(list_head, next);
RUST_FIELD(netlink_callback, data);
RUST_FIELD(netlink_callback, extack);
RUST_FIELD(netlink_callback, nlh);
RUST_FIELD(netlink_callback, skb);
RUST_SIZE(nlattr, struct nlattr);
RUST_FIELD(nlattr, nla_len);
RUST_FIELD(nlattr, nla_type);
RUST_SIZE(nlmsghdr, struct nlmsghdr);
RUST_FIELD(nlmsghdr, nlmsg_flags);
RUST_FIELD(nlmsghdr, nlmsg_len);
RUST_FIELD(nlmsghdr, nlmsg_seq);
RUST_FIELD(nlmsghdr, nlmsg_type);
RUST_SIZE(sk_buff, struct sk_buff);
RUST_FIELD(sk_buff, data);
RUST_FIELD(sk_buff, end);
RUST_FIELD(sk_buff, len);
RUST_FIELD(sk_buff, tail);

/* These are weak because several modules may be built in, each with a copy. */

bool __weak rust_helper_rdma_is_port_valid(const struct ib_device *device, u32 port)
{
	return rdma_is_port_valid(device, port);
}

int __weak rust_helper_rdma_nl_reply(const struct sk_buff *request, struct sk_buff *reply)
{
	return rdma_nl_unicast(sock_net(request->sk), reply, NETLINK_CB(request).portid);
}

bool __weak rust_helper_task_process_exited(struct task_struct *task)
{
	return !task_tgid_nr_ns(task, &init_pid_ns);
}
