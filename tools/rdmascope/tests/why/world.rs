// SPDX-License-Identifier: GPL-2.0

//! A made-up connection to try the rules on.

use std::net::Ipv4Addr;

use rdmascope::model::{self, Bytes, CmId, Device, Host, Owner, Sample, Snapshot};
use rdmascope::wire::*;

pub const QPN: u32 = 17;
pub const PSN: u32 = 5000;

pub fn gid(host: u8) -> Gid {
    Gid(Ipv4Addr::new(192, 0, 2, host).to_ipv6_mapped().octets())
}

#[derive(Clone)]
pub struct TestQp {
    pub qp: Qp,
    pub path: Path,
    pub requester: Requester,
    pub responder: Responder,
    pub error: Option<FirstError>,
    pub sq: Ring,
    pub sends: Vec<Wqe>,
    pub rq: Ring,
}

/// A device with one CQ and one SRQ, both number 0.
#[derive(Clone)]
pub struct Node {
    pub host: u8,
    pub port: model::PortState,
    pub qps: Vec<TestQp>,
    pub cq: Ring,
    pub overruns: u64,
    pub srq: Ring,
    pub cm_ids: Vec<CmId>,
}

/// Devices `a` and `b`, each with a QP 17, connected and idle.
#[derive(Clone)]
pub struct World {
    pub a: Node,
    pub b: Node,
}

fn ring(queue: Queue, depth: u32) -> Ring {
    Ring {
        queue,
        capacity: 31,
        depth,
        ..Ring::default()
    }
}

fn encode(kind: Kind, id: u32, fill: impl Fn(&mut Encoder) -> Result<(), Full>) -> Option<Bytes> {
    let mut buffer = [0; MAX_RECORD];
    let mut encoder = Encoder::new(&mut buffer, kind, id).unwrap();
    fill(&mut encoder).unwrap();
    let length = encoder.finish().unwrap();
    Some(buffer[..length].into())
}

impl TestQp {
    pub fn new(host: u8, qpn: u32, peer_host: u8, peer_qpn: u32) -> Self {
        Self {
            qp: Qp {
                qpn,
                qp_type: QpType::RC,
                state: QpState::RTS,
                ..Qp::default()
            },
            path: Path {
                port: 1,
                sgid: Some(gid(host)),
                dgid: Some(gid(peer_host)),
                dest_qpn: Some(peer_qpn),
                path_mtu: Some(1024),
                port_mtu: 1024,
                netdev_mtu: Some(1500),
                ..Path::default()
            },
            requester: Requester {
                start_psn: PSN,
                next_psn: PSN,
                unacked_psn: PSN,
                timeout: 14,
                retry_cnt: 7,
                rnr_retry: 7,
                max_rd_atomic: 4,
                ..Requester::default()
            },
            responder: Responder {
                start_psn: PSN,
                expected_psn: PSN,
                ..Responder::default()
            },
            error: None,
            sq: ring(Queue::SEND, 0),
            sends: Vec::new(),
            rq: ring(Queue::RECV, 1),
        }
    }

    pub fn post(&mut self, length: u32) {
        self.sends.push(Wqe {
            index: self.sq.producer_index,
            opcode: Some(Opcode::SEND),
            length,
            ..Wqe::default()
        });
        self.sq.producer_index += 1;
        self.sq.depth += 1;
    }

    /// Posts a request, and sends its first packet.
    pub fn send(&mut self, length: u32) {
        self.post(length);
        self.requester.next_psn += 1;
    }

    pub fn fail(&mut self, side: Side, status: Status) -> &mut FirstError {
        self.qp.state = QpState::ERR;
        self.error.insert(FirstError {
            side,
            status,
            ..FirstError::default()
        })
    }

    fn model(&self, owner: &Owner) -> model::Qp {
        let raw = encode(Kind::QP, self.qp.qpn, |record| {
            record.push(&self.qp)?;
            record.push(&self.path)?;
            record.push(&self.requester)?;
            record.push(&self.responder)?;
            self.error.iter().try_for_each(|error| record.push(error))?;
            record.push(&self.sq)?;
            self.sends.iter().try_for_each(|wqe| record.push(wqe))?;
            record.push(&self.rq)
        });
        model::Qp {
            probed: None,
            id: self.qp.qpn,
            owner: match self.qp.qp_type {
                QpType::GSI => Owner::kernel("ib_core", None),
                _ => owner.clone(),
            },
            port: Some(1),
            pd: None,
            qp_type: u32::from(self.qp.qp_type.0).into(),
            state: u32::from(self.qp.state.0).into(),
            remote_qpn: self.path.dest_qpn,
            sq_psn: None,
            rq_psn: None,
            driver: Default::default(),
            raw,
            subtype: None,
            queried: None,
        }
    }
}

impl Node {
    pub fn new(host: u8, peer_host: u8) -> Self {
        Self {
            host,
            port: model::PortState::Active,
            qps: vec![TestQp::new(host, QPN, peer_host, QPN)],
            cq: ring(Queue::CQ, 0),
            overruns: 0,
            srq: ring(Queue::SRQ, 0),
            cm_ids: Vec::new(),
        }
    }

    pub fn qp(&mut self) -> &mut TestQp {
        &mut self.qps[0]
    }

    pub fn add_gsi(&mut self) -> &mut TestQp {
        let mut gsi = TestQp::new(0, 1, 0, 0);
        gsi.qp.qp_type = QpType::GSI;
        gsi.path = Path::default();
        self.qps.push(gsi);
        self.qps.last_mut().unwrap()
    }

    fn device(&self, name: &str) -> Device {
        let owner = Owner::Process {
            pid: self.host.into(),
        };
        let port = model::Port {
            number: 1,
            state: self.port,
            phys_state: model::PhysState::LinkUp,
            lid: None,
            sm_lid: None,
            rate: None,
            netdev_counters: Default::default(),
            netdev: None,
            gids: vec![model::Gid {
                netdev_mtu: None,
                index: 0,
                address: gid(self.host).0.into(),
                gid_type: None,
                netdev: None,
            }],
            counters: Default::default(),
        };
        let cq = model::Cq {
            probed: None,
            id: 0,
            owner: owner.clone(),
            context: None,
            cqe: self.cq.capacity,
            users: 2,
            poll_context: None,
            raised_error: None,
            driver: Default::default(),
            raw: encode(Kind::CQ, 0, |record| {
                record.push(&Cq {
                    overruns: self.overruns,
                    ..Cq::default()
                })?;
                record.push(&self.cq)
            }),
        };
        let srq = model::Srq {
            probed: None,
            id: 0,
            owner: owner.clone(),
            pd: None,
            srq_type: model::SrqType::Basic,
            cq: None,
            qp_count: 0,
            qps: Vec::new(),
            driver: Default::default(),
            raw: encode(Kind::SRQ, 0, |record| record.push(&self.srq)),
        };
        Device {
            index: name.as_bytes()[0].into(),
            name: name.into(),
            driver: Some("rxe".into()),
            ports: vec![port],
            qps: self.qps.iter().map(|qp| qp.model(&owner)).collect(),
            cqs: vec![cq],
            srqs: vec![srq],
            cm_ids: self.cm_ids.clone(),
            ..Device::default()
        }
    }
}

/// A host with these devices, each given by its name and its two samples.
pub fn host(name: &str, devices: &[(&str, &Node, &Node)]) -> Snapshot {
    let sample = |second: u64| {
        let devices = devices.iter().map(|&(name, before, now)| match second {
            0 => before.device(name),
            _ => now.device(name),
        });
        let mut sample = Sample {
            monotonic_ns: second * 1_000_000_000,
            devices: devices.collect(),
            ..Sample::default()
        };
        sample
            .devices
            .iter_mut()
            .for_each(|device| device.qps.sort_by_key(|qp| qp.id));
        sample
    };
    Snapshot {
        host: Host {
            name: name.into(),
            boot_id: Some(name.into()),
            ..Host::default()
        },
        omitted: Vec::new(),
        earlier: Some(sample(0)),
        sample: sample(1),
    }
}

/// The world in the two samples.
pub struct Story {
    pub before: World,
    pub now: World,
}

/// A world that `setup` has changed, and in which nothing happens between the samples.
pub fn given(setup: impl FnOnce(&mut World)) -> Story {
    let mut before = World {
        a: Node::new(1, 2),
        b: Node::new(2, 1),
    };
    setup(&mut before);
    Story {
        now: before.clone(),
        before,
    }
}

impl Story {
    /// Adds what happens between the samples.
    pub fn then(mut self, change: impl FnOnce(&mut World)) -> Self {
        change(&mut self.now);
        self
    }

    pub fn one_host(&self) -> Snapshot {
        let (before, now) = (&self.before, &self.now);
        host(
            "both",
            &[("a", &before.a, &now.a), ("b", &before.b, &now.b)],
        )
    }

    pub fn only_a(&self) -> Snapshot {
        host("first", &[("a", &self.before.a, &self.now.a)])
    }

    pub fn only_b(&self) -> Snapshot {
        host("second", &[("b", &self.before.b, &self.now.b)])
    }
}
