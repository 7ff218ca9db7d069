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

    /// The far end of a port's link paused it for a twentieth of the time or more. Where a card does
    /// not time its pauses, it had a hundred frames a second, and one for each hundred packets.
    /// They may be for a priority that RDMA does not use, so it is only likely.
    PAUSED = Warning("pfc-pauses", "are being paused", needs: &[LINKS]);

    /// A card that keeps its connections itself, as EFA does, counted a remote host that stopped
    /// answering or a connection that it holds to be impaired.
    PEER_UNRESPONSIVE = Warning("peer-unresponsive", "have a peer that does not answer", needs: &[LINKS]);

    /// AER counted errors on a card's PCIe link between the samples.
    PCIE_ERRORS = Warning("pcie-errors", "gather errors on their PCIe link", needs: &[LINKS]);

    /// A PCIe link between the CPU and a card with an active port has fewer lanes, or slower ones,
    /// than both its ends can use.
    PCIE_SLOW = Warning("pcie-slow", "have a PCIe link below their maximum", needs: &[LINKS]);
}

const LINKS: Check = Check::own("links");
/// Any busy fabric has a few marks, pauses and discards. This many a second is more than a few.
const OFTEN: u64 = 100;
/// Pauses are how a lossless fabric works. This much of each second in them is too much.
const LONG_PAUSES_US: u64 = 50_000;
/// A QP that fails later than this after its link is back has failed for another reason.
const AFTERMATH_NS: u64 = 30_000_000_000;
const CABLE: &str = "clean, reseat or swap the cable and its optics, and look at the switch's port";

fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    match part {
        Part::Device(device) => check_pcie(cx, device),
        Part::Port(device, port) => {
            use PortEvent::*;
            let saturated = counters::saturated(port).next();
            let port = Entity::port(device, port.number);
            for event in [
                LinkDown,
                LinkError,
                Congestion,
                Starved,
                Discard,
                TimePaused,
                Paused,
                PeerUnresponsive,
            ] {
                cx.check(LINKS, port, check_counter(port, event));
            }
            cx.check(LINKS, port, saturated.map(|_| Err(Fact::Growth)));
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
        PortEvent::LinkDown | PortEvent::LinkError | PortEvent::PeerUnresponsive => {
            count.growth > 0
        }
        PortEvent::TimePaused => per_second(device, count.growth) >= Some(LONG_PAUSES_US),
        PortEvent::Paused if counters::of(device, port.id, PortEvent::TimePaused).is_some() => {
            false
        }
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
        PortEvent::PeerUnresponsive => (
            &PEER_UNRESPONSIVE,
            "has a peer that does not answer",
            "check that the job's other hosts are up, and that their firewalls let this one in",
        ),
        PortEvent::Paused | PortEvent::TimePaused => (
            &PAUSED,
            "is being paused by the far end of its link",
            HOTSPOT,
        ),
        _ => (&CONGESTION, "is congested", HOTSPOT),
    };
    Observation::new(cause, port, predicate)
        .only_likely_if(!matches!(event, PortEvent::LinkDown | PortEvent::LinkError))
        .with(grew(port.device, port.id, count))
        .remedy(remedy)
}

fn check_pcie<'a>(cx: &Inquiry<'a>, device: &'a DeviceView<'a>) {
    let (subject, listed) = (Entity::device(device), device.now.device);
    let Some(pcie) = &listed.pcie else { return };
    // A card that nothing is plugged into may save power.
    let is_used = |it: &Device| it.ports.iter().any(Port::is_active);
    // Virtual functions have the link of their physical one, and the first in use speaks for it.
    let sharers = device.snapshot.sample.devices.iter();
    let sharers = sharers.filter(|it| {
        it.pcie
            .as_ref()
            .is_some_and(|it| it.address == pcie.address)
    });
    if sharers
        .min_by_key(|it| !is_used(it))
        .is_some_and(|it| it.index != listed.index)
    {
        return cx.check(LINKS, subject, Ok(None));
    }
    let below = |now: Option<u32>, most| now.is_some() && now < most;
    let is_slow = |it: &&Pcie| below(it.width, it.max_width) || below(it.speed, it.max_speed);
    let slow = pcie
        .links()
        .find(is_slow)
        .filter(|_| is_used(listed))
        .map(|it| {
            let (now, most) = (link(it.width, it.speed), link(it.max_width, it.max_speed));
            Observation::new(&PCIE_SLOW, subject, "has a PCIe link below its maximum")
                .with(say!("{} runs {now}, and can run {most}", it.address))
                .remedy("see its link in `lspci -vv`, and reseat the card and its riser")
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
        paused("eth1:rx_prio3_pause", 100).says("eth1:rx_prio3_pause grew");
    }

    fn counting(counters: &'static [(PortEvent, &str)], grown: &[(&str, u64)]) -> Outcome {
        let quirks = Quirks {
            counters,
            ..Quirks::NONE
        };
        when_with(quirks, &OwnerFilter::default(), |s| {
            grown
                .iter()
                .for_each(|&(name, growth)| s.count(name, growth))
        })
    }

    #[test]
    fn pauses_that_are_timed_count_by_their_time() {
        let timed = &[
            (PortEvent::Paused, "frames"),
            (PortEvent::TimePaused, "time"),
        ];
        counting(timed, &[("frames", 5000), ("time", 49_000)]).healthy();
        counting(timed, &[("frames", 5), ("time", 50_000)]).is(&["!pfc-pauses? 1"]);
        counting(timed, &[("frames", 120), ("port_xmit_packets", 1 << 20)]).healthy();
    }

    #[test]
    fn a_peer_that_the_card_gives_up_on_is_a_warning_once() {
        let counters = &[(PortEvent::PeerUnresponsive, "silent")];
        counting(counters, &[("silent", 1)]).is(&["!peer-unresponsive? 1"]);
        counting(counters, &[("silent", 0)]).healthy();
    }

    #[test]
    fn the_counters_of_two_netdevs_are_not_compared() {
        let with = |names: [&'static str; 2]| {
            when(move |s| {
                let (port, name) = (&mut s.device.ports[0], names[s.second as usize].into());
                port.netdev = Some(Netdev { name, mtu: None });
                port.netdev_counters
                    .insert("carrier_down_count".into(), s.second);
            })
        };
        with(["a", "a"]).is(&["!link-flapped 1"]);
        with(["a", "b"]).healthy();
    }

    #[test]
    fn a_counter_at_its_maximum_checks_nothing() {
        let with = |count| {
            when(move |s| {
                s.device.ports[0].lid = Some(3);
                s.device.ports[0]
                    .counters
                    .insert("port_xmit_wait".into(), count);
            })
        };
        with(u32::MAX.into())
            .says("incomplete")
            .says("port_xmit_wait is at its maximum");
        with(7).healthy();
    }

    #[test]
    fn a_slow_link_above_a_switch_is_found() {
        let with = |width: u32| {
            when(move |s| {
                let above = json!({"address": "switch", "width": width, "max_width": 16});
                let own = json!({"address": "card", "width": 16, "max_width": 16, "above": above});
                s.device.pcie = from_value(own).unwrap();
            })
        };
        with(4).is(&["!pcie-slow 0"]).says("switch runs x4");
        with(16).healthy();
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
                .is_said(ms, "qp-error", |it| it.with_link = with_link)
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
