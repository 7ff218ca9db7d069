// SPDX-License-Identifier: GPL-2.0

//! No command loses a file, and no stray file costs more than itself.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use rdmascope::model::Snapshot;
use rustix::fs::{mknodat, FileType, Mode, CWD};

use super::program::run_in;
use super::refused;
use super::sets::set_of;

const HISTORY: &str = include_str!("../data/history-v1/main-00000001.jsonl");

/// Two hosts, whose snapshots are of different moments.
fn hosts() -> [Snapshot; 2] {
    let story = refused(|_| {});
    let mut hosts = [story.only_a(), story.only_b()];
    hosts[1].sample.time_ns += 1;
    hosts
}

fn contents(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(directory)
        .unwrap()
        .map(|it| it.unwrap().path());
    let read = |path: PathBuf| match path.is_dir() {
        true => contents(&path),
        false => [(path.clone(), fs::read(path).unwrap())].into(),
    };
    paths.flat_map(read).collect()
}

#[track_caller]
fn is_refused(directory: &Path, args: &str, words: &str) {
    let before = contents(directory);
    let (status, _, error) = run_in(directory, args);
    assert!(
        status == 2 && error.contains(words),
        "{args}: {status} {error}"
    );
    assert!(contents(directory) == before, "{args} changed a file");
}

#[test]
fn a_file_is_replaced_only_by_one_of_its_kind() {
    let directory = set_of(&hosts());
    let directory = directory.path();
    fs::write(directory.join("notes"), "mine").unwrap();
    for args in [
        "snapshot --from set/0 a.gz",
        "metrics --from set/0 m",
        "metrics --json --from set/0 j",
    ] {
        assert_eq!(
            [run_in(directory, args).0, run_in(directory, args).0],
            [0, 0]
        );
    }
    is_refused(
        directory,
        "metrics --from set/1 a.gz",
        "run `rdmascope metrics --from a.gz`",
    );
    is_refused(
        directory,
        "metrics --from set/1 notes",
        "holds something else",
    );
    is_refused(
        directory,
        "snapshot --from set/1 notes",
        "holds something else",
    );
    is_refused(directory, "snapshot --from set/1 m", "holds metrics");
    is_refused(directory, "run --output a.gz -- true", "holds a snapshot");
    is_refused(
        directory,
        "snapshot --redact --from set/1 a.gz",
        "--redact --from a.gz NEW`",
    );
    assert_eq!(run_in(directory, "snapshot --redact --from a.gz a.gz").0, 0);
}

#[test]
fn a_directory_never_holds_redacted_snapshots_beside_others() {
    let directory = set_of(&hosts());
    let directory = directory.path();
    for args in [
        "snapshot --from set plain/",
        "snapshot --redact --from set/0 public/",
    ] {
        assert_eq!(
            [run_in(directory, args).0, run_in(directory, args).0],
            [0, 0]
        );
    }
    is_refused(
        directory,
        "snapshot --redact --from set/0 plain/",
        "--redact --from plain/ NEW/`",
    );
    for args in [
        "snapshot --redact --from set/1 public/",
        "snapshot --from set/1 public/",
    ] {
        is_refused(directory, args, "a redacted snapshot of something else");
    }
}

#[test]
fn a_set_is_written_whole_or_not_at_all() {
    let directory = set_of(&hosts());
    fs::write(directory.path().join("set/0.log"), "stray").unwrap();
    is_refused(
        directory.path(),
        "snapshot --redact --from set out/",
        "nothing was written: set/0.log",
    );
    assert_eq!(
        fs::read_dir(directory.path().join("out")).unwrap().count(),
        0
    );
}

#[test]
fn a_pipe_is_passed_over_and_a_large_stray_is_refused_by_its_start() {
    let directory = set_of(&hosts());
    let set = directory.path().join("set");
    mknodat(CWD, set.join("pipe"), FileType::Fifo, Mode::RWXU, 0).unwrap();
    for (name, start) in [("core", "\x7fELF"), ("trace.json", r#"{"events":["#)] {
        let mut file = fs::File::create(set.join(name)).unwrap();
        file.write_all(start.as_bytes()).unwrap();
        file.set_len(900 << 20).unwrap();
    }
    let (status, text, _) = run_in(&set, "why --json --from .");
    assert_eq!(
        (
            status,
            text.matches("no snapshot starts in its first").count()
        ),
        (1, 2),
        "{text}"
    );
}

#[test]
fn rdmas_output_is_sent_to_raw_only_if_that_can_read_it() {
    let directory = tempfile::tempdir().unwrap();
    for (more, has_record) in [("", false), (r#","data":[1]"#, true)] {
        fs::write(
            directory.path().join("f"),
            format!(r#"[{{"ifname":"a"{more}}}]"#),
        )
        .unwrap();
        let said = |args| run_in(directory.path(), args);
        assert_eq!(said("why f").2.contains("rdmascope raw"), has_record);
        assert_eq!(said("raw --from f").0 == 0, has_record);
    }
}

#[test]
fn a_history_opens_as_people_save_it_and_a_long_line_costs_only_itself() {
    let events = |name: &str, bytes: &[u8], history: &str| {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join(name), bytes).unwrap();
        let pipe = directory.path().join("main-00000002.jsonl");
        mknodat(CWD, pipe, FileType::Fifo, Mode::RWXU, 0).unwrap();
        run_in(directory.path(), &format!("events --history {history}")).1
    };
    let (name, plain) = ("main-00000001.jsonl", HISTORY.as_bytes());
    let expected = events(name, plain, ".");
    assert_eq!(expected.lines().count(), HISTORY.lines().count() - 1);

    let mut gzipped = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzipped.write_all(plain).unwrap();
    let gzipped = gzipped.finish().unwrap();
    assert_eq!(events("main-00000001.jsonl.gz", &gzipped, "."), expected);
    assert_eq!(events("node1.gz", &gzipped, "node1.gz"), expected);
    assert_eq!(
        events(name, format!("\u{feff}{HISTORY}").as_bytes(), "."),
        expected
    );
    let long = HISTORY.replacen('\n', &format!("\n{}\n", "x".repeat(3 << 20)), 1);
    assert_eq!(events(name, long.as_bytes(), "."), expected);
}
