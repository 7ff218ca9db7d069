// SPDX-License-Identifier: GPL-2.0

//! Which command reports which kind of object.

use crate::{
    dump::Walk,
    get::get,
    netlink::{
        Dump,
        NetlinkSkBuff,
        Progress,
        Request,
        Writer, //
    },
    raw::Raw,
    rdma::{
        nldev::{
            command_of,
            Attr,
            Command,
            Overlay, //
        },
        CmId,
        Counter,
        Cq,
        Mr,
        Pd,
        Qp,
        Srq,
        Ucontext, //
    },
};
use kernel::prelude::*;

/// The commands that this module answers.
pub(crate) struct Commands;

macro_rules! commands {
    ($($command:ident => $kind:ty,)*) => {
        impl Overlay for Commands {
            const COMMANDS: &'static [Command] = &[$(Command::$command),*];

            type Dump = Walk;

            fn wants(request: &Request<'_>) -> bool {
                command_of(request) != Some(Command::StatGet) || is_for_counters(request)
            }

            fn get(request: &Request<'_>) -> Result<NetlinkSkBuff> {
                match command_of(request) {
                    $(Some(Command::$command) => get::<$kind>(request),)*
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
                    $(Some(Command::$command) => self.next_message::<$kind>(request, out),)*
                    _ => Err(EINVAL),
                }
            }
        }
    };
}

commands! {
    PdGet => Pd,
    CtxGet => Ucontext,
    QpGet => Qp,
    CqGet => Cq,
    MrGet => Mr,
    SrqGet => Srq,
    CmIdGet => CmId,
    StatGet => Counter,
    QpGetRaw => Raw<Qp>,
    CqGetRaw => Raw<Cq>,
    MrGetRaw => Raw<Mr>,
    SrqGetRaw => Raw<Srq>,
}

/// Whether a request for statistics is for the sets that QPs are bound to. The same command also
/// gives a port's own counters, its mode of binding and the counters of MRs.
fn is_for_counters(request: &Request<'_>) -> bool {
    let find = |kind: Attr| request.attribute(kind as u16);
    find(Attr::StatRes).is_some_and(|kind| kind.u32() == Ok(Attr::Qp as u32))
        && (request.is_dump() || find(Attr::StatCounterId).is_some())
}
