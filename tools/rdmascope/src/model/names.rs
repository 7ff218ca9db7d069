// SPDX-License-Identifier: GPL-2.0

//! The kernel's numbered states and types, by name.

use std::fmt;

use serde::{de, Deserialize, Deserializer, Serialize, Serializer};

/// Declares an enum that is a number in the kernel and a name in text and JSON.
///
/// A number without a name is kept, and written as its digits.
macro_rules! named {
    ($(#[$doc:meta])* $type:ident { $($variant:ident = $number:literal $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $type {
            $($variant,)*
            /// A value of a later kernel.
            Other(u32),
        }

        impl $type {
            pub const KNOWN: &'static [Self] = &[$(Self::$variant),*];

            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl From<u32> for $type {
            fn from(number: u32) -> Self {
                match number {
                    $($number => Self::$variant,)*
                    other => Self::Other(other),
                }
            }
        }

        impl From<$type> for u32 {
            fn from(value: $type) -> Self {
                match value {
                    $($type::$variant => $number,)*
                    $type::Other(number) => number,
                }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant => f.pad($name),)*
                    Self::Other(number) => number.fmt(f),
                }
            }
        }

        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = String::deserialize(deserializer)?;
                Self::from_name(&text)
                    .or_else(|| text.parse::<u32>().ok().map(Self::from))
                    .ok_or_else(|| de::Error::unknown_variant(&text, &[$($name),*]))
            }
        }
    };
}

pub(super) use named;

named! {
    /// `enum ib_qp_state`.
    QpState {
        Reset = 0 "RESET",
        Init = 1 "INIT",
        Rtr = 2 "RTR",
        Rts = 3 "RTS",
        Sqd = 4 "SQD",
        Sqe = 5 "SQE",
        Err = 6 "ERR",
    }
}

named! {
    /// `enum ib_qp_type`.
    QpType {
        Smi = 0 "SMI",
        Gsi = 1 "GSI",
        Rc = 2 "RC",
        Uc = 3 "UC",
        Ud = 4 "UD",
        RawIpv6 = 5 "RAW_IPV6",
        RawEthertype = 6 "RAW_ETHERTYPE",
        RawPacket = 8 "RAW_PACKET",
        XrcIni = 9 "XRC_INI",
        XrcTgt = 10 "XRC_TGT",
        Driver = 255 "DRIVER",
    }
}

impl QpType {
    /// Whether each work request names its own destination.
    pub(crate) fn is_datagram(self) -> bool {
        matches!(self, Self::Smi | Self::Gsi | Self::Ud)
    }
}

named! {
    /// `enum ib_srq_type`.
    SrqType {
        Basic = 0 "BASIC",
        Xrc = 1 "XRC",
        TagMatching = 2 "TM",
    }
}

named! {
    /// `enum ib_poll_context`.
    PollContext {
        Softirq = 0 "SOFTIRQ",
        Workqueue = 1 "WORKQUEUE",
        UnboundWorkqueue = 2 "UNBOUND_WORKQUEUE",
        Direct = 3 "DIRECT",
    }
}

named! {
    /// `enum rdma_cm_state`.
    CmState {
        Idle = 0 "IDLE",
        AddrQuery = 1 "ADDR_QUERY",
        AddrResolved = 2 "ADDR_RESOLVED",
        RouteQuery = 3 "ROUTE_QUERY",
        RouteResolved = 4 "ROUTE_RESOLVED",
        Connect = 5 "CONNECT",
        Disconnect = 6 "DISCONNECT",
        AddrBound = 7 "ADDR_BOUND",
        Listen = 8 "LISTEN",
        DeviceRemoval = 9 "DEVICE_REMOVAL",
        Destroying = 10 "DESTROYING",
        AddrinfoQuery = 11 "ADDRINFO_QUERY",
        AddrinfoResolved = 12 "ADDRINFO_RESOLVED",
    }
}

named! {
    /// `enum rdma_ucm_port_space`.
    PortSpace {
        Ipoib = 0x002 "IPOIB",
        Tcp = 0x106 "TCP",
        Udp = 0x111 "UDP",
        Ib = 0x13f "IB",
    }
}

named! {
    /// `enum ib_port_state`.
    PortState {
        Nop = 0 "NOP",
        Down = 1 "DOWN",
        Init = 2 "INIT",
        Armed = 3 "ARMED",
        Active = 4 "ACTIVE",
        ActiveDefer = 5 "ACTIVE_DEFER",
    }
}

named! {
    /// `enum ib_port_phys_state`.
    PhysState {
        Nop = 0 "NOP",
        Sleep = 1 "SLEEP",
        Polling = 2 "POLLING",
        Disabled = 3 "DISABLED",
        Training = 4 "TRAINING",
        LinkUp = 5 "LINK_UP",
        ErrorRecovery = 6 "LINK_ERROR_RECOVERY",
        PhyTest = 7 "PHY_TEST",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_without_a_name_survives_a_file() {
        let states = [QpState::from(3), QpState::from(77)];
        let json = serde_json::to_string(&states).unwrap();
        assert_eq!(json, r#"["RTS","77"]"#);
        assert_eq!(serde_json::from_str::<[QpState; 2]>(&json).unwrap(), states);
    }
}
