// SPDX-License-Identifier: GPL-2.0

//! Evidence about how far a connection's set-up has got.

use std::fmt::{self, Display, Formatter};
use std::net::SocketAddr;
use std::time::Duration;

use super::seconds;
use crate::analysis::why::Subject;
use crate::model::{DeviceView, QpState};
use crate::text::plural;

#[derive(Clone, Copy)]
pub enum OfSetup<'a> {
    NoPeerGiven,
    DatagramsSent(u64),
    Resolving(Duration),
    BackToBound,
    RequestSent { qpn: u32, state: QpState },
    AcceptedBy(Subject<'a>),
    NoListener(SocketAddr, &'a DeviceView<'a>),
    Listener(Subject<'a>),
    RnrRetryFromPeer,
}

impl Display for OfSetup<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NoPeerGiven => f.write_str(
                "it was created and given a port; to go on to RTR it needs its peer's address, \
                 QPN and PSN",
            ),
            Self::DatagramsSent(count) => write!(
                f,
                "its owner has sent {}, which is how some libraries exchange those",
                plural(count, "datagram")
            ),
            Self::Resolving(interval) => write!(
                f,
                "it has been in ADDR_QUERY for at least {}: no neighbour has answered for that address",
                seconds(interval)
            ),
            Self::BackToBound => {
                f.write_str("it is back in ADDR_BOUND with a destination, as after ADDR_ERROR")
            }
            Self::RequestSent { qpn, state } => write!(
                f,
                "the address and the route were resolved, and the request was sent; QP {qpn} is \
                 in {state}, and was never connected"
            ),
            Self::AcceptedBy(peer) => {
                write!(f, "{peer} has accepted it: the reply is lost, or its event has not been read")
            }
            Self::NoListener(address, device) => write!(
                f,
                "that address is on {}, where nothing listens on port {}",
                device.label,
                address.port()
            ),
            Self::Listener(listener) => {
                let owner = listener.owner_text().unwrap_or_default();
                write!(f, "{owner} listens there now, with {listener}")
            }
            Self::RnrRetryFromPeer => f.write_str(
                "its rnr_retry is 0, which came from its peer: rdma_cm takes it from \
                 rnr_retry_count in the other side's conn_param, where 7 means for ever",
            ),
        }
    }
}
