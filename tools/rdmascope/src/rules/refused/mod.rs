// SPDX-License-Identifier: GPL-2.0

//! Calls that failed.

mod reasons;
#[cfg(test)]
mod tests;
mod transitions;

pub use reasons::judge;

use super::base::*;
use crate::model::*;
use crate::text::{errno, size};
use crate::world::timeline::FailedCall;

family! {
    "refused": examine;

    /// A registration failed, and its pages with those that the process had pinned are more than
    /// its `RLIMIT_MEMLOCK`. Cards also pin the rings of CQs, QPs and SRQs, and where one of those
    /// was refused near the limit it is likely.
    MEMLOCK_EXCEEDED = Recorded("memlock-exceeded",
        "could not pin memory within their memlock limits");

    /// A context or an object could not be made, because a cgroup had all that its `rdma.max`
    /// allows.
    CGROUP_FULL = Recorded("cgroup-full", "were refused by their rdma cgroup");

    /// A call failed, and a size or a count that it gave is above the device's maximum.
    BEYOND_DEVICE_LIMIT = Recorded("beyond-device-limit", "asked for more than the device allows");

    /// `ibv_modify_qp` lacked an attribute that the transition needs, had one that it does not
    /// take, or named a state that cannot follow the QP's own.
    BAD_TRANSITION = Recorded("bad-transition", "were refused a transition");

    /// A call failed, and one of its values breaks a rule of the verbs.
    BAD_ARGUMENT = Recorded("bad-argument", "gave a call a value that it does not take");

    /// An address was refused, and its `sgid_index` is beyond the port's GID table or names an
    /// empty entry. Or it has no GID at all, on RoCE.
    BAD_GID_INDEX = Recorded("bad-gid-index", "were given a GID index that has no GID");

    /// On RoCE, the kernel found no route or no neighbour from the chosen GID to the peer's. A
    /// link-local GID, as that at index 0 mostly is, is the usual reason.
    NO_ROUTE = Recorded("no-route", "had no route to their peer");

    /// A registration failed with EFAULT: some of the range is not mapped, is not writable though
    /// the access flags need that, or is not ordinary memory.
    BAD_MEMORY = Recorded("bad-memory", "could not register memory");

    /// A PD, a CQ or an SRQ could not be destroyed, because another object uses it.
    STILL_IN_USE = Recorded("still-in-use", "could not be destroyed");

    /// An rdma_cm id could not be bound or listen, because another id has that address and port.
    PORT_IN_USE = Recorded("port-in-use", "asked for a port that is taken");

    /// An rdma_cm id was to be bound to an address that no network device of its namespace has.
    NOT_OWN_ADDRESS = Recorded("not-own-address", "asked for an address that is not theirs");

    /// A queue could not be mapped for want of memory. It is likely that the process has
    /// `vm.max_map_count` mappings, or has reached its limit on address space.
    NO_ROOM_TO_MAP = Recorded("no-room-to-map", "could not map a queue");

    /// A call failed for none of the reasons above. The evidence is its errno and its arguments.
    CALL_FAILED = Recorded("call-failed", "had a call fail");
}
fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    let Part::Call(it @ FailedCall { attempt, failure }) = part else {
        return;
    };
    let (on, tries) = (&attempt.occurrence, attempt.tries);
    let is_of_node = failure.facts.as_ref().is_some_and(|it| it.path.is_some());
    let is_search =
        failure.call == Call::GetDeviceList || (failure.call == Call::OpenDevice && is_of_node);
    // A container may be given some devices of many.
    if is_search && on.life.has_opened_device.get() {
        return;
    }
    if let Some(seen) = cx.ask(Question::ShutOut(it)) {
        let seen = seen.with(Some(call(failure)).map(|it| say!("{it}")));
        return match is_search && on.life.has_succeeded() {
            true => cx.observe(
                seen.at(on.at)
                    .warning(true)
                    .with(say!("it did its work without RDMA, and exited with 0")),
            ),
            false => cx.judge_attempt(attempt, seen),
        };
    }
    let said = reason(failure, &on.site.label());
    let subject = match failure.object {
        Some((kind, id)) => on.object(kind, id),
        None => on.site.owner(&on.life),
    };
    let mut call = call(failure);
    call.extend((tries > 1).then(|| format!(", the last of {tries} tries")));
    let seen = Observation::new(said.cause, subject, said.predicate)
        // What a card pins for a queue is only estimated.
        .only_likely_if(*said.cause == MEMLOCK_EXCEEDED && failure.call != Call::RegMr)
        .only_likely_if(*said.cause == NO_ROOM_TO_MAP)
        .with(say!("{call}"))
        .with(said.evidence.map(|it| say!("{it}")));
    let seen = seen.remedy(said.remedy);
    match failure.call.is_speculative() {
        true => cx.excuse(seen.at(on.at)),
        false => cx.judge_attempt(attempt, seen),
    }
}

/// The call, its errno and its arguments.
pub fn call(it: &Failure) -> String {
    let mut text = format!("{} failed with \"{}\"", it.call, errno(it.errno));
    let mut asked = Vec::from_iter(
        it.asked
            .iter()
            .map(|(name, value)| format!("{name} {value}")),
    );
    if let Some(facts) = &it.facts {
        asked.extend(facts.path.clone());
        asked.extend(facts.source.iter().map(|it| format!("from {}", it.address)));
        asked.extend(facts.destination.map(|it| format!("to {it}")));
    }
    text.extend((!asked.is_empty()).then(|| format!(" ({})", asked.join(", "))));
    text
}

pub struct Explanation {
    pub cause: &'static Cause,
    /// It follows the failure's object, or else its process.
    pub predicate: String,
    pub evidence: Option<String>,
    pub remedy: String,
}

/// The cause of a failed call on `device`, and its words.
pub fn reason(it: &Failure, device: &str) -> Explanation {
    let say = |cause, predicate: String, evidence: Option<String>, remedy: &str| Explanation {
        cause,
        predicate,
        evidence,
        remedy: remedy.into(),
    };
    let refused = format!("was refused {}", it.call);
    const GIDS: &str =
        "choose an index that `rdmascope ports` lists, of the RoCE v2 GID with this \
        host's address on the peer's network (-x in perftest, NCCL_IB_GID_INDEX, UCX_IB_GID_INDEX)";
    match &it.reason {
        &Reason::Memlock {
            asked,
            pinned,
            limit,
        } => say(
            &MEMLOCK_EXCEEDED,
            match it.call {
                Call::RegMr => format!(
                    "could not register {}: its memlock limit is {}",
                    size(asked),
                    size(limit)
                ),
                _ => format!("{refused}: its memlock limit is {}", size(limit)),
            },
            Some(format!(
                "{} {asked} bytes, with {pinned} pinned already and a limit of {limit}",
                if it.call == Call::RegMr {
                    "it asked for"
                } else {
                    "a card pins up to"
                }
            )),
            "raise the limit where the job starts: `ulimit -l`, LimitMEMLOCK= in a systemd unit, \
             or --ulimit memlock=-1 for a container",
        ),
        Reason::Cgroup { resource, limit } => say(
            &CGROUP_FULL,
            format!("has reached the limit on {resource} for {device} in a cgroup's rdma.max"),
            limit
                .as_ref()
                .map(|(path, limit)| format!("{path} allows {resource}={limit}")),
            "raise that limit, or look for objects that are never destroyed (`rdmascope top`)",
        ),
        Reason::BeyondDevice {
            attribute,
            asked,
            limit_name,
            limit,
        } => say(
            &BEYOND_DEVICE_LIMIT,
            format!(
                "{refused}: {attribute} is {asked}, and {device} has a {limit_name} of {limit}"
            ),
            None,
            "ask for no more than ibv_query_device gives (`ibv_devinfo -v`)",
        ),
        Reason::Transition {
            from,
            to,
            missing,
            unwanted,
        } => {
            let lacks = (!missing.is_empty()).then(|| format!("lacks {}", missing.join(" and ")));
            let has =
                (!unwanted.is_empty()).then(|| format!("must not have {}", unwanted.join(" or ")));
            let (fault, remedy) = match Vec::from_iter(lacks.into_iter().chain(has)).join(", and ") {
                text if text.is_empty() => (
                    "no QP can do that".into(),
                    "go through RESET, INIT, RTR and RTS in turn; a QP that has failed starts again at RESET",
                ),
                text => (format!("the mask {text}"), "correct attr_mask; `man ibv_modify_qp` has the table"),
            };
            let predicate = format!("could not go from {from} to {to}: {fault}");
            say(&BAD_TRANSITION, predicate, None, remedy)
        }
        Reason::BadValue { attribute, rule } => say(
            &BAD_ARGUMENT,
            format!("{refused} for its {attribute}: {rule}"),
            None,
            &format!("correct {attribute}"),
        ),
        Reason::NoGid => say(
            &BAD_GID_INDEX,
            format!("{refused}: its address has no GID, and RoCE needs one"),
            Some(
                "programs leave is_global unset if they have no GID index, or one with no GID"
                    .into(),
            ),
            GIDS,
        ),
        Reason::NoSuchGid { index, table_size } => say(
            &BAD_GID_INDEX,
            format!("{refused}: the port has no GID at index {index}"),
            Some(match index < table_size {
                true => "that entry of its table is empty".into(),
                false => format!("its table has {table_size} entries"),
            }),
            GIDS,
        ),
        Reason::NoRoute { index, sgid, dgid } => {
            let (from, to) = (sgid.to_canonical(), dgid.to_canonical());
            let (evidence, remedy) = if from.is_ipv4() != to.is_ipv4() {
                (Some("one is IPv4 and the other IPv6"), GIDS)
            } else if sgid.is_unicast_link_local() || dgid.is_unicast_link_local() {
                (Some("a link-local GID works only on one link, and only if its netdev has that address"), GIDS)
            } else {
                (None, "check the peer's address, the index, and the way there (`ip route get`, `ip neigh`)")
            };
            let predicate = format!("has no route to {to} from {from}, the GID at index {index}");
            say(&NO_ROUTE, predicate, evidence.map(String::from), remedy)
        }
        &Reason::BadMemory {
            address,
            length,
            to_write,
        } => say(
            &BAD_MEMORY,
            format!(
                "could not register {} at {address:#x}: some of it is not mapped{}",
                size(length),
                if to_write { ", or not writable" } else { "" }
            ),
            None,
            "check the address and the length; read-only memory takes no write flag, and a GPU's \
             needs ibv_reg_dmabuf_mr or a peer-memory module",
        ),
        Reason::InUse { users, first } => say(
            &STILL_IN_USE,
            match first {
                Some((kind, id)) => format!("could not be destroyed: {kind} {id} still uses it"),
                None => "could not be destroyed: it is still in use".into(),
            },
            Some(format!("its count of users was {users}")),
            "destroy QPs first, then SRQs, address handles, windows and MRs, and last CQs and PDs",
        ),
        Reason::Unknown => {
            // With no port, a lack of free ones gives the same errno as a strange address.
            let source = it.facts.as_ref().and_then(|it| it.source.as_ref());
            let bound = source.zip(it.asked.get("port"));
            match (it.call, it.errno, bound) {
                (Call::BindAddr | Call::ResolveAddr | Call::Listen, libc::EADDRINUSE, _) => say(
                    &PORT_IN_USE,
                    format!("{refused}: another rdma_cm id has that port"),
                    None,
                    "find its owner with `rdmascope cm`, or choose another port; a client can leave \
                     its own port at 0",
                ),
                (_, libc::EADDRNOTAVAIL, Some((source, _))) => say(
                    &NOT_OWN_ADDRESS,
                    format!("{refused}: {} is not one of its own addresses", source.address),
                    None,
                    "use an address that `rdmascope check` gives where the job runs",
                ),
                (Call::Mmap, libc::ENOMEM, _) => say(
                    &NO_ROOM_TO_MAP,
                    "could not map a queue: it has no room for another mapping".into(),
                    None,
                    "raise vm.max_map_count or `ulimit -v`, or look for queues that are never \
                     destroyed (`rdmascope top`)",
                ),
                (Call::CreateQp, libc::EINVAL, _) if it.asked.get("max_inline_data") > Some(&0) => say(
                    &CALL_FAILED,
                    format!("{refused}: {}", errno(it.errno)),
                    None,
                    "try a smaller max_inline_data (-I in perftest): each device has a limit, and \
                     none tells it",
                ),
                _ => say(
                    &CALL_FAILED,
                    format!("{refused}: {}", errno(it.errno)),
                    None,
                    "compare the arguments with `ibv_devinfo -v`, and see what the driver says in dmesg",
                ),
            }
        }
    }
}
