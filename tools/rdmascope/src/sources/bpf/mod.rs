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

/// Whether the kernel has BTF for the structures of `module`, which is loaded or built in.
#[cfg(feature = "probes")]
pub fn describes(module: &str) -> bool {
    let directory = Path::new("/sys/module").join(module);
    let is_built_in = directory.exists() && !directory.join("initstate").exists();
    is_built_in || Path::new("/sys/kernel/btf").join(module).exists()
}

/// Why the RDMA core's own structures cannot be read, if it is loaded.
#[cfg(feature = "probes")]
pub fn lack_of_types() -> Option<Gap> {
    let taint = read_text("/sys/module/ib_core/taint")?;
    // Our own build has the layouts of the kernel that it is for.
    let is_ours = || {
        let types = std::fs::read("/sys/kernel/btf/ib_core").unwrap_or_default();
        types
            .split(|&byte| byte == 0)
            .any(|name| name.ends_with(b"_rdmascope"))
    };
    // libbpf would take the offsets from there, and not from the module.
    let is_in_vmlinux = || {
        let all = libbpf_rs::Btf::from_vmlinux();
        all.is_ok_and(|it| {
            it.type_by_name::<libbpf_rs::btf::types::Struct>("ib_device")
                .is_some()
        })
    };
    let reason = if !describes("ib_core") {
        "ib_core has no BTF"
    } else if taint.contains('O') && !is_ours() && is_in_vmlinux() {
        "ib_core is from outside the kernel's tree, and the kernel's BTF describes another build"
    } else {
        return None;
    };
    Some(Gap::new(Topic::Probes, reason, true))
}
