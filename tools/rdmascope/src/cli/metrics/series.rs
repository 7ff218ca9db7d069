// SPDX-License-Identifier: GPL-2.0

//! A snapshot as Prometheus metrics.
//!
//! No label holds a pid or an object's id, and only so many owners and cgroups get series of their
//! own, so the number of series does not follow the load.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::registry::{Metric, Registry};
use crate::model::{
    is_named, DeviceView, Host, ObjectKind, Owner, PortState, QpState, QueueFacts, Rds, Sample,
    Snapshot, Window,
};
use crate::views::usage::{self, Counts, Usage};
use crate::world::limits::{self, Limit, Resource};
use crate::{drivers, sources};

/// The metrics of `snapshot`. At most `limit` owners and cgroups are named.
pub fn gather(snapshot: &Snapshot, limit: usize) -> Registry {
    let window = drivers::listed(snapshot);
    let mut registry = Registry::default();
    host(&mut registry, snapshot);
    for view in &window.devices {
        ports(&mut registry, view);
        objects(&mut registry, view);
        queues(&mut registry, view);
    }
    owners(&mut registry, &window, &snapshot.sample, limit);
    cgroups(&mut registry, &snapshot.sample, limit);
    if let Some(sockets) = &snapshot.sample.rds {
        rds(&mut registry, sockets, limit);
    }
    registry
}

fn host(registry: &mut Registry, snapshot: &Snapshot) {
    const OMITTED: Metric = (
        "omissions",
        "Things that could not be read, by what they concern.",
    );
    const TIME: Metric = ("sample_timestamp_seconds", "When the data was collected.");
    const DEVICES: Metric = ("devices", "RDMA devices.");
    const MODULE: Metric = (
        "module_loaded",
        "Whether one of rdmascope's kernel modules is loaded.",
    );

    let (host, sample) = (&snapshot.host, &snapshot.sample);
    registry.add(TIME, &[], sample.time_ns / 1_000_000_000);
    registry.add(DEVICES, &[], sample.devices.len() as u64);
    for omission in &snapshot.omitted {
        let topic = serde_json::json!(omission.topic);
        registry.add(OMITTED, &[("topic", topic.as_str().unwrap_or_default())], 1);
    }
    for module in sources::MODULES {
        registry.add(
            MODULE,
            &[("module", module)],
            u64::from(host.has_module(module)),
        );
    }
}

fn ports(registry: &mut Registry, view: &DeviceView) {
    const INFO: Metric = ("device_info", "A device's driver and firmware.");
    const ACTIVE: Metric = ("port_active", "Whether a port is in the state ACTIVE.");
    const EVENTS: Metric = (
        "port_events_total",
        "A port's counters, under the driver's names.",
    );
    const LEVEL: Metric = (
        "port_level",
        "Those of a port's counters that can also fall.",
    );
    const WHOLE: Metric = (
        "device_events_total",
        "The counters that belong to no one port.",
    );
    const UNREAD: Metric = ("unread_ports", "Ports that could not be queried.");

    let device = view.now.device;
    let on = ("device", device.name.as_str());
    let driver = ("driver", device.driver.as_deref().unwrap_or_default());
    let firmware = ("firmware", device.firmware.as_deref().unwrap_or_default());
    registry.add(INFO, &[on, driver, firmware], 1);
    for port in &device.ports {
        let number = port.number.to_string();
        let at = ("port", number.as_str());
        registry.add(
            ACTIVE,
            &[on, at],
            u64::from(port.state == PortState::Active),
        );
        for (counter, &value) in port.counters.iter().chain(&port.netdev_counters) {
            let is_gauge = view.quirks.gauges.iter().any(|it| is_named(it, counter));
            let metric = if is_gauge { LEVEL } else { EVENTS };
            registry.add(metric, &[on, at, ("counter", counter)], value);
        }
    }
    for (counter, &value) in &device.counters {
        registry.add(WHOLE, &[on, ("counter", counter)], value);
    }
    let unread = device.unread_ports.len() as u64;
    registry.add(UNREAD, &[on], (unread > 0).then_some(unread));
}

fn objects(registry: &mut Registry, view: &DeviceView) {
    const UNLISTED: Metric = (
        "unlisted_objects",
        "Objects that the kernel counts, and could not list.",
    );
    const OBJECTS: Metric = ("objects", "Objects on a device.");
    const LIMIT: Metric = ("objects_limit", "The most objects that a device can have.");
    const QPS: Metric = ("qps", "QPs in each state.");
    const SHARED: Metric = ("shared_pds", "PDs that several contexts hold.");

    let device = view.now.device;
    let is_whole = |kind: ObjectKind| !device.unlisted.contains_key(kind.name());
    let on = ("device", device.name.as_str());
    let counts = Counts::of(device);
    for kind in ObjectKind::ALL {
        let labels = [on, ("kind", kind.name())];
        let unlisted = device.unlisted.get(kind.name()).copied();
        let count = unlisted
            .unwrap_or(Some(0))
            .map(|more| counts[kind].saturating_add(more));
        registry.add(OBJECTS, &labels, count);
        registry.add(UNLISTED, &labels, unlisted.flatten());
        let charge = device.limits.get(kind.name());
        registry.add(LIMIT, &labels, charge.and_then(|charge| charge.limit));
    }
    let mut states: BTreeMap<_, u64> = QpState::KNOWN.iter().map(|&state| (state, 0)).collect();
    for qp in &device.qps {
        *states.entry(qp.state).or_default() += 1;
    }
    for (state, count) in states.into_iter().filter(|_| is_whole(ObjectKind::Qp)) {
        registry.add(QPS, &[on, ("state", &state.to_string())], count);
    }
    let shared = device.pds.iter().filter(|pd| !pd.sharers.is_empty());
    // Without the module, the kernel names one context of each PD.
    let is_known = view.snapshot.host.has_module(Host::NLDEV_MODULE) && is_whole(ObjectKind::Pd);
    registry.add(SHARED, &[on], is_known.then_some(shared.count() as u64));
}

fn queues(registry: &mut Registry, view: &DeviceView) {
    const ENTRIES: Metric = (
        "queue_entries",
        "Work requests or completions in all queues of a type.",
    );
    const FULL: Metric = ("full_queues", "Queues that have no room for another entry.");
    const OVERRUN: Metric = ("overrun_cqs", "CQs that have lost a completion.");

    let on = ("device", view.now.device.name.as_str());
    let facts = &view.now.facts;
    let fills = |queues: &mut dyn Iterator<Item = &QueueFacts>| {
        Vec::from_iter(queues.filter_map(|it| it.fill))
    };
    let (qps, srqs, cqs) = (&facts.qps, &facts.srqs, &facts.cqs);
    let types = [
        ("send", fills(&mut qps.iter().map(|it| &it.send_queue))),
        (
            "receive",
            fills(&mut qps.iter().map(|it| &it.receive_queue)),
        ),
        ("shared", fills(&mut srqs.iter().map(|it| &it.queue))),
        ("completion", fills(&mut cqs.iter().map(|it| &it.queue))),
    ];
    for (queue, fills) in types {
        let labels = [on, ("queue", queue)];
        let (depths, full) = (
            fills.iter().map(|f| f.depth),
            fills.iter().map(|f| f.is_full().into()),
        );
        registry.add(ENTRIES, &labels, depths.reduce(u64::saturating_add));
        registry.add(FULL, &labels, full.reduce(u64::saturating_add));
    }
    let overrun = facts
        .cqs
        .iter()
        .filter_map(|cq| cq.has_overrun().map(u64::from));
    registry.add(OVERRUN, &[on], overrun.reduce(u64::saturating_add));
}

/// The labels of `owner`. Processes that agree in name and cgroup share them.
fn owner_labels<'a>(sample: &'a Sample, owner: &'a Owner) -> [(&'static str, &'a str); 3] {
    let process = sample.process(owner);
    let name = match owner {
        Owner::Kernel { module, .. } => module,
        _ => process.map_or("", |process| &process.name),
    };
    let cgroup = process.and_then(|process| process.cgroup.as_deref());
    [
        ("owner", owner.kind()),
        ("name", name),
        ("cgroup", cgroup.unwrap_or_default()),
    ]
}

fn owners<'a>(registry: &mut Registry, window: &'a Window<'a>, sample: &'a Sample, limit: usize) {
    const OBJECTS: Metric = (
        "owner_objects",
        "Objects that an owner holds. A shared PD counts for each sharer.",
    );
    const REGISTERED: Metric = (
        "owner_registered_bytes",
        "Lengths of an owner's MRs that are not on demand.",
    );
    const ON_DEMAND: Metric = (
        "owner_on_demand_bytes",
        "Lengths of an owner's on-demand MRs.",
    );
    const RINGS: Metric = (
        "owner_ring_bytes",
        "Memory in the rings of an owner's QPs, CQs and SRQs.",
    );
    const PINNED: Metric = ("owner_pinned_bytes", "Memory that an owner has pinned.");
    const REST: [(&str, &str); 3] = [("owner", "other"), ("name", ""), ("cgroup", "")];

    let mut groups = BTreeMap::<_, Usage>::new();
    let totals = usage::by_owner(window);
    for (owner, usage) in &totals {
        *groups.entry(owner_labels(sample, owner)).or_default() += *usage;
    }
    // Half of the places go to the most memory, so that neither kind of hog hides behind the other.
    let mut ranked = Vec::from_iter(groups);
    ranked.sort_by_key(|(_, usage)| Reverse(usage.registered_bytes));
    let by_memory = ranked
        .iter()
        .take(limit / 2)
        .filter(|(_, usage)| usage.registered_bytes > 0)
        .count();
    ranked[by_memory..].sort_by_key(|(_, usage)| Reverse(usage.objects.total()));
    let named: BTreeMap<_, _> = ranked.into_iter().take(limit).collect();
    let labels = |owner| {
        Some(owner_labels(sample, owner))
            .filter(|l| named.contains_key(l))
            .unwrap_or(REST)
    };

    let of_processes = totals
        .keys()
        .filter_map(|&owner| Some((owner.pid()?, labels(owner))));
    memlocks(registry, window, &of_processes.collect());
    for (owner, usage) in totals {
        registry.add(PINNED, &labels(owner), usage.pinned_bytes);
    }
    for view in &window.devices {
        let device = view.now.device;
        for (owner, usage) in usage::on_device(view) {
            let labels = [&labels(owner)[..], &[("device", &device.name)]].concat();
            registry.add(REGISTERED, &labels, usage.registered_bytes);
            registry.add(ON_DEMAND, &labels, usage.on_demand_bytes);
            registry.add(RINGS, &labels, usage.ring_bytes);
            for kind in ObjectKind::ALL
                .into_iter()
                .filter(|it| !device.unlisted.contains_key(it.name()))
            {
                let labels = [&labels[..], &[("kind", kind.name())]].concat();
                registry.add(OBJECTS, &labels, usage.objects[kind]);
            }
        }
    }
}

/// A sum would hide one process at its limit, so each set of `labels` has the one nearest to it.
fn memlocks<'a>(
    registry: &mut Registry,
    window: &'a Window<'a>,
    labels: &BTreeMap<u32, [(&'static str, &str); 3]>,
) {
    const USED: Metric = (
        "owner_memlock_used_bytes",
        "Memory pinned by that process of an owner which is nearest to its memlock limit.",
    );
    const LIMIT: Metric = ("owner_memlock_bytes", "That process's memlock limit.");

    let mut limits = limits::of_processes(window);
    limits.sort_by_key(|limit| (limit.percent(), limit.used));
    let labelled = |limit: Limit<'a>| match limit.resource {
        Resource::Memlock(owner) => Some((labels.get(&owner.pid()?)?, limit)),
        _ => None,
    };
    let mut nearest = BTreeMap::new();
    nearest.extend(limits.into_iter().filter_map(labelled));
    for (labels, limit) in nearest {
        registry.add(USED, labels, limit.used);
        registry.add(LIMIT, labels, limit.limit);
    }
}

fn cgroups(registry: &mut Registry, sample: &Sample, limit: usize) {
    const USED: Metric = (
        "cgroup_used",
        "What an rdma cgroup with a limit is charged for.",
    );
    const LIMIT: Metric = ("cgroup_limit", "An rdma cgroup's limit.");

    let mut limited: Vec<_> = sample
        .cgroups
        .iter()
        .filter(|cgroup| cgroup.is_limited())
        .collect();
    limited.sort_by_key(|cgroup| {
        Reverse(cgroup.devices.iter().filter_map(|d| d.percent_used()).max())
    });
    for cgroup in limited.into_iter().take(limit) {
        for device in &cgroup.devices {
            for (resource, charge) in [
                ("hca_handle", device.handles),
                ("hca_object", device.objects),
            ] {
                let labels = [
                    ("cgroup", &*cgroup.path),
                    ("device", &device.device),
                    ("resource", resource),
                ];
                registry.add(USED, &labels, charge.used);
                registry.add(LIMIT, &labels, charge.limit);
            }
        }
    }
}

fn rds(registry: &mut Registry, rds: &Rds, limit: usize) {
    const MRS: Metric = ("rds_mrs", "MRs that a program's RDS sockets hold.");
    const WAITS: Metric = (
        "rds_pool_waits_total",
        "Times that an RDS MR pool was at its limit.",
    );
    const DEPLETED: Metric = (
        "rds_pool_depleted_total",
        "Times that flushing a pool did not help.",
    );

    let mut programs = BTreeMap::<&str, u64>::new();
    for socket in &rds.sockets {
        let held = programs.entry(&socket.program).or_default();
        *held = held.saturating_add(socket.in_use);
    }
    let mut ranked = Vec::from_iter(programs);
    ranked.sort_by_key(|&(_, held)| Reverse(held));
    for (rank, (name, held)) in ranked.into_iter().enumerate() {
        let (owner, name) = if rank < limit {
            ("process", name)
        } else {
            ("other", "")
        };
        registry.add(MRS, &[("owner", owner), ("name", name)], held);
    }
    for pool in &rds.pools {
        registry.add(WAITS, &[("pool", &pool.name)], pool.waits);
        registry.add(DEPLETED, &[("pool", &pool.name)], pool.depleted);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::metrics::registry::write;
    use crate::model::{Context, Device, Process};

    /// The lines of `rdmascope_owner_objects` for contexts, when each of `names` holds one.
    fn context_series(names: &[String], limit: usize) -> Vec<String> {
        let mut snapshot = Snapshot::default();
        let mut device = Device::default();
        for (pid, name) in (1..).zip(names) {
            let (name, owner) = (name.clone(), Owner::Process { pid });
            device.contexts.push(Context {
                id: pid,
                owner,
                unlisted_qps: None,
            });
            snapshot.sample.processes.push(Process {
                pid,
                name,
                ..Process::default()
            });
        }
        snapshot.sample.devices.push(device);
        let mut text = Vec::new();
        write(&mut text, &gather(&snapshot, limit).families()).unwrap();
        let text = String::from_utf8(text).unwrap();
        let lines = text
            .lines()
            .filter(|line| line.contains(r#"kind="ctx",name"#));
        lines.map(String::from).collect()
    }

    #[test]
    fn owners_past_the_limit_are_summed_into_one_series() {
        let names: Vec<_> = (0..1000).map(|n| format!("job{n}")).collect();
        let series = context_series(&names, 5);
        assert_eq!(series.len(), 6);
        assert!(series[0].ends_with(r#"owner="other"} 995"#), "{series:?}");
    }

    #[test]
    fn names_that_escape_alike_make_one_series() {
        let series = context_series(&["\"a\n".into(), "\"a\\n".into()], 5);
        assert_eq!(series.len(), 1);
        assert!(
            series[0].ends_with(r#"name="\"a\\n",owner="process"} 2"#),
            "{series:?}"
        );
    }
}
