// SPDX-License-Identifier: GPL-2.0 OR MIT

//! One card, and the order in which its parts get to work.

use crate::{
    bar::FIRST_UAR,
    counters::QueueCounters,
    cq::Cq,
    eq::Events,
    firmware::{caps, Firmware},
    key::Keys,
    memory::Memory,
    numbers::Numbered,
    packet::Packet,
    pages::Buffer,
    pci::{Config, BAR_SIZE},
    port::Port,
    qp::Qp,
    refusal::Answer,
    settings::Settings,
    srq::Srq,
    Time,
};
use std::{collections::BTreeSet, mem};

pub struct Card {
    pub config: Config,
    pub firmware: Firmware,
    pub hca: Hca,
    pub qps: Numbered<Qp>,
    /// The QP that takes the packets for QP 1.
    pub gsi: Option<u32>,
    /// When each QP next has something to do.
    agenda: BTreeSet<(Time, u32)>,
}

/// All of a card that its QPs use.
pub struct Hca {
    pub now: Time,
    pub memory: Memory,
    pub settings: Settings,
    pub port: Port,
    pub events: Events,
    pub keys: Keys,
    pub cqs: Numbered<Cq>,
    pub srqs: Numbered<Srq>,
    pub counters: QueueCounters,
    pub pds: Numbered<()>,
    pub xrcds: Numbered<()>,
    pub uars: Numbered<()>,
    /// DEVX's contexts, and the buffers that they have pinned.
    pub user_contexts: Numbered<()>,
    pub umems: Numbered<Buffer>,
}

impl Card {
    pub fn new(index: usize) -> Self {
        Self {
            config: Config::default(),
            firmware: Firmware::default(),
            hca: Hca {
                now: Time::ZERO,
                memory: Memory::default(),
                settings: Settings::default(),
                port: Port::new(index),
                events: Events::default(),
                keys: Keys::default(),
                // Each kind and each card starts elsewhere, so that no number is right by accident.
                cqs: Numbered::new(0x400, 1 << caps::LOG_OBJECTS),
                srqs: Numbered::new(0x80, 1 << caps::LOG_OBJECTS),
                counters: QueueCounters::default(),
                pds: Numbered::new(0x11, 1 << caps::LOG_OBJECTS),
                xrcds: Numbered::new(0x21, 1 << caps::LOG_OBJECTS),
                uars: Numbered::new(FIRST_UAR, (BAR_SIZE >> 12) as u32 - FIRST_UAR),
                user_contexts: Numbered::new(1, (1 << caps::LOG_USER_CONTEXTS) - 2),
                umems: Numbered::new(0x31, 1 << caps::LOG_OBJECTS),
            },
            qps: Numbered::new(0x100 + 0x800 * index as u32, 1 << caps::LOG_OBJECTS),
            gsi: None,
            agenda: BTreeSet::new(),
        }
    }

    /// Forgets all that the driver has made.
    pub fn reset(&mut self) {
        let old = mem::replace(self, Self::new(self.hca.port.index));
        self.config = old.config;
        self.firmware.served = old.firmware.served;
        self.hca.now = old.hca.now;
        self.hca.settings = old.hca.settings;
        self.hca.port = old.hca.port;
        self.hca.events.interrupts = old.hca.events.interrupts;
        self.use_memory(old.hca.memory);
    }

    pub fn use_memory(&mut self, memory: Memory) {
        self.hca.events.memory = memory.clone();
        self.hca.keys.memory = memory.clone();
        self.hca.memory = memory;
    }

    /// All work on a QP goes through here, which keeps the agenda.
    pub fn with_qp<T>(&mut self, qpn: u32, work: impl FnOnce(&mut Qp, &mut Hca) -> T) -> Answer<T> {
        let qp = self.qps.get_mut(qpn)?;
        let before = qp.due();
        let result = work(qp, &mut self.hca);
        if qp.due() != before {
            if let Some(time) = before {
                self.agenda.remove(&(time, qpn));
            }
            self.agenda.extend(qp.due().map(|time| (time, qpn)));
        }
        Ok(result)
    }

    pub fn receive(&mut self, packet: Packet) {
        if self.firmware.dead || !self.hca.port.accept(&packet) {
            return;
        }
        let qpn = self.gsi.filter(|_| packet.qpn == 1).unwrap_or(packet.qpn);
        // A packet for no QP is dropped without a word.
        let _ = self.with_qp(qpn, |qp, hca| qp.receive(packet, hca));
    }

    /// When [`Self::step`] next has something to do.
    pub fn due(&self) -> Option<Time> {
        let qp = self.agenda.first().map(|&(time, _)| time);
        qp.into_iter()
            .chain(self.firmware.due())
            .min()
            .filter(|_| !self.firmware.dead)
    }

    /// Does a bounded piece of the work that is due.
    pub fn step(&mut self) {
        if self.firmware.dead {
            return;
        }
        self.finish_commands();
        if let Some(&(_, qpn)) = self.agenda.first().filter(|first| first.0 <= self.hca.now) {
            let _ = self.with_qp(qpn, Qp::work);
        }
    }
}
