// SPDX-License-Identifier: GPL-2.0

//! What a request asks for.

use crate::{
    netlink::{
        Attributes,
        Request, //
    },
    rdma::{
        nldev::{
            self,
            Attr, //
        },
        Device, //
    },
};
use kernel::prelude::*;

/// The attributes that every resource request may carry.
#[derive(Default)]
pub(crate) struct Query {
    device: Option<u32>,
    pub(crate) port: Option<u32>,
    pub(crate) driver_details: bool,
    /// Whether a dump reports a driver's error in the object's entry, and goes on.
    pub(crate) goes_on: bool,
    pub(crate) pid: Option<u32>,
    pub(crate) pd: Option<u32>,
}

impl Query {
    /// Accepts the requests that C accepts. Like C, it calls every fault `EINVAL`.
    pub(crate) fn of(request: &Request<'_>) -> Result<Self> {
        nldev::validate(request).map_err(|_| EINVAL)?;
        Self::parse(request.attributes())
    }

    /// Of an attribute that is repeated, the last counts.
    pub(crate) fn parse(attributes: Attributes<'_>) -> Result<Self> {
        let mut query = Self::default();
        for attribute in attributes {
            match Attr::from_raw(attribute.kind) {
                Some(Attr::DevIndex) => query.device = Some(attribute.u32()?),
                Some(Attr::PortIndex) => query.port = Some(attribute.u32()?),
                Some(Attr::DriverDetails) => query.driver_details = attribute.u8()? != 0,
                Some(Attr::DriverS32) => query.goes_on = attribute.u32()? != 0,
                Some(Attr::Pid) => query.pid = Some(attribute.u32()?),
                Some(Attr::Pdn) => query.pd = Some(attribute.u32()?),
                _ => {}
            }
        }
        Ok(query)
    }

    /// The device asked about, which must have the port asked about.
    #[inline]
    pub(crate) fn device(&self, request: &Request<'_>) -> Result<Device> {
        let Some(index) = self.device else {
            return Err(request.fail(EINVAL, c"The request names no device"));
        };
        let Some(device) = nldev::device(request, index) else {
            return Err(request.fail(EINVAL, c"There is no such device"));
        };
        if self.port.is_some_and(|port| !device.has_port(port)) {
            return Err(request.fail(EINVAL, c"The device has no such port"));
        }
        Ok(device)
    }
}
