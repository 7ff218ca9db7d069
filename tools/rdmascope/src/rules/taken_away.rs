// SPDX-License-Identifier: GPL-2.0

//! Addresses and memory that have been taken away from under a QP.

use super::base::*;
use crate::model::*;
use crate::text::plural;

family! {
    "taken-away": examine, explain;

    /// A QP has stalled or failed, or its peer has, and the GID that it sends from is no longer at
    /// its index in the port's table. That happens when an IP address is removed, even if it is
    /// added again.
    GID_REMOVED = Finding("gid-removed", "have lost their own GID", needs: &[Check::ADDRESSES],
        tags: &[Tag::Silence]);

    /// As `gid-removed`, of a QP that has not tried to send since.
    GID_STALE = Warning("gid-stale", "have lost their own GID, and will fail",
        needs: &[Check::ADDRESSES]);

    /// A QP has read or written pages of an MR that no process maps any longer. The MR keeps the
    /// old pages, so the program and the device see different bytes at one address. A registration
    /// cache that misses a `munmap` or `free` does this.
    UNMAPPED_MEMORY = Warning("unmapped-memory", "have used memory that was unmapped",
        needs: &[Check::SENDS]);
}
fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    if let Part::Qp(qp) = part {
        cx.check(Check::ADDRESSES, qp, check_address(qp));
        cx.check(Check::MEMORY, qp, check_memory(qp));
    }
}

fn explain<'a>(_: &Inquiry<'a>, question: Question<'_, 'a>) -> Option<Observation<'a>> {
    match question {
        Question::CutOff(qp) => lost_gid(&GID_REMOVED, qp, "cannot send"),
        Question::Lost(site, outage) => {
            let predicate = format!(
                "lost its GID {}: the address was removed",
                outage.gid?.to_canonical()
            );
            let seen =
                Observation::new(&GID_REMOVED, site.port(outage.port), predicate).at(outage.from);
            Some(seen.remedy("find out what removed it from the netdev (DHCP, a network manager)"))
        }
        _ => None,
    }
}

fn check_address(qp: QpView) -> Answer {
    // A QP that sends to a LID has no GID to lose.
    if !qp.is_connected() || qp.now.path.destination_lid.is_some() {
        return Ok(None);
    }
    qp.now.path.source_index.ok_or(Fact::PeerAddress)?;
    Ok(lost_gid(&GID_STALE, qp, "will fail when it next sends"))
}

/// Nothing, if the driver does not watch for it.
fn check_memory(qp: QpView) -> Option<Answer> {
    qp.now.traffic?;
    let used = qp.now.unmapped_use.as_deref().filter(|it| it.count > 0);
    Some(Ok(used.map(|used| unmapped(qp, used))))
}

fn lost_gid<'a>(cause: &'static Cause, qp: QpView<'a>, outlook: &str) -> Option<Observation<'a>> {
    let (gid, index) = (qp.now.path.source?, qp.now.path.source_index?);
    let port = qp.device.now.device.port(qp.object.port?)?;
    qp.has_lost_its_gid().then(|| {
        let address = gid.to_canonical();
        let predicate = format!("{outlook}: its GID {address}, at index {index}, was removed");
        Observation::new(cause, qp, predicate)
            .with(match port.gid(index) {
                Some(gid) => say!("index {index} now holds {}", gid.address.to_canonical()),
                None => say!("the GID table of port {} has no index {index}", port.number),
            })
            .remedy(
                "find out what removed that address from the netdev (DHCP, a network manager), \
                 and connect again with an index that `rdmascope ports` lists",
            )
    })
}

fn unmapped<'a>(qp: QpView<'a>, used: &'a UnmappedUse) -> Observation<'a> {
    let mr = used.mr.map_or("an MR".into(), |mr| format!("MR {mr}"));
    let predicate = format!("has used {mr} after its memory was unmapped");
    Observation::new(&UNMAPPED_MEMORY, qp, predicate)
        .with(say!(
            "it has touched such pages {}{}",
            plural(used.count, "time"),
            used.address
                .map_or(String::new(), |at| format!(", last at {at:#x}"))
        ))
        .remedy(
            "deregister an MR before its memory is freed, unmapped or given back with madvise; \
             if a library caches registrations, try it with the cache off",
        )
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::{scene::*, story::*};

    #[test]
    fn a_gid_that_has_left_its_index_is_the_root_of_a_stall_and_else_a_warning() {
        let moved = |s: &mut Scene| s.a.qp.path.source_index = Some(2);
        when(moved)
            .is(&["!gid-stale 5"])
            .says("GID 192.0.2.1, at index 2, was removed");
        let outcome = when(|s| {
            moved(s);
            unanswered(s);
        });
        outcome.is(&["gid-removed 5 > no-answer 5"]);
        let outcome = when(|s| {
            s.b.qp.path.source_index = Some(0);
            unanswered(s);
        });
        outcome
            .is(&["gid-removed 6 > no-answer 5"])
            .says("index 0 now holds fe80::1");
    }

    #[test]
    fn a_gid_table_that_is_out_of_view_has_lost_nothing() {
        when(|s| s.device.ports[0].gids.clear()).is(&[]);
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

    #[test]
    fn only_the_removal_of_its_own_gid_is_blamed() {
        let chains = |of| {
            let mut story = Story::connected();
            story.add(
                2,
                1000,
                EventKind::GidRemoved {
                    port: 1,
                    gid: gid(of),
                },
            );
            story.is_diagnosed(3000, "no-answer").chains()
        };
        assert_eq!(
            (chains(2).as_str(), chains(8).as_str()),
            ("gid-removed > no-answer?", "no-answer")
        );
    }
}
