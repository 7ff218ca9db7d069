// SPDX-License-Identifier: GPL-2.0

//! From the records of `recorder.bpf.c` to events.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use super::reasons;
use crate::model::{Birth, CmNews, Ending, ObjectKind, What};

/// Takes numbers off the front of some bytes.
pub struct Words<'a>(pub &'a [u8]);

impl Words<'_> {
    fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*first)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.bytes().map(u64::from_ne_bytes)
    }

    fn u32(&mut self) -> Option<u32> {
        self.bytes().map(u32::from_ne_bytes)
    }

    fn text<const N: usize>(&mut self) -> Option<String> {
        let bytes = self.bytes::<N>()?;
        Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into())
    }
}

/// `struct record`.
#[derive(Default)]
pub struct Record {
    pub boot_ns: u64,
    /// When its process started, or 0 if it is of none.
    pub start_ns: u64,
    pub kind: u32,
    pub pid: u32,
    pub uid: u32,
    pub is_descendant: bool,
    pub name: String,
    pub device: String,
    pub addresses: [[u8; 32]; 2],
    pub words: [u64; 32],
}

impl Record {
    #[cfg_attr(not(feature = "probes"), allow(dead_code))]
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut from = Words(bytes);
        Some(Self {
            boot_ns: from.u64()?,
            start_ns: from.u64()?,
            kind: from.u32()?,
            pid: from.u32()?,
            uid: from.u32()?,
            is_descendant: from.u32()? != 0,
            name: from.text::<16>()?,
            device: from.text::<64>()?,
            addresses: [from.bytes()?, from.bytes()?],
            words: [(); 32].map(|()| from.u64().unwrap_or(0)),
        })
    }

    /// The source GID and the destination's.
    pub fn gids(&self) -> [Option<Ipv6Addr>; 2] {
        self.addresses.map(|bytes| {
            let gid = Ipv6Addr::from(*bytes.first_chunk::<16>()?);
            (!gid.is_unspecified()).then_some(gid)
        })
    }

    /// What it says, in the order of `enum kind`.
    pub fn what(&self) -> Option<What> {
        let [first, second, third, ..] = self.words.map(|word| word as u32);
        Some(match self.kind {
            0 => What::DeviceOpened,
            1 => What::Exited {
                ending: ending(first),
            },
            2 => What::CallFailed(Box::new(reasons::failure(self))),
            3 => What::CallRecovered { call: first.into() },
            4 => What::QpCreated {
                qpn: first,
                qp_type: second.into(),
            },
            5 => {
                let call = reasons::Modify(self);
                What::QpModified {
                    qpn: call.qpn()?,
                    change: Box::new(call.change()),
                }
            }
            6 => What::QpDestroyed {
                qpn: first,
                sgid: self.gids()[0],
                ending: (second != 0).then(|| ending(third)),
            },
            7 => What::Async {
                name: first.into(),
                id: second,
            },
            8 => What::Cm(Box::new(CmNews {
                name: first.into(),
                status: second as i32,
                id: third,
                source: socket_address(&self.addresses[0]),
                destination: socket_address(&self.addresses[1]),
            })),
            9 => match (first, self.gids()[0]?) {
                (port, gid) if second != 0 => What::GidAdded { port, gid },
                (port, gid) => What::GidRemoved { port, gid },
            },
            _ => return None,
        })
    }
}

/// From a status as `wait` gives it.
fn ending(status: u32) -> Ending {
    match status & 0x7f {
        0 => Ending::Status((status >> 8) as u8),
        signal => Ending::Signal(signal as u8),
    }
}

fn socket_address(bytes: &[u8]) -> Option<SocketAddr> {
    let mut from = Words(bytes);
    let family = i32::from(u16::from_ne_bytes(from.bytes()?));
    let port = u16::from_be_bytes(from.bytes()?);
    match (family, from.bytes::<4>()?) {
        (libc::AF_INET, address) => Some((Ipv4Addr::from(address), port).into()),
        (libc::AF_INET6, _flow) => Some((Ipv6Addr::from(from.bytes::<16>()?), port).into()),
        _ => None,
    }
}

/// From `enum rdma_restrack_type`.
pub fn object_kind(number: u64) -> Option<ObjectKind> {
    use ObjectKind::*;
    match number {
        7 => Some(Srq),
        _ => [Pd, Cq, Qp, Cm, Mr, Ctx].get(number as usize).copied(),
    }
}

/// From `struct birth`.
pub fn birth(bytes: &[u8]) -> Option<Birth> {
    let mut from = Words(bytes);
    let (boot_ns, device) = (from.u64()?, from.u32()?);
    Some(Birth {
        device,
        kind: object_kind(from.u32()?.into())?,
        id: from.u32()?,
        boot_ns,
    })
}
