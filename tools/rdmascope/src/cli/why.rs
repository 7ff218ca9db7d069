// SPDX-License-Identifier: GPL-2.0

//! `rdmascope why`.

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use rdmascope::collect::Request;
use rdmascope::model::{Kind, Snapshot};
use rdmascope::why::{self, Diagnosis, Finding, Observation};
use rdmascope::{text, Error, Result};

use super::{parse_interval, Output, Source, Style};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);
const FINDINGS_STATUS: u8 = 1;

/// One dry SRQ can stop thousands of QPs, and the next finding should stay in sight.
const MAX_CONSEQUENCES: usize = 8;
const ARROW: &str = "  -> ";
const WIDTH: usize = 100;
const LABEL_WIDTH: usize = 10;

/// Find the queues that are not moving, and the cause
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rdmascope why
  rdmascope why --interval 10
  rdmascope why --from node1.json --from node2.json

Exits with 0 if nothing is wrong, 1 if there are findings and 2 on an error.")]
pub struct Args {
    /// How long a queue must stand still to count as stuck [default: 1s]
    #[arg(short, long, value_name = "TIME", value_parser = parse_interval)]
    interval: Option<Duration>,

    /// Show every consequence of a finding, not only the first few
    #[arg(short, long)]
    all: bool,
}

pub fn run(args: &Args, source: &Source, out: &mut Output) -> Result<ExitCode> {
    let diagnosis = why::diagnose(&load(args, source)?)?;
    if out.json {
        out.print_json(&diagnosis)?;
    } else {
        print(&diagnosis, args, out)?;
        diagnosis.notes.iter().for_each(|note| out.note(note));
    }
    Ok(match diagnosis.findings.is_empty() {
        true => ExitCode::SUCCESS,
        false => ExitCode::from(FINDINGS_STATUS),
    })
}

fn load(args: &Args, source: &Source) -> Result<Vec<Snapshot>> {
    if args.interval.is_some() && !source.is_live() {
        return Err(
            Error::new("a snapshot's interval was fixed when it was taken")
                .remedy("give --interval to `rdmascope snapshot`"),
        );
    }
    if source.files.len() > 1 {
        return source.files.iter().map(|path| source.read(path)).collect();
    }
    let request = Request {
        raw: vec![Kind::Qp, Kind::Cq, Kind::Srq],
        port_tables: true,
        interval: Some(args.interval.unwrap_or(DEFAULT_INTERVAL)),
        ..Request::of(&[Kind::Qp, Kind::Cq, Kind::Srq, Kind::Cm])
    };
    Ok(vec![source.load(request)?])
}

fn print(diagnosis: &Diagnosis, args: &Args, out: &mut Output) -> Result<()> {
    if diagnosis.findings.is_empty() {
        let verdict = match diagnosis.examined_qps {
            0 => "Nothing is wrong that can be seen without rxe's raw records.".into(),
            count => format!("Nothing is stuck: {} examined.", text::plural(count, "QP")),
        };
        writeln!(out, "{}", out.paint(Style::Good, verdict))?;
    }
    for (index, finding) in diagnosis.findings.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        print_finding(finding, args, out)?;
    }
    Ok(())
}

fn print_finding(finding: &Finding, args: &Args, out: &mut Output) -> Result<()> {
    print_observation(&finding.root, "", Style::Bad, out)?;
    let limit = match args.all {
        true => usize::MAX,
        false => MAX_CONSEQUENCES,
    };
    for consequence in finding.consequences.iter().take(limit) {
        print_observation(consequence, ARROW, Style::Warning, out)?;
    }
    if let hidden @ 1.. = finding.consequences.len().saturating_sub(limit) {
        writeln!(out, "{ARROW}and {hidden} more, which --all shows")?;
    }
    Ok(())
}

fn print_observation(seen: &Observation, lead: &str, style: Style, out: &mut Output) -> Result<()> {
    let body = lead.len() + 2;
    let cause = out.paint(style, format!("{}:", seen.cause));
    let summary = out.paint(Style::Heading, &seen.summary);
    writeln!(out, "{lead}{cause} {summary}")?;

    let owner = seen.subject.owner_text.iter().map(|text| ("owner", text));
    let evidence = seen.evidence.iter().map(|text| ("evidence", text));
    let remedy = seen.remedy.iter().map(|text| ("try", text));
    for (mut label, paragraph) in owner.chain(evidence).chain(remedy) {
        for line in wrap(&text::safe(paragraph), WIDTH - body - LABEL_WIDTH) {
            let painted = out.paint(Style::Faint, format!("{label:LABEL_WIDTH$}"));
            writeln!(out, "{:body$}{painted}{line}", "")?;
            label = "";
        }
    }
    Ok(())
}

/// Breaks `text` at spaces into lines of at most `width` characters, where it can.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.chars().count() + 1 + word.chars().count() <= width => {
                line.push(' ');
                line.push_str(word);
            }
            _ => lines.push(word.into()),
        }
    }
    lines
}
