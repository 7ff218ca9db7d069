// SPDX-License-Identifier: GPL-2.0

//! Records and readers of different ages, both ways round.

use rdmascope::wire as today;

/// The decoder's own source, with the sections that a later version might have.
#[allow(dead_code)]
#[path = "../../../rust/wire"]
mod next {
    pub mod decode;
    pub mod encode;
    pub mod field;
    pub mod header;
    pub mod names;
    #[path = "sections.rs"]
    mod released;
    pub mod section;

    pub mod sections {
        pub use super::released::{Ring, Sge, Wqe};
        use super::section::{sections, FieldInfo, Layout, Section, Show};
        use super::{field::Field, names::ArmState};

        sections! {
            Cq = 6 "cq" 22 {
                Named cqn: u32,
                Named index: u32,
                Raw kernel: bool,
                Named arm_state: ArmState,
                Named num_wq: u32,
                Named overruns: u64,
            } {
                Named events: Option<u64>,
                Raw vector: Option<u8>,
            }

            Age = 1000 "age" 8 {
                Raw created_ns: u64,
            }
        }
    }
}

use next::decode::Record;
use next::field::Value;
use next::sections::{Age, Cq};

fn stored_cq() -> Vec<u8> {
    const_hex::decode(include_str!("records/rxe-v1-cq.hex").replace('\n', "")).unwrap()
}

/// The stored record, with `extra` after the fields of its first section.
fn with_extra_bytes(extra: &[u8]) -> Vec<u8> {
    let mut bytes = stored_cq();
    let end = 20 + usize::from(bytes[18]);
    bytes.splice(end..end, extra.iter().copied());
    bytes[8] += extra.len() as u8;
    bytes[18] += extra.len() as u8;
    bytes
}

#[test]
fn an_old_record_decodes_in_a_reader_with_more_fields_and_sections() {
    let bytes = stored_cq();
    let record = Record::parse(&bytes).unwrap();
    let cq: Cq = record.get().unwrap();
    assert_eq!((cq.num_wq, cq.events, cq.vector), (8, None, None));
    assert_eq!(record.get::<Age>(), None);
    assert_eq!(record.rings().next().unwrap().ring.capacity, 255);

    let (field, value) = record.sections().next().unwrap().fields().last().unwrap();
    assert_eq!((field.name, value), ("vector", Value::Absent));
}

#[test]
fn a_record_may_end_between_later_fields_but_not_inside_one() {
    let events = [1, 7, 0, 0, 0, 0, 0, 0, 0];
    let bytes = with_extra_bytes(&events);
    let cq: Cq = Record::parse(&bytes).unwrap().get().unwrap();
    assert_eq!((cq.events, cq.vector), (Some(7), None));
    for length in 1..events.len() {
        let error = Record::parse(&with_extra_bytes(&events[..length])).unwrap_err();
        assert_eq!(error, next::header::Error::Section(16), "{length}");
    }
}

#[test]
fn a_longer_record_decodes_in_todays_reader() {
    let cq = Cq {
        overruns: 3,
        events: Some(u64::MAX),
        vector: Some(2),
        ..Cq::default()
    };
    let mut bytes = [0; today::MAX_RECORD];
    let mut out = next::encode::Encoder::new(&mut bytes, next::names::Kind::CQ, 1).unwrap();
    out.push(&Age { created_ns: 5 }).unwrap();
    out.push(&cq).unwrap();
    out.finish().unwrap();

    assert_eq!(Record::parse(&bytes).unwrap().get(), Some(cq));
    let record = today::Record::parse(&bytes).unwrap();
    assert_eq!(record.get::<today::Cq>().unwrap().overruns, 3);
}
