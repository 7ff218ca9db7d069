// SPDX-License-Identifier: GPL-2.0

//! Reads mlx5's rings from each owner's memory, at the places that the probe has given.

use std::collections::{BTreeMap, HashMap};
use std::io;

use super::program::bpf;
use crate::drivers::mlx5::ignores_overruns;
use crate::drivers::mlx5::rings::{self, History, Place, Sends};
use crate::model::*;
use crate::sources::clock::ticks;
use crate::sources::proc::memory::{unless_it_blocks, Memory};
use crate::sources::request::{Rings as Wanted, RING_BUDGET};

struct Task {
    qpn: u32,
    is_datagram: bool,
    send: Option<Place>,
    receive: Option<Place>,
    /// Each with its id.
    shared: Option<(u32, Place)>,
    cqs: [Option<(u32, Place)>; 2],
}

#[derive(Default)]
struct Read {
    qps: Vec<(u32, ProbedQp)>,
    cqs: Vec<(u32, ProbedCq)>,
    srqs: Vec<(u32, ProbedRing)>,
    rings: Vec<Ring>,
}

fn place(it: bpf::place) -> Option<Place> {
    let page = procfs::page_size();
    let record = it.record_page / page * page + it.record_dma % page;
    Some(Place {
        address: it.address,
        record,
        entries: it.entries,
        stride: it.stride,
    })
    .filter(Place::is_plausible)
}

fn task(qp: &Qp, it: &bpf::mlx5) -> Option<Task> {
    let queried = qp.queried.as_ref()?;
    Some(Task {
        qpn: qp.id,
        is_datagram: qp.qp_type.is_datagram(),
        send: place(it.send),
        receive: place(it.receive),
        shared: queried.srq.zip(place(it.shared)),
        cqs: [
            queried.send_cq.zip(place(it.send_cq)),
            queried.recv_cq.zip(place(it.receive_cq)),
        ],
    })
}

/// Adds what it can read to `device`, and says why it could not read some owner's rings.
pub fn add_to(device: &mut Device, places: Vec<bpf::mlx5>, wanted: Wanted) -> Option<String> {
    let mut by_owner = BTreeMap::<_, Vec<_>>::new();
    for it in places {
        let qp = device.find::<Qp>(it.head.id);
        if let Some((thread, task)) = qp.and_then(|qp| qp.owner.pid().zip(task(qp, &it))) {
            by_owner
                .entry((thread, ticks(it.owner_start_ns)))
                .or_default()
                .push(task);
        }
    }
    let mut trouble = None;
    for ((thread, start), tasks) in by_owner {
        let cqs = tasks.iter().flat_map(|it| it.cqs).flatten();
        let cqs = cqs.map(|(id, place)| (id, (place, device.find(id).and_then(ignores_overruns))));
        let (cqs, users) = (
            cqs.collect(),
            Vec::from_iter(device.srqs.iter().map(|it| (it.id, it.qp_count))),
        );
        let read = unless_it_blocks(thread, move |goes_on| -> io::Result<Read> {
            let memory = Memory::open(thread, start)?;
            let read_at =
                |address, bytes: &mut [u8]| memory.read(address, bytes).inspect(|()| goes_on());
            Ok(read(&tasks, &cqs, &users, &read_at, wanted))
        });
        match read {
            Some(Ok(read)) => keep(device, read),
            Some(Err(error)) if error.kind() == io::ErrorKind::NotFound => {}
            Some(Err(error)) => {
                trouble = Some(format!(
                    "its owner's memory cannot be read ({error}), which takes CAP_SYS_PTRACE"
                ))
            }
            None => trouble = Some(format!("a read of the memory of pid {thread} blocks")),
        }
    }
    trouble
}

fn keep(device: &mut Device, read: Read) {
    for (id, it) in read.qps {
        device
            .find_mut::<Qp>(id)
            .into_iter()
            .for_each(|qp| qp.probed = Some(it.clone().into()));
    }
    for (id, it) in read.cqs {
        device
            .find_mut::<Cq>(id)
            .into_iter()
            .for_each(|cq| cq.probed = Some(it.clone().into()));
    }
    for (id, it) in read.srqs {
        device
            .find_mut::<Srq>(id)
            .into_iter()
            .for_each(|srq| srq.probed = Some(it.clone().into()));
    }
    device.rings.extend(read.rings);
}

/// `srq_users` has how many QPs each SRQ has, in order of id.
fn read(
    tasks: &[Task],
    cqs: &BTreeMap<u32, (Place, Option<bool>)>,
    srq_users: &[(u32, u64)],
    memory: rings::Memory,
    wanted: Wanted,
) -> Read {
    // What was posted is read first, so that its completion cannot be missed.
    let posted =
        |place: Option<Place>, word| place.and_then(|it| Some((it, it.posted(memory, word)?)));
    let posted = Vec::from_iter(tasks.iter().map(|it| {
        [
            posted(it.send, 1),
            posted(it.receive, 0),
            posted(it.shared.map(|it| it.1), 0),
        ]
    }));
    let histories = cqs
        .iter()
        .filter_map(|(&id, (place, ignores))| Some((id, History::read(place, memory, *ignores)?)));
    let histories = HashMap::<_, _>::from_iter(histories);

    let mut read = Read::default();
    let mut shared = BTreeMap::new();
    let mut room = RING_BUDGET;
    let mut list = |queue, id, qpn, data: &dyn Fn() -> Option<Bytes>| {
        if let Some(data) = (room > 0 && (wanted.has(id) || wanted.has(qpn)))
            .then(data)
            .flatten()
        {
            room = room.saturating_sub(data.len() as u64);
            read.rings.push(Ring { queue, id, data });
        }
    };
    for (task, [sends, receives, to_shared]) in tasks.iter().zip(posted) {
        let [of_sends, of_receives] = task.cqs.map(|cq| histories.get(&cq?.0));
        let (qpn, mut qp) = (task.qpn, ProbedQp::default());
        if let Some((place, posted)) = sends {
            let sends = Sends {
                place,
                memory,
                qpn,
                is_datagram: task.is_datagram,
                posted: posted as u16,
            };
            if let Some((ring, oldest)) = sends.facts(of_sends) {
                (qp.send, qp.oldest) = (Some(ring), oldest);
            }
            qp.failure = of_sends.and_then(|it| sends.failure(it));
            list(RingQueue::Send, qpn, qpn, &|| sends.listing(of_sends));
        }
        qp.failure = qp
            .failure
            .or(of_receives.and_then(|it| it.failed_receive_of(qpn)));
        let taken = of_receives.and_then(|it| it.receives_of(qpn));
        if let Some((place, posted)) = receives {
            let newest = of_receives.and_then(|it| it.newest_receive_of(qpn));
            let taken = newest.map(|index| u32::from(index) + 1).or(taken);
            qp.receive = taken.and_then(|taken| rings::receives(&place, posted, taken));
            list(RingQueue::Receive, qpn, qpn, &|| {
                rings::list_receives(&place, memory, qpn, qp.receive.as_ref())
            });
        }
        if let Some(((id, _), (place, posted))) = task.shared.zip(to_shared) {
            let (_, _, sum, users, named) =
                shared.entry(id).or_insert((place, posted, Some(0), 0, qpn));
            (*sum, *users) = (
                sum.zip(taken)
                    .map(|(sum, more): (u32, u32)| sum.wrapping_add(more)),
                *users + 1,
            );
            *named = if wanted.has(qpn) { qpn } else { *named };
        }
        read.qps.push((qpn, qp));
    }
    for (id, (place, posted, taken, users, qpn)) in shared {
        let is_counted = srq_users.binary_search(&(id, users)).is_ok();
        let ring = taken
            .filter(|_| is_counted)
            .and_then(|taken| rings::receives(&place, posted, taken));
        list(RingQueue::Shared, id, qpn, &|| {
            rings::list_shared(&place, memory, id, ring.as_ref())
        });
        read.srqs.extend(ring.map(|ring| {
            (
                id,
                ProbedRing {
                    capacity: place.entries - 1,
                    ..ring
                },
            )
        }));
    }
    read.cqs
        .extend(histories.into_iter().map(|(id, it)| (id, it.facts)));
    read
}
