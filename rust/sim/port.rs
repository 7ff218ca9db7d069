// SPDX-License-Identifier: GPL-2.0

//! The settings of a port.

use crate::{
    bindings,
    driver::{
        Mtu,
        PortAttributes,
        PortEvent, //
    },
    line, //
};
use core::net::Ipv6Addr;
use kernel::{
    prelude::*,
    str::CString,
    sync::Arc, //
};

const STATES: &[(&str, u32)] = &[
    ("down", bindings::ib_port_state_IB_PORT_DOWN),
    ("init", bindings::ib_port_state_IB_PORT_INIT),
    ("armed", bindings::ib_port_state_IB_PORT_ARMED),
    ("active", bindings::ib_port_state_IB_PORT_ACTIVE),
];

const PHYS_STATES: &[(&str, u32)] = &[
    (
        "polling",
        bindings::ib_port_phys_state_IB_PORT_PHYS_STATE_POLLING,
    ),
    (
        "disabled",
        bindings::ib_port_phys_state_IB_PORT_PHYS_STATE_DISABLED,
    ),
    (
        "link_up",
        bindings::ib_port_phys_state_IB_PORT_PHYS_STATE_LINK_UP,
    ),
];

#[derive(Clone, Default)]
pub(crate) struct Port {
    pub(crate) attributes: PortAttributes,
    /// What a query fails with.
    pub(crate) error: Option<Error>,
    pub(crate) netdev: Option<Arc<CString>>,
    gids: Option<Arc<KVec<Ipv6Addr>>>,
}

impl Port {
    pub(crate) fn set(&mut self, key: &str, value: &str) -> Result {
        let port = &mut self.attributes;
        match key {
            "state" => port.state = line::named(value, STATES)?,
            "phys_state" => port.phys_state = line::named(value, PHYS_STATES)?,
            "lid" => port.lid = line::number(value)?,
            "lmc" => port.lmc = line::up_to(value, 7)? as u8,
            "sm_lid" => port.sm_lid = line::number(value)?,
            "subnet_prefix" => port.subnet_prefix = line::number(value)?,
            "mtu" => port.active_mtu = Mtu::new(line::number(value)?)?,
            "max_mtu" => port.max_mtu = Mtu::new(line::number(value)?)?,
            "width" => port.width = line::number(value)?,
            "speed" => port.speed = line::number(value)?,
            "query_error" => self.error = line::error(value)?,
            "netdev" if value.len() < bindings::IFNAMSIZ as usize => {
                self.netdev = line::string(value)?;
            }
            "gids" => {
                let mut gids = KVec::new();
                for gid in line::list(value) {
                    gids.push(line::gid(gid)?, GFP_KERNEL)?;
                }
                self.gids = Some(Arc::new(gids, GFP_KERNEL)?);
            }
            _ => return Err(EINVAL),
        }
        Ok(())
    }

    /// The start of the GID table.
    pub(crate) fn gids(&self) -> &[Ipv6Addr] {
        self.gids.as_deref().map_or(&[], |gids| gids)
    }

    /// What a card would announce on changing from `before` to this.
    pub(crate) fn events(&self, before: &Self) -> impl Iterator<Item = PortEvent> {
        let (now, then) = (&self.attributes, &before.attributes);
        let has_moved = now.state != then.state;
        [
            (has_moved && now.is_active(), PortEvent::Active),
            (has_moved && !now.is_active(), PortEvent::Error),
            ((now.lid, now.lmc) != (then.lid, then.lmc), PortEvent::Lid),
            (self.gids() != before.gids(), PortEvent::Gids),
        ]
        .into_iter()
        .filter_map(|(happened, event)| happened.then_some(event))
    }
}
