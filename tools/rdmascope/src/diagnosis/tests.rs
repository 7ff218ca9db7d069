// SPDX-License-Identifier: GPL-2.0

//! What the diagnosis does whatever the cause: waits, bounds, owners and blindness.

use super::scene::*;
use super::story::*;
use super::{diagnose, Finding, Span};
use crate::world::select::Chosen;

#[test]
fn an_idle_connection_is_healthy() {
    when(|_| {}).healthy();
}

/// Host N has one process, whose QP 5 waits out RNR NAKs from QP 6 of host N + 1, which has no
/// receive. The last host sends to the first if it `is_ring`. Gives each finding's words.
fn waiting_hosts(hosts: u32, is_ring: bool) -> Vec<Incident> {
    let sample = |host: u32, second| {
        let mut s = Scene::new(second);
        let (next, previous) = ((host + 1) % hosts, (host + hosts - 1) % hosts);
        for (end, peer) in [(&mut s.a, next), (&mut s.b, previous)] {
            (end.qp.path.source, end.qp.path.destination) = (Some(gid(host)), Some(gid(peer)));
        }
        s.device.ports[0].gids[1].address = gid(host);
        s.device.qps[1].owner = Owner::Process { pid: 5 };
        if is_ring || next != 0 {
            s.a.send();
            s.a.qp.requester.rnr_naks = Some(9 * second);
        }
        if is_ring || host != 0 {
            (s.b.qp.receive_queue, s.b.qp.responder.rnr_naks) = (queue(0), Some(9 * second));
        }
        s.split()
    };
    let samples = (0..hosts).map(|host| (format!("h{host}"), [0, 1].map(|it| sample(host, it))));
    with_window(samples, Quirks::NONE, |window| {
        let diagnosis = diagnose(window, &OwnerFilter::default()).unwrap();
        diagnosis.findings.iter().map(Finding::incident).collect()
    })
}

fn steps(finding: &Incident) -> Vec<String> {
    Vec::from_iter(
        finding
            .statements()
            .map(|it| format!("{} {}", it.cause, it.subject.host)),
    )
}

#[test]
fn a_chain_of_waits_over_a_thousand_hosts_leads_to_its_root() {
    let [finding] = &waiting_hosts(1000, false)[..] else {
        panic!("not one finding")
    };
    let hop = |host| {
        [
            format!("no-receive h{host}"),
            format!("rnr-wait h{}", host - 1),
        ]
    };
    assert_eq!(
        steps(finding),
        Vec::from_iter((1..1000).rev().flat_map(hop))
    );
    assert!(!finding.root.evidence.concat().contains("ring"));
}

#[test]
fn a_ring_of_waits_is_one_finding() {
    for (hosts, words) in [(2, "one of 2 that wait"), (1000, "one of 1,000 that wait")] {
        let [finding] = &waiting_hosts(hosts, true)[..] else {
            panic!("not one finding")
        };
        let mut steps = steps(finding);
        steps.sort();
        steps.dedup();
        assert_eq!(steps.len(), 2 * hosts as usize);
        assert!(
            finding.root.evidence.concat().contains(words),
            "{:?}",
            finding.root
        );
    }
}

#[test]
fn a_process_that_is_both_ends_waits_in_no_ring() {
    let [finding] = &waiting_hosts(1, true)[..] else {
        panic!("not one finding")
    };
    assert_eq!(steps(finding), ["no-receive h0", "rnr-wait h0"]);
    assert!(!finding.root.evidence.concat().contains("ring"));
}

#[test]
fn events_that_have_no_process_are_the_kernels() {
    let of_kernel = |story: &mut Story| {
        for (_, event) in story
            .0
            .iter_mut()
            .filter(|it| it.1.process.as_ref().is_some_and(|it| it.pid == 1))
        {
            event.process = None;
        }
        story.chains()
    };
    assert_eq!(
        of_kernel(Story::default().cm(10, CmEvent::Rejected, 8)),
        "rejected"
    );
    let reconnected = &mut Story::default();
    assert_eq!(
        of_kernel(
            reconnected
                .cm(10, CmEvent::Rejected, 8)
                .cm(20, CmEvent::Established, 0)
        ),
        ""
    );
    assert_eq!(
        of_kernel(Story::default().fails(1, 10, Call::CreateCq, libc::EIO)),
        "call-failed"
    );
    let (mut closed, sgid, ending) = (Story::connected(), None, None);
    closed.add(
        1,
        1000,
        EventKind::QpDestroyed {
            qpn: 1,
            sgid,
            ending,
        },
    );
    assert_eq!(
        of_kernel(closed.is_diagnosed(3000, "no-answer")),
        "peer-closed-first > no-answer"
    );
}

#[test]
fn a_cause_that_only_a_later_reader_knows_keeps_its_name() {
    let mut story = Story::default();
    if let EventKind::Diagnosed { incident, .. } =
        &mut story.is_diagnosed(10, "no-answer").0[0].1.what
    {
        incident.root.cause = "from-the-future".into();
    }
    assert_eq!(story.chains(), "from-the-future");
}

#[test]
fn past_its_bound_the_latest_failures_are_kept_and_the_rest_counted() {
    let mut story = Story::default();
    for pid in (1..20_000).step_by(2) {
        story
            .fails(pid, pid.into(), Call::RegMr, libc::EIO)
            .ends(pid, pid.into(), FAILED);
    }
    let outcome = story.since(0);
    assert_eq!(
        outcome.findings.last().unwrap().root.subject.named().id,
        19_999
    );
    assert_eq!(outcome.findings.len(), 10_000 - 4096);
    assert!(outcome.notes()[0]
        .text
        .starts_with("4,096 earlier failures"));
}

#[test]
fn past_its_bound_findings_outrank_warnings_and_the_chosen_outrank_others() {
    let first_is_kept = |others_end, chosen| {
        let mut story = Story::default();
        story.fails(1, 1, Call::RegMr, libc::EIO).ends(1, 2, FAILED);
        for pid in (3..40_000).step_by(2) {
            let qp_type = QpType::Rc;
            story.add(pid, pid.into(), EventKind::QpCreated { qpn: pid, qp_type });
            match others_end {
                Ending::Signal(_) => &mut story,
                Ending::Status(_) => story.fails(pid, pid.into(), Call::RegMr, libc::EIO),
            }
            .ends(pid, pid.into(), others_end);
        }
        let findings = story.replay(0, chosen).finish().findings;
        findings.iter().any(|it| it.root.subject.named().id == 1)
    };
    assert!(first_is_kept(CRASHED, Chosen::default()));
    assert!(first_is_kept(Ending::SUCCESS, Chosen::default()));
    assert!(first_is_kept(FAILED, Chosen::those_that(|it| it.pid == 1)));
    assert!(!first_is_kept(FAILED, Chosen::default()));
}

#[test]
fn a_stall_that_passed_or_whose_job_ended_well_is_a_warning() {
    let chains = |cause: &str, then: &dyn Fn(&mut Story)| {
        let mut story = Story::connected();
        then(story.is_diagnosed(1000, cause));
        story.chains()
    };
    let passes = |story: &mut Story| {
        let root = story.since(0).findings[0].incident().root;
        story.add(
            2,
            3000,
            EventKind::Cleared {
                cause: root.cause,
                subject: root.subject.into(),
            },
        );
    };
    assert_eq!(chains("no-receive", &passes), "(no-receive)");
    assert_eq!(
        chains("no-receive", &|it| _ = it.ends(2, 3000, Ending::SUCCESS)),
        "(no-receive)"
    );
    assert_eq!(
        chains("no-receive", &|it| _ = it.ends(2, 3000, KILLED)),
        "no-receive"
    );
    assert_eq!(
        chains("cq-overrun", &|it| _ = it.ends(2, 3000, Ending::SUCCESS)),
        "cq-overrun"
    );
    let returns = |story: &mut Story| {
        passes(story);
        story.is_diagnosed(5000, "no-receive");
    };
    assert_eq!(chains("no-receive", &returns), "no-receive");
}

#[test]
fn only_what_may_pass_is_waited_for_and_for_as_long_as_its_timeout_takes() {
    let seconds = |edit: &dyn Fn(&mut Scene)| when(edit).1.for_findings.as_secs();
    assert_eq!(seconds(&|_| {}), 0);
    assert_eq!(seconds(&unanswered), 6);
    assert_eq!(seconds(&|s| s.b.cq.overruns = Some(1)), 0);
    let as_nccl = |s: &mut Scene| {
        unanswered(s);
        s.a.qp.requester.timeout = Some(20);
    };
    assert_eq!(seconds(&as_nccl), 9);
}

#[test]
fn a_card_is_watched_for_two_timeouts_only_if_something_hints_at_a_wait() {
    let with = |timeouts, spins: bool| {
        on_a_card(true, move |s| {
            s.part();
            s.a.qp.requester.timeout = Some(20);
            s.count("timeouts", timeouts);
            spins.then(|| s.spin());
        })
    };
    assert!(with(0, false).1.for_timeouts.is_zero());
    for hinted in [with(1, false), with(0, true)] {
        assert_eq!(
            hinted
                .says("it takes --interval 10")
                .1
                .for_timeouts
                .as_secs(),
            9
        );
    }
}

#[test]
fn past_its_bound_the_graph_forgets_its_older_half() {
    let mut story = Story::default();
    for id in 0..10_000 {
        story.add(
            1,
            id.into(),
            EventKind::Async {
                name: AsyncEvent::QpFatal,
                id,
            },
        );
    }
    let outcome = story.since(0);
    let ids = outcome.findings.iter().map(|it| it.root.subject.named().id);
    assert!(ids.eq(4096..10_000));
    assert!(outcome.notes()[0]
        .text
        .starts_with("4,096 earlier failures"));
}

#[test]
fn a_time_without_a_recorder_is_blind() {
    let blind = |first_ms: u64| {
        let at = Timestamp {
            time_ns: first_ms * MS,
            boot_ns: first_ms * MS,
        };
        let mut span = Span::new("a", 5000 * MS);
        span.see(
            &Event::new(at, EventKind::RecordingBegan),
            &Recording::default(),
            true,
        );
        span.coverage().blind.len()
    };
    assert_eq!((blind(1000), blind(9000)), (0, 1));
}

#[test]
fn a_failure_that_is_seen_again_from_one_end_is_one_finding() {
    let mut story = Story::default();
    for (ms, receiver) in [(1000, 7), (2000, 2)] {
        story.is_diagnosed(ms, "qp-error");
        if let Some((
            _,
            Event {
                what: EventKind::Diagnosed { incident, .. },
                ..
            },
        )) = story.0.last_mut()
        {
            incident.consequences.push(incident.root.clone());
            (incident.root.cause, incident.root.subject.id) = ("no-receive".into(), receiver);
        }
    }
    assert_eq!(story.chains(), "no-receive > qp-error");
    assert_eq!(story.since(0).findings[0].root.subject.named().id, 7);
}
