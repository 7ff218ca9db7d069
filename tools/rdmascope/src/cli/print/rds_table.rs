// SPDX-License-Identifier: GPL-2.0

//! The table of RDS MRs, which `rdmascope rds` and `rds-info -m` both print.

use std::net::Ipv6Addr;

use crate::model::SocketMrs;

use super::{or_dash, Table};

/// The line above the table.
pub const TITLE: &str = "RDS MRs:";

pub fn table(sockets: &[SocketMrs]) -> Table {
    let address = |it: &SocketMrs| it.address.unwrap_or(Ipv6Addr::UNSPECIFIED.into());
    crate::table! { socket in sockets;
        "Program" => socket.program,
        "PID" => or_dash(socket.pid),
        "MR-gets" => socket.gets,
        "MR-puts" => socket.puts,
        "MR-inuse" => socket.in_use,
        "<IP,port,ToS>" => format!("<{},{},{}>", address(socket), socket.port, socket.tos),
    }
}
