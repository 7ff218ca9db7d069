// SPDX-License-Identifier: GPL-2.0

//! `rdmascope why`.

pub mod explain;
mod past;
pub mod report;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::ValueHint;

use super::owner::OwnerArgs;
use super::print::Output;
use super::source::Source;
use super::values::{parse_interval, parse_time};
use crate::diagnosis::{diagnose, Diagnosis, Verdict};
use crate::drivers::{self, Facts};
use crate::model::Snapshot;
use crate::rules;
use crate::sources::Request;
use crate::store::Earlier;
use crate::{Error, Result};

pub use past::Keys as PastKeys;
use report::Subject;

const FINDINGS_STATUS: u8 = 1;
const INCOMPLETE_STATUS: u8 = 3;

/// Find the queues that are stopped or slow, and the cause
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rdmascope why
  rdmascope why --name trainer --interval 10
  rdmascope why --from snapshots/
  rdmascope why --since 10m
  rdmascope why --since 1h --history node1/ --history node2/
  rdmascope why --explain no-receive

Exits with 1 if there are findings, and with 2 on an error. It exits with 3 if it found
nothing, and had nothing to look at or was blind for a reason that can be cured.
With --strict it also exits with 1 on warnings, and with 3 whatever made it blind.")]
pub struct Args {
    /// More snapshots, as with --from
    #[arg(value_name = "FILE", value_hint = ValueHint::AnyPath)]
    pub files: Vec<PathBuf>,

    #[command(flatten)]
    owner: OwnerArgs,

    /// How long a queue must stand still to count as stuck [default: 1s, and then up to 6s or
    /// two ACK timeouts for one that looks stuck]
    #[arg(short, long, value_name = "TIME", value_parser = parse_interval)]
    interval: Option<Duration>,

    /// Also diagnose the recorded past, from this long ago or from this moment in UTC
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<u64>,

    /// A history to read, once for each host [default: /var/lib/rdmascope]
    #[arg(long, value_name = "DIR", requires = "since", value_hint = ValueHint::DirPath)]
    history: Vec<PathBuf>,

    /// Show every finding, consequence, device and note, not groups and the first few
    #[arg(short, long)]
    all: bool,

    /// Exit with 1 on warnings too, and with 3 if nothing was found but some check was blind
    #[arg(long)]
    strict: bool,

    /// Say what a cause means, and look at nothing
    #[arg(
        long, value_name = "CAUSE", hide_possible_values = true,
        value_parser = PossibleValuesParser::new(rules::causes().map(|cause| cause.id)),
    )]
    explain: Option<String>,
}

pub fn run(args: &Args, source: &Source, out: &mut Output) -> Result<ExitCode> {
    if let Some(cause) = args.explain.as_deref().and_then(rules::cause) {
        return explain::print(cause, out).map(|()| ExitCode::SUCCESS);
    }
    let status = match args.since {
        Some(since_ns) => past::run(args, since_ns, source, out),
        None => present(args, source, out),
    };
    status.or_else(|error| match error.is_for_no_device {
        true => {
            out.warn(&error.to_string());
            Ok(ExitCode::from(INCOMPLETE_STATUS))
        }
        false => Err(error),
    })
}

fn status(diagnosis: &Diagnosis, is_strict: bool) -> ExitCode {
    ExitCode::from(match diagnosis.verdict {
        Verdict::Findings => FINDINGS_STATUS,
        Verdict::Warnings if is_strict => FINDINGS_STATUS,
        Verdict::Incomplete if is_strict || diagnosis.is_curably_blind() => INCOMPLETE_STATUS,
        Verdict::Warnings | Verdict::Incomplete | Verdict::Healthy => 0,
    })
}

fn present(args: &Args, source: &Source, out: &mut Output) -> Result<ExitCode> {
    let ((hosts, unread), filter) = (load(args, source)?, args.owner.filter());
    let (snapshots, facts): (Vec<_>, Vec<_>) = hosts.into_iter().unzip();
    let mut window = drivers::window_with(&snapshots, facts);
    window.is_set |= source.has_directory();
    let mut diagnosis = diagnose(&window, &filter)?;
    diagnosis.count_unread(&unread);
    if source.is_live() {
        let recent = past::recent_failures(&snapshots[0].host, &diagnosis, &filter, source);
        diagnosis.notes.splice(..0, recent.map(Into::into));
    }
    match out.json {
        true => out.print_json(&diagnosis)?,
        false => report::print(&diagnosis, Subject::Present, args.all, out)?,
    }
    Ok(status(&diagnosis, args.strict))
}

/// The snapshots, and why any in a directory could not be read.
fn load(args: &Args, source: &Source) -> Result<(Vec<Digest>, Vec<Error>)> {
    if args.interval.is_some() && !source.is_live() {
        return Err(
            Error::new("a snapshot's interval was fixed when it was taken")
                .remedy("give --interval to `rdmascope snapshot`"),
        );
    }
    let source = source.keeping(Earlier::Whole.thinning(|device| {
        device.keep_only_queues();
        drivers::drop_repeated(device);
    }));
    if source.files.len() > 1 {
        return source.read_all(digest);
    }
    let request = Request::of_queues().with_diagnosis(args.interval);
    Ok((vec![digest(source.load(request)?)], Vec::new()))
}

type Digest = (Snapshot, Facts);

/// A thousand snapshots may be in memory at once, so each keeps only what the diagnosis reads.
fn digest(mut snapshot: Snapshot) -> Digest {
    for sample in snapshot.earlier.iter_mut().chain([&mut snapshot.sample]) {
        sample.keep_only_queues();
    }
    let facts = Facts::take(&mut snapshot);
    (snapshot, facts)
}
