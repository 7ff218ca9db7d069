// SPDX-License-Identifier: GPL-2.0

use super::decode::Record;
use super::{reasons, transitions};
use crate::model::{Ending, QpState, QpType, Reason, What};

fn record(kind: u32, first: &[u64]) -> Record {
    let mut record = Record {
        kind,
        ..Record::default()
    };
    record.words[..first.len()].copy_from_slice(first);
    record
}

#[test]
fn enomem_is_the_memlock_limit_only_where_that_applies_and_is_passed() {
    let page = rustix::param::page_size() as u64;
    let reason = |address, access, pinned, capabilities, namespace| {
        let words = [
            2,
            12,
            address,
            2 * page,
            access,
            u64::MAX,
            pinned,
            4 * page,
            capabilities,
            namespace,
        ];
        reasons::failure(&record(2, &words)).reason
    };
    let over = |pages: u64, pinned: u64| Reason::Memlock {
        asked: pages * page,
        pinned: pinned * page,
        limit: 4 * page,
    };
    assert_eq!(reason(0, 1, 3, 0, 0), over(2, 3));
    assert_eq!(reason(0, 1, 2, 0, 0), Reason::Unknown, "it just fits");
    assert_eq!(reason(1, 1, 2, 0, 0), over(3, 2), "it touches a third page");
    assert_eq!(reason(0, 64, 3, 0, 0), Reason::Unknown, "it is on demand");
    assert_eq!(reason(0, 1, 3, 1 << 14, 0), Reason::Unknown, "CAP_IPC_LOCK");
    assert_eq!(
        reason(0, 1, 3, 1 << 14, 1),
        over(2, 3),
        "a container's root"
    );
}

#[test]
fn a_mask_is_judged_for_its_type_of_qp() {
    let state_pkey_port_qkey = 0b111_0001;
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
    let exited = |ending| Some(What::Exited { ending });
    assert_eq!(record(1, &[17 << 8]).what(), exited(Ending::Status(17)));
    assert_eq!(record(1, &[0x80 | 11]).what(), exited(Ending::Signal(11)));
}

#[test]
fn any_words_give_a_failure_that_can_be_put_in_words() {
    let mut random = fastrand::Rng::with_seed(17);
    for _ in 0..20_000 {
        let mut word = || [0, 1, 12, 22, u64::MAX, random.u64(..)][random.usize(..6)];
        let mut record = record(2, &[(); 32].map(|()| word()));
        record.words[0] = random.u64(..24);
        let words = crate::analysis::past::words::event(&record.what().unwrap(), "dev0");
        assert!(words.contains(" failed with "), "{words}");
    }
}
