// SPDX-License-Identifier: GPL-2.0

//! `rdmascope record`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::ValueHint;
use serde::Serialize;

use super::print::Output;
use super::source::Source;
use super::values::{parse_interval, parse_limit};
use crate::diagnosis::name_few;
use crate::model::{unwatched, Gap, Recording};
use crate::recorder::daemon::{self, Progress};
use crate::recorder::history::DEFAULT_DIRECTORY;
use crate::Result;

/// Record failed calls, each QP's life and the ports' events, until it is stopped
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sudo rdmascope record
  sudo rdmascope record --history /scratch/rdma --limit 1GiB

It prints one line when it is ready. `rdmascope why --since` and `rdmascope events` read
what it writes.")]
pub struct Args {
    /// Where to keep the history
    #[arg(long, value_name = "DIR", default_value = DEFAULT_DIRECTORY, value_hint = ValueHint::DirPath)]
    history: PathBuf,

    /// The size beyond which the oldest events are dropped
    #[arg(long, value_name = "SIZE", default_value = "256MiB", value_parser = parse_limit)]
    limit: u64,

    /// The time between samples, which is stretched where they would take 0.5% of a CPU
    #[arg(short, long, value_name = "TIME", default_value = "10s", value_parser = parse_interval)]
    interval: Duration,
}

pub fn run(args: &Args, source: &Source, out: &mut Output) -> Result<ExitCode> {
    let report = |progress: Progress| match progress {
        Progress::Ready(recording) => print_ready(args, recording, out),
        Progress::Failing(error) => {
            out.warn(&format!("events are being lost: {error}"));
            Ok(())
        }
    };
    daemon::run(
        &args.history,
        args.limit,
        source.to_record()?,
        args.interval,
        report,
    )?;
    Ok(ExitCode::SUCCESS)
}

fn print_ready(args: &Args, recording: &Recording, out: &mut Output) -> Result<()> {
    #[derive(Serialize)]
    struct Keys<'a> {
        history: &'a str,
        #[serde(with = "unwatched")]
        unwatched: &'a [Gap],
    }
    let (history, unwatched) = (&args.history.to_string_lossy(), &recording.unwatched);
    let mut reasons = BTreeMap::<_, Vec<_>>::new();
    for gap in unwatched {
        reasons
            .entry(&gap.message)
            .or_default()
            .push(gap.unwatched.clone());
    }
    for (reason, what) in reasons {
        out.warn(&format!("no probe watches {}: {reason}", name_few(&what)));
    }
    match out.json {
        true => out.print_json(&Keys { history, unwatched })?,
        false => writeln!(out, "recording into {}", crate::text::safe(history))?,
    }
    Ok(out.flush()?)
}
