// SPDX-License-Identifier: GPL-2.0 OR MIT

//! What a reliable requester makes of an answer, and of the lack of one.

use super::{requester::Timer, Qp, State};
use crate::{
    card::Hca,
    cq::Syndrome,
    field::Field,
    ifc::{ads, qpc, query_q_counter_out as counter},
    packet::{Packet, Psn, Response},
    Time,
};

/// How long a peer that is not ready asks to be left alone.
fn rnr_delay(timer: u32) -> Time {
    // Shorter waits would only keep the host's CPU busy.
    const SHORTEST: Time = Time::from_millis(1);
    let code = if timer == 0 { 32 } else { timer };
    Time::from_micros((10 + 5 * u64::from(code % 2)) << (code / 2)).max(SHORTEST)
}

impl Qp {
    /// Starts the timer anew. A timeout of 0 is for ever.
    pub(super) fn await_answer(&mut self, hca: &Hca) {
        let timeout = self.path(ads::ACK_TIMEOUT);
        let waits = timeout != 0 && self.requester.next != self.requester.unacknowledged;
        self.requester.timer =
            waits.then(|| (hca.now + Time::from_nanos(4096 << timeout), Timer::Answer));
    }

    pub(super) fn check_timer(&mut self, hca: &mut Hca) {
        if let Some((_, Timer::Answer)) = self.requester.timer.take_if(|timer| timer.0 <= hca.now) {
            self.retry(counter::LOCAL_ACK_TIMEOUT_ERR, hca);
        }
    }

    fn retry(&mut self, reason: Field, hca: &mut Hca) {
        self.count(reason, hca);
        if self.requester.retries_used >= self.get(qpc::RETRY_COUNT) {
            return self.fail_send(Syndrome::RetriesExceeded, hca);
        }
        self.requester.retries_used += 1;
        self.requester.recovering = true;
        self.go_back(None, hca);
    }

    fn go_back(&mut self, timer: Option<(Time, Timer)>, hca: &Hca) {
        self.requester.next = self.requester.unacknowledged;
        self.requester.timer = timer;
        self.wake(hca.now);
    }

    fn advance(&mut self, to: Psn, hca: &mut Hca) {
        let requester = &mut self.requester;
        if to.since(requester.unacknowledged) <= 0 {
            return;
        }
        requester.unacknowledged = to;
        if to.since(requester.next) > 0 {
            requester.next = to;
        }
        (
            requester.retries_used,
            requester.rnr_retries_used,
            requester.recovering,
        ) = (0, 0, false);
        self.await_answer(hca);
        self.retire(hca);
        self.wake(hca.now);
    }

    /// Takes all packets before `psn` as answered, unless data for one of them has been lost.
    fn acknowledge(&mut self, psn: Psn, hca: &mut Hca) -> bool {
        let mut queue = self.requester.queue.iter();
        let fetching =
            queue.find(|request| request.message().is_some_and(|message| message.fetches()));
        let stop = fetching
            .map(|request| request.first)
            .filter(|first| psn.since(*first) > 0);
        self.advance(stop.unwrap_or(psn), hca);
        let reached = self.requester.unacknowledged == psn;
        if !reached && !self.requester.recovering && self.state == State::Rts {
            self.retry(counter::IMPLIED_NAK_SEQ_ERR, hca);
        }
        reached && self.state == State::Rts
    }

    pub(super) fn take_response(&mut self, response: Response, packet: &Packet, hca: &mut Hca) {
        let (requester, psn) = (&self.requester, packet.psn);
        let outstanding =
            psn.since(requester.unacknowledged) >= 0 && requester.unsent.since(psn) > 0;
        if self.state != State::Rts || !outstanding {
            return;
        }
        let before = if matches!(response, Response::Ack) {
            psn.plus(1)
        } else {
            psn
        };
        if !self.acknowledge(before, hca) {
            return;
        }
        match response {
            Response::Ack => {}
            Response::Data => match self.take_data(packet, hca) {
                Ok(()) => self.advance(psn.plus(1), hca),
                Err(syndrome) => self.fail_send(syndrome, hca),
            },
            Response::NotReady { timer } => self.pause(rnr_delay(timer), hca),
            Response::OutOfSequence => self.retry(counter::PACKET_SEQ_ERR, hca),
            Response::Refused(syndrome) => self.fail_send(syndrome, hca),
        }
    }

    fn take_data(&self, packet: &Packet, hca: &Hca) -> Result<(), Syndrome> {
        let request = self.requester.queue.front().ok_or(Syndrome::BadResponse)?;
        let message = request
            .message()
            .filter(|message| message.fetches())
            .ok_or(Syndrome::BadResponse)?;
        let offset = packet.psn.since(request.first) as u32 * self.mtu();
        if packet.payload.len() != (message.length - offset).min(self.mtu()) as usize {
            return Err(Syndrome::BadResponse);
        }
        let buffers: Vec<_> = message.buffers().collect();
        hca.keys
            .scatter(&buffers, offset.into(), self.user(), &packet.payload)
            .ok_or(Syndrome::Protection)
    }

    fn pause(&mut self, delay: Time, hca: &mut Hca) {
        const FOR_EVER: u32 = 7;
        self.count(counter::RNR_NAK_RETRY_ERR, hca);
        match self.get(qpc::RNR_RETRY) {
            FOR_EVER => {}
            limit if self.requester.rnr_retries_used < limit => {
                self.requester.rnr_retries_used += 1
            }
            _ => return self.fail_send(Syndrome::RnrRetriesExceeded, hca),
        }
        self.requester.retries_used = 0;
        self.go_back(Some((hca.now + delay, Timer::NotReady)), hca);
    }
}
