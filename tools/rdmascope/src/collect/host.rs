// SPDX-License-Identifier: GPL-2.0

//! The machine, and what the reader may see of it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::thread::{capabilities, CapabilitySet};

use super::read_text;
use crate::model::Host;

/// `USER_NS_INIT_INO` of `<linux/nsfs.h>`.
const INITIAL_USER_NAMESPACE: u64 = 0xefff_fffd;
/// `PID_NS_INIT_INO`.
const INITIAL_PID_NAMESPACE: u64 = 0xefff_fffc;

pub fn read() -> Host {
    let uname = rustix::system::uname();
    let modules = Host::MODULES
        .into_iter()
        .filter(|module| Path::new("/sys/module").join(module).exists());
    let net_admin =
        capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::NET_ADMIN));
    Host {
        name: uname.nodename().to_string_lossy().into_owned(),
        kernel: uname.release().to_string_lossy().into_owned(),
        boot_id: read_text("/proc/sys/kernel/random/boot_id"),
        modules: modules.map(String::from).collect(),
        // nldev does not count a capability that is held only within a container.
        privileged: net_admin && namespace("user").is_none_or(|ns| ns == INITIAL_USER_NAMESPACE),
        pid_namespace: namespace("pid"),
        net_namespace: namespace("net"),
    }
}

/// Whether every living process has a pid that the reader can be told.
pub fn sees_every_process(host: &Host) -> bool {
    host.pid_namespace == Some(INITIAL_PID_NAMESPACE)
}

fn namespace(kind: &str) -> Option<u64> {
    Some(fs::metadata(format!("/proc/self/ns/{kind}")).ok()?.ino())
}
