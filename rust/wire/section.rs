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
    /// Whether it was appended after its section's release, so that a record may end before it.
    pub later: bool,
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

impl Layout {
    /// Whether some version of the section is `length` bytes long.
    pub fn accepts(&self, length: usize) -> bool {
        let mut start = 0;
        length >= self.size
            || self.fields.iter().any(|field| {
                let ends_here = field.later && start == length;
                start += field.size;
                ends_here
            })
    }
}

/// The typed form of a section.
pub trait Section: Sized {
    /// Its description.
    const LAYOUT: &'static Layout;

    /// The bytes that it takes in a record.
    const ENCODED: usize = PREFIX + Self::LAYOUT.size;

    /// Encodes the fields, unless `out` is too short.
    fn encode(&self, out: &mut [u8]) -> Option<()>;

    /// Decodes the fields, unless no version of the section is as short as `input`.
    fn decode(input: &[u8]) -> Option<Self>;
}

/// Declares every section: `Type = id "name" size { Show field: type, ... }`.
///
/// `size` is the bytes of the fields that the section was released with, and the build fails if
/// they change. Any section may be followed by `{ Show field: Option<type>, ... }`: later fields,
/// which are `None` in an older record.
macro_rules! sections {
    ($(
        $(#[$doc:meta])* $type:ident = $id:literal $name:literal $size:literal
        $({ $($fields:tt)* })+
    )*) => {
        /// Every section that this version knows.
        pub const LAYOUTS: &[&Layout] = &[$($type::LAYOUT,)*];

        $(sections! { @one $(#[$doc])* $type $id $name $size $({ $($fields)* })+ })*
    };
    (
        @one $(#[$doc:meta])* $type:ident $id:literal $name:literal $size:literal
        { $($(#[$field_doc:meta])* $show:ident $field:ident: $field_type:ty,)* }
        $({ $($(#[$later_doc:meta])* $later_show:ident $later:ident: $later_type:ty,)* })?
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $type {
            $($(#[$field_doc])* pub $field: $field_type,)*
            $($($(#[$later_doc])* pub $later: $later_type,)*)?
        }

        const _: () = assert!(
            $size == 0 $(+ <$field_type>::SIZE)*,
            "stored records have the released fields, and no others"
        );

        impl Section for $type {
            const LAYOUT: &'static Layout = &Layout {
                id: $id,
                name: $name,
                size: $size $($(+ <$later_type>::SIZE)*)?,
                fields: &[
                    $(sections!(@field $show $field $field_type, false),)*
                    $($(sections!(@field $later_show $later $later_type, true),)*)?
                ],
            };

            fn encode(&self, out: &mut [u8]) -> Option<()> {
                Some(out)
                    $(.and_then(|out| self.$field.put(out)))*
                    $($(.and_then(|out| self.$later.put(out)))*)?
                    .map(|_| ())
            }

            fn decode(mut input: &[u8]) -> Option<Self> {
                Some(Self {
                    $($field: Field::take(&mut input)?,)*
                    $($($later: match input.is_empty() {
                        true => None,
                        false => Field::take(&mut input)?,
                    },)*)?
                })
            }
        }
    };
    (@field $show:ident $field:ident $type:ty, $later:literal) => {
        FieldInfo {
            name: stringify!($field),
            type_name: stringify!($type),
            size: <$type>::SIZE,
            show: Show::$show,
            later: $later,
            read: |input| <$type as Field>::take(input).map(Field::value),
        }
    };
}

pub(super) use sections;
