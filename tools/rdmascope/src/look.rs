// SPDX-License-Identifier: GPL-2.0

//! A look at this host, which goes on while its samples leave a diagnosis in doubt.

use std::slice;

use crate::diagnosis::{diagnose, Doubt};
use crate::drivers::{self, Basis};
use crate::model::Snapshot;
use crate::sources::{Request, Sampler};
use crate::world::select::OwnerFilter;
use crate::Result;

/// How often a pair of samples is taken afresh.
const MOST_RESTARTS: u32 = 2;

/// A snapshot of what `request` asks for.
pub fn take(request: &Request) -> Result<Snapshot> {
    let is_for_diagnosis = request.basis == Basis::Records && request.interval.is_some();
    let mut sampler = Sampler::new(request);
    let mut snapshot = sampler.snapshot()?;
    for _ in 0..MOST_RESTARTS {
        if !is_for_diagnosis || !doubt(&snapshot).was_ill_timed {
            break;
        }
        snapshot = sampler.snapshot()?;
    }
    Ok(snapshot)
}

fn doubt(snapshot: &Snapshot) -> Doubt {
    let window = drivers::window(slice::from_ref(snapshot), Basis::Records);
    diagnose(&window, &OwnerFilter::default()).map_or(Doubt::default(), |it| it.doubt)
}
