// SPDX-License-Identifier: GPL-2.0

//! The reason behind a refused call's errno, from the facts that were copied as it returned.

use std::ops::RangeInclusive;

use super::transitions;
use crate::model::{AddressVector, Call, CallFacts, Failure, ModifiedQp, Pinning, QpState, Reason};

const LOCAL_WRITE: u64 = 1;
const REMOTE_WRITE_OR_ATOMIC: u64 = 2 | 8;
const MW_BIND: u64 = 16;
const ON_DEMAND: u64 = 64;

/// Each argument that a device limits, and the name of that limit in `ibv_query_device`.
pub const DEVICE_LIMITS: [(&str, &str); 10] = [
    ("length", "max_mr_size"),
    ("cqe", "max_cqe"),
    ("max_wr", "max_srq_wr"),
    ("max_sge", "max_srq_sge"),
    ("max_send_wr", "max_qp_wr"),
    ("max_recv_wr", "max_qp_wr"),
    ("max_send_sge", "max_sge"),
    ("max_recv_sge", "max_sge"),
    ("max_rd_atomic", "max_qp_init_rd_atom"),
    ("max_dest_rd_atomic", "max_qp_rd_atom"),
];
pub const RANGES: [(&str, RangeInclusive<u64>); 3] = [
    ("path_mtu", 1..=5),
    ("timeout", 0..=31),
    ("dest_qp_num", 0..=0xff_ffff),
];

/// Gives `failure` its reason. One with no facts keeps the reason that it was stored with.
pub fn judge(failure: &mut Failure) {
    if let Some(facts) = &failure.facts {
        failure.reason = reason(failure, facts).unwrap_or(Reason::Unknown);
    }
}

fn reason(failure: &Failure, facts: &CallFacts) -> Option<Reason> {
    let errno = failure.errno;
    if let Some(charge) = facts.cgroup.clone().filter(|_| errno == libc::EAGAIN) {
        return Some(Reason::Cgroup {
            resource: charge.resource,
            limit: charge.limit,
        });
    }
    if let Some(users) = facts.users.as_ref().filter(|_| errno == libc::EBUSY) {
        return Some(Reason::InUse {
            users: users.count,
            first: users.first,
        });
    }
    if let Some(qp) = &facts.qp {
        let fault = |(from, to)| transitions::fault(qp.qp_type, from, to, qp.attr_mask);
        if let Some(fault) = qp.refused_transition.and_then(fault) {
            return Some(fault);
        }
        let route = facts.route.as_ref().filter(|_| failure.call == Call::ToRtr);
        if let Some((own, route)) = qp.port.zip(route).filter(|(own, route)| *own != route.port) {
            return of_other_port(qp, own, route.port);
        }
    }
    let asked = |name: &str| failure.asked.get(name).copied();
    let of_port = |attribute, port: u64| {
        let ports = *facts.limits.get("port_num")?;
        let rule = || format!("it is {port}, and the device's ports are 1 to {ports}");
        (!(1..=ports).contains(&port)).then(|| bad_value(attribute, rule()))
    };
    let beyond = |(attribute, limit_name): (&str, &str)| {
        let (asked, limit) = (asked(attribute)?, *facts.limits.get(attribute)?);
        (asked > limit).then(|| Reason::BeyondDevice {
            attribute: attribute.into(),
            asked,
            limit_name: limit_name.into(),
            limit,
        })
    };
    let outside = |(name, range): (&str, RangeInclusive<u64>)| {
        let value = asked(name).filter(|it| !range.contains(it))?;
        let (least, most) = range.into_inner();
        Some(bad_value(
            name,
            format!("it is {value}, and must be from {least} to {most}"),
        ))
    };
    let new_port = asked("port_num").filter(|_| facts.qp.is_some());
    new_port
        .and_then(|port| of_port("port_num", port))
        .or_else(|| of_port("ah_attr.port_num", facts.route.as_ref()?.port.into()))
        .or_else(|| of_route(facts.route.as_ref()?, errno))
        .or_else(|| {
            of_memory(
                facts.memory.as_ref()?,
                asked("length")?,
                asked("access")?,
                errno,
            )
        })
        .or_else(|| DEVICE_LIMITS.into_iter().find_map(beyond))
        .or_else(|| of_memory(facts.memory.as_ref()?, ring_bytes(failure)?, 0, errno))
        .or_else(|| RANGES.into_iter().find_map(outside))
}

/// The most that a card's rings take for the queue that `failure` asked for, if memory was why.
fn ring_bytes(failure: &Failure) -> Option<u64> {
    const HEADER: u64 = 128;
    const SGE: u64 = 16;
    const DOORBELL: u64 = 4096;

    let asked = |name: &str| failure.asked.get(name).map_or(0, |&it| it.min(1 << 24));
    let rings = [
        (asked("cqe"), 0),
        (asked("max_wr"), asked("max_sge") * SGE),
        (asked("max_recv_wr"), asked("max_recv_sge") * SGE),
        (
            asked("max_send_wr"),
            asked("max_inline_data").max(asked("max_send_sge") * SGE),
        ),
    ];
    let size = |(entries, room): (u64, u64)| ((entries + 1) * (HEADER + room)).next_power_of_two();
    (matches!(failure.errno, libc::ENOMEM | libc::EPERM) && failure.call != Call::RegMr)
        .then(|| rings.map(size).iter().sum::<u64>() + DOORBELL)
}

fn bad_value(attribute: &str, rule: impl Into<String>) -> Reason {
    Reason::BadValue {
        attribute: attribute.into(),
        rule: rule.into(),
    }
}

fn of_other_port(qp: &ModifiedQp, own: u32, asked: u32) -> Option<Reason> {
    if own == 0 {
        return transitions::fault(qp.qp_type, QpState::Reset, QpState::Rtr, qp.attr_mask);
    }
    let rule = format!("it is {asked}, and the QP is on port {own}");
    Some(bad_value("ah_attr.port_num", rule))
}

fn of_memory(memory: &Pinning, length: u64, access: u64, errno: i32) -> Option<Reason> {
    let (address, page) = (memory.address, memory.page_bytes);
    let pages = address
        .checked_rem(page)?
        .saturating_add(length)
        .div_ceil(page);
    let (asked, pinned, limit) = (
        pages.saturating_mul(page),
        memory.pinned_bytes,
        memory.memlock_bytes,
    );
    let is_exempt =
        access & ON_DEMAND != 0 || (memory.has_cap_ipc_lock && !memory.in_user_namespace);
    match errno {
        // With a limit of 0 it is EPERM.
        libc::ENOMEM | libc::EPERM if !is_exempt && asked.saturating_add(pinned) > limit => {
            Some(Reason::Memlock {
                asked,
                pinned,
                limit,
            })
        }
        libc::EFAULT => Some(Reason::BadMemory {
            address,
            length,
            to_write: access & (LOCAL_WRITE | REMOTE_WRITE_OR_ATOMIC | MW_BIND) != 0,
        }),
        libc::EINVAL if access & REMOTE_WRITE_OR_ATOMIC != 0 && access & LOCAL_WRITE == 0 => {
            let rule = "remote writes and atomics need IBV_ACCESS_LOCAL_WRITE too";
            Some(bad_value("access", rule))
        }
        libc::EINVAL if length == 0 => Some(bad_value("length", "it must not be 0")),
        _ => None,
    }
}

fn of_route(route: &AddressVector, errno: i32) -> Option<Reason> {
    if !route.is_global {
        return route.is_roce.then_some(Reason::NoGid);
    }
    let index = route.sgid_index;
    match [route.sgid, route.dgid] {
        [None, _] => Some(Reason::NoSuchGid {
            index,
            table_size: route.gid_table_size,
        }),
        _ if !route.is_roce => None,
        [_, None] => Some(bad_value("ah_attr.grh.dgid", "it is all zeros")),
        [Some(sgid), Some(dgid)] => {
            use libc::{EADDRNOTAVAIL, EHOSTUNREACH, ENETUNREACH, ENODEV, ENXIO, ETIMEDOUT};
            let is_of_routing = matches!(
                errno,
                ENETUNREACH | EHOSTUNREACH | ETIMEDOUT | ENXIO | ENODEV | EADDRNOTAVAIL
            );
            let families_differ = sgid.to_canonical().is_ipv4() != dgid.to_canonical().is_ipv4();
            (is_of_routing || families_differ).then_some(Reason::NoRoute { index, sgid, dgid })
        }
    }
}
