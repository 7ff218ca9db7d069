// SPDX-License-Identifier: GPL-2.0

//! Links that fail, are congested, or run below their speed. A count that does not grow is let pass.

use crate::analysis::why::symptom::{Answer, Symptom};
use crate::analysis::why::Subject;
use crate::model::{DeviceView, Pcie, PortEvent};
use crate::world::counters::per_second;
use crate::world::counters::{self, Count};

/// Any busy fabric has a few marks, pauses and discards. This many a second is more than a few.
const OFTEN: u64 = 100;

/// An answer for each kind of event that the port counts.
pub fn check_port<'a>(device: &'a DeviceView<'a>, port: u32) -> impl Iterator<Item = Answer<'a>> {
    let events = [
        PortEvent::LinkDown,
        PortEvent::LinkError,
        PortEvent::Congestion,
        PortEvent::Starved,
        PortEvent::Discard,
        PortEvent::Paused,
    ];
    events.into_iter().filter_map(move |event| {
        let count = counters::of(device, port, event)?;
        let often = per_second(device, count.growth) >= Some(OFTEN) && count.growth > 2;
        let sent = || Some(counters::of(device, port, PortEvent::WordSent)?.growth);
        let matters = match event {
            PortEvent::LinkDown | PortEvent::LinkError => count.growth > 0,
            PortEvent::Paused => often,
            // A tick is about as long as a word takes to send.
            PortEvent::Starved => often && sent().is_some_and(|words| count.growth > words / 10),
            _ => often && counters::is_frequent(device, port, &count),
        };
        let subject = Subject::port(device, port);
        Some(Ok(matters.then_some(Symptom::OnLink(subject, event, count))))
    })
}

pub fn check_pcie<'a>(device: &'a DeviceView<'a>) -> impl Iterator<Item = Answer<'a>> {
    let listed = device.now.device;
    let link = listed.pcie.as_ref().map(|pcie| {
        let below = |now: Option<u32>, most| now.is_some() && now < most;
        // A card that nothing is plugged into may save power.
        let is_wanted = listed.ports.iter().any(|port| port.is_active());
        let slow =
            is_wanted && (below(pcie.width, pcie.max_width) || below(pcie.speed, pcie.max_speed));
        [
            slow.then_some(Symptom::PcieBelowMaximum(device, pcie)),
            new_errors(device, pcie).map(|count| Symptom::PcieErrors(device, count)),
        ]
    });
    link.into_iter().flatten().map(Ok)
}

/// The gravest class of error that has had any between the samples.
fn new_errors<'a>(device: &DeviceView, pcie: &Pcie) -> Option<Count<'a>> {
    let before = device.before.as_ref()?.device.pcie.as_ref()?;
    ["fatal", "nonfatal", "correctable"]
        .into_iter()
        .find_map(|name| {
            let total = *pcie.errors.get(name)?;
            let growth = total.saturating_sub(*before.errors.get(name)?);
            (growth > 0).then_some(Count {
                name,
                total,
                growth,
            })
        })
}
