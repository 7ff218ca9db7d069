// SPDX-License-Identifier: GPL-2.0

//! `rdmascope run`.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::{Command, ExitCode};
use std::time::Duration;

use clap::ValueHint;
use rustix::process::{self as unix, Pid, Resource, Signal, WaitOptions, WaitStatus};
use signal_hook::consts::*;
use signal_hook::iterator::{exfiltrator::WithRawSiginfo, SignalsInfo};

use super::print::Output;
use super::source::Source;
use super::values::parse_interval;
use super::why::{print_one, print_past};
use crate::diagnosis::{Diagnosis, Replay, Span};
use crate::model::{Event, EventKind, Incident, Named, Recording};
use crate::recorder::Recorder;
use crate::sources::proc::caller;
use crate::{Error, Result};

const CPU_SHARE: f64 = 0.05;
const FORWARDED: [i32; 8] = [
    SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH,
];
/// Of the findings of one sample, so many are printed at once. The end has them all.
const MOST_AT_ONCE: usize = 8;
/// As in a shell.
const NOT_RUNNABLE_STATUS: u8 = 126;
const NOT_FOUND_STATUS: u8 = 127;

/// Run a command, and then say what went wrong in its use of RDMA
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sudo rdmascope run -- ib_write_bw -d mlx5_0 node2
  sudo -E rdmascope run --json -- mpiexec -n 4 ./solver 2> findings.json

The findings go to standard error. The command's input, output, signals and exit status pass
through. Under sudo it runs as the calling user, with that user's limits.")]
pub struct Args {
    /// The time between samples, which is stretched where they would take 5% of a CPU
    #[arg(short, long, value_name = "TIME", default_value = "2s", value_parser = parse_interval)]
    interval: Duration,

    /// Show every finding, consequence and note, not groups and the first few
    #[arg(short, long)]
    all: bool,

    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

/// The command and its descendants, and what is known of them.
struct Job {
    recording: Recording,
    replay: Replay,
    span: Span,
    processes: HashSet<(u32, u64)>,
    devices: HashSet<String>,
    /// Causes and their subjects that were printed while it ran.
    printed: HashSet<(String, String)>,
    unprinted: Vec<Incident>,
}

impl Job {
    fn owns(&self, subject: &Named) -> Option<bool> {
        Some(self.processes.contains(&subject.process.as_ref()?.key()))
    }

    /// Whether it names one of the job's processes, or no process and a device of the job's.
    fn is_in(&self, incident: &Incident) -> bool {
        let owners = incident
            .statements()
            .filter_map(|it| self.owns(&it.subject));
        owners
            .max()
            .unwrap_or_else(|| self.devices.contains(&incident.root.subject.device))
    }

    fn see(&mut self, event: Event, is_descendant: bool) {
        if let (Some(process), true) = (&event.process, is_descendant) {
            self.processes.insert(process.key());
            self.devices.extend(event.device.clone());
        }
        if let EventKind::Diagnosed { warning, incident } = &event.what {
            // With no probes, this is all that is ever heard of a process.
            let processes = incident
                .statements()
                .filter_map(|it| it.subject.process.as_ref());
            let own = processes.filter(|it| caller::is_descendant(it.pid));
            let own = Vec::from_iter(own.map(|it| it.key()));
            let is_running = !own.is_empty();
            self.processes.extend(own);
            let key = (
                incident.root.cause.clone(),
                incident.root.subject.text.clone(),
            );
            if !warning && is_running && self.printed.insert(key) {
                self.unprinted.push(Incident::clone(incident));
            }
        }
        self.span.see(&event, &self.recording, false);
        self.replay.see(&event);
    }
}

/// Reaps what has ended. Gives whether anything is left.
fn reap(command: Pid, status: &mut Option<WaitStatus>) -> bool {
    loop {
        match unix::wait(WaitOptions::NOHANG) {
            Ok(Some((pid, ended))) if pid == command => *status = Some(ended),
            Ok(Some(_)) | Err(rustix::io::Errno::INTR) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

/// Ends as the command did.
fn pass_on(status: Option<WaitStatus>) -> ExitCode {
    let signal = status.and_then(WaitStatus::terminating_signal);
    if let Some(signal) = signal {
        // The core that matters is the command's. If either call fails, the status is a shell's.
        let none = unix::Rlimit {
            current: Some(0),
            maximum: Some(0),
        };
        let _ = unix::setrlimit(Resource::Core, none);
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    let code = status.and_then(WaitStatus::exit_status);
    ExitCode::from(code.unwrap_or(128 + signal.unwrap_or(0)) as u8)
}

pub fn run(args: &Args, source: &Source, out: &mut Output) -> Result<ExitCode> {
    out.use_stderr();
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    caller::run_as_caller(&mut command)?;
    let mut recorder = Recorder::start(source.to_record()?, args.interval, CPU_SHARE)?;
    let recording = recorder.recording.clone();
    let mut job = Job {
        replay: Replay::new(0, false),
        span: Span::new(&recording.host.name, recording.began.time_ns),
        processes: HashSet::new(),
        devices: HashSet::new(),
        printed: HashSet::new(),
        unprinted: Vec::new(),
        recording,
    };
    job.replay.turn_to(&job.recording.host);
    job.span.note_unwatched(&job.recording);

    // A signal that is ignored stays so in the command only if it is not caught here.
    let caught = FORWARDED.into_iter().filter(|&it| !caller::ignores(it));
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(caught.chain([SIGCHLD]))?;
    let (mailbox, received) = recorder.mailbox();
    let relay = move || {
        signals
            .forever()
            .for_each(|it| mailbox.send((it.si_signo, it.si_code)))
    };
    std::thread::Builder::new().spawn(relay)?;
    unix::set_child_subreaper(Some(unix::getpid())).map_err(io::Error::from)?;
    let pid = match command.spawn() {
        Ok(child) => Pid::from_child(&child),
        Err(error) => {
            let action = format!("cannot run {}", args.command[0].to_string_lossy());
            out.warn(&Error::io(action, &error).to_string());
            return Ok(ExitCode::from(match error.kind() {
                io::ErrorKind::NotFound => NOT_FOUND_STATUS,
                _ => NOT_RUNNABLE_STATUS,
            }));
        }
    };

    let (mut status, mut is_told_to_end) = (None, false);
    while reap(pid, &mut status) && !(is_told_to_end && status.is_some()) {
        recorder.wait(|event, is_descendant| job.see(event, is_descendant))?;
        for (number, code) in received.try_iter().filter(|it| it.0 != SIGCHLD) {
            is_told_to_end |= [SIGHUP, SIGINT, SIGQUIT, SIGTERM].contains(&number);
            // What a terminal sends, the command has had too.
            let is_ours_alone = code != libc::SI_KERNEL && status.is_none();
            if let Some(signal) = Signal::from_named_raw(number).filter(|_| is_ours_alone) {
                let _ = unix::kill_process(pid, signal);
            }
        }
        // A failure to print must not take the command's status away, here or below.
        let shown = if out.json { 0 } else { MOST_AT_ONCE };
        for incident in std::mem::take(&mut job.unprinted).iter().take(shown) {
            let _ = writeln!(out, "rdmascope: while the command runs:")
                .and_then(|()| print_one(incident, out))
                .and_then(|()| out.flush());
        }
    }
    recorder.finish(|event, is_descendant| job.see(event, is_descendant));

    let mut outcome = std::mem::replace(&mut job.replay, Replay::new(0, false)).finish();
    outcome.retain(|it| job.is_in(it));
    let diagnosis = Diagnosis::new(
        outcome.findings,
        outcome.warnings,
        outcome.notes,
        vec![job.span.coverage()],
    );
    let since = job.recording.began.time_ns;
    let _ = print_past(&diagnosis, since, job.span.events, args.all, out).map(|()| out.flush());
    Ok(pass_on(status))
}
