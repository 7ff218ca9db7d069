// SPDX-License-Identifier: GPL-2.0

use super::reasons::{judge, DEVICE_LIMITS, RANGES};
use super::transitions;
use crate::diagnosis::story::*;
use crate::model::*;

fn judged(call: Call, errno: i32, asked: &[(&str, u64)], facts: CallFacts) -> Failure {
    let mut failure = Failure {
        call,
        errno,
        object: None,
        asked: asked
            .iter()
            .map(|&(name, value)| (name.into(), value))
            .collect(),
        reason: Reason::Unknown,
        facts: Some(facts),
    };
    judge(&mut failure);
    failure
}

#[test]
fn enomem_is_the_memlock_limit_only_where_that_applies_and_is_passed() {
    let page = 4096;
    let reason = |address, access, pinned: u64, has_cap_ipc_lock, in_user_namespace| {
        let memory = Some(Pinning {
            address,
            page_bytes: page,
            pinned_bytes: pinned * page,
            memlock_bytes: 4 * page,
            has_cap_ipc_lock,
            in_user_namespace,
        });
        let facts = CallFacts {
            memory,
            ..CallFacts::default()
        };
        judged(
            Call::RegMr,
            libc::ENOMEM,
            &[("length", 2 * page), ("access", access)],
            facts,
        )
        .reason
    };
    let over = |pages: u64, pinned: u64| Reason::Memlock {
        asked: pages * page,
        pinned: pinned * page,
        limit: 4 * page,
    };
    assert_eq!(reason(0, 1, 3, false, false), over(2, 3));
    assert_eq!(
        reason(0, 1, 2, false, false),
        Reason::Unknown,
        "it just fits"
    );
    assert_eq!(
        reason(1, 1, 2, false, false),
        over(3, 2),
        "it touches a third page"
    );
    assert_eq!(
        reason(0, 64, 3, false, false),
        Reason::Unknown,
        "it is on demand"
    );
    assert_eq!(
        reason(0, 1, 3, true, false),
        Reason::Unknown,
        "CAP_IPC_LOCK"
    );
    assert_eq!(
        reason(0, 1, 3, true, true),
        over(2, 3),
        "a container's root"
    );
}

#[test]
fn a_mask_is_judged_for_its_type_of_qp() {
    let state_pkey_port_qkey = QpAttrMask(0b111_0001);
    let fault =
        |qp_type| transitions::fault(qp_type, QpState::Reset, QpState::Init, state_pkey_port_qkey);
    let expected = Reason::Transition {
        from: QpState::Reset,
        to: QpState::Init,
        missing: vec!["IBV_QP_ACCESS_FLAGS".into()],
        unwanted: vec!["IBV_QP_QKEY".into()],
    };
    assert_eq!(fault(QpType::Rc), Some(expected));
    assert_eq!((fault(QpType::Ud), fault(QpType::XrcIni)), (None, None));
}

#[test]
fn an_exit_code_is_a_status_or_a_signal() {
    assert_eq!(Ending::from_wait_status(17 << 8), Ending::Status(17));
    assert_eq!(Ending::from_wait_status(0x80 | 11), Ending::Signal(11));
}

#[test]
fn any_facts_give_a_failure_that_can_be_put_in_words() {
    fastrand::seed(17);
    let long = || [0, 1, 12, 22, u64::MAX, fastrand::u64(..)][fastrand::usize(..6)];
    let (short, flag) = (|| long() as u32, fastrand::bool);
    let gid = || flag().then(|| u128::from(long()).into());
    let names = DEVICE_LIMITS
        .map(|it| it.0)
        .into_iter()
        .chain(RANGES.map(|it| it.0));
    let names = Vec::from_iter(names.chain(["access", "port_num"]));
    let numbers = || names.iter().filter(|_| flag()).map(|&name| (name, long()));
    for _ in 0..20_000 {
        let facts = CallFacts {
            limits: numbers()
                .map(|(name, limit)| (name.into(), limit))
                .collect(),
            memory: flag().then(|| Pinning {
                address: long(),
                page_bytes: long(),
                pinned_bytes: long(),
                memlock_bytes: long(),
                ..Pinning::default()
            }),
            route: flag().then(|| AddressVector {
                port: short(),
                is_roce: flag(),
                is_global: flag(),
                sgid_index: short(),
                gid_table_size: short(),
                sgid: gid(),
                dgid: gid(),
                is_port_down: false,
            }),
            qp: flag().then(|| ModifiedQp {
                qp_type: fastrand::u32(..6).into(),
                attr_mask: QpAttrMask(short()),
                refused_transition: flag().then(|| (short().into(), short().into())),
                port: flag().then(short),
            }),
            ..CallFacts::default()
        };
        let failure = judged(
            fastrand::u32(..24).into(),
            short() as i32,
            &Vec::from_iter(numbers()),
            facts,
        );
        let words =
            crate::cli::events::words::event(&EventKind::CallFailed(failure.into()), "dev0");
        assert!(words.contains(" failed with "), "{words}");
    }
}

#[test]
fn a_failed_call_is_judged_by_what_became_of_its_process() {
    let chains = |success: Option<(u32, Call)>, end: Option<(u64, Ending)>| {
        let mut story = Story::default();
        story.fails(1, 10, Call::RegMr, libc::EIO);
        success.map(|(pid, call)| story.add(pid, 20, EventKind::CallRecovered { call }));
        end.map(|(ms, ending)| story.ends(1, ms, ending));
        story.chains()
    };
    let (smaller, soon, late) = (
        Some((1, Call::RegMr)),
        Some((30, FAILED)),
        Some((90_000, FAILED)),
    );
    assert_eq!(chains(None, soon), "call-failed");
    assert_eq!(chains(None, late), "call-failed");
    assert_eq!(chains(None, Some((30, CRASHED))), "call-failed");
    assert_eq!(chains(None, Some((30, Ending::SUCCESS))), "");
    assert_eq!(chains(None, Some((30, KILLED))), "(call-failed)");
    assert_eq!(chains(None, None), "(call-failed)");
    assert_eq!(chains(smaller, soon), "call-failed?");
    assert_eq!(chains(smaller, late), "");
    assert_eq!(chains(smaller, None), "");
    assert_eq!(chains(Some((3, Call::RegMr)), soon), "call-failed");
    assert_eq!(chains(Some((1, Call::CreateCq)), soon), "call-failed");
}

#[test]
fn a_test_for_a_feature_and_a_fallback_are_no_failures() {
    let chains = |call, errno, then| {
        let mut story = Story::default();
        story
            .fails(1, 10, call, errno)
            .add(1, 20, then)
            .ends(1, 30, FAILED)
            .chains()
    };
    let registered = || EventKind::CallRecovered { call: Call::RegMr };
    assert_eq!(chains(Call::CreateSrq, libc::EOPNOTSUPP, registered()), "");
    assert_eq!(chains(Call::RegDmabufMr, 524, registered()), "");
    assert_eq!(
        chains(Call::RegDmabufMr, 524, EventKind::Lost { count: 1 }),
        "call-failed?"
    );
}

#[test]
fn a_process_that_tries_and_tries_is_stuck_on_that_call_and_so_are_its_queues() {
    let story = |tries: u64| {
        let mut story = Story::connected();
        (0..tries).for_each(|it| _ = story.fails(2, 100 + 1000 * it, Call::RegMr, libc::EIO));
        story
    };
    let so_far = |tries| story(tries).replay(0, Default::default()).spinning().len();
    assert_eq!((story(5).chains().as_str(), so_far(5)), ("call-failed", 1));
    assert_eq!(
        (story(4).chains().as_str(), so_far(4)),
        ("(call-failed)", 0)
    );
    assert_eq!(
        story(1).is_diagnosed(9000, "no-receive").chains(),
        "call-failed > no-receive?"
    );
}

#[test]
fn a_queue_that_is_refused_near_the_memlock_limit_is_put_down_to_that() {
    let reason = |errno, cqe, memlock_bytes| {
        let memory = Some(Pinning {
            page_bytes: 4096,
            memlock_bytes,
            ..Pinning::default()
        });
        let facts = CallFacts {
            memory,
            ..CallFacts::default()
        };
        matches!(
            judged(Call::CreateCq, errno, &[("cqe", cqe)], facts).reason,
            Reason::Memlock { .. }
        )
    };
    assert!(reason(libc::ENOMEM, 4096, 65536) && reason(libc::EPERM, 1, 0));
    assert!(!reason(libc::ENOMEM, 16, 65536) && !reason(libc::EINVAL, 4096, 65536));
}

#[test]
fn an_errno_has_a_cause_only_in_the_calls_where_it_means_that() {
    let cause = |call, errno, port: Option<u64>| {
        let facts = serde_json::json!({"source": {"address": "192.0.2.9"}});
        let failure = Failure {
            call,
            errno,
            object: None,
            asked: port.map(|it| ("port".into(), it)).into_iter().collect(),
            reason: Reason::Unknown,
            facts: serde_json::from_value(facts).unwrap(),
        };
        super::reason(&failure, "rxe0").cause.id
    };
    assert_eq!(cause(Call::Listen, libc::EADDRINUSE, None), "port-in-use");
    assert_eq!(
        cause(Call::JoinMulticast, libc::EADDRINUSE, None),
        "call-failed"
    );
    assert_eq!(
        cause(Call::BindAddr, libc::EADDRNOTAVAIL, Some(1)),
        "not-own-address"
    );
    assert_eq!(
        cause(Call::BindAddr, libc::EADDRNOTAVAIL, None),
        "call-failed"
    );
    assert_eq!(cause(Call::Mmap, libc::ENOMEM, None), "no-room-to-map");
    assert_eq!(cause(Call::Mmap, libc::EINVAL, None), "call-failed");
}
