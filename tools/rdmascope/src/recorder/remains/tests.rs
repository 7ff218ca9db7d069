// SPDX-License-Identifier: GPL-2.0

//! What `why` finds in the remains, and what it must not.

use super::*;
use crate::diagnosis::diagnose;
use crate::drivers::rxe;
use crate::model::{Host, Owner};
use crate::sources::rxe_failed::{decode, Clocks};
use crate::wire::failed_file::{self, Destruction, Name, Summary, PATH};
use crate::wire::{
    self, Cause, Encoder, FirstError, Kind, Queue, Record, Side, Status, MAX_RECORD,
};
use crate::world::select::OwnerFilter;

const SECOND: u64 = 1_000_000_000;
const NOW: Clocks = Clocks {
    boot_ns: 100 * SECOND,
    time_ns: 5000 * SECOND,
    monotonic_ns: 90 * SECOND,
};

/// QP 19, whose retries ran out. It sent from 192.0.2.1 to QP 20 at 192.0.2.2, and used CQ 1.
fn gave_up() -> Vec<u8> {
    let text = include_str!("../../../tests/records/rxe-v1-qp-failed.hex");
    const_hex::decode(text.replace('\n', "")).unwrap()
}

/// QP 19 or, as number 20, its peer, with another error.
fn failed(qpn: u32, change: impl FnOnce(&mut FirstError, &mut wire::Path)) -> Vec<u8> {
    let stored = gave_up();
    let record = Record::parse(&stored).unwrap();
    let (mut error, mut path) = (record.get().unwrap(), record.get::<wire::Path>().unwrap());
    if qpn == 20 {
        (path.sgid, path.dgid, path.dest_qpn) = (path.dgid, path.sgid, Some(19));
    }
    change(&mut error, &mut path);
    encode(Kind::QP, qpn, |out| {
        let identity = record.get().unwrap();
        out.push(&wire::Qp { qpn, ..identity })?;
        out.push(&path)?;
        out.push(&record.get::<wire::Requester>().unwrap())?;
        out.push(&record.get::<wire::Responder>().unwrap())?;
        out.push(&error)?;
        record.rings().try_for_each(|view| out.push(&view.ring))
    })
}

/// QP 20, which failed as a responder that long after QP 19's retries ran out.
fn responder(status: Status, cause: Cause, later_ns: i64) -> Vec<u8> {
    failed(20, |error, _| {
        (error.side, error.status, error.cause) = (Side::RESPONDER, status, Some(cause));
        error.time_ns = error.time_ns.saturating_add_signed(later_ns);
    })
}

fn overrun(cqn: u32) -> Vec<u8> {
    encode(Kind::CQ, cqn, |out| {
        out.push(&wire::Cq {
            cqn,
            overruns: 2,
            ..Default::default()
        })?;
        out.push(&wire::Ring {
            queue: Queue::CQ,
            capacity: 3,
            depth: 3,
            producer_index: 3,
            ..Default::default()
        })?;
        out.push(&wire::Completions {
            receives: Some(3),
            ..Default::default()
        })
    })
}

type Written = std::result::Result<(), wire::Full>;

fn encode(kind: Kind, id: u32, write: impl FnOnce(&mut Encoder) -> Written) -> Vec<u8> {
    let mut bytes = vec![0; MAX_RECORD];
    let mut out = Encoder::new(&mut bytes, kind, id).unwrap();
    write(&mut out).unwrap();
    let length = out.finish().unwrap();
    bytes.truncate(length);
    bytes
}

/// The records were destroyed a second apart, from 10 s after the boot.
fn file(records: &[Vec<u8>], change: impl Fn(usize, &mut Destruction)) -> Vec<u8> {
    let count = records.len() as u32;
    let mut bytes = Summary { count, dropped: 4 }.encode().unwrap().to_vec();
    for (index, record) in records.iter().enumerate() {
        let mut destruction = Destruction {
            time_ns: (10 + index as u64) * SECOND,
            device_index: 3,
            device_name: Name::new(b"rxe0"),
            owner: failed_file::Owner {
                pid: 77,
                start_ns: 2 * SECOND,
                uid: 1000,
                comm: Name::new(b"job"),
            },
        };
        change(index, &mut destruction);
        bytes.extend(destruction.encode().unwrap());
        bytes.extend(record);
    }
    bytes
}

fn store(bytes: &[u8]) -> Result<Store> {
    let host = Host {
        modules: vec![rxe::MODULE.into()],
        privileged: true,
        ..Host::default()
    };
    decode(bytes, host, NOW)
}

/// Each finding and warning of each of the remains, from its root on.
fn chains_in(bytes: &[u8]) -> Vec<String> {
    let mut chains = Vec::new();
    for (_, snapshot) in failures(&store(bytes).unwrap()) {
        let snapshots = [snapshot];
        let window = drivers::window(&snapshots, Basis::Records);
        let diagnosis = diagnose(&window, &OwnerFilter::default()).unwrap();
        for finding in diagnosis.findings.iter().chain(&diagnosis.warnings) {
            let seen = finding.observations();
            let seen = seen.map(|it| format!("{} {}", it.cause.id, it.subject.named().id));
            chains.push(seen.collect::<Vec<_>>().join(", "));
        }
    }
    chains
}

fn chains(records: &[Vec<u8>]) -> Vec<String> {
    chains_in(&file(records, |_, _| ()))
}

#[test]
fn a_dead_qp_has_its_owner_its_time_and_its_first_error() {
    let store = store(&file(&[gave_up()], |_, _| ())).unwrap();
    let [(boot_ns, snapshot)] = &failures(&store)[..] else {
        panic!("{store:?}");
    };
    assert_eq!((*boot_ns, store.dropped), (10 * SECOND, 4));
    assert_eq!(snapshot.sample.time_ns, 4910 * SECOND);
    let [process] = &snapshot.sample.processes[..] else {
        panic!("{snapshot:?}");
    };
    let ticks = 2 * rustix::param::clock_ticks_per_second();
    assert_eq!((process.uid, process.start_ticks), (Some(1000), ticks));

    let window = drivers::window(std::slice::from_ref(snapshot), Basis::Records);
    let diagnosis = diagnose(&window, &OwnerFilter::default()).unwrap();
    let text = serde_json::to_string(&diagnosis.findings).unwrap();
    for part in [
        "RETRY_EXC_ERR",
        "wr_id 0x7",
        "\"job\"",
        "rxe0",
        "\"certain\"",
    ] {
        assert!(text.contains(part), "{part} is not in {text}");
    }
}

#[test]
fn a_peer_that_is_not_kept_is_not_said_to_be_destroyed() {
    let to_its_own_address = failed(19, |_, path| path.dgid = path.sgid);
    for record in [gave_up(), to_its_own_address] {
        assert_eq!(chains(&[record]), ["retries-exhausted 19"]);
    }
}

#[test]
fn a_netdev_is_not_blamed_for_what_it_is_like_at_the_end() {
    let narrow = failed(19, |_, path| path.netdev_mtu = Some(20));
    assert_eq!(chains(&[narrow]), ["retries-exhausted 19"]);
    let lost_link = failed(19, |error, _| error.side = Side::NETDEV);
    assert_eq!(chains(&[lost_link]), ["qp-error 19"]);
}

#[test]
fn both_ends_of_a_refused_request_are_one_finding() {
    let requester = failed(19, |error, _| error.status = Status::REM_ACCESS_ERR);
    let peer = responder(Status::REM_ACCESS_ERR, Cause::RKEY_VIOLATION, 5);
    let records = [requester, peer];
    assert_eq!(chains(&records), ["qp-error 20, qp-error 19"]);

    let on_two_devices = file(&records, |index, it| it.device_index = index as u32);
    assert_eq!(chains_in(&on_two_devices), ["qp-error 19", "qp-error 20"]);
}

#[test]
fn a_peer_explains_silence_only_if_it_failed_first() {
    let peer = |later_ns| responder(Status::LOC_LEN_ERR, Cause::MALFORMED_WQE, later_ns);
    assert_eq!(
        chains(&[gave_up(), peer(-5)]),
        ["qp-error 20, retries-exhausted 19"]
    );
    assert_eq!(
        chains(&[gave_up(), peer(5)]),
        ["retries-exhausted 19", "qp-error 20"]
    );
}

#[test]
fn a_cq_goes_only_with_the_qp_that_it_failed() {
    let receiver = responder(Status::GENERAL_ERR, Cause::CQ_OVERFLOW, -5);
    assert_eq!(
        chains(&[receiver, overrun(2), gave_up(), overrun(1)]),
        [
            "cq-overrun 2",
            "cq-overrun 1, qp-error 20, retries-exhausted 19"
        ]
    );
    assert_eq!(
        chains(&[gave_up(), overrun(1)]),
        ["retries-exhausted 19", "cq-overrun 1"]
    );
}

#[test]
fn an_owner_out_of_sight_has_no_pid() {
    let store = store(&file(&[gave_up()], |_, it| it.owner.pid = 0)).unwrap();
    let sample = &failures(&store)[0].1.sample;
    assert_eq!(sample.devices[0].qps[0].owner, Owner::Unknown);
    assert_eq!(sample.processes, []);
}

#[test]
fn a_file_that_is_cut_off_or_of_another_version_is_refused() {
    let mut bytes = file(&[gave_up(), overrun(1)], |_, _| ());
    for length in 0..bytes.len() {
        let message = store(&bytes[..length]).unwrap_err().to_string();
        assert!(message.starts_with(PATH), "{message}");
    }
    bytes[4] = 2;
    assert!(store(&bytes).unwrap_err().to_string().contains("version 2"));

    let hollow = file(&[encode(Kind::QP, 19, |_| Ok(()))], |_, _| ());
    assert!(store(&hollow).unwrap_err().to_string().contains("lacks"));
}
