// SPDX-License-Identifier: GPL-2.0

//! The raw records of objects that have been listed.

use super::entries::Entry;
use super::netlink::{Fields, Query};
use super::uapi::{attr, cmd};
use super::{host, Collector};
use crate::drivers::rxe::{self, Rxe};
use crate::drivers::Driver;
use crate::model::{Bytes, Device, ObjectKind, Topic};
use crate::Result;

impl Collector<'_> {
    pub(super) fn records(&mut self, device: &mut Device) -> Result<()> {
        let mut qps = std::mem::take(&mut device.qps);
        self.raw(device, cmd::RES_QP_GET_RAW, &mut qps, |qp| {
            (&mut qp.raw, qp.port)
        })?;
        device.qps = qps;
        let mut cqs = std::mem::take(&mut device.cqs);
        self.raw(device, cmd::RES_CQ_GET_RAW, &mut cqs, |cq| {
            (&mut cq.raw, None)
        })?;
        device.cqs = cqs;
        let mut srqs = std::mem::take(&mut device.srqs);
        self.raw(device, cmd::RES_SRQ_GET_RAW, &mut srqs, |srq| {
            (&mut srq.raw, None)
        })?;
        device.srqs = srqs;
        let mut mrs = std::mem::take(&mut device.mrs);
        self.raw(device, cmd::RES_MR_GET_RAW, &mut mrs, |mr| {
            (&mut mr.raw, None)
        })?;
        device.mrs = mrs;
        Ok(())
    }

    /// Gives `objects`, which are in order, their raw records if those are wanted and to be had.
    ///
    /// `slot` returns the place for an object's record, and the port that a request for it needs.
    fn raw<T: Entry>(
        &mut self,
        device: &Device,
        command: u16,
        objects: &mut [T],
        slot: fn(&mut T) -> (&mut Option<Bytes>, Option<u32>),
    ) -> Result<()> {
        if objects.is_empty() || !self.request.raw.contains(&T::KIND) {
            return Ok(());
        }
        let record = |fields: &Fields<'_>| fields.get(attr::RES_RAW).map(|raw| raw.value.into());
        let result = if self.served_by_module(T::KIND) {
            let query = self.filtered::<T>(device, command);
            self.entries::<T>(&query, |fields| {
                let id = fields.required(T::ID)?.u32()?;
                let port = fields.u32(attr::PORT_INDEX)?.filter(|_| id <= 1);
                let key = (id, port.unwrap_or(0));
                if let Ok(index) = objects.binary_search_by_key(&key, T::key) {
                    *slot(&mut objects[index]).0 = record(fields);
                }
                Ok(())
            })
        } else {
            // C's raw entries do not say which object they describe, so ask for each by its id.
            objects.iter_mut().try_for_each(|object| {
                let id = object.id();
                let (raw, port) = slot(object);
                if T::KIND == ObjectKind::Qp && port.is_none() {
                    return Ok(());
                }
                let query = Query::new(command)
                    .u32(attr::DEV_INDEX, device.index)
                    .u32(attr::PORT_INDEX, port)
                    .u32(T::ID, id);
                let got = self.nldev.get(&query, |reply| {
                    *raw = record(&Fields::parse(reply)?);
                    Ok(())
                });
                match got {
                    // It was destroyed, or moved to another port, since it was listed.
                    Err(error) if matches!(error.errno(), Some(libc::ENOENT | libc::EAGAIN)) => {
                        Ok(())
                    }
                    other => other,
                }
            })
        };
        let Err(error) = result else { return Ok(()) };
        if self.has_gone(device)? {
            return Err(error);
        }
        let name = &device.name;
        let message = match error.errno() {
            Some(libc::EPERM) => {
                format!("raw records are left out: they need CAP_NET_ADMIN; {}", host::how_to_get_privilege())
            }
            Some(libc::EINVAL) if Rxe.drives(device) && self.host.lacks_module(rxe::MODULE) => format!(
                "raw records of {name} are left out: rxe has none without the module {}, which this kernel lacks",
                rxe::MODULE
            ),
            Some(libc::EINVAL) if Rxe.drives(device) => format!(
                "raw records of {name} are left out: rxe has none without the module {}; load it",
                rxe::MODULE
            ),
            Some(libc::EINVAL) => {
                format!("raw records of {name} are left out where its driver has none")
            }
            _ => format!("raw records of {name}'s {}s are left out: {error}", T::KIND),
        };
        self.omit(Topic::Raw, message);
        Ok(())
    }
}
