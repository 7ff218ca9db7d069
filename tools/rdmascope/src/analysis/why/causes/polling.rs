// SPDX-License-Identifier: GPL-2.0

//! Owners that do not take their completions, and the peers that wait for them.

use crate::analysis::why::evidence::{seconds, Destination, Evidence, OfOwner};
use crate::analysis::why::owners::Standing;
use crate::analysis::why::{Cause, Observation, Subject};
use crate::model::{Armed, QpView};
use crate::text::plural;
use crate::world::polling::{Conduct, Neglect, Unattended};

pub const OWNER_STOPPED: Cause = Cause {
    id: "owner-stopped",
    family: "polling",
    of_many: "hold completions, and their owner is stopped",
    before_peer: ", on connections with",
    explanation: "A process is stopped by a signal or a debugger, or frozen with its cgroup, \
        while completions wait in a CQ of a live QP. Programs that use credits never see an RNR \
        NAK for it: their peers just wait.",
    scenarios: &[],
};

pub const MISSED_WAKEUP: Cause = Cause {
    id: "missed-wakeup",
    family: "polling",
    of_many: "hold completions that will not wake their owner",
    before_peer: ", on connections with",
    explanation: "A process sleeps on a completion channel, while a CQ of that channel holds \
        completions that will raise no event: it was armed after they came, or not at all. It is \
        only likely if another thread, or a timer, may yet take them.",
    scenarios: &[],
};

pub const PEER_WAITS: Cause = Cause {
    id: "peer-waits",
    family: "polling",
    of_many: "wait for a peer that does not poll",
    before_peer: " at",
    explanation: "A QP is connected to a process that is stopped or does not poll, and none of \
        its own owner's connections moves. Always a consequence.",
    scenarios: &[],
};

pub const NOT_POLLING: Cause = Cause {
    id: "not-polling",
    family: "polling",
    of_many: "hold messages that are not being polled",
    before_peer: ", on connections with",
    explanation: "Received messages wait in a CQ, and its owner does something else: it computes, \
        is blocked in its own code, or polls another CQ. Completions of sends alone do not count.",
    scenarios: &[],
};

pub const PEER_STOPPED: Cause = Cause {
    id: "peer-stopped",
    family: "polling",
    of_many: "are stopped",
    before_peer: ", on connections with",
    explanation: "A process is stopped or frozen with no completion waiting, and a process that \
        is connected to it spins or sleeps on a CQ while none of its connections moves. That one \
        may wait for something else, so it is only likely. It takes both ends in view.",
    scenarios: &[],
};

/// `Everyone waits for X: it is stopped`, or `X is stopped` if no one is seen to wait.
fn headline(subject: &Subject, standing: &Standing, state: &str) -> String {
    let owner = subject
        .owner
        .map(|owner| Subject::owner(subject.device, owner));
    let owner = owner.unwrap_or(*subject);
    match standing.waiting.is_empty() {
        true => format!("{owner} {state}"),
        false => format!("everyone waits for {owner}: it {state}"),
    }
}

/// What a halted owner is, and how to end that.
fn halt(subject: &Subject, conduct: Conduct) -> (&'static str, String) {
    let pid = subject.process().map_or(0, |process| process.pid);
    match conduct {
        Conduct::Frozen => (
            "is frozen",
            format!("find out what froze its cgroup, and thaw that (/proc/{pid}/cgroup names it)"),
        ),
        _ => (
            "is stopped",
            format!("resume it with `kill -CONT {pid}`, or in the debugger that holds it"),
        ),
    }
}

/// Of the first of an owner's unattended CQs. `sender` is the other end of its oldest message.
pub fn unattended<'a>(
    first: &Unattended<'a>,
    standing: &Standing<'a>,
    sender: Option<OfOwner<'a>>,
) -> Observation<'a> {
    let subject = Subject::from(first.cq);
    let facts = first.cq.now.completions;
    let (cause, state, remedy) = match first.neglect {
        Neglect::Halted => {
            let (state, remedy) = halt(&subject, first.conduct);
            (&OWNER_STOPPED, state, remedy)
        }
        Neglect::MissedWakeup => (
            &MISSED_WAKEUP,
            "is asleep on a CQ that will not wake it",
            "after each event, and before the first, call ibv_req_notify_cq and then poll until \
             the CQ is empty"
                .into(),
        ),
        Neglect::Elsewhere | Neglect::Unclear => (
            &NOT_POLLING,
            match first.conduct {
                Conduct::Asleep => "is blocked elsewhere",
                Conduct::Unknown => "is not polling",
                _ => "is busy elsewhere",
            },
            "see where it is, with a debugger or a profiler, and that it polls this CQ too; a \
             longer --interval tells a long computation from a hang"
                .into(),
        ),
    };
    let sentence = format!(
        "{}, and its CQ has held {} for {}",
        headline(&subject, standing, state),
        plural(first.completions, "completion"),
        seconds(first.cq.device.interval())
    );
    let armed = facts.armed.filter(|&armed| match first.neglect {
        Neglect::Halted => false,
        Neglect::MissedWakeup => true,
        _ => armed == Armed::Solicited,
    });
    let proven = facts.armed == Some(Armed::Next)
        && first.conduct == Conduct::Asleep
        && facts.channel.is_some_and(|channel| channel.has_sleeper);
    Observation::stating(cause, subject, sentence)
        .only_likely_if(first.neglect == Neglect::MissedWakeup && !proven)
        .with(Evidence::Owner(OfOwner::held(first)))
        .with(armed.map(OfOwner::Armed).map(Evidence::Owner))
        .with(
            standing
                .other_unattended
                .map(|(cqs, completions)| Evidence::Owner(OfOwner::OtherCqs { cqs, completions })),
        )
        .with(sender.or(connections(standing)).map(Evidence::Owner))
        .remedy(remedy)
}

fn connections<'a>(standing: &Standing) -> Option<OfOwner<'a>> {
    let (first, count) = standing.connections?;
    Some(OfOwner::Connections {
        first: Destination::of(first),
        count,
    })
}

/// Of the owner of `qp`.
pub fn missed<'a>(qp: QpView<'a>, standing: &Standing) -> Observation<'a> {
    let subject = Subject::owner(qp.device, &qp.object.owner);
    let (state, remedy) = halt(&subject, standing.conduct);
    Observation::stating(&PEER_STOPPED, subject, headline(&subject, standing, state))
        .only_likely_if(true)
        .with(Evidence::Owner(OfOwner::NoneWaiting))
        .with(connections(standing).map(Evidence::Owner))
        .remedy(remedy)
}

/// Of `qp`, whose own owner has this `standing`.
pub fn peer_waits<'a>(qp: QpView<'a>, standing: &Standing) -> Observation<'a> {
    let evidence = match standing.awaits_event {
        true => OfOwner::AwaitsEvent,
        false => OfOwner::Conduct(standing.conduct, qp.device.interval()),
    };
    let predicate = format!("hears nothing from {}", Destination::of(qp));
    Observation::new(&PEER_WAITS, qp, predicate).with(Evidence::Owner(evidence))
}
