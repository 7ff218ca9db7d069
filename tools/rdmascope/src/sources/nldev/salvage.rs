// SPDX-License-Identifier: GPL-2.0

//! The objects behind one whose query has ended the kernel's dump.
//!
//! No dump can be resumed, but an object can be asked for by its id, and ids lie close together.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use super::collector::Collector;
use super::entries::Entry;
use super::netlink::{Fields, Query};
use super::uapi::attr;
use crate::drivers;
use crate::model::{Device, Gap, ObjectKind, Topic};
use crate::text::plural;
use crate::{Error, Result};

/// After this many unused ids in a row, no more are tried.
const LONGEST_GAP: u32 = 4096;
/// Firmware that has died can take a minute to fail each query.
const PATIENCE: Duration = Duration::from_secs(10);
/// How many of the objects that cannot be queried are named.
const NAMED: usize = 4;

enum AtId<T> {
    Nothing,
    /// A QP or an rdma_cm id that has no port, and so cannot be asked for.
    Portless,
    Broken,
    Object(T),
}

impl Collector<'_> {
    /// Adds to `objects`, which a dump gave before it ended in `error`, and says what is left out.
    pub(super) fn salvage<T: Entry>(
        &mut self,
        device: &mut Device,
        ports: RangeInclusive<u32>,
        objects: &mut Vec<T>,
        error: &Error,
    ) -> Result<()> {
        let total = self.summary(device)?.get(T::KIND.name()).map(|it| it.used);
        let lacks_query = T::KIND == ObjectKind::Qp && drivers::quirks(device).lacks_query;
        let mut broken = Vec::new();
        let is_unsupported = matches!(error.errno(), Some(libc::EOPNOTSUPP | libc::ENOSYS));
        let dump_ports = T::KIND == ObjectKind::Qp && is_unsupported;
        let is_done = lacks_query || (dump_ports && self.by_port(device, ports.clone(), objects));
        if !is_done {
            broken = self.scan(device, ports, objects, total.unwrap_or(u64::MAX));
        }
        objects.sort_by_key(T::key);
        objects.dedup_by_key(|object| object.key());

        let missing = total.map(|total| total.saturating_sub(objects.len() as u64));
        if missing == Some(0) && broken.is_empty() {
            return Ok(());
        }
        // The kernel may have applied a filter to the dump, and it counts without one.
        let missing = missing.filter(|_| self.request.pid.or(self.request.pd).is_none());
        let kind = T::KIND.to_string();
        let count = missing.map_or(format!("some {kind}s"), |count| plural(count, &kind));
        let named = Vec::from_iter(broken.iter().take(NAMED).map(ToString::to_string));
        let cause = match (named.as_slice(), lacks_query) {
            (_, true) => "its driver cannot query a QP".into(),
            ([], _) => format!("the kernel's list ended early: {error}"),
            _ => format!("{kind} {} cannot be queried: {error}", named.join(", ")),
        };
        let message = format!("the list of {} lacks {count}: {cause}", device.name);
        self.gaps
            .insert(Gap::new(Topic::Objects, message, is_unsupported));
        device.unlisted.insert(T::KIND.name().into(), missing);
        Ok(())
    }

    /// Whether a dump of each port got through. Those pass over RSS QPs, which have no port and no query.
    fn by_port<T: Entry>(
        &mut self,
        device: &Device,
        mut ports: RangeInclusive<u32>,
        objects: &mut Vec<T>,
    ) -> bool {
        let mut found = Vec::new();
        let got_through = ports.all(|port| {
            let query = self
                .filtered::<T>(device, T::COMMAND)
                .u32(attr::PORT_INDEX, port);
            self.entries::<T>(&query, |fields| T::parse(fields).map(|it| found.push(it)))
                .is_ok()
        });
        if got_through {
            objects.append(&mut found);
        }
        got_through
    }

    /// Adds what it can find of `total` objects, and gives the ids of those that fail.
    fn scan<T: Entry>(
        &mut self,
        device: &Device,
        ports: RangeInclusive<u32>,
        objects: &mut Vec<T>,
        total: u64,
    ) -> Vec<u32> {
        let has_ports = matches!(T::KIND, ObjectKind::Qp | ObjectKind::Cm);
        let ports = match has_ports {
            true => Vec::from_iter(ports.map(Some)),
            false => vec![None],
        };
        let (mut broken, mut seen) = (Vec::new(), objects.len() as u64);
        let deadline = Instant::now() + PATIENCE;
        let mut last = objects.iter().map(T::id).max();
        // The kernel files QPs 0 and 1 under their port's number, after all others.
        let managing = ports.iter().flatten().filter(|_| T::KIND == ObjectKind::Qp);
        let mut managing = managing.flat_map(|port| [port << 24, (port << 24) | 1]);
        let mut following = last.map_or(0, |id| id.saturating_add(1))..u32::MAX;

        while seen < total && Instant::now() < deadline {
            let is_near = |&id: &u32| id - last.unwrap_or(0) <= LONGEST_GAP;
            let (id, is_ordinary) = match (managing.next(), &mut following) {
                (Some(id), _) => (id, false),
                (None, ids) => match ids.next().filter(is_near) {
                    Some(id) => (id, true),
                    None => break,
                },
            };
            match self.look_up::<T>(device, &ports, id) {
                AtId::Nothing => continue,
                AtId::Portless => {}
                AtId::Broken => broken.push(if is_ordinary { id } else { id & 1 }),
                AtId::Object(object) => objects.push(object),
            }
            seen += 1;
            last = last.max(is_ordinary.then_some(id));
        }
        broken
    }

    fn look_up<T: Entry>(&mut self, device: &Device, ports: &[Option<u32>], id: u32) -> AtId<T> {
        for &port in ports {
            let query = Query::new(T::COMMAND)
                .u32(attr::DEV_INDEX, device.index)
                .u32(attr::PORT_INDEX, port)
                .u32(T::ID, id);
            let mut found = AtId::Nothing;
            let asked = self.nldev.get(&query, |reply| {
                found = AtId::Object(T::parse(&Fields::parse(reply)?)?);
                Ok(())
            });
            self.probe.gather();
            match asked.map_err(|error| error.errno()) {
                Ok(()) | Err(Some(libc::ENOENT)) => return found,
                Err(Some(libc::EAGAIN)) => {}
                Err(_) => return AtId::Broken,
            }
        }
        AtId::Portless
    }
}
