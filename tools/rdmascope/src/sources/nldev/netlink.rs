// SPDX-License-Identifier: GPL-2.0

//! Requests on a `NETLINK_RDMA` socket, and the attributes of their replies.

use std::io;

use netlink_packet_core::{
    parse_i32, DecodeError, DefaultNla, Emitable, NetlinkBuffer, NetlinkHeader, NlasIterator,
    NLA_HEADER_SIZE, NLMSG_DONE, NLMSG_ERROR, NLM_F_ACK_TLVS, NLM_F_DUMP, NLM_F_MULTIPART,
    NLM_F_REQUEST,
};
use netlink_sys::{protocols::NETLINK_RDMA, Socket};

use super::uapi;
use crate::sources::files::read_text;
use crate::{Error, Result};

/// The kernel fills each message of a dump up to the reader's buffer size, but no further than this.
const BUFFER_SIZE: usize = 32 * 1024;
const HEADER_SIZE: usize = 16;
const NLMSGERR_ATTR_MSG: u16 = 1;

pub struct Netlink {
    socket: Socket,
    buffer: Vec<u8>,
    sequence: u32,
}

#[derive(Clone)]
pub struct Query {
    command: u16,
    attrs: Vec<DefaultNla>,
}

impl Query {
    pub fn new(command: u16) -> Self {
        Self {
            command,
            attrs: Vec::new(),
        }
    }

    /// Adds a `u32` attribute, if there is a value for it.
    pub fn u32(self, kind: u16, value: impl Into<Option<u32>>) -> Self {
        match value.into() {
            Some(value) => self.bytes(kind, &value.to_ne_bytes()),
            None => self,
        }
    }

    pub fn bytes(mut self, kind: u16, value: &[u8]) -> Self {
        self.attrs.push(DefaultNla::new(kind, value.to_vec()));
        self
    }

    /// Asks for the QPs of a driver's own types too, which newer kernels otherwise hide.
    pub fn with_private_qps(self) -> Self {
        self.bytes(uapi::attr::DRIVER_DETAILS, &[1])
    }

    fn encode(&self, flags: u16, sequence: u32) -> Vec<u8> {
        let attrs = self.attrs.as_slice();
        let mut message = vec![0; HEADER_SIZE + attrs.buffer_len()];
        let mut header = NetlinkHeader::default();
        header.length = message.len() as u32;
        header.message_type = uapi::message_type(self.command);
        header.flags = NLM_F_REQUEST | flags;
        header.sequence_number = sequence;
        header.emit(&mut message);
        attrs.emit(&mut message[HEADER_SIZE..]);
        message
    }
}

impl Netlink {
    pub fn open() -> Result<Self> {
        let unloaded = || {
            Error::no_device("this kernel has no RDMA support loaded").remedy(
                "load the device's driver (or `modprobe ib_core`), or read a snapshot with --from FILE",
            )
        };
        // Opening the socket would load ib_core, and looking should change nothing.
        if !kernel_listens() {
            return Err(unloaded());
        }
        let socket = Socket::new(NETLINK_RDMA).map_err(|error| match error.raw_os_error() {
            Some(libc::EPROTONOSUPPORT | libc::EAFNOSUPPORT) => unloaded(),
            _ => Error::io("cannot open an RDMA netlink socket", &error),
        })?;
        socket.set_ext_ack(true)?;
        socket.set_cap_ack(true)?;
        Ok(Self {
            socket,
            buffer: Vec::with_capacity(BUFFER_SIZE),
            sequence: 0,
        })
    }

    pub fn get(&mut self, query: &Query, reply: impl FnMut(Attr<'_>) -> Result<()>) -> Result<()> {
        self.exchange(query, 0, reply)
    }

    /// Asks for a dump, and gives each message's attributes to `each` until it ends or fails.
    pub fn dump(&mut self, query: &Query, each: impl FnMut(Attr<'_>) -> Result<()>) -> Result<()> {
        self.exchange(query, NLM_F_DUMP, each)
    }

    fn exchange(
        &mut self,
        query: &Query,
        flags: u16,
        mut each: impl FnMut(Attr<'_>) -> Result<()>,
    ) -> Result<()> {
        self.sequence = self.sequence.wrapping_add(1);
        self.socket.send(&query.encode(flags, self.sequence), 0)?;
        loop {
            self.receive()?;
            let mut rest = self.buffer.as_slice();
            while !rest.is_empty() {
                let Some((attrs, multipart)) = next_message(&mut rest)? else {
                    return Ok(());
                };
                if let Err(error) = each(attrs) {
                    // A socket runs one dump at a time, and only closing it abandons one.
                    *self = Self::open()?;
                    return Err(error);
                }
                if flags != NLM_F_DUMP && !multipart {
                    return Ok(());
                }
            }
        }
    }

    fn receive(&mut self) -> io::Result<()> {
        loop {
            self.buffer.clear();
            match self.socket.recv(&mut self.buffer, 0) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                result => return result.map(drop),
            }
        }
    }
}

/// False if this network namespace is seen to have no socket of the protocol, not even the kernel's.
fn kernel_listens() -> bool {
    let protocol = NETLINK_RDMA.to_string();
    read_text("/proc/net/netlink").is_none_or(|sockets| {
        let mut protocols = sockets.lines().map(|line| line.split_whitespace().nth(1));
        protocols.any(|it| it == Some(&protocol))
    })
}

/// Takes a message off `rest`: its attributes and whether more follow, or `None` at the end.
pub fn next_message<'a>(rest: &mut &'a [u8]) -> Result<Option<(Attr<'a>, bool)>> {
    let message = NetlinkBuffer::new_checked(*rest)?;
    let length = (message.length() as usize).next_multiple_of(4);
    *rest = rest.get(length..).unwrap_or_default();
    if matches!(message.message_type(), NLMSG_DONE | NLMSG_ERROR) {
        return outcome(&message).map(|()| None);
    }
    let multipart = message.flags() & NLM_F_MULTIPART != 0;
    Ok(Some((Attr::nest(message.payload()), multipart)))
}

/// The error code that ends an exchange, explained by its extended ack if it has one.
fn outcome(message: &NetlinkBuffer<&[u8]>) -> Result<()> {
    let payload = message.payload();
    let code = parse_i32(payload.get(..4).unwrap_or_default())?;
    if code == 0 {
        return Ok(());
    }
    let error = Error::from(io::Error::from_raw_os_error(code.saturating_neg()));
    if message.flags() & NLM_F_ACK_TLVS == 0 {
        return Err(error);
    }
    // `NLMSG_ERROR` repeats the request's header; `set_cap_ack` keeps its payload out.
    let echoed = match message.message_type() {
        NLMSG_ERROR => HEADER_SIZE,
        _ => 0,
    };
    let acks = Attr::nest(payload.get(4 + echoed..).unwrap_or_default());
    let mut acks = acks.children().flatten();
    Err(match acks.find(|ack| ack.kind == NLMSGERR_ATTR_MSG) {
        Some(explanation) => error.context(explanation.string()),
        None => error,
    })
}

/// An attribute, borrowed from the receive buffer.
#[derive(Clone, Copy)]
pub struct Attr<'a> {
    pub kind: u16,
    pub value: &'a [u8],
}

impl<'a> Attr<'a> {
    /// Treats a run of attributes as the value of a nested one.
    pub fn nest(value: &'a [u8]) -> Self {
        Self { kind: 0, value }
    }

    #[inline]
    pub fn children(self) -> impl Iterator<Item = Result<Attr<'a>>> {
        NlasIterator::new(self.value).map(|nla| {
            let nla = nla?;
            let (kind, length) = (nla.kind(), usize::from(nla.length()));
            let value = &nla.into_inner()[NLA_HEADER_SIZE..length];
            Ok(Attr { kind, value })
        })
    }

    /// The value of a `u8` or a `u32`.
    #[inline]
    pub fn u32(self) -> Result<u32> {
        match *self.value {
            [byte] => Ok(byte.into()),
            _ => self.array().map(u32::from_ne_bytes),
        }
    }

    #[inline]
    pub fn u64(self) -> Result<u64> {
        self.array().map(u64::from_ne_bytes)
    }

    #[inline]
    fn array<const N: usize>(self) -> Result<[u8; N]> {
        let wrong_size = |_| DecodeError::invalid_number(N, self.value.len()).into();
        self.value.try_into().map_err(wrong_size)
    }

    /// The bytes of a string, without its terminator.
    #[inline]
    pub fn text(self) -> &'a [u8] {
        self.value.strip_suffix(&[0]).unwrap_or(self.value)
    }

    pub fn string(self) -> String {
        String::from_utf8_lossy(self.text()).into_owned()
    }
}

pub struct Fields<'a> {
    nest: &'a [u8],
    /// Where each value starts and ends in `nest`, or zeros. Small, since every entry clears one.
    spans: [(u16, u16); uapi::attr::COUNT],
}

const _: () = assert!(BUFFER_SIZE <= u16::MAX as usize);

impl<'a> Fields<'a> {
    /// Indexes the children of `nest`, skipping those of later kernels.
    #[inline]
    pub fn parse(nest: Attr<'a>) -> Result<Self> {
        let mut spans = [(0, 0); uapi::attr::COUNT];
        for attr in nest.children() {
            let Attr { kind, value } = attr?;
            if let Some(span) = spans.get_mut(usize::from(kind)) {
                let start = value.as_ptr().addr() - nest.value.as_ptr().addr();
                *span = (start as u16, (start + value.len()) as u16);
            }
        }
        let nest = nest.value;
        Ok(Self { nest, spans })
    }

    #[inline]
    pub fn get(&self, kind: u16) -> Option<Attr<'a>> {
        let &(start, end) = self.spans.get(usize::from(kind))?;
        let value = self.nest.get(start.into()..end.into())?;
        (start != 0).then_some(Attr { kind, value })
    }

    /// An attribute that every kernel sends.
    #[inline]
    pub fn required(&self, kind: u16) -> Result<Attr<'a>> {
        self.get(kind)
            .ok_or_else(|| Error::new(format!("the kernel's reply lacks attribute {kind}")))
    }

    #[inline]
    pub fn u32(&self, kind: u16) -> Result<Option<u32>> {
        self.get(kind).map(Attr::u32).transpose()
    }

    #[inline]
    pub fn u64(&self, kind: u16) -> Result<Option<u64>> {
        self.get(kind).map(Attr::u64).transpose()
    }

    pub fn string(&self, kind: u16) -> Option<String> {
        self.get(kind).map(Attr::string)
    }

    /// The entries of the table `kind`, which may be absent.
    #[inline]
    pub fn table(&self, kind: u16) -> impl Iterator<Item = Result<Attr<'a>>> {
        self.get(kind).unwrap_or(Attr::nest(&[])).children()
    }
}

impl From<DecodeError> for Error {
    #[cold]
    fn from(error: DecodeError) -> Self {
        Error::new(format!("malformed netlink reply: {error}"))
    }
}
