// SPDX-License-Identifier: GPL-2.0

//! What the records of `abi.h` lack, since no structure of the RDMA core could be read.
//!
//! A call names its device by a descriptor and its QP by a handle, and an rdma_cm event has no
//! address. Those come from sysfs, and from the calls before.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;

use super::record::bpf::{self, kind};
use super::record::Record;
use crate::model::{Call, CmEvent, Ending, Event, EventKind, QpAttrMask};
use crate::sources::files::read_text;
use crate::sources::{sockaddr, sysfs};

/// Beyond this many QPs, or rdma_cm ids, the new ones are not followed.
const MOST: usize = 1 << 18;
const MINOR_BITS: u32 = 20;
const DEVICES: &str = "/sys/class/infiniband";

/// A pid, and when the process started.
type Owner = (u32, u64);

struct Qp {
    qpn: u32,
    qp_type: u32,
    state: u32,
    node: u32,
}

#[derive(Default)]
struct CmId {
    source: Option<SocketAddr>,
    destination: Option<SocketAddr>,
    device: Option<String>,
}

#[derive(Default)]
pub struct Handles {
    /// By the owner, the context and the handle.
    qps: BTreeMap<(Owner, u64, u32), Qp>,
    cm_ids: BTreeMap<(Owner, u32), CmId>,
    /// The device that each node was last seen to be of.
    devices: HashMap<u32, String>,
}

fn device_with(guid: [u8; 8]) -> Option<String> {
    let wanted = Some(const_hex::encode(guid)).filter(|_| guid != [0; 8])?;
    let mut devices = fs::read_dir(DEVICES).ok()?.flatten();
    let has_it = |it: &fs::DirEntry| {
        read_text(it.path().join("node_guid")).is_some_and(|it| it.replace(':', "") == wanted)
    };
    devices.find(has_it)?.file_name().into_string().ok()
}

fn count(directory: PathBuf) -> u32 {
    fs::read_dir(directory).map_or(0, |it| it.count() as u32)
}

/// Adds what the port has for an address vector. The sizes matter only if the call failed.
fn complete_route(route: &mut bpf::route, device: &str, has_failed: bool) {
    let ports = PathBuf::from(DEVICES).join(device).join("ports");
    let port = ports.join(route.port.to_string());
    if route.is_global != 0 {
        route.sgid = sysfs::gid_at(&port, route.sgid_index).map_or([0; 16], |it| it.octets());
    }
    if has_failed {
        (route.ports, route.gid_table_size) = (count(ports), count(port.join("gids")));
        let is_roce = read_text(port.join("gid_attrs/types/0"))
            .is_some_and(|it| it.contains("RoCE"))
            && read_text(port.join("link_layer")).as_deref() == Some("Ethernet");
        route.port_flags = if is_roce { super::decode::IS_ROCE } else { 0 };
    }
}

impl Handles {
    /// The device of a character device, as the kernel numbers that. It may just have gone.
    pub fn device(&mut self, node: u32) -> Option<String> {
        let (major, minor) = (node >> MINOR_BITS, node % (1 << MINOR_BITS));
        let present =
            (node != 0).then(|| read_text(format!("/sys/dev/char/{major}:{minor}/ibdev")));
        self.devices.extend(present.flatten().map(|it| (node, it)));
        self.devices.get(&node).cloned()
    }

    /// Fills in `record`, which is of `device`. Nothing, if it is no event or its QP is not known.
    pub fn complete_record(&mut self, record: &mut Record, device: Option<&str>) -> Option<()> {
        let header = record.header;
        let owner = (header.pid, header.start_ns);
        let (key, has_failed) = ((owner, header.context, header.handle), header.error != 0);
        let call = Call::from(header.call.0);
        match header.kind {
            kind::CM_ADDRESSED => return self.addressed(owner, record.body()),
            _ if header.context == 0 => {}
            kind::CREATED if self.qps.len() < MOST => {
                let bpf::lifetime { qpn, qp_type, .. } = record.body();
                let (state, node) = (0, header.node);
                self.qps.insert(
                    key,
                    Qp {
                        qpn,
                        qp_type,
                        state,
                        node,
                    },
                );
            }
            kind::DESTROYED => record.body_mut::<bpf::lifetime>()?.qpn = self.qps.remove(&key)?.qpn,
            kind::FAILED if call == Call::CreateAh => {
                complete_route(record.body_mut()?, device?, has_failed)
            }
            kind::MODIFIED | kind::FAILED if !has_failed || call.modifies_a_qp() => {
                let it: &mut bpf::modification = record.body_mut()?;
                complete_route(&mut it.route, device?, has_failed);
                if let Some(qp) = self.qps.get_mut(&key) {
                    let sets_state = QpAttrMask(it.command.attr_mask).has("STATE");
                    let to = if sets_state {
                        it.command.qp_state.into()
                    } else {
                        qp.state
                    };
                    let (qpn, qp_type, from) = (qp.qpn, qp.qp_type, qp.state);
                    // An error moves a QP with no call, but not one that has yet to be connected.
                    let is_refused = u32::from(header.error == libc::EINVAL && from <= 1);
                    it.transition = bpf::transition {
                        qpn,
                        qp_type,
                        is_refused,
                        from,
                        to,
                    };
                    qp.state = if has_failed { from } else { to };
                }
            }
            _ => {}
        }
        Some(())
    }

    fn addressed(&mut self, owner: Owner, it: bpf::event) -> Option<()> {
        let id = CmId {
            source: sockaddr::parse(&it.source),
            destination: sockaddr::parse(&it.destination),
            device: device_with(it.node_guid),
        };
        let has_room = self.cm_ids.len() < MOST;
        self.cm_ids.extend(has_room.then_some(((owner, it.id), id)));
        None
    }

    /// Takes out of `event` what `record` could not know, and adds what earlier calls tell.
    pub fn complete_event(&mut self, record: &Record, event: &mut Event) {
        let header = &record.header;
        match &mut event.what {
            EventKind::Cm(report) if header.kind == kind::CM_DELIVERED => {
                let key = ((header.pid, header.start_ns), report.id);
                // Its id is new, and may have had another's number.
                if report.name == CmEvent::ConnectRequest {
                    self.cm_ids.remove(&key);
                } else if let Some(id) = self.cm_ids.get(&key) {
                    (report.source, report.destination) = (id.source, id.destination);
                    event.device.clone_from(&id.device);
                }
            }
            EventKind::CallFailed(failure) if header.context != 0 => {
                if let Some(facts) = &mut failure.facts {
                    facts.limits.retain(|_, limit| *limit != 0);
                    if facts.users.take().is_some() {
                        failure.object = None;
                    }
                }
            }
            _ => {}
        }
    }

    /// The ends of the QPs that the process of `header` took with it, and their devices.
    pub fn exit(
        &mut self,
        header: &bpf::header,
        ending: Ending,
    ) -> Vec<(EventKind, Option<String>)> {
        let owner = (header.pid, header.start_ns);
        let ids = self.cm_ids.range((owner, 0)..=(owner, u32::MAX));
        for key in Vec::from_iter(ids.map(|it| *it.0)) {
            self.cm_ids.remove(&key);
        }
        let qps = self.qps.range((owner, 0, 0)..=(owner, u64::MAX, u32::MAX));
        let keys = Vec::from_iter(qps.map(|it| *it.0));
        let destroyed = |qp: Qp| {
            let (qpn, sgid, ending) = (qp.qpn, None, Some(ending));
            (
                EventKind::QpDestroyed { qpn, sgid, ending },
                self.devices.get(&qp.node).cloned(),
            )
        };
        keys.iter()
            .filter_map(|it| self.qps.remove(it))
            .map(destroyed)
            .collect()
    }
}
