// SPDX-License-Identifier: GPL-2.0

// Each crate root includes this file. Kbuild tells it where that is.
#[allow(unsafe_code)]
#[path = "mod.rs"]
mod bindings;
