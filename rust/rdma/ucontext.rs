// SPDX-License-Identifier: GPL-2.0

//! User contexts.

use crate::bindings;

tracked! {
    /// What a process gets by opening a device.
    Ucontext, ib_ucontext, rdma_restrack_type_RDMA_RESTRACK_CTX
}
