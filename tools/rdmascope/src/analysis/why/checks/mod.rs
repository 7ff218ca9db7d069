// SPDX-License-Identifier: GPL-2.0

//! The checks. Each detects a symptom in one object, and leaves explaining it to `trace`.

mod completions;
mod device;
mod errors;
mod listeners;
mod peers;
mod receives;
mod rings;
mod sends;

use super::links::Links;
use super::symptom::Answer;
use super::Subject;
use crate::model::{Cq, Qp, Srq, Window};

/// What is looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
    }
    for view in &window.devices {
        let whole = Subject::device(view);
        report(Check::Lists, whole, device::check_lists(view));
        report(Check::Ports, whole, device::check_has_ports(view));
        for port in &view.now.device.ports {
            report(
                Check::Ports,
                Subject::port(view, port.number),
                device::check_port(view, port),
            );
        }
        for cq in view.all::<Cq>() {
            report(Check::Completions, cq.into(), completions::check(links, cq));
            report(Check::Rings, cq.into(), rings::check_shared(cq));
        }
        for srq in view.all::<Srq>() {
            report(Check::Rings, srq.into(), rings::check_shared(srq));
        }
        for id in &view.now.device.cm_ids {
            report(
                Check::Listeners,
                Subject::object(view, id),
                listeners::check(links, view, id),
            );
        }
    }
}
