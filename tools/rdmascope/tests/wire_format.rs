// SPDX-License-Identifier: GPL-2.0

//! The record format: round trips, damage, growth, and its manual.

use fastrand::Rng;
use rdmascope::wire::{
    ring_file::{Query, Range},
    *,
};

const MANUAL: &str = include_str!("../../../Documentation/rxe-format.rst");

fn any<S: Section>(rng: &mut Rng) -> S {
    let bytes: Vec<u8> = (0..S::LAYOUT.size)
        .map(|_| if rng.bool() { 0 } else { rng.u8(..) })
        .collect();
    S::decode(&bytes).unwrap()
}

fn record(fill: u8, write: impl FnOnce(&mut Encoder)) -> Vec<u8> {
    let mut buffer = vec![fill; 2 * MAX_RECORD];
    let mut out = Encoder::new(&mut buffer, Kind::QP, 17).unwrap();
    write(&mut out);
    let length = out.finish().unwrap();
    buffer.truncate(length);
    buffer
}

fn any_record(rng: &mut Rng) -> Vec<u8> {
    record(0, |out| {
        out.push(&any::<Qp>(rng)).unwrap();
        out.push(&any::<Path>(rng)).unwrap();
        out.push(&any::<Ring>(rng)).unwrap();
        out.push(&any::<Wqe>(rng)).unwrap();
        out.push(&any::<Sge>(rng)).unwrap();
    })
}

fn values(bytes: &[u8]) -> Result<Vec<(&'static str, Value)>, Error> {
    let fields = Record::parse(bytes)?.sections().flat_map(|s| s.fields());
    Ok(fields.map(|(field, value)| (field.name, value)).collect())
}

fn set_length(bytes: &mut [u8], length: usize) {
    bytes[8..12].copy_from_slice(&(length as u32).to_le_bytes());
}

#[test]
fn every_section_survives_a_round_trip_and_sets_each_of_its_bytes() {
    fn check<S: Section + PartialEq + std::fmt::Debug>() -> u16 {
        for seed in 0..200 {
            let section: S = any(&mut Rng::with_seed(seed));
            let bytes = record(0x00, |out| out.push(&section).unwrap());
            assert_eq!(bytes, record(0xff, |out| out.push(&section).unwrap()));
            assert_eq!(bytes.len(), Header::SIZE + S::ENCODED);
            assert_eq!(Record::parse(&bytes).unwrap().get(), Some(section));
        }
        S::LAYOUT.id
    }
    let checked = [
        check::<Qp>(),
        check::<Path>(),
        check::<Requester>(),
        check::<Responder>(),
        check::<FirstError>(),
        check::<Cq>(),
        check::<Mr>(),
        check::<Srq>(),
        check::<Ring>(),
        check::<Wqe>(),
        check::<Sge>(),
        check::<Times>(),
        check::<Traffic>(),
        check::<Refusal>(),
        check::<Drops>(),
        check::<LastDrop>(),
        check::<Unmapped>(),
        check::<Oldest>(),
        check::<Completions>(),
        check::<Channel>(),
        check::<Destination>(),
    ];
    assert!(LAYOUTS.iter().map(|layout| layout.id).eq(checked));
}

#[test]
fn a_record_stops_at_its_limit() {
    let bytes = record(0, |out| while out.push(&Sge::default()).is_ok() {});
    assert!((MAX_RECORD - Sge::ENCODED..=MAX_RECORD).contains(&bytes.len()));
    assert!(Record::parse(&bytes).is_ok());
    assert!(Encoder::new(&mut [0; Header::SIZE - 1], Kind::QP, 1).is_err());
}

#[test]
fn a_reader_skips_new_sections_and_new_fields() {
    let old = any_record(&mut Rng::with_seed(1));
    let mut new = old[..Header::SIZE].to_vec();
    for section in Record::parse(&old).unwrap().sections() {
        new.extend(section.id.to_le_bytes());
        new.extend((section.bytes.len() as u16 + 3).to_le_bytes());
        new.extend(section.bytes);
        new.extend([1, 2, 3]);
        new.extend([0xe7, 0x03, 2, 0, 4, 5]);
    }
    let length = new.len();
    set_length(&mut new, length);
    assert_eq!(values(&new), values(&old));

    let view = Record::parse(&new).unwrap().rings().next().unwrap();
    let sges: Vec<_> = view.entries().map(|entry| entry.sges().count()).collect();
    assert_eq!(sges, [1]);
}

#[test]
fn entries_belong_to_the_ring_before_them() {
    let bytes = record(0, |out| {
        for (queue, entries) in [(Queue::SEND, &[2, 0][..]), (Queue::RECV, &[1])] {
            let ring = Ring {
                queue,
                ..Ring::default()
            };
            out.push(&ring).unwrap();
            for &sges in entries {
                out.push(&Wqe::default()).unwrap();
                (0..sges).for_each(|_| out.push(&Sge::default()).unwrap());
            }
        }
    });
    let shape = |queue| {
        let view = Record::parse(&bytes).unwrap().ring(queue)?;
        Some(view.entries().map(|e| e.sges().count()).collect::<Vec<_>>())
    };
    assert_eq!(shape(Queue::SEND), Some(vec![2, 0]));
    assert_eq!(shape(Queue::RECV), Some(vec![1]));
    assert_eq!(shape(Queue::SRQ), None);
}

#[test]
fn each_kind_of_damage_is_named() {
    let good = any_record(&mut Rng::with_seed(1));
    let error = |damage: &dyn Fn(&mut Vec<u8>)| {
        let mut bytes = good.clone();
        damage(&mut bytes);
        Record::parse(&bytes).unwrap_err()
    };
    assert_eq!(error(&|b| b[0] = 0), Error::NotRxe);
    assert_eq!(error(&|b| b[4] = 2), Error::Version(2));
    assert_eq!(error(&|b| set_length(b, 15)), Error::Length(15));
    assert_eq!(error(&|b| set_length(b, 3073)), Error::Length(3073));
    assert_eq!(error(&|b| b[18] -= 1), Error::Section(16));
    assert_eq!(error(&|b| b[19] = 1), Error::Section(16));
    for found in MAGIC.len()..good.len() {
        let needed = if found < 16 { 16 } else { good.len() };
        let expected = Error::Truncated { needed, found };
        assert_eq!(error(&|b| b.truncate(found)), expected);
    }
}

#[test]
fn a_damaged_record_is_refused_or_wholly_readable() {
    for seed in 0..5000 {
        let rng = &mut Rng::with_seed(seed);
        let mut bytes = any_record(rng);
        for _ in 0..rng.u32(1..8) {
            let at = rng.usize(..bytes.len());
            bytes[at] = if rng.bool() { rng.u8(..12) } else { rng.u8(..) };
        }
        for section in Record::parse(&bytes).iter().flat_map(Record::sections) {
            let shown = section.fields().filter(|(_, v)| !v.to_string().is_empty());
            let known = section.layout().map_or(0, |layout| layout.fields.len());
            assert_eq!(shown.count(), known, "seed {seed}");
        }
    }
}

#[test]
fn values_without_a_name_are_still_shown() {
    assert_eq!(QpState(3).to_string(), "RTS");
    assert_eq!(QpState(9).to_string(), "unknown(9)");
    assert_eq!(Access(0).to_string(), "none");
    assert_eq!(Access(5).to_string(), "local_write|remote_read");
    assert_eq!(Access(0x1001).to_string(), "local_write|0x1000");
}

#[test]
fn a_query_reads_back_and_nothing_else_is_one() {
    let range = |index, count| Some(Range { index, count });
    for (text, queue, range) in [
        ("2 sq 17\n", Queue::SEND, None),
        ("2 rq 17 5", Queue::RECV, range(5, 1)),
        (
            " 2\tsrq 17 4294967295 9\r\n",
            Queue::SRQ,
            range(u32::MAX, 9),
        ),
    ] {
        let query = Query {
            device: 2,
            queue,
            id: 17,
            range,
        };
        assert_eq!(Query::parse(text.as_bytes()), Some(query));
        assert_eq!(Query::parse(query.to_string().as_bytes()), Some(query));
    }
    for text in "|2 sq|2 cq 1|rxe0 sq 1|2 sq -1|2 sq 1 4294967296|2 sq 1 2 3 4".split('|') {
        assert_eq!(Query::parse(text.as_bytes()), None, "{text}");
    }
}

/// The most bytes that each attribute of a QP can take in a message, by its name.
fn qp_attributes() -> Vec<(String, usize)> {
    let rings = [Queue::SEND, Queue::RECV].map(|queue| (Ring::LAYOUT, Some(queue)));
    let others = ["cq", "mr", "srq", "ring", "completions", "channel"];
    let sections = LAYOUTS
        .iter()
        .filter(|layout| !others.contains(&layout.name));
    let mut attributes = Vec::new();
    for (layout, queue) in sections.map(|&layout| (layout, None)).chain(rings) {
        for field in layout.fields.iter().filter(|f| f.show == Show::Named) {
            let name = format!(
                "{}{}",
                attribute_prefix(layout.id, queue, field.name),
                field.name
            );
            let value = match field
                .type_name
                .trim_start_matches("Option<")
                .trim_end_matches('>')
            {
                "bool" | "u8" | "u32" => 8,
                "u64" => 12,
                "Access" | "Waits" => 16,
                "Gid" => 44,
                "Opcode" => 32,
                _ => 28,
            };
            let bytes = 4 + (name.len() + 1).next_multiple_of(4) + value;
            attributes.push((name, bytes));
        }
    }
    attributes
}

/// An entry that did not fit one message would end every user's dump.
#[test]
fn the_attributes_of_a_qp_have_distinct_names_and_fit_a_message() {
    let attributes = qp_attributes();
    let names: std::collections::BTreeSet<_> = attributes.iter().map(|pair| &pair.0).collect();
    assert_eq!(names.len(), attributes.len());
    let bytes: usize = attributes.iter().map(|pair| pair.1).sum();
    assert!(bytes <= MAX_RECORD + 256, "{bytes}");
}

/// The lines of the manual from a heading to the next.
fn chapter(heading: &str) -> Vec<&'static str> {
    let (_, rest) = MANUAL
        .split_once(&format!("\n{heading}\n-"))
        .expect(heading);
    let lines = rest.lines().skip(1).map(str::trim);
    lines.take_while(|line| !line.starts_with("---")).collect()
}

#[test]
fn the_manual_defines_every_byte() {
    for layout in LAYOUTS {
        let mut rows = chapter(&format!("Section {}: {}", layout.id, layout.name));
        rows.retain(|line| line.starts_with(|c: char| c.is_ascii_digit()) && line.contains(" | "));
        assert_eq!(rows.len(), layout.fields.len(), "{}", layout.name);
        let mut offset = 0;
        for (row, field) in rows.iter().zip(layout.fields) {
            let FieldInfo { name, size, .. } = field;
            let type_name = field.type_name.replace("Option<", "?").replace('>', "");
            let named = if field.show == Show::Named {
                "yes"
            } else {
                "no"
            };
            let start = format!("{offset} | {size} | ``{name}`` | {type_name} | {named} | ");
            assert!(row.starts_with(&start), "{row}\nshould start\n{start}");
            offset += size;
        }
    }
}

#[test]
fn the_manual_names_every_value() {
    let text = chapter("Choices and flags").join(" ");
    let check = |name: &str, names: &[(u32, &str)], number: fn(u32) -> String| {
        let values = names
            .iter()
            .map(|(n, name)| format!("{} ``{name}``", number(*n)));
        let entry = format!("{name} {}.", values.collect::<Vec<_>>().join(", "));
        assert!(text.contains(&entry), "{entry}");
    };
    macro_rules! check {
        ($number:expr, $($type:ident)*) => { $(check(stringify!($type), $type::NAMES, $number);)* };
    }
    check!(|n| n.to_string(), Kind Queue RingState SlotState QpType QpState TaskState Side Cause
        Check DropReason Status Opcode Request WqeState ArmState MrState MrType);
    check!(|n| format!("{n:#x}"), Access SendFlags Waits);
}
