// SPDX-License-Identifier: GPL-2.0

//! `rdmascope ports`.

use std::io::{self, Write};
use std::iter::repeat;
use std::net::Ipv6Addr;
use std::process::ExitCode;

use crate::drivers::Basis;
use crate::model::{Netdev, ObjectKind, Owner, PhysState, PortState, Qp, Sample, Topic};
use crate::sources::Request;
use crate::store::Earlier;
use crate::views::gids::{self, PortUse};
use crate::{drivers, table, text, Result};
use serde::Serialize;

use super::owner::{name_cell, About, OwnerArgs};
use super::print::{or_dash, ranges_cell, Output, Style};
use super::source::Source;

/// List ports and their GIDs, with the QPs that send from each
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rdmascope ports
  rdmascope ports --device rxe0 --name trainer")]
pub struct Args {
    #[command(flatten)]
    owner: OwnerArgs,
}

#[derive(Serialize)]
struct PortRow<'a> {
    device: &'a str,
    port: u32,
    state: PortState,
    phys_state: PhysState,
    lid: Option<u32>,
    netdev: Option<&'a Netdev>,
    gids: Vec<GidRow<'a>>,
    gone_gids: Vec<GidRow<'a>>,
    unplaced_qps: Vec<QpRow<'a>>,
}

#[derive(Serialize)]
struct GidRow<'a> {
    index: u32,
    address: Option<Ipv6Addr>,
    #[serde(rename = "type")]
    gid_type: Option<&'a str>,
    netdev: Option<&'a str>,
    qps: Vec<QpRow<'a>>,
}

#[derive(Serialize)]
struct QpRow<'a> {
    id: u32,
    owner: &'a Owner,
    #[serde(flatten)]
    about: About<'a>,
}

pub fn run(args: &Args, source: &Source, out: &mut Output) -> Result<ExitCode> {
    let request = Request {
        port_tables: true,
        facts: vec![ObjectKind::Qp],
        basis: Basis::Records,
        probe: true,
        ..Request::of(&[ObjectKind::Qp])
    };
    let snapshot = source
        .keeping(Earlier::Nothing)
        .load(request)?
        .into_latest();
    out.note_omissions(&snapshot, &[Topic::Ports]);
    let (sample, filter) = (&snapshot.sample, args.owner.filter());
    let window = drivers::listed(&snapshot);
    window.undecodable_records().for_each(|note| out.note(note));

    let mut rows = Vec::new();
    for device in &window.devices {
        let ports = gids::by_port(device, |qp| filter.holds(sample, qp)).into_iter();
        rows.extend(ports.map(|port| port_row(sample, &device.now.device.name, port)));
    }
    let unplaced: usize = rows.iter().map(|row| row.unplaced_qps.len()).sum();
    if unplaced > 0 {
        let qps = text::plural(unplaced as u64, "connected QP");
        out.note(format!("the GID of {qps} is unknown"));
        out.note_omissions(&snapshot, &[Topic::Raw, Topic::Probes]);
    }
    if out.json {
        out.print_json(&rows)?;
    } else {
        print_ports(&rows, out)?;
        print_gids(&rows, out)?;
        print_gone(sample, &rows, out)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn port_row<'a>(sample: &'a Sample, device: &'a str, used: PortUse<'a>) -> PortRow<'a> {
    let qp_rows = |qps: Vec<&'a Qp>| {
        Vec::from_iter(qps.into_iter().map(|qp| QpRow {
            id: qp.id,
            owner: &qp.owner,
            about: About::new(sample, &qp.owner),
        }))
    };
    let gids = used.gids.into_iter().map(|(gid, qps)| GidRow {
        index: gid.index,
        address: Some(gid.address),
        gid_type: gid.gid_type.as_deref(),
        netdev: gid.netdev.as_deref(),
        qps: qp_rows(qps),
    });
    let gone = used.gone.into_iter().map(|((index, address), qps)| GidRow {
        index,
        address,
        gid_type: None,
        netdev: None,
        qps: qp_rows(qps),
    });
    PortRow {
        device,
        port: used.port.number,
        state: used.port.state,
        phys_state: used.port.phys_state,
        lid: used.port.lid,
        netdev: used.port.netdev.as_ref(),
        gids: gids.collect(),
        gone_gids: gone.collect(),
        unplaced_qps: qp_rows(used.unplaced),
    }
}

fn address_cell(gid: &GidRow<'_>) -> String {
    or_dash(gid.address.map(|address| address.to_canonical()))
}

fn qpns_cell(qps: &[QpRow]) -> String {
    let runs = qps.chunk_by(|a, b| a.id.checked_add(1) == Some(b.id));
    ranges_cell(runs.map(|run| (run[0].id, run[run.len() - 1].id)))
}

fn print_ports(ports: &[PortRow<'_>], out: &mut Output) -> io::Result<()> {
    let table = table! { port in ports;
        "DEVICE" => port.device,
        "PORT" => port.port,
        "STATE" => port.state,
        "PHYSICAL" => port.phys_state,
        "LID" => or_dash(port.lid),
        "NETDEV" => or_dash(port.netdev.map(|netdev| &netdev.name)),
        "MTU" => or_dash(port.netdev.and_then(|netdev| netdev.mtu)),
    };
    table.print(out)
}

fn print_gids(ports: &[PortRow<'_>], out: &mut Output) -> io::Result<()> {
    let gids = ports.iter().flat_map(|port| repeat(port).zip(&port.gids));
    // None that is known is not none.
    let is_known =
        |port: &PortRow, gid: &GidRow| !gid.qps.is_empty() || port.unplaced_qps.is_empty();
    let table = table! { (port, gid) in gids;
        "DEVICE" => port.device,
        "PORT" => port.port,
        "INDEX" => gid.index,
        "ADDRESS" => address_cell(gid),
        "TYPE" => or_dash(gid.gid_type),
        "NETDEV" => or_dash(gid.netdev),
        "QPS" => or_dash(is_known(port, gid).then_some(gid.qps.len())),
        "QPNS" => qpns_cell(&gid.qps),
    };
    writeln!(out)?;
    table.print(out)
}

fn print_gone(sample: &Sample, ports: &[PortRow<'_>], out: &mut Output) -> io::Result<()> {
    if ports.iter().all(|port| port.gone_gids.is_empty()) {
        return Ok(());
    }
    let gone = ports
        .iter()
        .flat_map(|port| repeat(port).zip(&port.gone_gids));
    let table = table! { ((port, gid), qp) in gone.flat_map(|it| repeat(it).zip(&it.1.qps));
        "DEVICE" => port.device,
        "PORT" => port.port,
        "INDEX" => gid.index,
        "ADDRESS" => address_cell(gid),
        "QP" => qp.id,
        "PID" => or_dash(qp.owner.pid()),
        "NAME" => name_cell(sample, qp.owner),
    };
    let title = "These QPs send from a GID that is no longer in the table:";
    writeln!(out, "\n{}", out.paint(Style::Bad, title))?;
    table.print(out)
}
