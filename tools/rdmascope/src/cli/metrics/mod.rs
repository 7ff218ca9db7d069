// SPDX-License-Identifier: GPL-2.0

//! `rdmascope metrics`.

pub mod diagnosis;
pub mod registry;
pub mod series;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::slice;

use crate::diagnosis::diagnose;
use crate::drivers::{self, Basis, Facts};
use crate::model::{ObjectKind, Topic};
use crate::sources::Request;
use crate::store::replace::{self, Kind};
use crate::store::{Earlier, Keep};
use crate::world::select::OwnerFilter;
use crate::{store, Result};
use clap::ValueHint;

use super::print::Output;
use super::source::Source;

/// Print Prometheus metrics, or write them for node_exporter's textfile collector
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rdmascope metrics
  rdmascope metrics --why /var/lib/prometheus/node-exporter/rdmascope.prom")]
pub(super) struct Args {
    /// The file to replace, in one step [default: standard output]
    #[arg(value_hint = ValueHint::FilePath)]
    file: Option<PathBuf>,

    /// Name at most this many owners, and as many cgroups; the other owners are summed
    #[arg(long, value_name = "N", default_value_t = 50)]
    max_owners: usize,

    /// Also give the findings and the verdict of `why`
    #[arg(long)]
    why: bool,

    /// Do not list QPs, which on a card takes a firmware command for each
    #[arg(long, conflicts_with = "why")]
    no_qps: bool,

    /// Leave the label `cgroup` of owners empty, so that each new job does not make new series
    #[arg(long)]
    no_cgroup_label: bool,
}

fn keep(args: &Args) -> Keep {
    if !args.why {
        return Earlier::Nothing.thinning(|it| drivers::drop_unread(it, Basis::Lists));
    }
    let earlier = Earlier::Reduced(|mut sample| {
        sample.keep_only_queues();
        sample.devices.iter_mut().for_each(drivers::drop_repeated);
        Some(sample)
    });
    earlier.thinning(|it| drivers::drop_unread(it, Basis::Records))
}

pub(super) fn run(args: &Args, source: &Source, out: &mut Output) -> Result<ExitCode> {
    let path = args.file.as_deref().filter(|&path| path != Path::new("-"));
    if let Some(path) = path {
        replace::may_replace(path, Kind::Metrics, "rdmascope metrics --from")?;
    }
    let mut request = Request {
        port_counters: true,
        limits: true,
        rds: true,
        ..Request::of(&ObjectKind::ALL)
    };
    if args.why {
        request = request.with_diagnosis(None);
    }
    request.probe = !args.no_qps;
    request
        .kinds
        .retain(|&kind| !(args.no_qps && kind == ObjectKind::Qp));
    // A host that has lost its device is what a fleet most needs to hear about.
    let mut snapshot = source.keeping(keep(args)).load_even_if_empty(request)?;
    for device in snapshot.sample.devices.iter_mut().filter(|_| args.no_qps) {
        device.qps.clear();
        device.unlisted.insert(ObjectKind::Qp.name().into(), None);
    }
    for process in snapshot
        .sample
        .processes
        .iter_mut()
        .filter(|_| args.no_cgroup_label)
    {
        let cgroup = process.cgroup.take();
        process.rdma_cgroup = process.rdma_cgroup.take().or(cgroup);
    }
    // Only the diagnosis needs the facts of the first sample.
    let earlier = snapshot.earlier.take();
    let mut registry = series::gather(&snapshot, args.max_owners);
    snapshot.earlier = earlier;
    if args.why {
        let facts = Facts::take(&mut snapshot);
        let window = drivers::window_with(slice::from_ref(&snapshot), [facts]);
        diagnosis::add_diagnosis(&mut registry, &diagnose(&window, &OwnerFilter::default())?);
    }
    let families = registry.families();
    let json = out.json;
    let write = |to: &mut dyn Write| match json {
        true => store::json::write(to, &families),
        false => registry::write(to, &families),
    };
    match path {
        // No notes here: cron would mail them every minute.
        Some(path) => store::write_atomically(path, 0o644, write)?,
        None => {
            write(out)?;
            out.note_omissions(
                &snapshot,
                &[Topic::Details, Topic::Sharers, Topic::Ports, Topic::Rds],
            );
        }
    }
    Ok(ExitCode::SUCCESS)
}
