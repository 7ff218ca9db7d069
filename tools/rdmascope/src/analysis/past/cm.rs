// SPDX-License-Identifier: GPL-2.0

//! Connections that rdma_cm could not make, and that their process did not make later.

use std::net::SocketAddr;
use std::rc::Rc;

use super::bounded::Bounded;
use super::found::Found;
use super::{sequel, state, words, Life, LifeKey, Site};
use crate::analysis::why::causes::{recorded, setup};
use crate::model::{CmEvent, CmNews, ObjectKind};

struct Attempt {
    site: Site,
    life: Rc<Life>,
    news: CmNews,
    to: SocketAddr,
    at: u64,
}

#[derive(Default)]
pub struct Attempts(Bounded<(LifeKey, SocketAddr), Attempt>);

impl Attempts {
    pub fn see(&mut self, site: Site, life: Rc<Life>, news: &CmNews, at: u64) {
        use CmEvent::*;
        let Some(to) = news.destination else { return };
        let key = ((site.host.clone(), life.process.key()), to);
        let earlier = self.0.get(&key).map(|it| it.news.name);
        match (news.name, earlier) {
            (AddrError | RouteError | Rejected | Unreachable | ConnectError, _) => {
                let attempt = Attempt {
                    site,
                    life,
                    news: news.clone(),
                    to,
                    at,
                };
                self.0.insert(key, attempt);
            }
            (Established | ConnectResponse, _)
            | (AddrResolved, Some(AddrError))
            | (RouteResolved, Some(RouteError)) => drop(self.0.remove(&key)),
            _ => {}
        }
    }

    /// Returns how many it has forgotten.
    pub fn report(&mut self, found: &mut Found) -> usize {
        for Attempt {
            site,
            life,
            news,
            to,
            at,
        } in self.0.take()
        {
            let (cause, predicate, remedy) = match news.name {
                CmEvent::Rejected if words::is_unheard(news.status) => (
                    &setup::REJECTED,
                    format!("was rejected: nothing listens on {to}"),
                    "start the server first, and check its address and port",
                ),
                CmEvent::Rejected => (
                    &setup::REJECTED,
                    format!("was rejected by {to}: {}", words::cm_status(&news)),
                    "see what the other end logged at that time",
                ),
                CmEvent::AddrError | CmEvent::RouteError => (
                    &setup::UNRESOLVED,
                    format!("could not resolve {}", to.ip()),
                    setup::CHECK_ADDRESS,
                ),
                _ => (
                    &recorded::UNREACHABLE,
                    format!("could not connect to {to}"),
                    "check that the server accepts, that its host has an RDMA device up on that \
                     address, and that RDMA traffic gets through both ways",
                ),
            };
            let subject = site.object(ObjectKind::Cm, news.id, Some(&life));
            let mut root = state(cause, subject, &predicate, at);
            let event = format!("rdma_cm gave {}: {}", news.name, words::cm_status(&news));
            root.evidence = [event].into_iter().chain(sequel(&life, at)).collect();
            root.remedy = Some(remedy.into());
            found.add(root.into());
        }
        self.0.dropped
    }
}
