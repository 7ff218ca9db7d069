// SPDX-License-Identifier: GPL-2.0

//! Records that a kernel once produced must decode for ever. Add to these; never refresh them.

use rdmascope::wire::*;

fn stored(name: &str) -> Vec<u8> {
    let path = format!("{}/tests/records/{name}.hex", env!("CARGO_MANIFEST_DIR"));
    const_hex::decode(std::fs::read_to_string(path).unwrap().replace('\n', "")).unwrap()
}

fn parse(bytes: &[u8], kind: Kind, id: u32) -> Record<'_> {
    let record = Record::parse(bytes).unwrap();
    assert_eq!((record.header.kind, record.header.id), (kind, id));
    assert_eq!(record.header.length as usize, bytes.len());
    assert!(record.sections().all(|section| section.layout().is_some()));
    record
}

/// The `wr_id` and the SGEs' lengths of each slot listed.
fn listed(record: &Record, queue: Queue) -> Vec<(Option<u64>, Vec<u32>)> {
    let entries = record.ring(queue).unwrap().entries();
    entries
        .map(|entry| (entry.wqe.wr_id, entry.sges().map(|s| s.length).collect()))
        .collect()
}

#[test]
fn a_qp_with_an_unanswered_write() {
    let bytes = stored("rxe-v1-qp");
    let record = parse(&bytes, Kind::QP, 17);
    let qp: Qp = record.get().unwrap();
    assert_eq!((qp.qp_type, qp.state), (QpType::RC, QpState::RTS));
    assert_eq!((qp.send_cqn, qp.srqn, qp.max_inline), (1, None, 64));
    let path: Path = record.get().unwrap();
    assert_eq!(path.dgid.unwrap().to_string(), "::ffff:192.0.2.2");
    assert_eq!((path.dest_qpn, path.netdev_mtu), (Some(18), Some(1500)));
    let requester: Requester = record.get().unwrap();
    assert_eq!((requester.unacked_psn, requester.next_psn), (17185, 17188));
    let responder: Responder = record.get().unwrap();
    assert_eq!(responder.expected_psn, 17185);
    assert_eq!(responder.max_dest_rd_atomic, 2);
    assert_eq!(record.get::<FirstError>(), None);

    let write: Wqe = record.get().unwrap();
    assert_eq!(write.opcode, Some(Opcode::RDMA_WRITE));
    assert_eq!(write.state, Some(WqeState::PENDING));
    assert_eq!((write.last_psn, write.rkey), (Some(17187), Some(889)));
    assert_eq!(
        listed(&record, Queue::SEND),
        [(Some(0x1001), vec![2000, 500])]
    );
    assert_eq!(listed(&record, Queue::RECV), [(Some(0x2001), vec![64])]);
}

#[test]
fn a_qp_that_ran_out_of_retries() {
    let bytes = stored("rxe-v1-qp-failed");
    let record = parse(&bytes, Kind::QP, 19);
    let error: FirstError = record.get().unwrap();
    assert_eq!(
        (error.side, error.status),
        (Side::REQUESTER, Status::RETRY_EXC_ERR)
    );
    assert_eq!((error.wr_id, error.length), (Some(7), Some(8)));
    let requester: Requester = record.get().unwrap();
    assert_eq!((requester.retry_cnt, requester.timeouts), (2, 3));
}

#[test]
fn an_armed_cq() {
    let bytes = stored("rxe-v1-cq");
    let record = parse(&bytes, Kind::CQ, 1);
    let cq: Cq = record.get().unwrap();
    assert_eq!((cq.arm_state, cq.num_wq), (ArmState::NEXT, 8));
    let ring = record.ring(Queue::CQ).unwrap().ring;
    assert_eq!(
        (ring.capacity, ring.depth, ring.ring_bytes),
        (255, 1, 36864)
    );
}

#[test]
fn a_pinned_mr() {
    let bytes = stored("rxe-v1-mr");
    let mr: Mr = parse(&bytes, Kind::MR, 0).get().unwrap();
    assert_eq!((mr.mr_type, mr.state), (MrType::USER, MrState::VALID));
    assert_eq!((mr.rkey, mr.length), (889, 65536));
    assert_eq!((mr.pinned_bytes, mr.pages), (65536, 16));
}

#[test]
fn an_srq_with_one_receive() {
    let bytes = stored("rxe-v1-srq");
    let record = parse(&bytes, Kind::SRQ, 0);
    assert_eq!(record.get::<Srq>().unwrap().pdn, 2);
    assert_eq!(listed(&record, Queue::SRQ), [(Some(0x3001), vec![128])]);
}

#[test]
fn a_page_of_a_ring() {
    let bytes = stored("rxe-v1-ring");
    let record = parse(&bytes, Kind::RING, 17);
    let expected = [(Some(0x1001), vec![2000, 500]), (None, vec![])];
    assert_eq!(listed(&record, Queue::SEND), expected);
}
