// SPDX-License-Identifier: GPL-2.0

//! The kernel crate's structures that `rdma` and `netlink` look into.

use crate::bindings::{
    self,
    same_layout, //
};

same_layout!(atomic_t);
same_layout!(list_head { next });
same_layout!(netlink_callback {
    data,
    extack,
    nlh,
    skb
});
same_layout!(nlattr);
same_layout!(nlattr { nla_len, nla_type });
same_layout!(nlmsghdr);
same_layout!(nlmsghdr {
    nlmsg_flags,
    nlmsg_len,
    nlmsg_seq,
    nlmsg_type
});
same_layout!(sk_buff);
same_layout!(sk_buff {
    data,
    end,
    len,
    tail
});
