// SPDX-License-Identifier: GPL-2.0

//! Queue pairs.

use super::{Pd, Srq, Tracked};
use crate::bindings::{self, read_once};
use kernel::{error::to_result, prelude::*};

tracked! {
    /// A queue pair.
    Qp, ib_qp, rdma_restrack_type_RDMA_RESTRACK_QP
}
hooked!(Qp, fill_res_qp_entry, fill_res_qp_entry_raw);

/// An `enum ib_qp_type`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct QpType(pub bindings::ib_qp_type);

impl QpType {
    /// Reliable connected.
    pub const RC: Self = Self(bindings::ib_qp_type_IB_QPT_RC);
    /// Unreliable connected.
    pub const UC: Self = Self(bindings::ib_qp_type_IB_QPT_UC);
    /// The sending end of an extended reliable connection.
    pub const XRC_INI: Self = Self(bindings::ib_qp_type_IB_QPT_XRC_INI);
    /// The receiving end of an extended reliable connection.
    pub const XRC_TGT: Self = Self(bindings::ib_qp_type_IB_QPT_XRC_TGT);
    /// One of a driver's own.
    pub const DRIVER: Self = Self(bindings::ib_qp_type_IB_QPT_DRIVER);

    /// The number that user space knows. The types that are reserved for drivers have none, and
    /// their low byte would pass for a standard type, so they count as [`Self::DRIVER`].
    #[inline]
    pub fn public(self) -> u8 {
        u8::try_from(self.0).unwrap_or(Self::DRIVER.0 as u8)
    }
}

/// What only the driver knows about a QP.
pub struct QpAttributes {
    /// The peer's QP number.
    pub remote_number: u32,
    /// The receive queue's packet sequence number.
    pub rq_psn: u32,
    /// The send queue's packet sequence number.
    pub sq_psn: u32,
    /// An `enum ib_mig_state`.
    pub path_migration_state: u8,
    /// An `enum ib_qp_state`.
    pub state: u8,
}

impl Qp {
    /// The QP number. Unlike the id, it does not tell the ports' management QPs apart.
    #[inline]
    pub fn number(&self) -> u32 {
        // SAFETY: The QP is valid, and its number is fixed.
        unsafe { (*self.as_raw()).qp_num }
    }

    /// The type.
    #[inline]
    pub fn kind(&self) -> QpType {
        // SAFETY: The QP is valid, and its type is fixed.
        QpType(unsafe { (*self.as_raw()).qp_type })
    }

    /// The port, once the QP has been given one.
    #[inline]
    pub fn port(&self) -> Option<u32> {
        // SAFETY: The QP is valid. Modifying it changes the value.
        let port = unsafe { read_once!((*self.as_raw()).port) };
        (port != 0).then_some(port)
    }

    /// The id of a user QP's PD. An XRC target has none.
    #[inline]
    pub fn pd(&self) -> Option<u32> {
        if !self.is_user() {
            return None;
        }
        // SAFETY: The QP is valid, and keeps the PD that it was created on.
        unsafe { Pd::id_at((*self.as_raw()).pd) }
    }

    /// The id of the SRQ that the QP receives from.
    #[inline]
    pub fn srq(&self) -> Option<u32> {
        // SAFETY: The QP is valid, and keeps the SRQ that it was created on.
        unsafe {
            let srq = (*self.as_raw()).srq;
            (!srq.is_null()).then(|| Srq::from_raw(srq).id())
        }
    }

    /// Asks the driver. May sleep. What the driver has no value for is zero.
    pub fn query(&self) -> Result<QpAttributes> {
        let mut attr = bindings::ib_qp_attr::default();
        let mut init_attr = bindings::ib_qp_init_attr::default();
        // SAFETY: The QP is valid, and both structures are writable.
        to_result(unsafe { bindings::ib_query_qp(self.as_raw(), &mut attr, 0, &mut init_attr) })?;
        Ok(QpAttributes {
            remote_number: attr.dest_qp_num,
            rq_psn: attr.rq_psn,
            sq_psn: attr.sq_psn,
            path_migration_state: attr.path_mig_state as u8,
            state: attr.qp_state as u8,
        })
    }
}
