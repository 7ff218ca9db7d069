// SPDX-License-Identifier: GPL-2.0

//! A ring that the reader has parsed itself, written as the pages that `rdma_rxe_info` would give.

use crate::model::Bytes;
use crate::wire::{Encoder, Full, Kind, Ring, Section, Sge, Wqe, MAX_RECORD};

/// A work request, and its buffers.
pub type Request = (Wqe, Vec<Sge>);

pub fn encode(id: u32, ring: &Ring, requests: impl IntoIterator<Item = Request>) -> Option<Bytes> {
    let (mut data, mut requests) = (Vec::new(), requests.into_iter().peekable());
    let mut page = || -> Result<bool, Full> {
        let mut buffer = [0; MAX_RECORD];
        let mut out = Encoder::new(&mut buffer, Kind::RING, id)?;
        out.push(ring)?;
        let empty = out.room();
        let size = |it: &Request| Wqe::ENCODED + it.1.len() * Sge::ENCODED;
        while let Some((wqe, sges)) =
            requests.next_if(|it| out.room() == empty || size(it) <= out.room())
        {
            let fit = (out.room() - Wqe::ENCODED) / Sge::ENCODED;
            out.push(&Wqe {
                cut: sges.len() > fit,
                ..wqe
            })?;
            sges.iter().take(fit).try_for_each(|sge| out.push(sge))?;
        }
        let length = out.finish()?;
        data.extend(&buffer[..length]);
        Ok(requests.peek().is_some())
    };
    while page().ok()? {}
    Some(Bytes(data.into()))
}
