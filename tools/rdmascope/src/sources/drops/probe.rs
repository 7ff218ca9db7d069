// SPDX-License-Identifier: GPL-2.0

//! Loads `drops.bpf.c`, and reads its counts.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::net::Ipv6Addr;
use std::time::Duration;

use libbpf_rs::{btf::types::Enum, Btf, Link, MapCore, MapFlags, MapHandle};

use crate::model::{Device, Dropped, Gap, QpState, Sample, Topic};
use crate::sources::bpf::program::{self, include_bpf, read};
use crate::sources::source::Scan;
use crate::text::from_c;
use crate::Result;

include_bpf!("drops", place, tally);

/// A shorter interval would seldom hold a retry.
const LEAST_INTERVAL: Duration = Duration::from_secs(1);
const MOST_KEPT: usize = 64;

pub struct Probe {
    _links: Vec<Link>,
    drops: MapHandle,
}

fn may_send(device: &Device) -> bool {
    let is_software = device
        .driver
        .as_ref()
        .is_some_and(|it| it == "rxe" || it == "siw");
    let is_connecting = device.cm_ids.iter().any(|it| it.destination.is_some());
    let mut qps = device.qps.iter().filter(|it| it.id > 1);
    is_software && (is_connecting || qps.any(|it| matches!(it.state, QpState::Rtr | QpState::Rts)))
}

/// The numbers differ from one kernel to the next.
fn reasons() -> HashMap<u32, String> {
    let Ok(types) = Btf::from_vmlinux() else {
        return HashMap::new();
    };
    let all = types.type_by_name::<Enum>("skb_drop_reason");
    let name = |it: &std::ffi::OsStr| Some(it.to_str()?.strip_prefix("SKB_DROP_REASON_")?.into());
    let members = all.iter().flat_map(|it| it.iter());
    members
        .filter_map(|it| Some((it.value as u32, name(it.name?)?)))
        .collect()
}

impl Probe {
    fn attach() -> Result<Self> {
        let object = program::open(bpf::OBJECT)?.load()?;
        Ok(Self {
            _links: object
                .progs_mut()
                .map(|it| it.attach_trace())
                .collect::<libbpf_rs::Result<_>>()?,
            drops: program::map(&object, "drops")?,
        })
    }

    pub fn attach_if_of_use(sample: &Sample, scan: &mut Scan) -> Option<Self> {
        let is_of_use = scan.request.clues
            && scan.request.interval >= Some(LEAST_INTERVAL)
            && sample.devices.iter().any(may_send)
            && crate::sources::bpf::gap(&scan.host).is_none();
        let refused = |error: &_| {
            let message = format!(
                "the reasons for dropped packets are left out, which takes Linux 5.17: {error}"
            );
            scan.gaps.insert(Gap::new(Topic::Clues, message, true));
        };
        is_of_use.then(Self::attach)?.inspect_err(refused).ok()
    }

    pub fn add_to(&self, sample: &mut Sample) {
        let of_iwarp = sample
            .devices
            .iter()
            .filter(|it| it.protocol.as_deref() == Some("iw"));
        let ids = of_iwarp.flat_map(|it| &it.cm_ids);
        let ends = ids.filter_map(|it| Some((it.source?.ip(), it.destination?.ip())));
        let connected = HashSet::<_>::from_iter(ends.flat_map(|(a, b)| [(a, b), (b, a)]));

        let reasons = LazyCell::new(reasons);
        let dropped = |key: Vec<u8>| {
            let place: bpf::place = read(&key)?;
            let tally: bpf::tally = read(&self.drops.lookup(&key, MapFlags::ANY).ok()??)?;
            let [source, destination] =
                [place.source, place.destination].map(|it| Ipv6Addr::from(it).to_canonical());
            (place.is_tcp == 0 || connected.contains(&(source, destination))).then_some(())?;
            let reason = reasons.get(&place.reason).cloned();
            // TCP drops old and repeated segments all the time.
            reason
                .as_ref()
                .is_none_or(|it| !it.starts_with("TCP_"))
                .then(|| Dropped {
                    source,
                    destination,
                    netdev: Some(from_c(&place.netdev)).filter(|it| !it.is_empty()),
                    reason: reason.unwrap_or(place.reason.to_string()),
                    function: from_c(&tally.function),
                    packets: tally.packets,
                })
        };
        // A map that changes under its keys can give them again and again.
        let mut drops = Vec::from_iter(self.drops.keys().take(1024).filter_map(dropped));
        drops.sort_by_key(|it| std::cmp::Reverse(it.packets));
        drops.truncate(MOST_KEPT);
        if !drops.is_empty() {
            sample.network.get_or_insert_default().drops = drops;
        }
    }
}
