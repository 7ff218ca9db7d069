// SPDX-License-Identifier: GPL-2.0

//! Links that fail, are congested, or run below their speed. Old counts are let pass.

use super::base::*;
use crate::model::*;
use crate::text::{span, time};
use crate::world::counters::{self, per_second, Count};
use crate::world::timeline::{Connection, Outage, Site};

family! {
    "fabric": examine, explain;

    /// A port's link went down between the samples or during a recording, or its netdev lost its
    /// carrier. It is a finding if a recorded QP on it then failed.
    LINK_FLAPPED = Warning("link-flapped", "lost their link", needs: &[LINKS]);

    /// A port's count of damaged symbols or frames, or of link recoveries, grew between the
    /// samples. InfiniBand's are narrow, and one that has reached its maximum shows nothing until
    /// it is cleared.
    LINK_ERRORS = Warning("link-errors", "gather errors on their link", needs: &[LINKS]);

    /// A hundred times a second or more, and for 1% or more of its packets, a port had a congestion
    /// mark or notice, or discarded a frame. Or it waited for credit for a tenth or more as many
    /// ticks as it sent words. A fabric can work well so, which makes it only likely.
    CONGESTION = Warning("congestion", "are congested", needs: &[LINKS]);

    /// The far end of a port's link sent it a hundred or more pause frames a second. They may be
    /// for a priority that RDMA does not use, so it is only likely.
    PAUSED = Warning("pfc-pauses", "are being paused", needs: &[LINKS]);

    /// AER counted errors on a card's PCIe link between the samples.
    PCIE_ERRORS = Warning("pcie-errors", "gather errors on their PCIe link", needs: &[LINKS]);

    /// A card with an active port has fewer PCIe lanes, or slower ones, than it can use. The slot
    /// may allow no more.
    PCIE_SLOW = Warning("pcie-slow", "have a PCIe link below their maximum", needs: &[LINKS]);
}

const LINKS: Check = Check::own("links");
/// Any busy fabric has a few marks, pauses and discards. This many a second is more than a few.
const OFTEN: u64 = 100;
/// A QP that fails later than this after its link is back has failed for another reason.
const AFTERMATH_NS: u64 = 30_000_000_000;
const CABLE: &str = "clean, reseat or swap the cable and its optics, and look at the switch's port";

fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    match part {
        Part::Device(device) => check_pcie(cx, device),
        Part::Port(device, port) => {
            use PortEvent::*;
            let port = Entity::port(device, port.number);
            for event in [LinkDown, LinkError, Congestion, Starved, Discard, Paused] {
                cx.check(LINKS, port, check_counter(port, event));
            }
        }
        Part::Timeline => {
            for (site, outages) in cx.timeline.ports.flaps(cx.timeline.since_ns) {
                report_flaps(cx, site, &outages);
            }
        }
        Part::Connections(all) => {
            let cut_off = all.iter().filter_map(|it| cut_off(cx, it));
            cut_off.for_each(|seen| cx.revise(seen));
        }
        _ => {}
    }
}

fn explain<'a>(_: &Inquiry<'a>, question: Question<'_, 'a>) -> Option<Observation<'a>> {
    match question {
        Question::Lost(site, outage) if outage.gid.is_none() => Some(flapped(site, outage)),
        _ => None,
    }
}

/// Nothing, unless `port` counts this kind of event.
fn check_counter(port: Entity, event: PortEvent) -> Option<Answer> {
    let device = port.device;
    let count = counters::of(device, port.id, event)?;
    let often = per_second(device, count.growth) >= Some(OFTEN) && count.growth > 2;
    let sent = || Some(counters::of(device, port.id, PortEvent::WordSent)?.growth);
    let matters = match event {
        PortEvent::LinkDown | PortEvent::LinkError => count.growth > 0,
        PortEvent::Paused => often,
        // A tick is about as long as a word takes to send.
        PortEvent::Starved => often && sent().is_some_and(|words| count.growth > words / 10),
        _ => often && counters::is_frequent(device, port.id, &count),
    };
    Some(Ok(matters.then(|| on_link(port, event, count))))
}

fn on_link<'a>(port: Entity<'a>, event: PortEvent, count: Count<'a>) -> Observation<'a> {
    const HOTSPOT: &str = "look for many senders to one receiver, a slow link on the way, and the \
        switches' ECN and PFC settings";

    let (cause, predicate, remedy) = match event {
        PortEvent::LinkDown => (&LINK_FLAPPED, "lost its link", CABLE),
        PortEvent::LinkError => (&LINK_ERRORS, "gathers errors on its link", CABLE),
        PortEvent::Paused => (
            &PAUSED,
            "is being paused by the far end of its link",
            HOTSPOT,
        ),
        _ => (&CONGESTION, "is congested", HOTSPOT),
    };
    Observation::new(cause, port, predicate)
        .only_likely_if(remedy == HOTSPOT)
        .with(grew(port.device, port.id, count))
        .remedy(remedy)
}

fn check_pcie<'a>(cx: &Inquiry<'a>, device: &'a DeviceView<'a>) {
    let (subject, listed) = (Entity::device(device), device.now.device);
    let Some(pcie) = &listed.pcie else { return };
    let below = |now: Option<u32>, most| now.is_some() && now < most;
    // A card that nothing is plugged into may save power.
    let is_slow = listed.ports.iter().any(|port| port.is_active())
        && (below(pcie.width, pcie.max_width) || below(pcie.speed, pcie.max_speed));
    let slow = is_slow.then(|| {
        let (now, most) = (
            link(pcie.width, pcie.speed),
            link(pcie.max_width, pcie.max_speed),
        );
        Observation::new(&PCIE_SLOW, subject, "has a PCIe link below its maximum")
            .with(say!("{} runs {now}, and can run {most}", pcie.address))
            .remedy(
                "compare with what the slot offers (`lspci -vv`), and reseat the card or move it",
            )
    });
    cx.check(LINKS, subject, Ok(slow));
    cx.observe(new_errors(device, pcie).map(
        |Count {
             name,
             total,
             growth,
         }| {
            let time = seconds(device.interval());
            Observation::new(&PCIE_ERRORS, subject, "gathers errors on its PCIe link")
                .with(say!(
                    "AER's count of {name} errors grew by {growth} in {time}, to {total}"
                ))
                .remedy("see AER's reports in dmesg, and reseat the card and its riser")
        },
    ));
}

fn link(lanes: Option<u32>, speed: Option<u32>) -> String {
    let lanes = lanes.map(|lanes| format!("x{lanes}"));
    let speed = speed.map(|speed| format!("{} GT/s", f64::from(speed) / 1000.0));
    Vec::from_iter(lanes.into_iter().chain(speed)).join(" at ")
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

fn when_down(outage: &Outage) -> String {
    let from = time(outage.from);
    match (&outage.counter, outage.to) {
        (Some(name), Some(to)) => format!("{name} grew between {from} and {}", time(to)),
        (_, Some(to)) => {
            let length = span(to.saturating_sub(outage.from));
            format!("it went down at {from}, and was back {length} later")
        }
        (_, None) => format!("it went down at {from}, and was not seen to come back"),
    }
}

fn flapped<'a>(site: &Site, outage: &Outage) -> Observation<'a> {
    let when = when_down(outage);
    Observation::new(&LINK_FLAPPED, site.port(outage.port), "lost its link")
        .at(outage.from)
        .with(say!("{when}"))
        .remedy(say!("find out who took it down, or else {CABLE}"))
}

/// Warns of the `outages` of one port. If a sample found it down or its GSI QP failed, it is a
/// finding, and those follow from it.
fn report_flaps(cx: &Inquiry, site: &Site, outages: &[&Outage]) {
    let (first, count) = (outages[0], outages.len());
    let last = outages[1..].last().map(|last| when_down(last));
    let root = flapped(site, first)
        .with(last.map(|last| say!("it did so {count} times; the last time, {last}")));
    let down = cx.finding_about(site.port(first.port));
    let down = down.filter(|it| it.root.cause.is(Tag::LinkDown));
    let manager = cx.finding_about(site.object(ObjectKind::Qp, 1, None));
    cx.revise(root.clone());
    for later in down
        .into_iter()
        .chain(manager.filter(|it| it.at > first.from))
    {
        cx.observe(later.root.because(root.clone().warning(false)));
    }
}

/// The failure of `it`, if that came just after it lost its link or its GID.
fn cut_off<'a>(cx: &Inquiry<'a>, it: &Connection) -> Option<Observation<'a>> {
    let (outage, sign) = cx.timeline.ports.met_by(it).find_map(|outage| {
        let sign = match cx.finding_about(it.named()) {
            Some(known)
                if known.root.with_link && outage.gid.is_none() && known.at > outage.earliest() =>
            {
                FailureSign {
                    at: known.at,
                    kind: SignKind::Diagnosed(known.into()),
                }
            }
            _ => cx.failure_sign(it, outage.earliest())?,
        };
        let last = outage
            .to
            .map_or(u64::MAX, |to| to.saturating_add(AFTERMATH_NS));
        (cx.timeline.since_ns..=last)
            .contains(&sign.at)
            .then_some((outage, sign))
    })?;
    let (root, later) = (
        cx.ask(Question::Lost(&it.site, outage))?,
        cx.observation_of(it, &sign)?,
    );
    // The two are only known to have come together.
    (later.cause != root.cause).then(|| later.only_likely_if(true).because(root.warning(false)))
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::{scene::*, story::*};

    const PAUSING: Quirks = Quirks {
        counters: &[(PortEvent::Paused, "rx_prio*_pause")],
        ..Quirks::NONE
    };

    #[test]
    fn pauses_count_by_their_frames_on_any_priority() {
        let paused = |name: &'static str, growth: u64| {
            when_with(PAUSING, &OwnerFilter::default(), move |s| {
                let counters = &mut s.device.ports[0].netdev_counters;
                counters.insert("rx_prio0_pause".into(), 1 << 40);
                counters.insert(name.into(), growth * s.second);
            })
        };
        paused("rx_prio3_pause", 100)
            .is(&["!pfc-pauses? 1"])
            .says("rx_prio3_pause grew by 100 in");
        paused("rx_prio3_pause", 99).healthy();
        paused("rx_prio3_pause_duration", 5000).healthy();
    }

    #[test]
    fn a_counter_that_was_cleared_has_not_grown() {
        let outcome = when(|s| {
            let errors = 65535 * (1 - s.second);
            s.device.ports[0]
                .counters
                .insert("symbol_error".into(), errors);
        });
        outcome.healthy();
    }

    #[test]
    fn a_flap_is_a_warning_and_a_finding_once_a_qp_fails_in_it() {
        assert_eq!(Story::connected().flaps(2, 1000).chains(), "(link-flapped)");
        let chains = |ms| {
            Story::connected()
                .flaps(2, 1000)
                .is_diagnosed(ms, "no-answer")
                .chains()
        };
        assert_eq!(chains(4000), "link-flapped > no-answer?");
        assert_eq!(chains(90_000), "no-answer; (link-flapped)");
        let both = Story::connected()
            .flaps(2, 1000)
            .counts(2, 4000, PortEvent::LinkDown)
            .since(0);
        assert_eq!(
            both.warnings[0].root.evidence.len(),
            1,
            "the counter tells of the same flap"
        );
    }

    #[test]
    fn a_qp_that_its_driver_fails_just_before_the_ports_event_is_a_consequence() {
        let chains = |ms, with_link| {
            Story::connected()
                .is_said(ms, "qp-error", with_link)
                .flaps(2, 1000)
                .chains()
        };
        assert_eq!(chains(990, true), "link-flapped > qp-error?");
        assert_eq!(chains(500, true), "qp-error; (link-flapped)");
        assert_eq!(chains(990, false), "qp-error; (link-flapped)");
        let mut exited = Story::connected();
        exited.ends(2, 990, Ending::Status(1)).flaps(2, 1000);
        assert_eq!(exited.chains(), "link-flapped > no-answer?");
    }
}
