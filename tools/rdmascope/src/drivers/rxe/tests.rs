// SPDX-License-Identifier: GPL-2.0

//! The facts that an administrator and an ordinary user get from the same QP.

use super::{fields::Fields, qp};
use crate::model::{Attributes, DropReason, MemoryCheck, Opcode, QpFacts};
use crate::wire::{self, *};

fn record(write: impl FnOnce(&mut Encoder) -> Result<(), Full>) -> Vec<u8> {
    let mut bytes = vec![0; MAX_RECORD];
    let mut out = Encoder::new(&mut bytes, Kind::QP, 17).unwrap();
    write(&mut out).unwrap();
    out.finish().unwrap();
    bytes
}

/// The attributes that the module makes of a record.
fn named(record: Record) -> Attributes {
    let attributes = Attributes::build(|list| {
        for section in record.sections() {
            let queue = section.get::<Ring>().map(|ring| ring.queue);
            for (field, value) in section.fields() {
                if field.show != Show::Named || value == Value::Absent {
                    continue;
                }
                let prefix = attribute_prefix(section.id, queue, field.name);
                let list = list.name(format!("{prefix}{}", field.name).as_bytes());
                match value {
                    Value::Bool(yes) => list.number(yes.into()),
                    Value::U32(n) | Value::Flags { bits: n, .. } => list.number(n.into()),
                    Value::U64(n) => list.number(n),
                    _ => list.text(value.to_string().as_bytes()),
                }
            }
        }
        Ok::<_, ()>(())
    });
    attributes.unwrap()
}

/// The facts from the record, and those from its attributes.
fn both_views(bytes: &[u8]) -> [QpFacts; 2] {
    let record = Record::parse(bytes).unwrap();
    let attributes = named(record);
    [Fields::Raw(record), Fields::Named(&attributes)]
        .map(|fields| qp::facts(fields, &QpFacts::default()))
}

fn refusal(check: Check, dropped: bool) -> Refusal {
    Refusal {
        check,
        dropped,
        key: 0x123,
        addr: Some(0x1000),
        mrn: Some(4),
        mr_iova: Some(0x2000),
        mr_length: Some(64),
        ..Refusal::default()
    }
}

#[test]
fn an_ordinary_user_gets_all_but_the_secrets() {
    let bytes = record(|out| {
        out.push(&wire::Path {
            sgid: Some(Gid([1; 16])),
            dgid: Some(Gid([2; 16])),
            sgid_index: 3,
            netdev_mtu: Some(1500),
            ..Default::default()
        })?;
        out.push(&wire::Requester {
            start_psn: 5,
            task: TaskState::BUSY,
            waits: wire::Waits::RNR_TIMER,
            ..Default::default()
        })?;
        out.push(&wire::Responder {
            start_psn: 6,
            packets_queued: 1,
            ..Default::default()
        })?;
        out.push(&wire::FirstError {
            side: Side::RESPONDER,
            status: Status::REM_ACCESS_ERR,
            request: Some(Request::RDMA_READ),
            cause: Some(Cause::RKEY_VIOLATION),
            wr_id: Some(7),
            ..Default::default()
        })?;
        out.push(&refusal(Check::OUT_OF_RANGE, false))?;
        out.push(&Oldest {
            opcode: Some(wire::Opcode::RDMA_READ),
            ..Default::default()
        })?;
        out.push(&Ring {
            queue: Queue::RECV,
            ring_state: RingState::MALFORMED,
            ..Default::default()
        })
    });
    let [mut raw, named] = both_views(&bytes);
    assert_eq!(named.path.source_index, Some(3));
    assert_eq!(named.responder.start_psn, Some(6));
    assert_eq!(named.receive_queue.header_damaged, Some(true));
    let oldest = named.requester.oldest.as_ref().unwrap();
    assert_eq!(oldest.opcode, Some(Opcode::RdmaRead));

    let error = raw.first_error.as_mut().unwrap();
    let access = error.access.as_mut().unwrap();
    assert_eq!(access.check, MemoryCheck::OutOfRange);
    assert_eq!(error.work.wr_id.take(), Some(7));
    assert_eq!(access.key.take(), Some(0x123));
    assert_eq!(access.address.take(), Some(0x1000));
    assert_eq!(access.region.as_mut().unwrap().address.take(), Some(0x2000));
    // The RDMA core gives these.
    (raw.requester.next_psn, raw.responder.expected_psn) = (None, None);
    assert_eq!(format!("{raw:#?}"), format!("{named:#?}"));
}

#[test]
fn only_the_record_tells_a_wrong_key_from_another_pds() {
    let bytes = record(|out| {
        out.push(&wire::FirstError::default())?;
        out.push(&refusal(Check::OTHER_PD, false))
    });
    let checks = both_views(&bytes).map(|facts| facts.first_error.unwrap().access.unwrap().check);
    assert_eq!(checks, [MemoryCheck::UnknownKey, MemoryCheck::OtherPd]);
}

#[test]
fn the_refusal_behind_a_drop_is_not_given_to_the_error() {
    let bytes = record(|out| {
        out.push(&wire::FirstError::default())?;
        out.push(&refusal(Check::STALE_KEY, true))?;
        out.push(&Drops {
            icrc: Some(2),
            access: Some(1),
            ..Default::default()
        })?;
        out.push(&LastDrop {
            reason: wire::DropReason::ACCESS,
            ..Default::default()
        })
    });
    for facts in both_views(&bytes) {
        assert!(facts.first_error.unwrap().access.is_none());
        let drops = facts.drops.unwrap();
        assert_eq!(
            drops.counts,
            [(DropReason::Checksum, 2), (DropReason::Access, 1)]
        );
        assert_eq!(
            drops.last.unwrap().access.unwrap().check,
            MemoryCheck::StaleKey
        );
    }
}

#[test]
fn an_idle_qp_has_no_traffic_and_that_of_an_older_module_is_unknown() {
    for facts in both_views(&record(|out| out.push(&Times::default()))) {
        assert_eq!(facts.traffic.map(|traffic| traffic.packets_sent), Some(0));
    }
    for facts in both_views(&record(|out| out.push(&wire::Responder::default()))) {
        assert!(facts.traffic.is_none() && facts.state_since_ns.is_none());
    }
}
