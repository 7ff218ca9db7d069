// SPDX-License-Identifier: GPL-2.0

//! The kernel's log. Only the lines that concern RDMA are kept.

mod sorting;

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;

use crate::model::{Event, EventKind, Gap, Host, LogLine, Sample, Topic};
use crate::sources::clock::now;
use crate::sources::source::{Scan, Source, Watch};
use crate::{Error, Result};
use sorting::Sorter;

/// A sample keeps this many lines, of at most this age. A recorder keeps as many in that time.
const MOST_LINES: usize = 256;
const RECENT_NS: u64 = 120_000_000_000;
/// One reading ends after this many records, however fast the kernel logs.
const MOST_RECORDS: usize = 1 << 16;
const RECORD_BYTES: usize = 8192;

struct Log {
    file: File,
    sorter: Sorter,
    /// When the recorder's present allowance began, and how much of it is used.
    allowance: (u64, usize),
}

impl Log {
    fn open() -> io::Result<Self> {
        let file = File::options()
            .read(true)
            .custom_flags(libc::O_NONBLOCK)
            .open("/dev/kmsg")?;
        Ok(Self {
            file,
            sorter: Sorter::default(),
            allowance: (0, 0),
        })
    }

    /// The lines from `since_ns` on that have not been read yet.
    fn lines(&mut self, since_ns: u64) -> impl Iterator<Item = LogLine> + '_ {
        let (Self { file, sorter, .. }, mut buffer) = (self, vec![0; RECORD_BYTES]);
        let records = std::iter::from_fn(move || match file.read(&mut buffer) {
            Ok(length @ 1..) => {
                Some(sorter.line(&String::from_utf8_lossy(&buffer[..length]), since_ns))
            }
            // The oldest records have been overwritten.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Some(None),
            _ => None,
        });
        records.take(MOST_RECORDS).flatten()
    }
}

impl Watch for Log {
    fn descriptor(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    fn take(&mut self) -> Vec<(Event, bool)> {
        let at = now();
        if at.boot_ns - self.allowance.0 > RECENT_NS {
            self.allowance = (at.boot_ns, 0);
        }
        let mut lines = Vec::from_iter(self.lines(0));
        lines.truncate(MOST_LINES - self.allowance.1);
        self.allowance.1 += lines.len();
        let event = |line: LogLine| Event {
            device: line.device.clone(),
            ..Event::new(at, EventKind::Logged { line: line.into() })
        };
        lines.into_iter().map(|it| (event(it), false)).collect()
    }
}

fn gap(error: &io::Error) -> Gap {
    Gap::new(
        Topic::Clues,
        Error::io("cannot read /dev/kmsg", error).to_string(),
        true,
    )
}

/// It stays open, so that a sample which is taken again reads only what is new.
#[derive(Default)]
pub(super) struct KernelLog {
    log: Option<Log>,
    lines: VecDeque<LogLine>,
}

impl Source for KernelLog {
    fn sample(&mut self, sample: &mut Sample, scan: &mut Scan) -> Result<()> {
        if !scan.request.clues || scan.is_earlier || !scan.host.privileged {
            return Ok(());
        }
        match self.log.take().map_or_else(Log::open, Ok) {
            Ok(log) => {
                for line in self
                    .log
                    .insert(log)
                    .lines(sample.monotonic_ns.saturating_sub(RECENT_NS))
                {
                    self.lines
                        .drain(..usize::from(self.lines.len() == MOST_LINES));
                    self.lines.push_back(line);
                }
            }
            Err(error) => scan.gaps.insert(gap(&error)),
        }
        let is_chosen = |it: &&LogLine| {
            it.device
                .as_ref()
                .is_none_or(|it| scan.request.devices.includes(it))
        };
        sample.log = self.lines.iter().filter(is_chosen).cloned().collect();
        Ok(())
    }

    fn watch(&mut self, host: &Host, gaps: &mut Vec<Gap>) -> Option<Box<dyn Watch>> {
        let opened = host.privileged.then(Log::open)?;
        match opened.and_then(|mut it| it.file.seek(SeekFrom::End(0)).map(|_| it)) {
            Ok(log) => return Some(Box::new(log)),
            Err(error) => gaps.push(gap(&error).in_watching("the kernel's log")),
        }
        None
    }
}
