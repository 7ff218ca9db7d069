// SPDX-License-Identifier: GPL-2.0

//! A look at this host, which goes on while its samples leave a diagnosis in doubt.

use std::slice;
use std::time::Duration;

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
    let mut sampler = Sampler::new(request);
    let mut snapshot = sampler.snapshot()?;
    if request.basis != Basis::Records || request.interval.is_none() {
        return Ok(snapshot);
    }
    let mut restarts = 0;
    // Whether the latest pair had a finding that may pass, and whether it has been stretched.
    let (mut had_finding, mut is_stretched) = (false, false);
    loop {
        let doubt = doubt(&snapshot);
        let has_finding = !doubt.for_findings.is_zero();
        // One sample may only have caught a retry, so a finding is gone when two lack it.
        let is_unsettled = span(&snapshot) < doubt.for_findings.max(doubt.for_timeouts)
            || (had_finding && !has_finding && span(&snapshot) < LONGEST);
        had_finding = has_finding;

        let is_stale = is_stretched && doubt.has_new_failure;
        if request.is_patient && is_unsettled && !is_stale {
            sampler.stretch(&mut snapshot)?;
            is_stretched = true;
        } else if (is_stale || (doubt.was_ill_timed && !is_stretched)) && restarts < MOST_RESTARTS {
            snapshot = sampler.snapshot()?;
            (restarts, had_finding, is_stretched) = (restarts + 1, false, false);
        } else {
            return Ok(snapshot);
        }
    }
}

/// No pair is stretched further than this.
const LONGEST: Duration = Duration::from_secs(22);

fn span(snapshot: &Snapshot) -> Duration {
    let earlier = snapshot.earlier.as_ref();
    earlier.map_or(LONGEST, |it| snapshot.sample.since(it))
}

fn doubt(snapshot: &Snapshot) -> Doubt {
    let window = drivers::window(slice::from_ref(snapshot), Basis::Records);
    diagnose(&window, &OwnerFilter::default()).map_or(Doubt::default(), |it| it.doubt)
}
