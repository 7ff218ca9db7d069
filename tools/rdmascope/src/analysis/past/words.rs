// SPDX-License-Identifier: GPL-2.0

//! Events, and the reasons for failures, in words.

use std::collections::BTreeMap;
use std::io;

use crate::analysis::why::causes::recorded;
use crate::analysis::why::Cause;
use crate::model::{AsyncEvent, CmEvent, CmNews, Failure, QpChange, Reason, What};
use crate::text::{plural, size, span};
use crate::Error;

fn errno(number: i32) -> String {
    Error::from(io::Error::from_raw_os_error(number)).to_string()
}

fn listed(values: &BTreeMap<String, u64>) -> Vec<String> {
    Vec::from_iter(values.iter().map(|(name, value)| format!("{name} {value}")))
}

/// The call, its errno and its arguments.
pub(super) fn failure(it: &Failure) -> String {
    let mut text = format!("{} failed with \"{}\"", it.call, errno(it.errno));
    if !it.asked.is_empty() {
        text += &format!(" ({})", listed(&it.asked).join(", "));
    }
    text
}

/// What to say of a failure.
pub(super) struct Explanation {
    pub cause: &'static Cause,
    /// It follows the failure's object, or else its process.
    pub predicate: String,
    pub evidence: Option<String>,
    pub remedy: String,
}

pub(super) fn explain(it: &Failure, device: &str) -> Explanation {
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
            &recorded::MEMLOCK_EXCEEDED,
            format!(
                "could not register {}: its memlock limit is {}",
                size(asked),
                size(limit)
            ),
            Some(format!(
                "it asked for {asked} bytes, with {pinned} pinned already and a limit of {limit}"
            )),
            "raise the limit where the job starts: `ulimit -l`, LimitMEMLOCK= in a systemd unit, \
             or --ulimit memlock=-1 for a container",
        ),
        Reason::Cgroup { resource, limit } => say(
            &recorded::CGROUP_FULL,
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
            &recorded::BEYOND_DEVICE_LIMIT,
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
            say(&recorded::BAD_TRANSITION, predicate, None, remedy)
        }
        Reason::BadValue { attribute, rule } => say(
            &recorded::BAD_ARGUMENT,
            format!("{refused} for its {attribute}: {rule}"),
            None,
            &format!("correct {attribute}"),
        ),
        Reason::NoGid => say(
            &recorded::BAD_GID_INDEX,
            format!("{refused}: its address has no GID, and RoCE needs one"),
            Some(
                "programs leave is_global unset if they have no GID index, or one with no GID"
                    .into(),
            ),
            GIDS,
        ),
        Reason::NoSuchGid { index, table_size } => say(
            &recorded::BAD_GID_INDEX,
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
            say(
                &recorded::NO_ROUTE,
                predicate,
                evidence.map(String::from),
                remedy,
            )
        }
        &Reason::BadMemory {
            address,
            length,
            to_write,
        } => say(
            &recorded::BAD_MEMORY,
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
            &recorded::STILL_IN_USE,
            match first {
                Some((kind, id)) => format!("could not be destroyed: {kind} {id} still uses it"),
                None => "could not be destroyed: it is still in use".into(),
            },
            Some(format!("its count of users was {users}")),
            "destroy QPs first, then SRQs, address handles, windows and MRs, and last CQs and PDs",
        ),
        Reason::Unknown => say(
            &recorded::CALL_FAILED,
            format!("{refused}: {}", errno(it.errno)),
            None,
            "compare the arguments with `ibv_devinfo -v`, and see what the driver says in dmesg",
        ),
    }
}

/// Whether the status of a reject means that nothing listens, on InfiniBand, RoCE or iWARP.
pub(super) fn is_unheard(status: i32) -> bool {
    status == 8 || status == -libc::ECONNREFUSED
}

pub(super) fn cm_status(news: &CmNews) -> String {
    let reason = match news.status {
        ..=-1 => return errno(news.status.saturating_neg()),
        status if news.name != CmEvent::Rejected => return format!("status {status}"),
        1..=3 => "the other end is out of resources",
        4 => "the other end gave up waiting",
        5 => "the request is not supported",
        6 | 7 => "the other end does not know this connection",
        8 => "no listener has that port",
        9 => "the type of QP is wrong",
        10 => "it clashes with a stale connection",
        12 | 18 => "the GID is not valid",
        13..=17 | 19..=23 | 32 | 33 => "the path is not valid",
        24 | 25 => "the port is redirected",
        26 => "the path MTU is not supported",
        27 => "the other end has too few responder resources",
        28 => "the program at the other end refused it",
        29 => "the RNR retry count is not valid",
        _ => "a rare reason",
    };
    format!("{reason} (status {})", news.status)
}

fn change(qpn: u32, it: &QpChange) -> String {
    let source = it.sgid.map(|gid| format!("from {}", gid.to_canonical()));
    let destination = it.dgid.map(|gid| format!("to {}", gid.to_canonical()));
    let details = Vec::from_iter(
        source
            .into_iter()
            .chain(destination)
            .chain(listed(&it.attributes)),
    );
    let moved = it
        .state
        .map_or("was modified".into(), |state| format!("went to {state}"));
    let colon = if details.is_empty() { "" } else { ": " };
    format!("QP {qpn} {moved}{colon}{}", details.join(", "))
}

fn raised(name: AsyncEvent, id: u32) -> String {
    use AsyncEvent::*;
    match name {
        PortErr => format!("port {id} went down"),
        PortActive => format!("port {id} became active"),
        CqErr => format!("CQ {id} raised {name}"),
        SrqErr | SrqLimitReached => format!("SRQ {id} raised {name}"),
        LidChange | PkeyChange | SmChange | ClientReregister | GidChange => {
            format!("port {id} raised {name}")
        }
        DeviceFatal | Other(_) => format!("the device raised the event {name}"),
        _ => format!("QP {id} raised {name}"),
    }
}

/// An event in a line. `device` is its device's name. The text quotes names that others chose.
pub fn event(what: &What, device: &str) -> String {
    match what {
        What::RecordingBegan => "the recording began".into(),
        What::RecordingEnded => "the recording ended".into(),
        What::Lost { count } => format!("lost or dropped: {}", plural(*count, "event")),
        What::DeviceOpened => "opened the device".into(),
        What::Exited { ending } => ending.to_string(),
        What::CallFailed(it) if it.reason == Reason::Unknown => failure(it),
        What::CallFailed(it) => {
            let subject = it
                .object
                .map_or("it".into(), |(kind, id)| format!("{kind} {id}"));
            format!(
                "{}; {subject} {}",
                failure(it),
                explain(it, device).predicate
            )
        }
        What::CallRecovered { call } => format!("{call} succeeded, after it had failed"),
        What::QpCreated { qpn, qp_type } => format!("QP {qpn} was created, of type {qp_type}"),
        What::QpModified { qpn, change: it } => change(*qpn, it),
        What::QpDestroyed { qpn, ending, .. } => match ending {
            Some(ending) => format!("QP {qpn} was destroyed, since its owner {ending}"),
            None => format!("QP {qpn} was destroyed"),
        },
        &What::Async { name, id } => raised(name, id),
        What::Cm(news) => {
            let mut text = format!("CM id {} got {}", news.id, news.name);
            text.extend(news.destination.map(|peer| format!(", with {peer}")));
            text.extend((news.status != 0).then(|| format!(": {}", cm_status(news))));
            text
        }
        What::GidAdded { port, gid } => format!("port {port} got the GID {}", gid.to_canonical()),
        What::GidRemoved { port, gid } => {
            format!("port {port} lost the GID {}", gid.to_canonical())
        }
        What::Counted {
            port,
            span_ns,
            grown,
        } => {
            let grown = Vec::from_iter(grown.iter().map(|it| format!("{} +{}", it.counter, it.by)));
            format!(
                "port {port} counted in {}: {}",
                span(*span_ns),
                grown.join(", ")
            )
        }
        What::QpStates { counts, .. } if counts.is_empty() => "it has no QP".into(),
        What::QpStates { counts, .. } => {
            let counts = Vec::from_iter(
                counts
                    .iter()
                    .map(|(state, count)| format!("{count} in {state}")),
            );
            format!("QPs: {}", counts.join(", "))
        }
        What::Diagnosed { warning, incident } => {
            let lead = if *warning { "warning: " } else { "" };
            format!("{lead}{}: {}", incident.root.cause, incident.root.summary)
        }
        What::Unknown => "an event that only a later rdmascope knows".into(),
    }
}
