// SPDX-License-Identifier: GPL-2.0 OR MIT

//! Memory keys: what they allow, and where they lead.

use crate::{
    field::{Field, Fields},
    ifc::{create_mkey_in, mkc},
    memory::Memory,
    numbers::Numbered,
    pages::List,
    refusal::{require, Answer},
};
use std::ops::Range;

pub const LOG_KEYS: u32 = 22;
/// How many keys an indirect key may list, and how deep such keys may nest.
pub const LOG_INDIRECT_ENTRIES: u32 = 9;
pub const INDIRECTIONS: u32 = 4;

const PHYSICAL: u32 = 0;
const PAGES: u32 = 1;
const INDIRECT: u32 = 2;
pub const ANY_QP: u32 = 0xff_ffff;

/// Bytes under a key.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub key: u32,
    pub address: u64,
    pub length: u32,
}

impl Span {
    /// A work request and an indirect key list them alike.
    pub fn parse(bytes: &[u8]) -> Self {
        Self {
            length: Some(bytes.number(Field::bits(1, 31)))
                .filter(|&length| length > 0)
                .unwrap_or(1 << 31),
            key: bytes.number(Field::bytes(4, 4)),
            address: bytes.wide(Field::bytes(8, 8)),
        }
    }

    /// At most `length` bytes, from `offset` on.
    pub fn part(self, offset: u32, length: u32) -> Self {
        let address = self.address.wrapping_add(offset.into());
        Self {
            address,
            length: self.length.saturating_sub(offset).min(length),
            ..self
        }
    }
}

/// Cuts a range out of a list of things with lengths. Gives each one that it touches, the offset
/// into that, and the place in the range.
pub fn overlaps<T>(
    list: impl Iterator<Item = (T, u32)>,
    mut offset: u64,
    length: usize,
) -> impl Iterator<Item = (T, u32, Range<usize>)> {
    let mut done = 0;
    list.filter_map(move |(item, size)| {
        let skipped = offset.min(size.into());
        let taken = (length - done).min(size as usize - skipped as usize);
        offset -= skipped;
        done += taken;
        (taken > 0).then(|| (item, skipped as u32, done - taken..done))
    })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    LocalRead,
    LocalWrite,
    RemoteRead,
    RemoteWrite,
    Atomic,
}

/// On whose behalf a key is used.
#[derive(Clone, Copy)]
pub struct User {
    pub pd: u32,
    pub qpn: u32,
}

pub struct Key {
    pub context: [u8; mkc::SIZE_IN_BYTES],
    pub translations: List,
}

pub struct Keys {
    pub memory: Memory,
    /// A key is its index here, and then a byte that the driver chooses.
    pub by_index: Numbered<Key>,
}

impl Default for Keys {
    fn default() -> Self {
        Self {
            memory: Memory::default(),
            by_index: Numbered::new(0x1000, 1 << LOG_KEYS),
        }
    }
}

/// Gets an address in the guest, and the part of the access that goes there.
type Visit<'a> = &'a mut dyn FnMut(u64, Range<usize>) -> Option<()>;

impl Keys {
    pub fn create(&mut self, command: &[u8]) -> Answer<u32> {
        let context: [u8; mkc::SIZE_IN_BYTES] =
            command.array(create_mkey_in::MEMORY_KEY_MKEY_ENTRY);
        let (mode, octowords) = (
            context.number(mkc::ACCESS_MODE_1_0),
            context.number(mkc::TRANSLATIONS_OCTWORD_SIZE),
        );
        require(
            mode <= INDIRECT && !context.flag(mkc::ACCESS_MODE_4_2),
            "unknown kind of key",
        )?;
        require(
            mode != INDIRECT || octowords <= 1 << LOG_INDIRECT_ENTRIES,
            "too many keys listed",
        )?;
        let by_process = command.flag(create_mkey_in::MKEY_UMEM_VALID);
        require(
            mode == INDIRECT || !by_process,
            "DEVX makes only indirect keys here",
        )?;
        let translations = List::new(
            command.onward(create_mkey_in::KLM_PAS_MTT),
            16 * octowords as usize,
        )?;
        self.by_index.add(|_| Key {
            context,
            translations,
        })
    }

    fn valid(&self, key: u32, user: User) -> Option<&Key> {
        let found = self.by_index.get(key >> 8).ok()?;
        let context = &found.context;
        let valid = context.number(mkc::MKEY_7_0) == key & 0xff
            && !context.flag(mkc::FREE)
            && context.number(mkc::PD) == user.pd
            && [ANY_QP, user.qpn].contains(&context.number(mkc::QPN));
        valid.then_some(found)
    }

    /// The key, if it allows that, and how far into it the span begins.
    pub fn check(&self, span: Span, access: Access, user: User) -> Option<(&Key, u64)> {
        let key = self.valid(span.key, user)?;
        let right = match access {
            Access::LocalRead => mkc::LR,
            Access::LocalWrite => mkc::LW,
            Access::RemoteRead => mkc::RR,
            Access::RemoteWrite => mkc::RW,
            Access::Atomic => mkc::A,
        };
        let offset = span
            .address
            .checked_sub(key.context.wide(mkc::START_ADDR))?;
        let end = offset.checked_add(span.length.into())?;
        let inside = key.context.flag(mkc::LENGTH64) || end <= key.context.wide(mkc::LEN);
        (inside && key.context.flag(right)).then_some((key, offset))
    }

    fn walk(
        &self,
        span: Span,
        access: Access,
        user: User,
        depth: u32,
        visit: Visit<'_>,
    ) -> Option<()> {
        let (key, offset) = self.check(span, access, user)?;
        let (context, length, mut done) = (&key.context, span.length as usize, 0);
        match context.number(mkc::ACCESS_MODE_1_0) {
            PHYSICAL => return visit(span.address, 0..length),
            PAGES => {
                let shift = context.number(mkc::LOG_PAGE_SIZE);
                let offset = offset.checked_add(context.wide(mkc::START_ADDR) % (1 << shift))?;
                while done < length {
                    let (address, room) = key
                        .translations
                        .locate(shift, offset.checked_add(done as u64)?)?;
                    let end = done + room.min((length - done) as u64) as usize;
                    visit(address, done..end)?;
                    done = end;
                }
            }
            _ => {
                let reads = matches!(access, Access::LocalRead | Access::RemoteRead);
                let access = if reads {
                    Access::LocalRead
                } else {
                    Access::LocalWrite
                };
                let listed = key
                    .translations
                    .0
                    .chunks(16)
                    .map(Span::parse)
                    .map(|span| (span, span.length));
                for (inner, offset, place) in overlaps(listed, offset, length) {
                    let inner = inner.part(offset, place.len() as u32);
                    self.walk(
                        inner,
                        access,
                        user,
                        depth.checked_sub(1)?,
                        &mut |address, part| {
                            visit(address, place.start + part.start..place.start + part.end)
                        },
                    )?;
                    done = place.end;
                }
            }
        }
        (done == length).then_some(())
    }

    /// Fills `bytes` from the start of the span.
    pub fn read(&self, span: Span, access: Access, user: User, bytes: &mut [u8]) -> Option<()> {
        let span = Span {
            length: bytes.len() as u32,
            ..span
        };
        self.walk(span, access, user, INDIRECTIONS, &mut |address, part| {
            self.memory.read(address, &mut bytes[part])
        })
    }

    pub fn write(&self, span: Span, access: Access, user: User, bytes: &[u8]) -> Option<()> {
        let span = Span {
            length: bytes.len() as u32,
            ..span
        };
        self.walk(span, access, user, INDIRECTIONS, &mut |address, part| {
            self.memory.write(address, &bytes[part])
        })
    }

    /// Writes `bytes` into a list of buffers, `offset` bytes from its start.
    pub fn scatter(&self, list: &[Span], offset: u64, user: User, bytes: &[u8]) -> Option<()> {
        overlaps(
            list.iter().map(|span| (span, span.length)),
            offset,
            bytes.len(),
        )
        .try_for_each(|(span, offset, place)| {
            self.write(
                span.part(offset, span.length),
                Access::LocalWrite,
                user,
                &bytes[place],
            )
        })
    }

    /// A peer's wish.
    pub fn invalidate(&mut self, key: u32, user: User) -> Option<()> {
        self.valid(key, user)
            .filter(|key| key.context.flag(mkc::EN_RINVAL))?;
        self.by_index
            .get_mut(key >> 8)
            .ok()?
            .context
            .set(mkc::FREE, true);
        Some(())
    }
}
