// SPDX-License-Identifier: GPL-2.0

//! `rdmascope top`.

pub mod monitor;
mod screen;
mod tables;
mod view;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use crate::drivers::{self, Basis};
use crate::model::{ObjectKind, Topic};
use crate::sources::Request;
use crate::store::Earlier;
use crate::Result;

use super::owner::OwnerArgs;
use super::print::Output;
use super::source::Source;
use super::values::parse_interval;
use monitor::Monitor;
use screen::{Input, Screen};
use view::View;

/// Watch queue depths, bytes and retries per second, and growing object counts
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rdmascope top
  rdmascope top --name trainer --interval 200ms
  rdmascope top --count 60 --json > minute.jsonl

Keys: q quits, space pauses, s sorts queues by backlog or by rate, arrows and page keys scroll.
With --count, --json or a pipe, it prints one frame after another instead.")]
pub(super) struct Args {
    #[command(flatten)]
    owner: OwnerArgs,

    /// The time between samples
    #[arg(short, long, value_name = "TIME", default_value = "1s", value_parser = parse_interval)]
    interval: Duration,

    /// Print this many frames, then exit
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
}

pub(super) fn run(args: &Args, source: &Source, out: &mut Output) -> Result<ExitCode> {
    let keep = Earlier::Whole.thinning(|it| drivers::drop_unread(it, Basis::Lists));
    let snapshot = source.keeping(keep).load(request())?;
    out.note_omissions(&snapshot, &[Topic::Details]);
    let mut view = View::new(snapshot.host.name.clone(), args.owner.filter());
    let mut monitor = Monitor::new(snapshot);

    let at_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    if !source.is_live() {
        view.print(&monitor, out)?;
    } else if at_terminal && !out.json && args.count.is_none() {
        interact(args.interval, source, &mut monitor, &mut view, out)?;
    } else {
        for _ in 0..args.count.unwrap_or(u64::MAX) {
            thread::sleep(args.interval);
            advance(&mut monitor, source)?;
            view.print(&monitor, out)?;
            out.flush()?;
            if out.is_closed() {
                break;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn request() -> Request {
    Request {
        port_counters: true,
        probe: true,
        facts: vec![ObjectKind::Qp, ObjectKind::Cq, ObjectKind::Srq],
        ..Request::of(&ObjectKind::ALL)
    }
}

/// Takes the next sample. The last device going away is something to show, not an error.
fn advance(monitor: &mut Monitor, source: &Source) -> Result<()> {
    monitor.observe(source.load_even_if_empty(request())?.sample);
    Ok(())
}

fn interact(
    interval: Duration,
    source: &Source,
    monitor: &mut Monitor,
    view: &mut View,
    out: &Output,
) -> Result<()> {
    let mut screen = Screen::enter()?;
    let mut due = Instant::now() + interval;
    loop {
        let lines = view.screenful(monitor, screen.rows());
        screen.draw(lines, view.keys(), out.has_colour())?;
        match screen.wait(due)? {
            Input::Quit => return Ok(()),
            Input::Redraw => {}
            Input::Pause => view.paused = !view.paused,
            Input::Sort => view.by_rate = !view.by_rate,
            Input::Scroll(lines) => view.scroll = view.scroll.saturating_add_signed(lines),
            Input::Due => {
                if !view.paused {
                    advance(monitor, source)?;
                }
                // Counted from now, so that a slow sample cannot take all the time.
                due = Instant::now() + interval;
            }
        }
    }
}
