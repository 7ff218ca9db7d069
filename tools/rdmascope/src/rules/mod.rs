// SPDX-License-Identifier: GPL-2.0

//! What the facts mean.

pub mod destroyed;
pub mod refusal;
