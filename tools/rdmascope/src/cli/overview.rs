// SPDX-License-Identifier: GPL-2.0

//! `rdmascope` without a command: the devices, and what each owner holds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use crate::drivers::{self, Basis};
use crate::model::{
    Cgroup, Charge, Device, Host, ObjectKind, Owner, Port, Process, Sample, Topic, Window,
};
use crate::sources::Request;
use crate::views::inactive::{InactiveOwners, Inactivity};
use crate::views::usage::{self, Counts, Usage};
use crate::world::limits;
use crate::world::select::OwnerFilter;
use crate::{table, text, Result};
use serde::Serialize;

use super::owner::{self, has_cgroups, name_cell, stall_cell, About, OwnerArgs, STALLED};
use super::print::{or_dash, Output, Style, Table};
use super::source::Source;

#[derive(Serialize)]
struct Overview<'a> {
    host: &'a Host,
    time_ns: u64,
    devices: Vec<DeviceRow<'a>>,
    owners: Vec<OwnerRow<'a>>,
    cgroups: Vec<&'a Cgroup>,
}

#[derive(Serialize)]
struct DeviceRow<'a> {
    name: &'a str,
    driver: Option<&'a str>,
    protocol: Option<&'a str>,
    node_guid: Option<&'a str>,
    firmware: Option<&'a str>,
    ports: &'a [Port],
    objects: Counts,
    limits: &'a BTreeMap<String, Charge>,
}

#[derive(Serialize)]
struct OwnerRow<'a> {
    owner: &'a Owner,
    #[serde(flatten)]
    about: About<'a>,
    #[serde(flatten)]
    usage: Usage,
    memlock_bytes: Option<u64>,
    memlock_exempt: Option<bool>,
    stalled: Option<Inactivity>,
}

pub fn run(owner: &OwnerArgs, source: &Source, out: &mut Output) -> Result<ExitCode> {
    let filter = owner.filter();
    let keep = owner::FOR_STALLS.thinning(|it| drivers::drop_unread(it, Basis::Lists));
    let snapshot = source.keeping(keep).load(Request {
        ports: true,
        port_tables: out.json,
        limits: true,
        ..Request::of(&ObjectKind::ALL)
    })?;
    let stalls = owner::stalls(&snapshot);
    let mut snapshot = snapshot.into_latest();
    snapshot.sample.drop_raw_records();
    out.note_omissions(&snapshot, &[Topic::Sharers, Topic::Details]);
    note_unseen_netdevs(&snapshot.sample, out);
    let sample = &snapshot.sample;
    let window = drivers::listed(&snapshot);
    let owners = owner_rows(&window, sample, &stalls, &filter);
    let processes = owners.iter().filter_map(|row| sample.process(row.owner));
    let paths = processes.filter_map(Process::limiting_cgroup);
    let ancestors: HashSet<_> = paths.flat_map(|path| Path::new(path).ancestors()).collect();
    let applies = |cgroup: &&Cgroup| ancestors.contains(Path::new(&cgroup.path));
    let overview = Overview {
        host: &snapshot.host,
        time_ns: sample.time_ns,
        devices: sample.devices.iter().map(device_row).collect(),
        cgroups: sample.cgroups.iter().filter(applies).collect(),
        owners,
    };
    if out.json {
        out.print_json(&overview)?;
        return Ok(ExitCode::SUCCESS);
    }

    let Host { name, kernel, .. } = overview.host;
    let title = format!("{name}, Linux {kernel}, {}", sample.timestamp());
    writeln!(out, "{}\n", out.paint(Style::Faint, title))?;
    print_devices(&overview.devices, out)?;
    print_owners(sample, &overview.owners, out)?;
    print_device_limits(&window, out)?;
    print_cgroup_limits(&overview.cgroups, out)?;
    if overview.owners.is_empty() && !filter.is_empty() {
        out.note("no owner passes the filters");
    }
    Ok(ExitCode::SUCCESS)
}

/// The kernel names a port's netdev only to a reader in the same network namespace.
fn note_unseen_netdevs(sample: &Sample, out: &mut Output) {
    for device in &sample.devices {
        let over_ethernet = matches!(device.protocol.as_deref(), Some("roce" | "iw"));
        if over_ethernet && device.ports.iter().any(|port| port.netdev.is_none()) {
            out.note(format!(
                "the netdev of {} is in another network namespace, or it has none; \
                 run there, as with `ip netns exec`, to see it",
                device.name
            ));
        }
    }
}

fn device_row(device: &Device) -> DeviceRow<'_> {
    DeviceRow {
        name: &device.name,
        driver: device.driver.as_deref(),
        protocol: device.protocol.as_deref(),
        node_guid: device.node_guid.as_deref(),
        firmware: device.firmware.as_deref(),
        ports: &device.ports,
        objects: Counts::of(device),
        limits: &device.limits,
    }
}

/// The owners that hold the most memory come first, and the kernel last.
fn owner_rows<'a>(
    window: &Window<'a>,
    sample: &'a Sample,
    stalls: &InactiveOwners,
    filter: &OwnerFilter,
) -> Vec<OwnerRow<'a>> {
    let mut rows: Vec<_> = usage::by_owner(window)
        .into_iter()
        .filter(|(owner, _)| filter.matches(sample, owner))
        .map(|(owner, usage)| OwnerRow {
            owner,
            about: About::new(sample, owner),
            usage,
            memlock_bytes: sample.process(owner).and_then(|p| p.memlock_bytes),
            memlock_exempt: sample.process(owner).and_then(|p| p.memlock_exempt),
            stalled: stalls.of(owner),
        })
        .collect();
    rows.sort_by_key(|row| (row.owner.is_kernel(), Reverse(row.usage.registered_bytes)));
    rows
}

fn kind_headings() -> [String; ObjectKind::ALL.len()] {
    ObjectKind::ALL.map(|kind| kind.name().to_uppercase())
}

fn count_cells(counts: Counts) -> [String; ObjectKind::ALL.len()] {
    ObjectKind::ALL.map(|kind| counts[kind].to_string())
}

fn print_devices(devices: &[DeviceRow<'_>], out: &mut Output) -> io::Result<()> {
    let headings = ["DEVICE", "DRIVER", "STATE", "NETDEV", "MTU"].map(String::from);
    let mut table = Table::new(headings.into_iter().chain(kind_headings()));
    for device in devices {
        let each_port =
            |cell: fn(&Port) -> String| Vec::from_iter(device.ports.iter().map(cell)).join(",");
        let cells = [
            device.name.into(),
            or_dash(device.driver),
            each_port(|port| port.state.to_string()),
            each_port(|port| or_dash(port.netdev.as_ref().map(|netdev| &netdev.name))),
            each_port(|port| or_dash(port.netdev.as_ref().and_then(|netdev| netdev.mtu))),
        ];
        table.row(cells.into_iter().chain(count_cells(device.objects)));
    }
    table.print(out)
}

fn print_owners(sample: &Sample, owners: &[OwnerRow<'_>], out: &mut Output) -> io::Result<()> {
    if owners.is_empty() {
        return Ok(());
    }
    let cgroups = has_cgroups(sample);
    let memory = ["REGISTERED", "PINNED", "MEMLOCK", "ON-DEMAND", "RINGS"].into_iter();
    let jobs = owners.iter().any(|row| row.about.job.is_some());
    let memory = memory.chain(jobs.then_some("JOB"));
    let last = memory.chain(cgroups.then_some("CGROUP")).map(String::from);
    let any_stalled = owners.iter().any(|row| row.stalled.is_some());
    let first = ["PID", "NAME"]
        .into_iter()
        .chain(any_stalled.then_some(STALLED));
    let first = first.map(String::from);
    let mut table = Table::new(first.chain(kind_headings()).chain(last));
    for OwnerRow {
        owner,
        about,
        usage,
        stalled,
        ..
    } in owners
    {
        let size = |bytes: Option<u64>| or_dash(bytes.map(text::size));
        let on_demand = match usage.on_demand_mrs {
            Some(mrs @ 1..) => format!("{}({mrs})", size(usage.on_demand_bytes)),
            _ => size(usage.on_demand_bytes),
        };
        let first = [or_dash(owner.pid()), name_cell(sample, owner)].into_iter();
        let first = first.chain(any_stalled.then(|| stall_cell(*stalled)));
        let memory = [
            text::size(usage.registered_bytes),
            size(usage.pinned_bytes),
            or_dash(sample.process(owner).map(memlock_cell)),
            on_demand,
            size(usage.ring_bytes),
        ];
        let cgroup = cgroups.then(|| or_dash(about.cgroup));
        table.row(
            first
                .chain(count_cells(usage.objects))
                .chain(memory)
                .chain(jobs.then(|| or_dash(about.job.as_deref())))
                .chain(cgroup),
        );
    }
    writeln!(out)?;
    table.print(out)
}

fn memlock_cell(process: &Process) -> String {
    match (process.memlock_exempt, process.memlock_bytes) {
        (_, None) => "unlimited".into(),
        (Some(true), _) => "exempt".into(),
        (_, Some(bytes)) => text::size(bytes),
    }
}

fn charge_cell(Charge { used, limit }: Charge) -> String {
    match limit {
        Some(limit) => format!("{used}/{limit}"),
        None => format!("{used}/max"),
    }
}

fn print_device_limits<'a>(window: &'a Window<'a>, out: &mut Output) -> io::Result<()> {
    let charge = |device: &Device, kind: ObjectKind| device.limits.get(kind.name()).copied();
    let mut kinds = Vec::from(ObjectKind::ALL);
    kinds.retain(|&kind| {
        window
            .devices
            .iter()
            .any(|it| charge(it.now.device, kind).is_some())
    });
    if kinds.is_empty() {
        return Ok(());
    }
    let headings = kinds.iter().map(|kind| kind.name().to_uppercase());
    let mut table = Table::new(
        ["DEVICE".into()]
            .into_iter()
            .chain(headings)
            .chain(["USED".into()]),
    );
    for view in &window.devices {
        let Some(percent) = limits::of_device(view).map(|it| it.percent()).max() else {
            continue;
        };
        let device = view.now.device;
        let cells = kinds
            .iter()
            .map(|&kind| or_dash(charge(device, kind).map(charge_cell)));
        table.row(
            [device.name.clone()]
                .into_iter()
                .chain(cells)
                .chain([format!("{percent}%")]),
        );
    }
    writeln!(out)?;
    table.print(out)
}

fn print_cgroup_limits(cgroups: &[&Cgroup], out: &mut Output) -> io::Result<()> {
    if !cgroups.iter().any(|cgroup| cgroup.is_limited()) {
        return Ok(());
    }
    let charges = cgroups
        .iter()
        .flat_map(|it| std::iter::repeat(&it.path).zip(&it.devices));
    let limited = charges.filter_map(|(path, device)| Some((path, device, device.percent_used()?)));
    let table = table! { (path, device, percent) in limited;
        "CGROUP" => path,
        "DEVICE" => device.device,
        "HANDLES" => charge_cell(device.handles),
        "OBJECTS" => charge_cell(device.objects),
        "USED" => format!("{percent}%"),
    };
    writeln!(out)?;
    table.print(out)
}
