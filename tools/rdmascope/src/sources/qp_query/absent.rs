// SPDX-License-Identifier: GPL-2.0

//! What stands for the probe in a build without the feature `probes`.

use crate::model::{Device, Gap, Host};
use crate::sources::bpf;

#[derive(Default)]
pub struct Probe {}

impl Probe {
    pub fn attach(&mut self, host: &Host) -> Option<Gap> {
        bpf::gap(host)
    }

    pub fn detach(&mut self) {}

    pub fn gather(&mut self) {}

    pub fn add_to(&mut self, _device: &mut Device) {}
}
