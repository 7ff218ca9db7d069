// SPDX-License-Identifier: GPL-2.0

//! Which command reports which kind of object.

use crate::{
    dump::Walk,
    get::get,
    netlink::{Buffer, Dump, Progress, Request, Writer},
    raw::Raw,
    rdma::{
        nldev::{command, command_of, Overlay},
        Cq, Mr, Pd, Qp, Srq, Ucontext,
    },
};
use kernel::prelude::*;

/// The commands that this module answers.
pub(crate) struct Commands;

macro_rules! commands {
    ($($command:ident => $kind:ty,)*) => {
        impl Overlay for Commands {
            const COMMANDS: &'static [u16] = &[$(command::$command),*];

            type Dump = Walk;

            fn get(request: &Request<'_>) -> Result<Buffer> {
                match command_of(request) {
                    $(command::$command => get::<$kind>(request),)*
                    _ => Err(EINVAL),
                }
            }
        }

        impl Dump for Walk {
            fn start(request: &Request<'_>) -> Result<Self> {
                Walk::new(request)
            }

            fn write(&mut self, request: &Request<'_>, out: &mut Writer) -> Result<Progress> {
                match command_of(request) {
                    $(command::$command => self.next_message::<$kind>(request, out),)*
                    _ => Err(EINVAL),
                }
            }
        }
    };
}

commands! {
    RES_PD_GET => Pd,
    RES_CTX_GET => Ucontext,
    RES_QP_GET => Qp,
    RES_CQ_GET => Cq,
    RES_MR_GET => Mr,
    RES_SRQ_GET => Srq,
    RES_QP_GET_RAW => Raw<Qp>,
    RES_CQ_GET_RAW => Raw<Cq>,
    RES_MR_GET_RAW => Raw<Mr>,
    RES_SRQ_GET_RAW => Raw<Srq>,
}
