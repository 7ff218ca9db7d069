// SPDX-License-Identifier: GPL-2.0

//! The driver's side of the RDMA core: a device that can be inspected, but moves no data.
//!
//! A driver implements [`Operations`] and keeps a [`Registration`]. The device lacks the verbs that
//! kernel clients need, so the core offers it to none of them, and user space can open a context
//! on it but make nothing there. Its objects are those that are made with [`Pd`], [`Cq`], [`Mr`],
//! [`Srq`] and [`Qp`].
//!
//! Nothing here needs the rest of `rdma`, or a patch, so a driver includes this directory alone.
//!
//! C header: [`include/rdma/ib_verbs.h`](srctree/include/rdma/ib_verbs.h)
//!
//! # Examples
//!
//! A device with one port, whose CQs remember their size:
//!
//! ```
//! use crate::driver::{Cq, Description, Operations, PortAttributes, Registration};
//! use kernel::sync::Arc;
//!
//! struct Card;
//!
//! #[vtable]
//! impl Operations for Card {
//!     type Cq = u32;
//!     type Mr = ();
//!     type Qp = ();
//!     type Srq = ();
//!
//!     fn query_port(&self, _port: u32) -> Result<PortAttributes> {
//!         Ok(PortAttributes::default())
//!     }
//!
//!     fn create_cq(&self, entries: u32) -> Result<u32> {
//!         Ok(entries)
//!     }
//! }
//!
//! let (card, ports) = (Arc::new(Card, GFP_KERNEL)?, kernel::kvec![None]?);
//! let device = Registration::new(c"doctest", Description::default(), ports, card)?;
//! let cq = Cq::new(&device, 64)?;
//! assert_eq!(*cq.data(), 64);
//!
//! // The CQ keeps the device registered.
//! drop(device);
//! assert!(!cq.is_used());
//! # Ok::<(), Error>(())
//! ```

mod context;
mod counters;
mod description;
mod device;
mod handles;
#[path = "../layout.rs"]
mod layout;
mod names;
mod objects;
mod operations;
#[path = "../protocol.rs"]
pub mod protocol;
mod registration;

#[cfg(CONFIG_KUNIT = "y")]
mod tests;

pub use description::{
    Description,
    Kinds,
    Link,
    Mtu,
    PortAttributes,
    QpAttributes,
    Region, //
};
pub use handles::{
    Cq,
    Mr,
    Pd,
    Qp,
    QpQueues,
    Srq,
    SrqType, //
};
pub use names::CounterNames;
pub use operations::{
    Object,
    Operations,
    Scope,
    Values, //
};
pub use registration::{
    PortEvent,
    Registration, //
};
