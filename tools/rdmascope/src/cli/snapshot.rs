// SPDX-License-Identifier: GPL-2.0

//! `rdmascope snapshot`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use crate::model::Snapshot;
use crate::redact::Redactor;
use crate::sources::Request;
use crate::store::replace::{self, Kind};
use crate::store::set::NewSet;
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
  srun --jobid 42 --overlap --ntasks-per-node 1 rdmascope snapshot job42/
  rdmascope snapshot --redact --from job42/ public/

Taken as root, a snapshot holds memory keys and addresses, but no payload.")]
pub struct Args {
    /// Where to save it: a file, compressed if it ends in .gz, or DIR/ for DIR/HOST.json.gz
    /// [default: standard output]
    #[arg(value_hint = ValueHint::AnyPath)]
    file: Option<PathBuf>,

    /// The time between its two samples [default: 1s, and longer while something looks stuck]
    #[arg(short, long, value_name = "TIME", value_parser = parse_interval)]
    interval: Option<Duration>,

    /// Replace names, keys and addresses by stand-ins, alike in all that --from gives
    #[arg(long)]
    redact: bool,
}

/// Fails unless `new` may take the place of what is in `path`.
fn check(path: &Path, new: &Snapshot) -> Result<()> {
    replace::may_replace(path, Kind::Snapshot, "rdmascope why")?;
    let can_go = |old: Snapshot| old.host.redacted.is_some() || old.is_of_the_moment_of(new);
    if new.host.redacted.is_none()
        || replace::kind_of(path)?.is_none()
        || store::snapshot::load(path).is_ok_and(can_go)
    {
        return Ok(());
    }
    let name = path.display();
    Err(Error::new(format!(
        "{name} holds a snapshot that is not redacted, and is not replaced"
    ))
    .remedy(format!(
        "to redact it, run `rdmascope snapshot --redact --from {name} NEW`"
    )))
}

fn receipt(path: &Path, snapshot: &Snapshot) -> serde_json::Value {
    serde_json::json!({
        "file": path.to_string_lossy(),
        "version": store::snapshot::VERSION,
        "omitted": snapshot.omitted,
    })
}

pub fn run(args: &Args, source: &Source, out: &mut Output) -> Result<ExitCode> {
    if args.file.is_none() && !out.json && io::stdout().is_terminal() {
        return Err(Error::new("a snapshot is not meant for a terminal")
            .remedy("name a file, as in `rdmascope snapshot host.json`"));
    }
    let path = args.file.as_deref().filter(|&path| path != Path::new("-"));
    let is_directory =
        |it: &&Path| it.as_os_str().as_encoded_bytes().ends_with(b"/") || it.is_dir();
    let set = path
        .filter(is_directory)
        .map(|it| NewSet::new(it, &source.files));
    let mut set = set.transpose()?;
    if set.is_none() && source.files.len() > 1 {
        return Err(Error::new("several snapshots cannot be saved as one")
            .remedy("name a directory for them, as in `rdmascope snapshot --from all/ public/`"));
    }

    let (mut redactor, mut receipts) = (args.redact.then(Redactor::default), Vec::new());
    let mut keep = |mut snapshot: Snapshot| -> Result<()> {
        for omission in &snapshot.omitted {
            out.note(&omission.message);
        }
        if let Some(redactor) = &mut redactor {
            redactor.redact(&mut snapshot);
        }
        match (&mut set, path) {
            (Some(set), _) => receipts.push(receipt(&set.add(&snapshot)?, &snapshot)),
            (None, Some(path)) => {
                check(path, &snapshot)?;
                store::snapshot::save(path, &snapshot)?;
                receipts.push(receipt(path, &snapshot));
            }
            (None, None) => store::snapshot::write(out, &snapshot)?,
        }
        Ok(())
    };
    match source.files.as_slice() {
        [] | [_] => keep(source.load_even_if_empty(Request::everything(args.interval))?)?,
        all => all.iter().try_for_each(|it| {
            keep(
                source
                    .read(it)
                    .map_err(|error| error.context("nothing was written"))?,
            )
        })?,
    }
    set.map(NewSet::publish).transpose()?;
    if out.json {
        receipts.iter().try_for_each(|it| out.print_json(it))?;
    }
    Ok(ExitCode::SUCCESS)
}
