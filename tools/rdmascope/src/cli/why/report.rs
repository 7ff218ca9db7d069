// SPDX-License-Identifier: GPL-2.0

//! A diagnosis as text.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Write};

use textwrap::{Options, WordSplitter};

use crate::cli::print::{Output, Style};
use crate::diagnosis::{name_few, Coverage, Diagnosis, Finding, Group, Verdict};
use crate::model::{Certainty, Incident, Statement};
use crate::text::{self, plural, thousands};

/// One empty SRQ can stop thousands of QPs, and the next finding should stay in sight.
const MAX_CONSEQUENCES: usize = 8;
/// How many of a group's objects, or of devices that were seen alike, are named.
const MAX_EXAMPLES: usize = 3;
const MAX_NOTES: usize = 10;

/// What comes before a cause, and how that is painted.
type Lead = (&'static str, Style);

const FINDING: Lead = ("", Style::Bad);
const WARNING: Lead = ("warning: ", Style::Warning);
const STANDING: Lead = ("hung or idle: ", Style::Warning);
const CONSEQUENCE: Lead = (ARROW, Style::Warning);

const ARROW: &str = "  -> ";
const WIDTH: usize = 100;
const LABEL_WIDTH: usize = 10;

pub fn print_one(incident: &Incident, is_warning: bool, out: &mut Output) -> io::Result<()> {
    let lead = if is_warning { WARNING } else { FINDING };
    Report { all: false, out }.finding(incident, lead)
}

/// Prints `findings` as a diagnosis would.
pub fn print_list(diagnosis: &Diagnosis, all: bool, out: &mut Output) -> io::Result<()> {
    Report { all, out }.list(&diagnosis.findings, &diagnosis.groups, FINDING)
}

/// What a diagnosis is of.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Present,
    /// So many events.
    Past(u64),
    /// So many events of a command, and what to say in place of a verdict if nothing was found.
    Command(u64, Option<&'a str>),
}

pub fn print(
    diagnosis: &Diagnosis,
    subject: Subject,
    all: bool,
    out: &mut Output,
) -> io::Result<()> {
    let mut report = Report { all, out };
    report.list(&diagnosis.findings, &diagnosis.groups, FINDING)?;
    report.list(&diagnosis.warnings, &diagnosis.warning_groups, WARNING)?;
    report.standing(&diagnosis.standing_still)?;
    report.verdict(diagnosis, subject)?;
    match all {
        true => report.coverage(&diagnosis.coverage)?,
        false => report.blindness(&diagnosis.coverage)?,
    }

    let notes = Vec::from_iter(diagnosis.notes.iter().filter(|it| all || !it.is_detail));
    let (shown, hidden) = report.split(&notes, MAX_NOTES);
    shown.iter().for_each(|note| out.note(&note.text));
    if hidden > 0 {
        out.note(and_more(hidden));
    }
    Ok(())
}

fn and_more(count: usize) -> String {
    format!("and {} more, which --all shows", thousands(count))
}

struct Report<'a> {
    all: bool,
    out: &'a mut Output,
}

impl Report<'_> {
    /// Those of `items` that are shown, and how many are not.
    fn split<'i, T>(&self, items: &'i [T], limit: usize) -> (&'i [T], usize) {
        let shown = if self.all {
            items.len()
        } else {
            items.len().min(limit)
        };
        (&items[..shown], items.len() - shown)
    }

    fn examples<T>(&self, items: &[T], name: impl Fn(&T) -> String) -> String {
        let (shown, hidden) = self.split(items, MAX_EXAMPLES);
        let more = (hidden > 0).then(|| and_more(hidden));
        Vec::from_iter(shown.iter().map(name).chain(more)).join(", ")
    }

    fn list(&mut self, findings: &[Finding], groups: &[Group], lead: Lead) -> io::Result<()> {
        let groups = groups.iter().filter(|_| !self.all);
        let led_by: HashMap<_, _> = groups.map(|group| (group.findings[0], group)).collect();
        let grouped: HashSet<_> = led_by.values().flat_map(|group| &group.findings).collect();
        for (position, finding) in findings.iter().enumerate() {
            match led_by.get(&position) {
                Some(group) => self.group(group, findings, lead)?,
                None if grouped.contains(&position) => continue,
                None => self.finding(&finding.incident(), lead)?,
            }
            writeln!(self.out)?;
        }
        Ok(())
    }

    /// A job that may only be idle takes few lines.
    fn standing(&mut self, jobs: &[Finding]) -> io::Result<()> {
        let (shown, hidden) = self.split(jobs, MAX_EXAMPLES);
        for job in shown {
            let mut job = job.incident();
            job.consequences.retain(|_| self.all);
            self.finding(&job, STANDING)?;
            writeln!(self.out)?;
        }
        match hidden {
            0 => Ok(()),
            _ => writeln!(self.out, "{}\n", and_more(hidden)),
        }
    }

    /// The first finding stands for the others.
    fn group(&mut self, group: &Group, findings: &[Finding], lead: Lead) -> io::Result<()> {
        let first = &findings[group.findings[0]].incident();
        self.headline(lead, group.cause.id, group.certainty, &group.summary)?;
        let others = self.examples(&group.findings[1..], |&at| {
            findings[at].root.subject.to_string()
        });
        self.paragraph(2, "example", &first.root.summary)?;
        self.body(&first.root, 2)?;
        self.paragraph(2, "likewise", &others)?;
        self.consequences(first)
    }

    fn finding(&mut self, finding: &Incident, lead: Lead) -> io::Result<()> {
        self.observation(&finding.root, lead, 2)?;
        self.consequences(finding)
    }

    fn consequences(&mut self, finding: &Incident) -> io::Result<()> {
        let (shown, hidden) = self.split(&finding.consequences, MAX_CONSEQUENCES);
        for consequence in shown {
            self.observation(consequence, CONSEQUENCE, ARROW.len() + 2)?;
        }
        if hidden > 0 {
            writeln!(self.out, "{ARROW}{}", and_more(hidden))?;
        }
        Ok(())
    }

    fn observation(&mut self, seen: &Statement, lead: Lead, indent: usize) -> io::Result<()> {
        self.headline(lead, &seen.cause, seen.certainty, &seen.summary)?;
        self.body(seen, indent)
    }

    fn headline(
        &mut self,
        (lead, style): Lead,
        cause: &str,
        certainty: Certainty,
        summary: &str,
    ) -> io::Result<()> {
        let doubt = match certainty {
            Certainty::Certain => "",
            Certainty::Likely => " (likely)",
        };
        let cause = self.out.paint(style, format!("{cause}{doubt}:"));
        let summary = self.out.paint(Style::Heading, summary);
        writeln!(self.out, "{lead}{cause} {summary}")
    }

    fn body(&mut self, seen: &Statement, indent: usize) -> io::Result<()> {
        let owner = seen.subject.owner_text().map(|text| ("owner", text));
        let evidence = seen.evidence.iter().map(|it| ("evidence", it.clone()));
        let remedy = seen.remedy.as_deref().map(|text| ("try", text.into()));
        let when = seen.time_ns.map(|time_ns| ("when", text::time(time_ns)));
        let mut paragraphs = when.into_iter().chain(owner).chain(evidence).chain(remedy);
        paragraphs.try_for_each(|(label, text)| self.paragraph(indent, label, &text))
    }

    fn paragraph(&mut self, indent: usize, mut label: &str, paragraph: &str) -> io::Result<()> {
        let options = Options::new(WIDTH - indent - LABEL_WIDTH)
            .word_splitter(WordSplitter::NoHyphenation)
            .break_words(false);
        for line in textwrap::wrap(&text::safe(paragraph), options) {
            let painted = self
                .out
                .paint(Style::Faint, format!("{label:LABEL_WIDTH$}"));
            writeln!(self.out, "{:indent$}{painted}{line}", "")?;
            label = "";
        }
        Ok(())
    }

    fn verdict(&mut self, diagnosis: &Diagnosis, subject: Subject) -> io::Result<()> {
        let (all_well, count, noun) = match subject {
            Subject::Present => ("Nothing is stuck", diagnosis.examined_qps, "QP"),
            Subject::Past(events) | Subject::Command(events, _) => {
                ("No failure was seen", events, "event")
            }
        };
        let end = |separator| match count {
            0 => ".".into(),
            _ => format!("{separator} {} examined.", plural(count, noun)),
        };
        let findings = plural(diagnosis.findings.len() as u64, "finding");
        let warnings = plural(diagnosis.warnings.len() as u64, "warning");
        let is_blind = diagnosis.coverage.iter().any(|it| !it.blind.is_empty());

        let (style, sentence) = match (diagnosis.verdict, subject) {
            (Verdict::Findings, _) if diagnosis.warnings.is_empty() => {
                (Style::Bad, findings + &end(';'))
            }
            (Verdict::Findings, _) => {
                (Style::Bad, format!("{findings} and {warnings}{}", end(';')))
            }
            (_, Subject::Command(_, Some(sentence))) => (Style::Warning, sentence.into()),
            (Verdict::Healthy, _) if !diagnosis.standing_still.is_empty() => {
                let jobs = plural(diagnosis.standing_still.len() as u64, "job");
                (
                    Style::Warning,
                    format!("No fault was found, but {jobs} stood still{}", end(';')),
                )
            }
            (Verdict::Healthy, _) => (Style::Good, format!("{all_well}{}", end(':'))),
            (Verdict::Warnings, _) => (Style::Warning, warnings + &end(';')),
            (Verdict::Incomplete, _) if is_blind => (
                Style::Warning,
                "Cannot tell: nothing was found, but some checks were blind.".into(),
            ),
            (Verdict::Incomplete, Subject::Present) if !diagnosis.coverage.is_empty() => (
                Style::Warning,
                "Cannot tell: nothing was found, but a host had nothing to check.".into(),
            ),
            (Verdict::Incomplete, _) => (
                Style::Warning,
                "Cannot tell: there was nothing to check.".into(),
            ),
        };
        writeln!(self.out, "{}", self.out.paint(style, sentence))
    }

    /// Why some checks were blind, the curable reasons first, and the first step that would help.
    fn blindness(&mut self, devices: &[Coverage]) -> io::Result<()> {
        let mut spots = Vec::from_iter(devices.iter().flat_map(|it| &it.blind));
        spots.sort_by_key(|it| !it.curable);
        let mut said = HashSet::new();
        spots.retain(|it| said.insert(&it.reason));
        if spots.is_empty() {
            return Ok(());
        }
        let (shown, hidden) = self.split(&spots, MAX_EXAMPLES);
        let reasons = shown
            .iter()
            .map(|it| it.reason.clone())
            .chain((hidden > 0).then(|| and_more(hidden)));
        self.paragraph(2, "blind", &Vec::from_iter(reasons).join("; "))?;
        let step = devices.iter().find_map(|it| it.step.as_ref());
        step.map_or(Ok(()), |step| self.paragraph(2, "try", step))
    }

    /// Devices that were seen alike share one entry.
    fn coverage(&mut self, devices: &[Coverage]) -> io::Result<()> {
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for device in devices {
            alike
                .entry(paragraphs(device))
                .or_default()
                .push(device.label);
        }
        for (paragraphs, labels) in alike {
            self.paragraph(2, "on", &self.examples(&labels, ToString::to_string))?;
            paragraphs
                .iter()
                .try_for_each(|(label, text)| self.paragraph(2, label, text))?;
        }
        Ok(())
    }
}

fn paragraphs(device: &Coverage) -> Vec<(&'static str, String)> {
    let checked = (!device.checked.is_empty()).then(|| ("checked", device.checked.join(", ")));
    let blind = device
        .blind
        .chunk_by(|a, b| a.reason == b.reason)
        .map(|spots| {
            let mut checks: Vec<_> = spots.iter().map(|spot| spot.check).collect();
            checks.dedup();
            let outlook = if spots[0].curable {
                ""
            } else {
                "; nothing here can change that"
            };
            let many = Some(&spots[0].unwatched).filter(|it| name_few(it) != it.join(", "));
            let many = many
                .map(|it| format!(" ({})", it.join(", ")))
                .unwrap_or_default();
            (
                "blind",
                format!("{}: {}{many}{outlook}", checks.join(", "), spots[0].reason),
            )
        });
    let step = device.step.clone().map(|step| ("try", step));
    checked.into_iter().chain(blind).chain(step).collect()
}
