// SPDX-License-Identifier: GPL-2.0

//! What belongs to what: owner, context, PD, then the objects in the PD.

use std::collections::{BTreeMap, HashMap, HashSet};

use rdmascope_internal::analysis::tree as current;
use rdmascope_internal::model::Object as _;
use serde::Serialize;

use crate::convert::Released;
use crate::model::{CmId, Context, Cq, Device, Kind, Mr, Object, Owner, Qp, Sample, Srq};
use crate::select::OwnerFilter;

/// An object of any kind.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Item<'a> {
    /// A context.
    Ctx(&'a Context),
    /// A PD, as one of its contexts holds it.
    Pd {
        /// The PD's id.
        id: u32,
        /// The owner of that context.
        owner: &'a Owner,
        /// How many contexts hold it; 0 for the kernel's.
        contexts: usize,
    },
    /// A QP.
    Qp(&'a Qp),
    /// A CQ.
    Cq(&'a Cq),
    /// An MR.
    Mr(&'a Mr),
    /// An SRQ.
    Srq(&'a Srq),
    /// An rdma_cm id.
    Cm(&'a CmId),
}

impl<'a> Item<'a> {
    /// Its kind, id and owner.
    pub fn identity(self) -> (Kind, u32, &'a Owner) {
        fn of<T: Object>(object: &T) -> (Kind, u32, &Owner) {
            (T::KIND, object.id(), object.owner())
        }

        match self {
            Self::Pd { id, owner, .. } => (Kind::Pd, id, owner),
            Self::Ctx(context) => of(context),
            Self::Qp(qp) => of(qp),
            Self::Cq(cq) => of(cq),
            Self::Mr(mr) => of(mr),
            Self::Srq(srq) => of(srq),
            Self::Cm(id) => of(id),
        }
    }
}

/// An object and those under it, which are grouped by kind.
#[derive(Debug, Serialize)]
pub struct Node<'a> {
    /// The name of its device.
    pub device: &'a str,
    /// The object.
    #[serde(flatten)]
    pub item: Item<'a>,
    /// What belongs to it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Node<'a>>,
}

/// Each owner's top nodes, with only the branches that lead to an owner that `filter` accepts.
///
/// Every object appears once, but for a shared PD, which is under each of its contexts.
pub fn build<'a>(sample: &'a Sample, filter: &OwnerFilter) -> BTreeMap<&'a Owner, Vec<Node<'a>>> {
    let converted = sample.current();
    let originals = Originals::of(sample);
    let roots = current::build(&converted, &filter.current()).into_iter();
    roots
        .filter_map(|(owner, nodes)| Some((*originals.owners.get(owner)?, originals.nodes(&nodes))))
        .collect()
}

/// Finds the caller's objects again, since a released node borrows from the caller's sample.
struct Originals<'a> {
    owners: HashSet<&'a Owner>,
    devices: HashSet<&'a str>,
    items: HashMap<(&'a str, Kind, (u32, u32)), Item<'a>>,
}

impl<'a> Originals<'a> {
    fn of(sample: &'a Sample) -> Self {
        let mut originals = Self {
            owners: sample.owners(),
            devices: HashSet::new(),
            items: HashMap::new(),
        };
        for device in &sample.devices {
            originals.devices.insert(&device.name);
            originals.add(device, Item::Ctx);
            originals.add(device, Item::Qp);
            originals.add(device, Item::Cq);
            originals.add(device, Item::Mr);
            originals.add(device, Item::Srq);
            originals.add(device, Item::Cm);
        }
        originals
    }

    fn add<T: Object>(&mut self, device: &'a Device, item: fn(&'a T) -> Item<'a>) {
        let objects = T::of(device).iter();
        self.items
            .extend(objects.map(|object| ((&*device.name, T::KIND, object.key()), item(object))));
    }

    fn nodes(&self, nodes: &[current::Node]) -> Vec<Node<'a>> {
        let node = |node: &current::Node| {
            let device = *self.devices.get(node.device)?;
            let (kind, id, owner) = node.item.identity();
            let item = match node.item {
                current::Item::Pd { contexts, .. } => Item::Pd {
                    id,
                    owner: self.owners.get(owner)?,
                    contexts,
                },
                current::Item::Qp(qp) => *self.items.get(&(device, kind, qp.key()))?,
                _ => *self.items.get(&(device, kind, (id, 0)))?,
            };
            Some(Node {
                device,
                item,
                children: self.nodes(&node.children),
            })
        };
        nodes.iter().filter_map(node).collect()
    }
}
