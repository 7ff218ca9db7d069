// SPDX-License-Identifier: GPL-2.0

//! Another process's memory. A read waits for that process's mmap lock, perhaps for ever.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{mpsc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use procfs::process::Stat;

use crate::sources::files::read_proc;

/// How long a read may stand still before it is given up.
const PATIENCE: Duration = Duration::from_secs(2);

/// The processes for which a thread is at work, or still waits.
static BUSY: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

fn busy() -> MutexGuard<'static, BTreeSet<u32>> {
    BUSY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Does `work` on the process `pid` in a thread, which is left behind if it blocks. Work that
/// takes long calls its argument now and then. Nothing is tried while an earlier thread waits.
pub fn unless_it_blocks<T: Send + 'static>(
    pid: u32,
    work: impl FnOnce(&dyn Fn()) -> T + Send + 'static,
) -> Option<T> {
    busy().insert(pid).then_some(())?;
    let (sender, progress) = mpsc::sync_channel(1);
    let started = thread::Builder::new().spawn(move || {
        let result = work(&|| drop(sender.try_send(None)));
        busy().remove(&pid);
        sender.send(Some(result)).is_ok()
    });
    started.inspect_err(|_| _ = busy().remove(&pid)).ok()?;
    std::iter::from_fn(|| progress.recv_timeout(PATIENCE).ok())
        .flatten()
        .next()
}

pub struct Memory(File);

impl Memory {
    /// That of the thread which started at `start_ticks`, and not of a later one with its number.
    pub fn open(thread: u32, start_ticks: u64) -> std::io::Result<Self> {
        let file = File::open(format!("/proc/{thread}/mem"))?;
        match read_proc::<Stat>(thread, "stat").is_some_and(|it| it.starttime == start_ticks) {
            true => Ok(Self(file)),
            false => Err(std::io::ErrorKind::NotFound.into()),
        }
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        self.0.read_exact_at(bytes, address).ok()
    }
}

#[test]
fn a_read_that_blocks_is_given_up_and_not_tried_again_until_it_ends() {
    let (release, released) = mpsc::channel::<()>();
    assert_eq!(unless_it_blocks(u32::MAX, move |_| released.recv()), None);
    assert_eq!(unless_it_blocks(u32::MAX, |_| 1), None);
    assert_eq!(unless_it_blocks(u32::MAX - 1, |_| 1), Some(1));
    drop(release);
    while busy().contains(&u32::MAX) {
        thread::yield_now();
    }
    assert_eq!(unless_it_blocks(u32::MAX, |_| 1), Some(1));
}
