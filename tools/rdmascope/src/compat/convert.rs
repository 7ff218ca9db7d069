// SPDX-License-Identifier: GPL-2.0

//! Between a released type and today's.

use std::collections::BTreeMap;
use std::net::{Ipv6Addr, SocketAddr};
use std::time::Duration;

use rdmascope_internal::model as current;

pub(crate) trait Released {
    type Current;

    fn current(&self) -> Self::Current;

    fn released(current: &Self::Current) -> Self;
}

/// Declares a released struct, whose fields today's type has too. Its others follow a `+`.
macro_rules! mirror {
    (
        $(#[$meta:meta])*
        pub struct $name:ident = $module:ident::$current:ident {
            $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)*
        } $(+ $($added:ident),+)?
    ) => {
        $(#[$meta])*
        pub struct $name {
            $($(#[$field_meta])* pub $field: $type,)*
        }

        impl Released for $name {
            type Current = $module::$current;

            fn current(&self) -> Self::Current {
                $module::$current {
                    $($field: self.$field.current(),)*
                    $($($added: Default::default(),)+)?
                }
            }

            fn released(current: &Self::Current) -> Self {
                Self { $($field: Released::released(&current.$field),)* }
            }
        }
    };
}

pub(crate) use mirror;

/// Types that are today as they were released.
macro_rules! unchanged {
    ($($type:ty),*) => {$(
        impl Released for $type {
            type Current = Self;

            fn current(&self) -> Self {
                self.to_owned()
            }

            fn released(current: &Self) -> Self {
                current.to_owned()
            }
        }
    )*};
}

unchanged!(bool, u32, u64, (u32, u32), String, Duration, SocketAddr, BTreeMap<String, u64>);
unchanged!(
    Ipv6Addr,
    current::Bytes,
    current::Cgroup,
    current::Netdev,
    current::ObjectKind
);
unchanged!(
    current::Owner,
    current::ProcessState,
    current::Rds,
    current::Ring,
    current::Sharer
);
unchanged!(
    current::CmState,
    current::PhysState,
    current::PollContext,
    current::PortSpace
);
unchanged!(
    current::PortState,
    current::QpState,
    current::QpType,
    current::SrqType
);

impl<T: Released> Released for Option<T> {
    type Current = Option<T::Current>;

    fn current(&self) -> Self::Current {
        self.as_ref().map(T::current)
    }

    fn released(current: &Self::Current) -> Self {
        current.as_ref().map(T::released)
    }
}

impl<T: Released> Released for Vec<T> {
    type Current = Vec<T::Current>;

    fn current(&self) -> Self::Current {
        self.iter().map(T::current).collect()
    }

    fn released(current: &Self::Current) -> Self {
        current.iter().map(T::released).collect()
    }
}
