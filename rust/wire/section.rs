// SPDX-License-Identifier: GPL-2.0

//! What a section is, and the macro that derives everything about one from its list of fields.

use super::field::Value;

/// Bytes of the type and the length that precede a section's fields.
pub(super) const PREFIX: usize = 4;

/// Who sees a field, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Show {
    /// Also a named driver attribute, which any user can read.
    Named,
    /// Only in raw records.
    Raw,
    /// Only in raw records, and displayed in hexadecimal.
    Hex,
}

/// The description of a field.
#[derive(Debug)]
pub struct FieldInfo {
    /// Its name, for display and as a named attribute.
    pub name: &'static str,
    /// Its type, as declared.
    pub type_name: &'static str,
    /// Its bytes in the section.
    pub size: usize,
    /// Who sees it.
    pub show: Show,
    pub(super) read: fn(&mut &[u8]) -> Option<Value>,
}

/// The description of a section.
#[derive(Debug)]
pub struct Layout {
    /// The number that identifies it in a record.
    pub id: u16,
    /// Its name, for display.
    pub name: &'static str,
    /// The bytes of all its fields.
    pub size: usize,
    /// Its fields, in order.
    pub fields: &'static [FieldInfo],
}

/// The typed form of a section.
pub trait Section: Sized {
    /// Its description.
    const LAYOUT: &'static Layout;

    /// The bytes that it takes in a record.
    const ENCODED: usize = PREFIX + Self::LAYOUT.size;

    /// Encodes the fields, unless `out` is too short.
    fn encode(&self, out: &mut [u8]) -> Option<()>;

    /// Decodes the fields, unless `input` is too short. Later fields are ignored.
    fn decode(input: &[u8]) -> Option<Self>;
}

/// Declares every section: `Type = id "name" { Show field: type, ... }`.
macro_rules! sections {
    ($(
        $(#[$doc:meta])*
        $type:ident = $id:literal $name:literal {
            $($(#[$field_doc:meta])* $show:ident $field:ident: $field_type:ty,)*
        }
    )*) => {
        /// Every section that this version knows.
        pub const LAYOUTS: &[&Layout] = &[$($type::LAYOUT),*];

        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            pub struct $type {
                $($(#[$field_doc])* pub $field: $field_type,)*
            }

            impl Section for $type {
                const LAYOUT: &'static Layout = &Layout {
                    id: $id,
                    name: $name,
                    size: 0 $(+ <$field_type>::SIZE)*,
                    fields: &[$(FieldInfo {
                        name: stringify!($field),
                        type_name: stringify!($field_type),
                        size: <$field_type>::SIZE,
                        show: Show::$show,
                        read: |input| <$field_type as Field>::take(input).map(Field::value),
                    }),*],
                };

                fn encode(&self, out: &mut [u8]) -> Option<()> {
                    Some(out)$(.and_then(|out| self.$field.put(out)))*.map(|_| ())
                }

                fn decode(mut input: &[u8]) -> Option<Self> {
                    Some(Self { $($field: Field::take(&mut input)?,)* })
                }
            }
        )*
    };
}

pub(super) use sections;
