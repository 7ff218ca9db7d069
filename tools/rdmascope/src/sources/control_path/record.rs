// SPDX-License-Identifier: GPL-2.0

//! The structs of `record.h`.

use plain::Plain;

use crate::sources::bpf::program::{include_bpf, read};

include_bpf!(
    "control_path",
    header,
    departure,
    lifetime,
    event,
    completion_tail,
    opening,
    gid_change,
    charge,
    registration,
    creation,
    route,
    modification,
    destruction,
    birth,
    losses
);

/// `struct record`. Its body is aligned as the header is.
#[repr(C)]
pub struct Record {
    pub header: bpf::header,
    body: [u8; size_of::<bpf::record>() - size_of::<bpf::header>()],
}

impl Record {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        Some(Self {
            header: read(bytes)?,
            body: *bytes.last_chunk()?,
        })
    }

    /// The member of its union that has the type `T`.
    pub fn body<T: Plain + Default>(&self) -> T {
        read(&self.body).unwrap_or_default()
    }

    pub fn body_mut<T: Plain>(&mut self) -> Option<&mut T> {
        plain::from_mut_bytes(&mut self.body).ok()
    }
}
