// SPDX-License-Identifier: GPL-2.0

//! KUnit tests of the logic that needs no device.

use crate::{
    dump::highest,
    index::Builder,
    kind::Fit,
    netlink::{
        Attributes,
        NetlinkSkBuff,
        Writer, //
    },
    query::Query,
    rdma::{
        nldev::Attr,
        QpType, //
    },
    srq::runs,
    table::Table, //
};
use kernel::prelude::*;

/// A seeded xorshift generator.
struct Random(u32);

impl Random {
    fn next(&mut self) -> u32 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 17;
        self.0 ^= self.0 << 5;
        self.0
    }
}

fn written(write: impl FnOnce(&mut Writer) -> Result) -> Result<NetlinkSkBuff> {
    let mut buffer = NetlinkSkBuff::with_default_size()?;
    write(buffer.writer())?;
    Ok(buffer)
}

fn put_rows(out: &mut Writer, fit: Fit, rows: u32) -> Result {
    let table = Table {
        kind: Attr::Qp,
        row: Attr::QpEntry,
        is_flagged: false,
        leave: 100,
    };
    table.put(
        out,
        fit,
        || rows as usize,
        0..rows,
        |out, n| out.put_u32(3u16, n),
    )
}

#[kunit_tests(rdma_nldev_rs)]
mod suite {
    use super::*;

    #[test]
    fn attributes_read_back_as_written() -> Result {
        let buffer = written(|out| {
            out.put_u8(1u16, 7)?;
            let mut nest = out.nest(2u16)?;
            nest.put_str(3u16, c"rxe0")?;
            nest.end();
            out.put_with(4u16, 64, |bytes| {
                bytes.fill(9);
                Ok(3)
            })
        })?;
        let mut all = Attributes(buffer.bytes());
        assert!(all.next().is_some_and(|a| a.kind == 1 && a.payload == [7]));
        let nest = all.next().ok_or(ENOENT)?;
        assert_eq!(nest.kind, 2);
        assert!(Attributes(nest.payload).map(|a| a.payload).eq([b"rxe0\0"]));
        assert!(all.next().is_some_and(|a| a.payload == [9, 9, 9]));
        assert!(all.next().is_none());
        assert!(buffer.bytes().ends_with(&[9, 9, 9, 0]));
        Ok(())
    }

    #[test]
    fn what_is_not_ended_leaves_nothing() -> Result {
        let buffer = written(|out| {
            out.nest(1u16)?.put_u32(2u16, 3)?;
            out.attempt().put_u32(2u16, 3)?;
            assert!(out.put_with(1u16, 8, |_| Err(EIO)) == Err(EIO));
            assert!(out.put_with(1u16, 8, |_| Ok(9)) == Err(EINVAL));
            assert!(out.put_with(1u16, out.room(), |_| Ok(0)) == Err(EMSGSIZE));
            Ok(())
        })?;
        assert!(buffer.bytes().is_empty());
        Ok(())
    }

    #[test]
    fn swapped_sections_keep_their_own_buffers() -> Result {
        let (mut first, mut second) = (
            written(|out| out.put_u32(9u16, 9))?,
            NetlinkSkBuff::with_default_size()?,
        );
        let (mut a, mut b) = (first.writer().nest(1u16)?, second.writer().nest(2u16)?);
        core::mem::swap(&mut a, &mut b);
        a.put_u8(3u16, 7)?;
        a.end();
        drop(b);
        assert!(Attributes(first.bytes()).map(|a| a.kind).eq([9]));
        assert!(Attributes(second.bytes())
            .map(|a| (a.kind, a.payload.len()))
            .eq([(2, 8)]));
        Ok(())
    }

    #[test]
    fn a_private_qp_type_is_not_taken_for_a_standard_one() {
        assert_eq!(QpType::Rc.public(), 2);
        for private in [0xff, 0x1000, 0x1002] {
            assert_eq!(QpType::from_raw(private).public(), 0xff);
        }
    }

    #[test]
    fn reading_random_bytes_ends_inside_them() {
        let mut random = Random(1);
        for len in (0..64).cycle().take(2000) {
            // Small bytes, so that many lengths are plausible.
            let bytes: [u8; 64] =
                core::array::from_fn(|_| (random.next() % 24).saturating_sub(12) as u8);
            let total: usize = Attributes(&bytes[..len]).map(|a| 4 + a.payload.len()).sum();
            assert!(total <= len);
        }
    }

    #[test]
    fn the_last_of_a_repeated_attribute_counts() -> Result {
        let buffer = written(|out| {
            out.put_u32(Attr::Pid, 1)?;
            out.put_u32(Attr::Pid, 2)
        })?;
        assert_eq!(Query::parse(Attributes(buffer.bytes()))?.pid, Some(2));
        let short = written(|out| out.put_u8(Attr::Pdn, 1))?;
        assert!(Query::parse(Attributes(short.bytes())).is_err());
        Ok(())
    }

    #[test]
    fn a_long_table_is_cut_only_when_allowed() -> Result {
        assert!(written(|out| put_rows(out, Fit::Whole, 5000)).is_err_and(|e| e == EMSGSIZE));

        let mut buffer = written(|out| put_rows(out, Fit::Cut, 5000))?;
        assert!((100..132).contains(&buffer.writer().room()));
        let count = Attributes(buffer.bytes()).last().ok_or(ENOENT)?;
        assert_eq!(count.kind, Attr::SummaryEntryCurr as u16);
        assert_eq!(count.payload, 5000u64.to_ne_bytes());

        let buffer = written(|out| put_rows(out, Fit::Cut, 5))?;
        assert_eq!(Attributes(buffer.bytes()).count(), 1);
        Ok(())
    }

    #[test]
    fn runs_join_consecutive_numbers() {
        let numbers = [1, 2, 3, 5, 7, 8, u32::MAX];
        assert!(runs(numbers.into_iter()).eq([(1, 3), (5, 5), (7, 8), (u32::MAX, u32::MAX)]));
        assert_eq!(runs(0..0).count(), 0);
    }

    #[test]
    fn an_index_gives_one_parents_members_in_order() -> Result {
        let mut builder = Builder::default();
        assert!(!builder.try_add(1, 1));
        builder.reserve(5)?;
        for (parent, member) in [(2, 9), (1, u32::MAX), (2, 0), (usize::MAX, 4), (2, 5)] {
            assert!(builder.try_add(parent, member));
        }
        let index = builder.finish();
        assert!(index.members(2, 0).eq([0, 5, 9]));
        assert!(index.members(2, 1).eq([5, 9]));
        assert!(index.members(usize::MAX, 0).eq([4]));
        assert_eq!(index.members(3, 0).len(), 0);
        Ok(())
    }

    #[test]
    fn the_highest_id_is_found_in_few_steps() {
        let mut random = Random(2);
        for shift in (0..32).cycle().take(200) {
            let ids = [(); 4].map(|()| random.next() >> shift);
            let mut steps = 0;
            let found = highest(0, |from| {
                steps += 1;
                ids.into_iter().filter(|&id| id >= from).min()
            });
            assert_eq!(Some(found), ids.into_iter().max());
            assert!(steps <= 32);
        }
        assert_eq!(highest(7, |_| None), 7);
        assert_eq!(highest(7, Some), u32::MAX);
    }
}
