// SPDX-License-Identifier: GPL-2.0

//! How both programs print.

mod output;
pub mod rds_table;
mod table;

pub use output::{Output, Style};
pub use table::{or_dash, ranges_cell, Table};
