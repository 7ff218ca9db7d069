// SPDX-License-Identifier: GPL-2.0

//! `rdmascope metrics`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::slice;
use std::time::Duration;

use clap::ValueHint;
use rdmascope::collect::Request;
use rdmascope::model::{Kind, Topic};
use rdmascope::{file, metrics, why, Result};

use super::{Output, Source};

/// Print Prometheus metrics, or write them for node_exporter's textfile collector
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rdmascope metrics
  rdmascope metrics --why /var/lib/prometheus/node-exporter/rdmascope.prom")]
pub struct Args {
    /// The file to replace, in one step [default: standard output]
    #[arg(value_hint = ValueHint::FilePath)]
    file: Option<PathBuf>,

    /// Name at most this many owners, and as many cgroups; the other owners are summed
    #[arg(long, value_name = "N", default_value_t = 50)]
    max_owners: usize,

    /// Also sample twice, a second apart, and count the findings of `why` by cause
    #[arg(long)]
    why: bool,
}

pub fn run(args: &Args, source: &Source, out: &mut Output) -> Result<ExitCode> {
    let mut request = Request {
        port_tables: true,
        rds: true,
        ..Request::of(&Kind::ALL)
    };
    if args.why {
        request.raw = vec![Kind::Qp, Kind::Cq, Kind::Srq];
        request.interval = Some(Duration::from_secs(1));
    }
    // A host that has lost its device is what a fleet most needs to hear about.
    let snapshot = source.load_even_if_empty(request)?;
    let diagnosis = args
        .why
        .then(|| why::diagnose(slice::from_ref(&snapshot)))
        .transpose()?;
    let families = metrics::gather(&snapshot, diagnosis.as_ref(), args.max_owners);
    let json = out.json;
    let write = |to: &mut dyn Write| match json {
        true => file::json::write(to, &families),
        false => metrics::write(to, &families),
    };
    match args.file.as_deref().filter(|&path| path != Path::new("-")) {
        // No notes here: cron would mail them every minute.
        Some(path) => file::write_atomically(path, 0o644, write)?,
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
