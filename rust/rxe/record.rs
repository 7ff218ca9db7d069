// SPDX-License-Identifier: GPL-2.0

//! Which sections make up the record of each kind of object.

use crate::{
    driver::{
        Cq,
        Mr,
        Object,
        Qp,
        Srq, //
    },
    ring,
    wire::{
        self,
        Encoder,
        Full,
        Kind,
        Queue,
        Record,
        Ring,
        Section, //
    },
};

/// The most bytes in a record without work requests, which is a QP's.
pub(crate) const MAX_UNLISTED: usize = wire::Header::SIZE
    + wire::Qp::ENCODED
    + wire::Path::ENCODED
    + wire::Requester::ENCODED
    + wire::Responder::ENCODED
    + wire::FirstError::ENCODED
    + wire::Times::ENCODED
    + wire::Traffic::ENCODED
    + wire::Refusal::ENCODED
    + wire::Drops::ENCODED
    + wire::LastDrop::ENCODED
    + wire::Unmapped::ENCODED
    + wire::Oldest::ENCODED
    + 2 * Ring::ENCODED;

/// Whether a record lists work requests.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Listing {
    None,
    /// The oldest outstanding ones that fit.
    Oldest,
}

/// Writes the record of `object` into `buffer`.
pub(crate) fn encode<'a>(
    buffer: &'a mut [u8],
    object: Object<'_>,
    listing: Listing,
) -> Result<&'a [u8], Full> {
    let length = match object {
        Object::Qp(object) => qp(buffer, object, listing),
        Object::Cq(object) => cq(buffer, object),
        Object::Mr(object) => mr(buffer, object),
        Object::Srq(object) => srq(buffer, object, listing),
    }?;
    buffer.get(..length).ok_or(Full)
}

/// Whether a record has every outstanding work request, so that more room would add nothing.
pub(crate) fn lists_all_work(record: &[u8]) -> bool {
    Record::parse(record).is_ok_and(|record| {
        record
            .rings()
            .filter(|view| view.ring.queue != Queue::CQ)
            .all(|view| view.entries().count() == view.ring.depth as usize)
    })
}

fn qp(buffer: &mut [u8], qp: Qp<'_>, listing: Listing) -> Result<usize, Full> {
    let identity = qp.identity();
    let mut out = Encoder::new(buffer, Kind::QP, identity.qpn)?;
    out.push(&identity)?;
    out.push(&qp.path())?;
    out.push(&qp.requester())?;
    out.push(&qp.responder())?;
    #[cfg(not(CONFIG_RDMA_RXE_HISTORY))]
    push_any(&mut out, qp.first_error())?;
    #[cfg(CONFIG_RDMA_RXE_HISTORY)]
    history(&mut out, crate::driver::Notes::read(qp))?;

    let sends = qp.send_ring();
    let send_ring = ring::describe(&sends);
    push_any(&mut out, ring::oldest(&sends, &send_ring))?;

    let receives = qp
        .recv_ring()
        .map(|memory| (ring::describe(&memory), memory));
    // A deep send queue must not crowd the receives out: they may claim half of the room.
    let spare = receives.as_ref().map_or(0, |(ring, _)| {
        Ring::ENCODED + ring::listing_bytes(ring).min(out.room() / 2)
    });
    queue(&mut out, &send_ring, &sends, listing, spare)?;
    if let Some((ring, memory)) = receives {
        queue(&mut out, &ring, &memory, listing, 0)?;
    }
    out.finish()
}

#[cfg(CONFIG_RDMA_RXE_HISTORY)]
fn history(out: &mut Encoder<'_>, notes: crate::driver::Notes) -> Result<(), Full> {
    push_any(out, notes.first_error)?;
    out.push(&notes.times)?;
    push_any(out, notes.traffic)?;
    push_any(out, notes.refusal)?;
    push_any(out, notes.drops)?;
    push_any(out, notes.last_drop)?;
    push_any(out, notes.unmapped)
}

fn cq(buffer: &mut [u8], cq: Cq<'_>) -> Result<usize, Full> {
    let mut out = cq.read(|section, memory, _consumer| {
        let ring = ring::describe(memory);
        let mut out = Encoder::new(buffer, Kind::CQ, section.cqn)?;
        out.push(&section)?;
        out.push(&ring)?;
        #[cfg(CONFIG_RDMA_RXE_HISTORY)]
        out.push(&crate::history::completions::describe(
            memory,
            &ring,
            section.kernel,
            _consumer.has_overtaken(ring.depth),
        ))?;
        Ok(out)
    })?;
    push_any(&mut out, cq.channel())?;
    out.finish()
}

fn mr(buffer: &mut [u8], mr: Mr<'_>) -> Result<usize, Full> {
    let mut out = Encoder::new(buffer, Kind::MR, mr.id())?;
    out.push(&mr.section())?;
    out.finish()
}

fn srq(buffer: &mut [u8], srq: Srq<'_>, listing: Listing) -> Result<usize, Full> {
    let mut out = Encoder::new(buffer, Kind::SRQ, srq.id())?;
    srq.read(|section, memory| {
        out.push(&section)?;
        queue(&mut out, &ring::describe(memory), memory, listing, 0)
    })?;
    out.finish()
}

fn push_any(out: &mut Encoder<'_>, section: Option<impl Section>) -> Result<(), Full> {
    section.map_or(Ok(()), |section| out.push(&section))
}

fn queue(
    out: &mut Encoder<'_>,
    ring: &Ring,
    memory: &impl ring::Memory,
    listing: Listing,
    spare: usize,
) -> Result<(), Full> {
    out.push(ring)?;
    if listing == Listing::Oldest {
        ring::list(out, memory, ring::outstanding(ring), spare)?;
    }
    Ok(())
}
