// SPDX-License-Identifier: GPL-2.0

//! The checks. Each detects a symptom in one object, and leaves explaining it to `trace`.

mod completions;
mod device;
mod drops;
mod errors;
mod fabric;
mod limits;
mod listeners;
mod pace;
mod paths;
mod peers;
mod polling;
mod progress;
mod receives;
mod resources;
mod rings;
mod sends;
mod setup;

use super::links::Links;
use super::symptom::Answer;
use super::Subject;
use crate::model::{Cq, Qp, Srq, Window};

/// What is looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Check {
    Lists,
    Ports,
    Errors,
    Sends,
    Receives,
    Completions,
    Rings,
    Peers,
    Listeners,
    Polling,
    Setup,
    Pace,
    Drops,
    Addresses,
    Memory,
    Limits,
    Progress,
    Overruns,
    Links,
    Paths,
}

impl Check {
    /// Its identifier, which never changes.
    pub fn id(self) -> &'static str {
        match self {
            Self::Lists => "lists",
            Self::Ports => "ports",
            Self::Errors => "errors",
            Self::Sends => "sends",
            Self::Receives => "receives",
            Self::Completions => "completions",
            Self::Rings => "rings",
            Self::Peers => "peers",
            Self::Listeners => "listeners",
            Self::Polling => "polling",
            Self::Setup => "setup",
            Self::Pace => "pace",
            Self::Drops => "drops",
            Self::Addresses => "addresses",
            Self::Memory => "memory",
            Self::Limits => "limits",
            Self::Progress => "progress",
            Self::Overruns => "overruns",
            Self::Links => "links",
            Self::Paths => "paths",
        }
    }
}

/// Gives `report` the answer of each check for each of its subjects.
pub fn run<'a>(
    window: &'a Window<'a>,
    links: &Links<'a>,
    report: &mut dyn FnMut(Check, Subject<'a>, Answer<'a>),
) {
    for qp in window.all::<Qp>() {
        report(Check::Errors, qp.into(), errors::check(links, qp));
        report(Check::Sends, qp.into(), sends::check(qp));
        report(Check::Receives, qp.into(), receives::check(qp));
        report(Check::Peers, qp.into(), peers::check(links, qp));
        report(Check::Rings, qp.into(), rings::check_qp(qp));
        report(Check::Polling, qp.into(), polling::check_qp(links, qp));
        report(Check::Setup, qp.into(), setup::check_qp(links, qp));
        report(Check::Pace, qp.into(), pace::check(links, qp));
        report(Check::Addresses, qp.into(), resources::check_address(qp));
        let where_kept = [
            (Check::Drops, drops::check(qp)),
            (Check::Memory, resources::check_memory(qp)),
            (Check::Progress, progress::check_qp(links, qp)),
            (Check::Paths, paths::check_gid(qp)),
            (Check::Paths, paths::check_mtu(links, qp)),
        ];
        for (check, answer) in where_kept {
            if let Some(answer) = answer {
                report(check, qp.into(), answer);
            }
        }
    }
    for view in &window.devices {
        let whole = Subject::device(view);
        report(Check::Lists, whole, device::check_lists(view));
        report(Check::Ports, whole, device::check_has_ports(view));
        for answer in fabric::check_pcie(view) {
            report(Check::Links, whole, answer);
        }
        for port in &view.now.device.ports {
            let subject = Subject::port(view, port.number);
            report(Check::Ports, subject, device::check_port(view, port));
            if let Some(answer) = progress::check_port(links, view, port.number) {
                report(Check::Progress, subject, answer);
            }
            for answer in fabric::check_port(view, port.number) {
                report(Check::Links, subject, answer);
            }
        }
        for cq in view.all::<Cq>() {
            report(Check::Completions, cq.into(), completions::check(links, cq));
            if let Some(answer) = completions::check_condition(cq) {
                report(Check::Overruns, cq.into(), answer);
            }
            report(Check::Rings, cq.into(), rings::check_shared(cq));
            report(Check::Polling, cq.into(), polling::check_cq(links, cq));
        }
        for srq in view.all::<Srq>() {
            report(Check::Rings, srq.into(), rings::check_shared(srq));
        }
        for id in &view.now.device.cm_ids {
            let subject = Subject::object(view, id);
            report(Check::Listeners, subject, listeners::check(links, view, id));
            report(Check::Setup, subject, setup::check_id(links, view, id));
        }
    }
    limits::check(window, |subject, answer| {
        report(Check::Limits, subject, answer)
    });
}
