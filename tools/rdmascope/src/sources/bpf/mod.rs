// SPDX-License-Identifier: GPL-2.0

//! What the sources that use BPF share.

#[cfg(feature = "probes")]
pub mod program;

use std::path::Path;

use rustix::thread::{capabilities, CapabilitySet};

use crate::model::{Gap, Host, Topic};
use crate::sources::{files::read_text, host};

/// Why no probe can be loaded, if that is plain without trying.
pub fn gap(host: &Host) -> Option<Gap> {
    let for_good = |reason: &str| Some(Gap::new(Topic::Probes, reason, true));
    let lockdown = read_text("/sys/kernel/security/lockdown").unwrap_or_default();
    // libbpf needs it to find the BTF of modules.
    let is_admin =
        capabilities(None).is_ok_and(|it| it.effective.contains(CapabilitySet::SYS_ADMIN));
    if !cfg!(feature = "probes") {
        for_good("this rdmascope was built without the feature `probes`")
    } else if !Path::new("/sys/kernel/btf/vmlinux").exists() {
        for_good("this kernel has no BTF")
    } else if lockdown.contains("[confidentiality]") {
        for_good("the kernel is locked down")
    } else if !is_admin || host.in_user_namespace {
        let remedy = host::how_to_get_privilege();
        Some(Gap::new(
            Topic::Probes,
            format!("it needs CAP_SYS_ADMIN; {remedy}"),
            false,
        ))
    } else {
        None
    }
}
