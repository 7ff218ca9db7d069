// SPDX-License-Identifier: GPL-2.0 OR MIT

//! What travels between the ports. It has what InfiniBand's headers have, but not their bytes.

use crate::{cq::Syndrome, key::Span};

pub type Gid = [u8; 16];

/// A packet sequence number, which has 24 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Psn(pub u32);

impl Psn {
    pub fn plus(self, count: u32) -> Self {
        Self(self.0.wrapping_add(count) & 0xff_ffff)
    }

    pub fn previous(self) -> Self {
        self.plus(u32::MAX)
    }

    /// How far it is ahead of `other`. Half of all numbers are behind.
    pub fn since(self, other: Self) -> i32 {
        (self.0.wrapping_sub(other.0) << 8) as i32 >> 8
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    Reliable,
    Unreliable,
    Datagram,
    Xrc,
}

#[derive(Clone, Copy, Default)]
pub struct Route {
    pub dlid: u16,
    pub sl: u8,
    pub global: Option<Global>,
}

/// The global route header.
#[derive(Clone, Copy)]
pub struct Global {
    pub dgid: Gid,
    pub class: u8,
    pub flow: u32,
    pub hop_limit: u8,
}

pub struct Packet {
    pub route: Route,
    pub slid: u16,
    pub sgid: Gid,
    pub pkey: u16,
    pub service: Service,
    pub qpn: u32,
    pub psn: Psn,
    pub body: Body,
    pub payload: Vec<u8>,
}

#[derive(Clone, Copy)]
pub enum Body {
    Request(Request),
    Response(Response),
}

#[derive(Clone, Copy)]
pub struct Request {
    pub operation: Operation,
    pub first: bool,
    pub last: bool,
    pub solicited: bool,
    pub extra: Extra,
    /// Where an XRC message is received.
    pub srqn: u32,
}

/// A span is what is left of the message, from this packet on.
#[derive(Clone, Copy)]
pub enum Operation {
    Send,
    Datagram {
        qkey: u32,
        source: u32,
    },
    Write(Span),
    /// A long read is asked for in parts, of which this has `part` bytes.
    Read {
        span: Span,
        part: u32,
    },
    /// With nothing to compare, the operand is added.
    Atomic {
        span: Span,
        operand: u64,
        compare: Option<u64>,
    },
}

/// What the last packet of a message brings.
#[derive(Clone, Copy, PartialEq)]
pub enum Extra {
    None,
    Immediate(u32),
    Invalidate(u32),
}

#[derive(Clone, Copy)]
pub enum Response {
    Ack,
    /// The answer to a read or an atomic operation.
    Data,
    NotReady {
        timer: u32,
    },
    OutOfSequence,
    Refused(Syndrome),
}

impl Packet {
    /// Its length on the wire, with the headers that every packet has.
    pub fn size(&self) -> usize {
        26 + 40 * usize::from(self.route.global.is_some()) + self.payload.len().next_multiple_of(4)
    }
}
