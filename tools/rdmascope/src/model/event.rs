// SPDX-License-Identifier: GPL-2.0

//! Something that happened on a host. Its JSON is also a line of a history, and so permanent.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{Ipv6Addr, SocketAddr};
use std::sync::Arc;

use serde::{de, Deserialize, Deserializer, Serialize, Serializer};

use super::names::named;
use super::{
    Call, Ending, ExitFacts, FailedWork, Failure, Gap, Host, Incident, LogLine, Named, Owner,
    Process, QpState, QpType, Snapshot, Topic,
};

/// A time, on both clocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timestamp {
    /// Nanoseconds since 1970.
    pub time_ns: u64,
    /// Nanoseconds since the host's boot. This clock never steps.
    pub boot_ns: u64,
}

impl Timestamp {
    /// The moment `boot_ns` of the same boot, by the clock as it is set at this one.
    pub fn at(self, boot_ns: u64) -> Self {
        let booted = self.time_ns.saturating_sub(self.boot_ns);
        Self {
            time_ns: booted.saturating_add(boot_ns),
            boot_ns,
        }
    }
}

/// One run of a recorder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recording {
    pub host: Host,
    /// When it was ready.
    pub began: Timestamp,
    #[serde(with = "unwatched")]
    pub unwatched: Vec<Gap>,
}

/// A recording's gaps have keys of their own in JSON.
pub mod unwatched {
    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Keys<T> {
        what: T,
        reason: T,
        curable: bool,
    }

    pub fn serialize<S: Serializer>(gaps: &[Gap], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(gaps.iter().map(|gap| Keys {
            what: &gap.unwatched,
            reason: &gap.message,
            curable: !gap.permanent,
        }))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Gap>, D::Error> {
        let gap =
            |it: Keys<String>| Gap::new(Topic::Probes, it.reason, !it.curable).in_watching(it.what);
        Ok(Vec::deserialize(from)?.into_iter().map(gap).collect())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    #[serde(flatten)]
    pub at: Timestamp,
    /// Who did it, or owns the object. The pid is 0 outside the recorder's pid namespace.
    #[serde(default, with = "briefly", skip_serializing_if = "Option::is_none")]
    pub process: Option<Arc<Process>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    #[serde(flatten)]
    pub what: EventKind,
    /// The facts behind a diagnosis, and behind those that follow it with the same time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Box<Snapshot>>,
}

impl Event {
    pub fn new(at: Timestamp, what: EventKind) -> Self {
        Self {
            at,
            process: None,
            device: None,
            what,
            snapshot: None,
        }
    }

    /// An event that reports `incident`, with the owner and the device of its root.
    pub fn diagnosed(at: Timestamp, incident: Incident, warning: bool) -> Self {
        let subject = &incident.root.subject;
        Self {
            at,
            process: subject.process.clone().map(Arc::new),
            device: Some(subject.device.clone()),
            what: EventKind::Diagnosed {
                warning,
                incident: Box::new(incident),
            },
            snapshot: None,
        }
    }
}

/// The kinds of [`Event`]. The manual describes their fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum EventKind {
    RecordingBegan,
    RecordingEnded,
    /// Events came faster than they could be taken or written.
    Lost {
        count: u64,
    },
    /// A module was loaded, and had had no probes for at most `span_ns`.
    ProbesAttached {
        span_ns: u64,
    },
    DeviceAdded,
    DeviceRemoved,
    DeviceOpened,
    Exited {
        ending: Ending,
        #[serde(flatten)]
        facts: Box<ExitFacts>,
    },
    CallFailed(Box<Failure>),
    /// A call that had failed in this process has succeeded.
    CallRecovered {
        call: Call,
    },
    QpCreated {
        qpn: u32,
        qp_type: QpType,
    },
    QpModified {
        qpn: u32,
        #[serde(flatten)]
        change: Box<QpChange>,
    },
    QpDestroyed {
        qpn: u32,
        sgid: Option<Ipv6Addr>,
        /// How its owner ended, if that is what took it away.
        ending: Option<Ending>,
    },
    /// Its owner's CQ held this failure, of the request at `index`, when the CQ or the owner went.
    WorkFailed {
        qpn: u32,
        index: u16,
        #[serde(flatten)]
        work: FailedWork,
    },
    Async {
        name: AsyncEvent,
        /// The id of a QP, a CQ, an SRQ or a port, as `name` implies.
        id: u32,
    },
    Cm(Box<CmReport>),
    Logged {
        line: Box<LogLine>,
    },
    GidAdded {
        port: u32,
        gid: Ipv6Addr,
    },
    GidRemoved {
        port: u32,
        gid: Ipv6Addr,
    },
    /// A port's counters have grown in the `span_ns` before this.
    Counted {
        port: u32,
        span_ns: u64,
        grown: Vec<Growth>,
    },
    /// A sample has other states than the one before.
    QpStates {
        counts: BTreeMap<QpState, u64>,
        /// Some of the QPs that are newly in ERR.
        in_error: Vec<u32>,
    },
    /// `why` would have said this.
    Diagnosed {
        warning: bool,
        incident: Box<Incident>,
    },
    /// What was diagnosed as `cause` of `subject` has passed.
    Cleared {
        cause: String,
        subject: Box<Named>,
    },
    /// A kind of a later version.
    #[serde(other)]
    Unknown,
}

/// What a call of `ibv_modify_qp` set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QpChange {
    pub state: Option<QpState>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sgid: Option<Ipv6Addr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dgid: Option<Ipv6Addr>,
    /// The port of an address that has a LID and no GID, and that port's own LID.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slid: Option<u32>,
    /// The attributes that are numbers, under the names of the verbs.
    pub attributes: BTreeMap<String, u64>,
}

/// An event that rdma_cm gave to a program, or to a user in the kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CmReport {
    pub name: CmEvent,
    /// A negative errno, or the reason in a reject.
    pub status: i32,
    pub id: u32,
    pub source: Option<SocketAddr>,
    pub destination: Option<SocketAddr>,
    /// Whether the program's network namespace had no address that is a GID.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_gid: bool,
    /// Who has the id, if that is no process.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Growth {
    /// The driver's name for it.
    pub counter: String,
    pub counts: super::PortEvent,
    pub by: u64,
}

named! {
    /// `enum ib_event_type`.
    AsyncEvent {
        CqErr = 0 "CQ_ERR",
        QpFatal = 1 "QP_FATAL",
        QpReqErr = 2 "QP_REQ_ERR",
        QpAccessErr = 3 "QP_ACCESS_ERR",
        CommEst = 4 "COMM_EST",
        SqDrained = 5 "SQ_DRAINED",
        PathMig = 6 "PATH_MIG",
        PathMigErr = 7 "PATH_MIG_ERR",
        DeviceFatal = 8 "DEVICE_FATAL",
        PortActive = 9 "PORT_ACTIVE",
        PortErr = 10 "PORT_ERR",
        LidChange = 11 "LID_CHANGE",
        PkeyChange = 12 "PKEY_CHANGE",
        SmChange = 13 "SM_CHANGE",
        SrqErr = 14 "SRQ_ERR",
        SrqLimitReached = 15 "SRQ_LIMIT_REACHED",
        QpLastWqeReached = 16 "QP_LAST_WQE_REACHED",
        ClientReregister = 17 "CLIENT_REREGISTER",
        GidChange = 18 "GID_CHANGE",
    }
}

impl AsyncEvent {
    pub fn is_of_a_port(self) -> bool {
        use AsyncEvent::*;
        matches!(
            self,
            PortErr | PortActive | LidChange | PkeyChange | SmChange | ClientReregister | GidChange
        )
    }
}

named! {
    /// `enum rdma_cm_event_type`.
    CmEvent {
        AddrResolved = 0 "ADDR_RESOLVED",
        AddrError = 1 "ADDR_ERROR",
        RouteResolved = 2 "ROUTE_RESOLVED",
        RouteError = 3 "ROUTE_ERROR",
        ConnectRequest = 4 "CONNECT_REQUEST",
        ConnectResponse = 5 "CONNECT_RESPONSE",
        ConnectError = 6 "CONNECT_ERROR",
        Unreachable = 7 "UNREACHABLE",
        Rejected = 8 "REJECTED",
        Established = 9 "ESTABLISHED",
        Disconnected = 10 "DISCONNECTED",
        DeviceRemoval = 11 "DEVICE_REMOVAL",
        MulticastJoin = 12 "MULTICAST_JOIN",
        MulticastError = 13 "MULTICAST_ERROR",
        AddrChange = 14 "ADDR_CHANGE",
        TimewaitExit = 15 "TIMEWAIT_EXIT",
    }
}

/// Of a process, an event keeps only what names it.
mod briefly {
    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Brief<T> {
        pid: u32,
        name: T,
        uid: Option<u32>,
        start_ticks: u64,
        cgroup: Option<T>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pod: Option<T>,
        #[serde(skip_serializing_if = "Option::is_none")]
        rank: Option<u32>,
    }

    pub fn serialize<S: Serializer>(it: &Option<Arc<Process>>, to: S) -> Result<S::Ok, S::Error> {
        let brief = it.as_ref().map(|process| Brief {
            pid: process.pid,
            name: &process.name,
            uid: process.uid,
            start_ticks: process.start_ticks,
            cgroup: process.cgroup.as_ref(),
            pod: process.pod.as_ref(),
            rank: process.rank,
        });
        brief.serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<Arc<Process>>, D::Error> {
        let whole = |brief: Brief<String>| Process {
            pid: brief.pid,
            name: brief.name,
            uid: brief.uid,
            start_ticks: brief.start_ticks,
            cgroup: brief.cgroup,
            pod: brief.pod,
            rank: brief.rank,
            ..Process::default()
        };
        Ok(Option::deserialize(from)?.map(whole).map(Arc::new))
    }
}
