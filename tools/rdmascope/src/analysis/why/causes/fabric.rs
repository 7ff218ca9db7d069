// SPDX-License-Identifier: GPL-2.0

//! Links that fail, are congested, or run below their speed.

use crate::analysis::why::evidence::{Evidence, OfFabric};
use crate::analysis::why::{Cause, Observation, Subject};
use crate::model::{DeviceView, Pcie, PortEvent};
use crate::world::counters::Count;

pub const LINK_FLAPPED: Cause = Cause {
    id: "link-flapped",
    family: "fabric",
    of_many: "lost their link",
    before_peer: ", on connections with",
    explanation: "A port's link went down between the samples or during a recording, or its \
        netdev lost its carrier. It is a finding if a recorded QP on it then failed.",
    scenarios: &[],
};

pub const LINK_ERRORS: Cause = Cause {
    id: "link-errors",
    family: "fabric",
    of_many: "gather errors on their link",
    before_peer: ", on connections with",
    explanation:
        "A port's count of damaged symbols or frames, or of link recoveries, grew between the \
        samples. InfiniBand's are narrow, and one that has reached its maximum shows nothing \
        until it is cleared.",
    scenarios: &[],
};

pub const CONGESTION: Cause = Cause {
    id: "congestion",
    family: "fabric",
    of_many: "are congested",
    before_peer: ", on connections with",
    explanation:
        "A hundred times a second or more, and for 1% or more of its packets, a port had a \
        congestion mark or notice, or discarded a frame. Or it waited for credit for a tenth \
        or more as many ticks as it sent words. A fabric can work well so, which makes it \
        only likely.",
    scenarios: &[],
};

pub const PAUSED: Cause = Cause {
    id: "pfc-pauses",
    family: "fabric",
    of_many: "are being paused",
    before_peer: ", on connections with",
    explanation:
        "The far end of a port's link sent it a hundred or more pause frames a second. They \
        may be for a priority that RDMA does not use, so it is only likely.",
    scenarios: &[],
};

pub const PCIE_ERRORS: Cause = Cause {
    id: "pcie-errors",
    family: "fabric",
    of_many: "gather errors on their PCIe link",
    before_peer: ", on connections with",
    explanation: "AER counted errors on a card's PCIe link between the samples.",
    scenarios: &[],
};

pub const PCIE_SLOW: Cause = Cause {
    id: "pcie-slow",
    family: "fabric",
    of_many: "have a PCIe link below their maximum",
    before_peer: ", on connections with",
    explanation:
        "A card with an active port has fewer PCIe lanes, or slower ones, than it can use. \
        The slot may allow no more.",
    scenarios: &[],
};

pub const CABLE: &str =
    "clean, reseat or swap the cable and its optics, and look at the switch's port";

pub fn on_link<'a>(port: Subject<'a>, event: PortEvent, count: Count<'a>) -> Observation<'a> {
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
        .with(Evidence::grew(port.device, port.id, count))
        .remedy(remedy)
}

pub fn pcie_slow<'a>(device: &'a DeviceView<'a>, pcie: &'a Pcie) -> Observation<'a> {
    Observation::new(
        &PCIE_SLOW,
        Subject::device(device),
        "has a PCIe link below its maximum",
    )
    .with(Evidence::Fabric(OfFabric::Pcie(pcie)))
    .remedy("compare with what the slot offers (`lspci -vv`), and reseat the card or move it")
}

pub fn pcie_errors<'a>(device: &'a DeviceView<'a>, count: Count<'a>) -> Observation<'a> {
    Observation::new(
        &PCIE_ERRORS,
        Subject::device(device),
        "gathers errors on its PCIe link",
    )
    .with(Evidence::Fabric(OfFabric::PcieErrors(
        count,
        device.interval(),
    )))
    .remedy("see AER's reports in dmesg, and reseat the card and its riser")
}
