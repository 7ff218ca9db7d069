// SPDX-License-Identifier: GPL-2.0

//! `rdmascope wqe`.

use std::fmt::LowerHex;
use std::io::Write;
use std::net::Ipv6Addr;
use std::process::ExitCode;

use crate::drivers::rxe::listing::{self, Listing, Slots};
use crate::drivers::rxe::{outline::Node, Rxe};
use crate::drivers::Driver;
use crate::model::{Device, ObjectKind, Qp, RingQueue, Snapshot, Srq, Topic};
use crate::sources::{rxe_rings::RingFile, Request, Rings};
use crate::store::Earlier;
use crate::wire::{self, Destination, Queue, RingState, SendFlags, Sge, SlotState, Wqe};
use crate::{Error, Result};

use super::print::{or_dash, Output, Style, Table};
use super::source::Source;
use super::values::parse_id;

/// List the work requests in a QP or an SRQ
#[derive(clap::Args)]
#[command(
    allow_missing_positional = true,
    after_help = "\
Examples:
  rdmascope wqe 17
  rdmascope wqe srq 0
  rdmascope wqe sq 17 --index 30 --count 4

Without a range it lists the outstanding requests, the oldest first. A range also
shows completed ones that have not been overwritten."
)]
pub struct Args {
    /// Which queue
    #[arg(default_value = "qp")]
    queue: Which,

    /// The QPN, or the SRQ's id
    #[arg(value_parser = parse_id)]
    id: u32,

    /// List from this slot, going round the end of the ring
    #[arg(short, long, value_name = "SLOT", value_parser = parse_id)]
    index: Option<u32>,

    /// List this many slots
    #[arg(short = 'n', long, requires = "index", default_value_t = 1)]
    count: u32,

    /// List every slot
    #[arg(short, long, conflicts_with = "index")]
    all: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Which {
    /// A QP's send queue, and its receive queue or SRQ
    Qp,
    /// A QP's send queue
    Sq,
    /// A QP's receive queue
    Rq,
    /// A shared receive queue
    Srq,
}

impl Args {
    fn slots(&self) -> Slots {
        match (self.index, self.all) {
            (Some(index), _) => Slots::Range {
                index,
                count: self.count,
            },
            (None, true) => Slots::Range {
                index: 0,
                count: u32::MAX,
            },
            (None, false) => Slots::Outstanding,
        }
    }

    fn kind(&self) -> ObjectKind {
        match self.queue {
            Which::Srq => ObjectKind::Srq,
            _ => ObjectKind::Qp,
        }
    }

    fn is_on(&self, device: &Device) -> bool {
        match self.queue {
            Which::Srq => device.find::<Srq>(self.id).is_some(),
            _ => device.find::<Qp>(self.id).is_some(),
        }
    }
}

pub fn run(args: &Args, source: &Source, out: &mut Output) -> Result<ExitCode> {
    let kinds = [ObjectKind::Qp, ObjectKind::Srq];
    let keep = Earlier::Nothing.thinning(|device| device.mrs = Vec::new());
    let mut snapshot = source.keeping(keep).load(Request {
        raw: kinds.to_vec(),
        // Where a probe reads the rings, only a CQ tells what is done.
        facts: vec![ObjectKind::Cq],
        probe: true,
        rings: Rings::Of(args.id),
        ..Request::of(&[ObjectKind::Qp, ObjectKind::Srq, ObjectKind::Cq])
    })?;
    let mut device = take_device(args, &mut snapshot)?;
    let queues = queues(args, &device, &snapshot)?;

    let mut lack = omission(&snapshot, Topic::Rings);
    if source.is_live() && device.rings.is_empty() {
        lack = read_rings(&mut device, &queues).err();
    }
    let mut listings = Vec::new();
    for (queue, id) in queues {
        match listing::list(&device, queue, id, args.slots()) {
            Ok(listing) => listings.push(listing),
            Err(error) => return Err(lack.unwrap_or(error)),
        }
    }
    if listings.iter().any(|listing| !listing.complete) {
        let cause = lack.map_or(String::new(), |error| format!(": {error}"));
        out.note(format!("only the oldest work requests are listed{cause}"));
    }

    if out.json {
        out.print_json(&listings)?;
    } else {
        for (index, listing) in listings.iter().enumerate() {
            if index > 0 {
                writeln!(out)?;
            }
            print(listing, out)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn omission(snapshot: &Snapshot, topic: Topic) -> Option<Error> {
    let found = snapshot.omitted.iter().find(|o| o.topic == topic);
    found.map(|omission| Error::new(&omission.message))
}

fn take_device(args: &Args, snapshot: &mut Snapshot) -> Result<Device> {
    let (kind, id) = (args.kind(), args.id);
    let mut devices = std::mem::take(&mut snapshot.sample.devices);
    devices.retain(|device| args.is_on(device));
    if devices.len() > 1 {
        let names: Vec<&str> = devices.iter().map(|device| &*device.name).collect();
        return Err(
            Error::new(format!("{} each have a {kind} {id}", names.join(", ")))
                .remedy("choose one with --device"),
        );
    }
    devices.pop().ok_or_else(|| {
        Error::new(format!("there is no {kind} {id}"))
            .remedy(format!("`rdmascope {}` lists them", kind.name()))
    })
}

fn queues(args: &Args, device: &Device, snapshot: &Snapshot) -> Result<Vec<(RingQueue, u32)>> {
    let id = args.id;
    let first = match args.queue {
        Which::Srq => RingQueue::Shared,
        _ => RingQueue::Send,
    };
    let is_probed = device
        .rings
        .iter()
        .any(|it| (it.queue, it.id) == (first, id));
    let srqn =
        match listing::raw_record(device, first, id).filter(|_| Rxe.drives(device)) {
            Some(raw) => listing::decode(raw)?
                .get::<wire::Qp>()
                .and_then(|qp| qp.srqn),
            None if is_probed => device
                .find::<Qp>(id)
                .and_then(|qp| qp.queried.as_ref()?.srq),
            None => {
                let of_records = || omission(snapshot, Topic::Raw).filter(|_| Rxe.drives(device));
                return Err(omission(snapshot, Topic::Probes).or_else(of_records).unwrap_or_else(|| {
                Error::new(format!("{} does not show these work requests", device.name)).remedy(
                    "only rxe and siw do, and mlx5 for a process's RC, UC and UD QPs and their \
                     SRQs; `rdmascope raw` shows what other drivers give",
                )
            }));
            }
        };
    Ok(match (args.queue, srqn) {
        (Which::Sq | Which::Srq, _) => vec![(first, id)],
        (Which::Qp, None) => vec![(first, id), (RingQueue::Receive, id)],
        (Which::Qp, Some(srqn)) => vec![(first, id), (RingQueue::Shared, srqn)],
        (Which::Rq, None) => vec![(RingQueue::Receive, id)],
        (Which::Rq, Some(srqn)) => {
            return Err(
                Error::new(format!("QP {id} has no receive queue of its own"))
                    .remedy(format!("see its SRQ with `rdmascope wqe srq {srqn}`")),
            )
        }
    })
}

fn read_rings(device: &mut Device, queues: &[(RingQueue, u32)]) -> Result<()> {
    let mut file = RingFile::open()?;
    for &(queue, id) in queues {
        let ring = file.read(device.index, queue, id)?;
        device.rings.extend(ring);
    }
    Ok(())
}

fn print(listing: &Listing, out: &mut Output) -> Result<()> {
    let (ring, id, device) = (&listing.ring, listing.id, listing.device);
    let title = match ring.queue {
        Queue::SEND => format!("Send queue of QP {id} on {device}"),
        Queue::RECV => format!("Receive queue of QP {id} on {device}"),
        _ => format!("SRQ {id} on {device}"),
    };
    let (outstanding, completed) = listing.outstanding_and_completed();
    let meanwhile = match completed {
        0 => String::new(),
        count => format!(", and {count} that completed while it was read"),
    };
    let state = match ring.ring_state {
        RingState::UNKNOWN => "its CQ no longer shows which of these are outstanding".into(),
        _ => format!(
            "{outstanding} of {} outstanding{meanwhile} (consumer {}, producer {})",
            ring.capacity, ring.consumer_index, ring.producer_index
        ),
    };
    writeln!(out, "{}: {state}", out.paint(Style::Heading, title))?;
    if ring.ring_state == RingState::MALFORMED {
        writeln!(out, "{}", out.paint(Style::Bad, "Its header is malformed."))?;
    }
    if listing.node.children.is_empty() {
        return Ok(());
    }

    let columns = match ring.queue {
        Queue::SEND => SEND_COLUMNS,
        _ => RECEIVE_COLUMNS,
    };
    let mut table = Table::new(columns.iter().map(|column| column.0));
    for slot in listing.node.children.iter().filter_map(Slot::new) {
        // A slot that holds no request has only the first two.
        let known = match slot.wqe.slot {
            SlotState::UNUSED | SlotState::MALFORMED => 2,
            _ => columns.len(),
        };
        let cells = columns[..known].iter().map(|column| column.1(&slot));
        table.row(cells.chain(vec![String::new(); columns.len() - known]));
    }
    Ok(table.print(out)?)
}

struct Slot {
    wqe: Wqe,
    sges: Vec<Sge>,
    destination: Option<Destination>,
}

struct Column(&'static str, fn(&Slot) -> String);

const INDEX: Column = Column("SLOT", |slot| slot.wqe.index.to_string());
const STATE: Column = Column("STATE", Slot::state);
const WR_ID: Column = Column("WR_ID", |slot| hex(slot.wqe.wr_id));
const BYTES: Column = Column("BYTES", |slot| slot.wqe.length.to_string());
const LOCAL: Column = Column("BUFFERS", Slot::buffers);

const RECEIVE_COLUMNS: &[Column] = &[INDEX, STATE, WR_ID, BYTES, LOCAL];
const SEND_COLUMNS: &[Column] = &[
    INDEX,
    STATE,
    WR_ID,
    Column("OPCODE", |slot| or_dash(slot.wqe.opcode)),
    Column("FLAGS", |slot| slot.wqe.flags.to_string()),
    Column("PSN", Slot::psns),
    BYTES,
    Column("REMOTE", Slot::remote),
    LOCAL,
];

fn hex(number: Option<impl LowerHex>) -> String {
    or_dash(number.map(|number| format!("{number:#x}")))
}

impl Slot {
    fn new(node: &Node) -> Option<Self> {
        let sges = node.children.iter().filter_map(|sge| sge.section.get());
        Some(Self {
            wqe: node.section.get()?,
            sges: sges.collect(),
            destination: node.children.iter().find_map(|child| child.section.get()),
        })
    }

    fn state(&self) -> String {
        match (self.wqe.slot, self.wqe.status, self.wqe.state) {
            (SlotState::OUTSTANDING, Some(status), _) => status.to_string(),
            (SlotState::OUTSTANDING, None, Some(state)) => state.to_string(),
            (SlotState::OUTSTANDING, None, None) => "posted".into(),
            (slot, Some(status), _) => format!("{slot} ({status})"),
            (slot, None, _) => slot.to_string(),
        }
    }

    fn psns(&self) -> String {
        match (self.wqe.first_psn, self.wqe.last_psn) {
            (Some(first), Some(last)) if first != last => format!("{first}-{last}"),
            (first, _) => or_dash(first),
        }
    }

    fn remote(&self) -> String {
        let wqe = &self.wqe;
        let parts = [
            self.destination
                .map(|to| Ipv6Addr::from(to.dgid.0).to_canonical().to_string()),
            wqe.remote_addr.map(|address| format!("{address:#x}")),
            wqe.rkey.map(|key| format!("rkey={key:#x}")),
            wqe.remote_qpn.map(|qpn| format!("qpn={qpn}")),
            wqe.remote_qkey.map(|key| format!("qkey={key:#x}")),
            wqe.imm.map(|imm| format!("imm={imm:#x}")),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(",")
    }

    fn buffers(&self) -> String {
        if self.wqe.flags.contains(SendFlags::INLINE) {
            return "inline".into();
        }
        let buffer = |sge: &Sge| format!("{}+{},lkey={:#x}", hex(sge.addr), sge.length, sge.lkey);
        let more = self.wqe.cut.then(|| "...".into());
        Vec::from_iter(self.sges.iter().map(buffer).chain(more)).join(" ")
    }
}
