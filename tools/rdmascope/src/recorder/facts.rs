// SPDX-License-Identifier: GPL-2.0

//! The snapshot that a history keeps beside a diagnosis, so that a later reader can make its own.

use std::collections::HashSet;
use std::slice;

use crate::diagnosis;
use crate::drivers::{self, Basis};
use crate::model::{
    Device, Event, EventKind, Incident, Object, ObjectKind, Qp, Snapshot, Timestamp,
};
use crate::world::{peers::Peers, select::OwnerFilter};
use crate::Result;

/// A finding is recorded with this many of its consequences.
const MOST_CONSEQUENCES: usize = 128;
/// A host with this many queues is kept whole.
const FEW_QUEUES: usize = 32;
/// Both samples of this many about fill a line of a history.
const MOST_QUEUES: usize = 256;

/// An event for each finding and each warning in `snapshot`.
pub fn diagnose(snapshot: &Snapshot, at: Timestamp) -> Result<Vec<Event>> {
    let window = drivers::window(slice::from_ref(snapshot), Basis::Records);
    let diagnosis = diagnosis::diagnose(&window, &OwnerFilter::default())?;
    let findings = diagnosis.findings.iter().map(|it| (it, false));
    let warnings = diagnosis.warnings.iter().chain(&diagnosis.standing_still);
    let all = findings.chain(warnings.map(|it| (it, true)));
    let events = all.map(|(finding, warning)| {
        let mut incident = finding.incident();
        incident.consequences.truncate(MOST_CONSEQUENCES);
        Event::diagnosed(at, incident, warning)
    });
    Ok(events.collect())
}

pub fn incident(event: &Event) -> Option<&Incident> {
    match &event.what {
        EventKind::Diagnosed { incident, .. } => Some(incident),
        _ => None,
    }
}

/// What to keep of `snapshot`, whose diagnosis is `events`. It is never a part that says otherwise.
pub fn to_keep(snapshot: Snapshot, events: &[Event]) -> Option<Snapshot> {
    if queues(&snapshot) <= FEW_QUEUES {
        return Some(snapshot);
    }
    let agrees = |part: &Snapshot| {
        diagnose(part, Timestamp::default()).is_ok_and(|it| claims(&it).eq(claims(events)))
    };
    let fits = |it: &Snapshot| queues(it) <= MOST_QUEUES;
    let part = Some(named_part(&snapshot, events))
        .filter(fits)
        .filter(agrees);
    part.or(Some(snapshot).filter(fits))
}

fn queues(snapshot: &Snapshot) -> usize {
    let devices = snapshot.sample.devices.iter();
    devices
        .map(|it| it.qps.len() + it.cqs.len() + it.srqs.len() + it.cm_ids.len())
        .sum()
}

/// Each cause, and the device, the kind and the id of its subject.
fn claims(events: &[Event]) -> impl Iterator<Item = (&str, (&str, &str, u32))> {
    let statements = events
        .iter()
        .filter_map(incident)
        .flat_map(Incident::statements);
    statements.map(|it| {
        (
            &*it.cause,
            (&*it.subject.device, &*it.subject.kind, it.subject.id),
        )
    })
}

/// The objects that `events` name, the peers of those QPs, and the queues that they all use.
fn named_part(snapshot: &Snapshot, events: &[Event]) -> Snapshot {
    use ObjectKind::{Cq, Srq};

    let mut kept = HashSet::<_>::from_iter(claims(events).map(|it| it.1));
    let window = drivers::window(slice::from_ref(snapshot), Basis::Records);
    let peers = Peers::new(&window);
    let named = window
        .all::<Qp>()
        .filter(|qp| kept.contains(&(&qp.device.now.device.name, Qp::KIND.name(), qp.object.id)));
    for qp in Vec::from_iter(
        named
            .flat_map(|qp| [Some(qp), peers.partner_of(qp)])
            .flatten(),
    ) {
        let used = [
            (Qp::KIND, Some(qp.object.id)),
            (Cq, qp.now.send_cq),
            (Cq, qp.now.receive_cq),
            (Srq, qp.now.srq),
        ];
        let device = qp.device.now.device.name.as_str();
        kept.extend(
            used.iter()
                .filter_map(|&(kind, id)| Some((device, kind.name(), id?))),
        );
    }

    let mut part = snapshot.clone();
    for sample in part.earlier.iter_mut().chain([&mut part.sample]) {
        let mut pids =
            HashSet::<_>::from_iter(sample.kernel_users.iter().filter_map(|it| it.owner.pid()));
        for device in &mut sample.devices {
            let Device {
                name,
                qps,
                cqs,
                srqs,
                cm_ids,
                ..
            } = device;
            let has = |kind: ObjectKind, id| kept.contains(&(name, kind.name(), id));
            qps.retain(|it| has(Qp::KIND, it.id));
            cqs.retain(|it| has(Cq, it.id));
            srqs.retain(|it| has(Srq, it.id));
            cm_ids.retain(|it| {
                has(ObjectKind::Cm, it.id) || it.qpn.is_some_and(|qpn| has(Qp::KIND, qpn))
            });
            (device.contexts, device.pds) = Default::default();
            device.unlisted = ObjectKind::ALL
                .map(|kind| (kind.name().into(), None))
                .into();
            pids.extend(device.owners_mut().filter_map(|it| it.pid()));
        }
        sample.processes.retain(|it| pids.contains(&it.pid));
    }
    part
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{snapshot, Input};

    #[test]
    fn of_a_large_host_the_stuck_queues_are_kept_and_give_the_same_causes() {
        let stored = &include_bytes!("../../tests/data/snapshot-v1.json")[..];
        let mut large = snapshot::parse(&Input::from_reader("", stored).unwrap()).unwrap();
        for sample in large.earlier.iter_mut().chain([&mut large.sample]) {
            let cqs = &mut sample.devices[0].cqs;
            let idle = crate::model::Cq {
                raw: None,
                driver: Default::default(),
                ..cqs[0].clone()
            };
            cqs.extend((1000..2000).map(|id| crate::model::Cq { id, ..idle.clone() }));
        }
        let events = diagnose(&large, Timestamp::default()).unwrap();
        let kept = to_keep(large, &events).unwrap();
        let device = &kept.sample.devices[0];
        assert_eq!(Vec::from_iter(device.qps.iter().map(|qp| qp.id)), [17, 18]);
        assert!(device.cqs.len() <= 4 && device.unlisted.contains_key("qp"));
        let again = diagnose(&kept, Timestamp::default()).unwrap();
        assert_eq!(incident(&again[0]).unwrap().root.cause, "no-receive");
    }
}
