// SPDX-License-Identifier: GPL-2.0

//! Events in the JSON trace format that Perfetto and Chrome open.
//!
//! Each process, port and device is a track. A stall is a span, a port's counts are counters, and
//! any other event is an instant.

use std::collections::HashMap;
use std::io::{self, Write};

use serde_json::{json, Value};

use super::words;
use crate::model::{Event, EventKind, Named, ProcessKey};
use crate::store::{self, replace::TRACE_START};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Track {
    Process(ProcessKey),
    /// A port, a device, or the recorder itself.
    Other(String),
}

fn port(what: &EventKind) -> Option<u32> {
    use EventKind::*;

    let of_subject = |it: &Named| (it.kind == "port").then_some(it.id);
    match what {
        GidAdded { port, .. } | GidRemoved { port, .. } | Counted { port, .. } => Some(*port),
        Async { name, id } => name.is_of_a_port().then_some(*id),
        Diagnosed { incident, .. } => of_subject(&incident.root.subject),
        Cleared { subject, .. } => of_subject(subject),
        _ => None,
    }
}

fn track(event: &Event) -> Track {
    let device = event.device.as_deref().filter(|it| !it.is_empty());
    match (port(&event.what).zip(device), &event.process) {
        (Some((port, device)), _) => Track::Other(format!("{device} port {port}")),
        (None, Some(process)) => Track::Process(process.key()),
        (None, None) => Track::Other(device.unwrap_or("host").into()),
    }
}

/// A cause, and its subject's device, kind and id.
type Stall = (String, String, String, u32);

fn stall(cause: &str, it: &Named) -> Stall {
    (cause.into(), it.device.clone(), it.kind.clone(), it.id)
}

struct Trace<'a> {
    out: &'a mut dyn Write,
    written: u64,
    /// The number of each, and the rank in its name.
    tracks: HashMap<Track, (usize, Option<u32>)>,
    /// The first record of each stall that has not cleared, less its phase.
    stalls: HashMap<Stall, Value>,
}

impl Trace<'_> {
    fn put(&mut self, phase: &str, mut record: Value) -> io::Result<()> {
        record["ph"] = phase.into();
        self.out
            .write_all(if self.written == 0 { b"\n" } else { b"," })?;
        self.written += 1;
        store::json::write(&mut *self.out, &record)
    }

    /// The format's tracks are processes, and a pid can be used twice, so they are numbered anew.
    fn number(&mut self, event: &Event) -> io::Result<usize> {
        let track = track(event);
        let process = event.process.as_deref();
        let rank = process.and_then(|it| it.rank);
        let known = self.tracks.get(&track).copied();
        if let Some((number, _)) = known.filter(|it| it.1.is_some() || rank.is_none()) {
            return Ok(number);
        }
        let number = known.map_or(self.tracks.len() + 1, |it| it.0);
        let name = match &track {
            Track::Other(name) => Some(name.clone()),
            Track::Process(_) => process.map(|it| it.describe()),
        };
        self.tracks.insert(track, (number, rank));
        self.put(
            "M",
            json!({"name": "process_name", "pid": number, "args": {"name": name}}),
        )?;
        Ok(number)
    }

    fn add(&mut self, event: &Event) -> io::Result<()> {
        let track = self.number(event)?;
        let text = words::event(&event.what, event.device.as_deref().unwrap_or_default());
        let mut record = json!({
            "name": text, "cat": "rdma", "ts": event.at.time_ns / 1000, "pid": track, "tid": track,
            "args": {"device": event.device},
        });
        match &event.what {
            EventKind::Diagnosed { incident, .. } => {
                let root = &incident.root;
                let mut start = record.clone();
                (start["name"], start["id"]) = (root.cause.as_str().into(), self.written.into());
                self.stalls
                    .entry(stall(&root.cause, &root.subject))
                    .or_insert(start);
                record["args"]["evidence"] = root.evidence.clone().into();
            }
            // Only now is it known to be a span. The format takes records in any order.
            EventKind::Cleared { cause, subject } => {
                if let Some(mut span) = self.stalls.remove(&stall(cause, subject)) {
                    self.put("b", span.clone())?;
                    span["ts"] = record["ts"].clone();
                    self.put("e", span)?;
                }
            }
            EventKind::Counted { span_ns, grown, .. } => {
                let start = event.at.time_ns.saturating_sub(*span_ns);
                // It is back at 0 just before the next span starts.
                let end = event.at.time_ns.saturating_sub(1000).max(start);
                for it in grown {
                    for (time_ns, value) in [(start, it.by), (end, 0)] {
                        let args = json!({"growth": value});
                        self.put("C", json!({"name": it.counter, "ts": time_ns / 1000, "pid": track, "args": args}))?;
                    }
                }
            }
            _ => {}
        }
        record["s"] = "p".into();
        self.put("i", record)
    }
}

pub fn write(out: &mut dyn Write, events: impl Iterator<Item = Event>) -> io::Result<()> {
    out.write_all(TRACE_START.as_bytes())?;
    let mut trace = Trace {
        out,
        written: 0,
        tracks: HashMap::new(),
        stalls: HashMap::new(),
    };
    for event in events {
        trace.add(&event)?;
    }
    trace.out.write_all(b"]}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trace(events: Value) -> Vec<Value> {
        let mut out = Vec::new();
        let events: Vec<Event> = serde_json::from_value(events).unwrap();
        write(&mut out, events.into_iter()).unwrap();
        let mut file: Value = serde_json::from_slice(&out).unwrap();
        serde_json::from_value(file["traceEvents"].take()).unwrap()
    }

    fn pick(records: &[Value], phase: &str, pointer: &str) -> Value {
        let of_phase = records.iter().filter(|it| it["ph"] == phase);
        of_phase.map(|it| it.pointer(pointer).cloned()).collect()
    }

    #[test]
    fn each_rank_and_each_port_has_a_track_though_a_pid_is_used_again() {
        let opened = |start: u64, rank: u32| {
            json!({
                "time_ns": 0, "boot_ns": 0, "event": "device_opened", "device": "d",
                "process": {"pid": 7, "name": "job", "start_ticks": start, "rank": rank},
            })
        };
        let raised = |name: &str| {
            json!({
                "time_ns": 0, "boot_ns": 0, "event": "async", "device": "d", "name": name, "id": 2,
            })
        };
        let records = trace(json!([
            opened(1, 0),
            raised("PORT_ERR"),
            opened(2, 1),
            opened(1, 0),
            raised("CQ_ERR")
        ]));
        assert_eq!(
            pick(&records, "M", "/args/name"),
            json!([
                "rank 0 of job (pid 7)",
                "d port 2",
                "rank 1 of job (pid 7)",
                "d"
            ])
        );
        assert_eq!(pick(&records, "i", "/pid"), json!([1, 2, 3, 1, 4]));
    }

    #[test]
    fn only_a_stall_that_cleared_is_a_span() {
        let subject =
            |id: u32| json!({"host": "h", "device": "d", "kind": "qp", "id": id, "text": ""});
        let diagnosed = |id: u32| {
            json!({
                "time_ns": 1000 * id, "boot_ns": 0, "event": "diagnosed", "warning": false,
                "incident": {
                    "cause": "no-receive", "kind": "", "subject": subject(id), "summary": "",
                    "evidence": [], "certainty": "certain", "consequences": [],
                },
            })
        };
        let cleared = json!({
            "time_ns": 9000, "boot_ns": 0, "event": "cleared", "cause": "no-receive", "subject": subject(3),
        });
        let records = trace(json!([diagnosed(2), diagnosed(3), cleared]));
        assert_eq!(
            [pick(&records, "b", "/ts"), pick(&records, "e", "/ts")],
            [json!([3]), json!([9])]
        );
        assert_eq!(pick(&records, "b", "/id"), pick(&records, "e", "/id"));
    }
}
