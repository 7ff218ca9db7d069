// SPDX-License-Identifier: GPL-2.0

//! What is worked out from the lists of a few made-up objects.

use rdmascope::drivers::{self, rxe::Rxe, Basis, Driver};
use rdmascope::model::{Owner, Qp, Snapshot};
use rdmascope::views::usage;
use rdmascope::world::{peers::Peers, progress};
use serde_json::{json, Value};

fn host(devices: Value) -> Snapshot {
    let sample = json!({"time_ns": 0, "monotonic_ns": 0, "devices": devices});
    Snapshot {
        sample: serde_json::from_value(sample).unwrap(),
        ..Snapshot::default()
    }
}

#[test]
fn a_qpn_on_the_wrong_device_is_not_the_peer() {
    let device = |index: u32, from: &str, to: &str| {
        let owner = json!({"kind": "process", "pid": 100 + index});
        json!({
            "index": index, "name": format!("rxe{index}"),
            "qps": [{"id": 17, "owner": owner, "type": "RC", "state": "RTS", "remote_qpn": 17}],
            "cm_ids": [{"id": 1, "owner": owner, "state": "CONNECT", "port_space": "TCP",
                        "qpn": 17, "source": from, "destination": to}],
        })
    };
    let devices = [
        device(0, "192.0.2.1:1", "192.0.2.3:1"),
        device(1, "192.0.2.2:1", "192.0.2.99:1"),
        device(2, "192.0.2.3:1", "192.0.2.1:1"),
    ];

    let snapshot = host(json!(devices));
    let window = drivers::listed(&snapshot);
    let peers = Peers::new(&window);
    let found = Vec::from_iter(window.all().map(|qp| peers.describe(qp).unwrap().device));
    assert_eq!(found, [Some("rxe2".into()), None, Some("rxe0".into())]);
}

#[test]
fn on_demand_memory_is_kept_apart_from_registered_memory() {
    let owner = json!({"kind": "process", "pid": 7});
    let snapshot = host(json!([{
        "index": 0, "name": "mlx5_0", "driver": "mlx5",
        "mrs": [
            {"id": 1, "owner": owner, "length": 100},
            {"id": 2, "owner": owner, "length": 30, "driver": {"odp": "explicit"}},
            {"id": 3, "owner": owner, "length": u64::MAX, "driver": {"odp": "implicit"}},
        ],
        "cqs": [{"id": 1, "owner": owner, "cqe": 1, "users": 0}],
    }]));
    let usage = usage::by_owner(&drivers::listed(&snapshot))[&Owner::Process { pid: 7 }];
    assert_eq!(usage.registered_bytes, 100);
    assert_eq!(
        (usage.on_demand_mrs, usage.on_demand_bytes),
        (Some(2), Some(30))
    );
    assert_eq!(usage.ring_bytes, None, "unknown is not zero");
}

fn sent(before: (&str, u32), now: (&str, u32)) -> Option<u32> {
    let [before, now] = [before, now].map(|(state, psn)| {
        let qp = json!({"id": 17, "owner": {"kind": "exited"}, "type": "RC", "state": state, "sq_psn": psn});
        let qp: Qp = serde_json::from_value(qp).unwrap();
        (drivers::qp_facts(&Rxe, &Rxe.quirks(), &qp, Basis::Lists), qp)
    });
    progress::packets_sent((&before.1, &before.0), (&now.1, &now.0))
}

#[test]
fn progress_follows_the_psn_around_its_24_bits() {
    assert_eq!(sent(("RTS", 0xff_fffe), ("RTS", 5)), Some(7));
}

#[test]
fn neither_a_retry_nor_connecting_is_progress() {
    assert_eq!(sent(("RTS", 100), ("RTS", 90)), Some(0));
    assert_eq!(sent(("RTR", 0), ("RTS", 4000)), None);
    assert_eq!(sent(("INIT", 0), ("RTS", 4000)), None);
}
