// SPDX-License-Identifier: GPL-2.0

//! Jobs that hang or crawl with no error, and the rank that the others wait for.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::time::Duration;

use super::base::*;
use crate::model::{Thread, Wait};
use crate::text::{plural, thousands};
use crate::world::jobs::{Job, Motion, Rank, Stance};
use crate::world::polling::UnpolledReason;

family! {
    "job": examine;

    /// A rank is stopped by a signal or a debugger, or frozen with its cgroup, and none of its
    /// job's connections moves. If completions wait for it, the cause is `owner-stopped`. It is
    /// only a warning if the processes may be a server and its clients.
    RANK_STOPPED = Finding("rank-stopped", "are stopped",
        tags: &[Tag::MayPass, Tag::Fleeting, Tag::OfOwner]);

    /// A thread of a rank waits for a file's lock, a mutex, a disk or the kernel without waking
    /// once, and none of its job's connections moves. A wait for I/O is only a warning until it has
    /// been watched for 3 s, and so is any if the processes may be a server and its clients.
    RANK_BLOCKED = Finding("rank-blocked", "are blocked",
        tags: &[Tag::MayPass, Tag::Fleeting, Tag::OfOwner]);

    /// Ranks wait for others, which may wait in turn. Always a consequence.
    RANK_WAITS = Finding("rank-waits", "wait for another rank", tags: &[Tag::OfOwner]);

    /// None of a job's connections moves, and while most ranks wait for messages, one sleeps,
    /// computes, or waits on a pipe, a socket or a child. If messages wait for it, the cause is
    /// `not-polling`.
    RANK_AWAY = Warning("rank-away", "keep their jobs waiting",
        tags: &[Tag::MayPass, Tag::Fleeting, Tag::OfOwner]);

    /// A job moves, but one rank works or sleeps for half of the time more than any other, while
    /// the others wait for messages.
    STRAGGLER = Warning("straggler", "hold their jobs up",
        tags: &[Tag::MayPass, Tag::Fleeting, Tag::OfOwner]);

    /// None of a job's connections moves, and no rank is seen to compute. Ranks that have called
    /// different collectives look like that, and so do idle ones. It is a warning only for a job
    /// that a filter chose or that `run` started. Otherwise it is listed, and changes no status.
    JOB_STANDS_STILL = Warning("job-stands-still", "stand still",
        tags: &[Tag::MayPass, Tag::Fleeting, Tag::MayBeIdle, Tag::OfOwner]);
}

/// One write of a checkpoint can take this long.
const SLOW_IO: Duration = Duration::from_secs(3);
/// The share of the time by which a straggler's work exceeds every other rank's.
const STRAGGLER_LEAD: f64 = 0.5;
/// The ranks that are further than this from the root of the waits are named together.
const MOST_LEVELS: usize = 3;

fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    let Part::Samples = part else { return };
    let troubled = LazyCell::new(|| cx.owners_with_findings());
    let has_finding = |rank: &Rank<'a>| {
        let owner = Subject::from(rank.entity()).owner_key();
        owner.is_some_and(|it| troubled.contains(&it))
    };
    for job in &cx.jobs.all {
        let is_held = |&at: &usize| job.ranks[at].stance.is_held();
        if !job.laggards.iter().any(is_held) && job.ranks.iter().any(has_finding) {
            // That explains why it does not get on.
        } else if !job.laggards.is_empty() {
            blame_laggards(cx, job);
        } else if job.is_collective && job.motion == Motion::Still {
            stands_still(cx, job);
        } else if job.is_collective {
            cx.observe(straggler(job));
        }
    }
}

/// Ranks that are held alike are one finding.
fn blame_laggards<'a>(cx: &Inquiry<'a>, job: &Job<'a>) {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for &at in &job.laggards {
        let rank = &job.ranks[at];
        // The owners' own rules have said as much of a client or a server.
        if job.is_collective || !cx.owners.is_awaited(rank.device, rank.owner) {
            alike.entry(doing(rank.stance)).or_default().push(at);
        }
    }
    for laggards in alike.values() {
        let (first, others) = (&job.ranks[laggards[0]], Ranks::of(job, &laggards[1..]));
        let others = (!others.0.is_empty())
            .then(|| format!("so {} {}", others.agree("is", "are"), others.names()));
        let mut root = laggard(cx, job, laggards[0]).with(others.map(|it| say!("{it}")));
        (root.blocks_owner, root.is_warning) = (
            first.stance.is_held(),
            root.is_warning || !job.is_collective,
        );
        cx.observe(root.clone());
        for waiting in waits(cx, job, laggards) {
            cx.observe(waiting.because(root.clone()));
        }
    }
}

fn laggard<'a>(cx: &Inquiry<'a>, job: &Job<'a>, at: usize) -> Observation<'a> {
    let rank = &job.ranks[at];
    let (subject, state, pid) = (rank.entity(), doing(rank.stance), rank.process.pid);
    let left = rank.unattended.filter(|it| it.1 != UnpolledReason::Unclear);
    let of_its_cq = left.and_then(|it| cx.ask(Question::Unattended(it.0)));
    let sentence = match job.ranks.iter().any(|it| it.stance.may_wait()) {
        true => say!("everyone waits for {subject}: it is {state}"),
        false => say!("{subject} is {state}"),
    };
    let own = |cause| {
        Observation::stating(cause, subject, sentence.clone())
            .only_likely_if(left.is_none() && job.least_advanced() != Some(at))
    };
    let seen = match (rank.stance, of_its_cq) {
        (Stance::Blocked(thread), _) => own(&RANK_BLOCKED)
            .warning(rank.stance.waits_for_io() && rank.device.interval() < SLOW_IO)
            .with(blockage(job, rank, thread))
            .remedy(unblock(pid, thread)),
        (Stance::Halted(_), Some(seen)) => seen,
        (Stance::Halted(run_state), None) => own(&RANK_STOPPED).remedy(resume(pid, run_state)),
        (_, Some(seen)) => seen.with(say!("it is {state}")),
        (_, None) => own(&RANK_AWAY).only_likely_if(true).remedy(format!(
            "see where it is, as with `gdb -p {pid}` or `py-spy dump -p {pid}`; a longer \
             --interval tells a long step from a hang"
        )),
    };
    seen.with(stillness(job)).with(
        job.least_advanced()
            .filter(|&it| it == at)
            .map(|_| least_sent(job, at)),
    )
}

fn stillness<'a>(job: &Job<'a>) -> Sentence<'a> {
    let (ranks, time) = (job.ranks.len(), seconds(job.ranks[0].device.interval()));
    let ranks = format!(
        "{} rank{}",
        thousands(ranks),
        if ranks == 1 { "" } else { "s" }
    );
    match job.motion {
        Motion::Still => say!("its job has {ranks} in view, and has sent nothing for {time}"),
        _ => say!("its job has {ranks} in view, and not all their connections can be watched"),
    }
}

fn least_sent<'a>(job: &Job<'a>, at: usize) -> Sentence<'a> {
    let sent = |rank: &Rank| rank.sent.unwrap_or(0);
    let (name, own) = (Ranks::of(job, &[at]).names(), sent(&job.ranks[at]));
    let most = job.ranks.iter().map(sent).max().unwrap_or(own);
    let own = plural(own, "message");
    say!("{name} has sent least: {own}, against up to {most}")
}

fn blockage<'a>(job: &Job<'a>, rank: &Rank<'a>, thread: &'a Thread) -> Sentence<'a> {
    let mut text = match thread.tid == rank.process.pid {
        true => "its first thread".into(),
        false => format!("its thread {}", thread.tid),
    };
    text += &format!(" has not woken for {}", seconds(rank.device.interval()));
    text.extend(thread.path.iter().map(|it| format!(", and waits for {it}")));
    text.extend(thread.function.iter().map(|it| format!(", in {it}")));
    text.extend(thread.holder.iter().map(|holder| {
        let is_holder = |it: &&Rank| {
            it.process.pid == holder.id && std::ptr::eq(it.device.snapshot, rank.device.snapshot)
        };
        let (name, id) = (&holder.name, holder.id);
        match (thread.wait, job.ranks.iter().find(is_holder)) {
            (Wait::Mutex, _) => format!("; its thread {id} ({name}) has the mutex"),
            (_, Some(rank)) => format!("; {} has the lock", rank.entity()),
            (_, None) => format!("; {name} (pid {id}) has the lock"),
        }
    }));
    say!("{text}")
}

fn unblock(pid: u32, thread: &Thread) -> String {
    match (thread.wait, &thread.holder) {
        (Wait::FileLock, Some(_)) => "see why the holder keeps the lock, or end it".into(),
        (Wait::FileLock, None) => {
            "find the holder with `lslocks`; on a shared file system it may be on another host"
                .into()
        }
        (Wait::Mutex, _) => {
            format!("see why the mutex is kept, with `gdb -p {pid} -ex 'thread apply all bt'`")
        }
        _ => format!(
            "see what serves it, in `dmesg` and /proc/{pid}/task/{}/stack",
            thread.tid
        ),
    }
}

/// Who waits for whom, outwards from the `roots`.
fn waits<'a>(cx: &Inquiry<'a>, job: &Job<'a>, roots: &[usize]) -> Vec<Observation<'a>> {
    let (mut levels, mut unreached) = job.by_distance_from(roots);
    let is_cut = levels.len() > MOST_LEVELS;
    if is_cut {
        let mut far = levels.split_off(MOST_LEVELS - 1).concat();
        far.sort_unstable();
        levels.push(far);
    }
    let last = levels.len().saturating_sub(1);
    unreached.retain(|_| job.is_collective);
    let first = Ranks::of(job, roots).names();
    let (mut awaited, mut all) = (first.clone(), Vec::new());
    for (depth, mut level) in levels.into_iter().enumerate() {
        level.retain(|it| job.laggards.binary_search(it).is_err());
        let level = Ranks::of(job, &level);
        let how = if is_cut && depth == last {
            ", directly or through each other"
        } else {
            ""
        };
        all.extend(wait(cx, &level, format!("{awaited}{how}")));
        awaited = if level.0.is_empty() {
            awaited
        } else {
            level.names()
        };
    }
    unreached.retain(|it| job.laggards.binary_search(it).is_err());
    let unseen = format!("{first}, by connections that are not in view");
    all.extend(wait(cx, &Ranks::of(job, &unreached), unseen));
    all
}

fn wait<'a>(cx: &Inquiry<'a>, ranks: &Ranks<'_, 'a>, awaited: String) -> Option<Observation<'a>> {
    // One of them stands for all, and a filter keeps a finding for its subjects.
    let mut subjects = ranks.0.iter().map(|it| it.entity());
    let subject = subjects.find(|it| cx.is_chosen(it));
    let subject = subject.or(ranks.0.first().map(|it| it.entity()))?;
    let (verb, stances) = (ranks.agree("waits", "wait"), ranks.stances());
    let sentence = format!("{} {verb} for {awaited}", ranks.names());
    let seen = Observation::stating(&RANK_WAITS, subject, sentence);
    Some(seen.only_likely_if(true).with(say!("{stances}")))
}

fn stands_still<'a>(cx: &Inquiry<'a>, job: &Job<'a>) {
    let is_at_work = |it: &Rank| {
        it.stance.is_held() || matches!(it.stance, Stance::Away(Wait::Cpu | Wait::Disk))
    };
    if job.ranks.iter().any(is_at_work) {
        return;
    }
    let behind = job.least_advanced();
    let (at, all) = (behind.unwrap_or(0), Ranks(job.ranks.iter().collect()));
    let (subject, stances) = (job.ranks[at].entity(), all.stances());
    let waits = waits(cx, job, &[at]);
    let awaited = job.ranks.iter().filter(|it| it.listeners.contains(&at));
    let awaited = Some(Ranks(awaited.collect())).filter(|it| !it.0.is_empty());
    let root = Observation::stating(
        &JOB_STANDS_STILL,
        subject,
        say!("the job of {subject} stands still"),
    )
    .only_likely_if(true)
    .with(stillness(job))
    .with(say!("{stances}"))
    .with(behind.map(|at| least_sent(job, at)))
    .with(
        awaited
            .map(|it| it.names())
            .map(|it| say!("it waits in turn for {it}")),
    )
    .remedy(
        "if it should be at work, compare its ranks' stacks: they may have called different \
             collectives, or wait for a rank on another host",
    );
    cx.observe(root.clone());
    waits
        .into_iter()
        .for_each(|it| cx.observe(it.because(root.clone())));
}

fn straggler<'a>(job: &Job<'a>) -> Option<Observation<'a>> {
    let times = job.ranks.iter().map(|rank| Some((rank.time_away()?, rank)));
    let mut times: Vec<_> = times.collect::<Option<_>>()?;
    times.sort_by(|a, b| a.0 .0.total_cmp(&b.0 .0));
    let (((own, wait), rank), ((next, _), _)) = (times.pop()?, times.pop()?);
    let percent = |share: f64| (share * 100.0).round();
    let (subject, state, pid) = (rank.entity(), waiting_for(wait), rank.process.pid);
    let (lead, time) = (percent(own - next), seconds(rank.device.interval()));
    let sentence = say!("the other ranks wait for {subject} for {lead}% of the time");
    let (own, next) = (percent(own), percent(next));
    (lead >= percent(STRAGGLER_LEAD)).then(|| {
        Observation::stating(&STRAGGLER, subject, sentence)
            .only_likely_if(true)
            .with(say!(
                "it did not wait for messages in {own}% of {time}, and was then mostly {state}"
            ))
            .with(say!(
                "no other rank did anything but wait in more than {next}%"
            ))
            .remedy(format!(
                "see what takes it longer, as with `perf top -p {pid}`: its share of the work, its \
                 input, or its CPU"
            ))
    })
}

#[cfg(test)]
mod tests;
