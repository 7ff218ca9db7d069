// SPDX-License-Identifier: GPL-2.0

//! Shows the inside of rxe's QPs, CQs, MRs and SRQs.
//!
//! [`record`] describes an object in the format of [`wire`]. nldev gets that as a raw record, or
//! its public fields as named [`attributes`]. One debugfs file pages through whole rings, and
//! another lists the objects that failed and were destroyed. See the manual's `rxe.rst`.

#![deny(unsafe_code)]

include!(env!("RUST_MOD_BINDINGS"));

#[allow(unsafe_code)]
#[path = "../netlink/mod.rs"]
pub mod netlink;
#[allow(unsafe_code)]
#[path = "../rdma/mod.rs"]
pub mod rdma;
#[path = "../wire/mod.rs"]
pub mod wire;

#[allow(unsafe_code)]
#[cfg_attr(not(CONFIG_DEBUG_FS), allow(dead_code))]
mod driver;

#[forbid(unsafe_code)]
mod attributes;
#[forbid(unsafe_code)]
mod record;
#[forbid(unsafe_code)]
mod ring;
#[cfg(CONFIG_DEBUG_FS)]
#[forbid(unsafe_code)]
mod ring_file;
#[forbid(unsafe_code)]
mod slot;

// A tree without rxe's history lacks its files, so rustfmt must not look for them from here.
#[cfg(CONFIG_RDMA_RXE_HISTORY)]
#[rustfmt::skip]
#[forbid(unsafe_code)]
mod history;

#[cfg(CONFIG_KUNIT = "y")]
mod tests;

use driver::{
    Object,
    Provider,
    Registration, //
};
use kernel::{
    prelude::*,
    sync::Arc, //
};
use netlink::Writer;
use rdma::nldev::Attr;
use record::Listing;

module! {
    type: RxeInfo,
    name: "rdma_rxe_info",
    description: "Driver attributes, raw records and work requests of Soft-RoCE",
    license: "GPL",
}

/// What the provider keeps.
#[cfg(CONFIG_RDMA_RXE_HISTORY)]
type State = history::Failed;
#[cfg(not(CONFIG_RDMA_RXE_HISTORY))]
type State = ();

struct RxeInfo {
    _provider: Registration<State>,
    #[cfg(CONFIG_DEBUG_FS)]
    _files: driver::debugfs::Directory<State>,
}

impl kernel::Module for RxeInfo {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        #[cfg(CONFIG_RDMA_RXE_HISTORY)]
        let state = Arc::pin_init(State::new(), GFP_KERNEL)?;
        #[cfg(not(CONFIG_RDMA_RXE_HISTORY))]
        let state = Arc::new((), GFP_KERNEL)?;
        Ok(Self {
            _provider: Registration::new(state.clone())?,
            #[cfg(CONFIG_DEBUG_FS)]
            _files: {
                let files = driver::debugfs::Directory::new(c"rdma_rxe_info", state);
                #[cfg(CONFIG_RDMA_RXE_HISTORY)]
                let files = files.with::<history::FailedFile>(c"failed");
                files.with::<ring_file::RingFile>(c"ring")
            },
        })
    }
}

impl Provider for State {
    fn fill(message: &mut Writer, object: Object<'_>) -> Result {
        let mut buffer = [0; record::MAX_UNLISTED];
        attributes::put(message, record::encode(&mut buffer, object, Listing::None)?)
    }

    fn fill_raw(message: &mut Writer, object: Object<'_>) -> Result {
        let room = message.payload_room().min(wire::MAX_RECORD);
        message.put_with(Attr::Raw, room, |buffer| {
            let record = record::encode(buffer, object, Listing::Oldest)?;
            // What a record holds must not depend on where in a message it falls.
            if room < wire::MAX_RECORD && !record::lists_all_work(record) {
                return Err(EMSGSIZE);
            }
            Ok(record.len())
        })
    }

    #[cfg(CONFIG_RDMA_RXE_HISTORY)]
    fn destroying(&self, destroyed: &driver::Destroyed<'_>) {
        if cfg!(CONFIG_DEBUG_FS) {
            self.consider(destroyed);
        }
    }
}

impl From<wire::Full> for Error {
    fn from(_: wire::Full) -> Self {
        EMSGSIZE
    }
}
