// SPDX-License-Identifier: GPL-2.0

//! Diagnoses from facts alone, of a driver that does not exist and has no record.

use serde_json::json;

use super::*;
use crate::model::*;

/// A host on which QPs 5 and 6 are connected, in two samples.
fn snapshot() -> Snapshot {
    let qp = |id| json!({"id": id, "owner": {"kind": "exited"}, "port": 1, "type": "RC", "state": "RTS"});
    let port = json!({"number": 1, "state": "ACTIVE", "phys_state": "LINK_UP"});
    let device = json!({"index": 0, "name": "card0", "ports": [port], "qps": [qp(5), qp(6)]});
    let sample = json!({"time_ns": 0, "monotonic_ns": 0, "devices": [device]});
    let sample: Sample = serde_json::from_value(sample).unwrap();
    Snapshot {
        earlier: Some(sample.clone()),
        sample,
        ..Snapshot::default()
    }
}

fn queue(depth: u64) -> QueueFacts {
    QueueFacts {
        fill: Some(Fill {
            depth,
            capacity: 16,
        }),
        indexes: Some((depth as u32, 0)),
        ..QueueFacts::default()
    }
}

fn idle(remote_qpn: u32) -> QpFacts {
    let mut facts = QpFacts {
        send_queue: queue(0),
        receive_queue: queue(1),
        ..QpFacts::default()
    };
    let gid = "2001:db8::1".parse().ok();
    facts.path = Path {
        source: gid,
        destination: gid,
        remote_qpn: Some(remote_qpn),
        ..Path::default()
    };
    (facts.requester.next_psn, facts.requester.unacked_psn) = (Some(100), Some(100));
    facts.responder.expected_psn = Some(100);
    (facts.requester.rnr_naks, facts.responder.rnr_naks) = (Some(0), Some(0));
    facts
}

/// The verdict and the causes, when 5 has sent a packet and `edit` is given each sample's number.
fn diagnose_with(edit: impl Fn(u64, &mut QpFacts, &mut QpFacts)) -> (Verdict, Vec<String>) {
    let snapshots = [snapshot()];
    let reading = |second| {
        let (mut sender, mut receiver) = (idle(6), idle(5));
        (sender.send_queue, sender.requester.next_psn) = (queue(1), Some(101));
        edit(second, &mut sender, &mut receiver);
        let facts = DeviceFacts {
            qps: vec![sender, receiver],
            ..DeviceFacts::default()
        };
        Reading {
            device: &snapshots[0].sample.devices[0],
            facts,
        }
    };
    let device = DeviceView {
        position: 0,
        label: "card0".into(),
        snapshot: &snapshots[0],
        quirks: Quirks::default(),
        obstacle: Obstacle::Driver,
        now: reading(1),
        before: Some(reading(0)),
    };
    let window = Window {
        snapshots: &snapshots,
        devices: vec![device],
    };
    let diagnosis = diagnose(&window, &OwnerFilter::default()).unwrap();
    let seen = diagnosis.findings.iter().flat_map(Finding::observations);
    (
        diagnosis.verdict,
        seen.map(|it| format!("{} {}", it.cause, it.subject.id))
            .collect(),
    )
}

#[test]
fn no_receive() {
    let (_, causes) = diagnose_with(|second, sender, receiver| {
        receiver.receive_queue = queue(0);
        (sender.requester.rnr_naks, receiver.responder.rnr_naks) = (Some(second), Some(second));
    });
    assert_eq!(causes, ["no-receive 6", "rnr-wait 5"]);
}

#[test]
fn a_wrong_psn() {
    let (_, causes) = diagnose_with(|_, sender, receiver| {
        sender.requester.start_psn = Some(100);
        (
            receiver.responder.start_psn,
            receiver.responder.expected_psn,
        ) = (Some(7), Some(7));
    });
    assert_eq!(causes, ["wrong-psn 5", "no-answer 5"]);
}

#[test]
fn without_the_starting_psns_it_is_only_no_answer() {
    let (_, causes) = diagnose_with(|_, _, receiver| receiver.responder.expected_psn = Some(101));
    assert_eq!(causes, ["no-answer 5"]);
}

#[test]
fn a_fact_that_is_unknown_makes_a_check_blind_and_not_clear() {
    let outcome = diagnose_with(|_, sender, _| sender.requester.rnr_naks = None);
    assert_eq!(outcome, (Verdict::Incomplete, Vec::new()));
}
