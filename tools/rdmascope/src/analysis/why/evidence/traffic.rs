// SPDX-License-Identifier: GPL-2.0

//! Evidence about packets: those that are repeated, lost or dropped, and where they go.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use super::seconds;
use crate::analysis::why::Subject;
use crate::model::{DropReason, Drops, LastDrop, Port, UnmappedUse};
use crate::text::plural;

/// The bytes before the payload in a datagram's receive.
pub const GRH_BYTES: u32 = 40;

#[derive(Clone, Copy)]
pub enum OfTraffic<'a> {
    BackOff {
        sender: Subject<'a>,
        naks: u64,
        interval: Duration,
    },
    NaksSent {
        kind: &'static str,
        naks: u64,
        messages: u32,
        interval: Duration,
    },
    Resent {
        sent: u64,
        resent: u64,
    },
    Recoveries {
        timeouts: u64,
        gaps: u64,
        interval: Duration,
    },
    Duplicates(Subject<'a>, u64),
    Executed {
        peer: Subject<'a>,
        psn: u32,
        expects: u32,
    },
    NeverArrived {
        peer: Subject<'a>,
        psn: u32,
    },
    GidTable(&'a Port, u8),
    Dropped(&'a Drops, u64, Duration),
    LastDrop(&'a LastDrop, Option<u32>),
    Unmapped(&'a UnmappedUse),
}

/// A share in whole percent, or in tenths where that would hide much of it.
pub fn percent(share: f64) -> String {
    let digits = usize::from(share < 0.095);
    format!("{:.digits$}%", share * 100.0)
}

pub fn reason(reason: DropReason) -> &'static str {
    match reason {
        DropReason::Qkey => "for their Q_Key",
        DropReason::Pkey => "for their P_Key",
        DropReason::NoReceive => "for want of a receive",
        DropReason::TooLong => "as longer than the receive",
        DropReason::State => "while it was not ready to receive",
        DropReason::Stranger => "as not of its connection",
        DropReason::Checksum => "for a bad checksum",
        DropReason::Sequence => "after a lost packet",
        DropReason::Access => "as writes that are not allowed",
        DropReason::PathMtu => "as not of its path MTU",
        DropReason::Oversize => "of its own as longer than the port's MTU",
    }
}

impl Display for OfTraffic<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::BackOff {
                sender,
                naks,
                interval,
            } => {
                write!(
                    f,
                    "{sender} had {} in {}",
                    plural(naks, "RNR NAK"),
                    seconds(interval)
                )
            }
            Self::NaksSent {
                kind,
                naks,
                messages,
                interval,
            } => write!(
                f,
                "in {} it took {}, and sent {}",
                seconds(interval),
                plural(messages, "message"),
                plural(naks, kind)
            ),
            Self::Resent { sent, resent } => {
                write!(
                    f,
                    "it sent {}, {resent} of them for a second time or more",
                    plural(sent, "packet")
                )
            }
            Self::Recoveries {
                timeouts,
                gaps,
                interval,
            } => write!(
                f,
                "in {} it had {} and {}",
                seconds(interval),
                plural(gaps, "sequence NAK"),
                plural(timeouts, "timeout")
            ),
            Self::Duplicates(peer, count) => {
                write!(
                    f,
                    "{peer} got {} that it had already executed",
                    plural(count, "packet")
                )
            }
            Self::Executed { peer, psn, expects } => {
                write!(
                    f,
                    "{peer} has executed its PSN {psn}, and now expects {expects}"
                )
            }
            Self::NeverArrived { peer, psn } => {
                write!(
                    f,
                    "{peer} is ready and still expects PSN {psn}: the requests do not arrive"
                )
            }
            Self::GidTable(port, index) => match port.gid(index) {
                Some(gid) => {
                    write!(f, "index {index} now holds {}", gid.address.to_canonical())
                }
                None => write!(
                    f,
                    "the GID table of port {} has no index {index}",
                    port.number
                ),
            },
            Self::Dropped(drops, lately, interval) => {
                let counts = drops.counts.iter();
                let counts = counts.map(|&(why, count)| format!("{count} {}", reason(why)));
                write!(
                    f,
                    "packets dropped so far: {}",
                    Vec::from_iter(counts).join(", ")
                )?;
                match lately {
                    0 => f.write_str("; nothing has been delivered since"),
                    _ => write!(f, "; {lately} in the last {}", seconds(interval)),
                }
            }
            Self::LastDrop(last, own_qkey) => {
                let mut facts = Vec::new();
                facts.extend(last.sender_qpn.map(|qpn| format!("came from QP {qpn}")));
                facts.extend(
                    last.length
                        .map(|it| format!("carried {}", plural(it, "byte"))),
                );
                facts.extend(last.room.map(|it| match last.reason {
                    DropReason::Oversize => format!("met an MTU of {}", plural(it, "byte")),
                    _ => format!("met a receive of {}", plural(it, "byte")),
                }));
                let qkeys = last
                    .qkey
                    .zip(own_qkey)
                    .filter(|(theirs, own)| theirs != own);
                facts.extend(
                    qkeys.map(|(theirs, own)| format!("had Q_Key {theirs:#x}, not {own:#x}")),
                );
                facts.extend(facts.is_empty().then(|| "left no details".into()));
                write!(f, "the last {}", facts.join(", "))
            }
            Self::Unmapped(used) => {
                write!(
                    f,
                    "it has touched such pages {}",
                    plural(used.count, "time")
                )?;
                used.address
                    .map_or(Ok(()), |at| write!(f, ", last at {at:#x}"))
            }
        }
    }
}
