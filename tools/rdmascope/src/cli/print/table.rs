// SPDX-License-Identifier: GPL-2.0

//! Aligned columns.

use std::fmt::Display;
use std::io::{self, Write};
use std::iter;

use crate::text;
use textwrap::core::display_width;

use super::{Output, Style};

/// The spaces between two columns.
const GAP: usize = 2;

/// Makes a table of `records`, with each column's heading beside its value.
///
/// A heading may be followed by `if` and a condition on which its column is there.
#[macro_export]
macro_rules! table {
    ($record:pat in $records:expr; $($heading:literal $(if $shown:expr)? => $value:expr,)+) => {{
        let headings = [$(Some($heading)$(.filter(|_| $shown))?),+];
        let mut table = $crate::cli::print::Table::new(headings.into_iter().flatten());
        for $record in $records {
            let cells = [$($value.to_string()),+].into_iter().zip(headings);
            table.row(cells.filter_map(|(cell, heading)| heading.and(Some(cell))));
        }
        table
    }};
}

/// A table under construction. Every cell is made safe to print.
pub struct Table {
    /// Cells separated by tabs, a line for each row.
    cells: String,
    widths: Vec<usize>,
}

impl Table {
    pub fn new<T: AsRef<str>>(headings: impl IntoIterator<Item = T>) -> Self {
        let mut table = Self {
            cells: String::new(),
            widths: Vec::new(),
        };
        table.row(headings);
        table
    }

    /// Adds a row. An empty cell is shown as a dash.
    pub fn row<T: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = T>) {
        for (index, cell) in cells.into_iter().enumerate() {
            if index > 0 {
                self.cells.push('\t');
            }
            let cell = match cell.as_ref() {
                "" => "-".into(),
                cell => text::safe(cell),
            };
            self.cells.push_str(&cell);
            self.widths.resize(self.widths.len().max(index + 1), 0);
            self.widths[index] = self.widths[index].max(display_width(&cell));
        }
        self.cells.push('\n');
    }

    /// The aligned lines, the headings first.
    pub fn lines(&self) -> impl Iterator<Item = String> + '_ {
        self.cells.lines().map(|row| {
            let (mut line, mut padding) = (String::with_capacity(2 * row.len()), 0);
            for (cell, width) in row.split('\t').zip(&self.widths) {
                line.extend(iter::repeat_n(' ', padding));
                line.push_str(cell);
                padding = width - display_width(cell) + GAP;
            }
            line
        })
    }

    /// Prints it, with its headings in bold on a terminal.
    pub fn print(&self, out: &mut Output) -> io::Result<()> {
        let mut lines = self.lines();
        let headings = out.paint(Style::Heading, lines.next().unwrap_or_default());
        writeln!(out, "{headings}")?;
        lines.try_for_each(|line| writeln!(out, "{line}"))
    }
}

pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// A cell for ranges of numbers, each given as its first and last. Only the first few are shown.
pub fn ranges_cell(mut ranges: impl Iterator<Item = (u32, u32)>) -> String {
    const SHOWN: usize = 4;

    let range = |(first, last): (u32, u32)| match first == last {
        true => first.to_string(),
        false => format!("{first}-{last}"),
    };
    let mut shown = Vec::from_iter(ranges.by_ref().take(SHOWN).map(range));
    shown.extend(ranges.next().map(|_| "...".into()));
    shown.join(",")
}

#[test]
fn columns_are_aligned_by_what_a_terminal_shows() {
    let mut table = Table::new(["NAME", "PID"]);
    table.row(["学習中", ""]);
    table.row(["a\tb", "7"]);
    let lines = Vec::from_iter(table.lines());
    assert_eq!(lines, ["NAME    PID", "学習中  -", "a\\tb    7"]);
}
