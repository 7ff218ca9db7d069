// SPDX-License-Identifier: GPL-2.0

//! Netlink requests, their attributes, and the messages that answer them.
//!
//! C header: [`include/net/netlink.h`](srctree/include/net/netlink.h)

mod attributes;
mod buffer;
mod dump;
mod request;
mod skb;
mod writer;

pub use attributes::{
    Attribute,
    Attributes, //
};
pub use dump::{
    Dump,
    DumpAdapter,
    Progress, //
};
pub use request::Request;
pub use skb::NetlinkSkBuff;
pub use writer::{
    Section,
    Writer, //
};
