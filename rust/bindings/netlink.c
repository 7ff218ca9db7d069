// SPDX-License-Identifier: GPL-2.0
/* What rust/netlink uses. Included by each module that has it. */

#include <linux/netlink.h>
#include <net/netlink.h>

struct nlmsghdr *rust_helper_nlmsg_put(struct sk_buff *skb, u32 portid, u32 seq, int type,
				       int payload, int flags)
{
	return nlmsg_put(skb, portid, seq, type, payload, flags);
}

u32 rust_helper_netlink_sender_portid(const struct sk_buff *skb)
{
	return NETLINK_CB(skb).portid;
}

/* Copied, because the message is read after the module may have been unloaded. */
void rust_helper_netlink_set_error_message(struct netlink_ext_ack *extack, const char *message)
{
	NL_SET_ERR_MSG_FMT(extack, "%s", message);
}
