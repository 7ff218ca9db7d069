// SPDX-License-Identifier: GPL-2.0

//! Works out which check an access to memory failed, from what rxe noted at that moment.

use crate::wire::{
    Access,
    Check,
    Refusal, //
};

/// An access that failed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Attempt {
    pub(crate) remote: bool,
    pub(crate) key: u32,
    pub(crate) addr: u64,
    pub(crate) length: u32,
    pub(crate) needs: Access,
    /// The QP's.
    pub(crate) pdn: u32,
    /// The kernel owns the QP, so `addr` may be a kernel address.
    pub(crate) kernel: bool,
    pub(crate) target: Option<Target>,
}

/// The MR or the window that had the index of the key.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Target {
    pub(crate) key: u32,
    pub(crate) window: bool,
    pub(crate) valid: bool,
    pub(crate) other_qp: bool,
    /// The memory is a process's.
    pub(crate) user: bool,
    pub(crate) on_demand: bool,
    pub(crate) mrn: Option<u32>,
    pub(crate) pdn: u32,
    pub(crate) access: Access,
    pub(crate) iova: u64,
    pub(crate) length: u64,
}

impl Attempt {
    /// `None` if nothing explains the failure: the MR changed before rxe looked at it again.
    pub(crate) fn explain(&self) -> Option<Refusal> {
        let check = self.failed_check()?;
        let target = self.target.filter(|_| check != Check::UNKNOWN_KEY);
        Some(Refusal {
            check,
            remote: self.remote,
            dropped: false,
            key: self.key,
            addr: (!self.kernel).then_some(self.addr),
            length: self.length,
            needs: self.needs,
            pdn: self.pdn,
            key_matches: target.is_some_and(|target| target.key == self.key),
            window: target.is_some_and(|target| target.window),
            mrn: target.and_then(|target| target.mrn),
            mr_pdn: target.map(|target| target.pdn),
            mr_iova: target.and_then(|target| target.user.then_some(target.iova)),
            mr_length: target.map(|target| target.length),
            mr_access: target.map(|target| target.access),
        })
    }

    fn failed_check(&self) -> Option<Check> {
        let Some(target) = &self.target else {
            return Some(Check::UNKNOWN_KEY);
        };
        // Any user can read the check, so it must not tell who has guessed another PD's key.
        Some(if target.pdn != self.pdn {
            Check::OTHER_PD
        } else if target.key != self.key && target.user && !target.window {
            // The key of such an MR never changes.
            Check::UNKNOWN_KEY
        } else if target.key != self.key || !target.valid {
            Check::STALE_KEY
        } else if target.other_qp {
            Check::OTHER_QP
        } else if !target.access.contains(self.needs) {
            Check::MISSING_ACCESS
        } else if !self.is_inside(target) {
            Check::OUT_OF_RANGE
        } else if target.on_demand {
            Check::PAGE_FAULT
        } else {
            return None;
        })
    }

    fn is_inside(&self, target: &Target) -> bool {
        let offset = self.addr.checked_sub(target.iova);
        let end = offset.and_then(|offset| offset.checked_add(self.length.into()));
        end.is_some_and(|end| end <= target.length)
    }
}
