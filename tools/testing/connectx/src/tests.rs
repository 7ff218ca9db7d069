// SPDX-License-Identifier: GPL-2.0 OR MIT

//! What a guest's programs cannot stage, or not quickly. The selftests have the real driver.

use crate::{
    cq::{cqe, Syndrome},
    field::{Field, Fields},
    ifc::{
        ads, nop_out, op, qpc, query_q_counter_in, query_q_counter_out as counter, query_qp_in,
        query_qp_out,
    },
    qp::wqe::opcode::*,
    rig::{self, buffer, command, remote, Rig, DATA_SIZE, LOG_ENTRIES},
    Time,
};

const A_WHILE: Time = Time::from_secs(5);
const TIMEOUT: Field = qpc::PRIMARY_ADDRESS_PATH.then(ads::ACK_TIMEOUT);

impl Rig {
    fn reliable(sender: &[(Field, u64)], receiver: &[(Field, u64)]) -> Self {
        Self::new(0, [sender, receiver])
    }

    fn order(&mut self, line: &str) -> String {
        self.fabric.control(line).unwrap()
    }

    fn send(&mut self, length: u32) {
        self.post(0, SEND, &[buffer(self.ends[0].key, 0, length)]);
    }

    /// The syndrome of each completion that comes, 0 for success.
    fn outcomes(&mut self, side: usize) -> Vec<u32> {
        self.wait(A_WHILE, 100_000);
        let syndrome = |entry: [u8; 64]| {
            entry.number(cqe::SYNDROME) * u32::from(entry.number(cqe::KIND) >= 13)
        };
        std::iter::from_fn(|| self.poll(side))
            .map(syndrome)
            .collect()
    }

    fn count(&mut self, side: usize, counter: Field) -> u32 {
        let query = command(
            op::QUERY_Q_COUNTER,
            &[(query_q_counter_in::COUNTER_SET_ID, 1)],
        );
        self.execute(side, &query).unwrap().number(counter)
    }

    fn field(&mut self, side: usize, field: Field) -> u32 {
        let query = command(
            op::QUERY_QP,
            &[(query_qp_in::QPN, self.ends[side].qpn.into())],
        );
        self.execute(side, &query)
            .unwrap()
            .number(query_qp_out::QPC.then(field))
    }

    fn events(&self, side: usize) -> Vec<u8> {
        let entries = (0..1 << LOG_ENTRIES)
            .map(|index| self.read::<64>(Self::at(side, rig::EQ + 64 * index)));
        entries
            .take_while(|entry| *entry != [0; 64])
            .map(|entry| entry[1])
            .collect()
    }

    fn bytes(&self, side: usize, offset: u32, length: u32) -> Vec<u8> {
        (offset..offset + length)
            .map(|at| self.read::<1>(Self::data(side, at))[0])
            .collect()
    }
}

#[test]
fn each_message_takes_effect_once_and_whole_when_packets_are_lost() {
    const LONG: u32 = 100_000;
    let (mut rig, mut dice) = (Rig::reliable(&[], &[]), fastrand::Rng::with_seed(1));
    let [near, far] = rig.ends.map(|end| end.key);
    for offset in 0..LONG {
        rig.memory.write(Rig::data(0, offset), &[dice.u8(..)]);
    }
    rig.order("mlx5_0 loss 0.05");
    rig.order("mlx5_1 loss 0.05");
    rig.post_receive(1, 3, LONG);
    rig.send(LONG);
    rig.post(
        0,
        WRITE,
        &[remote(far, 2 * LONG + 5), buffer(near, 0, LONG)],
    );
    rig.post(
        0,
        READ,
        &[remote(far, 2 * LONG + 5), buffer(near, LONG + 7, LONG)],
    );
    for turn in 0..50 {
        let operands = [3u64, 0].map(u64::to_be_bytes).concat();
        rig.post(
            0,
            FETCH_ADD,
            &[
                remote(far, 4 * LONG),
                operands,
                buffer(near, 4 * LONG + 8 * turn, 8),
            ],
        );
    }

    assert_eq!((rig.outcomes(0), rig.outcomes(1)), (vec![0; 53], vec![0]));
    let sent = rig.bytes(0, 0, LONG);
    assert!(rig.bytes(1, 3, LONG) == sent && rig.bytes(0, LONG + 7, LONG) == sent);
    let found: Vec<_> = (0..50u64)
        .flat_map(|turn| (3 * turn).to_le_bytes())
        .collect();
    assert_eq!(rig.bytes(0, 4 * LONG, 400), found);
    assert_eq!(rig.bytes(1, 4 * LONG, 8), 150u64.to_le_bytes());
    assert!(
        rig.count(0, counter::PACKET_SEQ_ERR) > 0 && rig.count(0, counter::IMPLIED_NAK_SEQ_ERR) > 0
    );
    assert!(rig.count(1, counter::DUPLICATE_REQUEST) > 0);
}

#[test]
fn a_send_fails_after_one_timeout_more_than_it_has_retries_and_the_rest_are_flushed() {
    let (mut rig, timeout) = (
        Rig::reliable(&[(qpc::RETRY_COUNT, 2), (TIMEOUT, 10)], &[]),
        Time::from_nanos(4096 << 10),
    );
    rig.order("mlx5_1 link down");
    rig.send(1);
    rig.send(1);
    rig.wait(3 * timeout - Time::from_nanos(1), 100);
    assert_eq!((rig.poll(0), rig.field(0, qpc::CUR_RETRY_COUNT)), (None, 0));
    rig.wait(Time::from_nanos(1), 100);
    assert_eq!(rig.field(0, qpc::STATE), 6);
    rig.post_receive(0, 0, 1);
    let (exceeded, flushed) = (Syndrome::RetriesExceeded as u32, Syndrome::Flushed as u32);
    assert_eq!(rig.outcomes(0), [exceeded, flushed, flushed]);
    assert_eq!(rig.count(0, counter::LOCAL_ACK_TIMEOUT_ERR), 3);
}

#[test]
fn a_peer_with_no_receive_is_tried_as_often_as_rnr_retry_says() {
    let mut rig = Rig::reliable(&[(qpc::RNR_RETRY, 2)], &[]);
    rig.send(1);
    assert_eq!(rig.outcomes(0), [Syndrome::RnrRetriesExceeded as u32]);
    assert_eq!(rig.count(1, counter::OUT_OF_BUFFER), 3);

    let mut rig = Rig::reliable(&[], &[]);
    rig.send(1);
    assert!(rig.outcomes(0).is_empty());
    // Timer 14 is 1.28 ms.
    assert_eq!(
        rig.count(0, counter::RNR_NAK_RETRY_ERR),
        1 + 5_000_000 / 1280
    );
    rig.post_receive(1, 0, 1);
    assert_eq!((rig.outcomes(0), rig.outcomes(1)), (vec![0], vec![0]));
}

#[test]
fn keys_bounds_and_rights_are_checked() {
    let outcome = |receiver: &[(Field, u64)], near: u32, far: u32, offset| {
        let mut rig = Rig::reliable(&[], receiver);
        let keys = rig.ends.map(|end| end.key);
        rig.post(
            0,
            WRITE,
            &[remote(keys[1] ^ far, offset), buffer(keys[0] ^ near, 0, 8)],
        );
        (rig.outcomes(0)[0], rig.events(1))
    };
    let violation = (Syndrome::RemoteAccess as u32, vec![0x11]);
    assert_eq!(outcome(&[], 0, 0, DATA_SIZE - 8), (0, vec![]));
    assert_eq!(outcome(&[], 0, 0, DATA_SIZE - 7), violation);
    assert_eq!(outcome(&[], 0, 1, 0), violation);
    assert_eq!(outcome(&[], 1, 0, 0), (Syndrome::Protection as u32, vec![]));
    assert_eq!(
        outcome(&[(qpc::RWE, 0)], 0, 0, 0),
        (Syndrome::InvalidRequest as u32, vec![0x10])
    );
}

#[test]
fn a_message_longer_than_its_receive_fails_both_ends() {
    let mut rig = Rig::reliable(&[], &[]);
    rig.post_receive(1, 0, 2999);
    rig.send(3000);
    assert_eq!(rig.outcomes(0), [Syndrome::InvalidRequest as u32]);
    assert_eq!(rig.outcomes(1), [Syndrome::Length as u32]);
}

#[test]
fn a_cq_holds_as_many_entries_as_it_has_and_then_fails_with_its_qp() {
    let mut rig = Rig::reliable(&[], &[]);
    (0..1 << LOG_ENTRIES).for_each(|_| rig.post(0, NOP, &[]));
    assert!(rig.events(0).is_empty());
    rig.post(0, NOP, &[]);
    assert_eq!(
        (rig.events(0), rig.field(0, qpc::STATE)),
        (vec![0x04, 0x05], 6)
    );
    assert_eq!(rig.outcomes(0), [0; 1 << LOG_ENTRIES]);
}

#[test]
fn arming_gives_one_event_even_for_an_entry_that_came_before_it() {
    let mut rig = Rig::reliable(&[], &[]);
    rig.arm(0, true);
    rig.post(0, NOP, &[]);
    assert!(rig.events(0).is_empty());
    rig.arm(0, false);
    rig.post(0, NOP, &[]);
    assert_eq!(rig.events(0), [0]);
}

#[test]
fn a_stale_context_hides_what_a_fresh_one_shows() {
    let mut rig = Rig::reliable(&[], &[]);
    rig.order("mlx5_1 link down");
    rig.post_receive(0, 0, 1);
    rig.send(1);
    rig.wait(Time::from_millis(2), 100);
    let fields = [
        qpc::SW_RQ_COUNTER,
        qpc::HW_SQ_WQEBB_COUNTER,
        qpc::CUR_RETRY_COUNT,
    ];
    assert_eq!(fields.map(|field| rig.field(0, field)), [1, 0, 6]);
    rig.order("mlx5_0 contexts stale");
    assert_eq!(fields.map(|field| rig.field(0, field)), [0, 1, 7]);
}

#[test]
fn a_command_can_be_unknown_fail_be_late_or_never_end_and_is_counted() {
    let (mut rig, nop) = (Rig::reliable(&[], &[]), command(op::NOP, &[]));
    let status = |answer: Option<Vec<u8>>| answer.map(|answer| answer.number(nop_out::STATUS));
    assert_eq!(
        status(rig.execute(0, &command(op::CREATE_FLOW_TABLE, &[]))),
        Some(2)
    );
    rig.order("mlx5_0 fail NOP");
    assert_eq!(status(rig.execute(0, &nop)), Some(1));
    rig.order("mlx5_0 delay NOP 30");
    assert_eq!(rig.execute(0, &nop), None);
    rig.wait(Time::from_millis(30), 10);
    assert_eq!(status(rig.answer(0)), Some(0));
    rig.order("mlx5_0 mend");
    rig.order("mlx5_0 firmware dead");
    assert_eq!(
        (rig.execute(0, &nop), status(rig.execute(1, &nop))),
        (None, Some(0))
    );
    assert!(rig.order("mlx5_0 commands").contains(" NOP=2 "));
}

#[test]
fn a_bad_order_is_refused_by_name() {
    let mut rig = Rig::reliable(&[], &[]);
    for (order, complaint) in [
        ("", "the cards are mlx5_0 and mlx5_1, not \"\""),
        ("mlx5_0 loss NaN", "\"NaN\" is not a number from 0.0 to 1.0"),
        ("mlx5_0 fail QUERY", "\"QUERY\" is no command"),
        ("mlx5_0 count status 1", "\"status\" is no counter"),
        (
            "mlx5_0 link \x1b",
            "\"link \\u{1b}\" is none of: link up|down",
        ),
    ] {
        assert!(
            rig.fabric
                .control(order)
                .unwrap_err()
                .starts_with(complaint),
            "{order}"
        );
    }
}

#[test]
fn nothing_that_a_guest_writes_crashes_or_hangs_a_card() {
    let mut dice = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let mut script = [0; 1 + 12 * 60];
        dice.fill(&mut script);
        rig::misbehave(&script);
    }
}
