// SPDX-License-Identifier: GPL-2.0

//! Reading a history in order, whole or damaged, and while it is being written.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::Deserialize;

use super::{list, Header, Segment, FORMAT, MOST_LINE_BYTES, VERSION};
use crate::model::{Event, EventKind, Recording, Timestamp};
use crate::store::{mistakes, stream};
use crate::{Error, Result};

/// Damage beyond this is only counted.
const MOST_DAMAGE: usize = 16;

pub struct Entry {
    /// Its time is by the clock as that was last set in its boot.
    pub event: Event,
    /// It is one allocation for all the events of a run.
    pub recording: Rc<Recording>,
    /// Whether it is the first of its run that is left.
    pub is_first: bool,
}

/// An event, after its run and its number.
type Numbered = ((u64, u64), Event);

type Text = BufReader<Box<dyn Read>>;

struct OpenSegment {
    segment: Segment,
    run: u64,
    file: Text,
    line: Vec<u8>,
    line_number: u64,
}

#[derive(Default)]
struct Lane {
    unread: VecDeque<(Segment, Timestamp, u64)>,
    open: Option<OpenSegment>,
    next: Option<Numbered>,
}

/// The events of a history. After the last, it gives more if more have been written.
pub struct Reader {
    directory: PathBuf,
    lanes: [Lane; 2],
    newest: Option<Segment>,
    runs: HashMap<u64, Rc<Recording>>,
    /// How the clock was last set, for each boot.
    clocks: HashMap<Option<String>, Timestamp>,
    present: Option<(String, Timestamp)>,
    /// The run and the number that come next if nothing is missing.
    expected: Option<(u64, u64)>,
    has_skipped: bool,
    damage: Vec<String>,
    more_damage: u64,
}

/// Reads on into `line`, and gives whether that is whole. Of one that is too long, it keeps enough
/// to show that.
fn read_line(file: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    let room = MOST_LINE_BYTES.saturating_sub(line.len());
    file.take(room as u64).read_until(b'\n', line)?;
    Ok(line.ends_with(b"\n") || line.len() >= MOST_LINE_BYTES)
}

fn header(line: &[u8]) -> Result<Header> {
    #[derive(Deserialize)]
    struct Kind {
        format: String,
        version: u32,
    }
    let unknown = |error| {
        let other = || Error::new(format!("its first line is not a history's: {error}"));
        mistakes::recognize(line).unwrap_or_else(other)
    };
    match serde_json::from_slice(line).map_err(unknown)? {
        Kind { format, .. } if format != FORMAT => Err(Error::new("it is not of a history")),
        Kind { version, .. } if version > VERSION => Err(Error::new(format!(
            "its format is version {version}, and this rdmascope reads up to {VERSION}"
        ))),
        _ => serde_json::from_slice(line).map_err(unknown),
    }
}

/// A recorder of 0.1 says only in these words that a QP failed because its link went down.
fn upgrade(event: &mut Event) {
    if let EventKind::Diagnosed { incident, .. } = &mut event.what {
        let root = &mut incident.root;
        root.with_link |= root
            .summary
            .ends_with("failed when its network device went down");
    }
}

fn parse(line: &[u8]) -> serde_json::Result<(u64, Event)> {
    #[derive(Deserialize)]
    struct Number {
        seq: u64,
    }
    let Number { seq } = serde_json::from_slice(line)?;
    let mut event = serde_json::from_slice(line)?;
    upgrade(&mut event);
    Ok((seq, event))
}

impl Reader {
    /// Opens the history in `directory`. `present` is this boot's id and this moment.
    pub fn open(directory: &Path, present: Option<(String, Timestamp)>) -> Result<Self> {
        let mut reader = Self {
            directory: directory.into(),
            lanes: Default::default(),
            newest: None,
            runs: HashMap::new(),
            clocks: HashMap::new(),
            present,
            expected: None,
            has_skipped: false,
            damage: Vec::new(),
            more_damage: 0,
        };
        let (segments, strays) = list(directory)?;
        for path in strays {
            reader.note(&path, "it was not read, since that is not a segment's name");
        }
        reader.add(&segments);
        if reader.runs.is_empty() {
            let error = Error::new(format!("{} holds no history", directory.display()));
            return Err(error.remedy(match reader.damage.pop() {
                Some(damage) => damage,
                None => "`rdmascope record` writes one".into(),
            }));
        }
        Ok(reader)
    }

    pub fn latest(&self) -> Rc<Recording> {
        let latest = self.runs.iter().max_by_key(|run| run.0);
        latest.map(|run| run.1.clone()).unwrap_or_default()
    }

    /// Passes over the segments that have nothing from `time_ns` on.
    pub fn skip_to(&mut self, time_ns: u64) {
        for lane in 0..self.lanes.len() {
            // A segment is opened for events that are up to a buffer older than it says.
            while let Some(&(_, opened, run)) = self.lanes[lane].unread.get(1) {
                if self.set_right(opened, &self.runs[&run]).time_ns >= time_ns {
                    break;
                }
                self.lanes[lane].unread.pop_front();
                self.has_skipped = true;
            }
        }
    }

    /// What was wrong with the files that have been read. A recorder that `is_running` may be in
    /// the middle of a line.
    pub fn take_damage(&mut self, is_running: bool) -> Vec<String> {
        for lane in (0..self.lanes.len()).filter(|_| !is_running) {
            self.close(lane);
        }
        let mut damage = std::mem::take(&mut self.damage);
        damage.extend(match std::mem::take(&mut self.more_damage) {
            0 => None,
            more => Some(format!(
                "{}: {more} more lines are damaged",
                self.directory.display()
            )),
        });
        damage
    }

    fn name_damage(&mut self, segment: Segment, what: impl std::fmt::Display) {
        self.note(&segment.path(&self.directory), what);
    }

    fn note(&mut self, path: &Path, what: impl std::fmt::Display) {
        match self.damage.len() < MOST_DAMAGE {
            true => self.damage.push(format!("{}: {what}", path.display())),
            false => self.more_damage += 1,
        }
    }

    fn set_right(&self, at: Timestamp, recording: &Recording) -> Timestamp {
        let boot = &recording.host.boot_id;
        let present = self
            .present
            .as_ref()
            .filter(|it| Some(&it.0) == boot.as_ref());
        let stored = || self.clocks.get(boot).filter(|_| boot.is_some());
        let clock = present.map(|it| &it.1).or_else(stored);
        clock.map_or(at, |clock| clock.at(at.boot_ns))
    }

    /// Opens a segment, and reads its first line. It may have been dropped since it was listed.
    fn start(&self, segment: Segment) -> Result<Option<(Text, Header)>> {
        let mut file: Text = match File::open(segment.path(&self.directory)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            result => BufReader::new(Box::new(stream::text(result?, u64::MAX)?)),
        };
        let mut line = Vec::new();
        read_line(&mut file, &mut line)?;
        Ok(Some((file, header(&line)?)))
    }

    fn add(&mut self, segments: &[Segment]) {
        let known = segments.partition_point(|&it| Some(it) <= self.newest);
        for &segment in &segments[known..] {
            let is_empty =
                || std::fs::metadata(segment.path(&self.directory)).is_ok_and(|it| it.len() == 0);
            // The recorder has just made it, or was killed just then.
            if Some(&segment) == segments.last() && is_empty() {
                return;
            }
            self.newest = Some(segment);
            match self.start(segment) {
                Ok(Some((
                    _,
                    Header {
                        run,
                        opened,
                        recording,
                        ..
                    },
                ))) => {
                    self.clocks.insert(recording.host.boot_id.clone(), opened);
                    self.runs.entry(run).or_insert_with(|| Rc::new(recording));
                    let unread = &mut self.lanes[segment.lane].unread;
                    unread.push_back((segment, opened, run));
                }
                Ok(None) => {}
                Err(error) => self.name_damage(segment, error),
            }
        }
    }

    fn close(&mut self, lane: usize) {
        let open = self.lanes[lane].open.take();
        if let Some(open) = open.filter(|it| it.line.last().is_some_and(|&it| it != b'\n')) {
            let what = format!("it is cut off in line {}", open.line_number + 1);
            self.name_damage(open.segment, what);
        }
    }

    /// Reads the next event of `lane`, unless that is done or there is none yet.
    fn fill(&mut self, lane: usize) {
        while self.lanes[lane].next.is_none() {
            let Lane {
                open: reading,
                next,
                ..
            } = &mut self.lanes[lane];
            if let Some(open) = reading {
                let (name, number) = (open.segment, open.line_number + 1);
                match read_line(&mut open.file, &mut open.line) {
                    Ok(true) => {
                        let is_blank = open.line.trim_ascii().is_empty();
                        if !open.line.ends_with(b"\n") {
                            // The next read meets any error again.
                            let _ = open.file.skip_until(b'\n');
                        }
                        let parsed = parse(&open.line);
                        open.line.clear();
                        open.line_number = number;
                        match parsed {
                            Ok((seq, event)) => *next = Some(((open.run, seq), event)),
                            Err(_) if is_blank => {}
                            Err(_) => self.name_damage(name, format!("line {number} is damaged")),
                        }
                        continue;
                    }
                    Ok(false) => {}
                    Err(error) => {
                        *reading = None;
                        let what = format!("it cannot be read from line {number}: {error}");
                        self.name_damage(name, what);
                    }
                }
            }
            let Some((segment, _, run)) = self.lanes[lane].unread.pop_front() else {
                return;
            };
            self.close(lane);
            match self.start(segment) {
                Ok(started) => {
                    self.lanes[lane].open = started.map(|(file, _)| OpenSegment {
                        segment,
                        run,
                        file,
                        line: Vec::new(),
                        line_number: 1,
                    });
                }
                Err(error) => self.name_damage(segment, error),
            }
        }
    }

    /// The lane whose event comes first, and that event's run and number.
    fn earliest(&self) -> Option<((u64, u64), usize)> {
        let lanes = self.lanes.iter().enumerate();
        lanes
            .filter_map(|(at, lane)| Some((lane.next.as_ref()?.0, at)))
            .min()
    }
}

impl Iterator for Reader {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        // Only when an event is missing are the files asked again, and then the directory.
        for attempt in 0..3 {
            match self.earliest() {
                Some((key, _)) if Some(key) == self.expected => break,
                _ if attempt == 2 => {
                    let (segments, _) = list(&self.directory).unwrap_or_default();
                    self.add(&segments);
                }
                _ => {}
            }
            (0..self.lanes.len()).for_each(|lane| self.fill(lane));
        }
        let ((run, seq), lane) = self.earliest()?;
        let recording = self.runs[&run].clone();
        let expected = self.expected.filter(|it| it.0 == run).map(|it| it.1);
        let count = seq.saturating_sub(expected.unwrap_or(0));
        let mut event = match &self.lanes[lane].next {
            Some((_, event)) if count > 0 && (expected.is_some() || !self.has_skipped) => {
                self.expected = Some((run, seq));
                Event::new(event.at, EventKind::Lost { count })
            }
            _ => {
                self.expected = Some((run, seq.saturating_add(1)));
                let (_, event) = self.lanes[lane].next.take()?;
                self.fill(lane);
                event
            }
        };
        event.at = self.set_right(event.at, &recording);
        Some(Entry {
            event,
            recording,
            is_first: expected.is_none(),
        })
    }
}

#[test]
fn the_words_of_an_older_recorder_become_a_fact() {
    let with_link = |summary: &str| {
        let subject =
            serde_json::json!({"host": "a", "device": "d", "kind": "qp", "id": 5, "text": "QP 5"});
        let line = serde_json::json!({
            "seq": 0, "time_ns": 1, "boot_ns": 1, "event": "diagnosed", "warning": false,
            "incident": {
                "cause": "qp-error", "kind": "failed", "subject": subject, "summary": summary,
                "evidence": [], "certainty": "certain", "consequences": [],
            },
        });
        let (_, event) = parse(line.to_string().as_bytes()).unwrap();
        matches!(event.what, EventKind::Diagnosed { incident, .. } if incident.root.with_link)
    };
    assert!(with_link("QP 5 failed when its network device went down"));
    assert!(!with_link("QP 5 is in error"));
}
