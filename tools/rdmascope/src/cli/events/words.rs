// SPDX-License-Identifier: GPL-2.0

//! An event in words.

use crate::model::{AsyncEvent, QpChange, Reason, What};
use crate::rules::{refused, setup::cm_status};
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
        LidChange | PkeyChange | SmChange | ClientReregister | GidChange => {
            format!("port {id} raised {name}")
        }
        DeviceFatal | Other(_) => format!("the device raised the event {name}"),
        _ => format!("QP {id} raised {name}"),
    }
}

/// An event in a line. `device` is its device's name. The text quotes names that others chose.
pub fn event(what: &What, device: &str) -> String {
    match what {
        What::RecordingBegan => "the recording began".into(),
        What::RecordingEnded => "the recording ended".into(),
        What::Lost { count } => format!("lost or dropped: {}", plural(*count, "event")),
        What::DeviceOpened => "opened the device".into(),
        What::Exited { ending } => ending.to_string(),
        What::CallFailed(it) if it.reason == Reason::Unknown => refused::call(it),
        What::CallFailed(it) => {
            let subject = it
                .object
                .map_or("it".into(), |(kind, id)| format!("{kind} {id}"));
            format!(
                "{}; {subject} {}",
                refused::call(it),
                refused::reason(it, device).predicate
            )
        }
        What::CallRecovered { call } => format!("{call} succeeded, after it had failed"),
        What::QpCreated { qpn, qp_type } => format!("QP {qpn} was created, of type {qp_type}"),
        What::QpModified { qpn, change: it } => change(*qpn, it),
        What::QpDestroyed { qpn, ending, .. } => match ending {
            Some(ending) => format!("QP {qpn} was destroyed, since its owner {ending}"),
            None => format!("QP {qpn} was destroyed"),
        },
        &What::Async { name, id } => raised(name, id),
        What::Cm(news) => {
            let mut text = format!("CM id {} got {}", news.id, news.name);
            text.extend(news.destination.map(|peer| format!(", with {peer}")));
            text.extend((news.status != 0).then(|| format!(": {}", cm_status(news))));
            text
        }
        What::GidAdded { port, gid } => format!("port {port} got the GID {}", gid.to_canonical()),
        What::GidRemoved { port, gid } => {
            format!("port {port} lost the GID {}", gid.to_canonical())
        }
        What::Counted {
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
        What::QpStates { counts, .. } if counts.is_empty() => "it has no QP".into(),
        What::QpStates { counts, .. } => {
            let counts = Vec::from_iter(
                counts
                    .iter()
                    .map(|(state, count)| format!("{count} in {state}")),
            );
            format!("QPs: {}", counts.join(", "))
        }
        What::Diagnosed { warning, incident } => {
            let lead = if *warning { "warning: " } else { "" };
            format!("{lead}{}: {}", incident.root.cause, incident.root.summary)
        }
        What::Unknown => "an event that only a later rdmascope knows".into(),
    }
}
