// SPDX-License-Identifier: GPL-2.0

//! For the rules' tests: histories that are made up event by event.

use std::net::Ipv4Addr;
use std::sync::Arc;

use super::finding::Finding;
use super::replay::{Outcome, Replay};
use crate::model::*;
use crate::rules::base::Observation;
use crate::world::select::Chosen;
use crate::world::timeline::{OwnerLife, Site};

pub const MS: u64 = 1_000_000;
pub const FAILED: Ending = Ending::Status(1);
pub const CRASHED: Ending = Ending::Signal(11);
pub const KILLED: Ending = Ending::Signal(9);

/// Events, each of a host, at a time in milliseconds. Process N has QP N and address N.
#[derive(Default)]
pub struct Story(pub Vec<(&'static str, Event)>);

pub fn gid(pid: u32) -> std::net::Ipv6Addr {
    Ipv4Addr::from(pid).to_ipv6_mapped()
}

pub fn process(pid: u32) -> Arc<Process> {
    Arc::new(Process {
        pid,
        name: format!("p{pid}"),
        ..Process::default()
    })
}

impl Story {
    /// Process 1 on host a is connected to 2 on b, with half a second of retries.
    pub fn connected() -> Self {
        let mut story = Self::default();
        for (qpn, peer) in [(1, 2), (2, 1)] {
            let mut modify = |state, attributes: &[(&str, u64)]| {
                let change = Box::new(QpChange {
                    state: Some(state),
                    sgid: Some(gid(qpn)),
                    dgid: Some(gid(peer)),
                    port: None,
                    slid: None,
                    attributes: attributes.iter().map(|it| (it.0.into(), it.1)).collect(),
                });
                story.add(qpn, 10, EventKind::QpModified { qpn, change });
            };
            modify(QpState::Rtr, &[("dest_qp_num", peer.into())]);
            modify(QpState::Rts, &[("timeout", 14), ("retry_cnt", 7)]);
        }
        story
    }

    pub fn add(&mut self, pid: u32, ms: u64, what: EventKind) -> &mut Self {
        let is_ownerless = matches!(
            what,
            EventKind::Counted { .. }
                | EventKind::DeviceAdded
                | EventKind::DeviceRemoved
                | EventKind::GidRemoved { .. }
                | EventKind::Lost { .. }
        );
        let event = Event {
            process: (!is_ownerless).then(|| process(pid)),
            device: Some("dev0".into()),
            ..Event::new(
                Timestamp {
                    time_ns: ms * MS,
                    boot_ns: ms * MS,
                },
                what,
            )
        };
        self.0.push((["b", "a"][pid as usize % 2], event));
        self
    }

    pub fn ends(&mut self, pid: u32, ms: u64, ending: Ending) -> &mut Self {
        self.ends_with(pid, ms, ending, ExitFacts::default())
    }

    /// A child of process 100 ends, a millisecond after `sender` has sent it `signal`.
    pub fn is_ended(
        &mut self,
        pid: u32,
        ms: u64,
        ending: Ending,
        signal: u8,
        sender: Option<u32>,
    ) -> &mut Self {
        let sender = sender.map(|pid| Sender {
            pid,
            name: "sender".into(),
        });
        let signalled = Some(Signalled {
            signal,
            before_ns: MS,
            sender,
        });
        self.ends_with(
            pid,
            ms,
            ending,
            ExitFacts {
                parent: Some(100),
                signalled,
                ..ExitFacts::default()
            },
        )
    }

    pub fn ends_with(&mut self, pid: u32, ms: u64, ending: Ending, facts: ExitFacts) -> &mut Self {
        let destroyed = EventKind::QpDestroyed {
            qpn: pid,
            sgid: None,
            ending: Some(ending),
        };
        self.add(
            pid,
            ms,
            EventKind::Exited {
                ending,
                facts: facts.into(),
            },
        )
        .add(pid, ms, destroyed)
    }

    pub fn counts(&mut self, pid: u32, ms: u64, counts: PortEvent) -> &mut Self {
        let grown = vec![Growth {
            counter: "counter".into(),
            counts,
            by: 1,
        }];
        self.add(
            pid,
            ms,
            EventKind::Counted {
                port: 1,
                span_ns: 10_000 * MS,
                grown,
            },
        )
    }

    pub fn fails(&mut self, pid: u32, ms: u64, call: Call, errno: i32) -> &mut Self {
        let (object, asked, reason) = (None, Default::default(), Reason::Unknown);
        self.add(
            pid,
            ms,
            EventKind::CallFailed(Box::new(Failure {
                call,
                errno,
                object,
                asked,
                reason,
                facts: None,
            })),
        )
    }

    pub fn flaps(&mut self, pid: u32, ms: u64) -> &mut Self {
        self.add(
            pid,
            ms,
            EventKind::Async {
                name: AsyncEvent::PortErr,
                id: 1,
            },
        );
        self.add(
            pid,
            ms + 2000,
            EventKind::Async {
                name: AsyncEvent::PortActive,
                id: 1,
            },
        )
    }

    pub fn is_diagnosed(&mut self, ms: u64, cause: &str) -> &mut Self {
        self.is_said(ms, cause, |_| {})
    }

    /// A sample finds `cause` in QP 2, with what `add` adds.
    pub fn is_said(&mut self, ms: u64, cause: &str, add: impl Fn(&mut Observation)) -> &mut Self {
        let site = Site {
            host: "b".into(),
            device: "dev0".into(),
            is_among_several: false,
        };
        let life = OwnerLife::of(Some(process(2)));
        let qp = site.object(ObjectKind::Qp, 2, Some(&life));
        let mut root = Observation::new(crate::rules::cause(cause).unwrap(), qp, "is stuck");
        add(&mut root);
        let incident = Finding {
            root,
            consequences: Vec::new(),
        }
        .incident()
        .into();
        self.add(
            2,
            ms,
            EventKind::Diagnosed {
                warning: false,
                incident,
            },
        )
    }

    pub fn cm(&mut self, ms: u64, name: CmEvent, status: i32) -> &mut Self {
        let destination = "192.0.2.1:7".parse().ok();
        self.add(
            1,
            ms,
            EventKind::Cm(Box::new(CmReport {
                name,
                status,
                id: 0,
                source: None,
                lacks_gid: false,
                owner: None,
                destination,
            })),
        )
    }

    pub fn since(&self, ms: u64) -> Outcome {
        self.replay(ms, Chosen::default()).finish()
    }

    pub fn replay(&self, ms: u64, chosen: Chosen) -> Replay {
        let mut replay = Replay::new(ms * MS, true, chosen);
        for name in ["a", "b"] {
            replay.turn_to(&Host {
                name: name.into(),
                ..Host::default()
            });
            self.0
                .iter()
                .filter(|it| it.0 == name)
                .for_each(|it| replay.see(&it.1));
        }
        replay
    }

    /// Each finding's causes, with `?` after a likely one, and then each warning's.
    pub fn chains(&self) -> String {
        let Outcome {
            findings, warnings, ..
        } = self.since(0);
        let cause = |it: &Observation| it.cause.id.to_owned() + ["?", ""][it.certainty as usize];
        let chain = |it: &Finding| Vec::from_iter(it.observations().map(cause)).join(" > ");
        let warnings = warnings.iter().map(|it| format!("({})", chain(it)));
        Vec::from_iter(findings.iter().map(chain).chain(warnings)).join("; ")
    }
}
