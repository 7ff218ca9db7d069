// SPDX-License-Identifier: GPL-2.0

//! The columns and the JSON of each kind of object.

use std::fmt;
use std::io::{self, Write};

use crate::model::{
    Age, CmId, Context, Cq, DeviceView, Fill, HasFacts, Mr, Object, Pd, Qp, QueueFacts, Sample,
    Sharer, Srq, Topic,
};
use crate::views::inactive::{InactiveOwners, Inactivity};
use crate::world::handshake::Phase;
use crate::world::peers::{Peer, Peers};
use crate::{table, text};
use serde::Serialize;

use crate::cli::owner::{name_cell, About};
use crate::cli::print::{or_dash, ranges_cell, Output, Style};

/// A value that sorts by what it means, not by how it is printed.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    Empty,
    Number(u64),
    Size(u64),
    Key(u32),
    Age(Age),
    /// The size of a queue whose depth is unknown.
    Capacity(u32),
    Fill(Fill),
    Text(String),
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => Ok(()),
            Self::Number(number) => number.fmt(f),
            Self::Size(bytes) => text::size(*bytes).fmt(f),
            Self::Key(key) => write!(f, "{key:#x}"),
            Self::Capacity(capacity) => write!(f, "?/{capacity}"),
            Self::Age(age) => age.fmt(f),
            Self::Fill(fill) => fill.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

fn cell<V>(value: Option<V>, make: impl FnOnce(V) -> Cell) -> Cell {
    value.map_or(Cell::Empty, make)
}

fn number(value: impl Into<Option<u32>>) -> Cell {
    cell(value.into(), |number| Cell::Number(number.into()))
}

fn depth(queue: &QueueFacts) -> Cell {
    queue
        .fill
        .map_or_else(|| cell(queue.capacity, Cell::Capacity), Cell::Fill)
}

fn shown(value: impl ToString) -> Cell {
    Cell::Text(value.to_string())
}

/// An object, with all that its cells draw on.
pub struct Row<'a, T> {
    pub sample: &'a Sample,
    pub peers: &'a Peers<'a>,
    pub stalls: &'a InactiveOwners,
    pub device: &'a DeviceView<'a>,
    pub age: Option<Age>,
    pub position: usize,
    pub object: &'a T,
}

impl<T: Listed> Serialize for Row<'_, T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Keys<'a, B> {
            device: &'a str,
            #[serde(flatten)]
            body: B,
            #[serde(flatten)]
            about: About<'a>,
            stalled: Option<Inactivity>,
            #[serde(skip_serializing_if = "Option::is_none")]
            age: Option<Age>,
        }

        let keys = Keys {
            device: &self.device.now.device.name,
            body: T::json(self),
            about: About::new(self.sample, self.object.owner()),
            stalled: self.stalled(),
            age: self.age,
        };
        keys.serialize(serializer)
    }
}

impl<T: Object> Row<'_, T> {
    pub fn stalled(&self) -> Option<Inactivity> {
        self.stalls.of(self.object.owner())
    }
}

impl Row<'_, CmId> {
    fn phase(&self) -> Option<Phase> {
        Phase::of(self.device.now.device, self.object)
    }
}

impl<'a, T: HasFacts> Row<'a, T> {
    fn facts(&self) -> &'a T::Facts {
        &T::facts(&self.device.now.facts)[self.position]
    }
}

impl Row<'_, Qp> {
    fn peer(&self) -> Option<Peer> {
        self.peers.describe(self.device.at(self.position))
    }
}

/// A column's name, for `--sort` and in capitals for its heading, and its cell in a row.
pub struct Column<T>(pub &'static str, pub fn(&Row<'_, T>) -> Cell);

/// A kind of object that has a table.
pub trait Listed: Object + 'static {
    /// The omissions that leave a gap in the table.
    const TOPICS: &'static [Topic];

    /// The columns between the id and the owner.
    const COLUMNS: &'static [Column<Self>];

    /// The keys of a row in JSON, but for its device and its owner's name and cgroup.
    fn json<'a>(row: &Row<'a, Self>) -> impl Serialize + 'a {
        row.object
    }

    /// Prints what does not fit in a row.
    fn print_details(_rows: &[Row<'_, Self>], _out: &mut Output) -> io::Result<()> {
        Ok(())
    }
}

pub fn columns<T: Listed>() -> Vec<Column<T>> {
    let mut columns = vec![
        Column::<T>("device", |row| shown(&row.device.now.device.name)),
        Column("id", |row| number(row.object.id())),
    ];
    columns.extend(T::COLUMNS.iter().map(|column| Column(column.0, column.1)));
    columns.extend([
        Column::<T>("age", |row| cell(row.age, Cell::Age)),
        Column("pid", |row| number(row.object.owner().pid())),
        Column("name", |row| {
            Cell::Text(name_cell(row.sample, row.object.owner()))
        }),
        Column("stalled", |row| {
            cell(row.stalled().map(Inactivity::name), shown)
        }),
        Column("job", |row| {
            let process = row.sample.process(row.object.owner());
            cell(process.and_then(|it| it.job()), Cell::Text)
        }),
        Column("cgroup", |row| {
            cell(About::new(row.sample, row.object.owner()).cgroup, shown)
        }),
    ]);
    columns
}

impl Listed for Context {
    const TOPICS: &'static [Topic] = &[];
    const COLUMNS: &'static [Column<Self>] = &[];
}

impl Listed for Pd {
    const TOPICS: &'static [Topic] = &[Topic::Sharers, Topic::Keys];
    const COLUMNS: &'static [Column<Self>] = &[
        Column("ctx", |row| number(row.object.context)),
        Column("contexts", |row| {
            Cell::Number(row.object.holders().count() as u64)
        }),
        Column("users", |row| Cell::Number(row.object.users)),
    ];

    fn json<'a>(row: &Row<'a, Self>) -> impl Serialize + 'a {
        #[derive(Serialize)]
        struct Described<'a> {
            #[serde(flatten)]
            sharer: &'a Sharer,
            #[serde(flatten)]
            about: About<'a>,
        }

        let described = row.object.sharers.iter().map(|sharer| Described {
            sharer,
            about: About::new(row.sample, &sharer.owner),
        });
        let mut keys = serde_json::json!(row.object);
        keys["sharers"] = serde_json::json!(described.collect::<Vec<_>>());
        keys
    }

    fn print_details(rows: &[Row<'_, Self>], out: &mut Output) -> io::Result<()> {
        for row in rows.iter().filter(|row| !row.object.sharers.is_empty()) {
            let Pd { id, sharers, .. } = row.object;
            let title = format!(
                "PD {id} on {} is shared by {} contexts:",
                row.device.now.device.name,
                sharers.len()
            );
            writeln!(out, "\n{}", out.paint(Style::Heading, title))?;
            let table = table! { Sharer { context, owner } in sharers;
                "CTX" => context,
                "PID" => or_dash(owner.pid()),
                "NAME" => name_cell(row.sample, owner),
                "CGROUP" => or_dash(About::new(row.sample, owner).cgroup),
            };
            table.print(out)?;
        }
        Ok(())
    }
}

impl Listed for Qp {
    const TOPICS: &'static [Topic] = &[Topic::Details, Topic::Raw, Topic::Probes];
    const COLUMNS: &'static [Column<Self>] = &[
        Column("port", |row| number(row.object.port)),
        Column("type", |row| match &row.object.subtype {
            Some(subtype) => shown(subtype),
            None => shown(row.object.qp_type),
        }),
        Column("state", |row| shown(row.object.state)),
        Column("pd", |row| number(row.object.pd)),
        Column("send", |row| depth(&row.facts().send_queue)),
        Column("receive", |row| depth(&row.facts().receive_queue)),
        Column("gid", |row| {
            number(row.facts().path.source_index.map(u32::from))
        }),
        Column("peer", |row| {
            cell(row.peer(), |peer| match peer.address {
                Some(address) => shown(format_args!("{}@{address}", peer.qpn)),
                None => shown(peer.qpn),
            })
        }),
        Column("peer-pid", |row| {
            let peer = row.peer();
            number(peer.and_then(|peer| peer.owner.as_ref()?.pid()))
        }),
    ];

    fn json<'a>(row: &Row<'a, Self>) -> impl Serialize + 'a {
        #[derive(Serialize)]
        struct Keys {
            #[serde(flatten)]
            qp: Qp,
            gid_index: Option<u8>,
            peer: Option<Peer>,
        }

        Keys {
            qp: Qp {
                raw: None,
                ..row.object.clone()
            },
            gid_index: row.facts().path.source_index,
            peer: row.peer(),
        }
    }
}

impl Listed for Cq {
    const TOPICS: &'static [Topic] = &[Topic::Details];
    const COLUMNS: &'static [Column<Self>] = &[
        Column("ctx", |row| number(row.object.context)),
        Column("cqe", |row| number(row.object.cqe)),
        Column("users", |row| Cell::Number(row.object.users)),
        Column("depth", |row| depth(&row.facts().queue)),
        Column("overruns", |row| {
            match (row.facts().overruns, row.facts().has_overrun()) {
                (None, Some(yes)) => shown(if yes { "yes" } else { "no" }),
                (count, _) => cell(count, Cell::Number),
            }
        }),
        Column("poll", |row| cell(row.object.poll_context, shown)),
    ];
}

impl Listed for Mr {
    const TOPICS: &'static [Topic] = &[Topic::Details, Topic::Keys];
    const COLUMNS: &'static [Column<Self>] = &[
        Column("pd", |row| number(row.object.pd)),
        Column("length", |row| Cell::Size(row.object.length)),
        Column("pinned", |row| cell(row.facts().pinned_bytes, Cell::Size)),
        Column("on-demand", |row| {
            cell(row.facts().on_demand, |yes| {
                shown(if yes { "yes" } else { "no" })
            })
        }),
        Column("lkey", |row| cell(row.object.lkey, Cell::Key)),
        Column("rkey", |row| cell(row.object.rkey, Cell::Key)),
    ];
}

impl Listed for Srq {
    const TOPICS: &'static [Topic] = &[Topic::Details];
    const COLUMNS: &'static [Column<Self>] = &[
        Column("type", |row| shown(row.object.srq_type)),
        Column("pd", |row| number(row.object.pd)),
        Column("depth", |row| depth(&row.facts().queue)),
        Column("qps", |row| Cell::Number(row.object.qp_count)),
        Column("qpns", |row| {
            Cell::Text(ranges_cell(row.object.qps.iter().copied()))
        }),
    ];
}

impl Listed for CmId {
    const TOPICS: &'static [Topic] = &[];
    const COLUMNS: &'static [Column<Self>] = &[
        Column("port", |row| number(row.object.port)),
        Column("state", |row| shown(row.object.state)),
        Column("phase", |row| cell(row.phase().map(Phase::name), shown)),
        Column("space", |row| shown(row.object.port_space)),
        Column("qp", |row| number(row.object.qpn)),
        Column("source", |row| cell(row.object.source, shown)),
        Column("destination", |row| cell(row.object.destination, shown)),
    ];

    fn json<'a>(row: &Row<'a, Self>) -> impl Serialize + 'a {
        #[derive(Serialize)]
        struct Keys<'a> {
            #[serde(flatten)]
            id: &'a CmId,
            phase: Option<Phase>,
        }

        Keys {
            id: row.object,
            phase: row.phase(),
        }
    }
}
