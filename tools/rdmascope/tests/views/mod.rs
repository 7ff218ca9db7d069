// SPDX-License-Identifier: GPL-2.0

//! Limits, ports, marks and groups, on the stored snapshot with one thing changed.

use serde_json::{json, Value};

use super::{column, edited, run, PATH};

const TRAINER: u64 = 112;

fn text(command: &str, file: &[u8]) -> String {
    let args = Vec::from_iter(command.split_whitespace().chain(["--from", "-"]));
    let outcome = run(&args, file);
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    let squeeze = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ") + "\n";
    outcome.stdout.lines().map(squeeze).collect()
}

fn data(command: &str, file: &[u8]) -> Value {
    serde_json::from_str(&text(&format!("{command} --json"), file)).unwrap()
}

#[track_caller]
fn shows(command: &str, file: &[u8], wanted: &str) {
    let shown = text(command, file);
    assert!(shown.contains(wanted), "no {wanted:?} in:\n{shown}");
}

fn entry<'a>(list: &'a mut Value, key: &str, value: u64) -> &'a mut Value {
    let mut entries = list.as_array_mut().unwrap().iter_mut();
    entries.find(|entry| entry[key] == value).unwrap()
}

fn process(file: &mut Value, pid: u64) -> &mut Value {
    entry(&mut file["sample"]["processes"], "pid", pid)
}

fn device(file: &mut Value) -> &mut Value {
    &mut file["sample"]["devices"][0]
}

#[test]
fn a_limit_is_beside_its_use() {
    let file = edited(|file| {
        process(file, TRAINER)["memlock_bytes"] = (5 << 20).into();
        process(file, 110)["memlock_bytes"] = 4096.into();
        process(file, 110)["memlock_exempt"] = true.into();
        process(file, 111)["memlock_bytes"] = Value::Null;
        device(file)["limits"] = json!({"qp": {"used": 6, "limit": 8}});
    });
    shows("", &file, " 4.0MiB 4.0MiB 5.0MiB ");
    shows("", &file, " 16.0MiB 16.0MiB exempt ");
    shows("", &file, " 1.0MiB 1.0MiB unlimited ");
    shows("", &file, "DEVICE QP USED\nrxe0 6/8 75%\n");
    shows("metrics", &file, r#"limit{device="rxe0",kind="qp"} 8"#);
}

#[test]
fn of_processes_that_share_labels_the_metrics_give_the_nearest_to_its_limit() {
    let file = edited(|file| {
        for (pid, limit) in [(110, 1 << 30), (111, 1 << 20)] {
            process(file, pid)["memlock_bytes"] = limit.into();
            process(file, pid)["memlock_exempt"] = false.into();
        }
    });
    for metric in ["used_bytes", "bytes"] {
        let labels = r#"{cgroup="/pod/db",name="database",owner="process"}"#;
        let series = format!("owner_memlock_{metric}{labels} 1048576\n");
        shows("metrics", &file, &series);
    }
}

#[test]
fn a_stopped_or_frozen_owner_is_marked_and_no_other() {
    let marks = |file: &[u8]| {
        let rows = [
            data("--name trainer", file)["owners"][0].take(),
            data("top --name trainer", file)["owners"][0].take(),
            data("top --name trainer", file)["queues"][0].take(),
            data("mr --name trainer", file)[0].take(),
        ];
        rows.map(|row| row["stalled"].as_str().map(String::from))
    };
    for (key, value, mark) in [
        ("state", json!("stopped"), "stopped"),
        ("frozen", json!(true), "frozen"),
    ] {
        let file = edited(|file| process(file, TRAINER)[key] = value);
        assert_eq!(marks(&file), [(); 4].map(|()| Some(mark.into())));
        for command in ["", "top", "qp"] {
            shows(command, &file, &format!("112 trainer {mark}"));
            assert!(!text(&format!("{command} --name rping"), &file).contains("STALLED"));
        }
    }
    assert_eq!(marks(&edited(|_| {})), [const { None }; 4]);
}

#[test]
fn ports_gives_each_gid_its_qps() {
    let file = edited(|_| {});
    shows("ports", &file, "rxe0 1 1 192.0.2.1 RoCE v2 - 3 17-18,21\n");
    shows("ports --pid 123", &file, " 192.0.2.1 RoCE v2 - 0 -\n");
    assert_eq!(data("ports", &file)[0]["gone_gids"], json!([]));
    assert_eq!(data("qp 17", &file)[0]["gid_index"], 1);
}

#[test]
fn a_gid_is_gone_if_its_index_is_empty_or_has_another_address() {
    for (key, value) in [("index", json!(9)), ("address", json!("::ffff:192.0.2.9"))] {
        let file = edited(|file| {
            entry(&mut device(file)["ports"][0]["gids"], "index", 1)[key] = value;
        });
        let gone = &data("ports", &file)[0]["gone_gids"];
        assert_eq!(column(gone, "address"), json!(["::ffff:192.0.2.1"]));
        assert_eq!(column(&gone[0]["qps"], "id"), json!([17, 18, 21]));
        shows("ports", &file, "rxe0 1 1 192.0.2.1 17 112 trainer\n");
    }
}

#[test]
fn a_table_that_could_not_be_read_has_lost_no_gid() {
    let file = edited(|file| {
        file["omitted"] = json!([{"topic": "ports", "message": "GIDs are left out"}]);
        device(file)["ports"][0]["gids"] = json!([]);
    });
    let port = &data("ports", &file)[0];
    assert_eq!(port["gone_gids"], json!([]));
    assert_eq!(column(&port["unplaced_qps"], "id"), json!([17, 18, 20, 21]));
}

#[test]
fn a_cm_ids_phase_follows_its_qp() {
    for (protocol, qp_type, state, phase) in [
        ("roce", "RC", "RTS", json!("established")),
        ("roce", "RC", "INIT", json!("connecting")),
        ("roce", "RC", "ERR", Value::Null),
        ("roce", "UD", "RTS", Value::Null),
        ("iw", "RC", "INIT", Value::Null),
    ] {
        let file = edited(|file| {
            device(file)["protocol"] = protocol.into();
            let qp = entry(&mut device(file)["qps"], "id", 20);
            (qp["type"], qp["state"]) = (qp_type.into(), state.into());
        });
        let ids = data("cm 2 3", &file);
        assert_eq!(column(&ids, "state"), json!(["LISTEN", "CONNECT"]));
        assert_eq!(column(&ids, "phase"), json!([null, phase]), "{state}");
    }
    let unaccepted = edited(|file| device(file)["cm_ids"][4]["qpn"] = Value::Null);
    shows("cm 4", &unaccepted, " CONNECT connecting ");
}

#[test]
fn mrs_are_counted_by_owner_and_exact_length() {
    let file = edited(|file| {
        let owner = json!({"kind": "process", "pid": TRAINER});
        let mrs = device(file)["mrs"].as_array_mut().unwrap();
        mrs.retain(|mr| mr["length"] != 100);
        let lengths = [4097, 4098, 4097, 4097].into_iter().zip(100..);
        mrs.extend(lengths.map(|(length, id)| json!({"id": id, "owner": owner, "length": length})));
    });
    shows(
        "mr --by length",
        &file,
        "NAME\n4097 3 12.0KiB 112 trainer\n",
    );
    let groups = data("mr --by length --pid 112", &file);
    assert_eq!(column(&groups, "count"), json!([3, 1, 1, 1]));
    assert_eq!(groups[0]["bytes"], 3 * 4097);

    let outcome = run(&["diff", "--by", "length", "--json", PATH, "-"], &file);
    let changes: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(outcome.status, 1);
    assert_eq!(column(&changes, "length"), json!([4097, 4098, 100]));
    assert_eq!(
        changes[0],
        json!({"holder": "trainer (pid 112)", "length": 4097, "old": 0, "new": 3})
    );
    let same = run(
        &["diff", "--by", "length", "--pid", "110", PATH, "-"],
        &file,
    );
    assert_eq!((same.status, &*same.stdout), (0, ""));
}
