// SPDX-License-Identifier: GPL-2.0 OR MIT

//! DEVX, with which a process writes its own commands. It pins memory as a "umem", and gives that
//! number where the kernel would give pages.

use crate::{
    card::Hca,
    field::{Field, Fields},
    ifc::{create_umem_in, umem},
    pages::Buffer,
    refusal::{Answer, Refusal},
};

// The kernel only passes these on, so its header has them as reserved. They are as UCX sets them.
pub const CQ_UMEM_OFFSET: Field = Field::bits(0x280, 64);
pub const CQ_UMEM_ID: Field = Field::bits(0x2c0, 32);
pub const CQ_RECORD_UMEM_ID: Field = Field::bits(0x20, 32);
pub const QP_RECORD_UMEM_ID: Field = Field::bits(0x720, 32);

pub fn create_umem(command: &[u8], hca: &mut Hca) -> Answer<u32> {
    let given = command.onward(create_umem_in::UMEM);
    let buffer = Buffer::new(
        given.onward(umem::MTT),
        given.wide(umem::NUM_OF_MTT),
        given.number(umem::LOG_PAGE_SIZE),
        given.wide(umem::PAGE_OFFSET),
    )?;
    hca.umems.add(|_| buffer)
}

/// The address of a context's doorbell record, which it gives as such or as an offset into a umem.
pub fn record(
    context: &[u8],
    address: Field,
    in_umem: Field,
    umem: Field,
    hca: &Hca,
) -> Answer<u64> {
    let address = context.wide(address);
    if !context.flag(in_umem) {
        return Ok(address);
    }
    hca.umems
        .get(context.number(umem))?
        .address(address)
        .ok_or(Refusal::parameter("outside the umem"))
}
