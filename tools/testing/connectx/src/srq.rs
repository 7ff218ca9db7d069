// SPDX-License-Identifier: GPL-2.0 OR MIT

//! Shared receive queues. The card calls a plain one an RMP.

use crate::{
    card::Hca,
    eq::{Event, Events, Incident},
    field::{Field, Fields},
    firmware::devx,
    ifc::{create_rmp_in, create_xrc_srq_in, rmpc, wq, xrc_srqc},
    memory::Memory,
    pages::Buffer,
    receives::{self, Layout, Position, Receive, Receives},
    refusal::{require, Answer},
};

/// What an XRC SRQ has in place of the QP that a message comes to.
#[derive(Clone, Copy)]
pub struct Xrc {
    pub domain: u32,
    pub cqn: u32,
    pub user_index: u32,
}

pub struct Srq {
    srqn: u32,
    /// As the command that made it had it.
    context: Vec<u8>,
    receives: Receives,
    pub pd: u32,
    pub xrc: Option<Xrc>,
    /// An event is due once fewer receives than this are left.
    pub limit: u32,
}

fn ring_size(log_size: u32, log_stride: u32) -> Answer<u64> {
    require(log_size <= receives::LOG_ENTRIES, "the SRQ is too large")?;
    require(
        (4..=receives::LOG_STRIDE).contains(&log_stride),
        "no such size of entry",
    )?;
    Ok(1 << (log_size + log_stride))
}

impl Srq {
    pub fn create(command: &[u8], hca: &mut Hca) -> Answer<u32> {
        let context: [u8; rmpc::SIZE_IN_BYTES] = command.array(create_rmp_in::CTX);
        let queue = command.onward(create_rmp_in::CTX.then(rmpc::WQ));
        let (log_size, log_stride) = (queue.number(wq::LOG_WQ_SZ), queue.number(wq::LOG_WQ_STRIDE));
        let size = ring_size(log_size, log_stride)?;
        let ring = match queue.flag(wq::WQ_UMEM_VALID) {
            true => hca
                .umems
                .get(queue.number(wq::WQ_UMEM_ID))?
                .part(queue.wide(wq::WQ_UMEM_OFFSET), size),
            false => Buffer::of_queue(
                queue.onward(wq::PAS),
                queue.number(wq::LOG_WQ_PG_SZ),
                queue.number(wq::PAGE_OFFSET),
                size,
            ),
        }?;
        let record = devx::record(
            queue,
            wq::DBR_ADDR,
            wq::DBR_UMEM_VALID,
            wq::DBR_UMEM_ID,
            hca,
        )?;
        require(queue.number(wq::WQ_TYPE) <= 1, "no striding queues")?;
        let layout = if queue.flag(wq::WQ_TYPE) {
            Layout::Cyclic
        } else {
            Layout::Linked
        };
        let receives = Receives {
            ring,
            record,
            layout,
            log_size,
            log_stride,
            position: Position::default(),
        };
        Self::add(&context, receives, queue.number(wq::PD), None, hca)
    }

    pub fn create_xrc(command: &[u8], hca: &mut Hca) -> Answer<u32> {
        require(
            !command.flag(create_xrc_srq_in::XRC_SRQ_UMEM_VALID),
            "no XRC through DEVX",
        )?;
        let context: [u8; xrc_srqc::SIZE_IN_BYTES] =
            command.array(create_xrc_srq_in::XRC_SRQ_CONTEXT_ENTRY);
        let get = |field| context.number(field);
        let (log_size, log_stride) = (
            get(xrc_srqc::LOG_XRC_SRQ_SIZE),
            get(xrc_srqc::LOG_RQ_STRIDE) + 4,
        );
        let (pages, size) = (
            command.onward(create_xrc_srq_in::PAS),
            ring_size(log_size, log_stride)?,
        );
        let ring = Buffer::of_queue(
            pages,
            get(xrc_srqc::LOG_PAGE_SIZE) % 32,
            get(xrc_srqc::PAGE_OFFSET),
            size,
        )?;
        let record = context.wide(xrc_srqc::DB_RECORD_ADDR_H.then(Field::bytes(0, 8)));
        let receives = Receives {
            ring,
            record,
            layout: Layout::Linked,
            log_size,
            log_stride,
            position: Position::default(),
        };
        let xrc = Xrc {
            domain: get(xrc_srqc::XRCD),
            cqn: get(xrc_srqc::CQN),
            user_index: get(xrc_srqc::USER_INDEX),
        };
        Self::add(&context, receives, get(xrc_srqc::PD), Some(xrc), hca)
    }

    fn add(
        context: &[u8],
        receives: Receives,
        pd: u32,
        xrc: Option<Xrc>,
        hca: &mut Hca,
    ) -> Answer<u32> {
        hca.pds.get(pd)?;
        hca.srqs.add(|srqn| Self {
            srqn,
            context: context.into(),
            receives,
            pd,
            xrc,
            limit: 0,
        })
    }

    pub fn context(&self, hca: &Hca) -> Vec<u8> {
        let mut context = self.context.clone();
        if self.xrc.is_some() {
            context.set(xrc_srqc::LWM, self.limit);
        } else {
            context.set(rmpc::WQ.then(wq::LWM), self.limit);
            context.set(rmpc::WQ.then(wq::HW_COUNTER), self.receives.position.taken);
            context.set(
                rmpc::WQ.then(wq::SW_COUNTER),
                self.receives.posted(&hca.memory, hca.settings.stale),
            );
        }
        context
    }

    pub fn take(&mut self, memory: &Memory, events: &mut Events) -> Option<Receive> {
        let receive = self.receives.take(memory)?;
        let left = self
            .receives
            .posted(memory, false)
            .wrapping_sub(self.receives.position.taken);
        if u32::from(left) < self.limit {
            self.limit = 0;
            events.raise(Event::Queue(Incident::SrqLimit, self.srqn));
        }
        Some(receive)
    }
}
