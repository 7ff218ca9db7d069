// SPDX-License-Identifier: GPL-2.0

//! For the rules' tests: samples of facts alone, from a driver that does not exist.

pub use serde_json::{from_value, json, Value};

use super::samples::diagnose;
pub use crate::model::*;
pub use crate::world::select::OwnerFilter;

pub const SECOND: u64 = 1_000_000_000;

/// One end of a connection.
pub struct End {
    pub qp: QpFacts,
    pub cq: SharedQueueFacts,
    pub process: Process,
}

/// One sample of a host. QP 5 and CQ 5 of pid 5 are `a`, and connected to `b`, which has 6s.
pub struct Scene {
    /// 0 in the first sample, and 1 in the second.
    pub second: u64,
    pub a: End,
    pub b: End,
    /// QP 7 and CQ 7, which pid 5 has too.
    third: Option<End>,
    pub device: Device,
    pub cgroups: Vec<Cgroup>,
    pub network: Option<Box<Network>>,
    pub kernel_users: Vec<KernelUser>,
    pub log: Vec<LogLine>,
}

pub fn queue(depth: u64) -> QueueFacts {
    QueueFacts {
        fill: Some(Fill {
            depth,
            capacity: 16,
        }),
        indexes: Some((depth as u32, 0)),
        header_damaged: Some(false),
        ..QueueFacts::default()
    }
}

pub fn idle(id: u32, peer: u32) -> End {
    let gid = "::ffff:192.0.2.1".parse().ok();
    let mut qp = QpFacts {
        send_queue: queue(0),
        receive_queue: queue(1),
        send_cq: Some(id),
        receive_cq: Some(id),
        traffic: Some(Traffic::default()),
        has_failed: Some(false),
        ..QpFacts::default()
    };
    (qp.path.source, qp.path.source_index) = (gid, Some(1));
    (qp.path.destination, qp.path.remote_qpn) = (gid, Some(peer));
    let (requester, responder) = (&mut qp.requester, &mut qp.responder);
    (requester.next_psn, requester.unacked_psn) = (Some(100), Some(100));
    (requester.timeouts, requester.timeout) = (Some(0), Some(14));
    (requester.rnr_naks, requester.sequence_naks) = (Some(0), Some(0));
    (responder.expected_psn, responder.messages) = (Some(100), Some(0));
    (responder.rnr_naks, responder.sequence_naks) = (Some(0), Some(0));
    End {
        qp,
        cq: SharedQueueFacts {
            queue: queue(0),
            overruns: Some(0),
            ..SharedQueueFacts::default()
        },
        process: Process {
            pid: id,
            name: "rank".into(),
            state: ProcessState::Sleeping,
            cpu_ms: Some(0),
            ..Process::default()
        },
    }
}

impl End {
    /// Leaves a packet unacknowledged.
    pub fn send(&mut self) {
        (self.qp.send_queue, self.qp.requester.next_psn) = (queue(1), Some(101));
    }

    pub fn hold(&mut self, completions: u64, receives: u32) {
        self.cq.queue = queue(completions);
        self.cq.completions.receives = Some(receives);
        self.cq.completions.receiving_qpn = (receives > 0).then_some(self.process.pid);
    }

    pub fn fail(&mut self, origin: ErrorOrigin, status: CompletionStatus) -> &mut FirstError {
        (self.qp.state, self.qp.has_failed) = (Some(QpState::Err), Some(true));
        self.qp.first_error.insert(Box::new(FirstError {
            status,
            origin: Some(origin),
            time_ns: None,
            work: WorkRequest::default(),
            request: None,
            fault: None,
            access: None,
            vendor_syndrome: None,
        }))
    }
}

pub fn owner(pid: u32) -> Value {
    json!({"kind": "process", "pid": pid})
}

impl Scene {
    pub fn new(second: u64) -> Self {
        let qp =
            |id| json!({"id": id, "owner": owner(id), "port": 1, "type": "RC", "state": "RTS"});
        let cq = |id| json!({"id": id, "owner": owner(id), "cqe": 16, "users": 2});
        let gids = json!([{"index": 0, "address": "fe80::1"}, {"index": 1, "address": "::ffff:192.0.2.1"}]);
        let port = json!({"number": 1, "state": "ACTIVE", "phys_state": "LINK_UP", "gids": gids});
        let device = json!({"index": 0, "name": "card0", "ports": [port], "qps": [qp(5), qp(6)], "cqs": [cq(5), cq(6)]});
        Self {
            second,
            a: idle(5, 6),
            b: idle(6, 5),
            third: None,
            device: from_value(device).unwrap(),
            cgroups: Vec::new(),
            network: None,
            kernel_users: Vec::new(),
            log: Vec::new(),
        }
    }

    /// Gives the owner of `a` another QP and CQ. Its peer is not in view.
    pub fn add_third(&mut self, qp_type: QpType) -> &mut End {
        let (mut qp, mut cq) = (self.device.qps[0].clone(), self.device.cqs[0].clone());
        (qp.id, qp.qp_type, cq.id) = (7, qp_type, 7);
        self.device.qps.push(qp);
        self.device.cqs.push(cq);
        let end = self.third.insert(idle(7, 8));
        end.qp.path.destination = "::ffff:192.0.2.9".parse().ok();
        end
    }

    /// Between the samples, `a` gets this many one-packet messages through to `b`.
    pub fn carry(&mut self, messages: u32) {
        let count = messages * self.second as u32;
        let (requester, responder) = (&mut self.a.qp.requester, &mut self.b.qp.responder);
        (requester.next_psn, requester.unacked_psn) = (Some(100 + count), Some(100 + count));
        (responder.expected_psn, responder.messages) = (Some(100 + count), Some(count));
    }

    pub fn spin(&mut self) {
        self.a.process.state = ProcessState::Running;
        self.a.process.cpu_ms = Some(1000 * self.second);
    }

    /// Makes a counter of the port stand at 1,000, and grow by this much.
    pub fn count(&mut self, name: &str, growth: u64) {
        let counters = &mut self.device.ports[0].counters;
        counters.insert(name.into(), 1000 + growth * self.second);
    }

    /// Points both ends at another host.
    pub fn part(&mut self) {
        for end in [&mut self.a, &mut self.b] {
            end.qp.path.destination = "::ffff:192.0.2.9".parse().ok();
        }
    }

    pub fn split(mut self) -> (Sample, DeviceFacts) {
        let processes = vec![self.a.process.clone(), self.b.process.clone()];
        let ends = Vec::from_iter([self.a, self.b].into_iter().chain(self.third));
        for (listed, end) in self.device.qps.iter_mut().zip(&ends) {
            listed.state = end.qp.state.unwrap_or(listed.state);
            listed.remote_qpn = end.qp.path.remote_qpn;
        }
        let sample = Sample {
            time_ns: (100 + self.second) * SECOND,
            monotonic_ns: self.second * SECOND,
            devices: vec![self.device],
            processes,
            cgroups: self.cgroups,
            network: self.network,
            kernel_users: self.kernel_users,
            log: self.log,
            ..Sample::default()
        };
        let (qps, cqs) = ends.into_iter().map(|end| (end.qp, end.cq)).unzip();
        let facts = DeviceFacts {
            qps,
            cqs,
            ..DeviceFacts::default()
        };
        (sample, facts)
    }
}

/// A diagnosis, as JSON.
pub struct Outcome(pub Value, pub super::Doubt);

impl Outcome {
    /// Each finding as `cause id > cause id`, with `?` if it is only likely; then `!` and each warning.
    pub fn chains(&self) -> Vec<String> {
        let brief = |seen: &Value| {
            let doubt = if seen["certainty"] == "likely" {
                "?"
            } else {
                ""
            };
            format!(
                "{}{doubt} {}",
                seen["cause"].as_str().unwrap(),
                seen["subject"]["id"]
            )
        };
        let list = |key: &str, mark: &'static str| {
            self.0[key].as_array().unwrap().iter().map(move |root| {
                assert!(
                    root["remedy"].is_string() && root["evidence"][0].is_string(),
                    "{root}"
                );
                let all = [root]
                    .into_iter()
                    .chain(root["consequences"].as_array().unwrap());
                format!("{mark}{}", Vec::from_iter(all.map(brief)).join(" > "))
            })
        };
        list("findings", "").chain(list("warnings", "!")).collect()
    }

    #[track_caller]
    pub fn is(self, chains: &[&str]) -> Self {
        assert_eq!(self.chains(), chains, "{:#}", self.0);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.0.to_string().contains(words), "{:#}", self.0);
        self
    }

    #[track_caller]
    pub fn healthy(self) -> Self {
        self.is(&[]).says(r#""verdict":"healthy""#)
    }
}

/// `edit` is called for each sample.
pub fn when(edit: impl Fn(&mut Scene)) -> Outcome {
    when_with(Quirks::NONE, &OwnerFilter::default(), edit)
}

pub fn when_with(quirks: Quirks, filter: &OwnerFilter, edit: impl Fn(&mut Scene)) -> Outcome {
    let samples = [0, 1].map(|second| {
        let mut scene = Scene::new(second);
        edit(&mut scene);
        scene.split()
    });
    with_window([(String::new(), samples)], quirks, |window| {
        let diagnosis = diagnose(window, filter).unwrap();
        Outcome(serde_json::to_value(&diagnosis).unwrap(), diagnosis.doubt)
    })
}

/// Shows `look` a window on `hosts`, each of which has a name and two samples.
pub fn with_window<T>(
    hosts: impl IntoIterator<Item = (String, [(Sample, DeviceFacts); 2])>,
    quirks: Quirks,
    look: impl for<'a> Fn(&'a Window<'a>) -> T,
) -> T {
    let (mut snapshots, mut facts) = (Vec::new(), Vec::new());
    for (name, [(earlier, before), (sample, now)]) in hosts {
        let (host, earlier) = (
            Host {
                name,
                ..Host::default()
            },
            Some(earlier),
        );
        snapshots.push(Snapshot {
            host,
            earlier,
            sample,
            ..Snapshot::default()
        });
        facts.push((before, now));
    }
    let devices = snapshots.iter().zip(facts).enumerate();
    let devices = devices.map(|(position, (snapshot, (before, now)))| DeviceView {
        position,
        label: "card0".into(),
        snapshot,
        quirks,
        obstacle: Obstacle::Driver,
        now: Reading {
            device: &snapshot.sample.devices[0],
            facts: now,
        },
        before: snapshot.earlier.as_ref().map(|sample| Reading {
            device: &sample.devices[0],
            facts: before,
        }),
    });
    look(&Window {
        snapshots: &snapshots,
        devices: devices.collect(),
        is_set: false,
    })
}

pub fn unanswered(s: &mut Scene) {
    s.a.send();
    s.a.qp.requester.timeouts = Some(5 * s.second);
}

pub const CARD: Quirks = Quirks {
    unlisted_queues: Some("a side door"),
    counters: &[
        (PortEvent::RnrNak, "naks"),
        (PortEvent::NoReceive, "refusals"),
        (PortEvent::Timeout, "timeouts"),
        (PortEvent::GaveUp, "gave_up"),
        (PortEvent::Refused, "denied"),
    ],
    ..Quirks::NONE
};

/// As `when`, with no more known of a QP than its PSNs and, if `addressed`, its path.
pub fn on_a_card(addressed: bool, edit: impl Fn(&mut Scene)) -> Outcome {
    when_with(CARD, &OwnerFilter::default(), |s| {
        for end in [&mut s.a, &mut s.b] {
            let known = std::mem::take(&mut end.qp);
            (end.qp.requester.next_psn, end.qp.responder.expected_psn) = (Some(100), Some(100));
            end.qp.path.remote_qpn = known.path.remote_qpn;
            if addressed {
                end.qp.path = known.path;
            }
            end.cq = SharedQueueFacts::default();
        }
        for name in ["naks", "refusals", "timeouts"] {
            s.count(name, 0);
        }
        edit(s);
    })
}

pub fn ahead(s: &mut Scene, by: u32) {
    s.a.qp.requester.next_psn = Some(100 + by);
}
