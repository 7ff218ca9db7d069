// SPDX-License-Identifier: GPL-2.0

//! Drivers' raw records: where they come from, and what is in them.

pub use rdmascope_internal::drivers::raw::{hex_dump, Contents, Raw, KINDS};
pub use rdmascope_internal::drivers::rxe::outline::{Node, Outline};
use rdmascope_internal::{drivers::raw, store::saved_rdma};

use crate::convert::Released;
use crate::file::Input;
use crate::model::Sample;
use crate::Result;

/// Every record in `sample`.
pub fn from_sample(sample: &Sample) -> Vec<Raw> {
    raw::from_sample(&sample.current())
}

/// The records in `input`, which may hold the output of several `rdma -j -r` commands.
pub fn from_stock_rdma(input: &Input) -> Result<Vec<Raw>> {
    Ok(saved_rdma::records(input)?
        .into_iter()
        .map(Raw::unattributed)
        .collect())
}
