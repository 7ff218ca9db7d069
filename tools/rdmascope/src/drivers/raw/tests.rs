// SPDX-License-Identifier: GPL-2.0

use serde_json::{json, Value};

use super::*;
use crate::store::{saved_rdma, Input};
use crate::wire::{Access, Encoder, Opcode, Queue, Ring, Sge, Wqe, MAX_RECORD};

fn qp_record() -> Vec<u8> {
    let mut buffer = vec![0; MAX_RECORD];
    let mut encoder = Encoder::new(&mut buffer, wire::Kind::QP, 17).unwrap();
    let qp = wire::Qp {
        access: Access(Access::REMOTE_READ.0 | 0x8000),
        ..Default::default()
    };
    let ring = |queue| Ring {
        queue,
        ..Default::default()
    };
    let wqe = Wqe {
        wr_id: Some(u64::MAX),
        opcode: Some(Opcode::SEND),
        ..Default::default()
    };
    encoder.push(&qp).unwrap();
    encoder.push(&ring(Queue::SEND)).unwrap();
    encoder.push(&wqe).unwrap();
    encoder.push(&Sge::default()).unwrap();
    encoder.push(&Sge::default()).unwrap();
    encoder.push(&ring(Queue::RECV)).unwrap();
    let length = encoder.finish().unwrap();
    buffer.truncate(length);
    buffer
}

fn read(text: &str) -> crate::Result<Vec<Raw>> {
    let records = saved_rdma::records(&Input::from_reader("saved", text.as_bytes())?)?;
    Ok(records.into_iter().map(Raw::unattributed).collect())
}

fn entry(bytes: &[u8]) -> Value {
    json!({"ifindex": 0, "ifname": "dev0", "data": bytes})
}

fn decoded(bytes: &[u8]) -> Value {
    json!(read(&json!([entry(bytes)]).to_string()).unwrap()[0])
}

#[test]
fn a_saved_record_without_its_device_is_kept() {
    let records = read(&json!([{"data": qp_record()}, entry(&qp_record())]).to_string()).unwrap();
    let devices: Vec<&str> = records.iter().map(|raw| raw.device.as_str()).collect();
    assert_eq!(devices, ["?", "dev0"]);
}

#[test]
fn a_saved_record_names_its_object_and_nests_its_work() {
    let raw = decoded(&qp_record());
    assert_eq!((&raw["kind"], &raw["id"]), (&json!("qp"), &json!(17)));
    let record = &raw["record"];
    assert_eq!(record["qp"]["access"], json!(["remote_read", "0x8000"]));
    assert_eq!(record["qp"]["srqn"], Value::Null);
    let wqe = &record["rings"][0]["wqes"][0];
    assert_eq!(wqe["wr_id"], u64::MAX);
    assert_eq!(wqe["opcode"], "SEND");
    assert_eq!(wqe["sges"].as_array().unwrap().len(), 2);
    assert_eq!(record["rings"][1]["wqes"], json!([]));
}

#[test]
fn a_newer_section_is_kept_as_bytes() {
    let mut bytes = qp_record();
    bytes.extend([0xe7, 0x03, 2, 0, 0xab, 0xcd]);
    let length = bytes.len() as u32;
    bytes[8..12].copy_from_slice(&length.to_le_bytes());
    let unknown = json!([{"id": 999, "data": "abcd"}]);
    assert_eq!(decoded(&bytes)["record"]["unknown"], unknown);
}

#[test]
fn another_vendors_record_is_a_hex_dump() {
    let bytes: Vec<u8> = (0..18).collect();
    assert_eq!(decoded(&bytes)["format"], "opaque");
    assert_eq!(
        hex_dump(&bytes).collect::<Vec<_>>(),
        ["0000  00010203 04050607 08090a0b 0c0d0e0f", "0010  1011"]
    );
}

#[test]
fn a_cut_record_says_so() {
    let raw = decoded(&qp_record()[..40]);
    assert_eq!(raw["format"], "undecodable");
    assert!(raw["error"].as_str().unwrap().contains("cut off after 40"));
}

#[test]
fn every_shape_of_saved_output_gives_the_same_records() {
    let entry = entry(&qp_record());
    let expected = read(&json!([entry, entry]).to_string()).unwrap();
    assert_eq!(expected.len(), 2);
    for text in [
        format!("{:#}", json!([[entry], [entry]])),
        format!("{entry}\n{entry}\n"),
        format!("\u{feff}# rdma -j -r res show qp\r\n[{entry}]\r\n# again\r\n[{entry}]\r\n# "),
    ] {
        assert_eq!(read(&text).unwrap(), expected, "{text}");
    }
}

#[test]
fn output_saved_without_the_raw_option_is_refused_with_the_remedy() {
    let error = read(r#"[{"ifname": "rxe0", "lqpn": 17}]"#).unwrap_err();
    assert!(error.to_string().contains("rdma -j -r"), "{error}");
}

#[test]
fn no_changed_byte_makes_decoding_panic() {
    let good = qp_record();
    let mut formats = std::collections::BTreeSet::new();
    for index in 0..good.len() {
        for byte in [0, 10, 11, 0xff] {
            let mut bytes = good.clone();
            bytes[index] = byte;
            formats.insert(decoded(&bytes)["format"].as_str().unwrap().to_owned());
        }
    }
    assert_eq!(Vec::from_iter(formats), ["opaque", "rxe", "undecodable"]);
}
