// SPDX-License-Identifier: GPL-2.0

//! The raw records of objects that have been listed.

use super::collector::Collector;
use super::entries::Entry;
use super::netlink::{Fields, Query};
use super::uapi::{attr, cmd};
use crate::drivers::rxe::{self, Rxe};
use crate::drivers::{self, Driver};
use crate::model::{Bytes, Device, ObjectKind, Topic};
use crate::sources::host;
use crate::{Error, Result};

/// Gives the place for an object's record, and the port that a request for it needs.
type Slot<T> = fn(&mut T) -> (&mut Option<Bytes>, Option<u32>);

/// After this many failures in a row, the device is taken to have no more to give.
const MOST_FAILURES: u32 = 8;

fn record(fields: &Fields<'_>) -> Option<Bytes> {
    fields.get(attr::RES_RAW).map(|raw| raw.value.into())
}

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
    fn raw<T: Entry>(
        &mut self,
        device: &Device,
        command: u16,
        objects: &mut [T],
        slot: Slot<T>,
    ) -> Result<()> {
        let request = self.request;
        let is_decoded = drivers::of(device).reads_records(T::KIND, request.basis);
        let wanted =
            request.raw.contains(&T::KIND) || (is_decoded && request.facts.contains(&T::KIND));
        if objects.is_empty() || !wanted {
            return Ok(());
        }
        // A dump repeats the record that does not fit its message, which on a card is a command.
        let is_cheap = Rxe.drives(device) || request.raw.contains(&T::KIND);
        let dumped = (is_cheap && self.served_by_module()).then(|| {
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
        });
        // A dump also ends at the first record that fails.
        let result = match dumped {
            Some(Ok(())) => Ok(()),
            Some(Err(error)) if matches!(error.errno(), Some(libc::EPERM | libc::EINVAL)) => {
                Err(error)
            }
            _ => self.each_by_id(device, command, objects, slot),
        };
        let Err(error) = result else { return Ok(()) };
        if self.has_gone(device) {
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
        self.gaps.add(Topic::Raw, message);
        Ok(())
    }

    /// C's dumps do not say which object a record describes. Gives the last error, if there was one.
    fn each_by_id<T: Entry>(
        &mut self,
        device: &Device,
        command: u16,
        objects: &mut [T],
        slot: Slot<T>,
    ) -> Result<()> {
        let (mut result, mut failures) = (Ok(()), 0);
        for object in objects {
            let (id, managed) = object.key();
            let (raw, port) = slot(object);
            if T::KIND == ObjectKind::Qp && port.is_none() {
                continue;
            }
            let mut ask = |id| {
                let query = Query::new(command)
                    .u32(attr::DEV_INDEX, device.index)
                    .u32(attr::PORT_INDEX, port)
                    .u32(T::ID, id);
                self.nldev.get(&query, |reply| {
                    *raw = record(&Fields::parse(reply)?);
                    Ok(())
                })
            };
            // The kernel files the SMI and GSI QPs under their port's number.
            let asked = ask(id).or_else(|error| match error.errno() {
                Some(libc::ENOENT) if managed != 0 => ask((managed << 24) | id),
                _ => Err(error),
            });
            match asked.as_ref().map_err(Error::errno) {
                // It was destroyed, or moved to another port, since it was listed.
                Ok(()) | Err(Some(libc::ENOENT | libc::EAGAIN)) => failures = 0,
                Err(Some(libc::EPERM | libc::ETIMEDOUT)) => return asked,
                Err(_) if failures == MOST_FAILURES => return asked,
                Err(_) => (result, failures) = (asked, failures + 1),
            }
        }
        result
    }
}
