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

mod counters;
mod description;
mod device;
mod handles;
#[path = "../layout.rs"]
mod layout;
mod objects;
#[path = "../protocol.rs"]
pub mod protocol;
mod registration;

#[cfg(CONFIG_KUNIT = "y")]
mod tests;

pub use counters::{
    CounterNames,
    Scope,
    Values, //
};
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
pub use registration::{
    PortEvent,
    Registration, //
};

use crate::netlink::Writer;
use core::net::Ipv6Addr;
use kernel::{
    error::VTABLE_DEFAULT_ERROR,
    prelude::*, //
};

/// The driver's data of an object that nldev reports.
pub enum Object<'a, T: Operations> {
    /// A completion queue.
    Cq(&'a T::Cq),
    /// A memory region.
    Mr(&'a T::Mr),
    /// A queue pair.
    Qp(&'a T::Qp),
    /// A shared receive queue.
    Srq(&'a T::Srq),
}

/// What a device does. Any thread may call these at any time, and each may sleep.
///
/// What a `create_*` method returns is stored with the object, and dropped when that is destroyed.
/// No method may drop an object or the registration, which would wait for the method.
#[vtable]
pub trait Operations: Send + Sync + Sized + 'static {
    /// The driver's data of a CQ.
    type Cq: Send + Sync;
    /// The driver's data of an MR.
    type Mr: Send + Sync;
    /// The driver's data of a QP.
    type Qp: Send + Sync;
    /// The driver's data of an SRQ.
    type Srq: Send + Sync;

    /// The state of a port. They are numbered from 1.
    fn query_port(&self, port: u32) -> Result<PortAttributes>;

    /// An entry of a port's GID table, or zeros. Only [`Link::InfiniBand`] and [`Link::Other`] ask.
    fn query_gid(&self, _port: u32, _index: usize) -> Result<Ipv6Addr> {
        Ok(Ipv6Addr::UNSPECIFIED)
    }

    /// Accepts a CQ.
    fn create_cq(&self, _entries: u32) -> Result<Self::Cq> {
        Err(EOPNOTSUPP)
    }

    /// Accepts an MR, and says what it covers.
    fn create_mr(&self) -> Result<(Region, Self::Mr)> {
        Err(EOPNOTSUPP)
    }

    /// Accepts a QP, and gives it a number of 24 bits.
    fn create_qp(&self) -> Result<(u32, Self::Qp)> {
        Err(EOPNOTSUPP)
    }

    /// Accepts an SRQ.
    fn create_srq(&self) -> Result<Self::Srq> {
        Err(EOPNOTSUPP)
    }

    /// The state of a QP.
    fn query_qp(&self, _qp: &Self::Qp) -> Result<QpAttributes> {
        build_error!(VTABLE_DEFAULT_ERROR)
    }

    /// Appends named attributes to an object's entry. After an error, nldev takes them back.
    fn fill_named(&self, _object: Object<'_, Self>, _out: &mut Writer) -> Result {
        build_error!(VTABLE_DEFAULT_ERROR)
    }

    /// Appends `RDMA_NLDEV_ATTR_RES_RAW` to an object's raw entry.
    fn fill_raw(&self, _object: Object<'_, Self>, _out: &mut Writer) -> Result {
        build_error!(VTABLE_DEFAULT_ERROR)
    }

    /// Gives the counters of `scope`, in the order of their names in the [`Description`].
    fn read_counters(&self, _scope: Scope, _values: Values<'_>) -> Result {
        build_error!(VTABLE_DEFAULT_ERROR)
    }

    /// From now on the QP counts into that [`Scope::Set`], or with `None` into its port.
    fn bind_counters(&self, _qp: &Self::Qp, _set: Option<u32>) {
        build_error!(VTABLE_DEFAULT_ERROR)
    }

    /// The set has lost its last QP, and has been read for the last time.
    fn release_counters(&self, _set: u32) {}
}
