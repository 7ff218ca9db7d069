// SPDX-License-Identifier: GPL-2.0

//! A child that tells which signals it has had. One that reached it was sent to the process group,
//! or to every process of a cgroup, and so has reached the command too.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};

use signal_hook::consts::*;
use signal_hook::iterator::Signals;

pub const FORWARDED: [i32; 8] = [
    SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH,
];

/// Not the program's name, so that `pkill rdmascope` passes it by.
const NAME: &str = "signal-witness";

/// If this process was started as a witness, answers each byte with the signals since the last.
pub fn serve_if_asked() -> Option<ExitCode> {
    std::env::args_os().next().filter(|it| it == NAME)?;
    let serve = || -> io::Result<()> {
        let (mut signals, mut out) = (Signals::new(FORWARDED)?, io::stdout());
        loop {
            io::stdin().read_exact(&mut [0])?;
            let set = signals.pending().fold(0_u64, |set, it| set | (1 << it));
            out.write_all(&set.to_ne_bytes())
                .and_then(|()| out.flush())?;
        }
    };
    // It ends when its parent does.
    let _ = serve();
    Some(ExitCode::SUCCESS)
}

pub struct Witness(Child);

impl Witness {
    /// Nothing, where `/proc` is not mounted.
    pub fn start() -> Option<Self> {
        let mut command = Command::new("/proc/self/exe");
        command
            .arg0(NAME)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut witness = Self(command.spawn().ok()?);
        witness.signals().map(|_| witness)
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    /// A bit for each signal that it has had since it was last asked.
    pub fn signals(&mut self) -> Option<u64> {
        let mut set = [0; 8];
        self.0.stdin.as_mut()?.write_all(&[0]).ok()?;
        self.0.stdout.as_mut()?.read_exact(&mut set).ok()?;
        Some(u64::from_ne_bytes(set))
    }
}
