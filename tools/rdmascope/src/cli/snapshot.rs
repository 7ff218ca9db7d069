// SPDX-License-Identifier: GPL-2.0

//! `rdmascope snapshot`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use crate::collect::Request;
use crate::{store, Error, Result};
use clap::ValueHint;

use super::print::Output;
use super::source::Source;
use super::values::parse_interval;

/// Save everything to one file, to read later or elsewhere with --from
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rdmascope snapshot node1.json.gz
  ssh node2 sudo rdmascope snapshot > node2.json
  rdmascope --from node2.json tree

Taken as root, a snapshot holds memory keys and addresses, but no payload.")]
pub struct Args {
    /// Where to save it, compressed if it ends in .gz [default: standard output]
    #[arg(value_hint = ValueHint::FilePath)]
    file: Option<PathBuf>,

    /// The time between its two samples
    #[arg(short, long, value_name = "TIME", default_value = "1s", value_parser = parse_interval)]
    interval: Duration,
}

pub fn run(args: &Args, source: &Source, out: &mut Output) -> Result<ExitCode> {
    if args.file.is_none() && !out.json && io::stdout().is_terminal() {
        return Err(Error::new("a snapshot is not meant for a terminal")
            .remedy("name a file, as in `rdmascope snapshot host.json`"));
    }
    let snapshot = source.load_even_if_empty(Request::everything(args.interval))?;
    for omission in &snapshot.omitted {
        out.note(&omission.message);
    }
    match args.file.as_deref().filter(|&path| path != Path::new("-")) {
        Some(path) => {
            store::snapshot::save(path, &snapshot)?;
            if out.json {
                out.print_json(&serde_json::json!({
                    "file": path.to_string_lossy(),
                    "version": store::snapshot::VERSION,
                    "omitted": snapshot.omitted,
                }))?;
            }
        }
        None => store::snapshot::write(out, &snapshot)?,
    }
    Ok(ExitCode::SUCCESS)
}
