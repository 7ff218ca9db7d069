// SPDX-License-Identifier: GPL-2.0

//! `rdmascope check`.

use std::io::Write;
use std::net::IpAddr;
use std::process::ExitCode;
use std::slice;
use std::time::Duration;

use serde::Serialize;

use super::print::{Output, Style};
use super::source::Source;
use crate::diagnosis::{diagnose, Finding};
use crate::drivers::{self, Basis};
use crate::model::{Access, DeviceView, Snapshot, Statement};
use crate::sources::Request;
use crate::store::Earlier;
use crate::text::{plural, safe};
use crate::views::odd_hosts::{self, Oddity};
use crate::world::access::choose;
use crate::world::select::OwnerFilter;
use crate::{Error, Result};

/// The rules take two samples, though these need none to differ.
const INTERVAL: Duration = Duration::from_millis(1);

/// Say whether a process could use RDMA here, and with which port and GID index
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rdmascope check
  rdmascope check 192.0.2.9
  rdmascope check --pid 4711
  rdmascope check --from snapshots/

With snapshots, it lists the hosts that differ from the rest.
Exits with 0 if RDMA can be used, with 1 if not, and with 2 on an error.")]
pub struct Args {
    /// Also check the route to this peer, or an address of this host to listen on; nothing is sent
    #[arg(value_name = "ADDRESS")]
    peer: Option<IpAddr>,

    /// Check for this process, in its container and with its rights
    #[arg(long, value_name = "PID")]
    pid: Option<u32>,
}

#[derive(Serialize)]
struct Row<'a> {
    device: &'a str,
    usable: bool,
    port: Option<u32>,
    gid_index: Option<u32>,
    address: Option<IpAddr>,
    problem: Option<Statement>,
    /// What is wrong with it, and does not keep it from being used.
    warnings: Vec<Statement>,
}

#[derive(Serialize)]
struct Here<'a> {
    usable: bool,
    devices: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Fleet<'a> {
    usable: bool,
    hosts: usize,
    /// The hosts that have no active port.
    down: Vec<&'a str>,
    differences: Vec<Oddity<'a>>,
}

fn status(is_usable: bool) -> ExitCode {
    ExitCode::from(u8::from(!is_usable))
}

pub fn run(args: &Args, source: &Source, out: &mut Output) -> Result<ExitCode> {
    if !source.is_live() {
        return match args.peer.is_some() || args.pid.is_some() {
            true => Err(
                Error::new("a snapshot has no routes, and no process's own view")
                    .remedy("leave out --from, and run this on that host"),
            ),
            false => fleet(source, out),
        };
    }
    let request = Request {
        access: Some((args.pid.unwrap_or(std::process::id()), args.peer)),
        gids_in_use: true,
        links: true,
        interval: Some(INTERVAL),
        ..Request::default()
    };
    match source.load(request) {
        Ok(snapshot) => here(&snapshot, out),
        Err(error) if error.is_for_no_device => {
            match out.json {
                true => out.print_json(&Here {
                    usable: false,
                    devices: Vec::new(),
                })?,
                false => writeln!(out, "{}", safe(&error.to_string()))?,
            }
            Ok(status(false))
        }
        Err(error) => Err(error),
    }
}

fn row<'a>(device: &'a DeviceView<'a>, access: &Access, all: &[&Finding<'a>]) -> Row<'a> {
    let is_own = |it: &&&Finding| {
        it.root
            .subject
            .sampled()
            .is_some_and(|it| it.device.position == device.position)
    };
    let (problems, others): (Vec<&Finding>, Vec<_>) = all
        .iter()
        .filter(is_own)
        .partition(|it| it.root.cause.family == "access");
    let problem = problems.first().map(|it| it.incident().root);
    let choice = choose(device, access).filter(|_| problem.is_none());
    let gid = choice.and_then(|it| it.gid);
    let warnings = others
        .iter()
        .filter(|_| problem.is_none())
        .map(|it| it.incident().root);
    Row {
        device: &device.now.device.name,
        usable: choice.is_some(),
        port: choice.map(|it| it.port.number),
        gid_index: gid.map(|it| it.index),
        address: gid.map(|it| it.address.to_canonical()),
        warnings: warnings.collect(),
        problem,
    }
}

fn line(row: &Row, out: &Output) -> String {
    let said = |it: &Statement| {
        let remedy = it.remedy.as_deref().unwrap_or_default();
        format!("{}; {remedy}", safe(&it.summary))
    };
    let (device, ok) = (safe(row.device), out.paint(Style::Good, "ok:"));
    let mut text = match (&row.problem, row.port, row.gid_index.zip(row.address)) {
        (Some(it), ..) => format!(
            "{} {}",
            out.paint(Style::Bad, format!("{}:", it.cause)),
            safe(&said(it))
        ),
        (_, Some(port), Some((index, address))) => {
            format!("{ok} {device}, port {port}, GID index {index} ({address})")
        }
        (_, Some(port), None) => format!("{ok} {device}, port {port}"),
        (_, None, _) => format!("unused: the route to the peer does not leave by {device}"),
    };
    text.extend(
        row.warnings
            .iter()
            .map(|it| format!("; but {}", safe(&it.summary))),
    );
    text
}

fn here(snapshot: &Snapshot, out: &mut Output) -> Result<ExitCode> {
    let window = drivers::window(slice::from_ref(snapshot), Basis::Records);
    let diagnosis = diagnose(&window, &OwnerFilter::default())?;
    let access = snapshot.sample.access.clone().unwrap_or_default();
    let all = Vec::from_iter(diagnosis.findings.iter().chain(&diagnosis.warnings));
    let devices = Vec::from_iter(window.devices.iter().map(|it| row(it, &access, &all)));
    let usable = devices.iter().any(|it| it.usable);
    if usable && access.cm_node.is_none_or(|it| it.errno.is_some()) {
        out.note("/dev/infiniband/rdma_cm cannot be opened, so only programs that do without rdma_cm will work");
    }
    if out.json {
        out.print_json(&Here { usable, devices })?;
    } else {
        for row in &devices {
            let line = line(row, out);
            writeln!(out, "{line}")?;
        }
    }
    Ok(status(usable))
}

fn only_devices(mut snapshot: Snapshot) -> Snapshot {
    snapshot = snapshot.into_latest();
    for it in &mut snapshot.sample.devices {
        (
            it.contexts,
            it.pds,
            it.qps,
            it.cqs,
            it.mrs,
            it.srqs,
            it.cm_ids,
        ) = Default::default();
    }
    snapshot
}

fn fleet(source: &Source, out: &mut Output) -> Result<ExitCode> {
    let (snapshots, mut unread) = source.keeping(Earlier::Nothing).read_all(only_devices)?;
    if let Some(error) = unread.pop() {
        return Err(error);
    }
    let is_down = |it: &&Snapshot| {
        !it.sample
            .devices
            .iter()
            .flat_map(|it| &it.ports)
            .any(|it| it.is_active())
    };
    let down = Vec::from_iter(
        snapshots
            .iter()
            .filter(is_down)
            .map(|it| it.host.name.as_str()),
    );
    let fleet = Fleet {
        usable: down.is_empty(),
        hosts: snapshots.len(),
        differences: odd_hosts::find(&snapshots),
        down,
    };
    if out.json {
        out.print_json(&fleet)?;
        return Ok(status(fleet.usable));
    }
    for host in &fleet.down {
        writeln!(out, "{}: no port is active", safe(host))?;
    }
    for Oddity {
        host,
        what,
        value,
        usual,
        usual_hosts,
    } in &fleet.differences
    {
        let others = plural(*usual_hosts as u64, "other host");
        writeln!(
            out,
            "{}",
            safe(&format!(
                "{host}: {what} is {value}, and {usual} on {others}"
            ))
        )?;
    }
    if fleet.down.is_empty() && fleet.differences.is_empty() {
        writeln!(
            out,
            "No difference among {}.",
            plural(fleet.hosts as u64, "host")
        )?;
    }
    Ok(status(fleet.usable))
}
