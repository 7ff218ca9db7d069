// SPDX-License-Identifier: GPL-2.0

//! Calls that failed, and that their process did not get past.

use std::collections::HashMap;
use std::rc::Rc;

use super::bounded::Bounded;
use super::found::Found;
use super::words::{self, Explanation};
use super::{sequel, state, Life, LifeKey, Site};
use crate::model::{Call, Certainty, Failure, QpType, Reason};

const ON_DEMAND: u64 = 64;

struct Pending {
    site: Site,
    life: Rc<Life>,
    /// The latest, which is what the process gave up on.
    failure: Failure,
    at: u64,
    tries: u64,
}

#[derive(Default)]
pub struct Calls {
    pending: Bounded<(LifeKey, Call), Pending>,
    /// When each host last lost an event.
    losses: HashMap<Rc<str>, u64>,
}

/// Whether libraries make this call to learn what the device can do, or expect nothing of it.
pub fn is_expected(failure: &Failure) -> bool {
    let asked = |name| failure.asked.get(name).copied().unwrap_or(0);
    let is_unexplained = failure.reason == Reason::Unknown;
    match (failure.call, failure.errno) {
        (_, libc::EOPNOTSUPP | libc::EPROTONOSUPPORT | libc::ENOSYS) => is_unexplained,
        (Call::RegDmabufMr, libc::EBADF) | (Call::ToErr | Call::ToReset, _) => true,
        (Call::RegMr, libc::EINVAL) => is_unexplained && asked("access") & ON_DEMAND != 0,
        (Call::CreateQp, _) => {
            let qp_type = QpType::from(asked("qp_type") as u32);
            is_unexplained && !matches!(qp_type, QpType::Rc | QpType::Ud)
        }
        _ => false,
    }
}

impl Calls {
    pub fn failed(&mut self, site: Site, life: Rc<Life>, failure: &Failure, at: u64) {
        if is_expected(failure) {
            return;
        }
        let key = ((site.host.clone(), life.process.key()), failure.call);
        let earlier = self.pending.remove(&key).map_or(0, |it| it.tries);
        let pending = Pending {
            site,
            life,
            failure: failure.clone(),
            at,
            tries: earlier + 1,
        };
        self.pending.insert(key, pending);
    }

    pub fn recovered(&mut self, site: &Site, life: &Life, call: Call) {
        let key = ((site.host.clone(), life.process.key()), call);
        self.pending.remove(&key);
    }

    /// What was lost may have been a success.
    pub fn doubt(&mut self, site: &Site, at: u64) {
        self.losses.insert(site.host.clone(), at);
    }

    /// Returns how many it has forgotten.
    pub fn report(&mut self, found: &mut Found) -> usize {
        for it in self.pending.take() {
            let Explanation {
                cause,
                predicate,
                evidence,
                remedy,
            } = words::explain(&it.failure, &it.site.label());
            let subject = match it.failure.object {
                Some((kind, id)) => it.site.object(kind, id, Some(&it.life)),
                None => it.site.process(&it.life),
            };
            let mut root = state(cause, subject, &predicate, it.at);
            let times = (it.tries > 1).then(|| format!(", the last of {} tries", it.tries));
            let call = words::failure(&it.failure) + &times.unwrap_or_default();
            root.evidence = [Some(call), evidence, sequel(&it.life, it.at)]
                .into_iter()
                .flatten()
                .collect();
            if self.losses.get(&it.site.host) >= Some(&it.at) {
                root.certainty = Certainty::Likely;
                let doubt = "events were lost after it, so a later try may have succeeded";
                root.evidence.push(doubt.into());
            }
            root.remedy = Some(remedy);
            found.add(root.into());
        }
        self.pending.dropped
    }
}
