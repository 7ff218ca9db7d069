// SPDX-License-Identifier: GPL-2.0

//! `rdmascope record`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::ValueHint;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::history::DEFAULT_DIRECTORY;
use super::print::Output;
use super::recorder::control::{self, Question};
use super::recorder::Recorder;
use super::source::Source;
use super::values::{parse_interval, parse_limit};
use crate::collect::{self, caller};
use crate::model::{Event, What};
use crate::store::history::Writer;
use crate::Result;

/// Samples take at most one part in this many of a CPU.
const THRIFT: u32 = 200;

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
    // With SIGXFSZ caught, a limit on the size of files is an error like a full disk.
    let signals = [SIGHUP, SIGINT, SIGTERM, SIGXFSZ].into_iter();
    let mut signals = Signals::new(signals.filter(|&it| !caller::ignores(it)))?;
    let mut writer = Writer::open(&args.history, args.limit)?;
    let mut recorder = Recorder::start(source, args.interval, THRIFT)?;
    let recording = recorder.recording.clone();
    writer.begin(recording.clone());
    writer.append(&Event::new(recording.began, What::RecordingBegan));
    writer.flush();
    writer.failure().map_or(Ok(()), Err)?;

    let (mailbox, questions) = recorder.mailbox();
    control::serve(&args.history, recorder.counters.clone(), mailbox)?;
    let (mailbox, stop) = recorder.mailbox();
    let mut watch = move || signals.forever().find(|&it| it != SIGXFSZ);
    std::thread::Builder::new().spawn(move || mailbox.send(watch()))?;

    for it in &recording.unwatched {
        out.warn(&format!("no probe watches {}: {}", it.what, it.reason));
    }
    let directory = args.history.to_string_lossy();
    match out.json {
        true => out.print_json(
            &serde_json::json!({"history": directory, "unwatched": recording.unwatched}),
        )?,
        false => writeln!(out, "recording into {}", crate::text::safe(&directory))?,
    }
    out.flush()?;

    let mut was_failing = false;
    while stop.try_recv().is_err() {
        recorder.wait(|event, _| writer.append(&event))?;
        for question in questions.try_iter() {
            recorder.catch_up(|event, _| writer.append(&event));
            writer.flush();
            // The one who asked may have given up.
            let _ = match question {
                Question::Flush(back) => {
                    back.send(writer.failure().map(|it| it.to_string())).is_ok()
                }
                Question::Births(back) => back.send(recorder.births()).is_ok(),
            };
        }
        writer.flush();
        let failure = writer.failure();
        if let (Some(error), false) = (&failure, was_failing) {
            out.warn(&format!("events are being lost: {error}"));
        }
        was_failing = failure.is_some();
    }
    control::close(&args.history);
    // The sampler has told of any failure to read them.
    let _ = recorder.counters.read();
    recorder.catch_up(|event, _| writer.append(&event));
    writer.append(&Event::new(collect::moment(), What::RecordingEnded));
    writer.flush();
    writer.failure().map_or(Ok(ExitCode::SUCCESS), Err)
}
