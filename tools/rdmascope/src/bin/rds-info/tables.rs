// SPDX-License-Identifier: GPL-2.0

//! A table for each kind of record that any kernel offers.

use rdmascope::cli::print::{or_dash, Table};
use rdmascope::sources::rds::{stock::Queue, Info};
use rdmascope::{table, Result};

pub fn counters(info: &Info) -> Result<Table> {
    Ok(table! { counter in info.counters()?;
        "CounterName" => counter.name,
        "Value" => counter.value,
    })
}

pub fn sockets(info: &Info) -> Result<Table> {
    Ok(table! { socket in info.sockets()?;
        "BoundAddr" => socket.bound.ip(),
        "BPort" => socket.bound.port(),
        "ConnAddr" => socket.connected.ip(),
        "CPort" => socket.connected.port(),
        "SndBuf" => socket.send_buffer,
        "RcvBuf" => socket.receive_buffer,
        "Inode" => socket.inode,
    })
}

pub fn connections(info: &Info) -> Result<Table> {
    let flag = |set, letter| if set { letter } else { '-' };
    Ok(table! { connection in info.connections()?;
        "LocalAddr" => connection.local,
        "RemoteAddr" => connection.remote,
        "Tos" => or_dash(connection.tos),
        "NextTX" => connection.next_tx,
        "NextRX" => connection.next_rx,
        "Flgs" => String::from_iter([
            flag(connection.sending, 's'),
            flag(connection.connecting, 'c'),
            flag(connection.connected, 'C'),
        ]),
        "Transport" => connection.transport,
    })
}

pub fn messages(info: &Info, queue: Queue) -> Result<Table> {
    Ok(table! { message in info.messages(queue)?;
        "LocalAddr" => message.local.ip(),
        "LPort" => message.local.port(),
        "RemoteAddr" => message.remote.ip(),
        "RPort" => message.remote.port(),
        "Tos" => message.tos,
        "Seq" => message.sequence,
        "Bytes" => message.bytes,
    })
}

pub fn tcp(info: &Info) -> Result<Table> {
    Ok(table! { socket in info.tcp_sockets()?;
        "LocalAddr" => socket.local.ip(),
        "LPort" => socket.local.port(),
        "RemoteAddr" => socket.remote.ip(),
        "RPort" => socket.remote.port(),
        "HdrRemain" => socket.header_remaining,
        "DataRemain" => socket.data_remaining,
        "SentNxt" => socket.sent_next,
        "ExpectUna" => socket.expected_unacked,
        "SeenUna" => socket.seen_unacked,
    })
}

pub fn ib(info: &Info) -> Result<Table> {
    Ok(table! { connection in info.ib_connections()?;
        "LocalAddr" => connection.local,
        "RemoteAddr" => connection.remote,
        "Tos" => connection.tos,
        "SL" => connection.sl,
        "LocalDev" => connection.local_gid,
        "RemoteDev" => connection.remote_gid,
        "SendWRs" => connection.max_send_wr,
        "RecvWRs" => connection.max_recv_wr,
        "SendSGEs" => connection.max_send_sge,
        "PoolMRs" => connection.pool_mrs,
        "MRPages" => connection.pool_pages,
    })
}
