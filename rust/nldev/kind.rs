// SPDX-License-Identifier: GPL-2.0

//! What each kind of object must say about itself, and how that is fitted into a message.

use crate::{
    index::Index,
    netlink::{
        Request,
        Writer, //
    },
    owner,
    query::Query,
    rdma::{
        nldev::Attr,
        Device,
        Hook,
        Hooked,
        Resource,
        Tracked, //
    },
};
use kernel::prelude::*;

/// One command's way of reporting an object.
pub(crate) trait Kind: Sized {
    type Object: Tracked + 'static;

    /// The attributes that hold a dump's entries, one entry, and a request's id.
    const TABLE: Attr;
    const ENTRY: Attr;
    const ID: Attr;
    /// Whether a request for one object must name a port, or else must not.
    const PER_PORT: bool = false;
    /// Whether an entry has keys, and so whether it matters who asks.
    const HAS_KEYS: bool = false;

    fn port(_object: &Self::Object) -> Option<u32> {
        None
    }

    /// The PD that a `RES_PDN` filter is compared with.
    fn pd(_object: &Self::Object) -> Option<u32> {
        None
    }

    /// Whether the object matches a `RES_PID` filter. Must not sleep.
    #[inline]
    fn belongs_to(object: &Self::Object, pid: u32) -> bool {
        owner::matches(object.owner(), pid)
    }

    /// Whether the object is on the port asked about. Port 0, which a switch has, means any.
    #[inline]
    fn is_on_port(object: &Self::Object, query: &Query) -> bool {
        !Self::PER_PORT
            || query
                .port
                .is_none_or(|port| port == 0 || Self::port(object) == Some(port))
    }

    /// Whether a dump lists the object. Does not sleep.
    #[inline]
    fn is_selected(object: &Self::Object, query: &Query) -> bool {
        Self::is_on_port(object, query)
            && query.pd.is_none_or(|pd| Self::pd(object) == Some(pd))
            && query.pid.is_none_or(|pid| Self::belongs_to(object, pid))
    }

    /// The first object of a dump whose id is at least `from`.
    #[inline]
    fn next<'a>(cx: &mut Context<'a>, from: u32) -> Result<Option<Resource<'a, Self::Object>>> {
        Ok(cx.find::<Self>(from))
    }

    /// Writes the entry's attributes. Fails with `EAGAIN` to be left out of a dump.
    fn put(object: &Self::Object, out: &mut Writer, cx: &mut Context<'_>) -> Result;
}

/// What an entry does when it runs out of room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fit {
    /// It fails with `EMSGSIZE`, and may be tried again in the next message.
    Whole,
    /// It has the message to itself, so it leaves out what does not fit.
    Cut,
}

/// What one message is written from.
pub(crate) struct Context<'a> {
    pub(crate) request: &'a Request<'a>,
    pub(crate) query: &'a Query,
    pub(crate) device: &'a Device,
    /// Built by a kind that needs one, when it first does, and kept until the answer is complete.
    pub(crate) index: &'a mut Option<Index>,
    pub(crate) is_dump: bool,
    pub(crate) shows_keys: bool,
    pub(crate) fit: Fit,
}

impl<'a> Context<'a> {
    /// The first object that the query selects whose id is at least `from`.
    #[inline]
    pub(crate) fn find<K: Kind>(&self, from: u32) -> Option<Resource<'a, K::Object>> {
        let query = self.query;
        self.device.find(from, query.driver_details, |object| {
            K::is_selected(object, query)
        })
    }

    /// Writes the attributes with which every message starts.
    #[inline]
    pub(crate) fn put_device(&self, out: &mut Writer) -> Result {
        out.put_u32(Attr::DevIndex, self.device.index())?;
        self.device
            .with_name(|name| out.put_str(Attr::DevName, name))
    }

    /// Writes an entry that no emptier message could take: whole if it fits, else cut.
    #[inline]
    pub(crate) fn put_alone<K: Kind>(&mut self, object: &K::Object, out: &mut Writer) -> Result {
        let mut whole = out.attempt();
        match K::put(object, &mut whole, self) {
            Ok(()) => {
                whole.end();
                return Ok(());
            }
            Err(EMSGSIZE) => drop(whole),
            Err(error) => return Err(error),
        }
        self.fit = Fit::Cut;
        let result = K::put(object, out, self);
        self.fit = Fit::Whole;
        result
    }

    /// Writes the driver's named attributes, if it has any.
    ///
    /// Those of rxe take twenty times the rest of an entry, so a dump has them only if it asks.
    /// Other drivers' have always come unasked.
    #[inline]
    pub(crate) fn put_driver_attributes(&self, object: &impl Hooked, out: &mut Writer) -> Result {
        if self.is_dump && !self.query.driver_details && self.device.is_rxe() {
            return Ok(());
        }
        let mut details = out.attempt();
        match object.ask_driver(Hook::Named, &mut details) {
            None | Some(Ok(())) => details.end(),
            Some(Err(EMSGSIZE)) if self.fit == Fit::Cut && !self.reports(EMSGSIZE) => {}
            Some(Err(error)) => {
                drop(details);
                return self.put_driver_error(out, error);
            }
        }
        Ok(())
    }

    /// Whether that error of the driver's goes into the entry. Lack of room is the driver's fault
    /// only in an entry that has the message to itself.
    pub(crate) fn reports(&self, error: Error) -> bool {
        self.is_dump && self.query.goes_on && (error != EMSGSIZE || self.fit == Fit::Cut)
    }

    /// Ends the entry with the driver's error if that was asked for, and else fails with it.
    #[cold]
    pub(crate) fn put_driver_error(&self, out: &mut Writer, error: Error) -> Result {
        if !self.reports(error) {
            return Err(error);
        }
        out.put_u32(Attr::DriverS32, error.to_errno() as u32)
    }
}
