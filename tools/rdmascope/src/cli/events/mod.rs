// SPDX-License-Identifier: GPL-2.0

//! `rdmascope events`.

mod trace;
pub mod words;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::ValueHint;

use super::owner::OwnerArgs;
use super::print::{Output, Style};
use super::source::Source;
use super::values::parse_time;
use crate::model::{Event, EventKind, Owner};
use crate::recorder::history::{History, DEFAULT_DIRECTORY};
use crate::store::{
    self,
    replace::{self, Kind},
};
use crate::world::select::OwnerFilter;
use crate::{sources, text, Error, Result};

const FOLLOW_PAUSE: Duration = Duration::from_millis(200);

/// List what the recorder has seen, the oldest first
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rdmascope events --since 10m
  rdmascope events --name trainer --follow
  rdmascope events --since 1h --trace job.json
  rdmascope events --since 2026-01-31T12:00:00Z --until 2026-01-31T12:05:00Z --json

A time is how long ago, or a moment in UTC. With --json, each event is a line.")]
pub struct Args {
    #[command(flatten)]
    owner: OwnerArgs,

    /// The history to read
    #[arg(long, value_name = "DIR", default_value = DEFAULT_DIRECTORY, value_hint = ValueHint::DirPath)]
    history: PathBuf,

    /// Only from this time on
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<u64>,

    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_time, conflicts_with = "follow")]
    until: Option<u64>,

    /// Then wait for more, until interrupted
    #[arg(short, long)]
    follow: bool,

    /// Write them as a timeline for Perfetto, with a track for each process and port
    #[arg(long, value_name = "FILE", conflicts_with = "follow", value_hint = ValueHint::FilePath)]
    trace: Option<PathBuf>,
}

fn is_chosen(event: &Event, filter: &OwnerFilter, source: &Source) -> bool {
    let accepts =
        |owner: &Option<Owner>| filter.accepts(owner.as_ref().unwrap_or(&Owner::Unknown), None);
    let is_owners = match (&event.what, &event.process) {
        // What was lost may have been anyone's.
        (EventKind::Lost { .. }, _) => true,
        (EventKind::Diagnosed { incident, .. }, _) => filter.concerns(incident),
        (_, Some(process)) => filter.accepts(&process.owner(), Some(process)),
        (EventKind::Cm(report), None) => accepts(&report.owner),
        (EventKind::Logged { line }, None) => accepts(&line.owner),
        (_, None) => filter.is_empty(),
    };
    is_owners
        && event
            .device
            .as_deref()
            .is_none_or(|name| source.devices.includes(name))
}

fn print(event: &Event, out: &mut Output) -> Result<()> {
    let device = event.device.as_deref();
    let words = words::event(&event.what, device.unwrap_or_default());
    if out.json {
        #[derive(serde::Serialize)]
        struct Keys<'a> {
            #[serde(flatten)]
            event: &'a Event,
            text: String,
        }
        return out.print_json(&Keys { event, text: words });
    }
    let who = event.process.as_ref().map(|it| it.describe() + ": ");
    let words = match event.what {
        EventKind::CallFailed(_) | EventKind::Diagnosed { .. } | EventKind::Lost { .. } => {
            out.paint(Style::Bad, words)
        }
        _ => text::safe(&words).into(),
    };
    let time = out.paint(Style::Faint, text::time(event.at.time_ns));
    let device = text::safe(device.unwrap_or("-"));
    Ok(writeln!(
        out,
        "{time}  {device:6}  {}{words}",
        who.unwrap_or_default()
    )?)
}

pub fn run(args: &Args, source: &Source, out: &mut Output) -> Result<ExitCode> {
    if !source.is_live() {
        return Err(Error::new("a snapshot has no events").remedy("name a history with --history"));
    }
    let (since, filter) = (args.since.unwrap_or(0), args.owner.filter());
    if args.until.is_some_and(|until| until < since) {
        return Err(Error::new("--until is before --since"));
    }
    let mut history = History::open(&args.history, &sources::this_host(), since)?;
    history.reader.skip_to(since);
    // A flood could otherwise keep it reading for ever.
    let end = (history.is_running && !args.follow).then(|| sources::now().time_ns);
    let span = since..=args.until.unwrap_or(u64::MAX);
    loop {
        let mut events = std::iter::from_fn(|| Some(history.next_as_stored()?.event))
            .take_while(|it| end.is_none_or(|end| it.at.time_ns <= end))
            .filter(|it| span.contains(&it.at.time_ns) && is_chosen(it, &filter, source));
        match args.trace.as_deref() {
            Some(path) if path == Path::new("-") => trace::write(out, events)?,
            Some(path) => {
                replace::may_replace(path, Kind::Trace, "rdmascope why --from")?;
                // As private as the history.
                store::write_atomically(path, 0o600, |file| trace::write(file, events))?;
            }
            None => {
                while let Some(event) = events.next().filter(|_| !out.is_closed()) {
                    print(
                        &Event {
                            snapshot: None,
                            ..event
                        },
                        out,
                    )?;
                }
            }
        }
        out.flush()?;
        // Another recorder may be started on it.
        history.is_running |= args.follow;
        history.take_damage().iter().for_each(|it| out.warn(it));
        if !args.follow || out.is_closed() {
            return Ok(ExitCode::SUCCESS);
        }
        std::thread::sleep(FOLLOW_PAUSE);
    }
}
