// SPDX-License-Identifier: GPL-2.0

//! KUnit tests of the wrappers, on objects in states that a real device cannot be held in.
//!
//! Several modules include this directory, so one of them includes this file by itself.

use crate::{
    bindings,
    rdma::{
        Counter,
        Owner,
        Tracked, //
    },
};
use kernel::prelude::*;

/// Lends `look` a kernel's set as it is when it can first be found, before its entry has an id.
fn with_new_set<R>(id: u32, module: &CStr, look: impl FnOnce(&Counter) -> R) -> R {
    let mut set = bindings::rdma_counter {
        id,
        ..Default::default()
    };
    set.res.type_ = Counter::TYPE;
    set.res.kern_name = module.as_char_ptr();
    // SAFETY: `Counter` is transparent, and the set outlives the call. It has no device and no
    // values, and the tests below ask only for its id and its owner, which need neither.
    look(unsafe { &*(&raw mut set).cast() })
}

#[kunit_tests(rdma_wrappers)]
mod suite {
    use super::*;

    #[test]
    fn a_set_has_its_id_before_the_trackers_entry_does() {
        assert_eq!(with_new_set(7, c"first", Counter::id), 7);
    }

    #[test]
    fn a_set_is_not_named_after_a_module_that_it_can_outlive() {
        let is_nameless =
            |set: &Counter| matches!(set.owner(), Owner::Kernel(name) if name.is_empty());
        assert!(with_new_set(7, c"first", is_nameless));
    }
}
