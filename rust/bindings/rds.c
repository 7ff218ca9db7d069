// SPDX-License-Identifier: GPL-2.0
/* What rds_mr_info sees of the kernel. It needs no wrappers. */

#include "rds.h"

#include "layout.h"

RUST_SIZE(atomic64_t, atomic64_t);
RUST_SIZE(hlist_head, struct hlist_head);
RUST_SIZE(in6_addr, struct in6_addr);
RUST_FIELD(pid, tasks);
RUST_FIELD(sockaddr_in6, sin6_addr);
RUST_FIELD(sockaddr_in6, sin6_port);
