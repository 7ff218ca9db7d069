// SPDX-License-Identifier: GPL-2.0

//! Queue pairs.

use super::{
    CounterKey,
    Pd,
    Srq,
    Tracked, //
};
use crate::bindings::{
    self,
    c_enum,
    read_once, //
};
use kernel::{
    error::to_result,
    prelude::*, //
};

tracked! {
    /// A queue pair.
    Qp, ib_qp, rdma_restrack_type_RDMA_RESTRACK_QP
}
hooked!(Qp, fill_res_qp_entry, fill_res_qp_entry_raw);

c_enum! {
    /// The type of a QP, `IB_QPT_*`.
    pub enum QpType: u32 = ib_qp_type_IB_QPT_ {
        Smi = SMI,
        Gsi = GSI,
        Rc = RC,
        Uc = UC,
        Ud = UD,
        RawPacket = RAW_PACKET,
        XrcInitiator = XRC_INI,
        XrcTarget = XRC_TGT,
        Driver = DRIVER,
        _ => Other,
    }
}

impl QpType {
    /// The number that user space knows.
    ///
    /// # Examples
    ///
    /// The types that are reserved for drivers have none, and their low byte would pass for a
    /// standard type, so they count as [`Self::Driver`]:
    ///
    /// ```
    /// use crate::rdma::QpType;
    ///
    /// assert_eq!(QpType::Rc.public(), 2);
    /// assert_eq!(QpType::from_raw(0x1002).public(), QpType::Driver.public());
    /// # Ok::<(), Error>(())
    /// ```
    #[inline]
    pub fn public(self) -> u8 {
        u8::try_from(u32::from(self)).unwrap_or(bindings::ib_qp_type_IB_QPT_DRIVER as u8)
    }
}

c_enum! {
    /// The state of a QP, `IB_QPS_*`.
    pub enum QpState: u32 = ib_qp_state_IB_QPS_ {
        Reset = RESET,
        Init = INIT,
        ReadyToReceive = RTR,
        ReadyToSend = RTS,
        SendQueueDrained = SQD,
        SendQueueError = SQE,
        Error = ERR,
        _ => Other,
    }
}

c_enum! {
    /// Whether a QP can move to its alternate path, `IB_MIG_*`.
    pub enum MigrationState: u32 = ib_mig_state_IB_MIG_ {
        Migrated = MIGRATED,
        Rearm = REARM,
        Armed = ARMED,
        _ => Other,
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
    /// The state of path migration.
    pub migration_state: MigrationState,
    /// The state.
    pub state: QpState,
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
        QpType::from_raw(unsafe { (*self.as_raw()).qp_type })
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
        // SAFETY: The QP is valid, and its SRQ is fixed.
        let srq = unsafe { (*self.as_raw()).srq };
        // SAFETY: The QP keeps the SRQ that it was created on.
        (!srq.is_null()).then(|| unsafe { Srq::from_raw(srq) }.id())
    }

    /// The set of counters that the QP is bound to. Nothing keeps that from going at any moment.
    #[inline]
    pub fn counter(&self) -> Option<CounterKey> {
        // SAFETY: The QP is valid, and the pointer is not followed.
        let counter = unsafe { read_once!((*self.as_raw()).counter) };
        (!counter.is_null()).then(|| CounterKey(counter.addr()))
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
            migration_state: MigrationState::from_raw(attr.path_mig_state),
            state: QpState::from_raw(attr.qp_state),
        })
    }
}
