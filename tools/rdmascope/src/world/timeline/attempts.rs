// SPDX-License-Identifier: GPL-2.0

//! Calls and requests for connections that failed, and that their owner has not got past.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::rc::Rc;

use super::bounded::Bounded;
use super::names::{LifeKey, Occurrence};
use crate::model::{Call, CmEvent, CmReport, Failure, QpType, Reason};

const ON_DEMAND: u64 = 64;

pub struct FailedCall {
    pub occurrence: Occurrence,
    /// The latest, which is what the owner gave up on.
    pub failure: Failure,
    pub tries: u64,
}

pub struct FailedConnect {
    pub occurrence: Occurrence,
    pub event: CmReport,
    pub to: SocketAddr,
}

#[derive(Default)]
pub struct Attempts {
    pub calls: Bounded<(LifeKey, Call), FailedCall>,
    pub connects: Bounded<(LifeKey, SocketAddr), FailedConnect>,
    pub losses: HashMap<Rc<str>, u64>,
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

impl Attempts {
    pub fn call_failed(&mut self, occurrence: Occurrence, failure: &Failure) {
        if !is_expected(failure) {
            let key = (occurrence.life_key(), failure.call);
            let tries = self.calls.remove(&key).map_or(0, |it| it.tries) + 1;
            let failure = failure.clone();
            self.calls.insert(
                key,
                FailedCall {
                    occurrence,
                    failure,
                    tries,
                },
            );
        }
    }

    pub fn cm_event(&mut self, occurrence: Occurrence, event: &CmReport) {
        use CmEvent::*;
        let Some(to) = event.destination else { return };
        let key = (occurrence.life_key(), to);
        match (event.name, self.connects.get(&key).map(|it| it.event.name)) {
            (AddrError | RouteError | Rejected | Unreachable | ConnectError, _) => {
                let event = event.clone();
                self.connects.insert(
                    key,
                    FailedConnect {
                        occurrence,
                        event,
                        to,
                    },
                );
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
