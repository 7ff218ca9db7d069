// SPDX-License-Identifier: GPL-2.0

//! `rdmascope rds`.

use std::cmp::Reverse;
use std::io::Write;
use std::process::ExitCode;

use crate::model::{Rds, SocketMrs, Topic};
use crate::sources::{rds, Request};
use crate::store::Earlier;
use crate::{table, Error, Result};

use super::print::{or_dash, rds_table, Output};
use super::source::Source;

/// List the MRs that each RDS socket holds, and the pools that they come from
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rdmascope rds --in-use
  rdmascope rds --name oracle --sort gets

It needs CAP_NET_ADMIN and the rds_mr_info module.")]
pub struct Args {
    /// Only sockets that this process made
    #[arg(short, long)]
    pid: Option<u32>,

    /// Only sockets of programs whose name contains this
    #[arg(short, long, value_name = "TEXT")]
    name: Option<String>,

    /// Only sockets that hold an MR
    #[arg(long)]
    in_use: bool,

    /// The order of the sockets
    #[arg(short, long, value_name = "KEY", default_value = "in-use")]
    sort: Order,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Order {
    /// Most MRs held first
    #[value(alias = "inuse")]
    InUse,
    /// Most MRs obtained first
    Gets,
    /// By process id
    Pid,
    /// By program name
    Name,
    /// Oldest socket first, as rds-info -m
    Age,
}

impl Args {
    fn selects(&self, socket: &SocketMrs) -> bool {
        let name = self.name.as_deref().unwrap_or_default();
        self.pid.is_none_or(|pid| socket.pid == Some(pid))
            && socket.program.contains(name)
            && (socket.in_use > 0 || !self.in_use)
    }
}

pub fn run(args: &Args, source: &Source, out: &mut Output) -> Result<ExitCode> {
    if source.devices.only.is_some() {
        return Err(
            Error::new("the kernel does not say which device an RDS socket uses")
                .remedy("leave out --device"),
        );
    }
    let mut rds = load(source)?;
    rds.sockets.retain(|socket| args.selects(socket));
    match args.sort {
        Order::InUse => rds.sockets.sort_by_key(|socket| Reverse(socket.in_use)),
        Order::Gets => rds.sockets.sort_by_key(|socket| Reverse(socket.gets)),
        Order::Pid => rds.sockets.sort_by_key(|socket| socket.pid),
        Order::Name => rds.sockets.sort_by(|a, b| a.program.cmp(&b.program)),
        Order::Age => {}
    }

    if out.json {
        out.print_json(&rds)?;
        return Ok(ExitCode::SUCCESS);
    }
    writeln!(out, "{}", rds_table::TITLE)?;
    rds_table::table(&rds.sockets).print(out)?;
    if !rds.pools.is_empty() {
        writeln!(out, "\nRDS MR pools:")?;
        let pools = table! { pool in &rds.pools;
            "Pool" => pool.name,
            "Limit" => or_dash(pool.limit),
            "Waits" => pool.waits,
            "Depleted" => pool.depleted,
        };
        pools.print(out)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn load(source: &Source) -> Result<Rds> {
    if source.is_live() {
        return rds::read();
    }
    let snapshot = source
        .keeping(Earlier::Nothing)
        .load_even_if_empty(Request::default())?;
    snapshot.sample.rds.ok_or_else(|| {
        let omission = snapshot.omitted.iter().find(|o| o.topic == Topic::Rds);
        Error::new(omission.map_or("the rds module was not loaded", |o| &o.message))
            .context("the snapshot has no RDS sockets")
    })
}
