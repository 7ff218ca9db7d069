// SPDX-License-Identifier: GPL-2.0

//! The names of the things that can be wrong. Scripts match on them, so they never change.

use std::fmt;

use serde::{ser::SerializeMap, Serialize, Serializer};

macro_rules! causes {
    ($($kind:literal { $($(#[$doc:meta])* $variant:ident = $id:literal,)* })*) => {
        /// Something that is wrong. Findings are listed in this order.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Cause {
            $($($(#[$doc])* $variant,)*)*
        }

        impl Cause {
            /// Every cause.
            pub const ALL: &'static [Self] = &[$($(Self::$variant,)*)*];

            /// Its identifier.
            pub fn id(self) -> &'static str {
                match self {
                    $($(Self::$variant => $id,)*)*
                }
            }

            /// The identifier of its family.
            pub fn kind(self) -> &'static str {
                match self {
                    $($(Self::$variant)|* => $kind,)*
                }
            }
        }
    };
}

causes! {
    "device" {
        /// A port that is in use is not active.
        PortDown = "port-down",
        /// The QP that carries connection management is in error.
        GsiError = "gsi-error",
    }
    "malformed" {
        /// A ring holds what no verbs library would write.
        MalformedRing = "malformed-ring",
    }
    "completions" {
        /// A CQ has lost completions.
        CqOverrun = "cq-overrun",
        /// A CQ is full and is not being polled.
        CqFull = "cq-full",
    }
    "mismatch" {
        /// The two ends have different path MTUs.
        PathMtu = "path-mtu",
        /// The packets do not fit a network device.
        NetdevMtu = "netdev-mtu",
        /// A QP's access flags forbid what its peer asked.
        AccessDenied = "access-denied",
    }
    "no-receive" {
        /// A QP has no receive posted for its peer's message.
        NoReceive = "no-receive",
        /// An SRQ has no receive posted.
        SrqEmpty = "srq-empty",
        /// A sender waits for its peer to post a receive.
        RnrWait = "rnr-wait",
    }
    "no-answer" {
        /// A QP sends to a QP that does not exist.
        PeerDestroyed = "peer-destroyed",
        /// A QP is sent to before it can receive.
        PeerNotReady = "peer-not-ready",
        /// A QP has the wrong address for its peer.
        WrongGid = "wrong-gid",
        /// A QP has the wrong number for its peer.
        WrongQpn = "wrong-qpn",
        /// A QP's packets are not the ones that its peer expects.
        WrongPsn = "wrong-psn",
        /// A QP has no answer, and never retries.
        TimeoutZero = "timeout-zero",
        /// A QP has no answer, and is retrying.
        NoAnswer = "no-answer",
        /// A QP had no answer, and gave up.
        RetriesExhausted = "retries-exhausted",
    }
    "cannot-send" {
        /// Work sits on a QP that is not in RTS.
        NotRts = "not-rts",
        /// Work sits on a QP whose driver was never told of it.
        NotStarted = "not-started",
        /// A read or an atomic meets a limit of 0.
        ReadLimitZero = "read-limit-zero",
        /// A fenced request waits behind one that is stuck.
        Fence = "fence",
    }
    "failed" {
        /// A QP is in error.
        QpError = "qp-error",
    }
    "looks-idle" {
        /// An idle QP's peer on the same host no longer exists.
        IdlePeerGone = "idle-peer-gone",
        /// An rdma_cm listener has not accepted a request.
        NotAccepted = "not-accepted",
        /// An rdma_cm client waits to be accepted.
        ConnectWait = "connect-wait",
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.id())
    }
}

/// Two keys, `cause` and `kind`, to be flattened into the object that has the cause.
impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(2))?;
        map.serialize_entry("cause", self.id())?;
        map.serialize_entry("kind", self.kind())?;
        map.end()
    }
}
