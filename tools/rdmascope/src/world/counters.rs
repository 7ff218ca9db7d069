// SPDX-License-Identifier: GPL-2.0

//! What a port has counted, for all its QPs together.

use crate::model::{
    is_named, DeviceView, Port, PortEvent, COUNTER_MAXIMA, MEMBER_SEPARATOR, STANDARD_COUNTERS,
};

#[derive(Clone, Copy)]
pub struct Count<'a> {
    /// The driver's name for it.
    pub name: &'a str,
    /// Its value, which may be months old.
    pub total: u64,
    /// How much of that came between the samples.
    pub growth: u64,
}

fn counters(port: &Port) -> impl Iterator<Item = (&String, &u64)> {
    port.counters.iter().chain(&port.netdev_counters)
}

/// Of the counters of `event` that both samples have, the one that grew most, or else the highest.
pub fn of<'a>(device: &DeviceView<'a>, port: u32, event: PortEvent) -> Option<Count<'a>> {
    let before = device.before.as_ref()?.device.port(port)?;
    let known = device.quirks.counters.iter().chain(STANDARD_COUNTERS);
    let patterns = Vec::from_iter(known.filter(|it| it.0 == event).map(|it| it.1));
    let now = device.now.device.port(port)?;
    let is_wanted = |name: &str| {
        let own = name.rsplit(MEMBER_SEPARATOR).next().unwrap_or(name);
        patterns.iter().any(|pattern| is_named(pattern, own))
    };
    let netdev = |port: &'a Port| port.netdev.as_ref().map(|it| &it.name);
    let is_comparable =
        |name: &str| netdev(before) == netdev(now) || name.contains(MEMBER_SEPARATOR);
    counters(now)
        .filter(|(name, _)| is_wanted(name))
        .filter_map(|(name, &total)| {
            let old = before.counters.get(name).or(before
                .netdev_counters
                .get(name)
                .filter(|_| is_comparable(name)))?;
            let growth = total.saturating_sub(*old);
            Some(Count {
                name,
                total,
                growth,
            })
        })
        .max_by_key(|count| (count.growth, count.total))
}

/// The counter that [`of`] gives, if it grew by `least` or more.
pub fn grown<'a>(
    device: &DeviceView<'a>,
    port: u32,
    event: PortEvent,
    least: u64,
) -> Option<Count<'a>> {
    of(device, port, event).filter(|count| count.growth >= least)
}

/// The counters of `port` that can grow no more.
pub fn saturated(port: &Port) -> impl Iterator<Item = &'static str> + '_ {
    let is_full = |&&(name, most): &&(&str, u64)| port.counters.get(name) == Some(&most);
    let narrow = COUNTER_MAXIMA.iter().filter(|_| port.lid.is_some());
    narrow.filter(is_full).map(|it| it.0)
}

/// The packets that the busier direction of a port carried between the samples.
pub fn packets(device: &DeviceView, port: u32) -> Option<u64> {
    let growth = |event| Some(of(device, port, event)?.growth);
    growth(PortEvent::PacketSent).max(growth(PortEvent::PacketReceived))
}

/// Whether `count` grew by 1% or more of the port's packets, or those are not counted.
pub fn is_frequent(device: &DeviceView, port: u32, count: &Count) -> bool {
    packets(device, port).is_none_or(|packets| count.growth >= packets / 100)
}

/// `count` over the time between the samples. Rounded up, so that only nothing at all is 0.
pub fn per_second(device: &DeviceView, count: u64) -> Option<u64> {
    let seconds = device.interval().as_secs_f64();
    (seconds > 0.0).then(|| (count as f64 / seconds).ceil() as u64)
}
