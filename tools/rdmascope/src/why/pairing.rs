// SPDX-License-Identifier: GPL-2.0

//! Finding the other end of a connection.

use super::end::End;
use super::scene::{Scene, Site};
use crate::model::{Qp, Topic};

/// What is at the address that a QP sends to.
#[derive(Clone, Copy)]
pub(super) enum Target<'s, 'a> {
    /// A QP with an rxe record. It need not send back.
    End(&'s End<'a>),
    /// A QP of which only the state is known.
    Opaque(Site<'a>, &'a Qp),
    /// This device has the GID, and in neither sample a QP with the number.
    Missing(Site<'a>),
    /// No snapshot settles it.
    Unknown,
}

impl<'a> Scene<'a> {
    /// Follows `end`'s destination GID and QPN.
    pub fn target_of(&self, end: &End<'a>) -> Target<'_, 'a> {
        let Some(address) = end.target() else {
            return Target::Unknown;
        };
        // Separate networks can repeat an address, but a device's own never leaves it.
        let mut sites: Vec<Site> = self.sites_with_gid(address.gid).collect();
        if sites.iter().any(|site| site.index == end.site.index) {
            sites = vec![end.site];
        }

        let targets = sites.iter().map(|&site| self.look_up(site, address.qpn));
        let present: Vec<Target> = targets
            .filter(|target| !matches!(target, Target::Missing(_)))
            .collect();
        let answers = |target: &Target| matches!(target, Target::End(peer) if peer.sends_to(end));
        match (&present[..], sites.first()) {
            ([], Some(&site)) => Target::Missing(site),
            ([only], _) => *only,
            _ => {
                let mut answering = present.into_iter().filter(answers);
                match (answering.next(), answering.next()) {
                    (Some(only), None) => only,
                    _ => Target::Unknown,
                }
            }
        }
    }

    fn look_up(&self, site: Site<'a>, qpn: u32) -> Target<'_, 'a> {
        if let Some(end) = self.end(&site, qpn) {
            return Target::End(end);
        }
        if let Some(qp) = site.now.find::<Qp>(qpn) {
            return Target::Opaque(site, qp);
        }
        // Other drivers let a process make QPs that the kernel does not list.
        let omitted = &site.snapshot.omitted;
        let complete = site.now.is_rxe() && omitted.iter().all(|o| o.topic != Topic::Objects);
        match site.before {
            Some(before) if complete && before.find::<Qp>(qpn).is_none() => Target::Missing(site),
            _ => Target::Unknown,
        }
    }

    /// The QP that `end` sends to, if it sends back.
    pub fn peer_of(&self, end: &End<'a>) -> Option<&End<'a>> {
        match self.target_of(end) {
            Target::End(peer) if peer.sends_to(end) => Some(peer),
            _ => None,
        }
    }

    /// A QP that sends to `end` while `end` sends elsewhere: the peer that it was meant to have.
    pub fn suitor_of(&self, end: &End<'a>) -> Option<&End<'a>> {
        self.ends_sending_to(end.address()?).find(|other| {
            !end.sends_to(other) && matches!(self.target_of(other), Target::End(it) if it.is(end))
        })
    }
}
