// SPDX-License-Identifier: GPL-2.0

//! What stands for the probe in a build without the feature `probes`.

use crate::model::{Device, Gap, Host};
use crate::sources::{bpf, request::Rings};

#[derive(Default)]
pub struct Probe {}

impl Probe {
    pub fn attach(&mut self, host: &Host, _wanted: Rings) -> Option<Gap> {
        let mut gap = bpf::gap(host)?;
        gap.message
            .insert_str(0, "no probe looked at the QPs' addresses and rings: ");
        Some(gap)
    }

    pub fn is_attached(&self) -> bool {
        false
    }

    pub fn detach(&mut self) {}

    pub fn gather(&mut self) {}

    pub fn add_to(&mut self, _device: &mut Device) -> Option<Gap> {
        None
    }
}
