// SPDX-License-Identifier: GPL-2.0

//! `rdmascope mr`, which can also count by length.

use std::process::ExitCode;

use crate::model::{Mr, Owner, Sample};
use crate::views::lengths;
use crate::{table, text, Result};
use serde::Serialize;

use super::columns::Row;
use crate::cli::owner::{name_cell, About};
use crate::cli::print::{or_dash, Output};
use crate::cli::source::Source;
use crate::cli::values::Grouping;

#[derive(clap::Args)]
pub struct MrArgs {
    #[command(flatten)]
    list: super::Args<Mr>,

    /// Count each owner's MRs by this, the most numerous first
    #[arg(long, value_name = "KEY", conflicts_with = "sort")]
    by: Option<Grouping>,
}

#[derive(Serialize)]
struct Keys<'a> {
    length: u64,
    count: u64,
    bytes: u64,
    owner: &'a Owner,
    #[serde(flatten)]
    about: About<'a>,
}

pub fn run_mr(args: &MrArgs, source: &Source, out: &mut Output) -> Result<ExitCode> {
    match args.by {
        None => super::run(&args.list, source, out),
        Some(Grouping::Length) => super::with_rows(&args.list, source, out, |sample, rows, out| {
            print(sample, rows, args.list.reverse, out)
        }),
    }
}

fn print(sample: &Sample, rows: &[Row<'_, Mr>], reverse: bool, out: &mut Output) -> Result<()> {
    let mut groups = lengths::group(rows.iter().map(|row| row.object));
    if reverse {
        groups.reverse();
    }
    if out.json {
        let keys = groups.iter().map(|group| Keys {
            length: group.length,
            count: group.count,
            bytes: group.bytes(),
            owner: group.owner,
            about: About::new(sample, group.owner),
        });
        return out.print_json(&Vec::from_iter(keys));
    }
    let table = table! { group in groups;
        // In bytes: two lengths can round alike, and the exact one is what a search finds.
        "LENGTH" => group.length,
        "COUNT" => group.count,
        "TOTAL" => text::size(group.bytes()),
        "PID" => or_dash(group.owner.pid()),
        "NAME" => name_cell(sample, group.owner),
    };
    Ok(table.print(out)?)
}
