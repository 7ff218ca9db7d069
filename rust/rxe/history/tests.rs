// SPDX-License-Identifier: GPL-2.0

//! KUnit tests of refusals.

use super::refusal::{
    Attempt,
    Target, //
};
use crate::wire::{
    Access,
    Check, //
};
use kernel::prelude::*;

/// What is said of a write to the last 8 bytes of an MR, after `change`.
fn refused(change: fn(&mut Attempt, &mut Target)) -> Option<crate::wire::Refusal> {
    let mut attempt = Attempt {
        addr: 0x1ff8,
        length: 8,
        needs: Access::REMOTE_WRITE,
        ..Attempt::default()
    };
    let mut target = Target {
        valid: true,
        user: true,
        access: Access::REMOTE_WRITE,
        iova: 0x1000,
        length: 0x1000,
        ..Target::default()
    };
    change(&mut attempt, &mut target);
    attempt.target = Some(target);
    attempt.explain()
}

#[kunit_tests(rdma_rxe_refusals)]
mod suite {
    use super::*;

    #[test]
    fn a_range_is_checked_to_the_byte_and_cannot_wrap() {
        let check = |change| refused(change).map(|refusal| refusal.check);
        let outside = Some(Check::OUT_OF_RANGE);
        assert_eq!(check(|_, _| {}), None);
        assert_eq!(check(|access, _| access.addr += 1), outside);
        assert_eq!(check(|access, _| access.addr = 0xfff), outside);
        assert_eq!(check(|a, mr| (a.addr, mr.iova) = (u64::MAX, 0)), outside);
    }

    #[test]
    fn only_a_key_that_can_change_is_stale() {
        let check = |change| refused(change).map(|refusal| refusal.check);
        let stale = Some(Check::STALE_KEY);
        assert_eq!(check(|_, mr| mr.key = 1), Some(Check::UNKNOWN_KEY));
        assert_eq!(check(|_, mr| (mr.key, mr.user) = (1, false)), stale);
        assert_eq!(check(|_, mr| mr.valid = false), stale);
    }

    #[test]
    fn a_refusal_shows_no_address_of_the_kernels() {
        let refusal =
            refused(|access, mr| (access.kernel, mr.user, mr.valid) = (true, false, false));
        let addresses = refusal.map(|refusal| (refusal.addr, refusal.mr_iova));
        assert_eq!(addresses, Some((None, None)));
    }
}
