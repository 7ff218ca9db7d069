// SPDX-License-Identifier: GPL-2.0

//! Rings that their owner has written over.

use crate::analysis::why::evidence::Evidence;
use crate::analysis::why::{Cause, Observation, Subject};

pub const MALFORMED_RING: Cause = Cause {
    id: "malformed-ring",
    family: "malformed",
    of_many: "have a malformed ring",
    before_peer: ", on connections with",
    explanation: "The header of a ring, or one of its oldest outstanding slots, is invalid in \
        both samples: the owner has written over it.",
    scenarios: &["malformed-ring"],
};

pub fn ring<'a>(subject: Subject<'a>, evidence: Vec<Evidence<'a>>) -> Observation<'a> {
    let observation = Observation::new(&MALFORMED_RING, subject, "has a malformed ring").remedy(
        "look for a stray write in the owner, which has the ring mapped (AddressSanitizer, \
         valgrind), and for threads that post without the library's lock",
    );
    evidence.into_iter().fold(observation, Observation::with)
}
