// SPDX-License-Identifier: GPL-2.0

//! Owners that do not poll, and those that only seem not to.

use super::*;

fn sleep_on(end: &mut End, armed: Armed) {
    end.cq.completions.armed = Some(armed);
    end.cq.completions.channel = Some(Channel {
        has_sleeper: true,
        ..Channel::default()
    });
}

#[test]
fn a_stopped_or_frozen_owner_with_any_completion_is_a_finding() {
    let stopped = when(|s| {
        s.b.hold(4, 4);
        s.b.process.state = ProcessState::Stopped;
    });
    stopped
        .is(&["owner-stopped 6 > peer-waits 5"])
        .says("everyone waits for rank (pid 6): it is stopped, and its CQ has held 4 completions for 1.0 s")
        .says("from QP 5 at 192.0.2.1, of rank (pid 5) on card0");
    let frozen = when(|s| {
        s.part();
        s.b.hold(1, 0);
        s.b.process.frozen = true;
    });
    frozen
        .is(&["owner-stopped 6"])
        .says("\"rank (pid 6) is frozen, and")
        .says("connected to QP 5 at 192.0.2.9");
}

#[test]
fn a_traced_owner_that_runs_is_not_stopped() {
    let outcome = when(|s| {
        s.b.hold(1, 0);
        s.b.process.state = ProcessState::Stopped;
        s.b.process.cpu_ms = Some(50 * s.second);
    });
    outcome.healthy();
}

#[test]
fn a_stopped_owner_is_the_root_of_the_receives_that_it_does_not_post() {
    let outcome = when(|s| {
        s.a.send();
        s.b.hold(4, 4);
        s.b.qp.receive_queue = queue(0);
        s.b.process.state = ProcessState::Stopped;
        (s.a.qp.requester.rnr_naks, s.b.qp.responder.rnr_naks) = (Some(s.second), Some(s.second));
    });
    outcome.is(&["owner-stopped 6 > no-receive 6 > rnr-wait 5 > peer-waits 5"]);
}

#[test]
fn with_nothing_to_poll_it_takes_a_peer_that_expects_something() {
    let stopped = |peer: fn(&mut Scene)| {
        when(move |s| {
            s.b.process.state = ProcessState::Stopped;
            peer(s);
        })
    };
    stopped(Scene::spin).is(&["!peer-stopped? 6 > peer-waits 5"]);
    stopped(|s| sleep_on(&mut s.a, Armed::Next)).is(&["!peer-stopped? 6 > peer-waits 5"]);
    stopped(|_| {})
        .healthy()
        .says("rank (pid 6) is stopped or frozen");
    let writing = stopped(|s| {
        s.spin();
        s.carry(1000);
    });
    writing.healthy();
}

#[test]
fn messages_that_wait_are_a_warning_and_sends_that_wait_are_nothing() {
    when(|s| s.b.hold(8, 1))
        .is(&["!not-polling 6 > peer-waits 5"])
        .says(r#""verdict":"warnings""#);
    when(|s| s.b.hold(8, 0)).healthy();
}

#[test]
fn completions_of_unknown_kind_are_told_by_the_cqs_users_or_not_at_all() {
    when(|s| s.b.cq.queue = queue(3))
        .is(&[])
        .says(r#""verdict":"incomplete""#);
    when(|s| (s.b.cq.queue, s.b.qp.send_cq) = (queue(3), None))
        .is(&["!not-polling 6 > peer-waits 5"]);
    when(|s| (s.b.cq.queue, s.b.qp.receive_cq) = (queue(3), None)).healthy();
}

#[test]
fn a_cq_that_is_polled_or_new_or_finished_with_is_attended() {
    let holding = |more: fn(&mut Scene)| {
        when(move |s| {
            s.b.hold(2, 2);
            more(s);
        })
    };
    holding(|s| s.b.cq.queue.indexes = Some((2 + s.second as u32, s.second as u32))).healthy();
    holding(|s| s.b.cq.queue = queue(s.second)).healthy();
    holding(|s| s.b.qp.state = Some(QpState::Err)).healthy();
    // Once round the ring, to the same indexes.
    holding(|s| s.carry(17)).healthy();
    holding(|s| s.carry(3)).is(&["!not-polling 6"]);
}

#[test]
fn a_sleeper_that_no_event_will_wake_is_a_finding() {
    let asleep = |armed, receives, more: fn(&mut Scene)| {
        when(move |s| {
            s.b.hold(1, receives);
            sleep_on(&mut s.b, armed);
            more(s);
        })
    };
    asleep(Armed::Next, 1, |_| {}).is(&["missed-wakeup 6 > peer-waits 5"]);
    asleep(Armed::No, 1, |_| {}).is(&["missed-wakeup? 6 > peer-waits 5"]);
    asleep(Armed::No, 0, |_| {}).healthy();

    let only_late = ["!not-polling 6 > peer-waits 5"];
    asleep(Armed::Solicited, 1, |_| {}).is(&only_late);
    asleep(Armed::Next, 1, |s| {
        s.b.process.cpu_ms = Some(900 * s.second)
    })
    .is(&only_late);
    asleep(Armed::No, 1, |s| {
        s.b.cq.completions.channel.as_mut().unwrap().has_events = true
    })
    .is(&only_late);
}

#[test]
fn a_cq_that_was_polled_too_far_is_told_from_one_that_is_too_small() {
    let full = |overtaken, overruns| {
        when(move |s| {
            s.b.hold(16, 16);
            (s.b.cq.completions.overtaken, s.b.cq.overruns) = (Some(overtaken), Some(overruns));
        })
    };
    full(true, 1).is(&["cq-overtaken 6 > cq-overrun 6"]);
    full(true, 0).is(&["cq-overtaken 6 > cq-full 6"]);
    full(false, 1).is(&["cq-overrun 6"]);
    full(false, 0).is(&["cq-full 6"]);
}
