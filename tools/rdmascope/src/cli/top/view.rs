// SPDX-License-Identifier: GPL-2.0

//! The layout of one frame.

use std::cmp::Reverse;
use std::io::Write;

use crate::model::Sample;
use crate::views::activity::{Frame, OwnerActivity, QueueActivity};
use crate::views::rates::Throughput;
use crate::world::select::OwnerFilter;
use crate::{text, Result};

use super::monitor::Monitor;
use super::tables;
use crate::cli::print::{Output, Style};

/// A blank line and a heading.
const HEADING_LINES: usize = 2;
/// The title, the keys, and the headings of the owners and the queues.
const FIXED_LINES: usize = 2 + 2 * HEADING_LINES;

pub type Line = (String, Option<Style>);

pub struct View {
    host: String,
    filter: OwnerFilter,
    pub paused: bool,
    pub by_rate: bool,
    /// The first queue on the screen.
    pub scroll: usize,
}

impl View {
    pub fn new(host: String, filter: OwnerFilter) -> Self {
        Self {
            host,
            filter,
            paused: false,
            by_rate: false,
            scroll: 0,
        }
    }

    /// Prints a whole frame as ordinary output.
    pub fn print(&self, monitor: &Monitor, out: &mut Output) -> Result<()> {
        monitor.with_frame(&self.filter, |frame| {
            if out.json {
                return out.print_json(&frame);
            }
            for line in self.lines(
                monitor.sample(),
                &frame,
                &Parts::of(monitor.sample(), &frame),
            ) {
                writeln!(out, "{}", paint(line, out))?;
            }
            Ok(writeln!(out)?)
        })
    }

    /// The lines that go above the keys on a screen of `rows` rows.
    pub fn screenful(&mut self, monitor: &Monitor, rows: usize) -> Vec<Line> {
        monitor.with_frame(&self.filter.clone(), |frame| {
            self.fit(monitor.sample(), frame, rows)
        })
    }

    pub fn keys(&self) -> String {
        format!(
            "q quit  space {}  s sort by {}  arrows scroll",
            if self.paused { "resume" } else { "pause" },
            if self.by_rate { "backlog" } else { "rate" },
        )
    }

    fn fit(&mut self, sample: &Sample, mut frame: Frame, rows: usize) -> Vec<Line> {
        if self.by_rate {
            frame.queues.sort_by_key(|queue| Reverse(queue.rate()));
        }
        let all = Parts::of(sample, &frame);
        let mut room = rows.saturating_sub(FIXED_LINES);
        // These two may be left out, and with their headings take at most a third of the room each.
        let share = (room / 3).saturating_sub(HEADING_LINES);
        let [traffic, retries] = [all.traffic.len(), all.retries.len()].map(|rows| {
            let rows = rows.min(share);
            room -= if rows > 0 { rows + HEADING_LINES } else { 0 };
            rows
        });
        // Owners get a third of the rest, and whatever the queues leave.
        let owners = frame.owners.len().min(
            room.div_ceil(3)
                .max(room.saturating_sub(frame.queues.len())),
        );
        let queues = frame.queues.len().min(room - owners);
        self.scroll = self.scroll.min(frame.queues.len() - queues);

        let shown = Parts {
            traffic: all.traffic[..traffic].into(),
            owners: &all.owners[..owners],
            queues: &all.queues[self.scroll..][..queues],
            retries: all.retries[..retries].into(),
        };
        self.lines(sample, &frame, &shown)
    }

    fn lines(&self, sample: &Sample, frame: &Frame<'_>, shown: &Parts<'_>) -> Vec<Line> {
        let title = format!(
            "{}  {}  {}, {}, {}{}{}",
            self.host,
            sample.timestamp(),
            text::plural(sample.devices.len() as u64, "device"),
            text::plural(frame.owners.len() as u64, "owner"),
            text::plural(frame.queues.len() as u64, "queue"),
            if self.paused { "  PAUSED" } else { "" },
            match frame.devices.iter().any(|device| device.psns_may_lap) {
                true => "  PSNs may lap: packet rates can be too low; shorten --interval",
                false => "",
            },
        );
        let tables = [
            (!shown.traffic.is_empty()).then(|| tables::traffic(&shown.traffic)),
            Some(tables::owners(sample, shown.owners)),
            Some(tables::queues(sample, shown.queues)),
            (!shown.retries.is_empty()).then(|| tables::retries(sample, &shown.retries)),
        ];
        let mut lines = vec![(title, None)];
        for (table, styles) in tables.into_iter().flatten() {
            let styles = [Some(Style::Heading)].into_iter().chain(styles);
            lines.push(Line::default());
            lines.extend(table.lines().zip(styles));
        }
        lines
    }
}

struct Parts<'a> {
    /// The devices, and the owners that move any bytes, the busiest first.
    traffic: Vec<(String, Throughput)>,
    owners: &'a [OwnerActivity<'a>],
    queues: &'a [QueueActivity<'a>],
    /// The QPs that have had retries of late, those with the most first.
    retries: Vec<&'a QueueActivity<'a>>,
}

impl<'a> Parts<'a> {
    fn of(sample: &Sample, frame: &'a Frame<'a>) -> Self {
        let devices = frame
            .devices
            .iter()
            .map(|row| (row.device.into(), row.throughput));
        let busy = frame.owners.iter().filter(|row| row.throughput.total() > 0);
        let owners = busy.map(|row| (sample.describe(row.owner), row.throughput));
        let mut traffic = Vec::from_iter(devices.chain(owners));
        traffic.sort_by_key(|(_, throughput)| Reverse(throughput.total()));
        let queues = frame.queues.iter();
        let mut retries = Vec::from_iter(queues.filter(|row| !row.retry_history.is_empty()));
        retries.sort_by_cached_key(|row| {
            Reverse(
                row.retry_history
                    .iter()
                    .copied()
                    .fold(0, u64::saturating_add),
            )
        });
        Self {
            traffic,
            owners: &frame.owners,
            queues: &frame.queues,
            retries,
        }
    }
}

fn paint((text, style): Line, out: &Output) -> String {
    match style {
        Some(style) => out.paint(style, text),
        None => text::safe(&text).into_owned(),
    }
}
