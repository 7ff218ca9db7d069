// SPDX-License-Identifier: GPL-2.0

//! The records that any kernel's RDS offers. Their layouts are those of `<linux/rds.h>`.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use super::{query::InfoOption, Info};
use crate::text::from_c;
use crate::Result;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counter {
    pub name: String,
    pub value: u64,
}

/// A socket's addresses and buffers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Socket {
    pub bound: SocketAddr,
    /// Its default destination.
    pub connected: SocketAddr,
    pub send_buffer: u32,
    pub receive_buffer: u32,
    /// Its inode, as in `/proc/PID/fd`.
    pub inode: u64,
}

/// The connection that all sockets share between two addresses, for one type of service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Connection {
    pub local: IpAddr,
    pub remote: IpAddr,
    /// The type of service, which the kernel gives for IPv4 only.
    pub tos: Option<u8>,
    pub transport: String,
    pub next_tx: u64,
    pub next_rx: u64,
    pub sending: bool,
    pub connecting: bool,
    pub connected: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// Arrived, and not yet read.
    Receive,
    Send,
    /// Sent, and not yet acknowledged.
    Retransmit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub local: SocketAddr,
    pub remote: SocketAddr,
    pub tos: u8,
    pub sequence: u64,
    pub bytes: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TcpSocket {
    pub local: SocketAddr,
    pub remote: SocketAddr,
    /// Bytes of the incoming message's header that have yet to arrive.
    pub header_remaining: u64,
    pub data_remaining: u64,
    /// TCP's sequence number when the last message began.
    pub sent_next: u32,
    /// The acknowledgement that will cover that message.
    pub expected_unacked: u32,
    /// The latest acknowledgement seen.
    pub seen_unacked: u32,
}

/// The IB side of a connection. The GIDs and sizes are zero while it is down.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IbConnection {
    pub local: IpAddr,
    pub remote: IpAddr,
    pub local_gid: Ipv6Addr,
    pub remote_gid: Ipv6Addr,
    pub max_send_wr: u32,
    pub max_recv_wr: u32,
    pub max_send_sge: u32,
    /// The nominal number of MRs in the device's 1M pool.
    pub pool_mrs: u32,
    /// Pages per MR in that pool.
    pub pool_pages: u32,
    pub tos: u8,
    pub sl: u8,
}

impl Info {
    pub fn counters(&self) -> Result<Vec<Counter>> {
        self.read(&COUNTERS)
    }

    pub fn sockets(&self) -> Result<Vec<Socket>> {
        self.read(&SOCKETS)
    }

    pub fn connections(&self) -> Result<Vec<Connection>> {
        // The newer record covers both families, but only the older has the type of service.
        let mut all = self.read(&IPV4_CONNECTIONS)?;
        let both = self.read(&CONNECTIONS)?;
        all.extend(both.into_iter().filter(|each| each.local.is_ipv6()));
        Ok(all)
    }

    pub fn messages(&self, queue: Queue) -> Result<Vec<Message>> {
        let option = match queue {
            Queue::Send => 10012,
            Queue::Retransmit => 10013,
            Queue::Receive => 10014,
        };
        self.read(&InfoOption { option, ..MESSAGES })
    }

    pub fn tcp_sockets(&self) -> Result<Vec<TcpSocket>> {
        self.read(&TCP_SOCKETS)
    }

    pub fn ib_connections(&self) -> Result<Vec<IbConnection>> {
        self.read(&IB_CONNECTIONS)
    }
}

// A struct expression evaluates its fields as they are written, which is the record's order.

const COUNTERS: InfoOption<Counter, 40> = InfoOption {
    option: 10000,
    subject: "counters",
    module: "rds",
    decode: |bytes| {
        let mut next = Fields(bytes);
        Counter {
            name: from_c(&next.bytes::<32>()),
            value: next.u64(),
        }
    },
};

const SOCKETS: InfoOption<Socket, 52> = InfoOption {
    option: 10015,
    subject: "sockets",
    module: "rds",
    decode: |bytes| {
        let mut next = Fields(bytes);
        let send_buffer = next.u32();
        let (bound, connected) = next.endpoints();
        Socket {
            send_buffer,
            bound,
            connected,
            receive_buffer: next.u32(),
            inode: next.u64(),
        }
    },
};

const IPV4_CONNECTIONS: InfoOption<Connection, 42> = InfoOption {
    option: 10001,
    subject: "connections",
    module: "rds",
    decode: |bytes| {
        let mut next = Fields(bytes);
        let connection = next.connection(|next| next.bytes::<4>().into());
        Connection {
            tos: Some(next.u8()),
            ..connection
        }
    },
};

const CONNECTIONS: InfoOption<Connection, 65> = InfoOption {
    option: 10011,
    subject: "connections",
    module: "rds",
    decode: |bytes| Fields(bytes).connection(Fields::address),
};

const MESSAGES: InfoOption<Message, 50> = InfoOption {
    option: 10012,
    subject: "messages",
    module: "rds",
    decode: |bytes| {
        let mut next = Fields(bytes);
        let (sequence, bytes) = (next.u64(), next.u32());
        let (local, remote) = next.endpoints();
        let (_flags, tos) = (next.u8(), next.u8());
        Message {
            local,
            remote,
            tos,
            sequence,
            bytes,
        }
    },
};

const TCP_SOCKETS: InfoOption<TcpSocket, 64> = InfoOption {
    option: 10016,
    subject: "TCP connections",
    module: "rds_tcp",
    decode: |bytes| {
        let mut next = Fields(bytes);
        TcpSocket {
            local: SocketAddr::new(next.address(), next.port()),
            remote: SocketAddr::new(next.address(), next.port()),
            header_remaining: next.u64(),
            data_remaining: next.u64(),
            sent_next: next.u32(),
            expected_unacked: next.u32(),
            seen_unacked: next.u32(),
        }
    },
};

const IB_CONNECTIONS: InfoOption<IbConnection, 92> = InfoOption {
    option: 10017,
    subject: "IB connections",
    module: "rds_rdma",
    decode: |bytes| {
        let mut next = Fields(bytes);
        IbConnection {
            local: next.address(),
            remote: next.address(),
            local_gid: next.bytes::<16>().into(),
            remote_gid: next.bytes::<16>().into(),
            max_send_wr: next.u32(),
            max_recv_wr: next.u32(),
            max_send_sge: next.u32(),
            pool_mrs: next.u32(),
            pool_pages: next.u32(),
            tos: next.u8(),
            sl: next.u8(),
        }
    },
};

/// The fields of a record that have not been taken yet.
struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn bytes<const N: usize>(&mut self) -> [u8; N] {
        let (field, rest) = self
            .0
            .split_first_chunk()
            .expect("a record covers its fields");
        self.0 = rest;
        *field
    }

    fn u8(&mut self) -> u8 {
        u8::from_ne_bytes(self.bytes())
    }

    fn u32(&mut self) -> u32 {
        u32::from_ne_bytes(self.bytes())
    }

    fn u64(&mut self) -> u64 {
        u64::from_ne_bytes(self.bytes())
    }

    fn port(&mut self) -> u16 {
        u16::from_be_bytes(self.bytes())
    }

    fn address(&mut self) -> IpAddr {
        Ipv6Addr::from(self.bytes::<16>()).to_canonical()
    }

    /// Two addresses, then their two ports.
    fn endpoints(&mut self) -> (SocketAddr, SocketAddr) {
        let (first, second) = (self.address(), self.address());
        ((first, self.port()).into(), (second, self.port()).into())
    }

    /// What the two connection records have in common.
    fn connection(&mut self, address: fn(&mut Self) -> IpAddr) -> Connection {
        let (next_tx, next_rx) = (self.u64(), self.u64());
        let (local, remote) = (address(self), address(self));
        let transport = from_c(&self.bytes::<16>());
        let flags = self.u8();
        Connection {
            local,
            remote,
            tos: None,
            transport,
            next_tx,
            next_rx,
            sending: flags & 1 != 0,
            connecting: flags & 2 != 0,
            connected: flags & 4 != 0,
        }
    }
}
