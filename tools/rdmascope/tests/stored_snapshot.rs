// SPDX-License-Identifier: GPL-2.0

//! The program, run on a stored snapshot of version 1. That file must never be replaced.
//!
//! It was taken on rxe0 with all three modules loaded, while `reader_workload`s held:
//!
//! | name | objects |
//! |---|---|
//! | `database`, in the cgroup `/pod/db` | an MR of 16 MiB; a child shares its PD, with 1 MiB |
//! | `trainer` | 4 MiB, 64 MiB on demand, three sends that no receive awaits, and an SRQ |
//! | a name with quotes and escape codes | 100 bytes |
//! | one that has exited | 8 KiB |
//!
//! A pair of `rping`s was busy too. The GSI QP's rings, which are large, were taken out.

mod views;

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use flate2::read::GzEncoder;
use rdmascope::model::Snapshot;
use rdmascope::store::{snapshot, Input, SIZE_LIMIT};
use serde_json::{json, Value};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/snapshot-v1.json");
const STORED: &str = include_str!("data/snapshot-v1.json");

struct Outcome {
    status: i32,
    stdout: String,
    stderr: String,
}

/// Runs rdmascope with `input` on its standard input.
fn run(args: &[&str], input: &[u8]) -> Outcome {
    let mut child = Command::new(env!("CARGO_BIN_EXE_rdmascope"))
        .args(args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    Outcome {
        status: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

fn data(args: &[&str]) -> Value {
    let outcome = run(&[args, &["--from", PATH, "--json"]].concat(), b"");
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    serde_json::from_str(&outcome.stdout).unwrap()
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[key].clone())
        .collect()
}

fn open(bytes: &[u8]) -> Result<Snapshot, String> {
    let parsed = Input::from_reader("f", bytes).and_then(|input| snapshot::parse(&input));
    parsed.map_err(|error| error.to_string())
}

fn edited(edit: impl FnOnce(&mut Value)) -> Vec<u8> {
    let mut value = serde_json::from_str(STORED).unwrap();
    edit(&mut value);
    value.to_string().into_bytes()
}

/// Applies `edit` to `value` and to everything inside it, with each one's key.
fn walk(key: &str, value: &mut Value, edit: &impl Fn(&str, &mut Value)) {
    edit(key, value);
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| walk(key, item, edit)),
        Value::Object(map) => map.iter_mut().for_each(|(key, item)| walk(key, item, edit)),
        _ => {}
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    GzEncoder::new(bytes, Default::default())
        .read_to_end(&mut packed)
        .unwrap();
    packed
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

#[test]
fn version_1_still_says_what_the_workloads_held() {
    let overview = data(&["--cgroup", "/pod"]);
    assert_eq!(
        column(&overview["owners"], "registered_bytes"),
        json!([16 << 20, 1 << 20])
    );
    assert_eq!(
        overview["cgroups"][0]["devices"][0]["handles"],
        json!({"used": 2, "limit": 4})
    );

    let trainer = &data(&["--name", "trainer"])["owners"][0];
    assert_eq!(trainer["pinned_bytes"], 4 << 20);
    assert_eq!(trainer["on_demand_bytes"], 64 << 20);

    let sharers = &data(&["pd", "--name", "database"])[0]["sharers"];
    assert_eq!(column(sharers, "cgroup"), json!(["/pod/db", "/pod/db"]));

    let qps = data(&["qp", "--name", "trainer", "--sort", "send", "--reverse"]);
    assert_eq!(qps[0]["driver"]["sq_depth"], 3);
    assert_eq!(qps[0]["peer"]["address"], "192.0.2.1");
}

#[test]
fn its_two_samples_tell_the_stuck_from_the_busy() {
    let queues = &data(&["top"])["queues"];
    assert_eq!(queues[0]["send"]["depth"], 3);
    assert_eq!(queues[0]["sent_per_second"], 0);
    let rates = column(queues, "sent_per_second");
    let moving = rates
        .as_array()
        .unwrap()
        .iter()
        .filter(|rate| rate.as_u64() > Some(0));
    assert_eq!(moving.count(), 2);
}

#[test]
fn the_tree_has_every_object_once_and_a_shared_pd_twice() {
    fn count(node: &Value, kind: &str) -> usize {
        let children = node["children"].as_array().into_iter().flatten();
        usize::from(node["kind"] == kind) + children.map(|child| count(child, kind)).sum::<usize>()
    }

    let tree = json!({"children": data(&["tree"])});
    for kind in ["ctx", "pd", "qp", "cq", "mr", "srq", "cm"] {
        let listed = data(&[kind]).as_array().unwrap().len();
        assert_ne!(listed, 0, "{kind}");
        assert_eq!(
            count(&tree, kind),
            listed + usize::from(kind == "pd"),
            "{kind}"
        );
    }
}

#[test]
fn writing_it_again_loses_nothing() {
    let mut written = Vec::new();
    snapshot::write(&mut written, &open(STORED.as_bytes()).unwrap()).unwrap();
    assert!(open(&written) == open(STORED.as_bytes()));
}

#[test]
fn it_reads_the_same_however_it_was_saved() {
    let pretty = format!("{:#}\n", serde_json::from_str::<Value>(STORED).unwrap());
    let windows = format!("\u{feff}PS C:\\> ssh node1 rdmascope snapshot\n{pretty}PS C:\\> ");
    let windows = windows.replace('\n', "\r\n");
    let clean = open(STORED.as_bytes()).unwrap();
    for (name, bytes) in [
        ("byte-order mark", format!("\u{feff}{STORED}").into_bytes()),
        ("pretty, CRLF", pretty.replace('\n', "\r\n").into_bytes()),
        (
            "prompts",
            format!("[root@node1 ~]# cat f\n{STORED}[root@node1 ~]# ").into_bytes(),
        ),
        ("PowerShell", utf16(&windows, u16::to_le_bytes)),
        ("UTF-16BE, unmarked", utf16(STORED, u16::to_be_bytes)),
        ("gzip", gzip(STORED.as_bytes())),
        ("gzip of UTF-16", gzip(&utf16(&windows, u16::to_le_bytes))),
        (
            "later keys",
            edited(|file| file["sample"]["later"] = json!([1])),
        ),
    ] {
        assert_eq!(open(&bytes).map(|read| read == clean), Ok(true), "{name}");
    }
}

#[test]
fn a_cut_anywhere_is_called_that() {
    let plain = STORED.trim_end().as_bytes().to_vec();
    for bytes in [
        gzip(&plain),
        utf16(STORED.trim_end(), u16::to_le_bytes),
        plain,
    ] {
        for length in (2..bytes.len()).rev().step_by(bytes.len() / 50) {
            let error = open(&bytes[..length]).map(drop).unwrap_err();
            assert!(error.contains("cut off"), "{length}: {error}");
        }
    }
}

#[test]
fn a_file_that_cannot_be_read_gets_one_line_with_the_cause() {
    for (bytes, cause) in [
        (Vec::new(), "the file is empty"),
        (b"[{\"ifname\":\"rxe0\"}]".to_vec(), "not a snapshot"),
        (STORED.repeat(2).into_bytes(), "holds 2 snapshots"),
        (
            edited(|file| *file = json!({"format": file["format"], "version": 2})),
            "has version 2",
        ),
        (
            edited(|file| file["sample"] = json!({})),
            "missing field `time_ns`",
        ),
    ] {
        let outcome = run(&["--from", "-"], &bytes);
        assert_eq!((outcome.status, outcome.stderr.lines().count()), (2, 1));
        assert!(outcome.stderr.contains(cause), "{}", outcome.stderr);
    }
}

#[test]
fn an_oversized_file_is_refused_with_the_limit() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(SIZE_LIMIT + 1).unwrap();
    let error = snapshot::load(file.path()).map(drop).unwrap_err();
    assert!(error.to_string().contains("limit of 1.0GiB"), "{error}");
}

#[test]
fn edited_text_and_huge_numbers_neither_reach_the_terminal_nor_overflow() {
    let hostile = edited(|file| {
        walk("", file, &|key, value| match (key, &value) {
            (
                "name" | "device" | "kernel" | "module" | "driver" | "cgroup" | "path",
                Value::String(text),
            ) => {
                *value = format!("{text}\x1b[2J\u{9b}\t").into();
            }
            ("length" | "used" | "pinned_bytes" | "ring_bytes" | "depth" | "time_ns", _) => {
                *value = (u64::MAX - 1).into();
            }
            _ => {}
        });
    });
    let commands = [
        "--cgroup=/",
        "tree",
        "pd",
        "qp",
        "cq",
        "mr",
        "srq",
        "cm",
        "ports",
        "top",
        "metrics",
    ];
    let runs = commands
        .into_iter()
        .map(|command| (vec![command, "--from", "-"], 0));
    for (args, status) in runs.chain([(vec!["diff", PATH, "-"], 1)]) {
        let outcome = run(&args, &hostile);
        assert_eq!(outcome.status, status, "{args:?}: {}", outcome.stderr);
        assert!(outcome.stdout.contains("u{1b}[2J"), "{args:?}");
        assert!(
            !outcome.stdout.contains(['\x1b', '\u{9b}', '\t']),
            "{args:?}"
        );
    }
    let lengths = run(&["mr", "--json", "--from", "-"], &hostile).stdout;
    assert!(lengths.contains(r#""length":18446744073709551614"#));
}

#[test]
fn diff_reports_a_changed_field_and_not_what_one_side_could_not_see() {
    let later = edited(|file| {
        file["omitted"] = json!([{"topic": "keys", "message": "keys are left out"}]);
        walk("", file, &|key, value| {
            if matches!(key, "lkey" | "rkey" | "raw") {
                *value = Value::Null;
            }
        });
        file["sample"]["devices"][0]["qps"][0]["state"] = "ERR".into();
    });
    let outcome = run(&["diff", "--json", PATH, "-"], &later);
    let changes = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(
        column(&changes, "fields"),
        json!([[{"name": "state", "old": "RTS", "new": "ERR"}]])
    );
}

#[test]
fn the_man_page_and_the_completions_know_each_commands_options() {
    for (artifact, option) in [
        ("man", r"\-\-max\-owners"),
        ("bash", "--max-owners"),
        ("zsh", "--max-owners"),
        ("fish", "-l max-owners"),
    ] {
        assert!(
            run(&["generate", artifact], b"").stdout.contains(option),
            "{artifact}"
        );
    }
}

/// Where `now` lacks something that `released` has. It may have more keys.
fn difference(released: &Value, now: &Value) -> Option<String> {
    match (released, now) {
        (Value::Object(released), Value::Object(now)) => {
            released.iter().find_map(|(key, value)| {
                let inner = now
                    .get(key)
                    .map_or(Some(" is gone".into()), |now| difference(value, now));
                Some(format!(".{key}{}", inner?))
            })
        }
        (Value::Array(released), Value::Array(now)) if released.len() == now.len() => released
            .iter()
            .zip(now)
            .find_map(|(released, now)| difference(released, now)),
        _ => (released != now).then(|| format!(" was {released}, and is {now}")),
    }
}

/// Each line is a command, and what the released program printed. It must never be refreshed.
#[test]
fn every_released_key_has_its_released_value() {
    for line in include_str!("data/released-output.tsv").lines() {
        let (command, released) = line.split_once('\t').unwrap();
        let released: Value = serde_json::from_str(released).unwrap();
        let args: Vec<_> = command
            .split(' ')
            .chain(["--json", "--from", PATH])
            .collect();
        let mut now: Value = serde_json::from_str(&run(&args, b"").stdout).unwrap();
        if command.starts_with("metrics") {
            let names = column(&released, "name");
            let was_released = |family: &Value| names.as_array().unwrap().contains(&family["name"]);
            let families = now.as_array_mut().unwrap();
            families.retain(was_released);
            // A new cause is a new series.
            for (family, old) in families.iter_mut().zip(released.as_array().unwrap()) {
                let labels = column(&old["series"], "labels");
                let series = family["series"].as_array_mut().unwrap();
                series.retain(|it| labels.as_array().unwrap().contains(&it["labels"]));
            }
        }
        assert_eq!(difference(&released, &now), None, "{command}");
    }
}

#[test]
fn the_program_reads_it_as_it_goes_however_it_was_saved() {
    let log = format!(
        "\u{feff}$ cat f\r\n{}\r\n$ echo\r\n{{\"other\": 1}}",
        STORED.replace(",\"", ",\r\n \"")
    );
    let clean = run(&["qp", "--from", "-"], STORED.as_bytes()).stdout;
    for bytes in [
        log.clone().into_bytes(),
        utf16(&log, u16::to_le_bytes),
        [gzip(log.as_bytes()), vec![0; 512]].concat(),
    ] {
        assert_eq!(run(&["qp", "--from", "-"], &bytes).stdout, clean);
    }
    let damaged = format!("$ cat f\n\n{}", STORED.replacen("\"host\"", "\n!", 1));
    assert!(run(&["--from", "-"], &damaged.as_bytes()[..1000])
        .stderr
        .contains("line 4, column 1"));
    let followed = format!("\n{STORED}{{\"a\": !}}");
    assert!(run(&["--from", "-"], followed.as_bytes())
        .stderr
        .contains("line 3, column 7"));
}

#[test]
fn what_a_command_drops_while_it_parses_changes_no_result() {
    let commands = "tree --all,qp,cq,mr,srq,top,wqe 17,why --all,metrics,metrics --why,";
    for driver in [r#""driver":"rxe""#, r#""driver":null"#] {
        let thinned = STORED.replace(r#""driver":"rxe""#, driver);
        // A file that does not start with its label is parsed whole.
        let whole = thinned.replacen('{', r#"{"note":0,"#, 1);
        for command in commands.split(',') {
            let mut args = Vec::from_iter(command.split_whitespace());
            args.extend(["--json", "--from", "-"]);
            let [thinned, whole] = [&thinned, &whole].map(|it| run(&args, it.as_bytes()));
            assert!(whole.status < 2, "{command}: {}", whole.stderr);
            assert!(thinned.stdout == whole.stdout, "{command}, {driver}");
            assert_eq!(thinned.stderr, whole.stderr, "{command}, {driver}");
        }
    }
}

#[test]
fn the_wrong_kind_of_file_gets_the_way_out() {
    let mut tar = b"node1.json".to_vec();
    tar.resize(257, 0);
    tar.extend(b"ustar");
    tar.resize(512, 0);
    tar.extend(STORED.as_bytes());
    for (command, bytes, way_out) in [
        (
            "raw",
            b"# rdma -r res show qp\nlink rxe0/1 82 88 69 73\n".to_vec(),
            "rdma -j -r",
        ),
        (
            "why",
            br#"[{"ifname":"rxe0","data":[82,88]}]"#.to_vec(),
            "rdmascope raw",
        ),
        ("why", gzip(&tar), "tar -xf"),
        ("qp", tar, "tar -xf"),
        ("raw", b"node1: link rxe0/1 82 88\n".to_vec(), "rdma -j -r"),
        (
            "why",
            format!("node1: {STORED}node2: {STORED}").into_bytes(),
            "pdsh",
        ),
    ] {
        let outcome = run(&[command, "--from", "-"], &bytes);
        assert_eq!((outcome.status, outcome.stderr.lines().count()), (2, 1));
        assert!(outcome.stderr.contains(way_out), "{}", outcome.stderr);
    }
}

#[test]
fn running_out_of_memory_is_called_that() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&gzip(br#"{"format": "rdmascope-snapshot""#))
        .unwrap();
    file.write_all(&gzip(&[b' '; 1 << 20]).repeat(200)).unwrap();
    let script = r#"ulimit -v 50000; exec "$0" --from "$1""#;
    let mut shell = Command::new("sh");
    let output = shell
        .args(["-c", script, env!("CARGO_BIN_EXE_rdmascope")])
        .arg(file.path())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(
        output.stderr.starts_with(b"rdmascope: out of memory"),
        "{output:?}"
    );
}

#[test]
fn diff_with_a_filter_leaves_out_the_host_and_other_owners() {
    let later = edited(|file| {
        file["host"]["name"] = "renamed".into();
        file["sample"]["devices"][0]["mrs"] = json!([]);
    });
    let outcome = run(&["diff", "--json", "--name", "trainer", PATH, "-"], &later);
    let changes = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(column(&changes, "kind"), json!(["owner", "mr", "mr"]));
    assert_eq!(outcome.stderr, "");

    let nobody = run(&["diff", "--pid", "99999", PATH, "-"], &later);
    assert_eq!(nobody.status, 0);
    assert!(nobody.stderr.contains("no owner"), "{}", nobody.stderr);
}

#[test]
fn colour_is_as_asked() {
    let coloured = |when| {
        run(&["pd", "--from", PATH, "--color", when], b"")
            .stdout
            .contains('\x1b')
    };
    assert_eq!(["always", "never"].map(coloured), [true, false]);
}

#[test]
fn the_program_goes_by_its_own_name() {
    let version = concat!("rdmascope ", env!("CARGO_PKG_VERSION"), "\n");
    assert_eq!(run(&["-V"], b"").stdout, version);
    let long = run(&["--version"], b"").stdout;
    assert!(long.starts_with(version), "{long}");
    assert_eq!(long.contains("probes"), cfg!(feature = "probes"));
    assert!(long.ends_with("formats: snapshot 1, history 1, raw record 1\n"));
    let manual = run(&["generate", "man"], b"").stdout;
    assert!(manual.contains("\n.TH rdmascope 8 "), "{manual}");
}
