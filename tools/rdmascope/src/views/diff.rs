// SPDX-License-Identifier: GPL-2.0

//! What changed between two snapshots.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use serde::Serialize;
use serde_json::{json, Value};

use super::usage::{self, Usage};
use crate::model::{
    CmId, Context, Cq, Device, Host, Mr, Object, ObjectKind, Owner, Pd, Port, Qp, Sample, Snapshot,
    SocketMrs, Srq, Topic, Window,
};
use crate::text;
use crate::world::select::OwnerFilter;

/// The fields that a reader without `CAP_NET_ADMIN` does not get.
const KEYS: [&str; 4] = ["lkey", "rkey", "local_dma_lkey", "unsafe_global_rkey"];

#[derive(Debug, PartialEq, Serialize)]
pub struct Change {
    pub change: ChangeKind,
    /// `host`, `device`, `port`, `owner`, `rds` for a socket, or the [`ObjectKind::name`] of an object.
    pub kind: &'static str,
    /// The device that it is, or is on.
    pub device: Option<String>,
    /// An object's id, or a port's number.
    pub id: Option<u32>,
    /// The owner, as [`Sample::describe`] names it.
    pub holder: Option<String>,
    /// The values that differ. For an owner, also when it came or went.
    pub fields: Vec<FieldChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Removed,
    Changed,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct FieldChange {
    /// Its JSON key, with dots between the keys of nested objects.
    pub name: String,
    pub old: Value,
    pub new: Value,
}

/// Whether pids and object ids mean the same in the snapshots of both.
pub fn same_boot(old: &Host, new: &Host) -> bool {
    old.boot_id == new.boot_id
}

/// What `owner` is matched by: across boots, a process's name alone. It is safe to print.
pub fn holder(sample: &Sample, owner: &Owner, same_boot: bool) -> String {
    match sample.process(owner) {
        Some(process) if !same_boot => text::safe(&process.name).into(),
        _ => sample.describe(owner),
    }
}

/// Whether there is a `filter`, and it leaves nothing of `window` to compare.
pub fn selects_nobody(window: &Window, filter: &OwnerFilter) -> bool {
    !filter.is_empty()
        && window.snapshots.iter().all(|Snapshot { sample, .. }| {
            let mut owners = usage::by_owner(window).into_keys();
            let mut sockets = sample.rds.iter().flat_map(|rds| &rds.sockets);
            !owners.any(|owner| filter.matches(sample, owner))
                && !sockets.any(|socket| filter.made(sample, socket))
        })
}

/// The differences, from the general to the particular.
///
/// Across boots or machines, owners are matched by name and single objects are not compared.
/// With a `filter`, only what the chosen owners hold is. Each window is on one snapshot.
pub fn compare(old: &Window, new: &Window, filter: &OwnerFilter) -> Vec<Change> {
    let usages = [old, new].map(usage::by_owner);
    let ([old], [new]) = (old.snapshots, new.snapshots) else {
        return Vec::new();
    };
    let lacks = |topic| {
        old.omitted
            .iter()
            .chain(&new.omitted)
            .any(|o| o.topic == topic)
    };
    // What one side was not allowed to see has not changed for that.
    let mut ignored = vec!["raw", "in_user_namespace", "missing_modules"];
    // A look at this machine for a diff does not ask for these, and older snapshots lack them.
    ignored.extend([
        "queried",
        "probed",
        "unlisted_qps",
        "raised_error",
        "subtype",
    ]);
    ignored.extend(["netdev_counters", "sm_lid"]);
    ignored.extend(KEYS.iter().filter(|_| lacks(Topic::Keys)));
    ignored.extend(lacks(Topic::Details).then_some("driver"));
    let mut diff = Diff {
        old: &old.sample,
        new: &new.sample,
        same_boot: same_boot(&old.host, &new.host),
        ignored,
        filter,
        changes: Vec::new(),
    };

    let devices = pair(&old.sample.devices, &new.sample.devices, |device| {
        &device.name
    });
    if filter.is_empty() {
        diff.record(Subject::of("host"), Some(&old.host), Some(&new.host));
        for (&name, &(old, new)) in &devices {
            diff.device(name, old, new);
        }
    }
    diff.owners(usages);
    if diff.same_boot {
        diff.rds();
        for (&name, &(old, new)) in &devices {
            diff.objects::<Context>(name, old, new);
            diff.objects::<Pd>(name, old, new);
            diff.objects::<Qp>(name, old, new);
            diff.objects::<Cq>(name, old, new);
            diff.objects::<Mr>(name, old, new);
            diff.objects::<Srq>(name, old, new);
            diff.objects::<CmId>(name, old, new);
        }
    }
    diff.changes
}

#[derive(Clone, Default)]
struct Subject<'a> {
    kind: &'static str,
    device: Option<&'a str>,
    id: Option<u32>,
    holder: Option<String>,
}

impl Subject<'_> {
    fn of(kind: &'static str) -> Self {
        Self {
            kind,
            ..Self::default()
        }
    }
}

struct Diff<'a> {
    old: &'a Sample,
    new: &'a Sample,
    same_boot: bool,
    ignored: Vec<&'static str>,
    filter: &'a OwnerFilter,
    changes: Vec<Change>,
}

impl Diff<'_> {
    fn push(&mut self, change: ChangeKind, subject: Subject<'_>, fields: Vec<FieldChange>) {
        self.changes.push(Change {
            change,
            kind: subject.kind,
            device: subject.device.map(String::from),
            id: subject.id,
            holder: subject.holder,
            fields,
        });
    }

    fn record<T: Serialize>(&mut self, subject: Subject<'_>, old: Option<T>, new: Option<T>) {
        match (old, new) {
            (None, _) => self.push(ChangeKind::Added, subject, Vec::new()),
            (_, None) => self.push(ChangeKind::Removed, subject, Vec::new()),
            (Some(old), Some(new)) => {
                let fields = self.fields("", &json!(old), &json!(new));
                if !fields.is_empty() {
                    self.push(ChangeKind::Changed, subject, fields);
                }
            }
        }
    }

    fn fields(&self, name: &str, old: &Value, new: &Value) -> Vec<FieldChange> {
        match (old, new) {
            _ if old == new || self.ignored.contains(&name) => Vec::new(),
            (Value::Object(a), Value::Object(b)) => {
                let keys: BTreeSet<_> = a.keys().chain(b.keys()).collect();
                let dot = if name.is_empty() { "" } else { "." };
                let nested =
                    |key: &String| self.fields(&format!("{name}{dot}{key}"), &old[key], &new[key]);
                keys.into_iter().flat_map(nested).collect()
            }
            _ => vec![FieldChange {
                name: name.into(),
                old: old.clone(),
                new: new.clone(),
            }],
        }
    }

    fn device(&mut self, name: &str, old: Option<&Device>, new: Option<&Device>) {
        let subject = |kind, id| Subject {
            device: Some(name),
            id,
            ..Subject::of(kind)
        };
        let summary = |d: &Device| json!({"index": d.index, "node_guid": d.node_guid, "firmware": d.firmware});
        self.record(subject("device", None), old.map(summary), new.map(summary));
        let (Some(old), Some(new)) = (old, new) else {
            return;
        };
        let summary = |port: &Port| {
            let mut summary = json!(port);
            summary["gids"] = port.gids.iter().map(|gid| json!(gid.address)).collect();
            summary
        };
        for (number, (old, new)) in pair(&old.ports, &new.ports, |port| port.number) {
            // Only a snapshot reads the rate, and not one of version 0.1.
            let has_rates = [old, new]
                .iter()
                .all(|it| it.is_none_or(|it| it.rate.is_some()));
            let summary = |port: &Port| {
                let rate = port.rate.clone().filter(|_| has_rates);
                summary(&Port {
                    rate,
                    ..port.clone()
                })
            };
            self.record(
                subject("port", Some(number)),
                old.map(summary),
                new.map(summary),
            );
        }
    }

    fn owners(&mut self, [old, new]: [BTreeMap<&Owner, Usage>; 2]) {
        let totals = |sample: &Sample, mut usages: BTreeMap<&Owner, Usage>| {
            usages.retain(|owner, _| self.filter.matches(sample, owner));
            let mut totals = BTreeMap::<_, Usage>::new();
            for (owner, usage) in usages {
                let holder = holder(sample, owner, self.same_boot);
                *totals.entry(holder).or_default() += usage;
            }
            Vec::from_iter(totals)
        };
        let (old, new) = (totals(self.old, old), totals(self.new, new));
        for (holder, (old, new)) in pair(&old, &new, |(holder, _)| holder) {
            let usage = |side: Option<&(_, Usage)>| {
                json!(side.map(|&(_, usage)| usage).unwrap_or_default())
            };
            let mut fields = self.fields("", &usage(old), &usage(new));
            fields.retain(|field| !field.old.is_null() && !field.new.is_null());
            let change = match (old, new) {
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Removed,
                _ if fields.is_empty() => continue,
                _ => ChangeKind::Changed,
            };
            let subject = Subject {
                holder: Some(holder.clone()),
                ..Subject::of("owner")
            };
            self.push(change, subject, fields);
        }
    }

    /// Compares bound RDS sockets: only those can hold MRs, and their address identifies them.
    fn rds(&mut self) {
        let (Some(old), Some(new)) = (&self.old.rds, &self.new.rds) else {
            return;
        };
        let key = |socket: &SocketMrs| (socket.address, socket.port, socket.program.clone());
        for ((address, port, program), (old, new)) in pair(&old.sockets, &new.sockets, key) {
            let chosen = |sample, socket: Option<&SocketMrs>| {
                socket.is_some_and(|socket| self.filter.made(sample, socket))
            };
            let Some(address) = address.filter(|_| chosen(self.old, old) || chosen(self.new, new))
            else {
                continue;
            };
            let subject = Subject {
                holder: Some(format!(
                    "{} at {}",
                    text::safe(&program),
                    SocketAddr::new(address, port)
                )),
                ..Subject::of("rds")
            };
            self.record(subject, old, new);
        }
    }

    fn objects<T: Object + PartialEq>(
        &mut self,
        name: &str,
        old: Option<&Device>,
        new: Option<&Device>,
    ) {
        let recreated = old.map(|device| device.index) != new.map(|device| device.index);
        let (old, new) = (old.map_or(&[][..], T::of), new.map_or(&[][..], T::of));
        for ((id, _), (old, new)) in pair(old, new, T::key) {
            let subject = |sample: &Sample, object: &T| Subject {
                device: Some(name),
                id: Some(id),
                holder: Some(sample.describe(object.owner())),
                ..Subject::of(T::KIND.name())
            };
            let old_chosen = old.filter(|&old| self.filter.holds(self.old, old));
            let new_chosen = new.filter(|&new| self.filter.holds(self.new, new));
            match (old, new) {
                (Some(old), Some(new)) if !recreated && self.is_same(old, new) => {
                    if old != new && old_chosen.or(new_chosen).is_some() {
                        self.record(subject(self.new, new), Some(old), Some(new));
                    }
                }
                _ => {
                    if let Some(old) = old_chosen {
                        self.push(ChangeKind::Removed, subject(self.old, old), Vec::new());
                    }
                    if let Some(new) = new_chosen {
                        self.push(ChangeKind::Added, subject(self.new, new), Vec::new());
                    }
                }
            }
        }
    }

    /// Whether two objects with one id are one object, and not an id that was used again.
    fn is_same<T: Object>(&self, old: &T, new: &T) -> bool {
        let start = |sample: &Sample, owner| sample.process(owner).map(|p| p.start_ticks);
        match (old.owner(), new.owner()) {
            // A shared PD passes from one sharer to the next.
            _ if T::KIND == ObjectKind::Pd && !old.sharers().is_empty() => true,
            (a @ Owner::Process { .. }, b @ Owner::Process { .. }) => {
                let starts = start(self.old, a).zip(start(self.new, b));
                a == b && starts.is_none_or(|(a, b)| a == b)
            }
            (a, b) => a.is_kernel() == b.is_kernel(),
        }
    }
}

/// Matches the items of two lists by `key`.
fn pair<'a, T, K: Ord>(
    old: &'a [T],
    new: &'a [T],
    key: impl Fn(&'a T) -> K,
) -> BTreeMap<K, (Option<&'a T>, Option<&'a T>)> {
    let mut pairs: BTreeMap<_, _> = old
        .iter()
        .map(|item| (key(item), (Some(item), None)))
        .collect();
    for item in new {
        pairs.entry(key(item)).or_insert((None, None)).1 = Some(item);
    }
    pairs
}
