// SPDX-License-Identifier: GPL-2.0

//! `rdmascope tree`.

use std::io::{self, Write};
use std::process::ExitCode;

use crate::model::{Device, ObjectKind, Owner, Sample, Topic};
use crate::sources::Request;
use crate::store::Earlier;
use crate::views::tree::{self, Item, Node};
use crate::{text, Result};
use serde::Serialize;

use super::owner::{About, OwnerArgs};
use super::print::{Output, Style};
use super::source::Source;

/// How many objects of one kind are shown under one parent without `--all`.
const SHOWN: usize = 10;

/// Show what belongs to what: process, context, PD, then QPs, MRs and SRQs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rdmascope tree
  rdmascope tree --name postgres --all")]
pub struct Args {
    #[command(flatten)]
    owner: OwnerArgs,

    /// Show every object, not the first ten of each kind under a parent
    #[arg(short, long)]
    all: bool,
}

#[derive(Serialize)]
struct Root<'a> {
    owner: &'a Owner,
    #[serde(flatten)]
    about: About<'a>,
    children: Vec<Node<'a>>,
}

pub fn run(args: &Args, source: &Source, out: &mut Output) -> Result<ExitCode> {
    let mut snapshot = source
        .keeping(Earlier::Nothing.thinning(Device::keep_only_lists))
        .load(Request::of(&ObjectKind::ALL))?
        .into_latest();
    out.note_omissions(&snapshot, &[Topic::Sharers]);
    snapshot.sample.drop_raw_records();
    let sample = &snapshot.sample;
    let roots: Vec<_> = tree::build(sample, &args.owner.filter())
        .into_iter()
        .map(|(owner, children)| Root {
            owner,
            about: About::new(sample, owner),
            children,
        })
        .collect();
    if out.json {
        out.print_json(&roots)?;
        return Ok(ExitCode::SUCCESS);
    }

    if roots.is_empty() {
        out.note("there are no objects to show");
    }
    let mut printer = Printer {
        sample,
        all: args.all,
        out,
    };
    for root in &roots {
        let mut line = printer
            .out
            .paint(Style::Heading, sample.describe(root.owner));
        if let Some(cgroup) = root.about.cgroup.filter(|&cgroup| cgroup != "/") {
            line = format!("{line}  {}", printer.out.paint(Style::Faint, cgroup));
        }
        writeln!(printer.out, "{line}")?;
        printer.children(&root.children, root.owner, "")?;
    }
    Ok(ExitCode::SUCCESS)
}

struct Printer<'a> {
    sample: &'a Sample,
    all: bool,
    out: &'a mut Output,
}

impl Printer<'_> {
    fn children(&mut self, nodes: &[Node<'_>], parent: &Owner, indent: &str) -> io::Result<()> {
        let kind = |node: &Node<'_>| node.item.identity().0;
        let mut lines = Vec::new();
        for group in nodes.chunk_by(|a, b| kind(a) == kind(b)) {
            // A line that stands for one object saves nothing.
            let shown = if self.all || group.len() <= SHOWN + 1 {
                group.len()
            } else {
                SHOWN
            };
            let (shown, hidden) = group.split_at(shown);
            lines.extend(
                shown
                    .iter()
                    .map(|node| (self.label(node, parent, indent.is_empty()), Some(node))),
            );
            if let Some(first) = hidden.first() {
                let more = format!("{} more {}s (--all shows them)", hidden.len(), kind(first));
                lines.push((self.out.paint(Style::Faint, more), None));
            }
        }
        for (index, (label, node)) in lines.iter().enumerate() {
            let (branch, below) = match index + 1 == lines.len() {
                true => ("└─ ", "   "),
                false => ("├─ ", "│  "),
            };
            writeln!(self.out, "{indent}{branch}{label}")?;
            if let Some(node) = node {
                self.children(
                    &node.children,
                    node.item.identity().2,
                    &format!("{indent}{below}"),
                )?;
            }
        }
        Ok(())
    }

    fn label(&self, node: &Node<'_>, parent: &Owner, is_top: bool) -> String {
        let (kind, id, owner) = node.item.identity();
        let mut parts = vec![match is_top {
            true => format!("{kind} {id} on {}", text::safe(node.device)),
            false => format!("{kind} {id}"),
        }];
        match node.item {
            Item::Pd {
                contexts: contexts @ 2..,
                ..
            } => {
                parts.push(
                    self.out
                        .paint(Style::Warning, format!("shared by {contexts} contexts")),
                );
            }
            Item::Ctx(_) | Item::Pd { .. } => {}
            Item::Qp(qp) => {
                parts.push(format!("{} {}", qp.qp_type, qp.state));
                parts.extend(
                    qp.remote_qpn
                        .filter(|&qpn| qpn != 0)
                        .map(|qpn| format!("peer QP {qpn}")),
                );
            }
            Item::Cq(cq) => parts.push(format!("cqe {}", cq.cqe)),
            Item::Mr(mr) => parts.push(text::size(mr.length)),
            Item::Srq(srq) => parts.push(text::plural(srq.qp_count, "QP")),
            Item::Cm(cm) => {
                parts.push(cm.state.to_string());
                parts.extend(cm.source.map(|address| address.to_string()));
                parts.extend(cm.destination.map(|address| format!("to {address}")));
            }
        }
        if owner != parent {
            parts.push(format!("made by {}", self.sample.describe(owner)));
        }
        parts.join("  ")
    }
}
