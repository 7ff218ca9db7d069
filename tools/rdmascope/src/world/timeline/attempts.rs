// SPDX-License-Identifier: GPL-2.0

//! Calls and requests for connections that failed, and how their owners went on.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::rc::Rc;

use super::bounded::Bounded;
use super::lives::LifeKey;
use super::names::Occurrence;
use crate::model::{Call, CmEvent, CmReport, Failure, QpType, Reason};
use crate::world::select::Chosen;

const ON_DEMAND: u64 = 64;
/// A process that has failed at one thing this often in a row, and for this long, is stuck on it.
const SPIN: (u64, u64) = (5, 3_000_000_000);

/// One process's failures at one thing.
#[derive(Clone)]
pub struct Attempt {
    /// The latest, which is what the owner gave up on.
    pub occurrence: Occurrence,
    pub first_at: u64,
    pub tries: u64,
    /// How many have come since the last success, and the time of the first of those.
    streak: (u64, u64),
    /// Whether a call of its kind has succeeded since, though that may have asked for less.
    pub is_followed_by_success: bool,
}

impl Attempt {
    fn after(earlier: Option<Self>, occurrence: Occurrence) -> Self {
        let (at, earlier) = (occurrence.at, earlier.as_ref());
        let streak = earlier
            .filter(|it| !it.is_followed_by_success)
            .map(|it| it.streak);
        Self {
            occurrence,
            first_at: earlier.map_or(at, |it| it.first_at),
            tries: earlier.map_or(0, |it| it.tries) + 1,
            streak: streak.map_or((1, at), |(count, since)| (count + 1, since)),
            is_followed_by_success: false,
        }
    }

    /// Whether its owner has made a connection since.
    pub fn is_followed_by_connection(&self) -> bool {
        self.occurrence.life.connected_at.get() > self.occurrence.at
    }

    /// Whether its owner kept trying, and got no further.
    pub fn is_spinning(&self) -> bool {
        let (count, since) = self.streak;
        count >= SPIN.0
            && self.occurrence.at.saturating_sub(since) >= SPIN.1
            && !self.is_followed_by_success
            && !self.is_followed_by_connection()
    }

    /// When there is no room for all, the lowest are forgotten.
    fn rank(&self, chosen: &Chosen) -> (bool, bool, bool) {
        let life = &self.occurrence.life;
        let is_chosen = chosen.has(life.process.as_deref());
        (
            is_chosen,
            !life.has_succeeded(),
            !self.is_followed_by_success,
        )
    }
}

#[derive(Clone)]
pub struct FailedCall {
    pub attempt: Attempt,
    pub failure: Failure,
}

#[derive(Clone)]
pub struct FailedConnect {
    pub attempt: Attempt,
    pub event: CmReport,
    pub to: SocketAddr,
}

#[derive(Default)]
pub struct Attempts {
    pub calls: Bounded<(LifeKey, Call), FailedCall>,
    pub connects: Bounded<(LifeKey, SocketAddr), FailedConnect>,
    pub losses: HashMap<Rc<str>, u64>,
    /// How many that may have been failures of the chosen owners have been forgotten.
    pub forgotten: usize,
}

/// Whether libraries make this call to learn what the device can do, or expect nothing of it.
fn is_expected(failure: &Failure) -> bool {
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

fn matters(rank: &(bool, bool, bool)) -> bool {
    rank.0 && rank.1
}

impl Attempts {
    pub fn call_failed(&mut self, occurrence: Occurrence, failure: &Failure, chosen: &Chosen) {
        if is_expected(failure) {
            return;
        }
        let key = (occurrence.life_key(), failure.call);
        let attempt = Attempt::after(self.calls.remove(&key).map(|it| it.attempt), occurrence);
        let dropped = self.calls.make_room(|it| it.attempt.rank(chosen));
        self.forgotten += dropped.iter().filter(|it| matters(it)).count();
        self.calls.insert(
            key,
            FailedCall {
                attempt,
                failure: failure.clone(),
            },
        );
    }

    pub fn call_succeeded(&mut self, owner: LifeKey, call: Call) {
        // One way to register memory is the fallback for the other.
        let other = match call {
            Call::RegMr => Some(Call::RegDmabufMr),
            Call::RegDmabufMr => Some(Call::RegMr),
            // Libraries try each address of the host, and each port.
            Call::BindAddr => Some(call),
            _ => None,
        };
        other.and_then(|other| self.calls.remove(&(owner.clone(), other)));
        if let Some(it) = self.calls.get_mut(&(owner, call)) {
            it.attempt.is_followed_by_success = true;
        }
    }

    pub fn cm_event(&mut self, occurrence: Occurrence, event: &CmReport, chosen: &Chosen) {
        use CmEvent::*;

        let Some(to) = event.destination else { return };
        let key = (occurrence.life_key(), to);
        match (
            event.name,
            self.connects.get_mut(&key).map(|it| it.event.name),
        ) {
            (AddrError | RouteError | Rejected | Unreachable | ConnectError, _) => {
                let earlier = self.connects.remove(&key).map(|it| it.attempt);
                let (attempt, event) = (Attempt::after(earlier, occurrence), event.clone());
                let dropped = self.connects.make_room(|it| it.attempt.rank(chosen));
                self.forgotten += dropped.iter().filter(|it| matters(it)).count();
                self.connects
                    .insert(key, FailedConnect { attempt, event, to });
            }
            (Established | ConnectResponse, _)
            | (AddrResolved, Some(AddrError))
            | (RouteResolved, Some(RouteError)) => drop(self.connects.remove(&key)),
            _ => {}
        }
    }

    /// Whether an event was lost from `occurrence` on, which may have been a success.
    pub fn may_have_missed(&self, occurrence: &Occurrence) -> bool {
        self.losses.get(&occurrence.site.host) >= Some(&occurrence.at)
    }
}
