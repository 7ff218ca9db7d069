// SPDX-License-Identifier: GPL-2.0

//! `rdmascope why --since`, and what plain `why` notes of the past.

use std::path::Path;
use std::process::ExitCode;

use serde::Serialize;

use super::report::{self, Subject};
use super::{load, status, Args};
use crate::cli::print::Output;
use crate::cli::progress;
use crate::cli::source::Source;
use crate::diagnosis::{diagnose, Diagnosis, Outcome, Replay, Span, NOBODY_CHOSEN};
use crate::drivers;
use crate::model::{Host, Incident};
use crate::recorder::history::{History, DEFAULT_DIRECTORY};
use crate::recorder::remains;
use crate::text::plural;
use crate::world::select::{Chosen, OwnerFilter};
use crate::{sources, Error, Result};

/// How far back plain `why` looks, and how it says so.
const RECENT: (u64, &str) = (600_000_000_000, "10m");

/// The JSON of a diagnosis of the past.
#[derive(Serialize)]
pub struct Keys<D> {
    #[serde(flatten)]
    pub diagnosis: D,
    pub since_ns: u64,
    pub examined_events: u64,
}

fn chosen(filter: &OwnerFilter) -> Chosen {
    let filter = filter.clone();
    Chosen::those_that(move |it| filter.accepts(&it.owner(), Some(it)))
}

fn replay(mut history: History, since_ns: u64, into: &mut Replay) -> Span {
    let (now, latest) = (sources::now().time_ns, history.reader.latest());
    let mut span = Span::new(&latest.host.name, since_ns);
    // A flood could otherwise keep it reading for ever.
    let end = if history.is_running { now } else { u64::MAX };
    for entry in progress::of_events(history.by_ref()).take_while(|it| it.event.at.time_ns <= end) {
        if entry.is_first {
            into.turn_to(&entry.recording.host);
        }
        span.see(&entry.event, &entry.recording, entry.is_first);
        into.see(&entry.event);
    }
    match history.is_running {
        true => span.note_unwatched(&latest),
        false => span.unrecorded_to(now),
    }
    span.damaged(history.take_damage());
    span
}

/// Adds what our module has kept of this host. Gives a note on what it lacks.
fn replay_remains(here: &Host, since_ns: u64, into: &mut Replay) -> Option<String> {
    let booted = sources::now().at(0).time_ns;
    let (events, dropped) = match remains::since(since_ns.saturating_sub(booted)) {
        Ok(kept) => kept,
        Err(error) => {
            return Some(format!(
                "the kernel's last failed QPs were not examined: {error}"
            ))
        }
    };
    into.turn_to(here);
    events.iter().for_each(|event| into.see(event));
    let dropped = (dropped > 0).then(|| plural(dropped, "failed object"))?;
    Some(format!(
        "the kernel has had no room for {dropped} since its module was loaded"
    ))
}

fn keep_chosen(outcome: &mut Outcome, filter: &OwnerFilter, source: &Source) {
    let is_chosen = |it: &Incident| {
        let mut devices = it.statements().map(|it| it.subject.device.as_str());
        filter.concerns(it) && devices.any(|name| name.is_empty() || source.devices.includes(name))
    };
    outcome.retain(is_chosen);
}

pub fn run(args: &Args, since_ns: u64, source: &Source, out: &mut Output) -> Result<ExitCode> {
    let (here, filter) = (sources::this_host(), args.owner.filter());
    let several_hosts = args.history.len() > 1 || source.files.len() > 1;
    let mut past = Replay::new(since_ns, several_hosts, chosen(&filter));
    let (mut spans, mut is_local) = (Vec::<Span>::new(), args.history.is_empty());
    for directory in &args.history {
        let history = History::open(directory, &here, since_ns)?;
        let name = &history.reader.latest().host.name;
        if spans.iter().any(|span| span.host == *name) {
            let error = Error::new(format!(
                "{} is a second history of {name}",
                directory.display()
            ));
            return Err(error.remedy("give one for each host"));
        }
        is_local |= history.is_local;
        spans.push(replay(history, since_ns, &mut past));
    }
    if args.history.is_empty() && source.is_live() {
        spans.push(
            match History::open(Path::new(DEFAULT_DIRECTORY), &here, since_ns) {
                Ok(history) => replay(history, since_ns, &mut past),
                Err(error) => {
                    let mut span = Span::new(&here.name, since_ns);
                    span.unrecorded_to(sources::now().time_ns);
                    span.damaged((error.errno() != Some(libc::ENOENT)).then(|| error.to_string()));
                    span
                }
            },
        );
    }

    let is_local = is_local && source.is_live();
    let mut notes = Vec::from_iter(
        is_local
            .then(|| replay_remains(&here, since_ns, &mut past))
            .flatten(),
    );
    let (hosts, unread) = match is_local || !source.is_live() {
        false => Default::default(),
        true if !source.is_live() => load(args, source)?,
        // The past is worth telling on a host that has lost its devices.
        true => load(args, source).unwrap_or_else(|error| {
            notes.push(format!("the present was not examined: {error}"));
            Default::default()
        }),
    };
    let (snapshots, facts): (Vec<_>, Vec<_>) = hosts.into_iter().unzip();
    let window = drivers::window_with(&snapshots, facts);
    let mut present = diagnose(&window, &filter)?;
    present.count_unread(&unread);
    let now = sources::now().time_ns;
    for (findings, are_warnings) in [
        (&present.findings, false),
        (&present.warnings, true),
        (&present.standing_still, true),
    ] {
        findings
            .iter()
            .for_each(|it| past.see_present(it.incident(), are_warnings, now));
    }

    let has_seen_chosen = past.has_seen_chosen();
    let mut outcome = past.finish();
    keep_chosen(&mut outcome, &filter, source);

    // The chosen owners may have gone since.
    present.notes.retain(|note| note.text != NOBODY_CHOSEN);
    let lacks_owner = !filter.is_empty() && !has_seen_chosen && present.had_nothing_to_look_at;
    notes.extend(
        lacks_owner
            .then(|| "no process that was recorded or has a queue passes the filters".into()),
    );
    let notes = outcome
        .notes()
        .into_iter()
        .chain(notes.into_iter().map(Into::into));
    let notes = notes
        .chain(present.notes.into_iter().filter(|_| !snapshots.is_empty()))
        .collect();
    let coverage = spans.iter().map(Span::coverage).chain(present.coverage);
    let mut diagnosis = Diagnosis {
        examined_qps: present.examined_qps,
        ..Diagnosis::filtered(
            &filter,
            (outcome.findings, outcome.warnings),
            notes,
            coverage.collect(),
        )
    };
    if lacks_owner || (is_local && snapshots.is_empty()) {
        diagnosis.lack_a_subject();
    }
    let examined_events = spans.iter().map(|span| span.events).sum();
    match out.json {
        true => out.print_json(&Keys {
            diagnosis: &diagnosis,
            since_ns,
            examined_events,
        })?,
        false => report::print(&diagnosis, Subject::Past(examined_events), args.all, out)?,
    }
    Ok(status(&diagnosis, args.strict))
}

/// A note, if this host's history has failures in the last minutes that are not those of `present`.
pub fn recent_failures(
    here: &Host,
    present: &Diagnosis,
    filter: &OwnerFilter,
    source: &Source,
) -> Option<String> {
    let since_ns = sources::now().time_ns.saturating_sub(RECENT.0);
    let mut past = Replay::new(since_ns, false, chosen(filter));
    if let Ok(mut history) = History::open(Path::new(DEFAULT_DIRECTORY), here, since_ns) {
        history.reader.skip_to(since_ns);
        replay(history, since_ns, &mut past);
    }
    let mut outcome = past.finish();
    keep_chosen(&mut outcome, filter, source);
    let seen = present.findings.iter().flat_map(|it| it.observations());
    let seen = std::collections::HashSet::<_>::from_iter(seen.map(|it| it.subject.to_string()));
    outcome
        .findings
        .retain(|it| !seen.contains(&it.root.subject.to_string()));
    (!outcome.findings.is_empty()).then(|| {
        let (failures, span) = (plural(outcome.findings.len() as u64, "failure"), RECENT.1);
        format!("the last {span} had {failures} that `rdmascope why --since {span}` explains")
    })
}
