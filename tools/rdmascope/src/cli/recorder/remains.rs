// SPDX-License-Identifier: GPL-2.0

//! Events from the failed objects that our module keeps after they are destroyed.

use crate::analysis::why;
use crate::collect::{self, failed};
use crate::drivers::{self, Basis};
use crate::model::Event;
use crate::world::select::OwnerFilter;
use crate::Result;

/// The diagnosis of each that went after `boot_ns`, and how many the module has ever dropped.
pub fn since(boot_ns: u64) -> Result<(Vec<Event>, u64)> {
    let Some(store) = failed::read()? else {
        return Ok((Vec::new(), 0));
    };
    let (now, mut events) = (collect::moment(), Vec::new());
    for remains in store.remains.iter().filter(|it| it.boot_ns > boot_ns) {
        let window = drivers::window(std::slice::from_ref(&remains.snapshot), Basis::Records);
        for finding in why::diagnose(&window, &OwnerFilter::default())?.findings {
            events.push(Event::diagnosed(
                now.at(remains.boot_ns),
                finding.incident(),
                false,
            ));
        }
    }
    Ok((events, store.dropped))
}
