// SPDX-License-Identifier: GPL-2.0

//! Where and why the kernel drops the packets of rxe and siw, which go through its network stack.

#[cfg(feature = "probes")]
mod probe;

use crate::sources::source::Source;

#[derive(Default)]
pub(super) struct Drops {
    /// It is attached from the first sample to the last.
    #[cfg(feature = "probes")]
    probe: Option<probe::Probe>,
}

#[cfg(not(feature = "probes"))]
impl Source for Drops {}

#[cfg(feature = "probes")]
impl Source for Drops {
    fn sample(
        &mut self,
        sample: &mut crate::model::Sample,
        scan: &mut super::Scan,
    ) -> crate::Result<()> {
        match &self.probe {
            Some(probe) if !scan.is_earlier => probe.add_to(sample),
            None if scan.is_earlier => self.probe = probe::Probe::attach_if_of_use(sample, scan),
            _ => {}
        }
        Ok(())
    }
}
