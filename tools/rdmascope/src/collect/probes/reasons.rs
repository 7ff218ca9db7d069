// SPDX-License-Identifier: GPL-2.0

//! The reason behind a failed call's errno, from what the probe copied as the call returned.

use std::collections::BTreeMap;

use super::decode::{object_kind, Record};
use super::transitions::{self, has};
use crate::model::{Call, Failure, ObjectKind, QpChange, QpState, Reason};

const LOCAL_WRITE: u64 = 1;
const REMOTE_WRITE_OR_ATOMIC: u64 = 2 | 8;
const MW_BIND: u64 = 16;
const ON_DEMAND: u64 = 64;
const CAP_IPC_LOCK: u64 = 1 << 14;
/// `RDMA_CORE_CAP_ETH_AH`.
const IS_ROCE: u64 = 0x2000;

type Asked = BTreeMap<String, u64>;

fn named<const N: usize>(values: [(&str, u64); N]) -> Asked {
    values.map(|(name, value)| (name.into(), value)).into()
}

fn bad_value(attribute: &str, rule: impl Into<String>) -> Reason {
    Reason::BadValue {
        attribute: attribute.into(),
        rule: rule.into(),
    }
}

fn beyond(attribute: &str, asked: u64, limit_name: &str, limit: u64) -> Option<Reason> {
    (asked > limit).then(|| Reason::BeyondDevice {
        attribute: attribute.into(),
        asked,
        limit_name: limit_name.into(),
        limit,
    })
}

pub fn failure(record: &Record) -> Failure {
    let words = &record.words;
    let (call, errno) = (Call::from(words[0] as u32), words[1] as i32);
    let mut object = None;
    let mut in_use = |kind| {
        object = Some((kind, words[2] as u32));
        let first = object_kind(words[5]).filter(|_| words[4] != 0);
        let reason = Reason::InUse {
            users: words[3],
            first: first.map(|kind| (kind, words[6] as u32)),
        };
        (Asked::new(), (errno == libc::EBUSY).then_some(reason))
    };
    let (asked, reason) = match call {
        Call::Charge => {
            let resource = ["hca_handle", "hca_object"][usize::from(words[2] != 0)].into();
            let limit = None;
            let reason = Reason::Cgroup { resource, limit };
            (Asked::new(), (errno == libc::EAGAIN).then_some(reason))
        }
        Call::RegMr => (
            named([("length", words[3]), ("access", words[4])]),
            of_memory(words, errno),
        ),
        Call::CreateCq => sizes(words, &[("cqe", "max_cqe")]),
        Call::CreateSrq => sizes(
            words,
            &[("max_wr", "max_srq_wr"), ("max_sge", "max_srq_sge")],
        ),
        Call::CreateQp => {
            let limits = [
                ("max_send_wr", "max_qp_wr"),
                ("max_recv_wr", "max_qp_wr"),
                ("max_send_sge", "max_sge"),
                ("max_recv_sge", "max_sge"),
            ];
            let (mut asked, reason) = sizes(words, &limits);
            asked.extend(named([
                ("max_inline_data", words[10]),
                ("qp_type", words[11]),
            ]));
            (asked, reason)
        }
        Call::CreateAh => (
            named([("port_num", words[2]), ("sgid_index", words[4])]),
            of_route(record, errno),
        ),
        Call::DestroyCq => in_use(ObjectKind::Cq),
        Call::DeallocPd => in_use(ObjectKind::Pd),
        Call::DestroySrq => in_use(ObjectKind::Srq),
        _ if call.modifies_a_qp() => {
            let modify = Modify(record);
            object = modify.qpn().map(|qpn| (ObjectKind::Qp, qpn));
            (modify.change().attributes, modify.reason(errno))
        }
        _ => Default::default(),
    };
    Failure {
        call,
        errno,
        object,
        asked,
        reason: reason.unwrap_or(Reason::Unknown),
    }
}

/// From word 2 on, each size is followed by the device's limit on it.
fn sizes(words: &[u64; 32], names: &[(&str, &str)]) -> (Asked, Option<Reason>) {
    let pairs = || names.iter().zip(words[2..].chunks_exact(2));
    (
        pairs().map(|(name, it)| (name.0.into(), it[0])).collect(),
        pairs().find_map(|(name, it)| beyond(name.0, it[0], name.1, it[1])),
    )
}

fn of_memory(words: &[u64; 32], errno: i32) -> Option<Reason> {
    let [_, _, address, length, access, longest, pages, limit, capabilities, namespace, ..] =
        *words;
    let page = rustix::param::page_size() as u64;
    let span = (address % page).saturating_add(length).div_ceil(page);
    let (asked, pinned) = (span.saturating_mul(page), pages.saturating_mul(page));
    let is_exempt = access & ON_DEMAND != 0 || (capabilities & CAP_IPC_LOCK != 0 && namespace == 0);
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
        _ => beyond("length", length, "max_mr_size", longest),
    }
}

fn of_port(attribute: &str, port: u64, ports: u64) -> Option<Reason> {
    let rule = || format!("it is {port}, and the device's ports are 1 to {ports}");
    (!(1..=ports).contains(&port)).then(|| bad_value(attribute, rule()))
}

fn of_route(record: &Record, errno: i32) -> Option<Reason> {
    let [_, _, port, ports, index, is_global, table_size, port_flags, ..] = record.words;
    if let Some(reason) = of_port("ah_attr.port_num", port, ports) {
        return Some(reason);
    }
    if is_global == 0 {
        return (port_flags & IS_ROCE != 0).then_some(Reason::NoGid);
    }
    let index = index as u32;
    match record.gids() {
        [None, _] => Some(Reason::NoSuchGid {
            index,
            table_size: table_size as u32,
        }),
        _ if port_flags & IS_ROCE == 0 => None,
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

/// The record of a call of `ibv_modify_qp`, failed or not.
pub struct Modify<'a>(pub &'a Record);

/// From word 18 on: each attribute's bit in the mask, and its name.
const ATTRIBUTES: [(&str, &str); 13] = [
    ("ACCESS_FLAGS", "qp_access_flags"),
    ("PORT", "port_num"),
    ("AV", "dlid"),
    ("PATH_MTU", "path_mtu"),
    ("TIMEOUT", "timeout"),
    ("RETRY_CNT", "retry_cnt"),
    ("RNR_RETRY", "rnr_retry"),
    ("RQ_PSN", "rq_psn"),
    ("MAX_QP_RD_ATOMIC", "max_rd_atomic"),
    ("MIN_RNR_TIMER", "min_rnr_timer"),
    ("SQ_PSN", "sq_psn"),
    ("MAX_DEST_RD_ATOMIC", "max_dest_rd_atomic"),
    ("DEST_QPN", "dest_qp_num"),
];

impl Modify<'_> {
    /// There is none if the probe did not find the QP.
    pub fn qpn(&self) -> Option<u32> {
        Some(self.0.words[8] as u32).filter(|&qpn| qpn != 0)
    }

    fn mask(&self) -> u64 {
        self.0.words[16]
    }

    pub fn change(&self) -> QpChange {
        let (words, mask) = (&self.0.words, self.mask());
        let given = ATTRIBUTES.iter().zip(&words[18..]);
        let given = given.filter(|(names, _)| has(mask, names.0));
        let mut attributes = Asked::from_iter(given.map(|(names, &it)| (names.1.into(), it)));
        let is_global = has(mask, "AV") && words[5] != 0;
        attributes.extend(is_global.then(|| ("sgid_index".into(), words[4])));
        let [sgid, dgid] = self.0.gids().map(|gid| gid.filter(|_| is_global));
        QpChange {
            state: has(mask, "STATE").then(|| (words[17] as u32).into()),
            sgid,
            dgid,
            attributes,
        }
    }

    fn reason(&self, errno: i32) -> Option<Reason> {
        let words = &self.0.words;
        let [qp_type, was_checked, is_allowed, from, to] =
            std::array::from_fn(|at| words[9 + at] as u32);
        if was_checked != 0 && is_allowed == 0 {
            return transitions::fault(qp_type.into(), from.into(), to.into(), self.mask());
        }
        // The last word is one more than the port of a QP that never reached the core.
        let own_port = words[31].checked_sub(1);
        let is_to_rtr = self.change().state == Some(QpState::Rtr) && has(self.mask(), "AV");
        match own_port.filter(|&own| is_to_rtr && own != words[2]) {
            Some(0) => return transitions::fault(qp_type.into(), QpState::Reset, QpState::Rtr, 0),
            Some(own) => {
                let rule = format!("it is {}, and the QP is on port {own}", words[2]);
                return Some(bad_value("ah_attr.port_num", rule));
            }
            None => {}
        }
        let given = self.change().attributes;
        let outside = |name, range: std::ops::RangeInclusive<u64>| {
            let value = given.get(name).filter(|it| !range.contains(it))?;
            let (least, most) = range.into_inner();
            let rule = format!("it is {value}, and must be from {least} to {most}");
            Some(bad_value(name, rule))
        };
        let above = |name, limit_name, limit| beyond(name, *given.get(name)?, limit_name, limit);
        let port = given.get("port_num");
        port.and_then(|&port| of_port("port_num", port, words[3]))
            .or_else(|| of_route(self.0, errno).filter(|_| has(self.mask(), "AV")))
            .or_else(|| above("max_rd_atomic", "max_qp_init_rd_atom", words[14]))
            .or_else(|| above("max_dest_rd_atomic", "max_qp_rd_atom", words[15]))
            .or_else(|| outside("path_mtu", 1..=5))
            .or_else(|| outside("timeout", 0..=31))
            .or_else(|| outside("dest_qp_num", 0..=0xff_ffff))
    }
}
