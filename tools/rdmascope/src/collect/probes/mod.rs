// SPDX-License-Identifier: GPL-2.0

//! BPF probes, for any driver. One sees each QP's attributes while the kernel lists it, and the
//! others are the recorder's.

mod decode;
#[cfg_attr(not(feature = "probes"), path = "absent.rs")]
mod query;
mod reasons;
#[cfg_attr(not(feature = "probes"), path = "no_tap.rs")]
mod tap;
#[cfg(test)]
mod tests;
mod transitions;
mod watch;

use std::path::Path;

use rustix::thread::{capabilities, CapabilitySet};

use super::{host, read_text, Collector};
use crate::drivers;
use crate::model::{Cq, Device, Host, Object, ObjectKind, Qp, Queried, Topic};
use query::Watcher;
pub use watch::Watch;

/// What one query of a QP gave.
#[cfg_attr(not(feature = "probes"), allow(dead_code))]
pub struct Seen {
    device: u32,
    key: (u32, u32),
    queried: Queried,
    /// Whether its send CQ, and its receive CQ, have raised an error.
    cq_errors: [Option<bool>; 2],
}

/// It is loaded when the first device needs it.
#[derive(Default)]
pub struct Probe {
    watcher: Option<Watcher>,
    has_failed: bool,
    seen: Vec<Seen>,
}

impl Probe {
    /// Makes room for what the next netlink message will bring.
    pub fn gather(&mut self) {
        if let Some(watcher) = &self.watcher {
            self.seen.extend(watcher.take());
        }
    }

    pub fn detach(&mut self) {
        self.watcher.iter_mut().for_each(Watcher::detach);
    }
}

/// Why no probe can be loaded, if that is plain without trying, and whether it will stay so.
pub(super) fn hindrance(host: &Host) -> Option<(String, bool)> {
    let for_good = |reason: &str| Some((reason.into(), true));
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
        Some((format!("it needs CAP_SYS_ADMIN; {remedy}"), false))
    } else {
        None
    }
}

impl Collector<'_> {
    /// Attaches the probe until the end of this sample, if it would tell more of `device`.
    pub(super) fn attach_probe(&mut self, device: &Device) {
        let quirks = drivers::quirks(device);
        let is_of_use = self.request.probe
            && self.request.kinds.contains(&ObjectKind::Qp)
            && !quirks.lacks_query
            && !drivers::of(device).names_addresses(&self.host);
        if !is_of_use || self.probe.has_failed {
            return;
        }
        let Err((reason, permanent)) = self.try_to_attach() else {
            return;
        };
        self.probe.has_failed = true;
        let message = format!("no probe looked at the QPs' addresses and settings: {reason}");
        self.add_omission(Topic::Probes, message, permanent);
    }

    fn try_to_attach(&mut self) -> Result<(), (String, bool)> {
        let refused = |error| (format!("the kernel refused it: {error}"), true);
        let watcher = match &mut self.probe.watcher {
            Some(watcher) => watcher,
            none => {
                hindrance(&self.host).map_or(Ok(()), Err)?;
                none.insert(Watcher::load().map_err(refused)?)
            }
        };
        watcher.attach().map_err(refused)
    }

    /// Gives the QPs and CQs of `device`, which are in order, what the probe saw of them.
    pub(super) fn add_probed(&mut self, device: &mut Device) {
        self.probe.gather();
        for seen in self.probe.seen.drain(..) {
            let position = device.qps.binary_search_by_key(&seen.key, Qp::key);
            let Some(position) = position.ok().filter(|_| seen.device == device.index) else {
                continue;
            };
            let cqs = [seen.queried.send_cq, seen.queried.recv_cq];
            for (id, error) in cqs.into_iter().zip(seen.cq_errors) {
                if let Some(cq) = id.and_then(|id| device.position::<Cq>(id)) {
                    device.cqs[cq].raised_error = device.cqs[cq].raised_error.max(error);
                }
            }
            device.qps[position].queried = Some(Box::new(seen.queried));
        }
    }
}
