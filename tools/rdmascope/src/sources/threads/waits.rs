// SPDX-License-Identifier: GPL-2.0

//! What a thread waits for, from the system call that it is in.

use std::fs;

use procfs::process::{Stat, Status};
use rustix::fs::{statx, AtFlags, FileType, StatxFlags, CWD};

use crate::model::{LockHolder, Thread, Wait};
use crate::sources::files::{read_proc, read_text};
use crate::sources::proc::memory::{unless_it_blocks, Memory};

/// Of one process, no more threads are looked at, and no more blocked ones kept.
const MOST_THREADS: usize = 1024;
const MOST_BLOCKED: usize = 4;
/// The word of a glibc mutex that someone waits for, and where the mutex names its owner.
const CONTENDED: u64 = 2;
const OWNER_OFFSET: u64 = 8;

/// The number of a system call, or -1 in a page fault, and its first arguments.
#[derive(Clone, Copy)]
struct Call(libc::c_long, [u64; 3]);

fn parse(text: &str) -> Option<Call> {
    let mut words = text.split(' ');
    let number = words.next()?.parse().ok()?;
    let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    Some(Call(number, [(); 3].map(|()| argument().unwrap_or(0))))
}

/// What a call waits for, or nothing if that depends on its descriptor.
#[allow(non_upper_case_globals)]
fn classify(Call(number, [first, second, third]): Call) -> Option<Wait> {
    use libc::*;

    // Only the older architectures have these.
    #[cfg(target_arch = "x86_64")]
    let number = match number {
        SYS_poll => SYS_ppoll,
        SYS_select => SYS_pselect6,
        SYS_epoll_wait => SYS_epoll_pwait,
        SYS_pause => SYS_nanosleep,
        SYS_open | SYS_stat | SYS_lstat | SYS_access | SYS_rename | SYS_unlink | SYS_mkdir => {
            SYS_openat
        }
        other => other,
    };
    Some(match number {
        SYS_futex => match second as i32 & FUTEX_CMD_MASK {
            FUTEX_WAIT if third == CONTENDED => Wait::Mutex,
            FUTEX_LOCK_PI => Wait::Mutex,
            _ => Wait::Thread,
        },
        SYS_pselect6 if first == 0 => Wait::Sleep,
        SYS_ppoll if second == 0 => Wait::Sleep,
        SYS_ppoll | SYS_pselect6 | SYS_epoll_pwait | SYS_epoll_pwait2 => Wait::Descriptors,
        SYS_nanosleep | SYS_clock_nanosleep | SYS_rt_sigsuspend | SYS_rt_sigtimedwait => {
            Wait::Sleep
        }
        SYS_wait4 | SYS_waitid => Wait::Child,
        SYS_flock => Wait::FileLock,
        SYS_fcntl if matches!(second as i32, F_SETLKW | F_OFD_SETLKW) => Wait::FileLock,
        SYS_accept | SYS_accept4 | SYS_connect | SYS_recvfrom | SYS_recvmsg | SYS_sendto
        | SYS_sendmsg => Wait::Socket,
        -1 | SYS_openat | SYS_newfstatat | SYS_statx | SYS_faccessat | SYS_renameat2
        | SYS_unlinkat | SYS_mkdirat | SYS_sync | SYS_msync | SYS_io_getevents => Wait::Disk,
        SYS_read | SYS_readv | SYS_pread64 | SYS_preadv | SYS_write | SYS_writev | SYS_pwrite64
        | SYS_pwritev | SYS_fsync | SYS_fdatasync | SYS_getdents64 | SYS_fstat => return None,
        _ => Wait::Other,
    })
}

fn target(descriptor: &str) -> Option<String> {
    Some(fs::read_link(descriptor).ok()?.to_string_lossy().into())
}

fn wait_on(descriptor: &str) -> Wait {
    // A file system that hangs must not be asked.
    let status = statx(CWD, descriptor, AtFlags::STATX_DONT_SYNC, StatxFlags::TYPE);
    match status.map(|it| FileType::from_raw_mode(it.stx_mode.into())) {
        Ok(FileType::Fifo) => Wait::Pipe,
        Ok(FileType::Socket) => Wait::Socket,
        Ok(FileType::CharacterDevice) => Wait::Device,
        _ => match target(descriptor).as_deref() {
            Some("anon_inode:[infinibandevent]") => Wait::Completion,
            Some(path) if path.starts_with('/') => Wait::Disk,
            _ => Wait::Other,
        },
    }
}

/// One thread's folder in `/proc`.
struct Task(String);

impl Task {
    fn new(pid: u32, tid: u32) -> Self {
        Self(format!("{pid}/task/{tid}"))
    }

    fn file(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.0)
    }

    fn descriptor(&self, call: Call) -> String {
        self.file(&format!("fd/{}", call.1[0] as i32))
    }

    fn wait(&self) -> Option<(Wait, Option<Call>)> {
        Some(self.wait_in(read_proc::<Stat>(&self.0, "stat")?.state))
    }

    fn wait_in(&self, state: char) -> (Wait, Option<Call>) {
        if !matches!(state, 'S' | 'D') {
            return (if state == 'R' { Wait::Cpu } else { Wait::Other }, None);
        }
        let text = read_text(self.file("syscall"));
        if text.as_deref() == Some("running") {
            return (Wait::Cpu, None);
        }
        let call = text.as_deref().and_then(parse);
        let wait = call.map(|it| classify(it).unwrap_or_else(|| wait_on(&self.descriptor(it))));
        let wait = match (state, wait) {
            (_, Some(wait @ (Wait::Disk | Wait::FileLock))) | ('S', Some(wait)) => wait,
            ('S', None) => Wait::Other,
            _ => Wait::Kernel,
        };
        (wait, call)
    }
}

/// What the first thread of `pid` waits for at this moment, and the CPU that it was last on.
pub fn glance(pid: u32) -> Option<(Wait, usize)> {
    let task = Task::new(pid, pid);
    let stat: Stat = read_proc(&task.0, "stat")?;
    Some((task.wait_in(stat.state).0, stat.processor? as usize))
}

pub fn describe(pid: u32, tid: u32) -> Option<Thread> {
    let task = Task::new(pid, tid);
    let status: Status = read_proc(&task.0, "status")?;
    let (wait, call) = task.wait()?;
    let has_file = |&call: &Call| wait == Wait::FileLock || classify(call).is_none();
    let holder = match wait {
        Wait::FileLock => read_text("/proc/locks").and_then(|it| lock_holder(&it, pid)),
        // The owner is numbered as in the process's own pid namespace.
        Wait::Mutex if status.nspid.is_none_or(|it| it.len() == 1) => {
            call.and_then(|it| mutex_owner(pid, it.1[0]))
        }
        _ => None,
    };
    let in_kernel = matches!(wait, Wait::Disk | Wait::Kernel);
    Some(Thread {
        tid,
        wait,
        switches: status.voluntary_ctxt_switches? + status.nonvoluntary_ctxt_switches?,
        path: call
            .filter(has_file)
            .and_then(|it| target(&task.descriptor(it))),
        function: in_kernel
            .then(|| read_text(task.file("wchan")).filter(|it| it != "0"))
            .flatten(),
        holder: holder.and_then(|id| {
            let name = read_text(format!("/proc/{id}/comm"))?;
            Some(LockHolder { id, name })
        }),
    })
}

/// The threads of `pid`, but for the first, that wait for a disk or for a file's lock.
pub fn blocked_helpers(pid: u32) -> Vec<Thread> {
    let tasks = fs::read_dir(format!("/proc/{pid}/task"));
    let tasks = tasks.into_iter().flatten().flatten().take(MOST_THREADS);
    let tids = tasks.filter_map(|it| it.file_name().to_str()?.parse().ok());
    let is_blocked = |&tid: &u32| {
        let wait = Task::new(pid, tid).wait();
        wait.is_some_and(|it| it.0.is_blockage() && it.0 != Wait::Mutex)
    };
    let blocked = tids.filter(|&tid| tid != pid).filter(is_blocked);
    let described = blocked.filter_map(|tid| describe(pid, tid));
    described.take(MOST_BLOCKED).collect()
}

/// Who has the lock that `waiter` waits for. In `/proc/locks`, waiters follow their lock's line.
fn lock_holder(locks: &str, waiter: u32) -> Option<u32> {
    let mut holder = None;
    for line in locks.lines() {
        let mut words = line.split_whitespace().filter(|&it| it != "->");
        let pid = words.nth(4).and_then(|it| it.parse().ok());
        match line.contains("->") {
            false => holder = pid,
            true if pid == Some(waiter) => return holder,
            true => {}
        }
    }
    None
}

fn mutex_owner(pid: u32, mutex: u64) -> Option<u32> {
    let started = read_proc::<Stat>(pid, "stat")?.starttime;
    unless_it_blocks(pid, move |_| {
        let mut owner = [0; 4];
        let memory = Memory::open(pid, started).ok()?;
        memory.read(mutex.checked_add(OWNER_OFFSET)?, &mut owner)?;
        let owner = u32::from_ne_bytes(owner);
        // Other locks look the same, and have anything there.
        fs::exists(format!("/proc/{pid}/task/{owner}"))
            .ok()?
            .then_some(owner)
    })?
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::os::unix::net::UnixStream;
    use std::sync::mpsc;
    use std::time::{Duration, Instant};

    use rustix::fs::{flock, FlockOperation};

    use super::*;

    /// Starts a thread that will `block`, and describes it once it waits for what is `expected`.
    fn blocked_in(expected: Wait, block: impl FnOnce() + Send + 'static) -> Thread {
        let (sender, tid) = mpsc::channel();
        std::thread::spawn(move || {
            sender.send(rustix::thread::gettid()).unwrap();
            block();
        });
        let (tid, began) = (tid.recv().unwrap().as_raw_nonzero().get(), Instant::now());
        loop {
            let thread = describe(std::process::id(), tid as u32).unwrap();
            if thread.wait == expected {
                return thread;
            }
            assert!(began.elapsed().as_secs() < 20, "{thread:?}");
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    #[test]
    fn each_wait_of_a_real_thread_is_told() {
        blocked_in(Wait::Sleep, || std::thread::sleep(Duration::from_secs(30)));
        let (_keep, messages) = mpsc::channel::<()>();
        blocked_in(Wait::Thread, move || _ = messages.recv());
        let (_keep, mut socket) = UnixStream::pair().unwrap();
        blocked_in(Wait::Socket, move || _ = socket.read(&mut [0]));

        let held = tempfile::NamedTempFile::new().unwrap();
        flock(&held, FlockOperation::LockExclusive).unwrap();
        let again = held.reopen().unwrap();
        let lock = move || _ = flock(&again, FlockOperation::LockExclusive);
        let thread = blocked_in(Wait::FileLock, lock);
        assert_eq!(thread.path.as_deref(), held.path().to_str());
        assert_eq!(thread.holder.unwrap().id, std::process::id());
        let helpers = blocked_helpers(std::process::id());
        assert!(helpers.iter().any(|it| it.tid == thread.tid));
    }

    #[test]
    fn a_waiter_is_matched_with_the_lock_above_it() {
        let locks = "1: POSIX  ADVISORY  WRITE 7 00:1a:3 0 EOF\n\
                     2: FLOCK  ADVISORY  WRITE 8 00:1a:4 0 EOF\n\
                     2: -> FLOCK  ADVISORY  WRITE 7 00:1a:4 0 EOF\n\
                     2:  -> FLOCK  ADVISORY  WRITE 9 00:1a:4 0 EOF\n\
                     3: OFDLCK ADVISORY  WRITE -1 00:1a:5 0 EOF\n\
                     3: -> POSIX  ADVISORY  WRITE 10 00:1a:5 0 EOF";
        let holders = [7, 8, 9, 10].map(|waiter| lock_holder(locks, waiter));
        assert_eq!(holders, [Some(8), None, Some(8), None]);
    }
}
