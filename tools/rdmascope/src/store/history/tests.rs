// SPDX-License-Identifier: GPL-2.0

use std::sync::Arc;

use super::*;
use crate::model::{Event, EventKind, Host, Process};

const SECOND: u64 = 1_000_000_000;

fn event(pid: u32, number: u32) -> Event {
    let boot_ns = u64::from(number);
    let at = Timestamp {
        time_ns: 9000 * SECOND + boot_ns,
        boot_ns,
    };
    Event {
        process: Some(Arc::new(Process {
            pid,
            name: "a\n\"b".into(),
            ..Process::default()
        })),
        ..Event::new(
            at,
            EventKind::QpDestroyed {
                qpn: number,
                sgid: None,
                ending: None,
            },
        )
    }
}

fn writer(directory: &Path) -> Writer {
    let mut writer = Writer::open(directory, LEAST_LIMIT).unwrap();
    let host = Host {
        boot_id: Some("boot".into()),
        ..Host::default()
    };
    writer.begin(Recording {
        host,
        ..Recording::default()
    });
    writer
}

fn write(directory: &Path, events: impl IntoIterator<Item = Event>) {
    let mut writer = writer(directory);
    events.into_iter().for_each(|event| writer.append(&event));
    writer.flush();
}

fn read(directory: &Path) -> (Vec<Event>, Vec<String>) {
    let mut reader = Reader::open(directory, None).unwrap();
    let events = reader.by_ref().map(|entry| entry.event).collect();
    (events, reader.take_damage(false))
}

fn lost(events: &[Event]) -> usize {
    let count = |event: &Event| match event.what {
        EventKind::Lost { count } => count as usize,
        _ => 0,
    };
    events.iter().map(count).sum()
}

#[test]
fn events_come_back_in_order_across_lanes_segments_and_runs() {
    let directory = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let events =
        Vec::from_iter((0..3000).map(|at| event([1, random.u32(2..999)][random.usize(..2)], at)));
    events
        .chunks(1100)
        .for_each(|run| write(directory.path(), run.to_vec()));
    assert!(list(directory.path())
        .unwrap()
        .0
        .iter()
        .any(|it| it.lane == SPILL));
    assert_eq!(read(directory.path()), (events, vec![]));
}

#[test]
fn a_flood_pushes_out_only_itself_and_the_loss_is_counted() {
    let directory = tempfile::tempdir().unwrap();
    let pid = |at| if at % 200 == 0 { 2 + at } else { 1 };
    write(directory.path(), (0..30_000).map(|at| event(pid(at), at)));
    let (events, _) = read(directory.path());
    let pids = Vec::from_iter(
        events
            .iter()
            .filter_map(|it| Some(it.process.as_ref()?.pid)),
    );
    assert_eq!(pids.iter().filter(|&&pid| pid != 1).count(), 150);
    assert_eq!(pids.len() + lost(&events), 30_000);
    let files = fs::read_dir(directory.path()).unwrap();
    let size: u64 = files.map(|it| it.unwrap().metadata().unwrap().len()).sum();
    assert!(
        (LEAST_LIMIT * 9 / 10..=LEAST_LIMIT).contains(&size),
        "{size}"
    );
}

#[test]
fn at_the_limit_the_oldest_go() {
    let directory = tempfile::tempdir().unwrap();
    write(directory.path(), (0..10_000).map(|at| event(at, at)));
    let (events, damage) = read(directory.path());
    let dropped = lost(&events[..1]) as u32;
    assert!(dropped > 0 && damage.is_empty());
    assert_eq!(
        events[1..],
        Vec::from_iter((dropped..10_000).map(|at| event(at, at)))
    );
}

#[test]
fn all_before_a_cut_opens_and_the_cut_is_named() {
    let directory = tempfile::tempdir().unwrap();
    let events = Vec::from_iter((0..3).map(|at| event(at, at)));
    write(directory.path(), events.clone());
    let path = directory.path().join("main-00000001.jsonl");
    let whole = fs::read(&path).unwrap();
    let header = whole.iter().position(|&byte| byte == b'\n').unwrap();
    for length in header + 1..whole.len() {
        fs::write(&path, &whole[..length]).unwrap();
        let lines = whole[..length]
            .iter()
            .filter(|&&byte| byte == b'\n')
            .count();
        let (read, damage) = read(directory.path());
        assert_eq!(read, events[..lines - 1]);
        let named = damage
            .concat()
            .ends_with(&format!("01.jsonl: it is cut off in line {}", lines + 1));
        assert_eq!(named, whole[length - 1] != b'\n', "{damage:?}");
    }
}

#[test]
fn a_damaged_line_costs_only_itself_and_a_later_format_is_refused_by_name() {
    let directory = tempfile::tempdir().unwrap();
    write(directory.path(), (0..3).map(|at| event(at, at)));
    let path = directory.path().join("main-00000001.jsonl");
    let whole = fs::read_to_string(&path).unwrap();
    fs::write(
        &path,
        whole.replace("\"seq\":1,", "\0\0").replace('\n', "\r\n"),
    )
    .unwrap();
    let (events, damage) = read(directory.path());
    assert_eq!(
        (&events[0], lost(&events), &events[2]),
        (&event(0, 0), 1, &event(2, 2))
    );
    assert!(damage[0].ends_with("line 3 is damaged"), "{damage:?}");

    fs::write(&path, whole.replace("\"version\":1", "\"version\":2")).unwrap();
    let error = Reader::open(directory.path(), None)
        .err()
        .unwrap()
        .to_string();
    assert!(error.contains("its format is version 2"), "{error}");
}

#[test]
fn a_clock_that_steps_back_moves_the_earlier_events_with_it() {
    let directory = tempfile::tempdir().unwrap();
    let mut writer = writer(directory.path());
    for (number, step) in [(1, 0), (2, 3600 * SECOND)] {
        let mut event = event(1, number);
        event.at.time_ns -= step;
        writer.append(&event);
        writer.flush();
    }
    let times = Vec::from_iter(read(directory.path()).0.iter().map(|it| it.at.time_ns));
    assert_eq!(times, [5400 * SECOND + 1, 5400 * SECOND + 2]);
}

#[test]
fn a_reader_follows_the_writer_and_a_second_writer_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    let mut writer = writer(directory.path());
    writer.append(&event(1, 0));
    writer.flush();
    let mut reader = Reader::open(directory.path(), None).unwrap();
    assert_eq!(reader.by_ref().count(), 1);
    for at in 1..600 {
        writer.append(&event(at % 7, at));
        writer.flush();
        assert_eq!(
            Vec::from_iter(reader.by_ref().map(|it| it.event)),
            [event(at % 7, at)]
        );
    }
    assert!(Writer::open(directory.path(), LEAST_LIMIT).is_err());
}
