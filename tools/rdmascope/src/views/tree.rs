// SPDX-License-Identifier: GPL-2.0

//! What belongs to what: owner, context, PD, then the objects in the PD.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::model::{CmId, Context, Cq, Device, Mr, Object, ObjectKind, Owner, Pd, Qp, Sample, Srq};
use crate::world::select::OwnerFilter;

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Item<'a> {
    Ctx(&'a Context),
    /// A PD, as one of its contexts holds it.
    Pd {
        id: u32,
        /// The owner of that context.
        owner: &'a Owner,
        /// How many contexts hold it; 0 for the kernel's.
        contexts: usize,
    },
    Qp(&'a Qp),
    Cq(&'a Cq),
    Mr(&'a Mr),
    Srq(&'a Srq),
    Cm(&'a CmId),
}

impl<'a> Item<'a> {
    pub fn identity(self) -> (ObjectKind, u32, &'a Owner) {
        fn of<T: Object>(object: &T) -> (ObjectKind, u32, &Owner) {
            (T::KIND, object.id(), object.owner())
        }

        match self {
            Self::Pd { id, owner, .. } => (ObjectKind::Pd, id, owner),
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
    pub device: &'a str,
    #[serde(flatten)]
    pub item: Item<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Node<'a>>,
}

/// Each owner's top nodes, with only the branches that lead to an owner that `filter` accepts.
///
/// Every object appears once, but for a shared PD, which is under each of its contexts.
pub fn build<'a>(sample: &'a Sample, filter: &OwnerFilter) -> BTreeMap<&'a Owner, Vec<Node<'a>>> {
    let mut roots = BTreeMap::<_, Vec<_>>::new();
    for device in &sample.devices {
        let mut nodes = arrange(device);
        prune(&mut nodes, &|owner| filter.matches(sample, owner));
        for node in nodes {
            roots.entry(node.item.identity().2).or_default().push(node);
        }
    }
    roots
}

fn prune(nodes: &mut Vec<Node<'_>>, wanted: &impl Fn(&Owner) -> bool) {
    nodes.retain_mut(|node| {
        prune(&mut node.children, wanted);
        !node.children.is_empty() || wanted(node.item.identity().2)
    });
}

/// The top nodes of `device`. An object whose parent the kernel does not name is one of them.
fn arrange(device: &Device) -> Vec<Node<'_>> {
    let node = |item, children| Node {
        device: &device.name,
        item,
        children,
    };
    let mut top = Vec::new();

    // The kernel names an object's PD but not its context. Of a shared PD's contexts, it belongs
    // to its owner's; an object made through an inherited descriptor has none, and takes the first.
    let mut homes = HashMap::new();
    for pd in &device.pds {
        for (context, owner) in pd.holders() {
            homes.entry((pd.id, owner)).or_insert(context);
        }
    }
    let mut in_pd = HashMap::<_, Vec<_>>::new();
    let qps = device.qps.iter().map(|qp| (qp.pd, Item::Qp(qp)));
    let mrs = device.mrs.iter().map(|mr| (mr.pd, Item::Mr(mr)));
    let srqs = device.srqs.iter().map(|srq| (srq.pd, Item::Srq(srq)));
    for (pd, item) in qps.chain(mrs).chain(srqs) {
        let siblings = match pd.and_then(|id| device.find::<Pd>(id)) {
            Some(pd) => {
                let own = homes.get(&(pd.id, item.identity().2)).copied();
                let context = own.or_else(|| Some(pd.holders().next()?.0));
                in_pd.entry((pd.id, context)).or_default()
            }
            None => &mut top,
        };
        siblings.push(node(item, Vec::new()));
    }

    let mut in_context = HashMap::<_, Vec<_>>::new();
    let mut place = |context: Option<u32>, node| match context
        .filter(|&id| device.find::<Context>(id).is_some())
    {
        Some(id) => in_context.entry(id).or_default().push(node),
        None => top.push(node),
    };
    for pd in &device.pds {
        let contexts = pd.holders().count();
        let holders = pd.holders().map(|(context, owner)| (Some(context), owner));
        for (context, owner) in holders.chain((contexts == 0).then_some((None, &pd.owner))) {
            let id = pd.id;
            let children = in_pd.remove(&(id, context)).unwrap_or_default();
            place(
                context,
                node(
                    Item::Pd {
                        id,
                        owner,
                        contexts,
                    },
                    children,
                ),
            );
        }
    }
    for cq in &device.cqs {
        place(cq.context, node(Item::Cq(cq), Vec::new()));
    }

    for context in &device.contexts {
        let children = in_context.remove(&context.id).unwrap_or_default();
        top.push(node(Item::Ctx(context), children));
    }
    top.extend(
        device
            .cm_ids
            .iter()
            .map(|id| node(Item::Cm(id), Vec::new())),
    );
    top.sort_by_key(|node| node.item.identity().0);
    top
}
