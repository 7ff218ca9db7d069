// SPDX-License-Identifier: GPL-2.0

//! From the probe's records of rxe and siw to what the model keeps of them.

use std::collections::BTreeMap;

use super::program::bpf;
use crate::drivers::copied::{is_own_failure, Copied};
use crate::model::*;
use crate::ring::{Geometry, Header};
use crate::slot::{Format, Work};
use crate::wire::Queue;

fn copied(ring: &bpf::ring, runs: BTreeMap<u32, Vec<u8>>) -> Option<Copied> {
    let (queue, is_siw) = (Queue(ring.queue as u8), ring.is_siw != 0);
    let work = match queue {
        Queue::SEND if ring.is_datagram != 0 => Work::Datagram,
        Queue::SEND => Work::Connected,
        _ => Work::Receive,
    };
    let header = |it: bpf::indexes| Header {
        index_mask: it.index_mask,
        log2_slot_bytes: it.log2_stride,
        producer: it.producer,
        consumer: it.consumer,
        private_index: it.private_index,
    };
    Some(Copied {
        geometry: Geometry {
            queue,
            index_mask: ring.slots.checked_sub(1)?,
            log2_slot_bytes: ring.stride.checked_ilog2()?,
            ring_bytes: ring.bytes,
            format: Some(Format {
                work,
                max_sge: ring.max_sge,
                kernel: ring.is_kernel != 0,
            }),
        },
        is_siw,
        stride: ring.stride as usize,
        headers: [ring.before, if is_siw { ring.before } else { ring.after }].map(header),
        runs,
    })
}

fn probed(device: &mut Device, qpn: u32) -> Option<&mut ProbedQp> {
    Some(device.find_mut::<Qp>(qpn)?.probed.get_or_insert_default())
}

/// What is kept of a ring, once its slots have been parsed.
pub enum Parsed {
    Send(ProbedRing, Option<ProbedWork>, Option<FailedWork>),
    Receive(ProbedRing),
    Shared(ProbedRing),
    Completion(ProbedCq),
}

/// The facts of a ring, and its listing if that `is_wanted` and all slots are there.
pub fn parse(
    ring: &bpf::ring,
    runs: BTreeMap<u32, Vec<u8>>,
    is_wanted: bool,
) -> Option<(Parsed, Option<Ring>)> {
    let it = copied(ring, runs)?;
    let (parsed, queue) = match Queue(ring.queue as u8) {
        Queue::SEND => (
            Parsed::Send(it.facts(), it.oldest(), it.failure()),
            RingQueue::Send,
        ),
        Queue::RECV => (Parsed::Receive(it.facts()), RingQueue::Receive),
        Queue::SRQ => (Parsed::Shared(it.facts()), RingQueue::Shared),
        _ => return Some((Parsed::Completion(cq(ring, &it)), None)),
    };
    let data = (is_wanted && ring.is_whole != 0)
        .then(|| it.listing(ring.head.id))
        .flatten();
    Some((
        parsed,
        data.map(|data| Ring {
            queue,
            id: ring.head.id,
            data,
        }),
    ))
}

fn cq(ring: &bpf::ring, it: &Copied) -> ProbedCq {
    let (receives, receiving_qpn) = it.receives();
    let armed = match ring.notify {
        notify if notify & 2 != 0 => Armed::Next,
        notify if notify & 1 != 0 => Armed::Solicited,
        _ => Armed::No,
    };
    // Who waits on the channel cannot be told from what merely watches it.
    let channel = Channel {
        has_events: ring.has_events != 0,
        has_sleeper: false,
        is_watched: ring.has_waiters != 0,
    };
    ProbedCq {
        ring: ProbedRing {
            bad_slots: Vec::new(),
            ..it.facts()
        },
        receives,
        receiving_qpn,
        armed: (!it.is_siw).then_some(armed),
        channel: (ring.has_channel != 0).then_some(channel),
    }
}

pub fn add_ring(device: &mut Device, id: u32, parsed: Parsed) -> Option<()> {
    match parsed {
        Parsed::Send(ring, oldest, failure) => {
            let qp = probed(device, id)?;
            (qp.send, qp.oldest, qp.failure) = (Some(ring), oldest, failure);
        }
        Parsed::Receive(ring) => probed(device, id)?.receive = Some(ring),
        Parsed::Shared(ring) => device.find_mut::<Srq>(id)?.probed = Some(ring.into()),
        Parsed::Completion(cq) => device.find_mut::<Cq>(id)?.probed = Some(cq.into()),
    }
    Some(())
}

pub fn add_transport(device: &mut Device, it: &bpf::rxe) -> Option<()> {
    let qp = probed(device, it.head.id)?;
    let status = Some(it.status.into()).filter(|&it| is_own_failure(it));
    let refusal = status.map(|status| FailedWork {
        status,
        work: ProbedWork::default(),
        vendor_syndrome: None,
    });
    qp.failure = qp.failure.or(refusal);
    qp.transport = Some(ProbedTransport {
        sq_start_psn: it.sq_psn,
        next_psn: it.next_psn,
        unacked_psn: it.unacked_psn,
        retries_left: it.retries_left as u8,
        rnr_retries_left: it.rnr_retries_left as u8,
        waits: Waits {
            fence: it.wait_fence != 0,
            read_limit: it.need_rd_atomic != 0,
            rnr_timer: it.wait_for_rnr_timer != 0,
            other: it.other_waits != 0,
        },
        running: it.send_task != 0,
        transmitting: it.packets_out != 0,
        responses_queued: it.responses_queued != 0,
        rq_start_psn: it.rq_psn,
        expected_psn: it.expected_psn,
        messages: it.msn,
        awaits_resend: it.sent_psn_nak != 0,
        busy: it.receive_task != 0 || it.requests_queued != 0,
    });
    Some(())
}
