// SPDX-License-Identifier: GPL-2.0

//! Rust enums for C's, whose members bindgen gives as constants.

/// Declares an enum of some members of a C enumeration, whose names start with `$prefix`.
///
/// It converts to the integer, and from one with `from_raw`. With `_ => Other` as its last line it
/// has a variant for the numbers that it does not name, for a value that a driver chooses.
macro_rules! c_enum {
    (
        $(#[$doc:meta])*
        pub enum $name:ident: $raw:ident = $prefix:ident { $($variant:ident = $member:ident,)* }
    ) => {
        kernel::macros::paste! {
            $(#[$doc])*
            #[derive(Clone, Copy, PartialEq, Eq)]
            #[repr($raw)]
            pub enum $name {$(
                #[doc = concat!("`", stringify!($member), "`.")]
                $variant = $crate::bindings::[<$prefix $member>] as $raw,
            )*}
        }

        impl $name {
            /// The variant with that number.
            #[inline]
            pub fn from_raw(raw: $raw) -> Option<Self> {
                match raw {
                    $(raw if raw == Self::$variant as $raw => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl From<$name> for $raw {
            #[inline]
            fn from(value: $name) -> Self {
                value as Self
            }
        }
    };
    (
        $(#[$doc:meta])*
        pub enum $name:ident: $raw:ident = $prefix:ident {
            $($variant:ident = $member:ident,)*
            _ => Other,
        }
    ) => {
        kernel::macros::paste! {
            $(#[$doc])*
            #[derive(Clone, Copy, PartialEq, Eq)]
            pub enum $name {
                $(
                    #[doc = concat!("`", stringify!($member), "`.")]
                    $variant,
                )*
                /// Any other number.
                Other($raw),
            }

            impl $name {
                /// The variant for that number.
                #[inline]
                pub fn from_raw(raw: $raw) -> Self {
                    match raw {
                        $($crate::bindings::[<$prefix $member>] => Self::$variant,)*
                        other => Self::Other(other),
                    }
                }
            }

            impl From<$name> for $raw {
                #[inline]
                fn from(value: $name) -> Self {
                    match value {
                        $($name::$variant => $crate::bindings::[<$prefix $member>],)*
                        $name::Other(other) => other,
                    }
                }
            }
        }
    };
}
pub(crate) use c_enum;
