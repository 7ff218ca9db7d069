// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The cards, and the switch between them.

use crate::{card::Card, packet::Packet, Time};
use std::collections::VecDeque;

pub const NAMES: [&str; 2] = ["mlx5_0", "mlx5_1"];

pub struct Fabric {
    pub(crate) cards: [Card; 2],
    in_flight: VecDeque<Packet>,
}

impl Default for Fabric {
    fn default() -> Self {
        Self {
            cards: [0, 1].map(Card::new),
            in_flight: VecDeque::new(),
        }
    }
}

impl Fabric {
    pub fn set_time(&mut self, now: Time) {
        for card in &mut self.cards {
            card.hca.now = now;
        }
    }

    /// Does a bounded share of the work that is due, and tells when there is more.
    pub fn run(&mut self) -> Option<Time> {
        const STEPS: usize = 16;
        for _ in 0..STEPS {
            for index in 0..self.cards.len() {
                self.cards[index].step();
                self.deliver();
            }
            if self.due().is_none_or(|due| due > self.cards[0].hca.now) {
                break;
            }
        }
        self.due()
    }

    fn due(&self) -> Option<Time> {
        self.cards.iter().filter_map(Card::due).min()
    }

    /// A request causes only responses and a response causes no packet, so this ends.
    fn deliver(&mut self) {
        loop {
            for card in &mut self.cards {
                self.in_flight.append(&mut card.hca.port.outgoing);
            }
            let Some(packet) = self.in_flight.pop_front() else {
                return;
            };
            let mut cards = self.cards.iter_mut();
            if let Some(card) = cards.find(|card| card.hca.port.lid() == packet.route.dlid) {
                card.receive(packet);
            }
        }
    }
}
