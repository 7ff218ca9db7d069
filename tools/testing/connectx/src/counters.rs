// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The port's counters, and the sets that QPs count into.

use crate::{
    field::{Field, Fields},
    ifc::{
        ib_port_cntrs_grp_data_layout as errors, query_q_counter_out as set,
        query_vport_counter_out as traffic, traffic_counter,
    },
    numbers::Numbered,
    packet::Packet,
};

pub const SETS: u32 = 255;

fn named(fields: &[(&str, Field)], name: &str) -> Option<Field> {
    fields
        .iter()
        .find(|field| field.0 == name)
        .map(|field| field.1)
}

/// Each is kept as the answer to the query that reads it.
pub struct PortCounters {
    pub errors: [u8; errors::SIZE_IN_BYTES],
    pub traffic: [u8; traffic::SIZE_IN_BYTES],
}

impl Default for PortCounters {
    fn default() -> Self {
        Self {
            errors: [0; errors::SIZE_IN_BYTES],
            traffic: [0; traffic::SIZE_IN_BYTES],
        }
    }
}

impl PortCounters {
    /// InfiniBand's error counters stay at their maximum.
    pub fn add(&mut self, counter: Field, step: u32) {
        let sum = self.errors.wide(counter) + u64::from(step);
        self.errors.set(counter, sum.min(counter.max()));
    }

    pub fn add_by_name(&mut self, name: &str, step: u32) -> bool {
        named(errors::BY_NAME, name)
            .map(|counter| self.add(counter, step))
            .is_some()
    }

    pub fn count(&mut self, direction: Field, packet: &Packet) {
        for (counter, step) in [
            (traffic_counter::PACKETS, 1),
            (traffic_counter::OCTETS, packet.size()),
        ] {
            let counter = direction.then(counter);
            let sum = self.traffic.wide(counter).wrapping_add(step as u64);
            self.traffic.set(counter, sum);
        }
    }
}

pub struct QueueCounters(pub Numbered<[u8; set::SIZE_IN_BYTES]>);

impl Default for QueueCounters {
    fn default() -> Self {
        Self(Numbered::new(1, SETS))
    }
}

fn add(set: &mut [u8], counter: Field, step: u32) {
    set.set(counter, set.number(counter).wrapping_add(step));
}

impl QueueCounters {
    pub fn count(&mut self, set: u32, counter: Field) {
        if let Ok(set) = self.0.get_mut(set) {
            add(set, counter, 1);
        }
    }

    /// Adds to the first set, which the driver makes for the port.
    pub fn add_by_name(&mut self, name: &str, step: u32) -> bool {
        let counter =
            named(set::BY_NAME, name).filter(|field| field.start() > set::SYNDROME.start());
        counter
            .zip(self.0.all_mut().next())
            .map(|(counter, set)| add(set, counter, step))
            .is_some()
    }
}
