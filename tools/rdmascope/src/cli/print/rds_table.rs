// SPDX-License-Identifier: GPL-2.0

//! The table of RDS MRs, which `rdmascope rds` and `rds-info -m` both print.

use std::net::Ipv6Addr;

use crate::model::SocketMrs;

use super::{or_dash, Table};

/// The line above the table.
pub const TITLE: &str = "RDS MRs:";

/// A row for each socket.
pub fn table(sockets: &[SocketMrs]) -> Table {
    let mut table = Table::new([
        "Program",
        "PID",
        "MR-gets",
        "MR-puts",
        "MR-inuse",
        "<IP,port,ToS>",
    ]);
    for socket in sockets {
        let address = socket.address.unwrap_or(Ipv6Addr::UNSPECIFIED.into());
        table.row([
            socket.program.clone(),
            or_dash(socket.pid),
            socket.gets.to_string(),
            socket.puts.to_string(),
            socket.in_use.to_string(),
            format!("<{address},{},{}>", socket.port, socket.tos),
        ]);
    }
    table
}
