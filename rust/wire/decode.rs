// SPDX-License-Identifier: GPL-2.0

//! Reading a record: checked once, then walked without failure.

use super::{
    field::{
        Field,
        Value, //
    },
    header::{
        Error,
        Header,
        MAX_RECORD,
        VERSION, //
    },
    names::Queue,
    section::{
        FieldInfo,
        Layout,
        Section,
        Show, //
    },
    sections::{
        Ring,
        Sge,
        Wqe,
        LAYOUTS, //
    },
};
use core::iter;

/// A record whose sections are all whole.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// Its header.
    pub header: Header,
    sections: Sections<'a>,
}

impl<'a> Record<'a> {
    /// Checks the record at the start of `bytes`. Anything after `header.length` is ignored.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let header = Header::decode(bytes)?;
        if header.version != VERSION {
            return Err(Error::Version(header.version));
        }
        let length = header.length as usize;
        if !(Header::SIZE..=MAX_RECORD).contains(&length) {
            return Err(Error::Length(header.length));
        }
        let sections = Sections(bytes.get(Header::SIZE..length).ok_or(Error::Truncated {
            needed: length,
            found: bytes.len(),
        })?);

        let mut rest = sections;
        while !rest.0.is_empty() {
            let offset = length - rest.0.len();
            rest.pop()
                .filter(RawSection::is_whole)
                .ok_or(Error::Section(offset))?;
        }
        Ok(Self { header, sections })
    }

    /// Every section, known or not, in order.
    pub fn sections(&self) -> impl Iterator<Item = RawSection<'a>> {
        self.sections.iter()
    }

    /// The first section of type `S`.
    pub fn get<S: Section>(&self) -> Option<S> {
        self.sections().find_map(|section| section.get())
    }

    /// Every ring, in order.
    pub fn rings(&self) -> impl Iterator<Item = RingView<'a>> {
        self.sections
            .groups::<Ring>()
            .map(|(ring, sections)| RingView { ring, sections })
    }

    /// The ring of one queue.
    pub fn ring(&self, queue: Queue) -> Option<RingView<'a>> {
        self.rings().find(|view| view.ring.queue == queue)
    }
}

/// A ring and the slots of it that a record lists.
#[derive(Clone, Copy, Debug)]
pub struct RingView<'a> {
    /// The ring. Its `depth` counts all outstanding work requests, listed or not.
    pub ring: Ring,
    sections: Sections<'a>,
}

impl<'a> RingView<'a> {
    /// The slots listed; in a QP's or an SRQ's record, the oldest first.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'a>> {
        self.sections
            .groups::<Wqe>()
            .map(|(wqe, sections)| Entry { wqe, sections })
    }
}

/// A work request and its SGEs.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// The work request.
    pub wqe: Wqe,
    sections: Sections<'a>,
}

impl<'a> Entry<'a> {
    /// The SGEs listed.
    pub fn sges(&self) -> impl Iterator<Item = Sge> + 'a {
        self.sections.iter().filter_map(|section| section.get())
    }
}

/// A section of any type.
#[derive(Clone, Copy, Debug)]
pub struct RawSection<'a> {
    /// Its type.
    pub id: u16,
    /// Its fields, encoded.
    pub bytes: &'a [u8],
}

impl<'a> RawSection<'a> {
    /// Its description, unless it is newer than this reader.
    pub fn layout(&self) -> Option<&'static Layout> {
        LAYOUTS.iter().copied().find(|layout| layout.id == self.id)
    }

    /// Its typed form, if it is an `S`.
    pub fn get<S: Section>(&self) -> Option<S> {
        (self.id == S::LAYOUT.id).then(|| S::decode(self.bytes))?
    }

    /// Its known fields and their values, in order. Those later than the record are absent.
    pub fn fields(&self) -> impl Iterator<Item = (&'static FieldInfo, Value)> + 'a {
        let mut input = self.bytes;
        let fields = self.layout().map_or(&[][..], |layout| layout.fields);
        fields.iter().map_while(move |field| {
            if field.later && input.is_empty() {
                return Some((field, Value::Absent));
            }
            let value = (field.read)(&mut input)?;
            Some(match field.show {
                Show::Hex => (field, value.hex()),
                Show::Named | Show::Raw => (field, value),
            })
        })
    }

    fn is_whole(&self) -> bool {
        self.layout()
            .is_none_or(|layout| layout.accepts(self.bytes.len()))
    }
}

/// A run of encoded sections.
#[derive(Clone, Copy, Debug)]
struct Sections<'a>(&'a [u8]);

impl<'a> Sections<'a> {
    fn pop(&mut self) -> Option<RawSection<'a>> {
        let mut input = self.0;
        let id = u16::take(&mut input)?;
        let length = u16::take(&mut input)?;
        let (bytes, rest) = input.split_at_checked(length.into())?;
        self.0 = rest;
        Some(RawSection { id, bytes })
    }

    fn iter(mut self) -> impl Iterator<Item = RawSection<'a>> {
        iter::from_fn(move || self.pop())
    }

    /// Each `S`, with the sections between it and the next `S`.
    fn groups<S: Section>(mut self) -> impl Iterator<Item = (S, Sections<'a>)> {
        iter::from_fn(move || {
            let head = iter::from_fn(|| self.pop()).find_map(|section| section.get())?;
            let start = self.0;
            let mut ahead = self;
            while ahead.pop().is_some_and(|next| next.id != S::LAYOUT.id) {
                self = ahead;
            }
            Some((head, Sections(start.get(..start.len() - self.0.len())?)))
        })
    }
}
