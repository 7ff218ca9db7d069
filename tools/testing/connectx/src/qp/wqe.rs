// SPDX-License-Identifier: GPL-2.0 OR MIT

//! A request of the send ring: a control segment, then those that its opcode needs, then its data.

use crate::{
    cq::Syndrome,
    field::{Field, Fields},
    key::{overlaps, Access, Keys, Span, User},
    packet::{Extra, Global, Operation, Route, Service},
};

pub const BLOCK: usize = 64;
const SEGMENT: usize = 16;

pub const OPCODE: Field = Field::bytes(3, 1);
pub const SEGMENTS: Field = Field::bits(8 * 7 + 2, 6);
const FENCE: Field = Field::bits(8 * 11, 3);
pub const SIGNALLED: Field = Field::bits(8 * 11 + 4, 1);
const SOLICITED: Field = Field::bits(8 * 11 + 6, 1);
/// The immediate, or the key to invalidate or to change.
const ARGUMENT: Field = Field::bytes(12, 4);

pub mod opcode {
    pub const NOP: u32 = 0x00;
    pub const SEND_INVALIDATE: u32 = 0x01;
    pub const WRITE: u32 = 0x08;
    pub const WRITE_IMMEDIATE: u32 = 0x09;
    pub const SEND: u32 = 0x0a;
    pub const SEND_IMMEDIATE: u32 = 0x0b;
    pub const READ: u32 = 0x10;
    pub const COMPARE_SWAP: u32 = 0x11;
    pub const FETCH_ADD: u32 = 0x12;
    pub const CHANGE_KEY: u32 = 0x25;
}
use opcode::*;

pub enum Work {
    Nothing,
    ChangeKey { key: u32, request: Vec<u8> },
    Message(Message),
}

pub struct Message {
    pub operation: Operation,
    pub extra: Extra,
    pub solicited: bool,
    /// Whether it waits until all before it are done.
    pub fenced: bool,
    pub srqn: u32,
    /// Where a datagram goes.
    pub destination: Option<(Route, u32)>,
    pub length: u32,
    pieces: Vec<Piece>,
}

enum Piece {
    Inline(Vec<u8>),
    Buffer(Span),
}

impl Piece {
    fn length(&self) -> u32 {
        match self {
            Self::Inline(bytes) => bytes.len() as u32,
            Self::Buffer(span) => span.length,
        }
    }
}

impl Message {
    /// Whether the answer brings data.
    pub fn fetches(&self) -> bool {
        matches!(
            self.operation,
            Operation::Read { .. } | Operation::Atomic { .. }
        )
    }

    pub fn buffers(&self) -> impl Iterator<Item = Span> + '_ {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Buffer(span) => Some(*span),
            Piece::Inline(_) => None,
        })
    }

    pub fn gather(&self, offset: u32, length: u32, keys: &Keys, user: User) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        let pieces = self.pieces.iter().map(|piece| (piece, piece.length()));
        for (piece, offset, place) in overlaps(pieces, offset.into(), bytes.len()) {
            let room = &mut bytes[place];
            match piece {
                Piece::Inline(data) => room.copy_from_slice(&data[offset as usize..][..room.len()]),
                Piece::Buffer(span) => {
                    keys.read(span.part(offset, length), Access::LocalRead, user, room)?
                }
            }
        }
        Some(bytes)
    }
}

struct Segments<'a>(&'a [u8]);

impl<'a> Segments<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8], Syndrome> {
        let (taken, rest) = self
            .0
            .split_at_checked(SEGMENT * count)
            .ok_or(Syndrome::QpOperation)?;
        self.0 = rest;
        Ok(taken)
    }

    fn remote(&mut self) -> Result<Span, Syndrome> {
        let segment = self.take(1)?;
        Ok(Span {
            address: segment.wide(Field::bytes(0, 8)),
            key: segment.number(Field::bytes(8, 4)),
            length: 0,
        })
    }

    /// The Q_Key and the destination. The short form has no global route.
    fn address(&mut self) -> Result<(u32, (Route, u32)), Syndrome> {
        let is_long = self.0.flag(Field::bits(8 * 8, 1));
        let vector = self.take(if is_long { 3 } else { 1 })?;
        let global = vector.flag(Field::bits(8 * 28 + 1, 1)).then(|| Global {
            class: vector.number(Field::bytes(26, 1)) as u8,
            hop_limit: vector.number(Field::bytes(27, 1)) as u8,
            flow: vector.number(Field::bits(8 * 28 + 12, 20)),
            dgid: vector.array(Field::bytes(32, 16)),
        });
        let (sl, dlid) = (
            vector.number(Field::bits(8 * 12 + 4, 4)) as u8,
            vector.number(Field::bytes(14, 2)) as u16,
        );
        Ok((
            vector.number(Field::bytes(0, 4)),
            (
                Route { dlid, sl, global },
                vector.number(Field::bytes(9, 3)),
            ),
        ))
    }

    fn piece(&mut self) -> Result<Piece, Syndrome> {
        if !self.0.flag(Field::bits(0, 1)) {
            return Ok(Piece::Buffer(Span::parse(self.take(1)?)));
        }
        let length = self.0.number(Field::bits(22, 10)) as usize;
        Ok(Piece::Inline(
            self.take((4 + length).div_ceil(SEGMENT))?[4..][..length].into(),
        ))
    }
}

/// `blocks` are those of one request. A datagram's source is left for the QP to fill in.
pub fn parse(blocks: &[u8], service: Service) -> Result<Work, Syndrome> {
    let all = blocks.get(..SEGMENT * blocks.number(SEGMENTS) as usize);
    let mut segments = Segments(all.ok_or(Syndrome::QpOperation)?);
    let control = segments.take(1)?;
    let (opcode, argument) = (control.number(OPCODE), control.number(ARGUMENT));
    match opcode {
        NOP => return Ok(Work::Nothing),
        CHANGE_KEY => {
            return Ok(Work::ChangeKey {
                key: argument,
                request: segments.0.into(),
            })
        }
        _ => {}
    }

    let (mut srqn, mut destination) = (0, None);
    if service == Service::Xrc {
        srqn = segments.take(1)?.number(Field::bytes(1, 3));
    }
    let mut operation = match (opcode, service) {
        (SEND | SEND_IMMEDIATE, Service::Datagram) => {
            let (qkey, to) = segments.address()?;
            destination = Some(to);
            Operation::Datagram { qkey, source: 0 }
        }
        (_, Service::Datagram) => return Err(Syndrome::QpOperation),
        (SEND | SEND_IMMEDIATE | SEND_INVALIDATE, _) => Operation::Send,
        (WRITE | WRITE_IMMEDIATE, _) => Operation::Write(segments.remote()?),
        (_, Service::Unreliable) => return Err(Syndrome::QpOperation),
        (READ, _) => Operation::Read {
            span: segments.remote()?,
            part: 0,
        },
        (COMPARE_SWAP | FETCH_ADD, _) => {
            let (span, operands) = (segments.remote()?, segments.take(1)?);
            let compare = (opcode == COMPARE_SWAP).then(|| operands.wide(Field::bytes(8, 8)));
            Operation::Atomic {
                span,
                operand: operands.wide(Field::bytes(0, 8)),
                compare,
            }
        }
        _ => return Err(Syndrome::QpOperation),
    };

    let mut pieces = Vec::new();
    while !segments.0.is_empty() {
        pieces.push(segments.piece()?);
    }
    let length: u64 = pieces.iter().map(|piece| u64::from(piece.length())).sum();
    let fits = match operation {
        Operation::Atomic { .. } => length == 8,
        Operation::Datagram { .. } => length <= crate::port::MTU as u64,
        _ => length <= 1 << super::LOG_MESSAGE,
    };
    let length = fits.then_some(length as u32).ok_or(Syndrome::Length)?;
    if let Operation::Write(span) | Operation::Read { span, .. } | Operation::Atomic { span, .. } =
        &mut operation
    {
        span.length = length;
    }
    let extra = match opcode {
        SEND_IMMEDIATE | WRITE_IMMEDIATE => Extra::Immediate(argument),
        SEND_INVALIDATE => Extra::Invalidate(argument),
        _ => Extra::None,
    };
    let (solicited, fenced) = (control.flag(SOLICITED), control.flag(FENCE));
    let message = Message {
        operation,
        extra,
        solicited,
        fenced,
        srqn,
        destination,
        length,
        pieces,
    };
    if message.fetches() && message.buffers().count() < message.pieces.len() {
        return Err(Syndrome::QpOperation);
    }
    Ok(Work::Message(message))
}
