// SPDX-License-Identifier: GPL-2.0

//! The program, run on a stored history of version 1. That directory must never be replaced.
//!
//! It was recorded on rxe0 while `refused_calls` made its mistakes, perftest met a memlock limit
//! and `hold_objects` a cgroup's, `rping` found no listener, a CQ overran, and an address came and
//! went.

use std::process::Command;

use serde_json::{json, Value};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/history-v1");
const STORED: &str = include_str!("data/history-v1/main-00000001.jsonl");

fn run(args: &[&str], status: i32) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rdmascope"));
    command.args(args).args(["--json", "--history", PATH]);
    let output = command.output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert_eq!(output.status.code(), Some(status));
    String::from_utf8(output.stdout).unwrap()
}

/// Whether `shown` has all that `stored` has.
fn holds(shown: &Value, stored: &Value) -> bool {
    match (shown, stored) {
        (_, Value::Object(keys)) => keys.iter().all(|(key, it)| holds(&shown[key], it)),
        (Value::Array(shown), Value::Array(stored)) => {
            shown.len() == stored.len() && shown.iter().zip(stored).all(|it| holds(it.0, it.1))
        }
        _ => shown == stored,
    }
}

#[test]
fn every_event_opens_whole() {
    let shown = run(&["events"], 0);
    assert_eq!(shown.lines().count(), 91);
    for (shown, stored) in shown.lines().zip(STORED.lines().skip(1)) {
        let [shown, mut stored] = [shown, stored].map(|it| it.parse::<Value>().unwrap());
        let keys = stored.as_object_mut().unwrap();
        keys.remove("seq");
        // It is worked out again from the other clock.
        let time = keys.remove("time_ns").unwrap().as_u64().unwrap();
        assert!(shown["time_ns"].as_u64().unwrap().abs_diff(time) < 1_000_000);
        assert!(holds(&shown, &stored), "{shown}\n{stored}");
    }
}

#[test]
fn a_trace_has_every_event_and_replaces_only_a_trace() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let args = ["events", "--trace", file.path().to_str().unwrap()];
    assert_eq!([run(&args, 0), run(&args, 0)], ["", ""]);
    let trace: Value = std::fs::read_to_string(&file).unwrap().parse().unwrap();
    let records = trace["traceEvents"].as_array().unwrap().iter();
    assert_eq!(records.filter(|it| it["ph"] == "i").count(), 91);

    std::fs::write(&file, STORED).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_rdmascope"));
    let output = command.args(args).args(["--history", PATH]).output();
    assert_eq!(output.unwrap().status.code(), Some(2));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), STORED);
}

#[test]
fn each_failure_is_explained() {
    let shown = run(&["why", "--since", "2026-12-29T00:00:00Z"], 1);
    let diagnosis: Value = shown.parse().unwrap();
    let findings = diagnosis["findings"].as_array().unwrap().iter();
    assert_eq!(
        Vec::from_iter(findings.map(|it| it["cause"].as_str().unwrap())).join(" "),
        "memlock-exceeded memlock-exceeded cgroup-full rejected cq-overrun"
    );
    // These are of processes that exited with 0.
    let notes = diagnosis["notes"].to_string();
    for words in [
        "has a max_",
        "not writable",
        "LOCAL_WRITE",
        "still uses it",
        "the mask lacks",
        "no GID at",
        "no route",
    ] {
        assert!(notes.contains(words), "{words}: {notes}");
    }
}

/// The root causes in a history of these events, which all have one time.
fn causes_in(events: &[Value]) -> Vec<Value> {
    let mut text = STORED.lines().next().unwrap().to_owned() + "\n";
    let began: Value = STORED.lines().nth(1).unwrap().parse().unwrap();
    for (seq, event) in events.iter().enumerate() {
        let mut line = event.clone();
        line["seq"] = seq.into();
        for clock in ["time_ns", "boot_ns"] {
            line[clock] = began[clock].clone();
        }
        text += &format!("{line}\n");
    }
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("main-00000001.jsonl"), text).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_rdmascope"));
    command.args([
        "why",
        "--json",
        "--since",
        "2026-12-29T00:00:00Z",
        "--history",
    ]);
    let output = command.arg(directory.path()).output().unwrap();
    let diagnosis: Value = serde_json::from_slice(&output.stdout).unwrap();
    let findings = diagnosis["findings"].as_array().unwrap().iter();
    findings.map(|it| it["cause"].clone()).collect()
}

#[test]
fn a_refused_call_is_judged_again_from_its_facts() {
    let mut event = json!({
        "event": "call_failed", "call": "ibv_create_cq", "errno": 22, "object": null,
        "process": {"pid": 7, "name": "job", "uid": 0, "start_ticks": 1, "cgroup": null},
        "asked": {"cqe": 100}, "reason": {"kind": "bad_value", "attribute": "cqe", "rule": "no"},
    });
    let exit = json!({"event": "exited", "ending": {"status": 1}, "process": event["process"]});
    assert_eq!(causes_in(&[event.clone(), exit.clone()]), ["bad-argument"]);
    event["facts"] = json!({"limits": {"cqe": 99}, "later": 1});
    assert_eq!(causes_in(&[event, exit]), ["beyond-device-limit"]);
}

#[test]
fn a_stored_snapshot_replaces_the_diagnoses_that_were_made_of_it() {
    let diagnosed = |cause: &str, id: u32| {
        let subject = json!({"host": "guest", "device": "rxe0", "kind": "qp", "id": id, "text": format!("QP {id}")});
        let incident = json!({
            "cause": cause, "kind": "failed", "subject": subject, "summary": "", "evidence": [],
            "certainty": "certain", "consequences": [],
        });
        json!({"event": "diagnosed", "warning": false, "incident": incident})
    };
    let mut events = [diagnosed("qp-error", 90), diagnosed("qp-error", 91)];
    assert_eq!(causes_in(&events), ["qp-error", "qp-error"]);
    events[0]["snapshot"] = include_str!("data/snapshot-v1.json").parse().unwrap();
    assert_eq!(causes_in(&events), ["no-receive"]);
}
