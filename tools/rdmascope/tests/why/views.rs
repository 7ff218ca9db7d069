// SPDX-License-Identifier: GPL-2.0

//! What is concluded from more, or less, of a connection.

use super::world::{host, Node};
use super::{diagnose, findings_in, given, refused, retrying};
use rdmascope::model::{Gap, Snapshot, Topic};
use rdmascope::wire::{QpState, Side, Status};

const NOTHING: [&str; 0] = [];

#[test]
fn each_side_alone_finds_a_missing_receive_and_together_they_make_one_finding() {
    let story = refused(|_| {});
    assert_eq!(findings_in(&[story.only_a()]), ["no-receive a/17"]);
    assert_eq!(findings_in(&[story.only_b()]), ["no-receive b/17"]);
    assert_eq!(
        findings_in(&[story.only_a(), story.only_b()]),
        ["no-receive b/17 > rnr-wait a/17"]
    );
}

#[test]
fn a_peer_out_of_view_is_not_called_destroyed() {
    let story = retrying(|w| w.b.qps.clear());
    assert_eq!(findings_in(&[story.only_a()]), ["no-answer a/17"]);
    assert_eq!(
        findings_in(&[story.only_a(), story.only_b()]),
        ["peer-destroyed a/17 > no-answer a/17"]
    );
}

#[test]
fn nor_is_one_that_an_incomplete_list_lacks() {
    let mut snapshot = retrying(|w| w.b.qps.clear()).one_host();
    snapshot.omitted.push(Gap {
        unwatched: String::new(),
        permanent: false,
        topic: Topic::Objects,
        message: String::new(),
    });
    assert_eq!(findings_in(&[snapshot]), ["no-answer a/17"]);
}

#[test]
fn only_a_local_peer_is_missed_by_an_idle_qp() {
    let story = given(|w| w.b.qps.clear());
    assert_eq!(findings_in(&[story.one_host()]), ["idle-peer-gone a/17"]);
    assert_eq!(findings_in(&[story.only_a(), story.only_b()]), NOTHING);
}

#[test]
fn a_namesake_on_another_network_is_not_the_peer() {
    let story = refused(|_| {});
    let twin = Node::new(2, 9);
    let elsewhere = host("third", &[("c", &twin, &twin)]);
    assert_eq!(
        findings_in(&[elsewhere, story.only_a(), story.only_b()]),
        ["no-receive b/17 > rnr-wait a/17"]
    );
}

#[test]
fn a_device_in_two_snapshots_counts_once() {
    let story = refused(|_| {});
    assert_eq!(
        findings_in(&[story.one_host(), story.one_host()]),
        ["no-receive b/17 > rnr-wait a/17"]
    );
}

#[test]
fn a_snapshot_with_one_sample_is_refused() {
    let error = diagnose(&[Snapshot::default()]).unwrap_err();
    assert!(error.to_string().contains("one sample"), "{error}");
}

#[test]
fn without_raw_records_a_failed_qp_is_still_found_and_the_gap_is_noted() {
    let mut snapshot = given(|w| w.a.qp().qp.state = QpState::ERR).one_host();
    for sample in snapshot.earlier.iter_mut().chain([&mut snapshot.sample]) {
        sample.devices[0].qps[0].raw = None;
    }
    let snapshots = [snapshot];
    assert_eq!(findings_in(&snapshots), ["qp-error a/17"]);
    let notes = diagnose(&snapshots).unwrap().notes;
    assert!(
        notes[0].starts_with("a: only the state of 1 QP"),
        "{notes:?}"
    );
}

#[test]
fn no_damage_to_a_record_makes_a_rule_panic_or_loop() {
    let failed = given(|w| {
        w.a.qp().fail(Side::REQUESTER, Status::RETRY_EXC_ERR);
        w.b.qp().fail(Side::RESPONDER, Status::REM_INV_REQ_ERR);
    });
    for story in [failed, retrying(|_| {}), refused(|_| {})] {
        let good = story.one_host();
        let mut seed = 1u64;
        let mut random = |bound: usize| {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
            (seed >> 33) as usize % bound
        };
        for _ in 0..1000 {
            let mut snapshot = good.clone();
            for _ in 0..8 {
                let (device, at, byte) = (random(2), random(300), [0, 1, 6, 12, 0xff][random(5)]);
                for sample in snapshot.earlier.iter_mut().chain([&mut snapshot.sample]) {
                    sample.devices[device].qps[0].raw.as_mut().unwrap().0[at] = byte;
                }
            }
            for finding in diagnose(&[snapshot]).unwrap().findings {
                assert!(finding.root.remedy.is_some(), "{finding:?}");
            }
        }
    }
}
