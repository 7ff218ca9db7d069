// SPDX-License-Identifier: GPL-2.0

//! From the probes' records to events.

use std::collections::BTreeMap;

use super::record::bpf::{self, kind};
use super::record::Record;
use crate::drivers::mlx5::entries::Completion;
use crate::model::{
    AddressVector, Birth, Call, CallFacts, CgroupCharge, CmReport, Ending, EventKind, ExitFacts,
    Failure, LocalAddress, ModifiedQp, ObjectKind, Owner, Pinning, QpAttrMask, QpChange, Reason,
    Sender, Signalled, Users,
};
use crate::sources::bpf::program::gid;
use crate::sources::{proc::processes::CAP_IPC_LOCK, sockaddr};
use crate::text::from_c;

/// `RDMA_CORE_CAP_ETH_AH`.
pub const IS_ROCE: u32 = 0x2000;

pub fn what(record: &Record) -> Option<EventKind> {
    let (life, event): (bpf::lifetime, bpf::event) = (record.body(), record.body());
    let ending = Ending::from_wait_status(life.exit_code);
    Some(match record.header.kind {
        kind::OPENED => EventKind::DeviceOpened,
        kind::EXITED => exit(record),
        kind::ADDED => EventKind::DeviceAdded,
        kind::REMOVED => EventKind::DeviceRemoved,
        kind::FAILED => EventKind::CallFailed(Box::new(failure(record))),
        kind::RECOVERED => EventKind::CallRecovered {
            call: record.header.call.0.into(),
        },
        kind::CREATED => EventKind::QpCreated {
            qpn: life.qpn,
            qp_type: life.qp_type.into(),
        },
        kind::MODIFIED => {
            let it = record.body();
            EventKind::QpModified {
                qpn: qpn(&it)?,
                change: Box::new(change(&it)),
            }
        }
        kind::DESTROYED => EventKind::QpDestroyed {
            qpn: life.qpn,
            sgid: gid(life.sgid),
            ending: (life.is_exiting != 0).then_some(ending),
        },
        kind::ASYNC => EventKind::Async {
            name: event.name.into(),
            id: event.id,
        },
        kind::FAILED_WORK => {
            let it = Completion(record.body::<bpf::completion_tail>().bytes);
            EventKind::WorkFailed {
                qpn: it.qpn(),
                index: it.index(),
                work: it.failure()?,
            }
        }
        kind::CM | kind::CM_DELIVERED => EventKind::Cm(Box::new(CmReport {
            name: event.name.into(),
            status: event.status,
            id: event.id,
            source: sockaddr::parse(&event.source),
            destination: sockaddr::parse(&event.destination),
            lacks_gid: false,
            owner: (record.header.start_ns == 0)
                .then(|| Owner::kernel(&from_c(&record.header.name), None)),
        })),
        kind::GID => {
            let it: bpf::gid_change = record.body();
            match (it.port, gid(it.gid)?) {
                (port, gid) if it.is_added != 0 => EventKind::GidAdded { port, gid },
                (port, gid) => EventKind::GidRemoved { port, gid },
            }
        }
        _ => return None,
    })
}

fn exit(record: &Record) -> EventKind {
    let it: bpf::departure = record.body();
    let (sent, name) = (it.signalled, from_c(&it.signalled.sender_name));
    let facts = ExitFacts {
        parent: Some(it.parent_pid).filter(|&pid| pid != 0),
        signalled: (sent.signal != 0).then(|| Signalled {
            signal: sent.signal as u8,
            before_ns: record.header.boot_ns.saturating_sub(sent.boot_ns),
            sender: (!name.is_empty()).then_some(Sender {
                pid: sent.sender_pid,
                name,
            }),
        }),
        still_ns: None,
        out_of_memory: it.is_oom_victim != 0,
    };
    EventKind::Exited {
        ending: Ending::from_wait_status(it.exit_code),
        facts: facts.into(),
    }
}

fn pinning(address: u64, it: bpf::pinning) -> Pinning {
    Pinning {
        address,
        page_bytes: procfs::page_size(),
        pinned_bytes: it.pinned_pages.saturating_mul(procfs::page_size()),
        memlock_bytes: it.memlock_bytes,
        has_cap_ipc_lock: u64::from(it.capabilities) & CAP_IPC_LOCK != 0,
        in_user_namespace: it.user_namespace_level != 0,
    }
}

fn named<T: Into<u64>>(
    values: impl IntoIterator<Item = (&'static str, T)>,
) -> BTreeMap<String, u64> {
    values
        .into_iter()
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

fn failure(record: &Record) -> Failure {
    let call = Call::from(record.header.call.0);
    let (mut object, mut asked, mut facts) = (None, BTreeMap::new(), CallFacts::default());
    let mut destroyed = |of| {
        let it: bpf::destruction = record.body();
        let first = object_kind(it.user_type).filter(|_| it.has_user != 0);
        object = Some((of, it.id));
        Some(Users {
            count: it.users.into(),
            first: first.map(|of| (of, it.user_id)),
        })
    };
    let created: bpf::creation = record.body();
    let sizes = |names: &[&'static str]| {
        let sizes = [
            created.entries,
            created.sges,
            created.recv_entries,
            created.recv_sges,
        ];
        let each = |value: fn(bpf::size) -> u32| named(names.iter().copied().zip(sizes.map(value)));
        (each(|it| it.asked), each(|it| it.limit))
    };
    match call {
        Call::Charge => {
            let is_object = record.body::<bpf::charge>().resource != 0;
            let resource = ["hca_handle", "hca_object"][usize::from(is_object)].into();
            facts.cgroup = Some(CgroupCharge {
                resource,
                limit: None,
            });
        }
        Call::RegMr => {
            let it: bpf::registration = record.body();
            asked = named([("length", it.length), ("access", it.access)]);
            facts.limits = named([("length", it.max_mr_size)]);
            facts.memory = Some(pinning(it.address, it.pinning));
        }
        Call::CreateCq => (asked, facts.limits) = sizes(&["cqe"]),
        Call::CreateSrq => (asked, facts.limits) = sizes(&["max_wr", "max_sge"]),
        Call::CreateQp => {
            (asked, facts.limits) =
                sizes(&["max_send_wr", "max_send_sge", "max_recv_wr", "max_recv_sge"]);
            asked.extend(named([
                ("max_inline_data", created.max_inline_data),
                ("qp_type", created.qp_type),
            ]));
        }
        Call::CreateAh => {
            let it: bpf::route = record.body();
            asked = named([("port_num", it.port), ("sgid_index", it.sgid_index)]);
            facts.limits = named([("port_num", it.ports)]);
            facts.route = Some(route(&it));
        }
        Call::OpenDevice | Call::OpenCm => {
            let path = from_c(&record.body::<bpf::opening>().path);
            facts.path = Some(path).filter(|it| !it.is_empty());
        }
        Call::BindAddr | Call::ResolveAddr => {
            let it: bpf::event = record.body();
            let source = sockaddr::parse(&it.source).filter(|it| !it.ip().is_unspecified());
            let port = source.map(|it| it.port()).filter(|&it| it != 0);
            asked = named(port.map(|it| ("port", it)));
            facts.source = source.map(|it| LocalAddress {
                address: it.ip(),
                netdev: None,
                device: None,
            });
            facts.destination = sockaddr::parse(&it.destination);
        }
        Call::DestroyCq => facts.users = destroyed(ObjectKind::Cq),
        Call::DeallocPd => facts.users = destroyed(ObjectKind::Pd),
        Call::DestroySrq => facts.users = destroyed(ObjectKind::Srq),
        _ if call.modifies_a_qp() => {
            let it: bpf::modification = record.body();
            let (attr_mask, seen) = (QpAttrMask(it.command.attr_mask), it.transition);
            object = qpn(&it).map(|qpn| (ObjectKind::Qp, qpn));
            asked = change(&it).attributes;
            facts.limits = named([
                ("port_num", it.route.ports),
                ("max_rd_atomic", it.max_qp_init_rd_atom),
                ("max_dest_rd_atomic", it.max_qp_rd_atom),
            ]);
            facts.route = attr_mask.has("AV").then(|| route(&it.route));
            facts.qp = Some(ModifiedQp {
                qp_type: seen.qp_type.into(),
                attr_mask,
                refused_transition: (seen.is_refused != 0)
                    .then(|| (seen.from.into(), seen.to.into())),
                port: (it.has_port != 0).then_some(it.port),
            });
        }
        _ => {}
    }
    if matches!(call, Call::CreateCq | Call::CreateSrq | Call::CreateQp) {
        facts.memory = Some(pinning(0, created.pinning));
    }
    Failure {
        call,
        errno: record.header.error,
        object,
        asked,
        reason: Reason::Unknown,
        facts: Some(facts),
    }
}

fn route(it: &bpf::route) -> AddressVector {
    AddressVector {
        port: it.port,
        is_roce: it.port_flags & IS_ROCE != 0,
        is_global: it.is_global != 0,
        sgid_index: it.sgid_index,
        gid_table_size: it.gid_table_size,
        sgid: gid(it.sgid),
        dgid: gid(it.dgid),
        is_port_down: false,
    }
}

/// There is none if the probe did not find the QP.
fn qpn(it: &bpf::modification) -> Option<u32> {
    Some(it.transition.qpn).filter(|&qpn| qpn != 0)
}

fn change(it: &bpf::modification) -> QpChange {
    let (to, mask) = (&it.command, QpAttrMask(it.command.attr_mask));
    let all = [
        ("ACCESS_FLAGS", "qp_access_flags", to.qp_access_flags),
        ("PORT", "port_num", to.port_num.into()),
        ("AV", "dlid", to.dest.dlid.into()),
        ("PATH_MTU", "path_mtu", to.path_mtu.into()),
        ("TIMEOUT", "timeout", to.timeout.into()),
        ("RETRY_CNT", "retry_cnt", to.retry_cnt.into()),
        ("RNR_RETRY", "rnr_retry", to.rnr_retry.into()),
        ("RQ_PSN", "rq_psn", to.rq_psn),
        ("MAX_QP_RD_ATOMIC", "max_rd_atomic", to.max_rd_atomic.into()),
        ("MIN_RNR_TIMER", "min_rnr_timer", to.min_rnr_timer.into()),
        ("SQ_PSN", "sq_psn", to.sq_psn),
        (
            "MAX_DEST_RD_ATOMIC",
            "max_dest_rd_atomic",
            to.max_dest_rd_atomic.into(),
        ),
        ("DEST_QPN", "dest_qp_num", to.dest_qp_num),
    ];
    let given = all.into_iter().filter(|it| mask.has(it.0));
    let is_global = mask.has("AV") && it.route.is_global != 0;
    let index = is_global.then_some(("sgid_index", it.route.sgid_index));
    QpChange {
        state: mask.has("STATE").then(|| u32::from(to.qp_state).into()),
        sgid: gid(it.route.sgid).filter(|_| is_global),
        dgid: gid(it.route.dgid).filter(|_| is_global),
        port: (mask.has("AV") && !is_global).then_some(it.route.port),
        slid: None,
        attributes: named(given.map(|(_, name, value)| (name, value)).chain(index)),
    }
}

/// From `enum rdma_restrack_type`.
fn object_kind(number: u32) -> Option<ObjectKind> {
    use ObjectKind::*;
    match number {
        7 => Some(Srq),
        _ => [Pd, Cq, Qp, Cm, Mr, Ctx].get(number as usize).copied(),
    }
}

pub fn birth(it: bpf::birth) -> Option<Birth> {
    Some(Birth {
        device: it.device,
        kind: object_kind(it.restrack_type)?,
        id: it.id,
        boot_ns: it.boot_ns,
    })
}
