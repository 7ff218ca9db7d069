// SPDX-License-Identifier: GPL-2.0

//! The kernel crate's structures that `socket` looks into.

use crate::bindings::{
    self,
    same_layout, //
};

same_layout!(atomic64_t);
same_layout!(hlist_head);
same_layout!(in6_addr);
same_layout!(pid { tasks });
same_layout!(sockaddr_in6 {
    sin6_addr,
    sin6_port
});
