// SPDX-License-Identifier: GPL-2.0

//! What the program makes of those states: verdicts, groups, filters and files.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use rdmascope::model::{Gap, Snapshot, Topic};
use rdmascope::store::snapshot;
use rdmascope::wire::QpState;
use serde_json::{json, Value};

use super::world::TestQp;
use super::{given, refused, retrying, World};

/// The exit status, standard output and standard error, in `directory`.
pub fn run_in(directory: &Path, args: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rdmascope"));
    let output = command
        .args(args.split(' '))
        .current_dir(directory)
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.code().unwrap(),
        text(output.stdout),
        text(output.stderr),
    )
}

fn run(snapshot: &Value, args: &str) -> (i32, String, String) {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("f"), snapshot.to_string()).unwrap();
    run_in(directory.path(), &format!("{args} --from f"))
}

fn why(snapshot: &Value, options: &str) -> Value {
    serde_json::from_str(&run(snapshot, format!("why --json {options}").trim()).1).unwrap()
}

/// The file of a snapshot that root took with the module loaded.
fn saved(mut snapshot: Snapshot) -> Value {
    snapshot.host.privileged = true;
    snapshot.host.modules.push("rdma_rxe_info".into());
    let mut bytes = Vec::new();
    snapshot::write(&mut bytes, &snapshot).unwrap();
    serde_json::from_slice(&bytes).unwrap()
}

/// A stall in which each device has been given to `edit`, in these samples.
fn edited(samples: &[&str], edit: impl Fn(&mut Value)) -> Value {
    let mut file = saved(retrying(|_| {}).only_a());
    for sample in samples {
        file[sample]["devices"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(&edit);
    }
    file
}

fn without_records() -> Value {
    edited(&["earlier", "sample"], |device| {
        for kind in ["qps", "cqs", "srqs"] {
            device[kind][0]["raw"] = Value::Null;
        }
    })
}

#[test]
fn a_host_that_was_wholly_seen_is_healthy_even_when_strict() {
    let file = saved(given(|_| {}).one_host());
    let (status, text, _) = run(&file, "why --strict --all");
    assert_eq!(run(&file, "why").1, "Nothing is stuck: 2 QPs examined.\n");
    assert_eq!((status, &why(&file, "")["verdict"]), (0, &json!("healthy")));
    assert!(
        text.starts_with("Nothing is stuck: 2 QPs examined.\n  on        a, b\n  checked "),
        "{text}"
    );
    assert!(run(&file, "metrics --why")
        .1
        .contains("rdmascope_verdict{verdict=\"healthy\"} 1"));
}

#[test]
fn each_kind_of_blindness_is_incomplete_and_has_its_own_step() {
    let cases = [
        (json!({"privileged": false}), "rxe", Some("run as root")),
        (
            json!({"privileged": false, "in_user_namespace": true}),
            "rxe",
            Some("user namespace"),
        ),
        (
            json!({"modules": []}),
            "rxe",
            Some("modprobe rdma_rxe_info"),
        ),
        (json!({}), "rxe", Some("look again")),
        (
            json!({"modules": [], "missing_modules": ["rdma_rxe_info"]}),
            "rxe",
            None,
        ),
        (json!({"privileged": false}), "siw", None),
    ];
    for (host, driver, step) in cases {
        let mut file = without_records();
        file["host"]
            .as_object_mut()
            .unwrap()
            .extend(host.as_object().unwrap().clone());
        for sample in ["earlier", "sample"] {
            file[sample]["devices"][0]["driver"] = driver.into();
        }
        let diagnosis = why(&file, "");
        let coverage = &diagnosis["coverage"][0];
        assert_eq!(diagnosis["verdict"], "incomplete", "{host}");
        assert_eq!(
            coverage["checked"],
            json!(["lists", "ports", "errors", "setup"])
        );
        assert_eq!(coverage["blind"][0]["curable"], step.is_some(), "{host}");
        assert_eq!(
            coverage["step"]
                .as_str()
                .map(|it| it.contains(step.unwrap())),
            step.map(|_| true)
        );

        let (status, text, notes) = run(&file, "why");
        assert_eq!(
            (status, run(&file, "why --strict").0),
            (3 * i32::from(step.is_some()), 3)
        );
        assert_eq!(
            (text.lines().count(), &*notes),
            (2 + usize::from(step.is_some()), ""),
            "{text}"
        );
        assert!(text.starts_with("Cannot tell"), "{text}");
        let metrics = run(&file, "metrics --why").1;
        let spots = coverage["blind"].as_array().unwrap().iter();
        let curable = spots.filter(|spot| spot["curable"] == true);
        let curable = BTreeSet::from_iter(curable.map(|spot| spot["check"].as_str())).len();
        assert_eq!(curable >= 8, step.is_some(), "{host}");
        assert_eq!(curable == 0, step.is_none(), "{host}");
        assert!(metrics.contains(&format!(
            "blind_checks{{curable=\"true\",device=\"a\"}} {curable}\n"
        )));
        assert!(metrics.contains("verdict{verdict=\"incomplete\"} 1"));
    }
}

#[test]
fn a_list_with_a_gap_is_not_healthy() {
    let mut snapshot = given(|_| {}).one_host();
    snapshot.omitted.push(Gap {
        unwatched: String::new(),
        permanent: false,
        topic: Topic::Objects,
        message: String::new(),
    });
    assert_eq!(why(&saved(snapshot), "")["verdict"], "incomplete");
    assert_eq!(
        why(
            &edited(&["sample"], |device| *device =
                json!({"index": 0, "name": "a"})),
            ""
        )["verdict"],
        "incomplete"
    );
}

#[test]
fn a_record_that_cannot_be_decoded_is_said_to_be_so() {
    let cut = |device: &mut Value| {
        let raw = &mut device["qps"][0]["raw"];
        *raw = raw.as_str().unwrap()[..80].into();
    };
    for samples in [["earlier"], ["sample"]] {
        let diagnosis = why(&edited(&samples, cut), "");
        assert_eq!(diagnosis["verdict"], "incomplete");
        let spots = diagnosis["coverage"][0]["blind"].as_array().unwrap();
        let rings = spots.iter().find(|spot| spot["check"] == "rings").unwrap();
        assert_eq!(rings["reason"], "raw records cannot be decoded");
        assert!(diagnosis["notes"]
            .to_string()
            .contains("1 raw record cannot be decoded"));
    }
    for command in ["qp", "wqe 17", "raw"] {
        let (_, _, errors) = run(&edited(&["sample"], cut), command);
        assert!(errors.contains("cut off after 40"), "{command}: {errors}");
    }
}

/// `a` has `count` QPs that get no answer, from the host that `peer` gives for each.
fn unanswered(count: u32, peer: fn(u32) -> u8) -> Snapshot {
    let connect = |w: &mut World| {
        w.a.qps = (0..count)
            .map(|n| TestQp::new(1, 100 + n, peer(n), 100 + n))
            .collect();
        w.a.qps.iter_mut().for_each(|qp| qp.send(64));
    };
    given(connect).only_a()
}

#[test]
fn one_dead_peer_is_one_screen_and_every_finding_is_still_to_be_had() {
    let file = saved(unanswered(2000, |_| 9));
    let (status, text, _) = run(&file, "why");
    assert!(
        text.starts_with("no-answer: 2,000 QPs of pid 1 get no answer from 192.0.2.9\n"),
        "{text}"
    );
    assert_eq!((status, text.lines().count() <= 24), (1, true), "{text}");
    assert_eq!(
        run(&file, "why --all").1.matches("no-answer: QP").count(),
        2000
    );

    let diagnosis = why(&file, "");
    assert_eq!(diagnosis["findings"].as_array().unwrap().len(), 2000);
    assert_eq!(
        diagnosis["groups"][0]["findings"],
        json!(Vec::from_iter(0..2000))
    );
}

#[test]
fn findings_are_grouped_by_what_they_share_and_only_then() {
    let summaries = |peer, owners: [u32; 3]| {
        let mut file = saved(unanswered(3, peer));
        for (qp, pid) in owners.into_iter().enumerate() {
            file["sample"]["devices"][0]["qps"][qp]["owner"]["pid"] = pid.into();
        }
        let groups = why(&file, "")["groups"].as_array().unwrap().clone();
        Value::from_iter(groups.into_iter().map(|group| group["summary"].clone()))
    };
    let distinct = |n| 10 + n as u8;
    assert_eq!(
        summaries(distinct, [1, 1, 1]),
        json!(["3 QPs of pid 1 get no answer"])
    );
    assert_eq!(
        summaries(|_| 9, [1, 1, 2]),
        json!(["3 QPs get no answer from 192.0.2.9"])
    );
    assert_eq!(summaries(distinct, [1, 2, 3]), json!([]));
}

#[test]
fn a_filter_keeps_the_cause_in_another_process_and_is_never_healthy_for_nobody() {
    let file = saved(refused(|w| w.a.qps.push(TestQp::new(1, 30, 9, 30))).one_host());
    assert_eq!(
        why(&file, "--pid 1")["findings"][0]["subject"]["owner"]["pid"],
        2
    );

    let file = saved(retrying(|_| {}).one_host());
    let verdicts =
        ["--pid 1", "--pid 2", "--pid 3"].map(|filter| why(&file, filter)["verdict"].clone());
    assert_eq!(verdicts, ["findings", "healthy", "incomplete"]);
    let statuses = ["why --pid 2", "why --pid 3", "why --name nobody"].map(|it| run(&file, it).0);
    assert_eq!(statuses, [0, 3, 3]);
}

#[test]
fn a_guess_is_called_likely() {
    let file = saved(retrying(|w| w.b.qps.clear()).one_host());
    assert!(run(&file, "why").1.starts_with("peer-destroyed (likely): "));
    let story = retrying(|w| {
        w.b.qps.clear();
        w.a.qp().responder.msn = 1;
    });
    assert_eq!(
        why(&saved(story.one_host()), "")["findings"][0]["certainty"],
        "certain"
    );

    let file = edited(&["earlier", "sample"], |device| {
        device["qps"][0]["raw"] = Value::Null;
        device["qps"][0]["state"] = QpState::ERR.to_string().into();
    });
    assert_eq!(why(&file, "")["findings"][0]["certainty"], "likely");
}

#[test]
fn snapshots_come_one_by_one_in_a_row_or_in_a_directory() {
    let story = refused(|_| {});
    let directory = tempfile::tempdir().unwrap();
    let run = |args| run_in(directory.path(), args);
    assert!(run("why --from .").2.contains("holds no file"));
    for (name, snapshot) in [("a.json", story.only_a()), ("b.json.gz", story.only_b())] {
        snapshot::save(&directory.path().join(name), &snapshot).unwrap();
    }
    let expected = run("why --from a.json --from b.json.gz");
    assert!(
        expected.1.contains("-> rnr-wait: QP 17 on first:a"),
        "{expected:?}"
    );
    assert_eq!(run("why --from a.json b.json.gz"), expected);
    assert_eq!(run("why --from ."), expected);
    assert_eq!(run("--from a.json qp"), run("qp --from a.json 17"));
    assert_eq!(run("qp --from a.json 17").0, 0);
}

#[test]
fn a_host_without_a_device_is_not_passed_over_in_silence() {
    let story = given(|_| {});
    let mut bare = story.only_b();
    bare.sample.devices.clear();
    let directory = tempfile::tempdir().unwrap();
    snapshot::save(&directory.path().join("a"), &story.only_a()).unwrap();
    assert_eq!(run_in(directory.path(), "why --strict --from .").0, 0);
    snapshot::save(&directory.path().join("b"), &bare).unwrap();
    assert_eq!(run_in(directory.path(), "why b").0, 3);
    let (status, text, _) = run_in(directory.path(), "why --from .");
    assert_eq!(status, 3);
    assert!(text.contains("a host had nothing to check"), "{text}");

    let diagnosis = super::diagnose(&[story.only_a(), bare]).unwrap();
    assert_eq!(
        diagnosis.notes,
        ["second: nothing was checked, since it had no RDMA device"]
    );
}

#[test]
fn the_manual_and_explain_come_from_the_causes() {
    let run = |args| run_in(Path::new("."), args);
    let manual = include_str!("../../../../Documentation/causes.rst");
    assert!(
        run("generate causes").1 == manual,
        "run: rdmascope generate causes > Documentation/causes.rst"
    );
    assert!(run("why --explain cq-full")
        .1
        .contains("nothing was polled between the samples"));
    let (status, _, errors) = run("why --explain cq-ful");
    assert_eq!((status, errors.contains("cq-full")), (2, true));
}
