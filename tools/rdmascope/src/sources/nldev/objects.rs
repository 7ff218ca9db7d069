// SPDX-License-Identifier: GPL-2.0

//! The dumps that list a device's objects.

use std::collections::HashSet;
use std::io;
use std::ops::RangeInclusive;

use super::collector::Collector;
use super::entries::Entry;
use super::netlink::{Fields, Query};
use super::uapi::{attr, cmd};
use crate::drivers::rxe::{self, Rxe};
use crate::drivers::{self, Driver};
use crate::model::{Context, Device, Gap, Host, ObjectKind, Owner, Pd, Topic};
use crate::sources::{host, kernel_users::is_made_for_another};
use crate::Result;

/// How many messages in a row may be empty before a dump from C is taken to be endless.
const EMPTY_MESSAGES: u32 = 3;

type Ports = RangeInclusive<u32>;

impl Collector<'_> {
    pub(super) fn objects(&mut self, device: &mut Device, ports: Ports) -> Result<()> {
        self.attach_probe(device);
        device.contexts = self.list(device, &ports, |_, _| Ok(()))?;
        device.pds = self.pds(device, &ports)?;
        device.qps = self.list(device, &ports, |_, _| Ok(()))?;
        device.cqs = self.list(device, &ports, |_, _| Ok(()))?;
        device.mrs = self.list(device, &ports, |_, _| Ok(()))?;
        device.srqs = self.list(device, &ports, |_, _| Ok(()))?;
        device.cm_ids = self.list(device, &ports, |_, _| Ok(()))?;
        device.normalize();
        self.records(device)?;
        self.probe
            .add_to(device)
            .into_iter()
            .for_each(|gap| self.gaps.insert(gap));
        self.note_gaps(device);
        Ok(())
    }

    /// Attaches the probe until the end of this sample, if it would tell more of `device`.
    fn attach_probe(&mut self, device: &Device) {
        let queues = [ObjectKind::Qp, ObjectKind::Cq, ObjectKind::Srq];
        let is_of_use = self.request.probe
            && queues.iter().any(|it| self.request.kinds.contains(it))
            && !drivers::quirks(device).lacks_query
            && !drivers::of(device).names_addresses(self.host);
        if let Some(gap) = is_of_use
            .then(|| self.probe.attach(self.host, self.rings))
            .flatten()
        {
            self.gaps.insert(gap);
        }
    }

    /// Whether `rdma_nldev_rs`, and not C, answers the dumps.
    pub(super) fn served_by_module(&self) -> bool {
        self.host.has_module(Host::NLDEV_MODULE)
    }

    /// Whether the kernel filters `T`s by pid. An older module leaves CM ids to C.
    fn filters_by_pid<T: Entry>(&mut self, device: &Device) -> bool {
        if !self.served_by_module() || T::KIND != ObjectKind::Cm {
            return self.served_by_module();
        }
        let of_nobody = Query::new(T::COMMAND)
            .u32(attr::DEV_INDEX, device.index)
            .u32(attr::RES_PID, u32::MAX);
        let mut is_empty = true;
        let listed = self.entries::<T>(&of_nobody, |_| {
            is_empty = false;
            Ok(())
        });
        listed.is_ok() && is_empty
    }

    /// A dump of `T`s, with the filters that the kernel may apply for us.
    pub(super) fn filtered<T: Entry>(&self, device: &Device, command: u16) -> Query {
        let in_pd = !matches!(T::KIND, ObjectKind::Cq | ObjectKind::Cm);
        Query::new(command)
            .with_private_qps()
            .u32(attr::DEV_INDEX, device.index)
            .u32(attr::RES_PID, self.request.pid)
            .u32(attr::RES_PDN, self.request.pd.filter(|_| in_pd))
    }

    pub(super) fn entries<T: Entry>(
        &mut self,
        query: &Query,
        mut each: impl FnMut(&Fields<'_>) -> Result<()>,
    ) -> Result<()> {
        // C answers an entry that no message can hold with empty messages, for ever.
        let may_not_end = !self.served_by_module();
        let mut empty = 0;
        self.nldev.dump(query, |message| {
            empty += 1;
            self.probe.gather();
            for entry in Fields::parse(message)?.table(T::TABLE) {
                empty = 0;
                each(&Fields::parse(entry?)?)?;
            }
            if may_not_end && empty == EMPTY_MESSAGES {
                return Err(io::Error::from_raw_os_error(libc::EMSGSIZE).into());
            }
            Ok(())
        })
    }

    /// The objects of kind `T`, if they are wanted. `inspect` sees each beside its entry.
    fn list<T: Entry>(
        &mut self,
        device: &mut Device,
        ports: &Ports,
        mut inspect: impl FnMut(&T, &Fields<'_>) -> Result<()>,
    ) -> Result<Vec<T>> {
        let mut objects = Vec::new();
        // The probe finds CQs and SRQs through their QPs.
        let is_for_probe = T::KIND == ObjectKind::Qp && self.probe.is_attached();
        // A QP of the kernel's has its real owner only in its rdma_cm id.
        let is_for_owners =
            T::KIND == ObjectKind::Cm && device.qps.iter().any(|it| is_made_for_another(&it.owner));
        if !self.request.kinds.contains(&T::KIND) && !is_for_probe && !is_for_owners {
            return Ok(objects);
        }
        let query = self.filtered::<T>(device, T::COMMAND);
        let listed = self.entries::<T>(&query, |fields| {
            let object = T::parse(fields)?;
            inspect(&object, fields)?;
            objects.push(object);
            Ok(())
        });
        match listed {
            Ok(()) => {}
            Err(error) if error.errno().is_none() || self.has_gone(device) => {
                return Err(error.context(format!("cannot list {}s", T::KIND)))
            }
            Err(error) => match (error.errno(), T::KIND) {
                (Some(libc::EINVAL), ObjectKind::Ctx | ObjectKind::Srq) if objects.is_empty() => {
                    let message =
                        format!("{}s are left out: they need Linux 5.14 or later", T::KIND);
                    self.gaps.insert(Gap::new(Topic::Objects, message, true));
                    device.unlisted.insert(T::KIND.name().into(), None);
                }
                (Some(libc::EMSGSIZE), kind) if !self.served_by_module() => {
                    let message = format!(
                        "some {kind}s are left out: the kernel cannot get past one of them; {}",
                        self.host.advice(Host::NLDEV_MODULE, "to list them all")
                    );
                    let permanent = self.host.lacks_module(Host::NLDEV_MODULE);
                    self.gaps
                        .insert(Gap::new(Topic::Objects, message, permanent));
                    device.unlisted.insert(kind.name().into(), None);
                }
                _ => self.salvage(device, ports.clone(), &mut objects, &error)?,
            },
        }
        self.explain_absent_owners(device, &mut objects);
        Ok(objects)
    }

    /// The PDs, each with all its sharers even if they did not fit its entry.
    fn pds(&mut self, device: &mut Device, ports: &Ports) -> Result<Vec<Pd>> {
        let mut cut = Vec::new();
        let mut pds = self.list(device, ports, |pd: &Pd, fields| {
            cut.extend(fields.get(attr::RES_SUMMARY_ENTRY_CURR).map(|_| pd.id));
            Ok(())
        })?;
        for pd in pds.iter_mut().filter(|pd| cut.contains(&pd.id)) {
            let query = Query::new(cmd::RES_CTX_GET)
                .u32(attr::DEV_INDEX, device.index)
                .u32(attr::RES_PDN, pd.id);
            pd.sharers.clear();
            self.entries::<Context>(&query, |fields| {
                pd.sharers.push(Context::parse(fields)?.into());
                Ok(())
            })?;
        }
        // A shared PD's owner is its oldest context's, so the contexts decide for both.
        let sharers = || pds.iter().flat_map(|pd| &pd.sharers);
        if sharers().any(|sharer| sharer.owner == Owner::Unknown) {
            let verdict = self.absence::<Context>(device);
            for pd in &mut pds {
                for sharer in pd.sharers.iter_mut().filter(|s| s.owner == Owner::Unknown) {
                    sharer.owner = verdict((sharer.context, 0));
                    if pd.context == Some(sharer.context) && pd.owner.pid().is_none() {
                        pd.owner = sharer.owner.clone();
                    }
                }
            }
        }
        Ok(pds)
    }

    fn explain_absent_owners<T: Entry>(&mut self, device: &Device, objects: &mut [T]) {
        let absent = |object: &T| *object.owner() == Owner::Unknown;
        if objects.iter().any(absent) {
            let verdict = self.absence::<T>(device);
            for object in objects.iter_mut().filter(|object| absent(object)) {
                *object.owner_mut() = verdict(object.key());
            }
        }
    }

    /// Says, given its key, why the kernel gave no pid for an object of kind `T`.
    fn absence<T: Entry>(&mut self, device: &Device) -> impl Fn((u32, u32)) -> Owner {
        let mut exited = HashSet::new();
        let otherwise = if host::sees_every_process(self.host) {
            if !self.host.has_module(Host::NLDEV_MODULE) {
                let message = format!(
                    "\"exited\" may be only the thread that made the object; {}",
                    self.host
                        .advice(Host::NLDEV_MODULE, "to be told its process")
                );
                self.gaps.add(Topic::Owners, message);
            }
            Owner::Exited
        } else if self.filters_by_pid::<T>(device) {
            // Pid 0 selects the objects whose owner has exited, wherever it lived.
            let query = Query::new(T::COMMAND)
                .with_private_qps()
                .u32(attr::DEV_INDEX, device.index)
                .u32(attr::RES_PID, 0);
            let listed = self.entries::<T>(&query, |fields| {
                exited.insert(T::parse(fields)?.key());
                Ok(())
            });
            listed.map_or(Owner::Unknown, |()| Owner::Outside)
        } else {
            self.gaps.add(
                Topic::Owners,
                "an \"unknown\" owner has exited or is outside this pid namespace; \
                 run in the host's pid namespace to see which",
            );
            Owner::Unknown
        };
        move |key| match exited.contains(&key) {
            true => Owner::Exited,
            false => otherwise.clone(),
        }
    }

    /// Says what privilege or a module would add to this device's lists.
    fn note_gaps(&mut self, device: &Device) {
        if !self.host.privileged && (!device.mrs.is_empty() || !device.pds.is_empty()) {
            let remedy = host::how_to_get_privilege();
            self.gaps.add(
                Topic::Keys,
                format!("keys are left out: they need CAP_NET_ADMIN; {remedy}"),
            );
        }
        if !device.pds.is_empty() && !self.host.has_module(Host::NLDEV_MODULE) {
            let message = format!(
                "only one context of a shared PD is shown; {}",
                self.host.advice(Host::NLDEV_MODULE, "to see them all")
            );
            self.gaps.add(Topic::Sharers, message);
        }
        if Rxe.drives(device) && !self.host.has_module(rxe::MODULE) {
            let is_probed = device.qps.iter().any(|qp| qp.probed.is_some());
            let message = format!(
                "{}ring memory and on-demand paging are unknown on rxe; {}",
                if is_probed { "" } else { "queue depths, " },
                self.host.advice(rxe::MODULE, "to see them")
            );
            self.gaps.add(Topic::Details, message);
        }
    }
}
