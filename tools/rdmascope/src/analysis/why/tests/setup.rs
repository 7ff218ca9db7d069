// SPDX-License-Identifier: GPL-2.0

//! Connections that have not been made, and QPs that are kept for later.

use super::*;

fn unconnect(end: &mut End, state: QpState) {
    (end.qp.state, end.qp.path) = (Some(state), Path::default());
}

/// Both QPs have been in INIT for this long.
fn in_init(s: &mut Scene, seconds: u64) {
    for end in [&mut s.a, &mut s.b] {
        unconnect(end, QpState::Init);
        end.qp.state_since_ns = Some((101 - seconds) * SECOND);
    }
}

fn add_id(s: &mut Scene, pid: u32, state: &str, qpn: Option<u32>, from: &str, to: Option<&str>) {
    let id = json!({
        "id": s.device.cm_ids.len(), "owner": owner(pid), "state": state, "port_space": "TCP",
        "qpn": qpn, "source": from, "destination": to,
    });
    s.device.cm_ids.push(from_value(id).unwrap());
}

/// `a` has asked `to` for a connection, and `b` has nothing to do with it.
fn asked(s: &mut Scene, to: &str, state: QpState) {
    unconnect(&mut s.a, state);
    unconnect(&mut s.b, QpState::Reset);
    add_id(s, 5, "CONNECT", Some(5), "192.0.2.1:40000", Some(to));
}

#[test]
fn a_qp_may_wait_in_init_for_a_while_or_for_a_client() {
    when(|s| in_init(s, 30))
        .is(&["!unconnected? 5", "!unconnected? 6"])
        .says("has been in INIT for 30s, and waits for its peer's address");
    when(|s| in_init(s, 5)).healthy();
    let servers = when(|s| {
        in_init(s, 30);
        s.a.process.accepting = true;
        add_id(s, 6, "LISTEN", None, "0.0.0.0:7471", None);
    });
    servers.healthy();
}

#[test]
fn beside_a_connection_a_qp_in_init_is_a_spare() {
    let outcome = when(|s| {
        s.part();
        unconnect(&mut s.b, QpState::Init);
        s.b.qp.state_since_ns = Some(0);
        s.device.qps[1].owner = Owner::Process { pid: 5 };
        s.spin();
    });
    outcome.healthy();
}

#[test]
fn an_id_that_is_connecting_is_told_from_one_that_is_established() {
    when(|s| asked(s, "192.0.2.9:7471", QpState::Init))
        .is(&["!connecting 0"])
        .says("is connecting to 192.0.2.9:7471, and has had no answer");
    when(|s| {
        add_id(
            s,
            5,
            "CONNECT",
            Some(5),
            "192.0.2.1:40000",
            Some("192.0.2.1:7471"),
        )
    })
    .healthy();
}

#[test]
fn a_rejection_is_certain_only_where_nothing_is_seen_to_listen() {
    let rejected = |to: &'static str, listening| {
        when(move |s| {
            asked(s, to, QpState::Err);
            if listening {
                add_id(s, 6, "LISTEN", None, "0.0.0.0:7471", None);
            }
        })
    };
    rejected("192.0.2.1:7471", false)
        .is(&["rejected 0"])
        .says("nothing listens on 192.0.2.1:7471")
        .says(r#""notes":[]"#);
    rejected("192.0.2.1:7471", true)
        .is(&["rejected? 0"])
        .says("rank (pid 6) listens there");
    rejected("192.0.2.9:7471", false).is(&["rejected? 0"]);
}

#[test]
fn a_rejection_is_forgotten_once_the_owner_has_got_through() {
    let outcome = when(|s| {
        s.part();
        unconnect(&mut s.a, QpState::Err);
        add_id(
            s,
            5,
            "CONNECT",
            Some(5),
            "192.0.2.1:40000",
            Some("192.0.2.9:7471"),
        );
        add_id(
            s,
            5,
            "CONNECT",
            Some(6),
            "192.0.2.1:40001",
            Some("192.0.2.9:7471"),
        );
    });
    outcome.healthy();
}

#[test]
fn a_bound_id_has_failed_only_if_it_has_a_destination() {
    when(|s| {
        add_id(
            s,
            5,
            "ADDR_BOUND",
            None,
            "192.0.2.1:40000",
            Some("192.0.2.9:7471"),
        )
    })
    .is(&["address-unresolved 0"]);
    when(|s| add_id(s, 5, "ADDR_BOUND", None, "192.0.2.1:40000", None)).healthy();
}

#[test]
fn only_rdma_cm_takes_rnr_retry_from_the_peer() {
    let blames_the_peer = |with_cm: bool, limit| {
        let outcome = when(move |s| {
            s.a.fail(ErrorOrigin::Requester, CompletionStatus::RnrRetryExcErr);
            s.a.qp.requester.rnr_retries = Some(Retries {
                limit,
                left: Some(0),
            });
            if with_cm {
                add_id(
                    s,
                    5,
                    "CONNECT",
                    Some(5),
                    "192.0.2.1:40000",
                    Some("192.0.2.1:7471"),
                );
            }
        });
        outcome
            .is(&["no-receive 6 > qp-error 5"])
            .0
            .to_string()
            .contains("conn_param")
    };
    let blamed = [(true, 0), (true, 3), (false, 0)].map(|(cm, limit)| blames_the_peer(cm, limit));
    assert_eq!(blamed, [true, false, false]);
}

#[test]
fn a_qp_that_only_lends_its_number_tells_nothing_of_the_id() {
    // UCX names a datagram QP in its requests, and connects another by itself.
    let outcome = when(|s| {
        asked(s, "192.0.2.9:7471", QpState::Init);
        s.device.qps[0].qp_type = QpType::Ud;
    });
    outcome.healthy();
}

#[test]
fn a_closed_iwarp_connection_is_not_a_rejection() {
    let outcome = when(|s| {
        asked(s, "192.0.2.9:7471", QpState::Err);
        s.device.protocol = Some("iw".into());
    });
    outcome.healthy();
}
