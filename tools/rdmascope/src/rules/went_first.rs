// SPDX-License-Identifier: GPL-2.0

//! Which end of a recorded connection went first, if the other then failed.

use std::rc::Rc;

use super::base::*;
use crate::model::*;
use crate::text::span;
use crate::world::routes::Routes;
use crate::world::timeline::Connection;

family! {
    "went-first": examine;

    /// A process was killed, or exited with an error, and then a QP that was connected to one of
    /// its own failed, or that QP's owner did. It is certain if the QP itself was seen to get no
    /// answer, and likely if only the port's counters or an exit status tell.
    PEER_DIED = Recorded("peer-died", "died while others were connected to them");

    /// A process closed or destroyed a QP, or exited with 0, and then the QP at the other end ran
    /// out of retries.
    PEER_CLOSED_FIRST = Recorded("peer-closed-first", "closed a connection that was still in use");
}
fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    if let Part::Connections(all) = part {
        let routes = Routes::new(all);
        for survivor in all {
            let peer = routes.nearest_opposite(survivor);
            cx.observe(peer.and_then(|peer| outlived(cx, survivor, peer)));
        }
    }
}

/// The failure of `survivor`, if it followed from the end of `peer`.
fn outlived<'a>(
    cx: &Inquiry<'a>,
    survivor: &Connection,
    peer: &Connection,
) -> Option<Observation<'a>> {
    let (went, ending) = peer.end.filter(|it| it.0 < survivor.until())?;
    // A program that fails often tears down first.
    let soon = |&(at, _): &(u64, Ending)| at.abs_diff(went) < PROMPT_NS && at < survivor.until();
    let ending = ending.or(peer.life.bad_end().filter(soon).map(|it| it.1));
    let sign = cx.failure_sign(survivor, went)?;
    let (tags, was_diagnosed) = match &sign.kind {
        _ if sign.at < cx.timeline.since_ns || Rc::ptr_eq(&peer.life, &survivor.life) => {
            return None
        }
        SignKind::Diagnosed(known) => (known.tags.as_slice(), true),
        SignKind::GaveUp(_) => (&[Tag::GaveUp][..], false),
        _ if ending.is_some_and(|it| it != Ending::Status(0)) => (&[][..], false),
        _ => return None,
    };
    let (cause, remedy) = match ending {
        None | Some(Ending::Status(0)) => (
            &PEER_CLOSED_FIRST,
            "have both ends finish before either closes, as with a last message or a barrier",
        ),
        Some(Ending::Signal(9)) => (
            &PEER_DIED,
            "find out what killed it: the OOM killer (dmesg), a scheduler's limit, or a person",
        ),
        Some(_) => (
            &PEER_DIED,
            "read its log: its peer's error only follows from that",
        ),
    };

    let gap = span(sign.at.saturating_sub(went));
    let how = ending.map_or(format!("closed QP {}", peer.qpn), |it| it.to_string());
    let predicate = if tags.contains(&Tag::GaveUp) {
        say!("{how} at most {gap} before its peer's retries ran out")
    } else if was_diagnosed && !tags.contains(&Tag::InError) {
        say!("{how} {gap} before its peer was found waiting for it")
    } else {
        say!("{how} at most {gap} before its peer failed")
    };
    // Without GIDs, QPs of other hosts may have the same two numbers.
    let is_sure_pair = survivor.dgid.is_some() || survivor.site.host == peer.site.host;
    let (own, other, whose) = (
        peer.named().text,
        survivor.named().text,
        survivor.life.describe(),
    );
    let later = cx.observation_of(survivor, &sign)?;
    // What made the peer go is the thing to put right.
    let reason = cx
        .finding_about_owner(peer.named())
        .filter(|it| it.at <= went);
    let root = Observation::new(cause, peer.site.owner(&peer.life), predicate)
        .at(went)
        .only_likely_if(!was_diagnosed || !is_sure_pair)
        .with(say!("its {own} was connected to {other} of {whose}"))
        .remedy(remedy)
        .because(reason.map(|it| it.root));
    Some(later.because(root))
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::story::*;
    use crate::model::*;

    #[test]
    fn a_peer_on_another_host_was_killed_before_the_retries_ran_out() {
        let mut story = Story::connected();
        story
            .ends(1, 1000, KILLED)
            .ends(2, 4000, Ending::Status(1))
            .counts(2, 5000, PortEvent::GaveUp);
        assert_eq!(story.chains(), "peer-died? > retries-exhausted?");
        assert_eq!(
            story.since(2000).findings[0].root.summary(),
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
            assert_eq!(story.chains(), "");
        }
    }

    #[test]
    fn a_peer_that_closed_is_blamed_only_if_the_retries_had_time_to_run_out() {
        let chains = |ms| {
            let mut story = Story::connected();
            story
                .ends(1, 1000, Ending::Status(0))
                .ends(2, ms, Ending::Status(1));
            story.counts(2, 5000, PortEvent::GaveUp).chains()
        };
        assert_eq!(
            (chains(1600).as_str(), chains(1100).as_str()),
            (
                "peer-closed-first? > retries-exhausted?",
                "retries-exhausted?"
            )
        );
    }

    #[test]
    fn a_sample_makes_it_certain_unless_it_shows_another_cause() {
        let chains = |cause| {
            Story::connected()
                .ends(1, 1000, KILLED)
                .is_diagnosed(3000, cause)
                .chains()
        };
        assert_eq!(chains("no-answer"), "peer-died > no-answer");
        assert_eq!(chains("no-receive"), "no-receive");
    }

    #[test]
    fn what_made_the_peer_exit_is_the_root() {
        let mut story = Story::connected();
        story
            .fails(1, 900, Call::RegMr, libc::ENOMEM)
            .ends(1, 1000, Ending::Status(1));
        story.is_diagnosed(3000, "no-answer");
        assert_eq!(story.chains(), "call-failed > peer-died > no-answer");
    }

    #[test]
    fn qps_that_are_connected_to_themselves_are_not_each_others_peers() {
        let mut story = Story::connected();
        story.ends(1, 1000, KILLED).ends(2, 4000, Ending::Status(1));
        assert_eq!(story.chains(), "peer-died? > no-answer?");
        for (_, event) in &mut story.0 {
            match &mut event.what {
                EventKind::QpModified { qpn, change } => {
                    (*qpn, change.sgid, change.dgid) = (7, None, None);
                    change.attributes.insert("dest_qp_num".into(), 7);
                    event.at.time_ns += event.process.as_ref().map_or(0, |it| it.pid.into());
                }
                EventKind::QpDestroyed { qpn, .. } => *qpn = 7,
                _ => {}
            }
        }
        assert_eq!(story.chains(), "(failed-exit)");
    }
}
