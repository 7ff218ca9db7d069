// SPDX-License-Identifier: GPL-2.0

//! The commands that print a table of one kind of object.

mod columns;
mod lengths;

use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::drivers::Basis;
use crate::model::{Births, ObjectKind, Sample, Topic, Window};
use crate::sources::Request;
use crate::views::inactive::InactiveOwners;
use crate::world::{peers::Peers, select};
use crate::{drivers, Error, Result};
use clap::builder::PossibleValuesParser;
use clap::ValueHint;

use super::owner::{self, has_cgroups, OwnerArgs};
use super::print::{Output, Table};
use super::source::Source;
use super::values::parse_id;
use crate::recorder::control;
use crate::recorder::history::DEFAULT_DIRECTORY;
use columns::{columns, Listed, Row};
pub use lengths::{run_mr, MrArgs};

#[derive(clap::Args)]
pub struct Args<T: Listed> {
    /// Only the objects with these ids, in decimal or 0x hexadecimal
    #[arg(value_name = "ID", value_parser = parse_id)]
    ids: Vec<u32>,

    #[command(flatten)]
    owner: OwnerArgs,

    /// Only what is in, holds or serves this PD
    #[arg(long, value_name = "ID", value_parser = parse_id)]
    pd: Option<u32>,

    /// Sort by these columns, separated by commas
    #[arg(
        short, long, value_name = "COLUMN", value_delimiter = ',', ignore_case = true,
        value_parser = PossibleValuesParser::new(columns::<T>().iter().map(|column| column.0)),
    )]
    sort: Vec<String>,

    /// Reverse the order
    #[arg(short, long)]
    reverse: bool,

    /// Take ages from the recorder that writes here
    #[arg(long, value_name = "DIR", default_value = DEFAULT_DIRECTORY, value_hint = ValueHint::DirPath)]
    history: PathBuf,

    #[arg(skip)]
    kind: PhantomData<T>,
}

impl<T: Listed> Args<T> {
    fn request(&self) -> Request {
        let mut request = Request::of(&[T::KIND]);
        request.facts.push(T::KIND);
        if T::KIND == ObjectKind::Qp {
            // A peer may be anyone's QP, and its address is in a record, a probe or a CM id.
            request.kinds.push(ObjectKind::Cm);
            (request.basis, request.probe) = (Basis::Records, true);
            request.gids_in_use = true;
            return request;
        }
        request.probe = matches!(T::KIND, ObjectKind::Cq | ObjectKind::Srq);
        if T::KIND == ObjectKind::Cm {
            // Only its QP tells how far an id has got.
            request.kinds.push(ObjectKind::Qp);
        }
        if self.pd.is_some() {
            request.pd = self.pd;
            request.kinds.extend(select::links_to_pd(T::KIND));
        } else {
            request.pid = self.owner.filter().pid;
        }
        request
    }

    fn rows<'a>(
        &self,
        window: &'a Window<'a>,
        sample: &'a Sample,
        peers: &'a Peers<'a>,
        stalls: &'a InactiveOwners,
        births: &Births,
    ) -> Vec<Row<'a, T>> {
        let filter = self.owner.filter();
        let ids = BTreeSet::from_iter(&self.ids);
        let mut rows = Vec::new();
        for device in &window.devices {
            let in_pd = self.pd.map(|pd| select::related_to_pd::<T>(device, pd));
            let objects = T::of(device.now.device)
                .iter()
                .enumerate()
                .filter(|&(_, object)| {
                    (ids.is_empty() || ids.contains(&object.id()))
                        && in_pd.as_ref().is_none_or(|ids| ids.contains(&object.id()))
                        && filter.holds(sample, object)
                });
            rows.extend(objects.map(|(position, object)| Row {
                position,
                sample,
                peers,
                stalls,
                age: births.age(device.now.device.index, T::KIND, object.id()),
                device,
                object,
            }));
        }
        rows
    }

    fn order(&self, rows: &mut [Row<'_, T>]) {
        let columns = columns::<T>();
        let named = |name: &String| {
            columns
                .iter()
                .find(|column| column.0.eq_ignore_ascii_case(name))
        };
        let keys: Vec<_> = self.sort.iter().filter_map(named).collect();
        if !keys.is_empty() {
            rows.sort_by_cached_key(|row| {
                keys.iter().map(|column| column.1(row)).collect::<Vec<_>>()
            });
        }
        if self.reverse {
            rows.reverse();
        }
    }

    fn is_filtered(&self) -> bool {
        self.pd.is_some() || self.owner != OwnerArgs::default()
    }
}

pub fn run<T: Listed>(args: &Args<T>, source: &Source, out: &mut Output) -> Result<ExitCode> {
    with_rows(args, source, out, print)
}

/// Gives `show` the rows that `args` chooses, in order.
fn with_rows<T: Listed>(
    args: &Args<T>,
    source: &Source,
    out: &mut Output,
    show: impl FnOnce(&Sample, &[Row<'_, T>], &mut Output) -> Result<()>,
) -> Result<ExitCode> {
    let basis = args.request().basis;
    let keep = owner::FOR_STALLS.thinning(move |device| {
        drivers::drop_unread(device, basis);
        if T::KIND == ObjectKind::Qp {
            device.mrs = Vec::new();
        }
    });
    let snapshot = source.keeping(keep).load(args.request())?;
    let births = source.is_live().then(|| control::births(&args.history));
    let births = births.flatten().unwrap_or_default();
    let stalls = owner::stalls(&snapshot);
    let mut snapshot = snapshot.into_latest();
    out.note_omissions(&snapshot, T::TOPICS);
    if T::KIND == ObjectKind::Ctx && args.pd.is_some() {
        out.note_omissions(&snapshot, &[Topic::Sharers]);
    }
    // A file has things that a look at this machine would not have asked for.
    for device in &mut snapshot.sample.devices {
        let (driver, Request { basis, kinds, .. }) = (drivers::of(device), args.request());
        // A driver that is not named is known by its QPs.
        if device.driver.is_some() && !kinds.contains(&ObjectKind::Qp) {
            device.qps = Vec::new();
        }
        device.drop_raw_records(|kind| kind != T::KIND || !driver.reads_records(kind, basis));
        device.cqs.iter_mut().for_each(|cq| cq.raised_error = None);
    }
    let window = drivers::listed(&snapshot);
    window.undecodable_records().for_each(|note| out.note(note));
    let peers = Peers::new(&window);
    let sample = &snapshot.sample;

    let mut rows = args.rows(&window, sample, &peers, &stalls, &births);
    let listed: BTreeSet<_> = rows.iter().map(|row| row.object.id()).collect();
    if let Some(id) = args.ids.iter().find(|id| !listed.contains(id)) {
        let among = if args.is_filtered() {
            " that passes the filters"
        } else {
            ""
        };
        return Err(
            Error::new(format!("there is no {} {id}{among}", T::KIND)).remedy(format!(
                "`rdmascope {}` lists those that exist",
                T::KIND.name()
            )),
        );
    }
    args.order(&mut rows);
    show(sample, &rows, out)?;
    if rows.is_empty() && args.is_filtered() && !out.json {
        out.note(format!("no {} passes the filters", T::KIND));
    }
    Ok(ExitCode::SUCCESS)
}

fn print<T: Listed>(sample: &Sample, rows: &[Row<'_, T>], out: &mut Output) -> Result<()> {
    if out.json {
        return out.print_json(&rows);
    }
    let mut columns = columns::<T>();
    columns.retain(|column| match column.0 {
        "cgroup" => has_cgroups(sample),
        "job" => sample.processes.iter().any(|it| it.job().is_some()),
        "age" => rows.iter().any(|row| row.age.is_some()),
        "stalled" => rows.iter().any(|row| row.stalled().is_some()),
        _ => true,
    });
    let mut table = Table::new(columns.iter().map(|column| column.0.to_uppercase()));
    for row in rows {
        table.row(columns.iter().map(|column| column.1(row).to_string()));
    }
    table.print(out)?;
    Ok(T::print_details(rows, out)?)
}
