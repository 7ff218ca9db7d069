// SPDX-License-Identifier: GPL-2.0

//! What a rule is shown, and what it can ask of the other rules without knowing them.

use super::observation::Observation;
use crate::model::{
    AsyncEvent, CmId, Cq, DeviceView, Ending, FirstError, Named, Port, QpView, Srq, View,
};
use crate::world::progress::SendStall;
use crate::world::timeline::{
    Connection, CountedRetries, FailedCall, FailedConnect, Occurrence, Outage, Site,
};

/// A part of the world. Every rule is shown every part.
#[derive(Clone, Copy)]
pub enum Part<'t, 'a> {
    Qp(QpView<'a>),
    Cq(View<'a, Cq>),
    Srq(View<'a, Srq>),
    CmId(&'a DeviceView<'a>, &'a CmId),
    Port(&'a DeviceView<'a>, &'a Port),
    Device(&'a DeviceView<'a>),
    /// The samples as a whole, after all their objects.
    Samples,
    /// An asynchronous event, with the number of its object or port.
    Raised(&'t Occurrence, AsyncEvent, u32),
    Call(&'t FailedCall),
    Connect(&'t FailedConnect),
    /// The timeline as a whole, after its last event.
    Timeline,
    /// Recorded connections that are about to be forgotten.
    Connections(&'t [Connection]),
    /// One of those whose owner ended badly, after every rule has seen them all.
    BadExit(&'t Connection),
}

/// A request for a cause. The first rule that has an answer gives it, with its own causes.
#[derive(Clone, Copy)]
pub enum Question<'t, 'a> {
    /// What is wrong with this port?
    Outage(&'a DeviceView<'a>, u32),
    /// What keeps this QP off the network?
    CutOff(QpView<'a>),
    /// Why is this QP in ERR, where the driver tells?
    Failure(QpView<'a>),
    /// Why is this QP in ERR, where the driver does not tell?
    LikelyFailure(QpView<'a>),
    /// Why do the sends of this QP get no further?
    Stalled(QpView<'a>, SendStall),
    /// If this QP ran out of `retry_cnt`, why did it?
    GaveUp(QpView<'a>),
    /// Was this QP given the wrong address for a peer that points at it?
    Misaddressed(QpView<'a>),
    /// Did this QP fail because its peer had no receive?
    FoundNoReceive(QpView<'a>),
    /// Why did this responder refuse the request of this, its first error?
    Refusal(QpView<'a>, &'t FirstError),
    /// Do the packets of a message of this length fit the way to this QP's peer?
    PacketSize(QpView<'a>, Option<u32>),
    /// Do a receiver and a sender cut a message of this length into the same packets?
    Segmentation(QpView<'a>, QpView<'a>, Option<u32>),
    /// Has this CQ lost completions?
    Overrun(View<'a, Cq>),
    /// Why is nothing taken from this CQ?
    Unpolled(View<'a, Cq>),
    /// What is to be said of the completions that lie in this CQ, which its owner leaves?
    Unattended(View<'a, Cq>),
    /// What keeps the owner of this CQ from polling it?
    OwnerHeld(View<'a, Cq>),
    /// What does this sign say of a recorded connection?
    Sign(&'t Connection, &'t FailureSign<'t, 'a>),
    /// What did this recorded connection meet, if its port counted RNR retries that ran out?
    CountedRnr(&'t Connection, &'t CountedRetries),
    /// Was this call refused because its process cannot reach a device at all?
    ShutOut(&'t FailedCall),
    /// Did this request fail because its process has no address to send from?
    Unaddressed(&'t FailedConnect),
    /// What is it called that this recorded QP got no answer to all its retries?
    RanOutOfRetries(&'t Named),
    /// Had this recorded device just been removed at this time?
    Removal(&'t Site, u64),
    /// What did a recorded port lose in this outage?
    Lost(&'t Site, &'t Outage),
}

/// A sign that a recorded QP failed, from the plainest to the vaguest.
pub struct FailureSign<'t, 'a> {
    pub kind: SignKind<'t, 'a>,
    pub at: u64,
}

pub enum SignKind<'t, 'a> {
    /// A finding names the QP.
    Diagnosed(Box<KnownFinding<'a>>),
    /// Its port counted a QP that ran out of retries, and it failed or its owner did.
    GaveUp(&'t CountedRetries),
    /// A sample found it in ERR.
    InError,
    /// Its owner exited with an error, or crashed.
    Exited(Ending),
}

/// A finding that has been made of the past so far.
pub struct KnownFinding<'a> {
    pub root: Observation<'a>,
    /// When the root happened or was first seen.
    pub at: u64,
    /// The tags of the root's cause and of its consequences'.
    pub tags: Vec<super::cause::Tag>,
}
