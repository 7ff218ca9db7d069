// SPDX-License-Identifier: GPL-2.0

//! The data model, which is also the snapshot format.

mod device;
mod objects;
mod snapshot;
mod values;

pub use device::{Device, Gid, Port};
pub use objects::{CmId, Context, Cq, Mr, Object, Pd, Qp, Srq};
pub use rdmascope_internal::model::{
    Bytes, Cgroup, CgroupDevice, Charge, CmState, Netdev, ObjectKind as Kind, Owner, PhysState,
    PollContext, PortSpace, PortState, ProcessState, QpState, QpType, Ring, RingQueue, Sharer,
    SrqType,
};
pub use snapshot::{Host, Omission, Process, Sample, Snapshot, Topic};
pub use values::{DriverAttrs, DriverValue};
