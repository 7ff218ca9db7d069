// SPDX-License-Identifier: GPL-2.0

//! The kernel's own users of RDMA, and which of them each connection is for.

mod nfs;
mod nvme;
mod rds;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::model::{gid_of, Device, KernelUser, Owner, Sample};
use crate::sources::access::addresses;
use crate::sources::source::{Scan, Source};
use crate::Result;

/// The kernel gives this module all the QPs that it makes for others.
const CM_MODULE: &str = "rdma_cm";
/// Of the controllers that share a target's address, this many are named.
const MOST_NAMED: usize = 4;
const RECENT: Duration = Duration::from_millis(200);

pub fn is_made_for_another(owner: &Owner) -> bool {
    owner.module() == Some(CM_MODULE)
}

fn is_loaded(module: &str) -> bool {
    Path::new("/sys/module").join(module).exists()
}

/// The controllers and the mounts, with no device yet.
pub fn of_storage() -> Vec<KernelUser> {
    let mut users = Vec::new();
    if is_loaded(nvme::MODULE) {
        users.extend(nvme::controllers(Path::new(nvme::CONTROLLERS)));
    }
    if is_loaded(nfs::MODULE) {
        users.extend(nfs::mounts());
    }
    users
}

/// `owner`, with the name of what its connection is for. Nothing tells apart the connections of
/// controllers that share a target's address.
fn named(
    users: &[KernelUser],
    owner: &Owner,
    from: Option<SocketAddr>,
    to: Option<SocketAddr>,
) -> Owner {
    let Some(module) = owner.module() else {
        return owner.clone();
    };
    let name = if module == rds::MODULE {
        from.zip(to)
            .map(|(from, to)| format!("{} to {}", from.ip(), to.ip()))
    } else {
        let fitting = users.iter().filter(|it| it.may_have(owner, to));
        let mut names = Vec::from_iter(fitting.filter_map(|it| it.owner.user()));
        if names.len() > MOST_NAMED {
            names.splice(MOST_NAMED.., ["another"]);
        }
        Some(names.join(" or ")).filter(|it| !it.is_empty())
    };
    Owner::kernel(module, name)
}

/// The users as they were a moment ago, for events that come in bursts.
#[derive(Default)]
pub struct Recent(Option<(Instant, Vec<KernelUser>)>);

impl Recent {
    pub fn users(&mut self) -> &[KernelUser] {
        self.0.take_if(|it| it.0.elapsed() > RECENT);
        &self
            .0
            .get_or_insert_with(|| (Instant::now(), of_storage()))
            .1
    }

    pub fn name(
        &mut self,
        owner: &Owner,
        from: Option<SocketAddr>,
        to: Option<SocketAddr>,
    ) -> Owner {
        named(self.users(), owner, from, to)
    }
}

fn name_objects(device: &mut Device, users: &[KernelUser]) {
    let mut of_qps = HashMap::new();
    for id in device.cm_ids.iter_mut().filter(|it| it.owner.is_kernel()) {
        id.owner = named(users, &id.owner, id.source, id.destination);
        of_qps.extend(id.qpn.map(|qpn| (qpn, &id.owner)));
    }
    for qp in device
        .qps
        .iter_mut()
        .filter(|it| is_made_for_another(&it.owner))
    {
        if let Some(&owner) = of_qps.get(&qp.id) {
            qp.owner = owner.clone();
        }
    }
}

/// The device of its connections or, while it has none, the one that the route would take.
fn device_of<'d>(user: &KernelUser, devices: &'d [Device]) -> Option<&'d Device> {
    let is_connected = |it: &&Device| {
        it.cm_ids
            .iter()
            .any(|id| user.may_have(&id.owner, id.destination))
    };
    devices.iter().find(is_connected).or_else(|| {
        let own = match (user.role, user.address?.ip()) {
            (role, own) if role.receives() => addresses::describe(own),
            (_, peer) => addresses::source_for(peer).ok()?,
        };
        devices.iter().find(|device| {
            own.device.as_ref() == Some(&device.name)
                || device.ports.iter().any(|port| {
                    port.gids.iter().any(|it| it.address == gid_of(own.address))
                        || port
                            .netdev
                            .as_ref()
                            .is_some_and(|it| own.netdev.as_ref() == Some(&it.name))
                })
        })
    })
}

#[derive(Default)]
pub(super) struct KernelUsers;

impl Source for KernelUsers {
    fn sample(&mut self, sample: &mut Sample, scan: &mut Scan) -> Result<()> {
        let request = scan.request;
        let mut ids = sample.devices.iter().flat_map(|it| &it.cm_ids);
        if !request.threads && !ids.any(|it| it.owner.is_kernel()) {
            return Ok(());
        }
        let mut users = of_storage();
        sample
            .devices
            .iter_mut()
            .for_each(|it| name_objects(it, &users));
        if !request.threads {
            return Ok(());
        }
        if is_loaded(rds::MODULE) {
            users.extend(rds::congestion().unwrap_or_default());
        }
        // One that has lost its route or its device must still be seen.
        let is_whole = request.devices.only.is_none() && request.devices.excluded.is_empty();
        let any = sample.devices.first().filter(|_| is_whole);
        for mut user in users {
            if let Some(device) = device_of(&user, &sample.devices).or(any) {
                user.device.clone_from(&device.name);
                sample.kernel_users.push(user);
            }
        }
        Ok(())
    }
}
