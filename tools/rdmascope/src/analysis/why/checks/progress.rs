// SPDX-License-Identifier: GPL-2.0

//! Connections that have stopped, as far as PSNs and counters tell. It stands in for `sends`,
//! `receives` and `pace` where a driver does not show its queues.

use crate::analysis::why::inference::Course;
use crate::analysis::why::links::Links;
use crate::analysis::why::symptom::{Answer, Fact, Symptom, CLEAR};
use crate::model::{DeviceView, Qp, QpView};

pub fn check_qp<'a>(links: &Links<'a>, qp: QpView<'a>) -> Option<Answer<'a>> {
    if links.inference.of_qp(qp).is_some() {
        return Some(Ok(Some(Symptom::Inferred(qp))));
    }
    Some(match links.inference.course_of(qp)? {
        _ if qp.now.requester.next_psn.is_none() => Err(Fact::Psns),
        Course::Moving | Course::Settled => CLEAR,
        _ if qp.now.path.destination.is_none() => Err(Fact::PeerAddress),
        _ => Err(Fact::QueueContents),
    })
}

pub fn check_port<'a>(
    links: &Links<'a>,
    device: &'a DeviceView<'a>,
    port: u32,
) -> Option<Answer<'a>> {
    let would_need_them =
        |qp: QpView| qp.object.port == Some(port) && links.inference.course_of(qp).is_some();
    match links.inference.of_port(device, port) {
        Some(trouble) => Some(Ok(trouble.map(|_| Symptom::OnPort(device, port)))),
        None => device
            .all::<Qp>()
            .any(would_need_them)
            .then_some(Err(Fact::PortCounters)),
    }
}
