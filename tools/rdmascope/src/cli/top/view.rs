// SPDX-License-Identifier: GPL-2.0

//! The layout of one frame.

use std::cmp::Reverse;
use std::io::{self, Write};

use crate::analysis::activity::{Frame, OwnerActivity, QueueActivity};
use crate::analysis::select::OwnerFilter;
use crate::model::{ObjectKind, QpState, Sample};
use crate::{text, Result};

use super::monitor::Monitor;
use crate::cli::owner::name_cell;
use crate::cli::print::{or_dash, Output, Style, Table};

/// The title, a blank line and a heading for each of two tables, and the keys.
const FIXED_LINES: usize = 6;

/// A line of text, and its colour if it has one.
pub type Line = (String, Option<Style>);

/// What the user has chosen to see.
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
            for line in self.lines(monitor.sample(), &frame, &frame.owners, &frame.queues)? {
                writeln!(out, "{}", paint(line, out))?;
            }
            Ok(writeln!(out)?)
        })
    }

    /// The lines that go above the keys on a screen of `rows` rows.
    pub fn screenful(&mut self, monitor: &Monitor, rows: usize) -> io::Result<Vec<Line>> {
        monitor.with_frame(&self.filter.clone(), |frame| {
            self.fit(monitor.sample(), frame, rows)
        })
    }

    /// What the keys do now.
    pub fn keys(&self) -> String {
        format!(
            "q quit  space {}  s sort by {}  arrows scroll",
            if self.paused { "resume" } else { "pause" },
            if self.by_rate { "backlog" } else { "rate" },
        )
    }

    fn fit(&mut self, sample: &Sample, mut frame: Frame, rows: usize) -> io::Result<Vec<Line>> {
        if self.by_rate {
            frame.queues.sort_by_key(|queue| Reverse(queue.rate()));
        }
        // Owners get a third of the room, and whatever the queues leave.
        let room = rows.saturating_sub(FIXED_LINES);
        let owners = frame.owners.len().min(
            room.div_ceil(3)
                .max(room.saturating_sub(frame.queues.len())),
        );
        let queues = frame.queues.len().min(room - owners);
        self.scroll = self.scroll.min(frame.queues.len() - queues);

        let shown = &frame.queues[self.scroll..][..queues];
        self.lines(sample, &frame, &frame.owners[..owners], shown)
    }

    fn lines(
        &self,
        sample: &Sample,
        frame: &Frame<'_>,
        owners: &[OwnerActivity<'_>],
        queues: &[QueueActivity<'_>],
    ) -> io::Result<Vec<Line>> {
        let title = format!(
            "{}  {}  {}, {}, {}{}",
            self.host,
            sample.timestamp(),
            text::plural(sample.devices.len() as u64, "device"),
            text::plural(frame.owners.len() as u64, "owner"),
            text::plural(frame.queues.len() as u64, "queue"),
            if self.paused { "  PAUSED" } else { "" },
        );
        let mut lines = vec![(title, None)];
        let growing = owners
            .iter()
            .map(|row| (!row.growing.is_empty()).then_some(Style::Warning));
        append(&mut lines, &owner_table(sample, owners), growing)?;
        append(
            &mut lines,
            &queue_table(sample, queues),
            queues.iter().map(queue_style),
        )?;
        Ok(lines)
    }
}

fn append(
    lines: &mut Vec<Line>,
    table: &Table,
    styles: impl Iterator<Item = Option<Style>>,
) -> io::Result<()> {
    let styles = [Some(Style::Heading)].into_iter().chain(styles);
    lines.push(Line::default());
    lines.extend(table.render()?.lines().map(String::from).zip(styles));
    Ok(())
}

fn paint((text, style): Line, out: &Output) -> String {
    match style {
        Some(style) => out.paint(style, text),
        None => text::safe(&text).into_owned(),
    }
}

fn owner_table(sample: &Sample, owners: &[OwnerActivity<'_>]) -> Table {
    let first = ["PID", "NAME"].map(String::from).into_iter();
    let kinds = ObjectKind::ALL.map(|kind| kind.name().to_uppercase());
    let mut table = Table::new(
        first
            .chain(kinds)
            .chain(["REGISTERED", "GROWING"].map(String::from)),
    );
    for row in owners {
        let first = [or_dash(row.owner.pid()), name_cell(sample, row.owner)].into_iter();
        let counts = row.change.iter().map(|(&kind, change)| match change {
            0 => row.usage.objects[kind].to_string(),
            _ => format!("{}({change:+})", row.usage.objects[kind]),
        });
        let growing: Vec<_> = row.growing.iter().map(|kind| kind.name()).collect();
        let last = [text::size(row.usage.registered_bytes), growing.join(",")];
        table.row(first.chain(counts).chain(last));
    }
    table
}

fn queue_table(sample: &Sample, queues: &[QueueActivity<'_>]) -> Table {
    let mut table = Table::new([
        "DEVICE", "QUEUE", "STATE", "BACKLOG", "RECEIVES", "TX/S", "RX/S", "PID", "NAME",
    ]);
    for row in queues {
        table.row([
            row.device.into(),
            format!("{} {}", row.kind, row.id),
            or_dash(row.state),
            or_dash(row.send.or(row.completions)),
            or_dash(row.receive),
            or_dash(row.sent_per_second),
            or_dash(row.received_per_second),
            or_dash(row.owner.pid()),
            name_cell(sample, row.owner),
        ]);
    }
    table
}

fn queue_style(row: &QueueActivity<'_>) -> Option<Style> {
    if row.state == Some(QpState::Err) || row.completions.is_some_and(|fill| fill.is_full()) {
        return Some(Style::Bad);
    }
    (row.backlog() > 0 && row.sent_per_second == Some(0)).then_some(Style::Warning)
}
