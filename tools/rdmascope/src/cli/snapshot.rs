// SPDX-License-Identifier: GPL-2.0

//! `rdmascope snapshot`.

use std::collections::HashSet;
use std::fs;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use crate::model::Snapshot;
use crate::redact::Redactor;
use crate::sources::Request;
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

    /// The time between its two samples
    #[arg(short, long, value_name = "TIME", default_value = "1s", value_parser = parse_interval)]
    interval: Duration,

    /// Replace names, keys and addresses by stand-ins, alike in all that --from gives
    #[arg(long)]
    redact: bool,
}

/// A host chooses its own name, which must not lead out of the directory or hide the file.
fn file_name(host: &str, taken: &mut HashSet<String>) -> String {
    let is_unfit = |it: char| !(it.is_alphanumeric() || "-_.".contains(it));
    let stem = match host.trim_start_matches('.') {
        "" => "_".into(),
        name => name.replace(is_unfit, "_"),
    };
    // A set may have one for each network namespace of a host.
    let (mut name, mut count) = (format!("{stem}.json.gz"), 1);
    while !taken.insert(name.clone()) {
        count += 1;
        name = format!("{stem}+{count}.json.gz");
    }
    name
}

/// Makes `directory`, which must not hold any of the `inputs`: a new file could replace one.
fn prepare(directory: &Path, inputs: &[PathBuf]) -> Result<()> {
    let name = directory.display();
    let made = fs::create_dir_all(directory).and_then(|()| fs::canonicalize(directory));
    let made = made.map_err(|error| Error::io(format_args!("cannot make {name}"), &error))?;
    let is_inside = |input| fs::canonicalize(input).is_ok_and(|it| it.parent() == Some(&made));
    match inputs.iter().any(is_inside) {
        true => Err(
            Error::new(format!("{name} holds the snapshots that are read"))
                .remedy("name another directory"),
        ),
        false => Ok(()),
    }
}

fn save(path: &Path, snapshot: &Snapshot, out: &mut Output) -> Result<()> {
    store::snapshot::save(path, snapshot)?;
    if out.json {
        out.print_json(&serde_json::json!({
            "file": path.to_string_lossy(),
            "version": store::snapshot::VERSION,
            "omitted": snapshot.omitted,
        }))?;
    }
    Ok(())
}

pub fn run(args: &Args, source: &Source, out: &mut Output) -> Result<ExitCode> {
    if args.file.is_none() && !out.json && io::stdout().is_terminal() {
        return Err(Error::new("a snapshot is not meant for a terminal")
            .remedy("name a file, as in `rdmascope snapshot host.json`"));
    }
    let path = args.file.as_deref().filter(|&path| path != Path::new("-"));
    let is_directory =
        |it: &&Path| it.as_os_str().as_encoded_bytes().ends_with(b"/") || it.is_dir();
    let directory = path.filter(is_directory);
    if let Some(directory) = directory {
        prepare(directory, &source.files)?;
    }

    let (mut redactor, mut taken) = (args.redact.then(Redactor::default), HashSet::new());
    let mut keep = |mut snapshot: Snapshot| {
        for omission in &snapshot.omitted {
            out.note(&omission.message);
        }
        if let Some(redactor) = &mut redactor {
            redactor.redact(&mut snapshot);
        }
        let in_directory = directory.map(|it| it.join(file_name(&snapshot.host.name, &mut taken)));
        match in_directory.as_deref().or(path) {
            Some(path) => save(path, &snapshot, out),
            None => Ok(store::snapshot::write(out, &snapshot)?),
        }
    };
    match (source.files.as_slice(), directory) {
        ([] | [_], _) => keep(source.load_even_if_empty(Request::everything(args.interval))?)?,
        (all, Some(_)) => all.iter().try_for_each(|it| keep(source.read(it)?))?,
        (_, None) => {
            return Err(
                Error::new("several snapshots cannot be saved as one").remedy(
                    "name a directory for them, as in `rdmascope snapshot --from all/ public/`",
                ),
            )
        }
    }
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hosts_name_makes_one_visible_file_of_its_own() {
        let mut taken = HashSet::new();
        let names = ["n1.example", "../a/b", "", "n1.example"].map(|it| file_name(it, &mut taken));
        assert_eq!(
            names.join(" "),
            "n1.example.json.gz _a_b.json.gz _.json.gz n1.example+2.json.gz"
        );
    }
}
