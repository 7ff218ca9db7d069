// SPDX-License-Identifier: GPL-2.0

//! One device, on or off, and what each line does to it.
//!
//! A line is applied to a copy, which replaces the original only if all of it was good.

use crate::{
    card::{
        Card,
        Commands, //
    },
    device,
    driver::{
        Description,
        Link,
        Registration,
        Scope, //
    },
    line,
    objects::{
        Kind,
        Objects, //
    },
    port::Port, //
};
use kernel::{
    prelude::*,
    str::CString,
    sync::Arc, //
};

pub(crate) struct Simulator {
    name: CString,
    description: Description,
    card: Arc<Card>,
    /// `Some` while the device is on.
    objects: Option<Objects>,
}

impl Simulator {
    pub(crate) fn new(name: &CStr, card: Arc<Card>) -> Result<Self> {
        Description::check_name(name)?;
        Ok(Self {
            name: name.try_into()?,
            description: Description::default(),
            card,
            objects: None,
        })
    }

    pub(crate) fn is_on(&self) -> bool {
        self.objects.is_some()
    }

    pub(crate) fn set_power(&mut self, on: bool) -> Result {
        if !on {
            self.objects = None;
            self.card.state.lock().counters = Default::default();
        } else if !self.is_on() {
            let mut netdevs = KVec::new();
            for port in &self.card.state.lock().ports {
                if !self.has_room_for_gids(port) {
                    return Err(EINVAL);
                }
                netdevs.push(port.netdev.clone(), GFP_KERNEL)?;
            }
            let (description, card) = (self.description.clone(), self.card.clone());
            let device = Registration::new(&self.name, description, netdevs, card)?;
            self.card.state.lock().commands = Commands::default();
            self.objects = Some(Objects::new(device));
        }
        Ok(())
    }

    /// On other links the core never asks the card for its GIDs.
    fn has_room_for_gids(&self, port: &Port) -> bool {
        let room = match self.description.link {
            Link::InfiniBand | Link::Other => self.description.gid_table_len,
            Link::Roce | Link::Iwarp => 0,
        };
        port.gids().len() <= room.into()
    }

    pub(crate) fn set_device(&mut self, text: &str) -> Result {
        if self.is_on() {
            return Err(EBUSY);
        }
        let (mut description, mut ports) = (self.description.clone(), None);
        line::each(text, |key, value| {
            if key != "ports" {
                return device::set(&mut description, key, value);
            }
            ports = Some(line::number(value)?).filter(|n| (1..=Description::MAX_PORTS).contains(n));
            ports.map(drop).ok_or(EINVAL)
        })?;
        if let Some(ports) = ports {
            self.card
                .state
                .lock()
                .ports
                .resize(ports, Port::default(), GFP_KERNEL)?;
        }
        self.description = description;
        Ok(())
    }

    pub(crate) fn set_port(&mut self, text: &str) -> Result {
        let (number, settings) = line::split(text);
        let number = line::number(number)?;
        let before = self.card.state.lock().port(number)?.clone();
        let mut port = before.clone();
        line::each(settings, |key, value| {
            if key == "netdev" && self.is_on() {
                return Err(EBUSY);
            }
            port.set(key, value)?;
            (key != "gids" || self.has_room_for_gids(&port))
                .then_some(())
                .ok_or(EINVAL)
        })?;

        let mut events = port.events(&before);
        *self.card.state.lock().port(number)? = port.clone();
        match &self.objects {
            Some(objects) => events.try_for_each(|event| objects.device.announce(number, event)),
            None => Ok(()),
        }
    }

    pub(crate) fn set_object(&mut self, kind: Kind, text: &str) -> Result {
        self.objects
            .as_mut()
            .ok_or(ENODEV)?
            .write(&self.card, kind, text)
    }

    pub(crate) fn latest(&self, kind: Kind) -> Option<u32> {
        self.objects.as_ref()?.latest(kind)
    }

    pub(crate) fn set_counters(&mut self, text: &str) -> Result {
        let objects = self.objects.as_ref().ok_or(ENODEV)?;
        let mut state = self.card.state.lock();
        let (whose, settings) = line::split(text);
        let scope = match whose.split_once('=') {
            None if whose == "device" => Scope::Device,
            Some(("port", number)) => Scope::Port(line::number(number)?),
            Some(("qp", label)) => {
                let qp = objects.qp(line::number(label)?)?;
                state.scope_of(qp.data(), qp.port())
            }
            _ => return Err(EINVAL),
        };
        if let Scope::Port(number) = scope {
            state.port(number)?;
        }
        let names = match scope {
            Scope::Device => &self.description.device_counters,
            Scope::Port(_) | Scope::Set(_) => &self.description.port_counters,
        };
        let names = names.as_ref().ok_or(EINVAL)?;

        let mut values = KVec::new();
        values.extend_from_slice(
            state.counters.get(&scope).map_or(&[], |old| old),
            GFP_KERNEL,
        )?;
        values.resize(names.count(), 0, GFP_KERNEL)?;
        line::each(settings, |name, value| {
            let counter = names.position(name).and_then(|index| values.get_mut(index));
            *counter.ok_or(EINVAL)? = line::number(value)?;
            Ok(())
        })?;
        state
            .counters
            .try_create_and_insert(scope, values, GFP_KERNEL)?;
        Ok(())
    }
}
