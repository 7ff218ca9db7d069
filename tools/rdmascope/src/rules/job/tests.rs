// SPDX-License-Identifier: GPL-2.0

use crate::diagnosis::diagnose;
use crate::diagnosis::scene::*;

/// One rank in one sample. It is alone on its host, and sends round a ring.
struct Member {
    number: u32,
    second: u64,
    process: Process,
    threads: Threads,
    /// The messages that it has had from the rank before it.
    received: u32,
}

impl Member {
    fn waits_in(&mut self, wait: Wait) {
        self.threads.first.wait = wait;
        self.threads.glances = [(wait, 25 * self.second as u32)].into();
    }

    fn runs(&mut self, communicating: u32, computing: u32) {
        self.waits_in(Wait::Cpu);
        self.process.cpu_ms = Some(1000 * self.second);
        self.threads.profile = Some(Profile {
            communicating,
            computing,
        });
    }

    fn moves(&mut self) {
        self.received += 5 * self.second as u32;
    }
}

fn host(size: u32, seconds: u64, it: Member) -> (Sample, DeviceFacts) {
    let gid = |n: u32| Some(std::net::Ipv4Addr::from(0x0a00_0000 + n % size).to_ipv6_mapped());
    let mut scene = Scene::new(it.second * seconds);
    scene.device.ports[0].gids.clear();
    scene.device.cqs.clear();
    scene.device.qps[1].owner = Owner::Process { pid: 5 };
    let (left, right) = (&mut scene.a.qp, &mut scene.b.qp);
    (left.path.source, left.path.destination) = (gid(it.number), gid(it.number + size - 1));
    (right.path.source, right.path.destination) = (gid(it.number), gid(it.number + 1));
    left.responder.messages = Some(it.received);
    scene.a.process = Process {
        threads: Some(it.threads.into()),
        ..it.process
    };
    scene.split()
}

/// A ring of `size` ranks that all wait for a helper thread, but for what `edit` changes.
fn ring_with(size: u32, seconds: u64, filter: OwnerFilter, edit: impl Fn(&mut Member)) -> Outcome {
    let sample = |number, second| {
        let mut member = Member {
            number,
            second,
            process: idle(5, 6).process,
            threads: Threads::default(),
            received: 100,
        };
        (member.process.rank, member.threads.first.tid) = (Some(number), 5);
        member.process.name = "train".into();
        member.waits_in(Wait::Thread);
        edit(&mut member);
        host(size, seconds, member)
    };
    let hosts = (0..size).map(|n| (format!("h{n}"), [0, 1].map(|it| sample(n, it))));
    with_window(hosts, Quirks::NONE, |window| {
        let diagnosis = diagnose(window, &filter).unwrap();
        Outcome(serde_json::to_value(&diagnosis).unwrap(), diagnosis.doubt)
    })
}

fn ring(size: u32, edit: impl Fn(&mut Member)) -> Outcome {
    ring_with(size, 6, OwnerFilter::default(), edit)
}

fn rank_1(edit: fn(&mut Member)) -> impl Fn(&mut Member) {
    move |it| (it.number == 1).then(|| edit(it)).unwrap_or_default()
}

fn chosen() -> OwnerFilter {
    OwnerFilter {
        name: Some("train".into()),
        ..OwnerFilter::default()
    }
}

fn stop(it: &mut Member) {
    it.process.state = ProcessState::Stopped;
}

const TWO_WAIT: &str = "> rank-waits? 5 > rank-waits? 5";

#[test]
fn a_stopped_rank_of_a_thousand_is_one_finding_with_three_consequences() {
    ring(1000, rank_1(stop))
        .is(&[&format!("rank-stopped? 5 {TWO_WAIT} > rank-waits? 5")])
        .says("everyone waits for rank 1 of train (pid 5): it is stopped")
        .says("rank 2 waits for rank 1")
        .says("rank 3 waits for rank 2")
        .says("ranks 0, 4-999 wait for rank 3, directly or through each other");
}

#[test]
fn a_job_that_is_suspended_as_a_whole_has_no_laggard() {
    assert_eq!(ring(3, stop).healthy().0["standing_still"], json!([]));
}

#[test]
fn a_blocked_rank_is_named_with_what_holds_it() {
    let locked = rank_1(|it| {
        it.waits_in(Wait::FileLock);
        it.threads.first.path = Some("/data/lock".into());
        let name = "backup".into();
        it.threads.first.holder = Some(LockHolder { id: 77, name });
    });
    ring(3, &locked)
        .is(&[&format!("rank-blocked? 5 {TWO_WAIT}")])
        .says("waits for /data/lock; backup (pid 77) has the lock");
    // The rank after it has had least.
    let behind = ring(3, |it| {
        locked(it);
        it.received -= u32::from(it.number == 2);
    });
    behind
        .is(&[&format!("rank-blocked 5 {TWO_WAIT}")])
        .says("rank 1 has sent least: 99 messages, against up to 100");
    let moving = ring(3, |it| {
        it.threads.first.wait = Wait::FileLock;
        it.moves();
    });
    moving.healthy();
}

#[test]
fn io_must_last_and_may_be_a_helpers() {
    let on_disk = rank_1(|it| {
        it.threads.blocked = vec![Thread {
            tid: 9,
            wait: Wait::Disk,
            ..Thread::default()
        }]
    });
    ring(3, &on_disk)
        .is(&[&format!("rank-blocked? 5 {TWO_WAIT}")])
        .says("its thread 9 has not woken for 6.0 s");
    let brief = ring_with(3, 1, OwnerFilter::default(), &on_disk);
    let brief = brief.is(&[&format!("!rank-blocked? 5 {TWO_WAIT}")]);
    assert!(brief.1.for_findings.as_secs() > 3);

    let writing = rank_1(|it| {
        it.waits_in(Wait::Disk);
        it.threads.first.switches = it.second;
    });
    ring(3, writing).is(&[&format!("!rank-away? 5 {TWO_WAIT}")]);
    ring(3, |it| it.waits_in(Wait::Disk))
        .is(&["rank-blocked? 5"])
        .says("so are ranks 1-2");
}

#[test]
fn the_odd_one_out_is_a_warning_and_ranks_that_all_compute_are_nothing() {
    let away = [&*format!("!rank-away? 5 {TWO_WAIT}")];
    ring(3, rank_1(|it| it.waits_in(Wait::Pipe)))
        .is(&away)
        .says("rank 1 of train (pid 5): it is waiting on a pipe");
    let among_pollers = |edit| {
        ring(3, move |it| match it.number {
            1 => rank_1(edit)(it),
            _ => it.runs(200, 0),
        })
    };
    among_pollers(|it| it.runs(0, 200))
        .is(&away)
        .says("1 of train (pid 5): it is computing");
    among_pollers(|_| {})
        .is(&away)
        .says("1 of train (pid 5): it is waiting for another thread");

    let computing = ring_with(3, 6, chosen(), |it| it.runs(0, 200));
    assert_eq!(computing.healthy().0["standing_still"], json!([]));
    // The one that waits has finished its share.
    ring_with(3, 6, chosen(), |it| {
        (it.number != 1).then(|| it.runs(0, 200)).unwrap_or(())
    })
    .healthy();
}

#[test]
fn ranks_that_all_wait_are_a_warning_only_if_they_were_chosen() {
    let listed = ring(3, |it| it.runs(200, 0)).healthy();
    assert_eq!(listed.0["standing_still"][0]["cause"], "job-stands-still");
    ring_with(3, 6, chosen(), |it| it.runs(200, 0))
        .is(&[&format!("!job-stands-still? 5 {TWO_WAIT}")])
        .says("ranks 0-2 are polling for messages")
        .says("it waits in turn for rank 2");
    ring_with(3, 6, chosen(), Member::moves).healthy();
}

#[test]
fn a_client_and_its_server_are_no_collective() {
    let pair = |edit: fn(&mut Member)| {
        ring_with(2, 6, chosen(), move |it| {
            it.process.rank = None;
            edit(it);
        })
    };
    pair(|it| it.runs(200, 0)).healthy();
    pair(|it| rank_1(stop)(it)).healthy();
    let owes = pair(|it| {
        rank_1(stop)(it);
        it.received += it.number;
    });
    owes.is(&["!rank-stopped 5 > rank-waits? 5"]);
}

#[test]
fn a_straggler_is_given_with_its_share_of_the_time() {
    let sleeping = |own: u32, others: u32| {
        ring(3, move |it| {
            let asleep = if it.number == 1 { own } else { others };
            it.threads.glances = [(Wait::Sleep, asleep), (Wait::Thread, 100 - asleep)].into();
            it.moves();
        })
    };
    sleeping(90, 20)
        .is(&["!straggler? 5"])
        .says("wait for rank 1 of train (pid 5) for 70% of the time");
    sleeping(90, 60).healthy();
    let computing = ring(3, |it| {
        it.runs(if it.number == 1 { 0 } else { 150 }, 50);
        it.moves();
    });
    computing
        .says("for 75% of the time")
        .says("mostly computing");
}
