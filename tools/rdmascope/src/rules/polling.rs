// SPDX-License-Identifier: GPL-2.0

//! Owners that do not take their completions, and the peers that wait for them.

use super::base::*;
use crate::model::*;
use crate::text::plural;
use crate::world::owners::OwnerState;
use crate::world::polling::{RunState, Unattended, UnpolledReason};

family! {
    "polling": examine, explain;

    /// A process is stopped by a signal or a debugger, or frozen with its cgroup, while completions
    /// wait in a CQ of a live QP. Programs that use credits never see an RNR NAK for it: their
    /// peers just wait.
    OWNER_STOPPED = Finding("owner-stopped", "hold completions, and their owner is stopped",
        needs: &[Check::POLLING], tags: &[Tag::MayPass, Tag::OfOwner]);

    /// A process sleeps on a completion channel, while a CQ of that channel holds completions that
    /// will raise no event: it was armed after they came, or not at all. It is only likely if
    /// another thread, or a timer, may yet take them.
    MISSED_WAKEUP = Finding("missed-wakeup", "hold completions that will not wake their owner",
        needs: &[Check::POLLING], tags: &[Tag::MayPass, Tag::OfOwner]);

    /// A QP is connected to a process that is stopped or does not poll, and none of its own owner's
    /// connections moves. Always a consequence.
    PEER_WAITS = Finding("peer-waits", "wait for a peer that does not poll", before_peer: " at",
        tags: &[Tag::OfOwner]);

    /// Received messages wait in a CQ, and its owner does something else: it computes, is blocked
    /// in its own code, or polls another CQ. Completions of sends alone do not count, nor do
    /// datagrams if it also takes messages from connections.
    NOT_POLLING = Warning("not-polling", "hold messages that are not being polled",
        needs: &[Check::POLLING], tags: &[Tag::OfOwner]);

    /// A process is stopped or frozen with no completion waiting, and a process that is connected
    /// to it spins or sleeps on a CQ while none of its connections moves. That one may wait for
    /// something else, so it is only likely. It takes both ends in view.
    PEER_STOPPED = Warning("peer-stopped", "are stopped", tags: &[Tag::OfOwner]);
}
fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    match part {
        Part::Qp(qp) => {
            cx.check(Check::POLLING, qp, Ok(None));
            if is_missed(cx, qp) && !is_left_to_job(cx, qp.device, &qp.object.owner) {
                let owner = cx.owners.of_qp(qp);
                report(cx, owner, missed(qp, owner));
            }
        }
        Part::Cq(cq) => {
            let first = first_unattended(cx, cq);
            cx.check(Check::POLLING, cq, first.map(|_| None));
            let is_ours = |it: &Unattended| {
                it.reason == UnpolledReason::MissedWakeup
                    || !is_left_to_job(cx, cq.device, &cq.object.owner)
            };
            if let Some(first) = first.ok().flatten().filter(is_ours) {
                report(
                    cx,
                    cx.owners.of(cq.device, &cq.object.owner),
                    unattended(cx, first),
                );
            }
        }
        _ => {}
    }
}

fn explain<'a>(cx: &Inquiry<'a>, question: Question<'_, 'a>) -> Option<Observation<'a>> {
    let (Question::OwnerHeld(cq) | Question::Unattended(cq)) = question else {
        return None;
    };
    let first = *cx
        .owners
        .of(cq.device, &cq.object.owner)
        .unattended
        .first()?;
    let explains = match first.reason {
        UnpolledReason::Halted => true,
        UnpolledReason::MissedWakeup => first.cq.is(cq),
        UnpolledReason::Elsewhere | UnpolledReason::Unclear => false,
    };
    let is_asked_for = matches!(question, Question::Unattended(_));
    (explains || is_asked_for).then(|| unattended(cx, first))
}

/// In a job, the ranks that keep the others waiting are named once, with all who wait.
fn is_left_to_job<'a>(cx: &Inquiry<'a>, device: &DeviceView, owner: &'a Owner) -> bool {
    let job = cx.jobs.of(device, owner);
    job.is_some_and(|it| it.is_collective && !it.laggards.is_empty())
}

/// An owner's first unattended CQ stands for all of them.
fn first_unattended<'a>(
    cx: &Inquiry<'a>,
    cq: View<'a, Cq>,
) -> Result<Option<Unattended<'a>>, Fact> {
    cq.now.queue.indexes.ok_or(Fact::QueueContents)?;
    let unattended = &cx.owners.of(cq.device, &cq.object.owner).unattended;
    // What a ring that was polled too far or written over says of its depth means nothing.
    let is_sound =
        cq.now.completions.overtaken != Some(true) && cq.now.queue.header_damaged != Some(true);
    match unattended.first().filter(|first| first.cq.is(cq)) {
        Some(first) if first.reason == UnpolledReason::Unclear => Err(Fact::CompletionKinds),
        first => Ok(first.copied().filter(|_| is_sound)),
    }
}

/// A process can be stopped just when it has taken every completion, and owes its peer a message.
fn is_missed<'a>(cx: &Inquiry<'a>, qp: QpView<'a>) -> bool {
    let owner = cx.owners.of_qp(qp);
    owner.run_state.is_halted()
        && owner.unattended.is_empty()
        && owner.connections.is_some_and(|(first, _)| first.is(qp))
        && cx.owners.is_awaited(qp.device, &qp.object.owner)
}

/// Reports `root`, and each peer that waits for its `owner`.
fn report<'a>(cx: &Inquiry<'a>, owner: &OwnerState<'a>, root: Observation<'a>) {
    cx.observe(root.clone());
    for &peer in &owner.waiting {
        let theirs = cx.owners.of_qp(peer);
        cx.observe(peer_waits(peer, theirs).because(root.clone()));
        if let Some(left) = left_meanwhile(peer, theirs).filter(|_| owner.run_state.is_halted()) {
            cx.observe(unattended(cx, left).because(root.clone()));
        }
    }
}

/// A program with a CQ for each peer leaves the others' messages while it waits on that of `qp`.
fn left_meanwhile<'a>(qp: QpView<'a>, owner: &OwnerState<'a>) -> Option<Unattended<'a>> {
    let awaited = qp.receive_cq()?;
    let is_polled = owner.unattended.iter().all(|it| !it.cq.is(awaited));
    let first = owner.unattended.first().copied();
    first.filter(|it| {
        it.reason == UnpolledReason::Elsewhere && is_polled && owner.expects_something()
    })
}

/// `everyone waits for X: it is stopped`, or `X is stopped` if no one is seen to wait.
fn headline<'a>(process: Entity<'a>, owner: &OwnerState, doing: &'static str) -> Sentence<'a> {
    match owner.waiting.is_empty() {
        true => say!("{process} {doing}"),
        false => say!("everyone waits for {process}: it {doing}"),
    }
}

/// What a halted owner is, and how to end that.
fn halt(subject: &Entity, run_state: RunState) -> (&'static str, String) {
    let pid = subject.process().map_or(0, |process| process.pid);
    let state = match run_state {
        RunState::Frozen => "is frozen",
        _ => "is stopped",
    };
    (state, resume(pid, run_state))
}

fn unattended<'a>(cx: &Inquiry<'a>, first: Unattended<'a>) -> Observation<'a> {
    let (cq, facts) = (first.cq, first.cq.now.completions);
    let subject = Entity::owner(cq.device, &cq.object.owner);
    let owner = cx.owners.of(cq.device, &cq.object.owner);
    let (cause, state, remedy) = match first.reason {
        UnpolledReason::Halted => {
            let (state, remedy) = halt(&subject, first.run_state);
            (&OWNER_STOPPED, state, remedy)
        }
        UnpolledReason::MissedWakeup => (
            &MISSED_WAKEUP,
            "is asleep on a CQ that will not wake it",
            "after each event, and before the first, call ibv_req_notify_cq and then poll until \
             the CQ is empty"
                .into(),
        ),
        UnpolledReason::Elsewhere | UnpolledReason::Unclear => (
            &NOT_POLLING,
            match first.run_state {
                RunState::Asleep => "is blocked elsewhere",
                RunState::Unknown => "is not polling",
                _ => "is busy elsewhere",
            },
            "see where it is, with a debugger or a profiler, and that it polls this CQ too; a \
             longer --interval tells a long computation from a hang"
                .into(),
        ),
    };

    let (held, time) = (
        plural(first.completions, "completion"),
        seconds(cq.device.interval()),
    );
    let sentence = format!(
        "{}, and its CQ has held {held} for {time}",
        headline(subject, owner, state)
    );
    let kinds = match facts.receives {
        Some(0) => " of sends",
        Some(_) => ", with messages among them",
        None => "",
    };
    let armed = facts.armed.filter(|&armed| match first.reason {
        UnpolledReason::Halted => false,
        UnpolledReason::MissedWakeup => true,
        _ => armed == Armed::Solicited,
    });
    let proven = facts.armed == Some(Armed::Next)
        && first.run_state == RunState::Asleep
        && facts.channel.is_some_and(|channel| channel.has_sleeper);
    Observation::stating(cause, cq, sentence)
        .only_likely_if(first.reason == UnpolledReason::MissedWakeup && !proven)
        .with(say!(
            "{cq} was not polled in {time}, though it held {held}{kinds}"
        ))
        .with(armed.map(|armed| match armed {
            Armed::Next => say!(
                "the CQ was armed after they came, and only a later completion raises an event"
            ),
            Armed::Solicited => say!("the CQ is armed only for solicited completions"),
            Armed::No => say!("the CQ is not armed, and its channel holds no event"),
        }))
        .with(owner.other_unattended.map(|(cqs, more)| {
            say!(
                "the same goes for {more} more in {}",
                plural(cqs as u64, "other CQ")
            )
        }))
        .with(oldest_sender(cx, cq).or(connections(owner)))
        .remedy(remedy)
}

fn oldest_sender<'a>(cx: &Inquiry<'a>, cq: View<'a, Cq>) -> Option<Sentence<'a>> {
    let receiver = cq.device.find::<Qp>(cq.now.completions.receiving_qpn?)?;
    let from = receiver.destination().map(|_| Destination::of(receiver))?;
    let sender = cx.peers.peer_of(receiver).map(Entity::from);
    let whose =
        sender.and_then(|it| Some(format!(", of {} on {}", it.owner_text()?, it.device.label)));
    let whose = whose.unwrap_or_default();
    Some(say!("the oldest message is from {from}{whose}"))
}

fn connections<'a>(owner: &OwnerState) -> Option<Sentence<'a>> {
    let (first, count) = owner.connections?;
    let first = Destination::of(first);
    Some(match count - 1 {
        0 => say!("its owner is connected to {first}"),
        more => say!("its owner is connected to {first}, and {more} more"),
    })
}

fn missed<'a>(qp: QpView<'a>, owner: &OwnerState) -> Observation<'a> {
    let subject = Entity::owner(qp.device, &qp.object.owner);
    let (state, remedy) = halt(&subject, owner.run_state);
    Observation::stating(&PEER_STOPPED, subject, headline(subject, owner, state))
        .only_likely_if(true)
        .with(match qp.receive_cq().and_then(|cq| cq.now.queue.indexes) {
            Some(_) => say!("no completion waits for it, but it may owe its peers a message"),
            None => say!("its CQs are not in view, and it may owe its peers a message"),
        })
        .with(connections(owner))
        .remedy(remedy)
}

fn peer_waits<'a>(qp: QpView<'a>, owner: &OwnerState) -> Observation<'a> {
    let did = match owner.run_state {
        RunState::Running => "has been on a CPU",
        RunState::Asleep | RunState::MostlyAsleep => "has been asleep",
        RunState::Stopped | RunState::Frozen | RunState::Unknown => "has waited",
    };
    let time = seconds(qp.device.interval());
    let predicate = say!("hears nothing from {}", Destination::of(qp));
    Observation::new(&PEER_WAITS, qp, predicate).with(match owner.awaits_event {
        true => say!("its owner sleeps until a completion comes"),
        false => say!("its owner {did} for {time}, and none of its connections has moved"),
    })
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::scene::*;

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
            (s.a.qp.requester.rnr_naks, s.b.qp.responder.rnr_naks) =
                (Some(s.second), Some(s.second));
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
    fn datagrams_that_wait_count_only_if_no_connection_brings_messages() {
        let with_receives = |depth| {
            when(move |s| {
                s.spin();
                s.a.qp.receive_queue = queue(depth);
                s.add_third(QpType::Ud).hold(1, 1);
            })
        };
        with_receives(1).healthy();
        with_receives(0).is(&["!not-polling 7 > peer-waits 6"]);
    }

    #[test]
    fn messages_that_are_left_during_a_wait_for_a_stopped_peer_follow_from_it() {
        let stopped = |more: fn(&mut Scene)| {
            when(move |s| {
                s.spin();
                s.b.hold(1, 1);
                s.b.process.state = ProcessState::Stopped;
                more(s);
            })
        };
        stopped(|s| s.add_third(QpType::Rc).hold(1, 1))
            .is(&["owner-stopped 6 > peer-waits 5 > not-polling 7"]);
        // It does not poll for that peer either.
        stopped(|s| s.a.hold(1, 1)).is(&["owner-stopped 6 > peer-waits 5", "!not-polling 5"]);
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
}
