// SPDX-License-Identifier: GPL-2.0

//! The command as a child: its signals, its end, and what it leaves running.

use std::io;
use std::process::{Command, ExitCode};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::process::{self as unix, Pid, Resource, Signal, WaitOptions};
use signal_hook::consts::*;
use signal_hook::iterator::Signals;

use super::witness::{Witness, FORWARDED};
use crate::model::Ending;
use crate::recorder::Recorder;
use crate::sources::proc::family;

/// A scheduler that signals each process of a job in turn has reached the witness by then.
const ROUND: Duration = Duration::from_millis(50);

pub struct Child {
    pid: Pid,
    witness_pid: Option<u32>,
    /// Each signal, and whether the witness had it too.
    received: mpsc::Receiver<(i32, bool)>,
    pub ending: Option<Ending>,
    /// Whether this program has had a signal that would have ended it.
    pub is_told_to_end: bool,
}

impl Child {
    /// The outer error is this program's, and the inner one is why `command` cannot be run.
    pub fn spawn(command: &mut Command, recorder: &Recorder) -> io::Result<io::Result<Self>> {
        let mut witness = Witness::start();
        let witness_pid = witness.as_ref().map(Witness::pid);
        // A signal that is ignored stays so in the command only if it is not caught here.
        let caught = FORWARDED.into_iter().filter(|&it| !family::ignores(it));
        let mut signals = Signals::new(caught.chain([SIGCHLD]))?;
        let (mailbox, received) = recorder.mailbox();
        thread::Builder::new().spawn(move || loop {
            let mut numbers = Vec::from_iter(signals.wait());
            let mut shared = 0;
            if numbers.iter().any(|&it| it != SIGCHLD) {
                thread::sleep(ROUND);
                numbers.extend(signals.pending());
                shared = witness.as_mut().and_then(Witness::signals).unwrap_or(0);
            }
            numbers.sort_unstable();
            numbers.dedup();
            numbers
                .into_iter()
                .for_each(|it| mailbox.send((it, shared & (1 << it) != 0)));
        })?;
        unix::set_child_subreaper(Some(unix::getpid()))?;
        Ok(command.spawn().map(|child| Self {
            pid: Pid::from_child(&child),
            witness_pid,
            received,
            ending: None,
            is_told_to_end: false,
        }))
    }

    /// Passes on the signals that have come, and reaps what has ended.
    pub fn attend(&mut self) {
        for (number, was_shared) in self.received.try_iter().filter(|it| it.0 != SIGCHLD) {
            self.is_told_to_end |= [SIGHUP, SIGINT, SIGQUIT, SIGTERM].contains(&number);
            let has_had_it = was_shared && unix::getpgid(Some(self.pid)) == unix::getpgid(None);
            if let Some(signal) =
                Signal::from_named_raw(number).filter(|_| !has_had_it && self.ending.is_none())
            {
                let _ = unix::kill_process(self.pid, signal);
            }
        }
        while let Ok(Some((pid, status))) = unix::wait(WaitOptions::NOHANG) {
            if pid == self.pid {
                self.ending = Some(Ending::from_wait_status(status.as_raw() as u32));
            }
        }
    }

    /// One process that the command has left in the background, and that is no daemon.
    pub fn straggler(&self) -> Option<String> {
        let mut children = family::children_in_session().into_iter();
        let (pid, name) = children.find(|it| Some(it.0) != self.witness_pid)?;
        Some(format!("{name} (pid {pid})"))
    }
}

/// Ends as the command did.
pub fn pass_on(ending: Ending) -> ExitCode {
    match ending {
        Ending::Status(status) => ExitCode::from(status),
        Ending::Signal(signal) => {
            // The core that matters is the command's. If either call fails, the status is a shell's.
            let none = unix::Rlimit {
                current: Some(0),
                maximum: Some(0),
            };
            let _ = unix::setrlimit(Resource::Core, none);
            let _ = signal_hook::low_level::emulate_default_handler(signal.into());
            ExitCode::from(128 | signal)
        }
    }
}
