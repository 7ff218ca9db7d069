// SPDX-License-Identifier: GPL-2.0

//! The debugfs file that pages through a ring.
//!
//! Open [`PATH`] for reading and writing, write one [`Query`] as text in a single `write`, then
//! `read` until it returns 0. Each `read` gives one record of kind `ring`: a `Ring` and as many of
//! the slots asked for as fit the buffer. If not even one fits whole, it comes with fewer SGEs and
//! `cut` set. A buffer of [`MAX_RECORD`](super::MAX_RECORD) bytes never cuts. Each open file has
//! its own position, and a new query starts again.
//!
//! | error | from | cause |
//! |---|---|---|
//! | `EPERM` | `open` | the caller lacks `CAP_NET_ADMIN` |
//! | `EINVAL` | both | the text is not a query, or none was written |
//! | `ENODEV` | both | no such device, or not an rxe device |
//! | `ENOENT` | both | no such QP or SRQ |
//! | `ENXIO` | both | the QP has no receive queue: it uses an SRQ |
//! | `ENODATA` | `write` | a range was asked of an empty queue, or the ring has no capacity |
//! | `ESTALE` | `read` | the SRQ's capacity has changed since the query |
//! | `EMSGSIZE` | `read` | the buffer cannot hold a slot even without its SGEs |

use super::names::Queue;
use core::fmt;

/// Where the file is, with debugfs at its usual place.
pub const PATH: &str = "/sys/kernel/debug/rdma_rxe_info/ring";

/// The most bytes in a query.
pub const MAX_QUERY: usize = 64;

/// Consecutive slots of a ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    /// The first slot, taken modulo the number of slots.
    pub index: u32,
    /// How many, going round the end of the ring. No slot comes twice.
    pub count: u32,
}

/// `DEVICE sq|rq|srq ID [INDEX [COUNT]]`, in decimal. `COUNT` is 1 unless given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Query {
    /// The device's index in `rdma dev show`.
    pub device: u32,
    /// The send queue, the receive queue or an SRQ.
    pub queue: Queue,
    /// The QP's `lqpn` or the SRQ's `srqn`.
    pub id: u32,
    /// Which slots. Without a range, the whole ring from slot 0, even if nothing is outstanding.
    pub range: Option<Range>,
}

impl Query {
    /// Reads a query, unless `text` is not one.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut words = core::str::from_utf8(text).ok()?.split_ascii_whitespace();
        let device = words.next()?.parse().ok()?;
        let name = words.next()?;
        let queue = [Queue::SEND, Queue::RECV, Queue::SRQ]
            .into_iter()
            .find(|queue| queue.name() == Some(name))?;
        let id = words.next()?.parse().ok()?;
        let range = match words.next() {
            Some(index) => Some(Range {
                index: index.parse().ok()?,
                count: words.next().map_or(Some(1), |count| count.parse().ok())?,
            }),
            None => None,
        };
        words.next().is_none().then_some(Self {
            device,
            queue,
            id,
            range,
        })
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.device, self.queue, self.id)?;
        match self.range {
            Some(Range { index, count }) => write!(f, " {index} {count}"),
            None => Ok(()),
        }
    }
}
