// SPDX-License-Identifier: GPL-2.0

//! A refused access to memory, in words. An ordinary user is given no key and no address.

use crate::model::{AccessFlags, MemoryCheck, RefusedAccess, Region};
use crate::text::plural;

fn key(access: &RefusedAccess) -> String {
    let kind = if access.remote { "rkey" } else { "lkey" };
    match access.key {
        Some(key) => format!("{kind} {key:#x}"),
        None => format!("the {kind}"),
    }
}

fn name(region: Option<Region>) -> String {
    let Region { mr, is_window, .. } = region.unwrap_or_default();
    match (is_window, mr) {
        (false, Some(mr)) => format!("MR {mr}"),
        (false, None) => "its MR".into(),
        (true, Some(mr)) => format!("a window on MR {mr}"),
        (true, None) => "a memory window".into(),
    }
}

fn range(address: Option<u64>, length: Option<u64>) -> Option<String> {
    let mut text = plural(length?, "byte");
    text.extend(address.map(|address| format!(" at {address:#x}")));
    Some(text)
}

/// How the bytes lie outside the region.
fn excess(access: &RefusedAccess) -> Option<String> {
    let region = access.region?;
    let (first, start) = (u128::from(access.address?), u128::from(region.address?));
    let (last, end) = (
        first + u128::from(access.length?),
        start + u128::from(region.length?),
    );
    let bytes = |count: u128| plural(u64::try_from(count).unwrap_or(u64::MAX), "byte");
    Some(match first.checked_sub(start) {
        None => format!("start {} before, and so lie outside", bytes(start - first)),
        Some(_) => format!("run {} past the end of", bytes(last.checked_sub(end)?)),
    })
}

/// The flags that the access takes and the region lacks.
pub fn missing_flags(access: &RefusedAccess) -> Option<AccessFlags> {
    let missing = access.needs?.0 & !access.region?.access?.0;
    (missing != 0).then_some(AccessFlags(missing))
}

/// Which check it failed, as a clause.
pub fn failed_check(access: &RefusedAccess) -> String {
    let (key, region) = (key(access), name(access.region));
    match access.check {
        MemoryCheck::UnknownKey => {
            format!("no MR has {key}: it was deregistered, or never existed")
        }
        MemoryCheck::StaleKey => {
            format!("{key} is no longer, or never was, a valid key of {region}")
        }
        MemoryCheck::OtherPd => {
            let pds = access.region.and_then(|it| it.pd).zip(access.pd);
            let pds = pds.map(|(theirs, ours)| format!(" (PD {theirs}, not PD {ours})"));
            format!(
                "{key} names {region}, of another PD{}",
                pds.unwrap_or_default()
            )
        }
        MemoryCheck::OtherQp => format!("{key} names {region}, which is bound to another QP"),
        MemoryCheck::MissingAccess => match missing_flags(access) {
            Some(flags) => format!("{region} lacks the access flag {flags}"),
            None => format!("{region} lacks an access flag"),
        },
        MemoryCheck::OutOfRange => {
            let excess = excess(access).unwrap_or("do not lie inside".into());
            format!("the bytes {excess} {region}")
        }
        MemoryCheck::PageFault => format!("a page of {region} could not be brought in"),
    }
}

/// What was asked for, and what the key led to.
pub fn refused_access(access: &RefusedAccess) -> String {
    let asker = match access.remote {
        true => "the peer",
        false => "the work request",
    };
    let wanted = range(access.address, access.length).unwrap_or("memory".into());
    let mut text = format!("{asker} asked for {wanted} with {}", key(access));
    if let Some(region) = access.region {
        let facts = [
            range(region.address, region.length),
            region.pd.map(|pd| format!("PD {pd}")),
            region.access.map(|flags| format!("access {flags}")),
        ];
        let facts = Vec::from_iter(facts.into_iter().flatten()).join(", ");
        if !facts.is_empty() {
            text += &format!("; {} then had {facts}", name(access.region));
        }
    }
    text
}
