// SPDX-License-Identifier: GPL-2.0

//! Evidence about an owner, its completions and its limits.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use super::{seconds, Destination};
use crate::analysis::why::Subject;
use crate::model::Armed;
use crate::text::{plural, size};
use crate::world::limits::{Limit, Resource};
use crate::world::polling::{Conduct, Unattended};

#[derive(Clone, Copy)]
pub enum OfOwner<'a> {
    Held(Subject<'a>, u64, Option<u32>, Duration),
    OtherCqs { cqs: usize, completions: u64 },
    SentBy(Destination, Option<Subject<'a>>),
    Connections { first: Destination, count: usize },
    Armed(Armed),
    NoneWaiting,
    Conduct(Conduct, Duration),
    AwaitsEvent,
    Overtaken,
    Limit(Resource<'a>, u64, u64),
}

impl<'a> OfOwner<'a> {
    pub fn held(it: &Unattended<'a>) -> Self {
        let receives = it.cq.now.completions.receives;
        Self::Held(
            it.cq.into(),
            it.completions,
            receives,
            it.cq.device.interval(),
        )
    }

    pub fn limit(limit: &Limit<'a>) -> Self {
        Self::Limit(limit.resource, limit.used, limit.limit)
    }
}

impl Display for OfOwner<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Held(cq, completions, receives, interval) => {
                let (held, time) = (plural(completions, "completion"), seconds(interval));
                write!(f, "{cq} was not polled in {time}, though it held {held}")?;
                match receives {
                    Some(0) => f.write_str(" of sends"),
                    Some(_) => f.write_str(", with messages among them"),
                    None => Ok(()),
                }
            }
            Self::OtherCqs { cqs, completions } => write!(
                f,
                "the same goes for {} more in {}",
                completions,
                plural(cqs as u64, "other CQ")
            ),
            Self::SentBy(address, peer) => {
                write!(f, "the oldest message is from {address}")?;
                let owner = peer.and_then(|peer| Some((peer.owner_text()?, &peer.device.label)));
                owner.map_or(Ok(()), |(owner, on)| write!(f, ", of {owner} on {on}"))
            }
            Self::Connections { first, count: 1 } => write!(f, "its owner is connected to {first}"),
            Self::Connections { first, count } => {
                write!(
                    f,
                    "its owner is connected to {first}, and {} more",
                    count - 1
                )
            }
            Self::Armed(Armed::Next) => f.write_str(
                "the CQ was armed after they came, and only a later completion raises an event",
            ),
            Self::Armed(Armed::Solicited) => {
                f.write_str("the CQ is armed only for solicited completions")
            }
            Self::Armed(Armed::No) => {
                f.write_str("the CQ is not armed, and its channel holds no event")
            }
            Self::NoneWaiting => {
                f.write_str("no completion waits for it, but it may owe its peers a message")
            }
            Self::Conduct(conduct, interval) => {
                let did = match conduct {
                    Conduct::Running => "has been on a CPU",
                    Conduct::Asleep | Conduct::MostlyAsleep => "has been asleep",
                    Conduct::Stopped | Conduct::Frozen | Conduct::Unknown => "has waited",
                };
                let time = seconds(interval);
                write!(
                    f,
                    "its owner {did} for {time}, and none of its connections has moved"
                )
            }
            Self::AwaitsEvent => f.write_str("its owner sleeps until a completion comes"),
            Self::Overtaken => f.write_str(
                "it seems to hold more completions than it was given, so its owner reads stale \
                 ones, and a new one can find no room",
            ),
            Self::Limit(Resource::Memlock(_), used, limit) => {
                let (used, limit) = (size(used), size(limit));
                write!(f, "it pins {used}, and its memlock limit is {limit}")
            }
            Self::Limit(Resource::CgroupHandles(_), used, limit) => {
                write!(
                    f,
                    "it has {}, and rdma.max has hca_handle={limit}",
                    plural(used, "context")
                )
            }
            Self::Limit(Resource::CgroupObjects(_), used, limit) => {
                write!(
                    f,
                    "it has {}, and rdma.max has hca_object={limit}",
                    plural(used, "object")
                )
            }
            Self::Limit(Resource::Device(kind), used, limit) => {
                write!(f, "it has {used} of the {limit} {kind}s that it can have")
            }
        }
    }
}
