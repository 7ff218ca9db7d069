// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The lines of text with which a test makes a card misbehave.

use crate::{
    card::Card,
    fabric::{Fabric, NAMES},
    firmware,
    port::Link,
    settings::{Misbehaviour, Settings},
    Time,
};
use std::{fmt::Debug, ops::RangeInclusive, str::FromStr};

const ORDERS: &str = "link up|down, manager on|off, loss SHARE, width 1|4, lanes N, \
    count COUNTER N, zero, fail COMMAND, delay COMMAND MILLISECONDS, firmware dead, \
    contexts fresh|stale, dumps on|off, mend, commands";

fn number<T: FromStr + PartialOrd + Debug>(
    word: &str,
    range: RangeInclusive<T>,
) -> Result<T, String> {
    let number = word.parse().ok().filter(|number| range.contains(number));
    number.ok_or(format!(
        "{word:?} is not a number from {:?} to {:?}",
        range.start(),
        range.end()
    ))
}

fn command(word: &str) -> Result<&'static str, String> {
    firmware::names()
        .find(|&name| name == word)
        .ok_or(format!("{word:?} is no command or register"))
}

impl Fabric {
    /// Obeys a line such as `mlx5_0 link down`, and gives the answer.
    pub fn control(&mut self, line: &str) -> Result<String, String> {
        let mut words = line.split_whitespace();
        let name = words.next().unwrap_or_default();
        let index = NAMES.iter().position(|&card| card == name);
        let index = index.ok_or(format!(
            "the cards are {}, not {name:?}",
            NAMES.join(" and ")
        ))?;
        self.cards[index].obey(&words.collect::<Vec<_>>())
    }
}

impl Card {
    fn obey(&mut self, words: &[&str]) -> Result<String, String> {
        let hca = &mut self.hca;
        let (settings, mut link) = (&mut hca.settings, hca.port.link);
        match *words {
            ["link", state @ ("up" | "down")] => link.up = state == "up",
            ["manager", state @ ("on" | "off")] => link.managed = state == "on",
            ["loss", share] => link.loss = number(share, 0.0..=1.0)?,
            ["width", width @ ("1" | "4")] => link.narrow = width == "1",
            ["lanes", lanes] => settings.lanes = number(lanes, 1..=16)?,
            ["count", name, step] => {
                let step = number(step, 0..=u32::MAX)?;
                let known = hca.port.counters.add_by_name(name, step)
                    || hca.counters.add_by_name(name, step);
                known
                    .then_some(())
                    .ok_or(format!("{name:?} is no counter"))?;
            }
            ["zero"] => {
                hca.port.counters = Default::default();
                hca.counters.0.all_mut().for_each(|set| set.fill(0));
            }
            ["fail", name] => _ = settings.commands.insert(command(name)?, Misbehaviour::Fail),
            ["delay", name, time] => {
                let time = Time::from_millis(number(time, 0..=3_600_000)?);
                settings
                    .commands
                    .insert(command(name)?, Misbehaviour::Delay(time));
            }
            ["firmware", "dead"] => self.firmware.dead = true,
            ["contexts", age @ ("fresh" | "stale")] => settings.stale = age == "stale",
            ["dumps", state @ ("on" | "off")] => settings.dumps = state == "on",
            ["mend"] => (*settings, link) = (Settings::default(), Link::default()),
            ["commands"] => {
                let counts = self
                    .firmware
                    .served
                    .iter()
                    .map(|(name, count)| format!("{name}={count}"));
                return Ok(counts.collect::<Vec<_>>().join(" "));
            }
            _ => return Err(format!("{:?} is none of: {ORDERS}", words.join(" "))),
        }
        hca.port.change(link, &mut hca.events);
        Ok(String::new())
    }
}
