// SPDX-License-Identifier: GPL-2.0

use std::net::Ipv4Addr;

use super::*;
use crate::analysis::why::causes::{failed, no_answer, no_receive};
use crate::model::*;

const MS: u64 = 1_000_000;
const KILLED: Ending = Ending::Signal(9);

/// Events, each of a host, at a time in milliseconds. Process N has QP N and address N.
#[derive(Default)]
struct Story(Vec<(&'static str, Event)>);

fn gid(pid: u32) -> std::net::Ipv6Addr {
    Ipv4Addr::from(pid).to_ipv6_mapped()
}

fn process(pid: u32) -> Arc<Process> {
    Arc::new(Process {
        pid,
        name: format!("p{pid}"),
        ..Process::default()
    })
}

impl Story {
    /// Process 1 on host a is connected to 2 on b, with half a second of retries.
    fn connected() -> Self {
        let mut story = Self::default();
        for (qpn, peer) in [(1, 2), (2, 1)] {
            let mut modify = |state, attributes: &[(&str, u64)]| {
                let change = Box::new(QpChange {
                    state: Some(state),
                    sgid: Some(gid(qpn)),
                    dgid: Some(gid(peer)),
                    attributes: attributes.iter().map(|it| (it.0.into(), it.1)).collect(),
                });
                story.add(qpn, 10, What::QpModified { qpn, change });
            };
            modify(QpState::Rtr, &[("dest_qp_num", peer.into())]);
            modify(QpState::Rts, &[("timeout", 14), ("retry_cnt", 7)]);
        }
        story
    }

    fn add(&mut self, pid: u32, ms: u64, what: What) -> &mut Self {
        let is_ownerless = matches!(
            what,
            What::Counted { .. } | What::GidRemoved { .. } | What::Lost { .. }
        );
        let event = Event {
            process: (!is_ownerless).then(|| process(pid)),
            device: Some("dev0".into()),
            ..Event::new(
                Moment {
                    time_ns: ms * MS,
                    boot_ns: ms * MS,
                },
                what,
            )
        };
        self.0.push((["b", "a"][pid as usize % 2], event));
        self
    }

    fn ends(&mut self, pid: u32, ms: u64, ending: Ending) -> &mut Self {
        let destroyed = What::QpDestroyed {
            qpn: pid,
            sgid: None,
            ending: Some(ending),
        };
        self.add(pid, ms, What::Exited { ending })
            .add(pid, ms, destroyed)
    }

    fn counts(&mut self, pid: u32, ms: u64, counts: PortEvent) -> &mut Self {
        let grown = vec![Growth {
            counter: "counter".into(),
            counts,
            by: 1,
        }];
        self.add(
            pid,
            ms,
            What::Counted {
                port: 1,
                span_ns: 10_000 * MS,
                grown,
            },
        )
    }

    fn fails(&mut self, pid: u32, ms: u64, call: Call, errno: i32) -> &mut Self {
        let (object, asked, reason) = (None, Default::default(), Reason::Unknown);
        self.add(
            pid,
            ms,
            What::CallFailed(Box::new(Failure {
                facts: None,
                call,
                errno,
                object,
                asked,
                reason,
            })),
        )
    }

    fn flaps(&mut self, pid: u32, ms: u64) -> &mut Self {
        self.add(
            pid,
            ms,
            What::Async {
                name: AsyncEvent::PortErr,
                id: 1,
            },
        );
        self.add(
            pid,
            ms + 2000,
            What::Async {
                name: AsyncEvent::PortActive,
                id: 1,
            },
        )
    }

    fn is_diagnosed(&mut self, ms: u64, cause: &Cause) -> &mut Self {
        self.is_said(ms, cause, "is stuck")
    }

    fn is_said(&mut self, ms: u64, cause: &Cause, predicate: &str) -> &mut Self {
        let site = Site {
            host: "b".into(),
            device: "dev0".into(),
            is_among_several: false,
        };
        let life = Life {
            process: process(2),
            end: Cell::new(None),
        };
        let root = state(
            cause,
            site.object(ObjectKind::Qp, 2, Some(&life)),
            predicate,
            ms * MS,
        );
        self.add(
            2,
            ms,
            What::Diagnosed {
                warning: false,
                incident: Box::new(root.into()),
            },
        )
    }

    fn cm(&mut self, ms: u64, name: CmEvent, status: i32) -> &mut Self {
        let destination = "192.0.2.1:7".parse().ok();
        self.add(
            1,
            ms,
            What::Cm(Box::new(CmNews {
                name,
                status,
                id: 0,
                source: None,
                destination,
            })),
        )
    }

    fn since(&self, ms: u64) -> Outcome {
        let mut replay = Replay::new(ms * MS, true);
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
        replay.finish()
    }

    /// Each finding's causes, with `?` after a likely one, and then each warning's.
    fn told(&self) -> String {
        let Outcome {
            findings, warnings, ..
        } = self.since(0);
        let cause = |it: &Statement| it.cause.clone() + ["?", ""][it.certainty as usize];
        let chain = |it: &Incident| Vec::from_iter(it.statements().map(cause)).join(" > ");
        let warnings = warnings.iter().map(|it| format!("({})", chain(it)));
        Vec::from_iter(findings.iter().map(chain).chain(warnings)).join("; ")
    }
}

#[test]
fn a_peer_on_another_host_was_killed_before_the_retries_ran_out() {
    let mut story = Story::connected();
    story
        .ends(1, 1000, KILLED)
        .ends(2, 4000, Ending::Status(1))
        .counts(2, 5000, PortEvent::GaveUp);
    assert_eq!(story.told(), "peer-died? > retries-exhausted?");
    assert_eq!(
        story.since(2000).findings[0].root.summary,
        "p1 (pid 1) on a was killed by SIGKILL at most 3.0s before its peer's retries ran out"
    );
    assert!(story.since(4500).findings.is_empty());
}

#[test]
fn ends_that_go_without_harm_are_silent() {
    for (first, second) in [
        (KILLED, KILLED),
        (KILLED, Ending::Status(0)),
        (Ending::Status(0), Ending::Status(0)),
    ] {
        let mut story = Story::connected();
        // Some other QP on the port gave up.
        story
            .ends(1, 1000, first)
            .ends(2, 4000, second)
            .counts(2, 5000, PortEvent::GaveUp);
        assert_eq!(story.told(), "");
    }
}

#[test]
fn a_peer_that_closed_is_blamed_only_if_the_retries_had_time_to_run_out() {
    let told = |ms| {
        let mut story = Story::connected();
        story
            .ends(1, 1000, Ending::Status(0))
            .ends(2, ms, Ending::Status(1));
        story.counts(2, 5000, PortEvent::GaveUp).told()
    };
    assert_eq!(
        (told(1600).as_str(), told(1100).as_str()),
        (
            "peer-closed-first? > retries-exhausted?",
            "retries-exhausted?"
        )
    );
}

#[test]
fn an_exit_with_an_error_is_explained_by_the_counters_or_said_not_to_be() {
    let told = |status, counts| {
        let mut story = Story::connected();
        story
            .ends(2, 4000, Ending::Status(status))
            .counts(2, 5000, counts)
            .told()
    };
    assert_eq!(told(1, PortEvent::GaveUp), "retries-exhausted?");
    assert_eq!(told(1, PortEvent::GaveUpOnRnr), "qp-error?");
    assert_eq!(told(1, PortEvent::Timeout), "(failed-exit)");
    assert_eq!(told(0, PortEvent::GaveUp), "");
}

#[test]
fn a_sample_makes_it_certain_unless_it_shows_another_cause() {
    let told = |cause| {
        Story::connected()
            .ends(1, 1000, KILLED)
            .is_diagnosed(3000, cause)
            .told()
    };
    assert_eq!(told(&no_answer::NO_ANSWER), "peer-died > no-answer");
    assert_eq!(told(&no_receive::NO_RECEIVE), "no-receive");
}

#[test]
fn what_made_the_peer_exit_is_the_root() {
    let mut story = Story::connected();
    story
        .fails(1, 900, Call::RegMr, libc::ENOMEM)
        .ends(1, 1000, Ending::Status(1));
    story.is_diagnosed(3000, &no_answer::NO_ANSWER);
    assert_eq!(story.told(), "call-failed > peer-died > no-answer");
}

#[test]
fn a_flap_is_a_warning_and_a_finding_once_a_qp_fails_in_it() {
    assert_eq!(Story::connected().flaps(2, 1000).told(), "(link-flapped)");
    let told = |ms| {
        Story::connected()
            .flaps(2, 1000)
            .is_diagnosed(ms, &no_answer::NO_ANSWER)
            .told()
    };
    assert_eq!(told(4000), "link-flapped > no-answer?");
    assert_eq!(told(90_000), "no-answer; (link-flapped)");
    let both = Story::connected()
        .flaps(2, 1000)
        .counts(2, 4000, PortEvent::LinkDown)
        .since(0);
    assert_eq!(
        both.warnings[0].root.evidence.len(),
        1,
        "the counter tells of the same flap"
    );
}

#[test]
fn a_qp_that_its_driver_fails_just_before_the_ports_event_is_a_consequence() {
    let told = |ms, predicate| {
        Story::connected()
            .is_said(ms, &failed::QP_ERROR, predicate)
            .flaps(2, 1000)
            .told()
    };
    assert_eq!(told(990, failed::WITH_ITS_LINK), "link-flapped > qp-error?");
    assert_eq!(told(500, failed::WITH_ITS_LINK), "qp-error; (link-flapped)");
    assert_eq!(told(990, "had a bad key"), "qp-error; (link-flapped)");
    let mut exited = Story::connected();
    exited.ends(2, 990, Ending::Status(1)).flaps(2, 1000);
    assert_eq!(exited.told(), "link-flapped > no-answer?");
}

#[test]
fn only_the_removal_of_its_own_gid_is_blamed() {
    let told = |of| {
        let mut story = Story::connected();
        story.add(
            2,
            1000,
            What::GidRemoved {
                port: 1,
                gid: gid(of),
            },
        );
        story.is_diagnosed(3000, &no_answer::NO_ANSWER).told()
    };
    assert_eq!(
        (told(2).as_str(), told(8).as_str()),
        ("gid-removed > no-answer?", "no-answer")
    );
}

#[test]
fn only_the_same_call_in_the_same_process_gets_past_a_failure() {
    let told = |pid, what| {
        Story::default()
            .fails(1, 10, Call::RegMr, libc::EIO)
            .add(pid, 20, what)
            .told()
    };
    let success = |call| What::CallRecovered { call };
    assert_eq!(told(1, success(Call::RegMr)), "");
    assert_eq!(told(3, success(Call::RegMr)), "call-failed");
    assert_eq!(told(1, success(Call::CreateCq)), "call-failed");
    assert_eq!(
        told(
            1,
            What::Exited {
                ending: Ending::Status(0)
            }
        ),
        "call-failed"
    );
    assert_eq!(told(1, What::Lost { count: 1 }), "call-failed?");
    assert_eq!(
        Story::default()
            .fails(1, 10, Call::CreateSrq, libc::EOPNOTSUPP)
            .told(),
        ""
    );
}

#[test]
fn a_reject_is_got_past_by_a_connection_and_not_by_another_try() {
    let told = |then| {
        Story::default()
            .cm(10, CmEvent::Rejected, 8)
            .cm(20, then, 0)
            .told()
    };
    assert_eq!(
        (
            told(CmEvent::AddrResolved).as_str(),
            told(CmEvent::ConnectResponse).as_str()
        ),
        ("rejected", "")
    );
    assert_eq!(
        Story::default().cm(10, CmEvent::Unreachable, -110).told(),
        "unreachable"
    );
}

#[test]
fn asynchronous_errors_are_findings_and_other_events_are_not() {
    let told = |names: &[AsyncEvent]| {
        let mut story = Story::default();
        for &name in names {
            story.add(1, 10, What::Async { name, id: 5 });
        }
        story.told()
    };
    assert_eq!(
        told(&[AsyncEvent::CqErr, AsyncEvent::CqErr, AsyncEvent::QpFatal]),
        "cq-overrun? > qp-error"
    );
    assert_eq!(told(&[AsyncEvent::DeviceFatal]), "device-failed");
    assert_eq!(
        told(&[
            AsyncEvent::CommEst,
            AsyncEvent::QpLastWqeReached,
            AsyncEvent::SrqLimitReached
        ]),
        ""
    );
}

#[test]
fn past_its_bound_the_latest_failures_are_kept_and_the_rest_counted() {
    let mut story = Story::default();
    for pid in (1..20_000).step_by(2) {
        story.fails(pid, pid.into(), Call::RegMr, libc::EIO);
    }
    let outcome = story.since(0);
    assert_eq!(outcome.findings.last().unwrap().root.subject.id, 19_999);
    assert_eq!(outcome.findings.len(), 10_000 - 4096);
    assert!(
        outcome.notes[0].starts_with("4,096 earlier failures"),
        "{:?}",
        outcome.notes
    );
}

#[test]
fn a_time_without_a_recorder_is_blind() {
    let blind = |first_ms: u64| {
        let at = Moment {
            time_ns: first_ms * MS,
            boot_ns: first_ms * MS,
        };
        let mut span = span::Span::new("a", 5000 * MS);
        span.see(
            &Event::new(at, What::RecordingBegan),
            &Recording::default(),
            true,
        );
        span.coverage().blind.len()
    };
    assert_eq!((blind(1000), blind(9000)), (0, 1));
}
