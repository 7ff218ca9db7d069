// SPDX-License-Identifier: GPL-2.0

//! Names that the core shows in sysfs.

use crate::bindings;
use kernel::{
    prelude::*,
    str::CString, //
};

/// Whether sysfs can show a file of that name.
pub(super) fn is_file_name(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..")
        && name.len() <= 255
        && name
            .iter()
            .all(|&byte| byte.is_ascii_graphic() && byte != b'/')
}

/// The names of some counters.
///
/// # Invariants
///
/// Each of `descriptors` points into one of `names`. They are at least one, and sysfs can show them
/// all in one directory.
pub struct CounterNames {
    names: KVec<CString>,
    descriptors: KVec<bindings::rdma_stat_desc>,
}

// SAFETY: The pointers lead only to the strings that the value owns, and those never change.
unsafe impl Send for CounterNames {}
// SAFETY: As for `Send`.
unsafe impl Sync for CounterNames {}

impl CounterNames {
    /// Fails with `EINVAL` unless there are names, and each can be a file in `hw_counters`.
    ///
    /// # Examples
    ///
    /// ```
    /// use crate::driver::CounterNames;
    ///
    /// let names = CounterNames::new(["sent", "dropped"])?;
    /// assert_eq!(names.position("dropped"), Some(1));
    ///
    /// assert!(CounterNames::new(["sent", "sent"]).is_err());
    /// // The core has a file of that name.
    /// assert!(CounterNames::new(["lifespan"]).is_err());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut this = Self {
            names: KVec::new(),
            descriptors: KVec::new(),
        };
        for name in names {
            if !is_file_name(name.as_bytes()) || name == "lifespan" || this.position(name).is_some()
            {
                return Err(EINVAL);
            }
            let name = CString::try_from_fmt(fmt!("{name}"))?;
            let descriptor = bindings::rdma_stat_desc {
                name: name.as_char_ptr(),
                ..Default::default()
            };
            // INVARIANT: Moving a `CString` does not move its text.
            this.names.push(name, GFP_KERNEL)?;
            this.descriptors.push(descriptor, GFP_KERNEL)?;
        }
        (!this.names.is_empty()).then_some(this).ok_or(EINVAL)
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.names.len()
    }

    /// One for each name. They are valid for as long as `self` is.
    pub(super) fn descriptors(&self) -> &[bindings::rdma_stat_desc] {
        &self.descriptors
    }

    /// Where the counter of that name is among the values.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.names
            .iter()
            .position(|known| known.to_bytes() == name.as_bytes())
    }
}
