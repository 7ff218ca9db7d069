// SPDX-License-Identifier: GPL-2.0

//! `rdmascope diff`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use crate::model::{Device, ObjectKind, Snapshot};
use crate::sources::Request;
use crate::store::Earlier;
use crate::views::diff::{self, Change, ChangeKind, FieldChange};
use crate::views::lengths::{self, GroupChange};
use crate::{drivers, text, Error, Result};
use clap::ValueHint;
use serde_json::Value;

use super::owner::OwnerArgs;
use super::print::{Output, Style, Table};
use super::source::Source;
use super::values::Grouping;

/// How many changes to objects of one kind and device are shown without `--all`.
const SHOWN: usize = 20;

/// Compare two snapshots, or one with this machine
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rdmascope diff before.json after.json
  rdmascope diff before.json --name trainer
  rdmascope diff before.json --by length

Exit status: 0 if nothing differs, 1 if something does, 2 for an error.")]
pub struct Args {
    /// The earlier snapshot
    #[arg(value_hint = ValueHint::FilePath)]
    old: PathBuf,

    /// The later snapshot [default: this machine, or --from]
    #[arg(value_hint = ValueHint::FilePath)]
    new: Option<PathBuf>,

    #[command(flatten)]
    owner: OwnerArgs,

    /// Show every object, not the first twenty of each kind
    #[arg(short, long)]
    all: bool,

    /// Compare only how many MRs each owner has, counted by this
    #[arg(long, value_name = "KEY")]
    by: Option<Grouping>,
}

pub fn run(args: &Args, source: &Source, out: &mut Output) -> Result<ExitCode> {
    if args.new.is_some() && !source.is_live() {
        return Err(
            Error::new("diff compares two snapshots, and three were named")
                .remedy("leave out --from"),
        );
    }
    let source = source.keeping(Earlier::Nothing.thinning(Device::keep_only_lists));
    let old = for_comparison(source.read(&args.old)?);
    let new = for_comparison(match &args.new {
        Some(path) => source.read(path)?,
        None => source.load_even_if_empty(Request {
            port_tables: true,
            rds: true,
            ..Request::of(&ObjectKind::ALL)
        })?,
    });
    out.note_omissions(&old, &[]);
    out.note_omissions(&new, &[]);
    if !diff::same_boot(&old.host, &new.host) {
        out.note("the snapshots are of different boots or machines, so owners are matched by name and single objects are not compared");
    }

    let filter = args.owner.filter();
    let windows = [&old, &new].map(drivers::listed);
    if windows.iter().all(|it| diff::selects_nobody(it, &filter)) {
        out.note("no owner in either snapshot passes the filters");
    }
    if let Some(Grouping::Length) = args.by {
        let changes = lengths::compare(&old, &new, &filter);
        if out.json {
            out.print_json(&changes)?;
        } else if !changes.is_empty() {
            print_titles(&old, &new, out)?;
            print_lengths(&changes, args.all, out)?;
        }
        return Ok(ExitCode::from(u8::from(!changes.is_empty())));
    }
    let changes = diff::compare(&windows[0], &windows[1], &filter);
    if out.json {
        out.print_json(&changes)?;
    } else if !changes.is_empty() {
        print_titles(&old, &new, out)?;
        print(&changes, args.all, out)?;
    }
    Ok(ExitCode::from(u8::from(!changes.is_empty())))
}

/// Two snapshots are in memory at once, so each keeps only what is compared.
fn for_comparison(snapshot: Snapshot) -> Snapshot {
    let mut snapshot = snapshot.into_latest();
    snapshot.sample.drop_raw_records();
    snapshot
}

fn print_titles(old: &Snapshot, new: &Snapshot, out: &mut Output) -> io::Result<()> {
    for (mark, snapshot) in [("---", old), ("+++", new)] {
        let title = format!(
            "{mark} {} {}",
            snapshot.host.name,
            snapshot.sample.timestamp()
        );
        writeln!(out, "{}", out.paint(Style::Heading, title))?;
    }
    Ok(())
}

fn print_hidden(count: usize, out: &mut Output) -> io::Result<()> {
    if count > 0 {
        let more = format!("  and {count} more (--all shows them)");
        writeln!(out, "{}", out.paint(Style::Faint, more))?;
    }
    Ok(())
}

fn print_lengths(changes: &[GroupChange], all: bool, out: &mut Output) -> io::Result<()> {
    let shown = if all {
        changes.len()
    } else {
        SHOWN.min(changes.len())
    };
    let mut table = Table::new(["LENGTH", "OLD", "NEW", "CHANGE", "TOTAL", "HOLDER"]);
    for change in &changes[..shown] {
        let sign = if change.new > change.old { '+' } else { '-' };
        let step = change.old.abs_diff(change.new);
        table.row([
            change.length.to_string(),
            change.old.to_string(),
            change.new.to_string(),
            format!("{sign}{step}"),
            format!(
                "{sign}{}",
                text::size(crate::views::usage::mr_bytes(change.length, step))
            ),
            change.holder.clone(),
        ]);
    }
    table.print(out)?;
    print_hidden(changes.len() - shown, out)
}

fn print(changes: &[Change], all: bool, out: &mut Output) -> io::Result<()> {
    for group in changes.chunk_by(|a, b| (a.kind, &a.device) == (b.kind, &b.device)) {
        let shown = if all || group[0].device.is_none() {
            group.len()
        } else {
            SHOWN.min(group.len())
        };
        for change in &group[..shown] {
            print_change(change, out)?;
        }
        print_hidden(group.len() - shown, out)?;
    }
    Ok(())
}

fn print_change(change: &Change, out: &mut Output) -> io::Result<()> {
    let (mark, style) = match change.change {
        ChangeKind::Added => ('+', Style::Good),
        ChangeKind::Removed => ('-', Style::Bad),
        ChangeKind::Changed => ('~', Style::Warning),
    };
    let kind = change.kind;
    let subject = match (&change.device, change.id, &change.holder) {
        (Some(device), Some(id), Some(holder)) => format!("{kind} {id} on {device}, of {holder}"),
        (Some(device), Some(id), None) => format!("{kind} {id} on {device}"),
        (Some(name), None, _) | (None, _, Some(name)) => format!("{kind} {name}"),
        (None, _, None) => kind.into(),
    };
    writeln!(out, "{}", out.paint(style, format!("{mark} {subject}")))?;
    for field in &change.fields {
        writeln!(out, "    {}", text::safe(&describe(field)))?;
    }
    Ok(())
}

fn describe(FieldChange { name, old, new }: &FieldChange) -> String {
    let show = |value: &Value| match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    match (old, new, old.as_u64().zip(new.as_u64())) {
        (.., Some((old, new))) if name.ends_with("_bytes") => {
            let sign = if new > old { '+' } else { '-' };
            let [old, new, step] = [old, new, old.abs_diff(new)].map(text::size);
            format!("{name}: {old} -> {new} ({sign}{step})")
        }
        (.., Some((old, new))) if name.starts_with("objects.") || name.starts_with("counters.") => {
            format!(
                "{name}: {old} -> {new} ({:+})",
                i128::from(new) - i128::from(old)
            )
        }
        // A list can have a thousand sharers, so name only those that came or went.
        (Value::Array(old), Value::Array(new), _) => {
            let [old, new] = [old, new].map(|list| {
                list.iter()
                    .map(show)
                    .collect::<std::collections::BTreeSet<_>>()
            });
            let gone = old.difference(&new).map(|item| format!(" -{item}"));
            let came = new.difference(&old).map(|item| format!(" +{item}"));
            format!("{name}:{}", gone.chain(came).collect::<String>())
        }
        _ => format!("{name}: {} -> {}", show(old), show(new)),
    }
}
