// SPDX-License-Identifier: GPL-2.0

//! Which check an access to memory failed.

use super::*;

/// For 64 bytes at `address`, of an MR with 4,096 at 0x1000.
fn refused(check: MemoryCheck, address: u64, edit: fn(&mut RefusedAccess)) -> Outcome {
    let outcome = when(|s| {
        let mut access = RefusedAccess {
            check,
            remote: true,
            key: Some(0x2a7),
            address: Some(address),
            length: Some(64),
            needs: Some(AccessFlags(2)),
            pd: Some(3),
            region: Some(Region {
                mr: Some(9),
                is_window: false,
                pd: Some(4),
                address: Some(0x1000),
                length: Some(4096),
                access: Some(AccessFlags(5)),
            }),
        };
        edit(&mut access);
        s.a.fail(ErrorOrigin::Requester, CompletionStatus::RemAccessErr);
        s.b.fail(ErrorOrigin::Responder, CompletionStatus::RemAccessErr)
            .access = Some(access);
    });
    outcome.is(&["qp-error 6 > qp-error 5"])
}

#[test]
fn each_check_has_its_words() {
    use MemoryCheck::*;

    refused(OutOfRange, 0x1fe0, |_| {})
        .says("the bytes run 32 bytes past the end of MR 9")
        .says("asked for 64 bytes at 0x1fe0 with rkey 0x2a7; MR 9 then had 4096 bytes at 0x1000");
    refused(OutOfRange, 0xff8, |_| {}).says("start 8 bytes before");
    refused(OutOfRange, u64::MAX, |_| {}).says("past the end of MR 9");
    refused(OtherPd, 0x1000, |it| it.remote = false)
        .says("lkey 0x2a7 names MR 9, of another PD (PD 4, not PD 3)");
    refused(MissingAccess, 0x1000, |_| {}).says("MR 9 lacks the access flag remote_write");
    refused(UnknownKey, 0x1000, |it| it.region = None).says("no MR has rkey 0x2a7");
}

#[test]
fn without_keys_and_addresses_the_check_is_still_named() {
    refused(MemoryCheck::OutOfRange, 0, |it| {
        (it.key, it.address) = (None, None)
    })
    .says("do not lie inside MR 9");
}

#[test]
fn a_use_of_unmapped_memory_is_a_warning() {
    let used = UnmappedUse {
        count: 1,
        mr: Some(9),
        address: None,
    };
    when(|s| s.a.qp.unmapped_use = Some(Box::new(used)))
        .is(&["!unmapped-memory 5"])
        .says("has used MR 9 after its memory was unmapped");
}
