// SPDX-License-Identifier: GPL-2.0

//! What each owner's queues did, taken together, and who waits for it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ptr;

use crate::model::{Armed, Cq, DeviceView, Owner, Qp, QpView, Snapshot, Window};
use crate::world::peers::Peers;
use crate::world::polling::{self, RunState, Unattended};
use crate::world::progress::completions_at_most;

/// One owner on one host.
pub struct OwnerState<'a> {
    pub run_state: RunState,
    /// Its unattended CQs, the one that tells most first.
    pub unattended: Vec<Unattended<'a>>,
    /// How many of those are not the first, and the completions that they hold, if any.
    pub other_unattended: Option<(usize, u64)>,
    /// Its first connected QP, and how many it has.
    pub connections: Option<(QpView<'a>, usize)>,
    /// Whether any of those carried anything, or may have.
    pub is_moving: bool,
    /// Whether it sleeps until an armed CQ has a completion.
    pub awaits_event: bool,
    pub datagrams_sent: u64,
    /// If it is halted or does not poll: the other ends of its connections whose owners stand idle.
    pub waiting: Vec<QpView<'a>>,
}

impl OwnerState<'_> {
    /// Whether it does what a program does that waits for a message: spin, or sleep on a CQ.
    pub fn expects_something(&self) -> bool {
        !self.is_moving && (self.run_state == RunState::Running || self.awaits_event)
    }
}

pub(super) type Key<'a> = (*const Snapshot, &'a Owner);

pub(super) fn key<'a>(device: &DeviceView, owner: &'a Owner) -> Key<'a> {
    (ptr::from_ref(device.snapshot), owner)
}

/// Has every owner of a QP or a CQ.
pub struct Owners<'a>(HashMap<Key<'a>, OwnerState<'a>>);

impl<'a> Owners<'a> {
    pub fn new(window: &'a Window<'a>, peers: &Peers<'a>) -> Self {
        let mut owners = Self(HashMap::new());
        for qp in window.all::<Qp>() {
            let state = owners.entry(qp.device, &qp.object.owner);
            if qp.is_connected() {
                state.connections.get_or_insert((qp, 0)).1 += 1;
                state.is_moving |= completions_at_most(qp) != Some((0, 0));
            } else if qp.object.qp_type.is_datagram() {
                let sent = qp.now.traffic.map_or(0, |traffic| traffic.packets_sent);
                state.datagrams_sent = state.datagrams_sent.saturating_add(sent);
            }
        }
        for cq in window.all::<Cq>() {
            let state = owners.entry(cq.device, &cq.object.owner);
            state.awaits_event |= cq.now.completions.armed.is_some_and(|it| it != Armed::No)
                && polling::is_slept_on(cq.now, state.run_state);
        }
        for it in window.devices.iter().flat_map(polling::unattended) {
            let state = owners.entry(it.cq.device, &it.cq.object.owner);
            state.unattended.push(it);
        }
        for state in owners.0.values_mut() {
            state.unattended.sort_by_key(|it| {
                let receives = it.cq.now.completions.receives;
                (it.reason, Reverse(receives), Reverse(it.completions))
            });
            let others = state.unattended.get(1..).unwrap_or_default();
            let held = others
                .iter()
                .fold(0, |sum, it| it.completions.saturating_add(sum));
            state.other_unattended = (held > 0).then_some((others.len(), held));
        }
        for qp in window.all::<Qp>() {
            if let Some(peer) = owners.idle_peer_of(peers, qp) {
                owners.entry(qp.device, &qp.object.owner).waiting.push(peer);
            }
        }
        owners
    }

    fn entry(&mut self, device: &DeviceView, owner: &'a Owner) -> &mut OwnerState<'a> {
        let entry = self.0.entry(key(device, owner));
        entry.or_insert_with(|| OwnerState {
            run_state: RunState::of(device, owner),
            unattended: Vec::new(),
            other_unattended: None,
            connections: None,
            is_moving: false,
            awaits_event: false,
            datagrams_sent: 0,
            waiting: Vec::new(),
        })
    }

    fn idle_peer_of(&self, peers: &Peers<'a>, qp: QpView<'a>) -> Option<QpView<'a>> {
        let own = self.of_qp(qp);
        if !qp.is_connected() || (own.unattended.is_empty() && !own.run_state.is_halted()) {
            return None;
        }
        let peer = peers.peer_of(qp).filter(|peer| peer.is_connected())?;
        let theirs = self.of_qp(peer);
        (!ptr::eq(own, theirs) && !theirs.is_moving && !theirs.run_state.is_halted())
            .then_some(peer)
    }

    /// `owner` must hold a QP or a CQ of `device`.
    pub fn of(&self, device: &DeviceView, owner: &'a Owner) -> &OwnerState<'a> {
        &self.0[&key(device, owner)]
    }

    /// Whether it leaves completions, or is halted while a peer spins or sleeps on a CQ.
    pub fn is_awaited(&self, device: &DeviceView, owner: &'a Owner) -> bool {
        let state = self.of(device, owner);
        let expects = |&peer: &QpView<'a>| self.of_qp(peer).expects_something();
        !state.unattended.is_empty() || state.waiting.iter().any(expects)
    }

    pub fn of_qp(&self, qp: QpView<'a>) -> &OwnerState<'a> {
        self.of(qp.device, &qp.object.owner)
    }
}
