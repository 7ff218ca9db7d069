// SPDX-License-Identifier: GPL-2.0

use serde_json::{json, Value};

use super::*;
use crate::drivers::{self, Basis};
use crate::model::Snapshot;

/// A host on whose two devices one process has a context, and has pinned `used` of 100 bytes.
fn host(name: &str, used: u64) -> Value {
    let contexts = json!([{"id": 0, "owner": {"kind": "process", "pid": 7}}]);
    json!({
        "host": {"name": name, "kernel": "", "boot_id": name, "modules": [], "privileged": false},
        "sample": {
            "time_ns": 0, "monotonic_ns": 0,
            "devices": [
                {"index": 0, "name": "a", "contexts": contexts},
                {"index": 1, "name": "b", "contexts": contexts},
            ],
            "processes": [{
                "pid": 7, "name": "job", "state": "running", "start_ticks": 0,
                "pinned_bytes": used, "memlock_bytes": 100, "memlock_exempt": false,
            }],
        },
    })
}

/// The device and the use of each limit that is near.
fn near(hosts: &[Value]) -> Value {
    let snapshots: Vec<Snapshot> = serde_json::from_value(json!(hosts)).unwrap();
    let window = drivers::window(&snapshots, Basis::Lists);
    let near = all(&window).into_iter().filter(Limit::is_near);
    near.map(|it| json!([it.device.label, it.used])).collect()
}

#[test]
fn a_process_counts_once_however_many_devices_and_snapshots_show_it() {
    let hosts = [host("x", 90), host("x", 90), host("y", 89), host("z", 100)];
    assert_eq!(near(&hosts), json!([["x:a", 90], ["z:a", 100]]));
}

#[test]
fn a_memlock_limit_counts_only_where_it_is_known_to_bind() {
    for exempt in [json!(true), Value::Null] {
        let mut host = host("x", 100);
        host["sample"]["processes"][0]["memlock_exempt"] = exempt;
        assert_eq!(near(&[host]), json!([]));
    }
}

#[test]
fn cgroups_and_devices_are_near_their_limits_but_a_barred_device_is_not() {
    let charge = |used: u64, limit: Option<u64>| json!({"used": used, "limit": limit});
    let mut host = host("x", 0);
    host["sample"]["cgroups"] = json!([{"path": "/pod", "devices": [
        {"device": "a", "handles": charge(0, Some(0)), "objects": charge(5, None)},
        {"device": "b", "handles": charge(1, Some(4)), "objects": charge(19, Some(20))},
    ]}]);
    host["sample"]["devices"][0]["limits"] =
        json!({"qp": charge(u64::MAX, Some(u64::MAX)), "mr": charge(1, Some(2))});
    assert_eq!(near(&[host]), json!([["b", 19], ["a", u64::MAX]]));
}
