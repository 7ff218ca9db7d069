// SPDX-License-Identifier: GPL-2.0

//! Finding an rxe device, and its objects, by number.

use super::{
    Qp,
    Srq, //
};
use crate::{
    bindings,
    rdma, //
};
use kernel::prelude::*;

/// The tracker files the GSI QP, number 1, under its port too.
const GSI_ID: u32 = 1 << 24 | 1;

/// A reference to a device.
///
/// # Invariants
///
/// rxe drives it.
pub(crate) struct RxeDevice(rdma::Device);

impl RxeDevice {
    /// The device with that index, if the caller's network namespace can see it.
    pub(crate) fn by_index(index: u32) -> Result<Self> {
        // SAFETY: The result is null or comes with a reference.
        let device = unsafe { rdma::Device::from_raw(bindings::rxe_current_device(index)) };
        // INVARIANT: rxe looks only among its own devices.
        device.map(Self).ok_or(ENODEV)
    }

    pub(crate) fn with_qp<R>(&self, qpn: u32, work: impl FnOnce(Qp<'_>) -> Result<R>) -> Result<R> {
        let qp = self
            .0
            .get::<rdma::Qp>(if qpn == 1 { GSI_ID } else { qpn })?;
        // SAFETY: By the invariant the QP is rxe's.
        work(unsafe { Qp::new(&qp) })
    }

    pub(crate) fn with_srq<R>(
        &self,
        srqn: u32,
        work: impl FnOnce(Srq<'_>) -> Result<R>,
    ) -> Result<R> {
        let srq = self.0.get::<rdma::Srq>(srqn)?;
        // SAFETY: By the invariant the SRQ is rxe's.
        work(unsafe { Srq::new(&srq) })
    }
}
