// SPDX-License-Identifier: GPL-2.0

//! Makes snapshots fit for a public bug report, so that they still give the same causes.
//!
//! A host, a device, a port and a process are taken apart in full here, so a new field of theirs
//! does not build until someone has said what becomes of it.

mod records;
mod stand_ins;

use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::sync::Arc;

use crate::drivers::{self, context::Listed, rxe, Driver};
use crate::model::{
    CmId, Device, Dropped, Gap, Gid, Host, KernelUser, LogLine, Mr, Neighbour, Network, Owner, Pd,
    Port, Process, Qp, Sample, Snapshot, SocketMrs, Thread, Way, MEMBER_SEPARATOR,
};
use stand_ins::StandIns;

pub struct Redactor {
    set: String,
    stand_ins: StandIns,
}

impl Default for Redactor {
    fn default() -> Self {
        Self {
            set: format!("{:016x}", RandomState::new().hash_one(())),
            stand_ins: StandIns::default(),
        }
    }
}

impl Redactor {
    /// Replaces or drops all that is private in `snapshot`.
    pub fn redact(&mut self, snapshot: &mut Snapshot) {
        let Snapshot {
            host,
            omitted,
            earlier,
            sample,
        } = snapshot;
        self.host(host);
        for Gap { topic, message, .. } in omitted {
            let topic = format!("{topic:?}").to_lowercase();
            *message = format!("something was left out ({topic}), and the reason is redacted");
        }
        for sample in earlier.iter_mut().chain([sample]) {
            self.sample(sample);
        }
    }

    fn host(&mut self, host: &mut Host) {
        let Host {
            name,
            boot_id,
            redacted,
            kernel: _,
            modules: _,
            privileged: _,
            pid_namespace: _,
            net_namespace: _,
            in_user_namespace: _,
            missing_modules: _,
        } = host;
        self.stand_ins.name("host", name);
        if let Some(id) = boot_id {
            self.stand_ins.name("boot", id);
            *id += &format!("-{}", self.set);
        }
        *redacted = Some(self.set.clone());
    }

    fn sample(&mut self, sample: &mut Sample) {
        let Sample {
            devices,
            processes,
            cgroups,
            rds,
            network,
            kernel_users,
            log,
            access: _,
            time_ns: _,
            monotonic_ns: _,
        } = sample;
        devices.iter_mut().for_each(|it| self.device(it));
        processes.iter_mut().for_each(|it| self.process(it));
        for cgroup in cgroups {
            self.stand_ins.path(&mut cgroup.path);
            for usage in &mut cgroup.devices {
                self.stand_ins.name("device", &mut usage.device);
            }
        }
        network.iter_mut().for_each(|it| self.network(it));
        for KernelUser {
            owner,
            device,
            address,
            role: _,
            disconnected: _,
            waiting: _,
            progress: _,
            logged_as: _,
        } in kernel_users
        {
            self.owner(owner);
            self.stand_ins.name("device", device);
            address
                .iter_mut()
                .for_each(|it| it.set_ip(self.stand_ins.address(it.ip())));
        }
        for LogLine {
            text,
            device,
            owner,
            boot_ns: _,
            qpn: _,
            work: _,
            is_refusal: _,
        } in log
        {
            *text = "a line that is redacted".into();
            device
                .iter_mut()
                .for_each(|it| self.stand_ins.name("device", it));
            owner.iter_mut().for_each(|it| self.owner(it));
        }
        for SocketMrs {
            program, address, ..
        } in rds.iter_mut().flat_map(|it| &mut it.sockets)
        {
            self.stand_ins.name("program", program);
            *address = address.map(|it| self.stand_ins.address(it));
        }
        sample.normalize();
    }

    fn owner(&mut self, owner: &mut Owner) {
        if let Owner::Kernel {
            user: Some(user), ..
        } = owner
        {
            self.stand_ins.name("user", Arc::make_mut(user));
        }
    }

    fn network(
        &mut self,
        Network {
            macs,
            neighbours,
            ways,
            drops,
        }: &mut Network,
    ) {
        let stand_ins = &mut self.stand_ins;
        for (mut netdev, mut mac) in std::mem::take(macs) {
            stand_ins.name("net", &mut netdev);
            stand_ins.name("mac", &mut mac);
            macs.insert(netdev, mac);
        }
        for Neighbour {
            address,
            netdev,
            mac,
        } in neighbours
        {
            *address = stand_ins.address(*address);
            stand_ins.name("net", netdev);
            mac.iter_mut().for_each(|it| stand_ins.name("mac", it));
        }
        for Way {
            source,
            destination,
            gateway,
            is_filtered: _,
        } in ways
        {
            for address in [source, destination].into_iter().chain(gateway) {
                *address = stand_ins.address(*address);
            }
        }
        for Dropped {
            source,
            destination,
            netdev,
            reason: _,
            function: _,
            packets: _,
        } in drops
        {
            (*source, *destination) = (stand_ins.address(*source), stand_ins.address(*destination));
            netdev.iter_mut().for_each(|it| stand_ins.name("net", it));
        }
    }

    fn process(&mut self, process: &mut Process) {
        let Process {
            name,
            uid,
            cgroup,
            rdma_cgroup,
            threads,
            pod,
            descriptors: _,
            mappings: _,
            rank: _,
            launcher: _,
            pid: _,
            state: _,
            start_ticks: _,
            pinned_bytes: _,
            memlock_bytes: _,
            memlock_exempt: _,
            frozen: _,
            accepting: _,
            cpu_ms: _,
        } = process;
        self.stand_ins.name("program", name);
        pod.iter_mut().for_each(|it| self.stand_ins.name("pod", it));
        *uid = uid.filter(|&it| it == 0);
        for path in cgroup.iter_mut().chain(rdma_cgroup) {
            self.stand_ins.path(path);
        }
        if let Some(threads) = threads {
            let all = threads.blocked.iter_mut().chain([&mut threads.first]);
            all.for_each(|it| self.thread(it));
        }
    }

    fn thread(&mut self, thread: &mut Thread) {
        let Thread {
            path,
            holder,
            tid: _,
            wait: _,
            switches: _,
            function: _,
        } = thread;
        if let Some(path) = path {
            self.stand_ins.name("file", path);
        }
        if let Some(holder) = holder {
            self.stand_ins.name("program", &mut holder.name);
        }
    }

    fn port(&mut self, port: &mut Port) {
        let Port {
            netdev,
            gids,
            number: _,
            state: _,
            phys_state: _,
            lid: _,
            sm_lid: _,
            rate: _,
            counters: _,
            netdev_counters,
        } = port;
        for (mut name, count) in std::mem::take(netdev_counters) {
            if let Some((member, counter)) = name.split_once(MEMBER_SEPARATOR) {
                let mut member = member.into();
                self.stand_ins.name("net", &mut member);
                name = format!("{member}{MEMBER_SEPARATOR}{counter}");
            }
            netdev_counters.insert(name, count);
        }
        if let Some(netdev) = netdev {
            self.stand_ins.name("net", &mut netdev.name);
        }
        for Gid {
            address,
            netdev,
            index: _,
            gid_type: _,
            netdev_mtu: _,
        } in gids
        {
            *address = self.stand_ins.gid(*address);
            if let Some(name) = netdev {
                self.stand_ins.name("net", name);
            }
        }
    }

    fn key(&mut self, key: &mut Option<u32>) {
        *key = key.map(|it| self.stand_ins.secret(it.into()) as u32);
    }

    fn device(&mut self, device: &mut Device) {
        let driver = drivers::of(device);
        let is_rxe = rxe::Rxe.drives(device);
        device.owners_mut().for_each(|it| self.owner(it));
        let Device {
            name,
            node_guid,
            ports,
            pds,
            qps,
            cqs,
            mrs,
            srqs,
            cm_ids,
            rings,
            index: _,
            driver: _,
            protocol: _,
            firmware: _,
            limits: _,
            unread_ports: _,
            counters: _,
            pcie: _,
            unlisted: _,
            contexts: _,
        } = device;
        // udev can name a device after its GUID.
        self.stand_ins.name("device", name);
        (*node_guid, *rings) = Default::default();
        ports.iter_mut().for_each(|it| self.port(it));

        macro_rules! redact_details {
            ($object:ident, $listed:expr) => {
                let stand_ins = &mut self.stand_ins;
                $object.raw = match (&$object.raw, $listed) {
                    (Some(raw), _) if is_rxe => Some(records::rxe(raw, stand_ins)),
                    (Some(_), Some(listed)) => records::card(driver, listed, stand_ins),
                    _ => None,
                };
                $object.driver = records::attributes(driver, &$object.driver, stand_ins);
            };
        }
        for qp in qps {
            redact_details!(qp, Some(Listed::Qp(qp)));
            self.qp(qp);
        }
        for cq in cqs {
            redact_details!(cq, Some(Listed::Cq(cq)));
        }
        for srq in srqs {
            redact_details!(srq, Some(Listed::Srq(srq)));
        }
        for mr in mrs {
            // A card's context of an MR is little but its key and its address.
            redact_details!(mr, None);
            let Mr { lkey, rkey, .. } = mr;
            [lkey, rkey].into_iter().for_each(|key| self.key(key));
        }
        for Pd {
            local_dma_lkey,
            unsafe_global_rkey,
            ..
        } in pds
        {
            self.key(local_dma_lkey);
            self.key(unsafe_global_rkey);
        }
        cm_ids.iter_mut().for_each(|it| self.cm_id(driver, it));
    }

    fn qp(&mut self, qp: &mut Qp) {
        if let Some(queried) = &mut qp.queried {
            for gid in queried.sgid.iter_mut().chain(&mut queried.dgid) {
                *gid = self.stand_ins.gid(*gid);
            }
        }
    }

    fn cm_id(&mut self, driver: &dyn Driver, id: &mut CmId) {
        for end in id.source.iter_mut().chain(&mut id.destination) {
            *end = SocketAddr::new(self.stand_ins.address(end.ip()), end.port());
        }
        id.driver = records::attributes(driver, &id.driver, &mut self.stand_ins);
    }
}
