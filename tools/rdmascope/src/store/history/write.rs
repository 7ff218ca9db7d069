// SPDX-License-Identifier: GPL-2.0

//! Appending to a history, within its limit.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{flock, FlockOperation};

use super::{list, Form, Header, Line, Segment, FORMAT, MAIN, MOST_LINE_BYTES, SPILL, VERSION};
use crate::model::{Event, Recording, Timestamp};
use crate::store::json;
use crate::{Error, Result};

/// The smallest limit on a history's size.
pub const LEAST_LIMIT: u64 = 1 << 20;
/// A history at its limit has about this many segments.
const SEGMENTS: u64 = 32;
/// One process may fill one part in this many of a segment of the main lane.
const SHARES: u64 = 8;
const BUFFER_BYTES: usize = 1 << 16;
const SECOND: u64 = 1_000_000_000;
/// What this run wrote so lately is worth more than the next events, which may be a flood.
const RECENT_NS: u64 = 3600 * SECOND;

struct Open {
    file: File,
    segment: Segment,
    opened: Timestamp,
}

pub struct Writer {
    directory: PathBuf,
    _lock: File,
    limit: u64,
    recording: Recording,
    run: u64,
    next_serial: u64,
    next_seq: u64,
    sizes: BTreeMap<Segment, u64>,
    lanes: [Option<Open>; 2],
    /// The segments of the main lane that a full disk spares, each with when it was last written.
    recent: BTreeMap<Segment, u64>,
    /// What each process has put in the main lane's segment.
    shares: HashMap<(u32, u64), u64>,
    /// Lines of one lane. Since the other has none waiting, the files never lack an earlier event.
    waiting: Vec<u8>,
    waiting_lane: usize,
    latest: Timestamp,
    /// The latest failure, and its time, unless something was written since.
    failure: Option<(io::Error, u64)>,
}

fn is_for_want_of_room(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ENOSPC | libc::EDQUOT))
}

impl Writer {
    /// Takes `directory`, which it makes if need be, for a history of at most `limit` bytes.
    pub fn open(directory: &Path, limit: u64) -> Result<Self> {
        let name = directory.display();
        let unusable = |error| Error::io(format_args!("cannot keep a history in {name}"), &error);
        let mut builder = DirBuilder::new();
        builder.recursive(true).mode(0o700);
        builder.create(directory).map_err(unusable)?;
        let lock = File::open(directory).map_err(unusable)?;
        match flock(&lock, FlockOperation::NonBlockingLockExclusive) {
            Err(rustix::io::Errno::WOULDBLOCK) => {
                return Err(Error::new(format!("another recorder is writing to {name}"))
                    .remedy("stop it, or choose another directory with --history"));
            }
            result => result.map_err(|errno| unusable(errno.into()))?,
        }
        let size = |it: Segment| Some((it, fs::metadata(it.path(directory)).ok()?.len()));
        let (segments, _) = list(directory)?;
        let run = segments.last().map_or(1, |last| last.serial + 1);
        Ok(Self {
            directory: directory.into(),
            _lock: lock,
            limit,
            recording: Recording::default(),
            run,
            next_serial: run,
            next_seq: 0,
            sizes: segments.into_iter().filter_map(size).collect(),
            lanes: [None, None],
            recent: BTreeMap::new(),
            shares: HashMap::new(),
            waiting: Vec::new(),
            waiting_lane: MAIN,
            latest: Timestamp::default(),
            failure: None,
        })
    }

    /// Says what each segment is to say of this run.
    pub fn begin(&mut self, recording: Recording) {
        self.recording = recording;
    }

    /// Adds `event`, without its snapshot if that makes it too long.
    ///
    /// If it cannot be written its number stays unused, which tells of the loss.
    pub fn append(&mut self, event: &Event) {
        let (seq, mut line) = (self.next_seq, Vec::new());
        let fits =
            json::write(&mut line, &Line { seq, event }).is_ok() && line.len() <= self.longest();
        if !fits && event.snapshot.is_some() {
            return self.append(&Event {
                snapshot: None,
                ..event.clone()
            });
        }
        self.next_seq += 1;
        if !fits {
            return;
        }
        let share = event.process.as_ref().map(|process| {
            let share = self.shares.entry(process.key()).or_default();
            *share = share.saturating_add(line.len() as u64);
            *share
        });
        let lane = match share > Some(self.limit / SEGMENTS / SHARES) {
            true => SPILL,
            false => MAIN,
        };
        let room = BUFFER_BYTES.min(self.longest());
        if lane != self.waiting_lane || self.waiting.len() + line.len() > room {
            self.flush();
        }
        (self.waiting_lane, self.latest) = (lane, event.at);
        self.waiting.extend(line);
    }

    /// Hands all that was appended to the kernel.
    pub fn flush(&mut self) {
        let now = self.latest.boot_ns;
        let has_just_failed = matches!(self.failure, Some((_, at)) if now.abs_diff(at) < SECOND);
        if !self.waiting.is_empty() && !has_just_failed {
            let mut written = self.write();
            while written.as_ref().is_err_and(is_for_want_of_room) {
                let recent = self.recent.clone();
                if !self.drop_oldest(|it| {
                    recent
                        .get(&it)
                        .is_none_or(|&at| now.abs_diff(at) > RECENT_NS)
                }) {
                    break;
                }
                written = self.write();
            }
            self.failure = written.err().map(|error| (error, now));
        }
        self.waiting.clear();
    }

    /// Why events are being lost, if they are.
    pub fn failure(&self) -> Option<Error> {
        let action = format!("cannot write to {}", self.directory.display());
        Some(Error::io(action, &self.failure.as_ref()?.0))
    }

    fn longest(&self) -> usize {
        MOST_LINE_BYTES.min((self.limit / SEGMENTS) as usize)
    }

    fn write(&mut self) -> io::Result<()> {
        let (lane, length) = (self.waiting_lane, self.waiting.len() as u64);
        // A segment's first line says how the clock was set, so a step starts another.
        let goes_on = |open: &Open| {
            let step = open.opened.at(self.latest.boot_ns).time_ns;
            step.abs_diff(self.latest.time_ns) < SECOND
                && self.sizes[&open.segment] + length <= self.limit / SEGMENTS
        };
        // After a failure the lane stays closed: nothing is appended to half a line.
        let open = match self.lanes[lane].take().filter(goes_on) {
            Some(open) => open,
            None => self.create(lane)?,
        };
        while self.sizes.values().sum::<u64>() + length > self.limit
            && self.drop_oldest(|it| it != open.segment)
        {}
        let size = self.sizes.entry(open.segment).or_default();
        // What is written again must not be there twice.
        let undo = |_: &_| drop(open.file.set_len(*size));
        (&open.file).write_all(&self.waiting).inspect_err(undo)?;
        *size += length;
        self.recent
            .extend((lane == MAIN).then_some((open.segment, self.latest.boot_ns)));
        self.lanes[lane] = Some(open);
        Ok(())
    }

    fn create(&mut self, lane: usize) -> io::Result<Open> {
        let (serial, opened) = (self.next_serial, self.latest);
        let (segment, mut line) = (
            Segment {
                serial,
                lane,
                form: Form::Plain,
            },
            Vec::new(),
        );
        let header = Header {
            format: FORMAT.into(),
            version: VERSION,
            run: self.run,
            opened,
            recording: &self.recording,
        };
        json::write(&mut line, &header)?;
        self.next_serial += 1;
        let path = segment.path(&self.directory);
        let mut options = File::options();
        let mut file = options
            .append(true)
            .create_new(true)
            .mode(0o600)
            .open(&path)?;
        file.write_all(&line)
            .inspect_err(|_| drop(fs::remove_file(&path)))?;
        self.sizes.insert(segment, line.len() as u64);
        if lane == MAIN {
            self.shares.clear();
        }
        Ok(Open {
            file,
            segment,
            opened,
        })
    }

    /// Drops the oldest closed segment, or the oldest of the spill lane while that has over half.
    /// Gives whether there was one.
    fn drop_oldest(&mut self, may_go: impl Fn(Segment) -> bool) -> bool {
        let spill = self.sizes.iter().filter(|it| it.0.lane == SPILL);
        let is_flooded = spill.map(|it| it.1).sum::<u64>() > self.limit / 2;
        let is_open = |it| self.lanes.iter().flatten().any(|open| open.segment == it);
        let closed = self.sizes.keys().copied();
        let closed = closed.filter(|&it| may_go(it) && !is_open(it));
        let Some(oldest) = closed.min_by_key(|it| is_flooded && it.lane != SPILL) else {
            return false;
        };
        // One that cannot be removed is not tried again.
        let _ = fs::remove_file(oldest.path(&self.directory));
        self.sizes.remove(&oldest);
        self.recent.remove(&oldest);
        true
    }
}
