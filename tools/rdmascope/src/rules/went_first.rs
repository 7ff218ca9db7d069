// SPDX-License-Identifier: GPL-2.0

//! Which process of a recorded job went first, if others then failed or were ended.

use std::collections::HashMap;
use std::rc::Rc;

use super::base::*;
use crate::model::*;
use crate::text::span;
use crate::world::routes::Routes;
use crate::world::timeline::{Connection, Occurrence, OwnerLife, Site, Termination};

family! {
    "went-first": examine;

    /// A process was killed, crashed or exited with an error. Then a QP that was connected to one
    /// of its own failed, or that QP's owner did, or the job's other processes were ended. It is
    /// certain if the QP itself was seen to get no answer, and otherwise likely.
    PEER_DIED = Recorded("peer-died", "died while others were connected to them");

    /// A process closed or destroyed a QP, or exited with 0, and then the QP at the other end ran
    /// out of retries.
    PEER_CLOSED_FIRST = Recorded("peer-closed-first", "closed a connection that was still in use");

    /// A process aborted or exited with an error after its connections had stood still, and the
    /// rest of its job then ended. Collective libraries do that when a timeout runs out, so the
    /// fault is probably in the process that it waited for.
    GAVE_UP_WAITING = Recorded("gave-up-waiting", "gave up after their connections had stood still");

    /// A process was told to end after another of its job had died, as launchers do. Always a
    /// consequence.
    ENDED_WITH_JOB = Recorded("ended-with-job", "were ended with their job");
}

/// A process that is ended later than this after its peer's death was ended for another reason.
const AFTERMATH_NS: u64 = 60_000_000_000;
/// Of the children that a launcher lost at one time, this many are looked at.
const MOST_SIBLINGS: usize = 16;

fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    let Part::Connections(all) = part else { return };
    let routes = Routes::new(all);
    let pairs = all
        .iter()
        .filter_map(|it| Some((it, routes.nearest_opposite(it)?)));
    let pairs = Vec::from_iter(pairs.filter(|(it, peer)| !Rc::ptr_eq(&it.life, &peer.life)));
    if !cx.owners_with_findings().is_empty() {
        for &(survivor, peer) in &pairs {
            after_teardown(cx, survivor, peer);
        }
        // What is left harmed nobody who lived on.
        let harmless = all.iter().filter_map(|it| refused_in_teardown(cx, it, it));
        harmless.for_each(|it| cx.withdraw(it.0));
    }
    for (survivor, peer) in pairs {
        cx.observe(after_peer(cx, survivor, peer));
    }

    let mut children = HashMap::<_, Vec<_>>::new();
    for exit in &cx.timeline.bad_exits {
        let parent = exit.life.parent().map(|pid| (&exit.site.host, pid));
        parent.inspect(|&parent| children.entry(parent).or_default().push(exit));
    }
    for survivor in &cx.timeline.bad_exits {
        let sender = survivor.life.termination().and_then(|it| it.sender?);
        if let Some(lost) = sender.and_then(|it| children.get(&(&survivor.site.host, it.pid))) {
            cx.observe(after_sibling(cx, survivor, lost));
        }
    }
}

/// Whether `later` is of the same order to end the whole job as the signal that `first` died of.
fn is_one_cancellation(first: &OwnerLife, later: Termination, is_one_host: bool) -> bool {
    let Some(first) = first.termination() else {
        return false;
    };
    let is_same = first.signal == later.signal;
    match (first.sender, later.sender) {
        (Some(Some(_)), Some(Some(_))) if !is_one_host => is_same,
        (Some(one), Some(other)) => {
            is_same && (one == other || (first.is_from_parent && later.is_from_parent))
        }
        // What ignores the first signal is killed.
        _ => is_same || i32::from(later.signal) == libc::SIGKILL,
    }
}

/// What became of `survivor` or its owner, if that followed from the end of `peer`.
fn after_peer<'a>(
    cx: &Inquiry<'a>,
    survivor: &Connection,
    peer: &Connection,
) -> Option<Observation<'a>> {
    // Most connections end well, and then nothing is put in words.
    let first = |at| First::of(peer, survivor, at);
    let (went, ending) = peer.end.filter(|it| it.0 < survivor.until())?;
    // A program that fails often tears down first.
    let soon = |&(at, _): &(u64, Ending)| at.abs_diff(went) < PROMPT_NS && at < survivor.until();
    let ending = ending.or(peer.life.bad_end().filter(soon).map(|it| it.1));
    let told = survivor.life.termination();
    let sign = cx.failure_sign(survivor, went);
    if let Some(sign) = sign.filter(|sign| told.is_none_or(|it| sign.at < it.at)) {
        return failed_after(cx, survivor, &sign, first(went), ending, peer.qpn);
    }
    let (told, (died, _)) = (told?, peer.life.bad_end()?);
    let is_one_host = survivor.site.host == peer.site.host;
    let is_in_turn = (died..=survivor.until()).contains(&told.at) && told.at - died < AFTERMATH_NS;
    (is_in_turn && soon(&(died, ending?)) && !is_one_cancellation(&peer.life, told, is_one_host))
        .then(|| ended_after(cx, &survivor.site, &survivor.life, first(went)))?
}

/// When `life` was told to end, if it then did so promptly, and otherwise when it exited.
fn began_to_end(life: &OwnerLife) -> Option<u64> {
    let (exit, _) = life.end.get()?;
    let told = life.termination().map(|it| it.at);
    Some(told.filter(|at| exit - at < PROMPT_NS).unwrap_or(exit))
}

/// The finding about `it`, and when it failed, if `refuser` refused a request while its owner was
/// ending. The kernel frees a process's newest objects first, so a QP can outlive its MRs.
fn refused_in_teardown<'a>(
    cx: &Inquiry<'a>,
    it: &Connection,
    refuser: &Connection,
) -> Option<(KnownFinding<'a>, u64)> {
    let began = began_to_end(&refuser.life)?;
    let known = cx.finding_about(it.named())?;
    let at = known.root.refused_ns?.get();
    let subject = match known.root.refused_by_peer {
        true if std::ptr::eq(it, refuser) => return None,
        true => it,
        false => refuser,
    };
    let is_its_refusal = known.root.subject.key() == Subject::from(subject.named()).key();
    (is_its_refusal && at >= began).then_some((known, at))
}

/// Traces the failure of `survivor` to the end of `peer`, if that refused it on the way out.
fn after_teardown(cx: &Inquiry, survivor: &Connection, peer: &Connection) -> Option<()> {
    let (own, at) = refused_in_teardown(cx, survivor, peer)?;
    if began_to_end(&survivor.life).is_some_and(|it| it <= at) {
        cx.withdraw(own);
        return None;
    }
    let (began, (_, ending)) = (began_to_end(&peer.life)?, peer.life.end.get()?);
    let of_peer = refused_in_teardown(cx, peer, peer).map(|it| it.0);
    for known in of_peer.into_iter().chain([own]) {
        let kind = SignKind::Diagnosed(Box::new(known));
        let (sign, first) = (FailureSign { kind, at }, First::of(peer, survivor, began));
        cx.observe(failed_after(
            cx,
            survivor,
            &sign,
            first,
            Some(ending),
            peer.qpn,
        ));
    }
    Some(())
}

/// The end of `survivor`, if the launcher that ordered it had just `lost` a child.
fn after_sibling<'a>(
    cx: &Inquiry<'a>,
    survivor: &Occurrence,
    lost: &[&Occurrence],
) -> Option<Observation<'a>> {
    let told = survivor.life.termination()?;
    let recent = &lost[lost.partition_point(|it| it.at < told.at.saturating_sub(PROMPT_NS))..];
    let mut before = recent
        .iter()
        .take(MOST_SIBLINGS)
        .take_while(|it| it.at < told.at);
    let victim = before.find(|it| !is_one_cancellation(&it.life, told, true))?;
    let link = say!("its launcher then ended other processes that used RDMA");
    let first = First {
        site: &victim.site,
        life: &victim.life,
        at: victim.at,
        link,
    };
    ended_after(cx, &survivor.site, &survivor.life, first)
}

/// The process that went first.
struct First<'t, 'a> {
    site: &'t Site,
    life: &'t OwnerLife,
    at: u64,
    /// What ties it to the process that suffered.
    link: Sentence<'a>,
}

/// How `life` ended, if that is how a program gives up after a long wait.
fn gave_up<'a>(site: &Site, life: &OwnerLife) -> Option<Observation<'a>> {
    let ((at, ending), still) = (life.own_failure()?, span(life.still_ns()?));
    let predicate = say!("{ending} after its connections had stood still for {still} or more");
    let is_deliberate =
        matches!(ending, Ending::Status(_)) || ending == Ending::Signal(libc::SIGABRT as u8);
    is_deliberate.then(|| {
        Observation::new(&GAVE_UP_WAITING, site.owner(life), predicate)
            .at(at)
            .only_likely_if(true)
            .remedy(
                "if its log tells of a timeout, look for the process that it waited for, which \
                 did not give up; `rdmascope why` while the job stands still may show it",
            )
    })
}

impl<'t, 'a> First<'t, 'a> {
    /// The owner of `it`, which went at `at`.
    fn of(it: &'t Connection, survivor: &Connection, at: u64) -> Self {
        let (own, other) = (it.named().text, survivor.named().text);
        let whose = survivor.life.describe();
        Self {
            site: &it.site,
            life: &it.life,
            at,
            link: say!("its {own} was connected to {other} of {whose}"),
        }
    }

    /// Says that it went as `predicate` tells, unless it only gave up waiting.
    fn observation(
        self,
        cx: &Inquiry<'a>,
        ending: Option<Ending>,
        predicate: Sentence<'a>,
    ) -> Observation<'a> {
        let sender = self
            .life
            .termination()
            .and_then(|it| Some((signal_name(it.signal), it.sender?)));
        let (cause, remedy) = match ending {
            None | Some(Ending::SUCCESS) => (
                &PEER_CLOSED_FIRST,
                "have both ends finish before either closes, as with a last message or a barrier",
            ),
            Some(Ending::Signal(9)) => (
                &PEER_DIED,
                "find out what killed it: the OOM killer (dmesg), a scheduler's limit, or a person",
            ),
            Some(_) => (
                &PEER_DIED,
                "read its log: what happened to the others only follows from that",
            ),
        };
        let subject = self.site.owner(self.life);
        // What made it go is the thing to put right.
        let reason = cx
            .finding_about_owner(subject.clone())
            .filter(|it| it.at <= self.at);
        let died = || {
            Observation::new(cause, subject, predicate)
                .at(self.at)
                .remedy(remedy)
        };
        let gave_up = gave_up(self.site, self.life).filter(|_| *cause == PEER_DIED);
        gave_up
            .unwrap_or_else(died)
            .with(self.link)
            .with(sender.map(|(signal, sender)| match sender.cloned() {
                Some(Sender { pid, name }) => say!("{name} (pid {pid}) had sent it {signal}"),
                None => say!("the kernel had sent it {signal}"),
            }))
            .because(reason.map(|it| it.root))
    }
}

/// The failure of `survivor` that `sign` shows, if it followed from the end of QP `qpn` of `first`.
fn failed_after<'a>(
    cx: &Inquiry<'a>,
    survivor: &Connection,
    sign: &FailureSign<'_, 'a>,
    first: First<'_, 'a>,
    ending: Option<Ending>,
    qpn: u32,
) -> Option<Observation<'a>> {
    let has_died = ending.is_some_and(|it| it != Ending::SUCCESS);
    let was_killed = matches!(ending, Some(Ending::Signal(_)));
    let (tags, was_diagnosed) = match &sign.kind {
        _ if sign.at < cx.timeline.since_ns => return None,
        SignKind::Diagnosed(known) => (known.tags.as_slice(), true),
        SignKind::GaveUp(_) => (&[Tag::GaveUp][..], false),
        SignKind::InError if has_died => (&[][..], false),
        // Two that exit with an error may each have the same reason, which is not RDMA's.
        SignKind::Exited(_) if was_killed => (&[][..], false),
        _ => return None,
    };
    let gap = span(sign.at.saturating_sub(first.at));
    let how = ending.map_or(format!("closed QP {qpn}"), |it| it.to_string());
    let predicate = if tags.contains(&Tag::GaveUp) {
        say!("{how} at most {gap} before its peer's retries ran out")
    } else if was_diagnosed && !tags.contains(&Tag::InError) {
        say!("{how} {gap} before its peer was found waiting for it")
    } else {
        say!("{how} at most {gap} before its peer failed")
    };
    // Without GIDs, QPs of other subnets may have the same numbers.
    let is_sure_pair = survivor.dgid.is_some() || survivor.site.host == first.site.host;
    let root = first
        .observation(cx, ending, predicate)
        .only_likely_if(!was_diagnosed || !is_sure_pair);
    let also_gave_up = matches!(sign.kind, SignKind::Exited(_)) && *root.cause == GAVE_UP_WAITING;
    let later = gave_up(&survivor.site, &survivor.life).filter(|_| also_gave_up);
    Some(
        later
            .or_else(|| cx.observation_of(survivor, sign))?
            .because(root),
    )
}

/// Says that `life` was told to end because `first` had died, unless another cause is known.
fn ended_after<'a>(
    cx: &Inquiry<'a>,
    site: &Site,
    life: &OwnerLife,
    first: First<'_, 'a>,
) -> Option<Observation<'a>> {
    let (told, (died, ending), subject) =
        (life.termination()?, first.life.bad_end()?, site.owner(life));
    if told.at < cx.timeline.since_ns || cx.finding_about_owner(subject.clone()).is_some() {
        return None;
    }
    let (gap, signal) = (span(told.at.saturating_sub(died)), signal_name(told.signal));
    let by = told
        .sender
        .flatten()
        .map(|it| format!(" by {} (pid {})", it.name, it.pid));
    let predicate = say!("{ending} {gap} before the rest of its job was ended");
    let root = first
        .observation(cx, Some(ending), predicate)
        .only_likely_if(true);
    let predicate = format!("was sent {signal}{}", by.unwrap_or_default());
    Some(
        Observation::new(&ENDED_WITH_JOB, subject, predicate)
            .at(told.at)
            .because(root),
    )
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

    /// QP 2 failed over a request that was refused at that time.
    fn refusal(story: &mut Story, ms: u64, by_peer: bool) -> String {
        let refused = story.is_said(3000, "qp-error", |it| {
            (it.refused_ns, it.refused_by_peer) = ((ms * MS).try_into().ok(), by_peer)
        });
        refused.chains()
    }

    #[test]
    fn a_refusal_follows_from_the_peers_end_only_if_that_had_begun() {
        let chains = |ms, ending| refusal(Story::connected().ends(1, 1000, ending), ms, true);
        assert_eq!(chains(1001, KILLED), "peer-died > qp-error");
        assert_eq!(chains(1001, FAILED), "peer-died > qp-error");
        assert_eq!(
            chains(1001, Ending::SUCCESS),
            "peer-closed-first > qp-error"
        );
        assert_eq!(chains(999, KILLED), "qp-error");
    }

    #[test]
    fn a_bad_request_is_not_put_down_to_the_death_of_its_sender() {
        let chains =
            |dies, by_peer| refusal(Story::connected().ends(dies, 1000, KILLED), 1001, by_peer);
        assert_eq!(chains(1, false), "qp-error");
        assert_eq!(chains(2, true), "qp-error");
    }

    #[test]
    fn a_refusal_in_a_teardown_is_nothing_unless_it_hurts_one_that_lives_on() {
        for by_peer in [false, true] {
            let mut story = Story::connected();
            story.ends(1, 1000, KILLED).ends(2, 1000, KILLED);
            assert_eq!(refusal(&mut story, 1001, by_peer), "");
        }
        let alone = |ms| refusal(Story::connected().ends(2, 1000, KILLED), ms, false);
        assert_eq!((alone(999), alone(1001)), ("qp-error".into(), "".into()));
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

    const TERMINATED: Ending = Ending::Signal(15);
    const ABORTED: Ending = Ending::Signal(6);
    const LAUNCHER: Option<u32> = Some(100);

    #[test]
    fn the_rank_that_died_before_its_launcher_ended_the_others_is_named() {
        for ending in [CRASHED, FAILED, KILLED] {
            let mut story = Story::connected();
            story
                .ends(1, 1000, ending)
                .is_ended(2, 1501, TERMINATED, 15, LAUNCHER);
            assert_eq!(story.chains(), "peer-died? > ended-with-job");
            let summary = story.since(0).findings[0].root.summary();
            assert_eq!(
                summary,
                format!("p1 (pid 1) on a {ending} 500ms before the rest of its job was ended")
            );
        }
    }

    /// Processes 1 and 3 have QPs on one host, and no connection that is known.
    fn siblings() -> Story {
        let mut story = Story::default();
        for qpn in [1, 3] {
            story.add(
                qpn,
                10,
                EventKind::QpCreated {
                    qpn,
                    qp_type: QpType::Ud,
                },
            );
        }
        story
    }

    #[test]
    fn a_job_is_cancelled_if_one_signal_came_from_one_place() {
        let chains = |first: (Ending, u8, Option<u32>), (ending, signal, sender)| {
            let mut story = siblings();
            story.is_ended(1, 1000, first.0, first.1, first.2);
            story.is_ended(3, 1500, ending, signal, sender).chains()
        };
        let (told, died) = ((TERMINATED, 15, LAUNCHER), "peer-died? > ended-with-job");
        assert_eq!(chains(told, told), "");
        assert_eq!(chains((FAILED, 15, LAUNCHER), (KILLED, 15, LAUNCHER)), "");
        assert_eq!(chains((TERMINATED, 15, Some(7)), told), died);
        assert_eq!(chains((KILLED, 9, LAUNCHER), told), died);
        assert_eq!(chains((KILLED, 9, None), (KILLED, 9, LAUNCHER)), died);
        assert_eq!(
            chains((KILLED, 9, None), (KILLED, 9, Some(7))),
            "",
            "a stranger ended it"
        );

        let mut apart = Story::connected();
        apart
            .is_ended(1, 1000, FAILED, 15, Some(7))
            .is_ended(2, 1500, FAILED, 15, Some(8));
        assert_eq!(apart.chains(), "", "each host's scheduler sent it");
    }

    #[test]
    fn a_crash_that_ends_nothing_else_is_a_warning() {
        assert_eq!(siblings().ends(1, 1000, CRASHED).chains(), "(failed-exit)");
        let mut later = Story::connected();
        later
            .ends(1, 1000, CRASHED)
            .is_ended(2, 100_000, TERMINATED, 15, LAUNCHER);
        assert_eq!(later.chains(), "(failed-exit)");
    }

    #[test]
    fn a_process_is_named_once_whichever_of_its_devices_an_event_has() {
        let mut story = Story::connected();
        story.add(
            1,
            5,
            EventKind::QpCreated {
                qpn: 9,
                qp_type: QpType::Ud,
            },
        );
        story.0.last_mut().unwrap().1.device = Some("other".into());
        story.0.sort_by_key(|it| it.1.at.time_ns);
        assert_eq!(story.ends(1, 1000, CRASHED).chains(), "(failed-exit)");
    }

    #[test]
    fn a_rank_that_aborts_after_standing_still_is_not_blamed() {
        let chains = |ending, still_ns| {
            let mut story = Story::connected();
            story.ends_with(
                1,
                9000,
                ending,
                ExitFacts {
                    still_ns,
                    ..ExitFacts::default()
                },
            );
            story.is_ended(2, 9500, TERMINATED, 15, LAUNCHER).chains()
        };
        assert_eq!(
            chains(ABORTED, Some(4000 * MS)),
            "gave-up-waiting? > ended-with-job"
        );
        assert_eq!(chains(ABORTED, None), "peer-died? > ended-with-job");
        assert_eq!(
            chains(CRASHED, Some(4000 * MS)),
            "peer-died? > ended-with-job"
        );
    }

    #[test]
    fn two_that_exit_with_an_error_did_not_suffer_from_each_other() {
        let chains = Story::connected()
            .ends(1, 1000, FAILED)
            .ends(2, 1200, FAILED)
            .chains();
        assert_eq!(chains, "(failed-exit); (failed-exit)");
    }

    #[test]
    fn without_gids_peers_are_paired_by_their_lids_or_not_across_devices() {
        // Each QP has the number 7, and names 7 as its peer.
        let chains = |lids: fn(u32) -> (Option<u32>, u32)| {
            let mut story = Story::connected();
            story.ends(1, 1000, KILLED).ends(2, 4000, FAILED);
            for (_, event) in &mut story.0 {
                match &mut event.what {
                    EventKind::QpModified { qpn, change } => {
                        let (slid, dlid) = lids(*qpn);
                        (*qpn, change.sgid, change.dgid, change.slid) = (7, None, None, slid);
                        change
                            .attributes
                            .extend([("dest_qp_num".into(), 7), ("dlid".into(), dlid.into())]);
                    }
                    EventKind::QpDestroyed { qpn, .. } => *qpn = 7,
                    _ => {}
                }
            }
            story.chains()
        };
        assert_eq!(
            chains(|own| (Some(own), 3 - own)),
            "peer-died? > no-answer?"
        );
        assert_eq!(chains(|own| (Some(own), own)), "");
        assert_eq!(chains(|own| (None, 3 - own)), "");
    }
}
