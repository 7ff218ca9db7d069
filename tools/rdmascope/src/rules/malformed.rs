// SPDX-License-Identifier: GPL-2.0

//! Rings that are malformed in both samples. In one alone, a slot may have been half written.

use super::base::*;
use crate::model::*;

family! {
    "malformed": examine;

    /// The header of a ring, or one of its oldest outstanding slots, is invalid in both samples:
    /// the owner has written over it.
    MALFORMED_RING = Finding("malformed-ring", "have a malformed ring", needs: &[Check::RINGS],
        scenarios: &["malformed-ring"]);
}
fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    match part {
        Part::Qp(qp) => cx.check(Check::RINGS, qp, check_qp(qp)),
        Part::Cq(cq) => cx.check(Check::RINGS, cq, check_shared(cq)),
        Part::Srq(srq) => cx.check(Check::RINGS, srq, check_shared(srq)),
        _ => {}
    }
}

fn check_qp(qp: QpView) -> Answer {
    qp.now
        .send_queue
        .header_damaged
        .ok_or(Fact::QueueContents)?;
    let Some(before) = qp.steady() else {
        return Ok(None);
    };
    let rings = [
        ("sq", &before.send_queue, &qp.now.send_queue),
        ("rq", &before.receive_queue, &qp.now.receive_queue),
    ];
    check(qp.into(), &rings)
}

fn check_shared<T: HasFacts<Facts = SharedQueueFacts>>(view: View<T>) -> Answer {
    view.now.queue.header_damaged.ok_or(Fact::QueueContents)?;
    let Some((_, before)) = view.earlier else {
        return Ok(None);
    };
    check(
        view.into(),
        &[(T::KIND.name(), &before.queue, &view.now.queue)],
    )
}

fn check<'a>(
    subject: Entity<'a>,
    rings: &[(&'static str, &QueueFacts, &QueueFacts)],
) -> Answer<'a> {
    let mut evidence = Vec::new();
    for &(ring, before, now) in rings {
        if now.header_damaged.is_some() && before.header_damaged.is_none() {
            return Err(Fact::QueueContents);
        }
        evidence.extend(now.lasting_damage(before).map(|damage| match damage {
            Damage::Header => say!("the header of its {ring} ring has been overwritten"),
            Damage::Slot(slot) => {
                say!("slot {slot} of its {ring} ring holds no valid work request")
            }
        }));
    }
    // Only a process can write over a ring.
    let hidden = rings.iter().any(|(_, _, now)| now.slots_hidden)
        && !subject.owner.is_some_and(Owner::is_kernel);
    match evidence.is_empty() {
        true if hidden => Err(Fact::WorkRequests),
        true => Ok(None),
        false => Ok(Some(ring(subject, evidence))),
    }
}

fn ring<'a>(subject: Entity<'a>, evidence: Vec<Sentence<'a>>) -> Observation<'a> {
    let observation = Observation::new(&MALFORMED_RING, subject, "has a malformed ring").remedy(
        "look for a stray write in the owner, which has the ring mapped (AddressSanitizer, \
         valgrind), and for threads that post without the library's lock",
    );
    evidence.into_iter().fold(observation, Observation::with)
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::scene::*;

    #[test]
    fn work_requests_that_were_not_seen_are_not_called_whole() {
        when(|s| s.b.qp.receive_queue.slots_hidden = true)
            .is(&[])
            .says(r#""verdict":"incomplete""#);
    }
}
