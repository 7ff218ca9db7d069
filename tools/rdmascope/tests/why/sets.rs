// SPDX-License-Identifier: GPL-2.0

//! The snapshots of a job's hosts: gathered in a directory, and redacted.

use std::fs;
use std::path::Path;

use rdmascope::model::Snapshot;
use rdmascope::store::snapshot;
use serde_json::Value;
use tempfile::TempDir;

use super::program::run_in;
use super::world::{host, Node};
use super::{given, refused};

/// A directory whose `set/` holds `snapshots`.
pub fn set_of(snapshots: &[Snapshot]) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("set")).unwrap();
    for (at, it) in snapshots.iter().enumerate() {
        snapshot::save(&directory.path().join(format!("set/{at}")), it).unwrap();
    }
    directory
}

/// The verdict, and the cause, the id and the certainty of all that is said.
fn causes(directory: &Path, from: &str) -> String {
    let (_, text, errors) = run_in(directory, &format!("why --json --from {from}"));
    let diagnosis: Value = text.parse().expect(&errors);
    let roots = ["findings", "warnings"].map(|key| diagnosis[key].as_array().unwrap());
    let all = roots.into_iter().flatten().flat_map(|root| {
        let later = root["consequences"].as_array().unwrap();
        [root].into_iter().chain(later)
    });
    let all = all.map(|it| {
        format!(
            " {} {} {}",
            it["cause"], it["subject"]["id"], it["certainty"]
        )
    });
    String::from_iter([diagnosis["verdict"].to_string()].into_iter().chain(all))
}

#[track_caller]
pub fn redaction_keeps_the_causes(snapshots: &[Snapshot]) {
    let directory = set_of(snapshots);
    let directory = directory.path();
    assert_eq!(run_in(directory, "snapshot --redact --from set out/").0, 0);
    assert_eq!(causes(directory, "out"), causes(directory, "set"));
}

#[test]
fn hosts_that_are_redacted_together_still_pair_and_others_are_refused() {
    let story = refused(|_| {});
    let hosts = [story.only_a(), story.only_b()];
    redaction_keeps_the_causes(&hosts);

    let directory = set_of(&hosts);
    let run = |args| run_in(directory.path(), args);
    assert!(run("snapshot --redact --from set one")
        .2
        .contains("name a directory"));
    let (_, _, error) = run("snapshot --redact --from set ./set/");
    assert!(
        error.contains("holds the snapshots that are read"),
        "{error}"
    );
    run("snapshot --redact --from set/0 a");
    run("snapshot --redact --from set/1 b");
    assert!(run("why --from a").2.contains("are stand-ins"));
    for args in ["why --from a b", "why --from a set/1"] {
        let (status, _, error) = run(args);
        assert_eq!(status, 2);
        assert!(error.contains("were not redacted together"), "{error}");
    }
}

#[test]
fn a_directory_gets_a_file_for_each_host() {
    let story = given(|_| {});
    let directory = set_of(&[story.only_a(), story.only_b()]);
    for args in ["snapshot --from set/0 new/", "snapshot --from set/1 new"] {
        assert_eq!(run_in(directory.path(), args).0, 0);
    }
    for host in ["first", "second"] {
        let path = directory.path().join(format!("new/{host}.json.gz"));
        assert_eq!(snapshot::load(&path).unwrap().host.name, host);
    }
}

#[test]
fn a_bad_file_in_a_directory_is_named_and_one_that_was_given_is_an_error() {
    let (well, stuck) = (given(|_| {}), refused(|_| {}));
    for (story, before, after) in [(well, 0, 3), (stuck, 1, 1)] {
        let directory = set_of(&[story.only_a(), story.only_b()]);
        let run = |args| run_in(directory.path(), args);
        assert_eq!(run("why --strict --from set").0, before);
        fs::write(directory.path().join("set/node3.json"), "").unwrap();
        let (status, text, _) = run("why --strict --from set");
        assert_eq!(status, after);
        assert!(text.contains("blind     set/node3.json: "), "{text}");
        assert_eq!(run("why --from set set/node3.json").0, 2);
    }

    let directory = set_of(&[]);
    for name in ["set/a", "set/b"] {
        fs::write(directory.path().join(name), "{").unwrap();
    }
    let (status, _, error) = run_in(directory.path(), "why --from set");
    assert_eq!(status, 2);
    assert!(error.contains("no file can be read: set/a"), "{error}");
}

#[test]
fn a_peer_without_a_snapshot_is_said_to_be_missing() {
    let story = given(|_| {});
    let third = Node::new(3, 3);
    let bystander = host("third", &[("c", &third, &third)]);
    let notes = |hosts: &[Snapshot]| run_in(set_of(hosts).path(), "why --from set").2;
    assert_eq!(notes(&[story.only_a(), story.only_b()]), "");
    for said in [
        notes(&[story.only_a(), bystander]),
        notes(&[story.only_a()]),
    ] {
        assert!(
            said.contains("missing from the set: QPs are connected to 192.0.2.2\n"),
            "{said}"
        );
    }
}
