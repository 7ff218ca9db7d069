// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The least driver that makes the cards work, for the unit tests and the fuzzer.

use crate::{
    bar::{CQ_DOORBELL, EQ_DOORBELL_ARMING, FIRST_UAR, SEND_DOORBELLS},
    field::{Field, Fields},
    firmware::{slot, MAILBOX, NEXT_MAILBOX},
    ifc::*,
    memory::Memory,
    qp::wqe::{self, opcode},
    Fabric, Time,
};

/// Each card has a part of the guest's memory, and each thing a page or two of that.
const PART: u64 = 0x10_0000;
const QUEUE: u64 = 0;
const MAILBOXES: u64 = 0x1000;
pub const EQ: u64 = 0x3000;
pub const CQ: u64 = 0x4000;
const RECEIVES: u64 = 0x5000;
const SENDS: u64 = 0x6000;
const SHARED: u64 = 0x7000;
/// Those of the QP, the CQ and the SRQ.
const RECORDS: u64 = 0x8000;
/// What the key maps, whose pages lie in reverse order.
const DATA: u64 = 0x8_0000;
pub const DATA_SIZE: u32 = 0x8_0000;
pub const START: u64 = 0x7000_0000;
pub const LOG_ENTRIES: u32 = 6;
const UAR: u64 = 4096 * FIRST_UAR as u64;

#[derive(Clone, Copy, Default)]
pub struct End {
    pub qpn: u32,
    pub key: u32,
    pub cqn: u32,
    eqn: u32,
    sent: u16,
    posted: u16,
    polled: u32,
}

pub struct Rig {
    pub fabric: Fabric,
    pub memory: Memory,
    pub ends: [End; 2],
    pub now: Time,
    /// The commands that the first card has had.
    history: Vec<Vec<u8>>,
}

pub fn command(opcode: u32, fields: &[(Field, u64)]) -> Vec<u8> {
    let mut bytes = vec![0; 16 + 4 * MAILBOX];
    bytes.set(nop_in::OPCODE, opcode);
    for &(field, value) in fields {
        bytes.set(field, value);
    }
    bytes
}

fn within<const N: usize>(outer: Field, fields: [(Field, u64); N]) -> Vec<(Field, u64)> {
    fields
        .map(|(field, value)| (outer.then(field), value))
        .into()
}

fn page(list: Field, index: usize, address: u64) -> (Field, u64) {
    (list.then(Field::bytes(8 * index, 8)), address)
}

/// A segment of a request: a length, a key and an address.
pub fn buffer(key: u32, offset: u32, length: u32) -> Vec<u8> {
    [
        &length.to_be_bytes()[..],
        &key.to_be_bytes(),
        &(START + u64::from(offset)).to_be_bytes(),
    ]
    .concat()
}

pub fn remote(key: u32, offset: u32) -> Vec<u8> {
    [
        &(START + u64::from(offset)).to_be_bytes()[..],
        &key.to_be_bytes(),
        &[0; 4],
    ]
    .concat()
}

impl Rig {
    /// Two connected QPs of that `st`. Each side's `changes` are to its context.
    pub fn new(kind: u64, changes: [&[(Field, u64)]; 2]) -> Self {
        let mut memory = Memory::default();
        memory.map(0, 2 * PART as usize, None).expect("memory");
        let mut fabric = Fabric::default();
        fabric
            .cards
            .iter_mut()
            .for_each(|card| card.use_memory(memory.clone()));
        let mut rig = Self {
            fabric,
            memory,
            ends: Default::default(),
            now: Time::ZERO,
            history: Vec::new(),
        };
        (0..2).for_each(|side| rig.open(side, kind, changes[side]));
        (0..2).for_each(|side| rig.connect(side, changes[side]));
        rig
    }

    pub fn at(side: usize, offset: u64) -> u64 {
        side as u64 * PART + offset
    }

    fn write_bar(&mut self, side: usize, offset: u64, bytes: &[u8]) {
        self.fabric.cards[side].write_bar(offset, bytes);
        self.fabric.run();
    }

    pub fn read<const N: usize>(&self, address: u64) -> [u8; N] {
        let mut bytes = [0; N];
        self.memory.read(address, &mut bytes);
        bytes
    }

    /// Gives the command, and the start of the answer, if it has come.
    pub fn execute(&mut self, side: usize, command: &[u8]) -> Option<Vec<u8>> {
        let mailbox = |index: usize| Self::at(side, MAILBOXES + 1024 * index as u64);
        for (index, part) in command[16..].chunks(MAILBOX).enumerate() {
            self.memory.write(mailbox(index), part);
            self.memory.write(
                mailbox(index) + NEXT_MAILBOX,
                &mailbox(index + 1).to_be_bytes(),
            );
        }
        let mut entry = [0; 64];
        entry.put(slot::INPUT, &command[..16]);
        entry.set(slot::INPUT_LENGTH, command.len() as u64);
        entry.set(slot::OUTPUT_LENGTH, 16 + MAILBOX as u64);
        entry.set(slot::INPUT_CHAIN, mailbox(0));
        entry.set(slot::OUTPUT_CHAIN, mailbox(0));
        entry.set(slot::STATUS, true);
        self.memory.write(Self::at(side, QUEUE), &entry);
        self.write_bar(side, 0x18, &1u32.to_be_bytes());
        self.answer(side)
    }

    pub fn answer(&self, side: usize) -> Option<Vec<u8>> {
        let entry: [u8; 64] = self.read(Self::at(side, QUEUE));
        let rest: [u8; MAILBOX] = self.read(Self::at(side, MAILBOXES));
        (!entry.flag(slot::STATUS)).then(|| [&entry.array::<16>(slot::OUTPUT)[..], &rest].concat())
    }

    fn make(&mut self, side: usize, opcode: u32, fields: &[(Field, u64)]) -> u32 {
        let command = command(opcode, fields);
        let answer = self.execute(side, &command).expect("an answer");
        assert_eq!(answer.number(nop_out::STATUS), 0, "command {opcode:#x}");
        self.history.extend((side == 0).then_some(command));
        answer.number(create_qp_out::QPN)
    }

    fn open(&mut self, side: usize, kind: u64, changes: &[(Field, u64)]) {
        let (at, log_size) = (|offset| Self::at(side, offset), LOG_ENTRIES.into());
        self.write_bar(side, 0x14, &(at(QUEUE) as u32).to_be_bytes());
        let pd = self.make(side, op::ALLOC_PD, &[]).into();
        self.make(side, op::ALLOC_Q_COUNTER, &[]);

        // Every event but those of commands.
        let mut fields = within(
            create_eq_in::EQ_CONTEXT_ENTRY,
            [(eqc::LOG_EQ_SIZE, log_size)],
        );
        fields.extend([
            page(create_eq_in::EVENT_BITMASK, 0, !(1 << 0xa)),
            page(create_eq_in::PAS, 0, at(EQ)),
        ]);
        let eqn = self.make(side, op::CREATE_EQ, &fields);

        self.memory.write(at(CQ), &[0xf0; 4096]);
        let context = [
            (cqc::LOG_CQ_SIZE, log_size),
            (cqc::DBR_ADDR, at(RECORDS + 8)),
            (cqc::C_EQN_OR_APU_ELEMENT, eqn.into()),
        ];
        let mut fields = within(create_cq_in::CQ_CONTEXT, context);
        fields.push(page(create_cq_in::PAS, 0, at(CQ)));
        let cqn = self.make(side, op::CREATE_CQ, &fields);

        let pages = u64::from(DATA_SIZE / 4096);
        let context = [
            (mkc::ACCESS_MODE_1_0, 1),
            (mkc::QPN, !0),
            (mkc::PD, pd),
            (mkc::START_ADDR, START),
            (mkc::LEN, DATA_SIZE.into()),
            (mkc::LOG_PAGE_SIZE, 12),
            (mkc::TRANSLATIONS_OCTWORD_SIZE, pages / 2),
        ];
        let mut fields = within(create_mkey_in::MEMORY_KEY_MKEY_ENTRY, context);
        let rights =
            [mkc::LR, mkc::LW, mkc::RR, mkc::RW, mkc::A, mkc::UMR_EN].map(|right| (right, 1));
        fields.extend(within(create_mkey_in::MEMORY_KEY_MKEY_ENTRY, rights));
        let list = create_mkey_in::KLM_PAS_MTT;
        fields.extend(
            (0..pages)
                .map(|index| page(list, index as usize, Self::data(side, 4096 * index as u32))),
        );
        let key = self.make(side, op::CREATE_MKEY, &fields) << 8;

        let queue = create_rmp_in::CTX.then(rmpc::WQ);
        let context = [
            (wq::PD, pd),
            (wq::LOG_WQ_SZ, log_size),
            (wq::LOG_WQ_STRIDE, 6),
            (wq::DBR_ADDR, at(RECORDS + 16)),
        ];
        let mut fields = within(queue, context);
        fields.push(page(queue.then(wq::PAS), 0, at(SHARED)));
        let srqn = self.make(side, op::CREATE_RMP, &fields);

        let context = [
            (qpc::ST, kind),
            (qpc::PD, pd),
            (qpc::CQN_SND, cqn.into()),
            (qpc::CQN_RCV, cqn.into()),
            (qpc::SRQN_RMPN_XRQN, srqn.into()),
            (qpc::LOG_SQ_SIZE, log_size),
            (qpc::LOG_RQ_SIZE, log_size),
            (qpc::LOG_RQ_STRIDE, 2),
            (qpc::DBR_ADDR, at(RECORDS)),
        ];
        let mut fields = within(create_qp_in::QPC, context);
        fields.extend(
            changes
                .iter()
                .map(|&(field, value)| (create_qp_in::QPC.then(field), value)),
        );
        fields.extend([
            page(create_qp_in::PAS, 0, at(RECEIVES)),
            page(create_qp_in::PAS, 1, at(SENDS)),
        ]);
        let qpn = self.make(side, op::CREATE_QP, &fields);
        self.ends[side] = End {
            qpn,
            key,
            cqn,
            eqn,
            ..End::default()
        };
    }

    fn connect(&mut self, side: usize, changes: &[(Field, u64)]) {
        // The numbers wrap soon.
        const PSN: u64 = 0xff_fff0;
        let path = |field| qpc::PRIMARY_ADDRESS_PATH.then(field);
        let context = [
            (qpc::REMOTE_QPN, self.ends[1 - side].qpn.into()),
            (
                path(ads::RLID),
                self.fabric.cards[1 - side].hca.port.lid().into(),
            ),
            (path(ads::ACK_TIMEOUT), 8),
            (qpc::MTU, 3),
            (qpc::NEXT_SEND_PSN, PSN),
            (qpc::NEXT_RCV_PSN, PSN),
            (qpc::RETRY_COUNT, 7),
            (qpc::RNR_RETRY, 7),
            (qpc::MIN_RNR_NAK, 14),
            (qpc::RRE, 1),
            (qpc::RWE, 1),
            (qpc::RAE, 1),
            (qpc::COUNTER_SET_ID, 1),
        ];
        let fields = context
            .iter()
            .chain(changes)
            .map(|&(field, value)| (rst2init_qp_in::QPC.then(field), value));
        let fields: Vec<_> = fields
            .chain([(rst2init_qp_in::QPN, self.ends[side].qpn.into())])
            .collect();
        for opcode in [op::RST2INIT_QP, op::INIT2RTR_QP, op::RTR2RTS_QP] {
            self.make(side, opcode, &fields);
        }
    }

    /// The address of a byte under the key.
    pub fn data(side: usize, offset: u32) -> u64 {
        Self::at(side, DATA) + u64::from((DATA_SIZE - 4096 - offset / 4096 * 4096) + offset % 4096)
    }

    /// Posts a signalled request of one block.
    pub fn post(&mut self, side: usize, opcode: u32, segments: &[Vec<u8>]) {
        let end = &mut self.ends[side];
        let mut request = [vec![0; 16], segments.concat()].concat();
        request.set(wqe::OPCODE, opcode);
        request.set(wqe::SEGMENTS, 1 + segments.len() as u64);
        request.set(wqe::SIGNALLED, true);
        request.set(Field::bytes(4, 3), end.qpn);
        self.memory.write(
            Self::at(side, SENDS + 64 * u64::from(end.sent % (1 << LOG_ENTRIES))),
            &request,
        );
        end.sent = end.sent.wrapping_add(1);
        self.memory.write(
            Self::at(side, RECORDS + 4),
            &u32::from(end.sent).to_be_bytes(),
        );
        self.write_bar(side, UAR + SEND_DOORBELLS, &request[..8]);
    }

    pub fn post_receive(&mut self, side: usize, offset: u32, length: u32) {
        let end = &mut self.ends[side];
        let request = [buffer(end.key, offset, length), buffer(0x100, 0, 0)].concat();
        self.memory.write(
            Self::at(
                side,
                RECEIVES + 64 * u64::from(end.posted % (1 << LOG_ENTRIES)),
            ),
            &request,
        );
        end.posted = end.posted.wrapping_add(1);
        self.memory.write(
            Self::at(side, RECORDS),
            &u32::from(end.posted).to_be_bytes(),
        );
    }

    pub fn poll(&mut self, side: usize) -> Option<[u8; 64]> {
        let polled = self.ends[side].polled;
        let entry: [u8; 64] = self.read(Self::at(
            side,
            CQ + 64 * u64::from(polled % (1 << LOG_ENTRIES)),
        ));
        (entry[63] >> 4 != 15 && u32::from(entry[63] & 1) == (polled >> LOG_ENTRIES) & 1)
            .then_some(())?;
        self.ends[side].polled += 1;
        self.memory
            .write(Self::at(side, RECORDS + 8), &(polled + 1).to_be_bytes());
        Some(entry)
    }

    pub fn arm(&mut self, side: usize, solicited_only: bool) {
        let End { polled, cqn, .. } = self.ends[side];
        let words = [(u32::from(solicited_only) << 24) | polled, cqn].map(u32::to_be_bytes);
        self.write_bar(side, UAR + CQ_DOORBELL, words.as_flattened());
    }

    /// Lets that much time go by, in at most so many steps.
    pub fn wait(&mut self, time: Time, steps: usize) {
        let end = self.now + time;
        for _ in 0..steps {
            let Some(due) = self.fabric.run().filter(|&due| due <= end) else {
                break;
            };
            self.now = self.now.max(due);
            self.fabric.set_time(self.now);
        }
        self.now = end;
        self.fabric.set_time(end);
    }
}

/// Does what `script` says to working cards: sound requests, and anything in their place.
pub fn misbehave(script: &[u8]) {
    const OPCODES: [u32; 8] = {
        use opcode::*;
        [
            SEND,
            SEND_IMMEDIATE,
            SEND_INVALIDATE,
            WRITE,
            WRITE_IMMEDIATE,
            READ,
            FETCH_ADD,
            CHANGE_KEY,
        ]
    };
    const ORDERS: [&str; 8] = [
        "link down",
        "loss 0.3",
        "mend",
        "contexts stale",
        "manager off",
        "delay NOP 3",
        "commands",
        "firmware dead",
    ];
    let Some((&kind, script)) = script.split_first() else {
        return;
    };
    let shared = [(qpc::RQ_TYPE, u64::from((kind >> 2) & 1))];
    let mut rig = Rig::new((kind & 3).into(), [&shared; 2]);
    for step in script.chunks_exact(12).take(200) {
        let (side, bytes) = (usize::from(step[0] & 1), &step[4..][..1 << (step[1] & 3)]);
        let (choice, place) = (
            usize::from(step[1] >> 2),
            u16::from_be_bytes([step[2], step[3]]),
        );
        let (own, other) = (rig.ends[side], rig.ends[1 - side]);
        let length = step.number(Field::bytes(4, 3)) >> (step[7] % 24);
        match (step[0] >> 1) % 10 {
            0 => rig.post_receive(side, place.into(), length),
            1 => {
                let opcode = OPCODES[choice % OPCODES.len()];
                let segments = [
                    remote(other.key, place.into()),
                    step[4..].repeat(2),
                    buffer(own.key, 0, length),
                ];
                let wanted = [choice % 8 >= 3, opcode == opcode::FETCH_ADD, true];
                let segments = segments
                    .into_iter()
                    .zip(wanted)
                    .filter_map(|(it, wanted)| wanted.then_some(it));
                rig.post(side, opcode, &segments.collect::<Vec<_>>());
            }
            // Over the queues, the rings and the records.
            2 | 3 => {
                _ = rig.memory.write(
                    Rig::at(side, 0x1000 * (choice % 9) as u64 + u64::from(place % 256)),
                    bytes,
                )
            }
            4 => rig.write_bar(
                side,
                UAR + SEND_DOORBELLS,
                &(u64::from(own.qpn) << 8).to_be_bytes(),
            ),
            5 => {
                let offsets = [
                    0x18,
                    UAR + CQ_DOORBELL,
                    UAR + EQ_DOORBELL_ARMING,
                    u64::from(place) * 4,
                ];
                let sound = [(own.eqn << 24) | length, own.cqn].map(u32::to_be_bytes);
                let data = if choice & 4 == 0 {
                    sound.as_flattened()
                } else {
                    bytes
                };
                rig.write_bar(side, offsets[choice % 4], data);
                rig.fabric.cards[side].read_bar(place.into(), &mut [0; 8]);
            }
            6 | 7 => {
                let mut command = rig.history[choice % rig.history.len()].clone();
                if step[0] >> 7 != 0 {
                    command.set(
                        nop_in::OPCODE,
                        op::BY_NAME[usize::from(step[11]) % op::BY_NAME.len()].1,
                    );
                    command.set(
                        create_qp_out::QPN,
                        [own.qpn, own.cqn, own.key >> 8, 0x80][usize::from(step[10] % 4)],
                    );
                }
                command.put(Field::bytes(usize::from(place % 320), 0), bytes);
                rig.execute(side, &command);
            }
            8 => {
                _ = rig
                    .fabric
                    .control(&format!("mlx5_{side} {}", ORDERS[choice % ORDERS.len()]))
            }
            _ => {
                rig.wait(Time::from_micros(place.into()), 20);
                while rig.ends[side].polled < 1000 && rig.poll(side).is_some() {}
            }
        }
    }
}
