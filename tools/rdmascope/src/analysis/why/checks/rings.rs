// SPDX-License-Identifier: GPL-2.0

//! Rings that are malformed in both samples. In one alone, a slot may have been half written.

use crate::analysis::why::evidence::Evidence;
use crate::analysis::why::symptom::{Answer, Fact, Symptom, CLEAR};
use crate::analysis::why::Subject;
use crate::model::{Damage, HasFacts, Owner, QpView, QueueFacts, SharedQueueFacts, View};

pub fn check_qp(qp: QpView) -> Answer {
    qp.now
        .send_queue
        .header_damaged
        .ok_or(Fact::QueueContents)?;
    let Some(before) = qp.steady() else {
        return CLEAR;
    };
    let rings = [
        ("sq", &before.send_queue, &qp.now.send_queue),
        ("rq", &before.receive_queue, &qp.now.receive_queue),
    ];
    check(qp.into(), &rings)
}

pub fn check_shared<T: HasFacts<Facts = SharedQueueFacts>>(view: View<T>) -> Answer {
    view.now.queue.header_damaged.ok_or(Fact::QueueContents)?;
    let Some((_, before)) = view.earlier else {
        return CLEAR;
    };
    check(
        view.into(),
        &[(T::KIND.name(), &before.queue, &view.now.queue)],
    )
}

fn check<'a>(
    subject: Subject<'a>,
    rings: &[(&'static str, &QueueFacts, &QueueFacts)],
) -> Answer<'a> {
    let mut evidence = Vec::new();
    for &(ring, before, now) in rings {
        if now.header_damaged.is_some() && before.header_damaged.is_none() {
            return Err(Fact::QueueContents);
        }
        evidence.extend(now.lasting_damage(before).map(|damage| match damage {
            Damage::Header => Evidence::BadHeader { ring },
            Damage::Slot(slot) => Evidence::BadSlot { ring, slot },
        }));
    }
    // Only a process can write over a ring.
    let hidden = rings.iter().any(|(_, _, now)| now.slots_hidden)
        && !subject.owner.is_some_and(Owner::is_kernel);
    match evidence.is_empty() {
        true if hidden => Err(Fact::WorkRequests),
        true => CLEAR,
        false => Ok(Some(Symptom::Damaged(subject, evidence))),
    }
}
