// SPDX-License-Identifier: GPL-2.0

//! Which connections have stopped, where a driver does not show their queues.
//!
//! What is left is each QP's PSNs, and counters that a port keeps for all its QPs. So every
//! conclusion here is only likely.

mod retries;
mod sender;
mod survey;

use std::collections::{HashMap, HashSet};

pub use retries::{PortRetries, QpRetries, RetryKind};
pub use sender::{is_plausible, SendProgress};

use crate::model::{
    DeviceView, ObjectKind, Owner, PortEvent, Qp, QpFacts, QpState, QpType, QpView, Window,
};
use crate::world::counters::{self, Count};
use crate::world::peers::{Peers, Place};
use crate::world::progress::lead_over;
use retries::{grown, lacks_receives, Counts};
use survey::Survey;

/// One retry may be of a packet that has since got through.
const STOPPED_RETRIES: u64 = 2;
/// More than a sender is taken to send again at one retry.
const PACKETS_PER_RETRY: u64 = 4096;

#[derive(Default)]
pub struct Inference<'a> {
    senders_progress: HashMap<Place, SendProgress>,
    qps: HashMap<Place, QpRetries<'a>>,
    /// By the position of a device and the number of a port. Has each port that can be judged.
    ports: HashMap<(usize, u32), Option<PortRetries<'a>>>,
    /// How many RC QPs are in ERR, by the position of a device and the number of a port.
    failed: HashMap<(usize, u32), u64>,
    /// Whether each port that counts timeouts has counted any.
    retried: HashMap<(usize, u32), bool>,
    /// Whether a port has counted retries that are put down to none of its QPs.
    pub has_unexplained_retries: bool,
}

/// The owners that have a PD on `device` and no connection, where they can make some unlisted. A
/// context alone says nothing: NCCL opens every card, and uses few.
pub fn owners_of_unlisted_queues<'a>(device: &DeviceView<'a>) -> Vec<&'a Owner> {
    if device.quirks.unlisted_queues.is_none() {
        return Vec::new();
    }
    let listed = device.now.device;
    if device.unlisted_qps().is_some() {
        let contexts = listed
            .contexts
            .iter()
            .filter(|it| it.unlisted_qps.iter().any(|it| !it.is_empty()));
        let mut seen = HashSet::new();
        return contexts
            .map(|it| &it.owner)
            .filter(|&it| seen.insert(it))
            .collect();
    }
    // UCX makes its datagram QP with the verbs.
    let (datagram, others): (Vec<_>, Vec<_>) =
        listed.qps.iter().partition(|qp| qp.qp_type == QpType::Ud);
    let mut seen: HashSet<_> = others.iter().map(|qp| &qp.owner).collect();
    let used = HashSet::<_>::from_iter(others.iter().filter_map(|qp| qp.pd));
    let pds = listed.pds.iter().filter(|pd| !used.contains(&pd.id));
    let owners = pds
        .map(|pd| &pd.owner)
        .chain(datagram.iter().map(|qp| &qp.owner));
    owners
        .filter(|&owner| !owner.is_kernel() && seen.insert(owner))
        .collect()
}

/// Whether some QP of `device` does not count its retries, or there may be QPs that are not listed.
fn is_needed<'a>(device: &'a DeviceView<'a>) -> bool {
    !device.quirks.lists_every_qp || device.all::<Qp>().any(|qp| !qp.counts_its_retries())
}

/// Whether retries may come from a QP that cannot be followed from one sample to the next.
fn has_strangers<'a>(device: &'a DeviceView<'a>) -> bool {
    let earlier = device.before.iter().flat_map(|before| &before.device.qps);
    let mut vanished = earlier.filter(|qp| device.now.device.find::<Qp>(qp.id).is_none());
    // A driver's own QPs, such as one that registers memory, send nothing.
    let is_other = |qp: &Qp| {
        matches!(qp.qp_type, QpType::XrcIni | QpType::XrcTgt | QpType::Driver)
            && !qp.owner.is_kernel()
    };
    vanished.any(|qp| qp.qp_type == QpType::Rc)
        || device.now.device.qps.iter().any(is_other)
        || !device.lists_every(ObjectKind::Qp)
        || !owners_of_unlisted_queues(device).is_empty()
}

/// Whether far more packets pass than its retries would send again. They may be of QPs that are
/// not listed, or of one whose PSNs have gone right round.
fn carries_hidden_traffic(device: &DeviceView, port: u32, counts: &Counts) -> bool {
    let all = [counts.rnr_naks, counts.timeouts, counts.no_receives];
    let retries = all.iter().flatten().map(|count| count.growth).max();
    let explained = retries.unwrap_or(0).saturating_mul(PACKETS_PER_RETRY);
    !device.quirks.loops_back && counters::packets(device, port) > Some(explained)
}

impl<'a> Inference<'a> {
    pub fn new(window: &'a Window<'a>, peers: &Peers<'a>) -> Self {
        let mut this = Self::default();
        let mut ports = Vec::new();
        for device in window.devices.iter().filter(|device| is_needed(device)) {
            let strangers = has_strangers(device);
            for port in device.now.device.ports.iter().map(|port| port.number) {
                let on_port = device.all::<Qp>().filter(|qp| qp.object.port == Some(port));
                let counts = Counts::of(device, port);
                let survey = Survey {
                    device,
                    port,
                    strangers: strangers || carries_hidden_traffic(device, port, &counts),
                    counts,
                    qps: on_port.filter(|qp| !qp.counts_its_retries()).collect(),
                };
                this.judge_senders(peers, &survey);
                let failed = survey.reliable().filter(|qp| qp.state() == QpState::Err);
                this.failed.insert(survey.key(), failed.count() as u64);
                this.retried
                    .extend(counts.timeouts.map(|it| (survey.key(), it.growth > 0)));
                ports.push(survey);
            }
        }
        // The RNR NAKs of a receiver whose sender is in view have been accounted for.
        let refused = this.qps.iter().filter(|it| it.1.kind == RetryKind::Refused);
        let receivers = refused.filter_map(|(&(device, qp), _)| {
            let peer = peers.partner_of(window.devices[device].at(qp))?;
            Some((peer.device.position, peer.object.port?))
        });
        let accounted_for = HashSet::<_>::from_iter(receivers);
        for survey in &ports {
            this.judge_port(survey, accounted_for.contains(&survey.key()));
        }
        this
    }

    /// Nothing, unless `qp` is an RC QP that could send, on a port that is in view.
    pub fn progress_of(&self, qp: QpView) -> Option<SendProgress> {
        self.senders_progress.get(&qp.place()).copied()
    }

    pub fn of_qp(&self, qp: QpView) -> Option<&QpRetries<'a>> {
        self.qps.get(&qp.place())
    }

    /// Nothing, if the port counts no timeouts.
    pub fn has_retried(&self, device: &DeviceView, port: u32) -> Option<bool> {
        self.retried.get(&(device.position, port)).copied()
    }

    pub fn failed_on(&self, device: &DeviceView, port: u32) -> u64 {
        self.failed
            .get(&(device.position, port))
            .map_or(0, |&count| count)
    }

    /// Nothing, if the port counts no retries.
    pub fn of_port(&self, device: &DeviceView, port: u32) -> Option<Option<&PortRetries<'a>>> {
        Some(self.ports.get(&(device.position, port))?.as_ref())
    }

    fn judge_senders(&mut self, peers: &Peers<'a>, survey: &Survey<'a>) {
        let counts = &survey.counts;
        let can_send = |qp: &QpView| matches!(qp.state(), QpState::Rts | QpState::Sqd);
        let senders = survey.reliable().filter(can_send);
        let is_alone = !survey.strangers && !survey.reliable().any(sender::has_advanced);
        let senders_progress =
            Vec::from_iter(senders.map(|qp| (qp, sender::of(peers, qp, counts, is_alone))));
        let is_busy = survey.strangers
            || senders_progress
                .iter()
                .any(|it| it.1 == SendProgress::Moving);
        let retries =
            grown(counts.rnr_naks, STOPPED_RETRIES).or(grown(counts.timeouts, STOPPED_RETRIES));
        let trusts_numbers = survey.device.quirks.loops_back || (retries.is_some() && !is_busy);
        for (qp, mut progress) in senders_progress {
            // The retries that speak for a pair may be those of any QP that moves.
            if progress == SendProgress::Stuck
                && !trusts_numbers
                && peers.presumed_peer_of(qp).is_some()
            {
                progress = SendProgress::Quiet;
            }
            self.senders_progress.insert(qp.place(), progress);
            if progress == SendProgress::Stuck {
                let (kind, count) = match is_refused(peers, qp, counts) {
                    true => (RetryKind::Refused, counts.rnr_naks),
                    false => (RetryKind::Unanswered, counts.timeouts),
                };
                self.blame(qp, kind, grown(count, 1), false);
            }
        }
    }

    fn blame(
        &mut self,
        qp: QpView,
        kind: RetryKind,
        count: Option<Count<'a>>,
        by_elimination: bool,
    ) {
        let verdict = QpRetries {
            kind,
            count,
            by_elimination,
        };
        self.qps.entry(qp.place()).or_insert(verdict);
    }

    /// Accounts for the growth of a port's counters that no stuck QP explains.
    fn judge_port(&mut self, survey: &Survey<'a>, refusals_accounted_for: bool) {
        let Counts {
            rnr_naks,
            timeouts,
            no_receives,
        } = survey.counts;
        if rnr_naks.or(timeouts).or(no_receives).is_none() {
            return;
        }
        let explained = survey.reliable().any(|qp| self.of_qp(qp).is_some());
        let found = match grown(rnr_naks, 1) {
            _ if explained => None,
            Some(count) => Some((RetryKind::Refused, count)),
            None => grown(timeouts, 1).map(|count| (RetryKind::Unanswered, count)),
        };
        let refusing = grown(no_receives, 1).filter(|_| !refusals_accounted_for);
        let refusing = refusing.filter(|_| !explained || grown(rnr_naks, 1).is_none());
        let found = found.or(refusing.map(|count| (RetryKind::Refusing, count)));

        let mut verdict = None;
        if let Some((kind, count)) = found.filter(|it| it.1.growth >= STOPPED_RETRIES) {
            let (suspects, each) = match kind {
                RetryKind::Refusing => (survey.stopped_receivers(), false),
                _ => self.stopped_senders(survey, kind),
            };
            if each || suspects.len() == 1 {
                for &qp in &suspects {
                    self.blame(qp, kind, Some(count), !each);
                }
                self.ports.insert(survey.key(), None);
                return;
            }
            verdict = (!suspects.is_empty()).then_some(PortRetries {
                kind,
                count,
                suspects,
            });
        }
        self.has_unexplained_retries |= found.is_some() && verdict.is_none();
        let slow = || survey.slowed_by(found).filter(|_| !explained);
        self.ports.insert(survey.key(), verdict.or_else(slow));
    }

    /// The senders that can have made a counter grow, and whether each has a fault to show for it.
    fn stopped_senders(&self, survey: &Survey<'a>, kind: RetryKind) -> (Vec<QpView<'a>>, bool) {
        let with = |progress| {
            Vec::from_iter(
                survey
                    .reliable()
                    .filter(|&qp| self.progress_of(qp) == Some(progress)),
            )
        };
        let has_changed = |qp: QpView| qp.steady().is_none();
        if survey.strangers
            || survey.reliable().any(has_changed)
            || !with(SendProgress::Moving).is_empty()
        {
            return (Vec::new(), false);
        }
        let misdirected = with(SendProgress::Misdirected);
        if kind == RetryKind::Unanswered && !misdirected.is_empty() {
            return (misdirected, true);
        }
        // The peer of a settled QP may have executed a request whose reply is lost.
        let quiet = Some(with(SendProgress::Quiet)).filter(|quiet| !quiet.is_empty());
        (quiet.unwrap_or_else(|| with(SendProgress::Settled)), false)
    }
}

/// Whether a stuck sender waits for a receive, and not for an answer.
fn is_refused<'a>(peers: &Peers<'a>, qp: QpView<'a>, counts: &Counts) -> bool {
    let peer = peers.partner_of(qp);
    let out_of_step = |peer| lead_over(qp, peer).is_some_and(|lead| !is_plausible(qp, lead));
    let lacks = peer.and_then(lacks_receives);
    if sender::is_misdirected(peers, qp) || peer.is_some_and(out_of_step) || lacks == Some(false) {
        return false;
    }
    let waits = |it: &QpFacts| Some(it.requester.waits?.rnr_timer);
    match qp.steady().and_then(waits).zip(waits(qp.now)) {
        Some((true, _) | (_, true)) => return true,
        // The port's RNR NAKs may be another QP's.
        Some(_) if lacks.is_none() && grown(counts.timeouts, 1).is_some() => return false,
        _ => {}
    }
    let peer_refuses = peer
        .and_then(|peer| counters::grown(peer.device, peer.object.port?, PortEvent::NoReceive, 1));
    let times_out =
        grown(counts.timeouts, 1).is_some() || sender::is_spending(qp, |it| it.requester.retries);
    grown(counts.rnr_naks, 1).or(peer_refuses).is_some()
        || sender::is_spending(qp, |it| it.requester.rnr_retries)
        || (lacks == Some(true) && !times_out && qp.now.requester.timeout != Some(0))
}
