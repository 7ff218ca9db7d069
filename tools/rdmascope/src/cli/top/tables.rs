// SPDX-License-Identifier: GPL-2.0

//! The tables of a frame, and the colours of their rows.

use ratatui::symbols::bar;

use crate::model::{ObjectKind, QpState, Sample};
use crate::views::activity::{OwnerActivity, QueueActivity};
use crate::views::rates::{RetryRates, Throughput};
use crate::{table, text};

use crate::cli::owner::{name_cell, stall_cell, STALLED};
use crate::cli::print::{or_dash, Style, Table};

pub type Coloured = (Table, Vec<Option<Style>>);

/// `rows` are the names of devices and owners, with their bytes.
pub fn traffic(rows: &[(String, Throughput)]) -> Coloured {
    let table = table! { (name, rates) in rows;
        "TRAFFIC" => name,
        "TX-BYTES/S" => or_dash(rates.sent_bytes_per_second.map(text::size)),
        "RX-BYTES/S" => or_dash(rates.received_bytes_per_second.map(text::size)),
    };
    (table, vec![None; rows.len()])
}

pub fn owners(sample: &Sample, rows: &[OwnerActivity<'_>]) -> Coloured {
    let any_stalled = rows.iter().any(|row| row.stalled.is_some());
    let first = ["PID", "NAME"]
        .into_iter()
        .chain(any_stalled.then_some(STALLED));
    let kinds = ObjectKind::ALL.map(|kind| kind.name().to_uppercase());
    let last = ["REGISTERED", "GROWING"].map(String::from);
    let mut table = Table::new(first.map(String::from).chain(kinds).chain(last));
    for row in rows {
        let first = [or_dash(row.owner.pid()), name_cell(sample, row.owner)].into_iter();
        let first = first.chain(any_stalled.then(|| stall_cell(row.stalled)));
        let counts = row.change.iter().map(|(&kind, change)| match change {
            0 => row.usage.objects[kind].to_string(),
            _ => format!("{}({change:+})", row.usage.objects[kind]),
        });
        let growing: Vec<_> = row.growing.iter().map(|kind| kind.name()).collect();
        let registered = text::size(row.usage.registered_bytes);
        table.row(first.chain(counts).chain([registered, growing.join(",")]));
    }
    let style = |row: &OwnerActivity<'_>| row.needs_a_look().then_some(Style::Warning);
    (table, rows.iter().map(style).collect())
}

pub fn queues(sample: &Sample, rows: &[QueueActivity<'_>]) -> Coloured {
    let any_stalled = rows.iter().any(|row| row.stalled.is_some());
    let table = table! { row in rows;
        "DEVICE" => row.device,
        "QUEUE" => format!("{} {}", row.kind, row.id),
        "STATE" => or_dash(row.state),
        "BACKLOG" => or_dash(row.send.or(row.completions)),
        "RECEIVES" => or_dash(row.receive),
        "TX/S" => or_dash(row.sent_per_second),
        "RX/S" => or_dash(row.received_per_second),
        "PID" => or_dash(row.owner.pid()),
        "NAME" => name_cell(sample, row.owner),
        "STALLED" if any_stalled => stall_cell(row.stalled),
    };
    (table, rows.iter().map(queue_style).collect())
}

fn queue_style(row: &QueueActivity<'_>) -> Option<Style> {
    if row.state == Some(QpState::Err) || row.completions.is_some_and(|fill| fill.is_full()) {
        return Some(Style::Bad);
    }
    let stands_still = row.sent_per_second == Some(0) || row.stalled.is_some();
    (row.backlog() > 0 && stands_still).then_some(Style::Warning)
}

pub fn retries(sample: &Sample, rows: &[&QueueActivity<'_>]) -> Coloured {
    let rates = rows
        .iter()
        .map(|row| row.retries_per_second.clone().unwrap_or_default());
    let table = table! { (row, rates) in rows.iter().zip(rates);
        "DEVICE" => row.device,
        "QUEUE" => format!("{} {}", row.kind, row.id),
        "TIMEOUTS/S" => or_dash(rates.timeouts),
        "RESENT/S" => or_dash(rates.packets_resent),
        "NAKS-IN/S" => naks_cell(rates.rnr_naks_received, rates.sequence_naks_received),
        "NAKS-OUT/S" => naks_cell(rates.rnr_naks_sent, rates.sequence_naks_sent),
        "HISTORY" => sparkline(&row.retry_history),
        "PID" => or_dash(row.owner.pid()),
        "NAME" => name_cell(sample, row.owner),
    };
    let style = |row: &&QueueActivity<'_>| {
        let now = row.retries_per_second.as_ref().map(RetryRates::total);
        (now > Some(0)).then_some(Style::Warning)
    };
    (table, rows.iter().map(style).collect())
}

fn naks_cell(rnr: Option<u64>, sequence: Option<u64>) -> String {
    match (rnr, sequence) {
        (Some(rnr @ 1..), Some(sequence @ 1..)) => format!("{rnr} rnr, {sequence} seq"),
        (Some(rnr @ 1..), _) => format!("{rnr} rnr"),
        (_, Some(sequence @ 1..)) => format!("{sequence} seq"),
        _ => or_dash(rnr.and(sequence)),
    }
}

/// A bar for each value, against the highest. Only 0 is a dot.
fn sparkline(values: &[u64]) -> String {
    const BARS: [&str; 9] = [
        ".",
        bar::ONE_EIGHTH,
        bar::ONE_QUARTER,
        bar::THREE_EIGHTHS,
        bar::HALF,
        bar::FIVE_EIGHTHS,
        bar::THREE_QUARTERS,
        bar::SEVEN_EIGHTHS,
        bar::FULL,
    ];
    let highest = u128::from(values.iter().copied().fold(1, u64::max));
    let eighths = |&value: &u64| (u128::from(value) * 8).div_ceil(highest) as usize;
    values.iter().map(|value| BARS[eighths(value)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_retry_shows_beside_the_most() {
        assert_eq!(sparkline(&[0, 1, u64::MAX / 2, u64::MAX]), ".▁▄█");
    }
}
