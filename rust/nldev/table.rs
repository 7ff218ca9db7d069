// SPDX-License-Identifier: GPL-2.0

//! A table inside an entry, which may be too long for any message.

use crate::{
    kind::Fit,
    netlink::{
        Section,
        Writer, //
    },
    rdma::nldev::Attr, //
};
use kernel::prelude::*;

/// The framing of a table.
pub(crate) struct Table {
    pub(crate) kind: Attr,
    pub(crate) row: Attr,
    /// Whether the table and its rows have `NLA_F_NESTED`. In C, some do.
    pub(crate) is_flagged: bool,
    /// The bytes that a cut table leaves for the rest of its entry.
    pub(crate) leave: usize,
}

/// An attribute with 64 bits of payload, and the padding attribute that it may need.
const COUNT_LEN: usize = 16;

impl Table {
    /// Writes the rows. If they are cut, `count`, the number of objects that the whole table
    /// stands for, follows the table: inside it, it would make stock `rdma` drop the entry.
    pub(crate) fn put<R>(
        &self,
        out: &mut Writer,
        fit: Fit,
        count: impl FnOnce() -> usize,
        rows: impl Iterator<Item = R>,
        put_row: impl Fn(&mut Writer, R) -> Result,
    ) -> Result {
        let mut is_cut = false;
        let mut table = self.nest(out, self.kind)?;
        for value in rows {
            let mut row = self.nest(&mut table, self.row)?;
            let result = put_row(&mut row, value);
            if fit == Fit::Cut && row.room() < self.leave.saturating_add(COUNT_LEN) {
                is_cut = true;
                break;
            }
            result?;
            row.end();
        }
        table.end();

        if is_cut {
            out.put_u64(Attr::SummaryEntryCurr, count() as u64, Attr::Pad)?;
        }
        Ok(())
    }

    #[inline]
    fn nest<'a>(&self, out: &'a mut Writer, kind: Attr) -> Result<Section<'a>> {
        match self.is_flagged {
            true => out.nest(kind),
            false => out.nest_noflag(kind),
        }
    }
}
