// SPDX-License-Identifier: GPL-2.0

//! Probes on the RDMA core's control path, for any driver: calls, each QP's life, and events.

#[cfg(feature = "probes")]
mod abi;
#[cfg(feature = "probes")]
mod decode;
#[cfg(feature = "probes")]
mod probes;
#[cfg(feature = "probes")]
mod providers;
#[cfg(feature = "probes")]
mod record;
#[cfg(feature = "probes")]
mod surroundings;
#[cfg(feature = "probes")]
mod watch;

use crate::model::{Gap, Host};
use crate::sources::bpf;
use crate::sources::source::{Source, Watch};

#[derive(Default)]
pub(super) struct ControlPath;

impl Source for ControlPath {
    fn watch(&mut self, host: &Host, gaps: &mut Vec<Gap>) -> Option<Box<dyn Watch>> {
        let gap = bpf::gap(host);
        #[cfg(feature = "probes")]
        let gap = match gap.map_or_else(|| watch::Events::start(gaps), Err) {
            Ok(events) => return Some(Box::new(events)),
            Err(gap) => Some(gap),
        };
        gaps.extend(gap.map(|it| it.in_watching("calls and events")));
        None
    }
}
