// SPDX-License-Identifier: GPL-2.0

//! The matcher of peers. Two ends belong together if the route of one is the other's, reversed.

use std::net::Ipv6Addr;

/// Where a QP sends from and to, each as a GID and a QPN. A GID may be unknown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub from: (Option<Ipv6Addr>, u32),
    pub to: (Option<Ipv6Addr>, u32),
}

impl Route {
    pub fn reversed(self) -> Self {
        Self {
            from: self.to,
            to: self.from,
        }
    }
}

/// One end of a connection, in a sample or in a history.
pub trait End: Copy {
    fn route(self) -> Route;

    /// When it was connected, where several may have had one route in turn.
    fn since_ns(self) -> u64 {
        0
    }
}

pub struct Routes<T>(Vec<T>);

impl<T: End> Routes<T> {
    pub fn new(ends: impl IntoIterator<Item = T>) -> Self {
        let mut ends = Vec::from_iter(ends);
        ends.sort_unstable_by_key(|end| (end.route(), end.since_ns()));
        Self(ends)
    }

    /// The ends that have `route`, the earliest first.
    pub fn on(&self, route: Route) -> &[T] {
        let rest = &self.0[self.0.partition_point(|end| end.route() < route)..];
        &rest[..rest.partition_point(|end| end.route() == route)]
    }

    /// Of the ends that point back at `end`, the one that was connected nearest in time. A QP that
    /// is connected to itself is its own peer.
    pub fn nearest_opposite(&self, end: T) -> Option<T> {
        let (opposite, since) = (self.on(end.route().reversed()), end.since_ns());
        let next = opposite.partition_point(|other| other.since_ns() < since);
        let near = opposite.iter().take(next + 1).skip(next.saturating_sub(1));
        near.copied()
            .min_by_key(|other| other.since_ns().abs_diff(since))
    }
}
