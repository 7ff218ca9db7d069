// SPDX-License-Identifier: GPL-2.0

//! `rdmascope run`.

mod child;
mod job;
pub mod witness;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::fs::lchown;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use clap::ValueHint;
use rustix::process::{getrlimit, setrlimit, Resource};
use serde::Serialize;

use super::print::Output;
use super::source::Source;
use super::values::parse_interval;
use super::why::report::{self, Subject};
use super::why::PastKeys;
use crate::diagnosis::{Diagnosis, Finding};
use crate::model::Ending;
use crate::recorder::Recorder;
use crate::sources::proc::caller::Caller;
use crate::store::replace::{self, Kind};
use crate::{store, Error, Result};
use child::Child;
use job::Job;

const CPU_SHARE: f64 = 0.05;
/// How often it looks for what has lasted long enough to be told.
const TICK: Duration = Duration::from_secs(1);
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
  sudo rdmascope run --output findings.json -- mpiexec -n 4 ./solver

The findings go to standard error. The command's input, output, signals and exit status pass
through. Directly under sudo it runs as the calling user, with that user's environment and
limits.")]
pub struct Args {
    /// The time between samples, which is stretched where they would take 5% of a CPU
    #[arg(short, long, value_name = "TIME", default_value = "2s", value_parser = parse_interval)]
    interval: Duration,

    /// Show every finding, consequence and note, not groups and the first few
    #[arg(short, long)]
    all: bool,

    /// Write the findings to this file as JSON, and with --json print nothing
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,

    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

#[derive(Serialize)]
struct Keys<'a> {
    #[serde(flatten)]
    past: PastKeys<&'a Diagnosis<'a>>,
    ending: Ending,
    summary: Option<&'a str>,
    /// What failed on the host, if none of the command's processes opened a device.
    elsewhere: &'a [Finding<'a>],
}

/// Fails now, and not when the command has ended, if `path` cannot take the findings.
fn check_output(path: &Path) -> Result<()> {
    replace::may_replace(path, Kind::Diagnosis, "rdmascope why")?;
    let directory = path.parent().filter(|it| !it.as_os_str().is_empty());
    let is_special = path.exists() && !path.is_file() && !path.is_dir();
    let tried = match path.is_dir() {
        true => Err(io::ErrorKind::IsADirectory.into()),
        false if is_special => Ok(()),
        false => tempfile::tempfile_in(directory.unwrap_or(Path::new("."))).map(drop),
    };
    tried.map_err(|error| Error::io(format_args!("cannot write {}", path.display()), &error))
}

fn write_output(path: &Path, keys: &Keys, caller: Option<&Caller>) -> Result<()> {
    // The command may have made a file of that name.
    replace::may_replace(path, Kind::Diagnosis, "rdmascope why")?;
    let is_ours = !path.is_symlink() && (path.is_file() || !path.exists());
    store::write_atomically(path, 0o644, |to| store::json::write(to, keys))?;
    let owner = caller.filter(|_| is_ours);
    Ok(owner.map_or(Ok(()), |it| lchown(path, Some(it.uid), Some(it.gid)))?)
}

/// Records until the command has ended, and what it left that is no daemon or uses RDMA.
fn follow(
    child: &mut Child,
    job: &mut Job,
    recorder: &mut Recorder,
    out: &mut Output,
) -> Result<Ending> {
    let (mut ticked, mut ended, mut has_said_so) = (Instant::now(), None, false);
    loop {
        recorder.wait(Some(TICK / 2), |event, is_descendant| {
            job.see(event, is_descendant)
        })?;
        child.attend();
        if let Some(ending) = child.ending {
            recorder.catch_up(|event, is_descendant| job.see(event, is_descendant));
            let left = job.survivor().or_else(|| child.straggler());
            let Some(left) = left.filter(|_| !child.is_told_to_end) else {
                return Ok(ending);
            };
            let is_long = ended.get_or_insert_with(Instant::now).elapsed() >= TICK;
            if is_long && !out.json && !std::mem::replace(&mut has_said_so, true) {
                out.warn(&format!(
                    "the command {ending}; waiting for {left}, which it left running"
                ));
            }
        }
        if ticked.elapsed() >= TICK && !out.json {
            ticked = Instant::now();
            // A failure to print must not take the command's status away, here or at the end.
            for (incident, is_warning) in job.take_due().iter().take(MOST_AT_ONCE) {
                let _ = writeln!(out, "rdmascope: while the command runs:")
                    .and_then(|()| report::print_one(incident, *is_warning, out))
                    .and_then(|()| out.flush());
            }
        }
    }
}

/// What to say in place of a verdict, if the lack of findings does not mean that all went well.
fn caveat(job: &Job, ending: Ending, has_probes: bool) -> Option<String> {
    let failed = (ending != Ending::SUCCESS).then(|| format!("The command {ending}"));
    let leads = failed.as_ref().map_or(String::new(), |_| job.leads());
    if job.has_used_rdma() {
        let activity = job.activity();
        return failed.map(|it| {
            format!("{it}, and nothing that was seen of RDMA explains that: {activity}{leads}")
        });
    }
    let verb = if has_probes {
        "opened"
    } else {
        "was seen to open"
    };
    Some(format!(
        "{}None of this command's processes {verb} a device. If it handed its work to a daemon, as \
         srun and docker do, put `rdmascope run` inside, or use `rdmascope why --since`.{leads}",
        failed.map(|it| it + ". ").unwrap_or_default()
    ))
}

fn print(
    diagnosis: &Diagnosis,
    elsewhere: &Diagnosis,
    subject: Subject,
    all: bool,
    out: &mut Output,
) -> io::Result<()> {
    if !elsewhere.findings.is_empty() {
        writeln!(out, "Meanwhile, outside this command:")?;
        report::print_list(elsewhere, all, out)?;
    }
    report::print(diagnosis, subject, all, out)
}

pub fn run(args: &Args, source: &Source, out: &mut Output) -> Result<ExitCode> {
    out.use_stderr();
    args.output.as_deref().map(check_output).transpose()?;
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    let caller = Caller::find()?;
    caller
        .as_ref()
        .map(|it| it.adopt(&mut command))
        .transpose()?;

    // Before Linux 5.11, libbpf lifts this limit, and the command must not inherit that.
    let memlock = getrlimit(Resource::Memlock);
    let mut recorder = Recorder::start(source.to_record()?, args.interval, CPU_SHARE)?;
    setrlimit(Resource::Memlock, memlock).map_err(io::Error::from)?;
    let (mut job, has_probes) = (Job::new(recorder.recording.clone()), recorder.has_probes());
    let mut child = match Child::spawn(&mut command, &recorder)? {
        Ok(child) => child,
        Err(error) => {
            let action = format!("cannot run {}", args.command[0].to_string_lossy());
            out.warn(&Error::io(action, &error).to_string());
            return Ok(ExitCode::from(match error.kind() {
                io::ErrorKind::NotFound => NOT_FOUND_STATUS,
                _ => NOT_RUNNABLE_STATUS,
            }));
        }
    };
    let ending = follow(&mut child, &mut job, &mut recorder, out)?;
    recorder.finish(|event, is_descendant| job.see(event, is_descendant));

    let mut outcome = job.finish();
    let mut others = outcome.retain(|it| job.is_in(it));
    others.retain(|_| !job.has_used_rdma());
    let elsewhere = Diagnosis::new(others, Vec::new(), Vec::new(), Vec::new());
    if ending != Ending::SUCCESS && outcome.findings.is_empty() {
        // What did a process no harm may still be why its job failed.
        outcome.warnings.append(&mut outcome.excused);
    }
    let (caveat, notes) = (caveat(&job, ending, has_probes), outcome.notes());
    let mut diagnosis = Diagnosis::new(
        outcome.findings,
        outcome.warnings,
        notes,
        vec![job.span.coverage()],
    );
    if caveat.is_some() {
        diagnosis.lack_a_subject();
    }

    let (since_ns, examined_events) = (job.recording.began.time_ns, job.span.events);
    let keys = Keys {
        past: PastKeys {
            diagnosis: &diagnosis,
            since_ns,
            examined_events,
        },
        ending,
        summary: caveat.as_deref().filter(|_| diagnosis.findings.is_empty()),
        elsewhere: &elsewhere.findings,
    };
    let written = args
        .output
        .as_deref()
        .map(|it| write_output(it, &keys, caller.as_ref()));
    if let Some(Err(error)) = &written {
        out.warn(&error.to_string());
    }
    let subject = Subject::Command(examined_events, caveat.as_deref());
    let _ = match (out.json, written) {
        (true, Some(Ok(()))) => Ok(()),
        (true, _) => out.print_json(&keys),
        (false, _) => print(&diagnosis, &elsewhere, subject, args.all, out).map_err(Error::from),
    };
    let _ = out.flush();
    Ok(child::pass_on(ending))
}
