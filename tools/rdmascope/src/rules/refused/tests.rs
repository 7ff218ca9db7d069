// SPDX-License-Identifier: GPL-2.0

use super::reasons::{judge, DEVICE_LIMITS, RANGES};
use super::transitions;
use crate::diagnosis::story::Story;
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
fn only_the_same_call_in_the_same_process_gets_past_a_failure() {
    let chains = |pid, what| {
        Story::default()
            .fails(1, 10, Call::RegMr, libc::EIO)
            .add(pid, 20, what)
            .chains()
    };
    let success = |call| EventKind::CallRecovered { call };
    assert_eq!(chains(1, success(Call::RegMr)), "");
    assert_eq!(chains(3, success(Call::RegMr)), "call-failed");
    assert_eq!(chains(1, success(Call::CreateCq)), "call-failed");
    assert_eq!(
        chains(
            1,
            EventKind::Exited {
                ending: Ending::Status(0)
            }
        ),
        "call-failed"
    );
    assert_eq!(chains(1, EventKind::Lost { count: 1 }), "call-failed?");
    assert_eq!(
        Story::default()
            .fails(1, 10, Call::CreateSrq, libc::EOPNOTSUPP)
            .chains(),
        ""
    );
}
