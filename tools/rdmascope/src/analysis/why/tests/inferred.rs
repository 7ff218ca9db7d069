// SPDX-License-Identifier: GPL-2.0

//! Stalls of QPs whose queues are not in view.

use super::*;

const CARD: Quirks = Quirks {
    unlisted_queues: Some("a side door"),
    counters: &[
        (PortEvent::RnrNak, "naks"),
        (PortEvent::NoReceive, "refusals"),
        (PortEvent::Timeout, "timeouts"),
        (PortEvent::GaveUp, "gave_up"),
        (PortEvent::Refused, "denied"),
    ],
    ..Quirks::NONE
};

/// As `when`, with no more known of a QP than its PSNs and, if `addressed`, its path.
fn on_a_card(addressed: bool, edit: impl Fn(&mut Scene)) -> Outcome {
    when_with(CARD, &OwnerFilter::default(), |s| {
        for end in [&mut s.a, &mut s.b] {
            let known = std::mem::take(&mut end.qp);
            (end.qp.requester.next_psn, end.qp.responder.expected_psn) = (Some(100), Some(100));
            end.qp.path.remote_qpn = known.path.remote_qpn;
            if addressed {
                end.qp.path = known.path;
            }
            end.cq = SharedQueueFacts::default();
        }
        for name in ["naks", "refusals", "timeouts"] {
            s.count(name, 0);
        }
        edit(s);
    })
}

fn ahead(s: &mut Scene, by: u32) {
    s.a.qp.requester.next_psn = Some(100 + by);
}

fn moving(end: &mut End, second: u64) {
    let psn = Some(100 + 50 * second as u32);
    (end.qp.requester.next_psn, end.qp.responder.expected_psn) = (psn, psn);
}

#[test]
fn an_idle_connection_is_not_found_and_not_called_healthy() {
    on_a_card(true, |_| {})
        .is(&[])
        .says(r#""verdict":"incomplete""#);
}

#[test]
fn the_ports_counters_say_what_a_sender_that_is_ahead_waits_for() {
    let with = |counter| {
        on_a_card(true, move |s| {
            ahead(s, 3);
            s.count(counter, 1);
        })
    };
    with("naks").is(&["no-receive? 6 > rnr-wait? 5"]);
    with("timeouts")
        .is(&["no-answer? 5"])
        .says("QP 6 on card0 still expects 100");
}

#[test]
fn a_sender_is_always_ahead_while_its_packets_are_on_their_way() {
    let outcome = on_a_card(true, |s| {
        moving(&mut s.b, s.second);
        ahead(s, 70);
        s.count("timeouts", 1);
    });
    outcome.is(&[]);
}

#[test]
fn a_wrong_psn_in_a_direction_that_is_not_used_stops_nothing() {
    on_a_card(true, |s| ahead(s, 1 << 20)).is(&[]);
    let used = on_a_card(true, |s| {
        ahead(s, 1 << 20);
        s.count("timeouts", 1);
    });
    used.is(&["wrong-psn? 5 > no-answer? 5"]);
}

#[test]
fn mirrored_numbers_alone_may_be_those_of_two_connections_to_another_host() {
    on_a_card(false, |s| ahead(s, 3)).is(&[]);
    let counted = |growth, busy| {
        on_a_card(false, move |s| {
            ahead(s, 3);
            s.count("timeouts", growth);
            s.b.qp.requester.next_psn = Some(100 + busy * s.second as u32);
        })
    };
    counted(2, 0)
        .is(&["no-answer? 5"])
        .says("no address was in view");
    counted(1, 0).is(&[]);
    counted(2, 50).is(&[]);
}

#[test]
fn counters_alone_blame_the_port_unless_one_qp_fits_and_only_warn_while_anything_moves() {
    let with = |growth, edit: fn(&mut Scene)| {
        on_a_card(true, move |s| {
            s.part();
            s.count("timeouts", growth);
            edit(s);
        })
    };
    with(5, |_| {})
        .is(&["no-answer? 1"])
        .says("one or more of QPs 5, 6");
    with(5, |s| s.b.qp.state = Some(QpState::Rtr)).is(&["no-answer? 5"]);
    with(5, |s| moving(&mut s.b, s.second)).is(&["!packet-loss? 1"]);
    with(1, |_| {}).is(&[]);
}

#[test]
fn a_count_of_missing_receives_may_be_of_datagrams() {
    let with = |second_type| {
        on_a_card(true, move |s| {
            s.part();
            s.count("refusals", 9);
            (s.device.qps[1].qp_type, s.b.qp.state) = (second_type, Some(QpState::Reset));
        })
    };
    with(QpType::Rc).is(&["no-receive? 5"]);
    with(QpType::Ud).is(&["!late-receives? 1"]);
}

#[test]
fn a_failed_qp_has_given_up_only_if_no_other_failure_was_ever_counted() {
    let with = |counters: &'static [(&str, u64)]| {
        on_a_card(true, move |s| {
            s.part();
            s.a.qp.state = Some(QpState::Err);
            let totals = counters.iter().map(|&(name, total)| (name.into(), total));
            s.device.ports[0].counters.extend(totals);
        })
    };
    with(&[("gave_up", 1)]).is(&["retries-exhausted? 5"]);
    with(&[("gave_up", 2)]).is(&["qp-error? 5"]);
    with(&[("gave_up", 1), ("denied", 1)]).is(&["qp-error? 5"]);
    with(&[]).is(&["qp-error? 5"]);
}

#[test]
fn two_ends_in_err_were_closed_if_nothing_was_left_between_them() {
    let with = |lead| {
        on_a_card(true, move |s| {
            (s.a.qp.state, s.b.qp.state) = (Some(QpState::Err), Some(QpState::Err));
            ahead(s, lead);
        })
    };
    with(0).is(&[]).says("2 QPs in ERR");
    with(1).is(&["qp-error? 6 > qp-error? 5"]);
}

#[test]
fn retries_among_far_more_packets_are_those_of_queues_that_are_not_listed() {
    let with = |packets| {
        on_a_card(true, move |s| {
            s.part();
            s.count("naks", 2);
            s.count("port_xmit_packets", packets);
        })
    };
    with(500).is(&["no-receive? 1"]);
    with(5_000_000).is(&[]);
}

#[test]
fn only_a_programs_private_qp_can_be_the_one_that_retries() {
    let with = |owner: Owner| {
        on_a_card(true, move |s| {
            s.part();
            s.count("timeouts", 5);
            (s.device.qps[1].qp_type, s.device.qps[1].owner) = (QpType::Driver, owner.clone());
        })
    };
    with(Owner::Kernel {
        module: "card".into(),
    })
    .is(&["no-answer? 5"]);
    with(Owner::Process { pid: 6 }).is(&["!packet-loss? 1"]);
}

#[test]
fn a_cq_whose_indexes_are_too_far_apart_has_overrun_only_if_they_stay_so() {
    let from = |second| {
        on_a_card(true, move |s| {
            s.a.cq.condition = (s.second >= second).then_some(CqCondition::Lapped)
        })
    };
    from(0).is(&["cq-overrun? 5"]);
    from(1).is(&[]);
}
