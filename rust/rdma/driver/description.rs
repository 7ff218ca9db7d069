// SPDX-License-Identifier: GPL-2.0

//! What a driver says about its device, its ports and its objects.

#![forbid(unsafe_code)]

use super::names::{
    is_file_name,
    CounterNames, //
};
use crate::bindings;
use core::net::Ipv6Addr;
use kernel::{
    prelude::*,
    str::CString,
    sync::Arc, //
};

/// The protocol of all of a device's ports.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Link {
    /// InfiniBand.
    InfiniBand,
    /// RoCE, versions 1 and 2. The core fills the GID table from the netdev's addresses.
    Roce,
    /// iWARP. Each port needs a netdev, and its GID table is empty.
    Iwarp,
    /// None of those, as with EFA.
    Other,
}

/// A choice among the kinds of object that a driver can describe.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Kinds {
    /// Completion queues.
    pub cq: bool,
    /// Memory regions.
    pub mr: bool,
    /// Queue pairs.
    pub qp: bool,
    /// Shared receive queues.
    pub srq: bool,
}

/// What is fixed for as long as a device is registered.
#[derive(Clone)]
pub struct Description {
    /// An `enum rdma_driver_id`.
    pub driver_id: u32,
    /// The ports' protocol.
    pub link: Link,
    /// The node GUID.
    pub guid: u64,
    /// The firmware's version.
    pub firmware: Option<Arc<CString>>,
    /// The length of each port's GID table.
    pub gid_table_len: u16,
    /// Whether this device has the driver's `query_qp`.
    pub query_qp: bool,
    /// The objects for which this device has the driver's `fill_named`.
    pub named: Kinds,
    /// The objects for which this device has the driver's `fill_raw`.
    pub raw: Kinds,
    /// The counters of the device as a whole.
    pub device_counters: Option<Arc<CounterNames>>,
    /// The counters of each port, and of each set that QPs are bound to.
    pub port_counters: Option<Arc<CounterNames>>,
}

impl Default for Description {
    fn default() -> Self {
        Self {
            driver_id: bindings::rdma_driver_id_RDMA_DRIVER_UNKNOWN,
            link: Link::InfiniBand,
            guid: 0,
            firmware: None,
            gid_table_len: 8,
            query_qp: true,
            named: Kinds::default(),
            raw: Kinds::default(),
            device_counters: None,
            port_counters: None,
        }
    }
}

impl Description {
    /// The core keeps a QP's port in one byte of its id.
    pub const MAX_PORTS: usize = 255;
    /// An address names a GID by an index of one byte.
    pub const MAX_GIDS: u16 = 256;

    /// Fails with `EINVAL` unless a device can be registered with this.
    ///
    /// # Examples
    ///
    /// When rxe or siw is unloaded, it removes every device that has its id. So theirs are refused.
    ///
    /// ```
    /// use crate::driver::Description;
    ///
    /// let with = |driver_id| Description { driver_id, ..Default::default() }.check();
    /// let (mlx5, rxe) = (1, 14);
    /// assert!(with(mlx5).is_ok());
    /// assert!(with(rxe) == Err(EINVAL));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn check(&self) -> Result {
        let is_taken = matches!(
            self.driver_id,
            bindings::rdma_driver_id_RDMA_DRIVER_RXE | bindings::rdma_driver_id_RDMA_DRIVER_SIW
        );
        let firmware = self
            .firmware
            .as_ref()
            .map_or(0, |text| text.to_bytes().len());
        if is_taken
            || firmware >= bindings::FIRMWARE_LEN as usize
            || !(1..=Self::MAX_GIDS).contains(&self.gid_table_len)
        {
            return Err(EINVAL);
        }
        Ok(())
    }

    /// Fails with `EINVAL` unless a device can have that name.
    pub fn check_name(name: &CStr) -> Result {
        // The core takes the name for a format string.
        let name = name.to_bytes();
        let is_valid = name.len() < bindings::IB_DEVICE_NAME_MAX as usize && !name.contains(&b'%');
        (is_valid && is_file_name(name)).then_some(()).ok_or(EINVAL)
    }
}

/// An `enum ib_mtu`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mtu(pub(super) bindings::ib_mtu);

impl Mtu {
    const LARGEST: Self = Self(bindings::ib_mtu_IB_MTU_4096);

    /// The MTU of that many bytes, or `EINVAL` if there is none.
    ///
    /// # Examples
    ///
    /// ```
    /// use crate::driver::Mtu;
    ///
    /// assert!(Mtu::new(1024).is_ok());
    /// assert!(Mtu::new(1500).is_err());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn new(bytes: u32) -> Result<Self> {
        (bindings::ib_mtu_IB_MTU_256..=Self::LARGEST.0)
            .find(|code| 128 << code == bytes)
            .map(Self)
            .ok_or(EINVAL)
    }
}

/// The state of a port. By default it is active, at 100 Gb/s.
#[derive(Clone, Copy)]
pub struct PortAttributes {
    /// An `enum ib_port_state`.
    pub state: u8,
    /// An `enum ib_port_phys_state`.
    pub phys_state: u8,
    /// The base LID. Only Omni-Path has wider ones, and on other links the core warns of them.
    pub lid: u16,
    /// The LID mask control.
    pub lmc: u8,
    /// The subnet manager's LID.
    pub sm_lid: u16,
    /// The subnet prefix.
    pub subnet_prefix: u64,
    /// The MTU in use.
    pub active_mtu: Mtu,
    /// The largest MTU that the port could use.
    pub max_mtu: Mtu,
    /// An `enum ib_port_width`.
    pub width: u8,
    /// An `enum ib_port_speed`.
    pub speed: u16,
}

impl PortAttributes {
    /// Whether the port carries traffic.
    pub fn is_active(&self) -> bool {
        u32::from(self.state) == bindings::ib_port_state_IB_PORT_ACTIVE
    }
}

impl Default for PortAttributes {
    fn default() -> Self {
        Self {
            state: bindings::ib_port_state_IB_PORT_ACTIVE as u8,
            phys_state: bindings::ib_port_phys_state_IB_PORT_PHYS_STATE_LINK_UP as u8,
            lid: 0,
            lmc: 0,
            sm_lid: 0,
            subnet_prefix: 0xfe80 << 48,
            active_mtu: Mtu::LARGEST,
            max_mtu: Mtu::LARGEST,
            width: bindings::ib_port_width_IB_WIDTH_4X as u8,
            speed: bindings::ib_port_speed_IB_SPEED_EDR as u16,
        }
    }
}

/// The state of a QP, named as in `struct ib_qp_attr`. By default it is in RESET.
#[derive(Clone, Copy, Default)]
pub struct QpAttributes {
    /// An `enum ib_qp_state`.
    pub state: u8,
    /// An `enum ib_mig_state`.
    pub path_mig_state: u8,
    /// The path's MTU.
    pub path_mtu: Option<Mtu>,
    /// The peer's QP number.
    pub dest_qp_num: u32,
    /// The receive queue's packet sequence number.
    pub rq_psn: u32,
    /// The send queue's packet sequence number.
    pub sq_psn: u32,
    /// The queue key.
    pub qkey: u32,
    /// The `enum ib_access_flags` that peers have.
    pub access: u16,
    /// The exponent of the ACK timeout.
    pub timeout: u8,
    /// How often a request is sent again after a timeout.
    pub retry_cnt: u8,
    /// How often a request is sent again after an RNR NAK.
    pub rnr_retry: u8,
    /// The code of the delay that an RNR NAK asks for.
    pub min_rnr_timer: u8,
    /// The peer's GID.
    pub dgid: Option<Ipv6Addr>,
    /// Where the source GID is in the port's table.
    pub sgid_index: u8,
}

/// What an MR covers.
#[derive(Clone, Copy, Default)]
pub struct Region {
    /// The local and the remote key.
    pub key: u32,
    /// The length in bytes.
    pub length: u64,
}
