// SPDX-License-Identifier: GPL-2.0

//! The machine, and what the reader may see of it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use procfs::KernelVersion;
use rustix::thread::{capabilities, CapabilitySet};

use super::files::read_text;
use crate::drivers::rxe;
use crate::model::Host;

pub const MODULES: [&str; 3] = [Host::NLDEV_MODULE, rxe::MODULE, Host::RDS_MODULE];

/// `USER_NS_INIT_INO` of `<linux/nsfs.h>`.
const INITIAL_USER_NAMESPACE: u64 = 0xefff_fffd;
/// `PID_NS_INIT_INO`.
const INITIAL_PID_NAMESPACE: u64 = 0xefff_fffc;

pub fn read() -> Host {
    let uname = rustix::system::uname();
    let kernel = uname.release().to_string_lossy().into_owned();
    let modules = MODULES.into_iter().map(String::from);
    let (modules, mut missing_modules): (Vec<_>, Vec<_>) =
        modules.partition(|module| Path::new("/sys/module").join(module).exists());
    if !missing_modules.is_empty() && !is_too_old_for_modules(&kernel) {
        // A container has no list of the host's modules, and then none is known to be missing.
        let installed = read_text(format!("/lib/modules/{kernel}/modules.dep"));
        missing_modules.retain(|module| {
            installed
                .as_ref()
                .is_some_and(|list| !list.contains(&format!("/{module}.ko")))
        });
    }
    let net_admin =
        capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::NET_ADMIN));
    Host {
        redacted: None,
        name: uname.nodename().to_string_lossy().into_owned(),
        kernel,
        boot_id: procfs::sys::kernel::random::boot_id().ok(),
        modules,
        missing_modules,
        // nldev does not count a capability that is held only within a container.
        privileged: net_admin && !in_user_namespace(),
        in_user_namespace: in_user_namespace(),
        pid_namespace: namespace("pid"),
        net_namespace: namespace("net"),
    }
}

fn is_too_old_for_modules(release: &str) -> bool {
    KernelVersion::from_str(release).is_ok_and(|it| it < KernelVersion::new(7, 3, 0))
}

fn in_user_namespace() -> bool {
    namespace("user").is_some_and(|inode| inode != INITIAL_USER_NAMESPACE)
}

pub fn how_to_get_privilege() -> &'static str {
    match in_user_namespace() {
        true => "a user namespace's root does not count, so run outside this one",
        false => "run as root",
    }
}

/// Whether every living process has a pid that the reader can be told.
pub fn sees_every_process(host: &Host) -> bool {
    host.pid_namespace == Some(INITIAL_PID_NAMESPACE)
}

fn namespace(kind: &str) -> Option<u64> {
    Some(fs::metadata(format!("/proc/self/ns/{kind}")).ok()?.ino())
}
