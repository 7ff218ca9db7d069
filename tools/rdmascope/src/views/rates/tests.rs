// SPDX-License-Identifier: GPL-2.0

use serde_json::{json, Value};

use super::*;
use crate::drivers;
use crate::model::{Snapshot, Traffic};

/// Two samples, 2 s apart. Pid 7 has QPs 2 and 3; pid 8 has QP 4, and QP 5 in the second.
fn snapshot() -> Snapshot {
    let qp = |(id, pid)| json!({"id": id, "owner": {"kind": "process", "pid": pid}, "type": "RC", "state": "RTS"});
    let sample = |seconds: u64, qps: usize| {
        let qps: Value = [(2, 7), (3, 7), (4, 8), (5, 8)]
            .into_iter()
            .take(qps)
            .map(qp)
            .collect();
        let counters = json!({"port_xmit_data": 100 * seconds, "port_rcv_data": 7});
        let port =
            json!({"number": 1, "state": "ACTIVE", "phys_state": "LINK_UP", "counters": counters});
        let device = json!({"index": 0, "name": "a", "ports": [port], "qps": qps});
        let sample =
            json!({"time_ns": 0, "monotonic_ns": seconds * 1_000_000_000, "devices": [device]});
        serde_json::from_value(sample).unwrap()
    };
    Snapshot {
        earlier: Some(sample(1, 3)),
        sample: sample(3, 4),
        ..Snapshot::default()
    }
}

/// Each QP has sent 1000 bytes more, and QP 2 has sent `resent` packets again.
fn counted(snapshot: &Snapshot, resent: u64) -> Window<'_> {
    let mut window = drivers::listed(snapshot);
    let device = &mut window.devices[0];
    for (reading, bytes_sent) in [
        (device.before.as_mut().unwrap(), 500),
        (&mut device.now, 1500),
    ] {
        for facts in &mut reading.facts.qps {
            facts.traffic = Some(Traffic {
                bytes_sent,
                packets_resent: 40,
                ..Traffic::default()
            });
        }
    }
    device.now.facts.qps[0]
        .traffic
        .as_mut()
        .unwrap()
        .packets_resent += resent;
    window
}

#[test]
fn bytes_add_up_by_owner_and_by_device() {
    let snapshot = snapshot();
    let window = counted(&snapshot, 0);
    let owners = Throughput::by_owner(&window).into_values();
    let sent = Vec::from_iter(owners.map(|it| it.sent_bytes_per_second));
    assert_eq!(sent, [Some(1000), Some(500)]);
    assert_eq!(Throughput::of_device(&window.devices[0]).total(), 1500);
}

#[test]
fn without_counters_on_qps_only_the_device_has_a_rate() {
    let snapshot = snapshot();
    let window = drivers::listed(&snapshot);
    let mut owners = Throughput::by_owner(&window).into_values();
    assert!(owners.all(|it| it == Throughput::default()));
    let expected = Throughput {
        sent_bytes_per_second: Some(400),
        received_bytes_per_second: Some(0),
    };
    assert_eq!(Throughput::of_device(&window.devices[0]), expected);
}

#[test]
fn a_qp_has_a_history_until_its_last_retry_has_left_it() {
    let snapshot = snapshot();
    let mut history = RetryHistory::default();
    let mut observe = |resent| {
        let window = counted(&snapshot, resent);
        history.observe(&window);
        assert!(history.of(window.devices[0].at(1)).is_empty());
        history.of(window.devices[0].at(0)).to_vec()
    };
    assert!(observe(0).is_empty());
    assert_eq!(observe(10), [0, 5]);
    assert_eq!(observe(1), [0, 5, 1]);
    for _ in 1..HISTORY {
        assert!(observe(0).contains(&1));
    }
    assert!(observe(0).is_empty());
}
