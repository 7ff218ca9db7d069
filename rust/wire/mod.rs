// SPDX-License-Identifier: GPL-2.0

//! The raw record format of `rdma_rxe_info`: one definition for the kernel and for readers.
//!
//! A record is a [`Header`] followed by sections. A section is a type, a length and packed
//! little-endian fields. Sections and trailing fields are only ever added, and a reader skips
//! those that it does not know, and finds absent those that a record is too old to have.
//!
//! | kind | sections, in order |
//! |---|---|
//! | QP | [`Qp`], [`Path`], [`Requester`], [`Responder`], [`Times`], others, its rings |
//! | CQ | [`Cq`], [`Ring`], [`Completions`], any [`Channel`] |
//! | MR | [`Mr`] |
//! | SRQ | [`Srq`], its ring |
//! | ring | one page of the debugfs file (see [`ring_file`]): a ring |
//!
//! A ring of work requests is a [`Ring`], then its [`Wqe`]s, each followed by its [`Sge`]s and
//! any [`Destination`].
//!
//! [`Record::parse`] checks a record once. After that, [`Record::get`] and [`Record::ring`] give
//! typed values, and [`Record::sections`] gives names and values for display.
//!
//! This module uses only `core` and names nothing outside itself, so any crate can include it.

#![forbid(unsafe_code)]

mod attribute;
mod decode;
mod encode;
pub mod failed_file;
mod field;
mod header;
mod names;
pub mod ring_file;
mod section;
mod sections;

pub use attribute::attribute_prefix;
pub use decode::{
    Entry,
    RawSection,
    Record,
    RingView, //
};
pub use encode::{
    Encoder,
    Full, //
};
pub use field::{
    Gid,
    Value, //
};
pub use header::{
    Error,
    Header,
    MAGIC,
    MAX_RECORD,
    VERSION, //
};
pub use names::*;
pub use section::{
    FieldInfo,
    Layout,
    Section,
    Show, //
};
pub use sections::*;
