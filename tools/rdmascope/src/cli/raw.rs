// SPDX-License-Identifier: GPL-2.0

//! `rdmascope raw`.

use std::collections::HashMap;
use std::io::Write;
use std::process::ExitCode;

use crate::drivers::raw::{self, Contents, Raw, Shown};
use crate::drivers::rxe::outline::{Node, Outline};
use crate::model::{ObjectKind, Snapshot, Topic};
use crate::sources::Request;
use crate::store::{saved_rdma, snapshot, Earlier, Stream};
use crate::wire::Value;
use crate::{text, Error, Result};

use super::print::{Output, Style};
use super::source::Source;
use super::values::parse_id;
use super::{pasted, progress};

const NAME_WIDTH: usize = 24;

/// Decode drivers' raw records, field by field
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rdmascope raw qp 17
  rdmascope raw cq --json
  rdma -j -r res show mr > mrs.json; rdmascope raw --from mrs.json
  dmesg | rdmascope raw --from -

--from takes a snapshot, or the output of stock `rdma -j -r`. rxe's records are decoded,
and those of mlx5 and hns if they agree with the kernel's lists. Any other is a hex dump.
From a log, it decodes mlx5's failed completions and refused commands.")]
pub struct Args {
    /// Only this kind of object
    kind: Option<RawKind>,

    /// Only the one with this id
    #[arg(value_parser = parse_id)]
    id: Option<u32>,

    /// Show every record as a hex dump
    #[arg(short = 'x', long)]
    hex: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum RawKind {
    Qp,
    Cq,
    Mr,
    Srq,
}

impl Args {
    fn kind(&self) -> Option<ObjectKind> {
        self.kind.map(|kind| match kind {
            RawKind::Qp => ObjectKind::Qp,
            RawKind::Cq => ObjectKind::Cq,
            RawKind::Mr => ObjectKind::Mr,
            RawKind::Srq => ObjectKind::Srq,
        })
    }

    /// A record that does not say what it describes may be of any kind, but has no id to match.
    fn wants(&self, raw: &Raw) -> bool {
        match raw.object {
            Some((kind, id)) => {
                self.kind().is_none_or(|wanted| wanted == kind)
                    && self.id.is_none_or(|wanted| wanted == id)
            }
            None => self.id.is_none(),
        }
    }
}

pub fn run(args: &Args, source: &Source, out: &mut Output) -> Result<ExitCode> {
    let contents = match source.files.as_slice() {
        [path] => {
            let bar = progress::of_reading(&[path]);
            let stream = Stream::open_with(path, |file| bar.wrap_read(file))?;
            Some(snapshot::read(stream, &Earlier::Nothing.into())?)
        }
        _ => None,
    };
    if let Some(snapshot::Contents::Other(input)) = &contents {
        let errors = pasted::decode(&input.text());
        if !errors.is_empty() {
            return pasted::print(&errors, out).map(|()| ExitCode::SUCCESS);
        }
    }
    let (records, snapshot) = load(args, source, contents)?;
    if records.is_empty() {
        explain_absence(args, snapshot.as_ref())?;
    }
    if let Some(snapshot) = &snapshot {
        out.note_omissions(snapshot, &[Topic::Raw]);
    }

    let devices = snapshot.iter().flat_map(|it| &it.sample.devices);
    let devices: HashMap<_, _> = devices.map(|device| (&device.name, device)).collect();
    let shown = records.iter().map(|raw| {
        let decoded = devices
            .get(&raw.device)
            .and_then(|device| raw.on_card(device));
        let card = decoded.and_then(|(driver, decoded)| {
            let doubt = |reason| out.note(format!("{} is not decoded: {reason}", title(raw)));
            Some((driver, decoded.map_err(doubt).ok()?))
        });
        Shown { raw, card }
    });
    let shown = Vec::from_iter(shown);
    if out.json {
        out.print_json(&shown)?;
    } else {
        for (index, record) in shown.iter().enumerate() {
            if index > 0 {
                writeln!(out)?;
            }
            print(record, snapshot.as_ref(), args.hex, out)?;
        }
    }
    records
        .iter()
        .try_for_each(|raw| match raw.contents() {
            Contents::Undecodable(error) => Err(Error::new(error.to_string()).context(title(raw))),
            _ => Ok(()),
        })
        .map(|()| ExitCode::SUCCESS)
}

/// The records that are wanted, and the snapshot that they came from unless stock `rdma` saved them.
fn load(
    args: &Args,
    source: &Source,
    contents: Option<snapshot::Contents>,
) -> Result<(Vec<Raw>, Option<Snapshot>)> {
    let wanted = |records: &mut dyn Iterator<Item = Raw>| {
        let records = records.filter(|raw| args.wants(raw) && source.devices.includes(&raw.device));
        Vec::from_iter(records)
    };
    let Some((path, contents)) = source.files.first().zip(contents) else {
        let kinds = args.kind().map_or(raw::KINDS.to_vec(), |kind| vec![kind]);
        let snapshot = source.load(Request {
            raw: kinds.clone(),
            ..Request::of(&kinds)
        })?;
        let records = wanted(&mut raw::from_sample(&snapshot.sample));
        return Ok((records, Some(snapshot)));
    };

    let (saved, snapshot) = match contents {
        snapshot::Contents::Snapshot(snapshot) => (Vec::new(), Some(*snapshot)),
        snapshot::Contents::Other(input) => (saved_rdma::records(&input)?, None),
    };
    let all = || {
        let sampled = snapshot.iter().flat_map(|it| raw::from_sample(&it.sample));
        sampled.chain(saved.iter().cloned().map(Raw::unattributed))
    };
    let only = source.devices.only.as_ref();
    if let Some(name) = only.filter(|&name| all().all(|raw| raw.device != *name)) {
        let error = Error::new(format!("it has no raw record of a device called {name}"));
        return Err(error.context(path.display()));
    }
    let records = wanted(&mut all());
    Ok((records, snapshot))
}

/// Having no objects of a kind is an answer. Being unable to see them, or a named one, is not.
fn explain_absence(args: &Args, snapshot: Option<&Snapshot>) -> Result<()> {
    let mut omissions = snapshot.iter().flat_map(|snapshot| &snapshot.omitted);
    if let Some(omission) = omissions.find(|omission| omission.topic == Topic::Raw) {
        return Err(Error::new(&omission.message));
    }
    match (args.kind(), args.id) {
        (Some(kind), Some(id)) => Err(Error::new(format!("there is no record of {kind} {id}"))
            .remedy(format!(
                "`rdmascope raw {}` shows all there are",
                kind.name()
            ))),
        _ => Ok(()),
    }
}

fn title(raw: &Raw) -> String {
    match raw.object {
        Some((kind, id)) => format!("{kind} {id} on {}", raw.device),
        None => format!("a record of {}", raw.device),
    }
}

fn print(shown: &Shown, snapshot: Option<&Snapshot>, hex: bool, out: &mut Output) -> Result<()> {
    let raw = shown.raw;
    let mut heading = title(raw);
    if let Some((snapshot, owner)) = snapshot.zip(raw.owner.as_ref()) {
        heading += &format!(", held by {}", snapshot.sample.describe(owner));
    }
    let size = text::plural(raw.bytes.len() as u64, "byte");
    writeln!(out, "{} ({size})", out.paint(Style::Heading, heading))?;
    match (raw.contents(), &shown.card) {
        (Contents::Rxe(outline), _) if !hex => print_outline(&outline, out),
        (_, Some((_, context))) if !hex => context
            .values()
            .try_for_each(|(name, value)| Ok(writeln!(out, "  {name:NAME_WIDTH$} {value}")?)),
        _ => print_hex(&raw.bytes, 2, out),
    }
}

fn print_outline(outline: &Outline, out: &mut Output) -> Result<()> {
    for node in outline.sections.iter().chain(&outline.rings) {
        print_node(node, 2, out)?;
    }
    for section in &outline.unknown {
        writeln!(out, "  unknown section {}", section.id)?;
        print_hex(section.bytes, 4, out)?;
    }
    Ok(())
}

fn print_node(node: &Node, indent: usize, out: &mut Output) -> Result<()> {
    writeln!(
        out,
        "{:indent$}{}",
        "",
        out.paint(Style::Heading, node.name)
    )?;
    let (indent, width) = (indent + 2, NAME_WIDTH - indent);
    for (field, value) in node.section.fields() {
        if value != Value::Absent {
            writeln!(out, "{:indent$}{:width$} {value}", "", field.name)?;
        }
    }
    node.children
        .iter()
        .try_for_each(|child| print_node(child, indent, out))
}

fn print_hex(bytes: &[u8], indent: usize, out: &mut Output) -> Result<()> {
    for line in raw::hex_dump(bytes) {
        writeln!(out, "{:indent$}{line}", "")?;
    }
    Ok(())
}
