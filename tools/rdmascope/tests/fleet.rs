// SPDX-License-Identifier: GPL-2.0

//! What a fleet gets of the stored snapshot: its redacted form, its jobs, and the alerts' series.

use std::collections::BTreeSet;
use std::process::Command;

use rdmascope::wire::{Record, Value as Field};
use serde_json::Value;

const STORED: &str = include_str!("data/snapshot-v1.json");

fn run(snapshot: &str, args: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, snapshot).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_rdmascope"));
    command.args(args.split(' ')).arg("--from").arg(file.path());
    let output = command.output().unwrap();
    assert_ne!(output.status.code(), Some(2), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Adds the keys, cookies, addresses and GIDs in the records below `value`, as they are spelled there.
fn secrets(value: &Value, found: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|it| secrets(it, found)),
        Value::Object(keys) => keys.values().for_each(|it| secrets(it, found)),
        _ => {}
    }
    let Some(raw) = value["raw"]
        .as_str()
        .map(|it| const_hex::decode(it).unwrap())
    else {
        return;
    };
    let record = Record::parse(&raw).unwrap();
    for (_, field) in record.sections().flat_map(|it| it.fields()) {
        match field {
            // A smaller one could be there by chance.
            Field::Hex(number @ 0x1_0000_0000..) => {
                found.insert(const_hex::encode(number.to_le_bytes()))
            }
            Field::Gid(gid) => found.insert(const_hex::encode(gid.0)),
            _ => false,
        };
    }
}

#[test]
fn a_redacted_snapshot_has_none_of_the_names_keys_and_addresses() {
    let stored: Value = STORED.parse().unwrap();
    let mut private = BTreeSet::new();
    secrets(&stored, &mut private);
    assert!(private.len() > 8, "{private:?}");
    let words = "guest database trainer rping /pod rxe0 dummy0 192.0.2. ff:fe".split(' ');
    let ids = [
        &stored["host"]["boot_id"],
        &stored["sample"]["devices"][0]["node_guid"],
    ];
    private.extend(
        words
            .chain(ids.map(|it| it.as_str().unwrap()))
            .map(String::from),
    );

    let redacted = run(STORED, "snapshot --redact");
    for secret in private {
        assert!(STORED.contains(&secret), "{secret}");
        assert!(!redacted.contains(&secret), "{secret}");
    }
    let rkeys = |snapshot: &str| {
        let rows: Vec<Value> = serde_json::from_str(&run(snapshot, "mr --json")).unwrap();
        BTreeSet::from_iter(
            rows.iter()
                .filter_map(|it| it["rkey"].as_u64())
                .filter(|&it| it > 0),
        )
    };
    let (before, after) = (rkeys(STORED), rkeys(&redacted));
    assert!(before.len() == after.len() && before.is_disjoint(&after));
    assert!(run(&redacted, "why").starts_with("no-receive: QP 18 on device1 "));
}

#[test]
fn owners_are_named_by_their_job_only_where_they_have_one() {
    let mut stored: Value = STORED.parse().unwrap();
    for sample in ["earlier", "sample"] {
        for process in stored[sample]["processes"].as_array_mut().unwrap() {
            if process["name"] == "trainer" {
                process["cgroup"] = "/slurm/uid_7/job_42/step_\u{1b}/task_0".into();
            }
        }
    }
    let in_job = stored.to_string();
    for args in ["qp", "why", "--name trainer"] {
        assert!(run(&in_job, args).contains(r" slurm:42.\u{1b}"), "{args}");
        assert!(!run(STORED, args).contains("JOB"), "{args}");
    }
    let rows: Value = run(&in_job, "qp 17 --json").parse().unwrap();
    assert_eq!(rows[0]["job"], "slurm:42.\u{1b}");
}

#[test]
fn the_alerts_use_only_series_that_are_written() {
    let mut stored: Value = STORED.parse().unwrap();
    // Its release did not keep these.
    stored["sample"]["devices"][0]["limits"] = serde_json::json!({"qp": {"used": 6, "limit": 9}});
    for process in stored["sample"]["processes"].as_array_mut().unwrap() {
        process["memlock_exempt"] = false.into();
        process["memlock_bytes"] = (1 << 26).into();
    }
    let metrics = run(&stored.to_string(), "metrics --why");
    let rules = include_str!("../../packaging/rdmascope-alerts.yml");
    let words = rules.split(|it: char| !it.is_alphanumeric() && it != '_');
    let used = BTreeSet::from_iter(words.filter(|it| it.starts_with("rdmascope_")));
    assert!(used.len() > 8);
    for name in used {
        assert!(metrics.contains(&format!("# TYPE {name} ")), "{name}");
    }
}
