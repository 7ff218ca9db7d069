// SPDX-License-Identifier: GPL-2.0

//! An event in words.

use crate::model::{signal_name, AsyncEvent, EventKind, QpChange, Reason};
use crate::rules::{
    base::{failed_work, logged},
    refused,
    setup::cm_status,
};
use crate::text::{plural, span};

fn change(qpn: u32, it: &QpChange) -> String {
    let source = it.sgid.map(|gid| format!("from {}", gid.to_canonical()));
    let destination = it.dgid.map(|gid| format!("to {}", gid.to_canonical()));
    let details = Vec::from_iter(
        source.into_iter().chain(destination).chain(
            it.attributes
                .iter()
                .map(|(name, value)| format!("{name} {value}")),
        ),
    );
    let moved = it
        .state
        .map_or("was modified".into(), |state| format!("went to {state}"));
    let colon = if details.is_empty() { "" } else { ": " };
    format!("QP {qpn} {moved}{colon}{}", details.join(", "))
}

fn raised(name: AsyncEvent, id: u32) -> String {
    use AsyncEvent::*;
    match name {
        PortErr => format!("port {id} went down"),
        PortActive => format!("port {id} became active"),
        CqErr => format!("CQ {id} raised {name}"),
        SrqErr | SrqLimitReached => format!("SRQ {id} raised {name}"),
        _ if name.is_of_a_port() => format!("port {id} raised {name}"),
        DeviceFatal | Other(_) => format!("the device raised the event {name}"),
        _ => format!("QP {id} raised {name}"),
    }
}

/// An event in a line. `device` is its device's name. The text quotes names that others chose.
pub fn event(what: &EventKind, device: &str) -> String {
    match what {
        EventKind::RecordingBegan => "the recording began".into(),
        EventKind::RecordingEnded => "the recording ended".into(),
        EventKind::Lost { count } => format!("lost or dropped: {}", plural(*count, "event")),
        EventKind::DeviceOpened => "opened the device".into(),
        EventKind::ProbesAttached { span_ns } => {
            format!(
                "a module got its probes, at most {} after it was loaded",
                span(*span_ns)
            )
        }
        EventKind::DeviceAdded => "the device was added".into(),
        EventKind::DeviceRemoved => "the device was removed".into(),
        EventKind::Exited { ending, facts } => {
            let sender = facts
                .signalled
                .as_ref()
                .and_then(|it| Some((it.signal, it.sender.as_ref()?)));
            let sent = sender.map(|(signal, it)| {
                format!(
                    ", after {} from {} (pid {})",
                    signal_name(signal),
                    it.name,
                    it.pid
                )
            });
            format!("{ending}{}", sent.unwrap_or_default())
        }
        EventKind::Cleared { cause, subject } => format!("{cause} of {} has passed", subject.text),
        EventKind::CallFailed(it) if it.reason == Reason::Unknown => refused::call(it),
        EventKind::CallFailed(it) => {
            let subject = it
                .object
                .map_or("it".into(), |(kind, id)| format!("{kind} {id}"));
            format!(
                "{}; {subject} {}",
                refused::call(it),
                refused::reason(it, device).predicate
            )
        }
        EventKind::CallRecovered { call } => format!("{call} succeeded, after it had failed"),
        EventKind::QpCreated { qpn, qp_type } => format!("QP {qpn} was created, of type {qp_type}"),
        EventKind::QpModified { qpn, change: it } => change(*qpn, it),
        EventKind::QpDestroyed { qpn, ending, .. } => match ending {
            Some(ending) => format!("QP {qpn} was destroyed, since its owner {ending}"),
            None => format!("QP {qpn} was destroyed"),
        },
        EventKind::WorkFailed { qpn, index, work } => {
            format!("QP {qpn} had failed: {}", failed_work(work, *index))
        }
        &EventKind::Async { name, id } => raised(name, id),
        EventKind::Cm(report) => {
            let whose = report.owner.as_ref().map(|it| it.describe(None) + ": ");
            let mut text = format!(
                "{}CM id {} got {}",
                whose.unwrap_or_default(),
                report.id,
                report.name
            );
            text.extend(report.destination.map(|peer| format!(", with {peer}")));
            text.extend((report.status != 0).then(|| format!(": {}", cm_status(report))));
            text
        }
        EventKind::Logged { line } => format!("the kernel logged: {}", logged(line)),
        EventKind::GidAdded { port, gid } => {
            format!("port {port} got the GID {}", gid.to_canonical())
        }
        EventKind::GidRemoved { port, gid } => {
            format!("port {port} lost the GID {}", gid.to_canonical())
        }
        EventKind::Counted {
            port,
            span_ns,
            grown,
        } => {
            let grown = Vec::from_iter(grown.iter().map(|it| format!("{} +{}", it.counter, it.by)));
            format!(
                "port {port} counted in {}: {}",
                span(*span_ns),
                grown.join(", ")
            )
        }
        EventKind::QpStates { counts, .. } if counts.is_empty() => "it has no QP".into(),
        EventKind::QpStates { counts, .. } => {
            let counts = Vec::from_iter(
                counts
                    .iter()
                    .map(|(state, count)| format!("{count} in {state}")),
            );
            format!("QPs: {}", counts.join(", "))
        }
        EventKind::Diagnosed { warning, incident } => {
            let lead = if *warning { "warning: " } else { "" };
            format!("{lead}{}: {}", incident.root.cause, incident.root.summary)
        }
        EventKind::Unknown => "an event that only a later rdmascope knows".into(),
    }
}
