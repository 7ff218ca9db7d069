// SPDX-License-Identifier: GPL-2.0

//! A compiled BPF program, and the structs that it writes.

use std::net::Ipv6Addr;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::mpsc;

use libbpf_rs::{
    MapCore, MapHandle, Object, ObjectBuilder, OpenObject, RingBuffer, RingBufferBuilder,
};
use plain::Plain;

use crate::{Error, Result};

/// Declares the module `bpf`, with the `OBJECT` that was compiled from `NAME.bpf.c` and its
/// structs. Those that are listed can be [`read`], and must hold only integers and arrays of them.
macro_rules! include_bpf {
    ($name:literal, $($type:ident),+) => {
        #[allow(unsafe_code, unused_imports, clippy::all, clippy::undocumented_unsafe_blocks)]
        pub(super) mod bpf {
            include!(concat!(env!("OUT_DIR"), "/", $name, ".skel.rs"));
            pub use types::*;

            pub const OBJECT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".bpf.o"));

            // SAFETY: Each is `repr(C)` and holds only integers, so any bytes are a valid value.
            $(unsafe impl plain::Plain for $type {})+
        }
    };
}
pub(crate) use include_bpf;

impl From<libbpf_rs::Error> for Error {
    fn from(error: libbpf_rs::Error) -> Self {
        Error::new(error.to_string())
    }
}

pub fn open(object: &[u8]) -> Result<OpenObject> {
    libbpf_rs::set_print(None);
    // The ELF parser wants its input aligned, as a `Vec`'s is.
    Ok(ObjectBuilder::default().open_memory(&Vec::from(object))?)
}

/// libbpf puts the name of the object before that of a section such as `.bss`.
pub fn map(object: &Object, name: &str) -> Result<MapHandle> {
    let map = object
        .maps()
        .find(|map| map.name().to_string_lossy().ends_with(name));
    let map = map.ok_or_else(|| Error::new(format!("the program has no map {name}")))?;
    Ok(MapHandle::try_from(&map)?)
}

pub fn read<T: Plain + Default>(bytes: &[u8]) -> Option<T> {
    let mut value = T::default();
    value.copy_from_bytes(bytes).ok().map(|()| value)
}

/// A GID of zeros is none.
pub fn gid(bytes: [u8; 16]) -> Option<Ipv6Addr> {
    Some(Ipv6Addr::from(bytes)).filter(|gid| !gid.is_unspecified())
}

/// A program's ring buffer, which it calls `records`.
pub struct Records<T> {
    ring: RingBuffer<'static>,
    parsed: mpsc::Receiver<T>,
    map: MapHandle,
}

impl<T: 'static> Records<T> {
    pub fn new(object: &Object, parse: fn(&[u8]) -> Option<T>) -> Result<Self> {
        let (map, (sender, parsed)) = (map(object, "records")?, mpsc::channel());
        let mut builder = RingBufferBuilder::new();
        builder.add(&map, move |bytes| {
            parse(bytes).map(|record| sender.send(record));
            0
        })?;
        Ok(Self {
            ring: builder.build()?,
            parsed,
            map,
        })
    }

    /// It is readable while there are records.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.map.as_fd()
    }

    pub fn take(&self, most: usize) -> Vec<T> {
        self.ring.consume_raw_n(most);
        self.parsed.try_iter().collect()
    }
}
