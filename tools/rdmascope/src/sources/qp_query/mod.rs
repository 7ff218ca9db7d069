// SPDX-License-Identifier: GPL-2.0

//! A probe that sees each QP's attributes, on any driver, while nldev lists it.

use std::fs;
use std::os::unix::fs::MetadataExt;

use libbpf_rs::{Link, Object};

use crate::model::{mtu_bytes, Cq, Device, Gap, Host, Object as _, Qp, Queried, Topic};
use crate::sources::bpf::program::{self, gid, include_bpf, Records};
use crate::Result;

include_bpf!("qp_query", record);

/// It is loaded when the first device needs it.
#[derive(Default)]
pub struct Probe {
    link: Option<Link>,
    loaded: Option<(Records<bpf::record>, Object)>,
    has_failed: bool,
    seen: Vec<bpf::record>,
}

impl Probe {
    /// Says, the first time, why it cannot be attached.
    pub fn attach(&mut self, host: &Host) -> Option<Gap> {
        if self.has_failed || self.link.is_some() {
            return None;
        }
        let refused = |error| {
            Gap::new(
                Topic::Probes,
                format!("the kernel refused it: {error}"),
                true,
            )
        };
        let gap =
            crate::sources::bpf::gap(host).or_else(|| self.try_to_attach().err().map(refused));
        self.has_failed = gap.is_some();
        gap
    }

    fn try_to_attach(&mut self) -> Result<()> {
        let (_, object) = match &mut self.loaded {
            Some(loaded) => loaded,
            none => none.insert(load()?),
        };
        self.link = object
            .progs_mut()
            .next()
            .map(|it| it.attach_trace())
            .transpose()?;
        Ok(())
    }

    pub fn detach(&mut self) {
        self.link = None;
    }

    /// Makes room for what the next netlink message will bring.
    pub fn gather(&mut self) {
        if let Some((records, _)) = &self.loaded {
            self.seen.append(&mut records.take(i32::MAX as usize));
        }
    }

    /// Gives the QPs and CQs of `device`, which are in order, what was seen of them.
    pub fn add_to(&mut self, device: &mut Device) {
        self.gather();
        for seen in self.seen.drain(..) {
            let key = (seen.qpn, if seen.qpn <= 1 { seen.port } else { 0 });
            let position = device.qps.binary_search_by_key(&key, Qp::key);
            let Some(position) = position.ok().filter(|_| seen.device == device.index) else {
                continue;
            };
            for cq in [seen.send_cq, seen.recv_cq] {
                if let Some(at) = known(cq.id).and_then(|id| device.position::<Cq>(id)) {
                    let raised = &mut device.cqs[at].raised_error;
                    *raised = known(cq.had_event).map(|it| it != 0).max(*raised);
                }
            }
            device.qps[position].queried = Some(Box::new(queried(&seen)));
        }
    }
}

fn load() -> Result<(Records<bpf::record>, Object)> {
    let namespace = fs::metadata("/proc/self/ns/pid")?;
    let reader =
        [namespace.dev(), namespace.ino(), std::process::id().into()].map(u64::to_ne_bytes);
    let mut open = program::open(bpf::OBJECT)?;
    for mut map in open.maps_mut() {
        if map.name().as_encoded_bytes().ends_with(b".bss") {
            map.set_initial_value(reader.as_flattened())?;
        }
    }
    let object = open.load()?;
    Ok((Records::new(&object, program::read)?, object))
}

fn known(value: u32) -> Option<u32> {
    (value != u32::MAX).then_some(value)
}

fn queried(it: &bpf::record) -> Queried {
    Queried {
        send_cq: known(it.send_cq.id),
        recv_cq: known(it.recv_cq.id),
        srq: known(it.srq),
        sgid_index: it.sgid_index.try_into().ok(),
        netdev_mtu: known(it.netdev_mtu).filter(|&mtu| mtu != 0),
        dlid: Some(it.dlid).filter(|&lid| lid != 0),
        path_mtu: mtu_bytes(it.path_mtu),
        access: known(it.access).unwrap_or(0),
        timeout: it.timeout,
        retry_cnt: it.retry_cnt,
        rnr_retry: it.rnr_retry,
        max_rd_atomic: it.max_rd_atomic,
        max_dest_rd_atomic: it.max_dest_rd_atomic,
        max_send_wr: known(it.max_send_wr).unwrap_or(0),
        max_recv_wr: known(it.max_recv_wr).unwrap_or(0),
        sgid: gid(it.sgid),
        dgid: gid(it.dgid),
    }
}
