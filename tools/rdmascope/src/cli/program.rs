// SPDX-License-Identifier: GPL-2.0

//! The `rdmascope` program: its global options, and which command to run.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::model::{CmId, Context, Cq, Pd, Qp, Srq};
use clap::{ColorChoice, CommandFactory, Parser, Subcommand, ValueHint};

use crate::{Error, Result};

use super::list;
use super::owner::OwnerArgs;
use super::print::Output;
use super::source::Source;

const EXAMPLES: &str = "\
Examples:
  rdmascope                          devices, and what each process holds
  rdmascope check                    whether a job could use RDMA here
  rdmascope why                      which queues are stuck, and the cause
  sudo rdmascope run -- ./job        why a job fails, even if it exits at once
  rdmascope qp --name ib_write_bw    one program's QPs and their peers
  rdmascope snapshot node1.json.gz   save everything,
  rdmascope --from node1.json.gz mr  and read it on any machine

Exit status: 0 for success, 1 if why has findings, diff has differences or check fails,
2 for an error, 3 if why could not see enough.";

/// Show what the RDMA stack holds, who owns it, and why a queue has stopped
///
/// Without a command, it shows the devices and each owner's objects and memory.
#[derive(Parser)]
#[command(name = "rdmascope", version, long_version = super::version::LONG.as_str(), after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    owner: OwnerArgs,

    /// Read a snapshot, or a directory of them, not this machine ("-" is standard input)
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::AnyPath, help_heading = "Global options")]
    from: Vec<PathBuf>,

    /// Only this device
    #[arg(
        short,
        long,
        global = true,
        value_name = "NAME",
        help_heading = "Global options"
    )]
    device: Option<String>,

    /// Leave out the devices whose name matches, as 'mlx5_1*'; may be given several times
    #[arg(
        long,
        global = true,
        value_name = "PATTERN",
        help_heading = "Global options"
    )]
    exclude_device: Vec<glob::Pattern>,

    /// Print JSON
    #[arg(short, long, global = true, help_heading = "Global options")]
    json: bool,

    /// When to use colour; auto is on a terminal, unless NO_COLOR is set
    #[arg(
        long,
        global = true,
        value_name = "WHEN",
        default_value = "auto",
        help_heading = "Global options"
    )]
    color: ColorChoice,
}

#[derive(Subcommand)]
enum Command {
    Tree(super::tree::Args),
    /// List user contexts
    #[command(after_help = "\
Examples:
  rdmascope ctx
  rdmascope ctx --pd 3")]
    Ctx(list::Args<Context>),
    /// List protection domains, with every context that shares one
    #[command(after_help = "\
Examples:
  rdmascope pd
  rdmascope pd --sort contexts --reverse")]
    Pd(list::Args<Pd>),
    /// List queue pairs, with their depths and peers
    #[command(after_help = "\
Examples:
  rdmascope qp --pid 4711
  rdmascope qp --sort send --reverse
  rdmascope qp 0x11 --device rxe0 --json")]
    Qp(list::Args<Qp>),
    /// List completion queues
    #[command(after_help = "\
Examples:
  rdmascope cq
  rdmascope cq --sort overruns,depth --reverse")]
    Cq(list::Args<Cq>),
    /// List memory regions
    #[command(after_help = "\
Examples:
  rdmascope mr --sort length --reverse | head
  rdmascope mr --by length --name trainer
  rdmascope mr --cgroup /system.slice/postgresql.service")]
    Mr(list::MrArgs),
    /// List shared receive queues
    #[command(after_help = "\
Examples:
  rdmascope srq
  rdmascope srq --sort depth")]
    Srq(list::Args<Srq>),
    /// List rdma_cm listeners and connections
    #[command(after_help = "\
Examples:
  rdmascope cm
  rdmascope cm --name rping --sort state")]
    Cm(list::Args<CmId>),
    Ports(super::ports::Args),
    Rds(super::rds::Args),
    Raw(super::raw::Args),
    Wqe(super::wqe::Args),
    Check(super::check::Args),
    Why(super::why::Args),
    Run(super::run::Args),
    Record(super::record::Args),
    Events(super::events::Args),
    Top(super::top::Args),
    Snapshot(super::snapshot::Args),
    Diff(super::diff::Args),
    Metrics(super::metrics::Args),
    Generate(super::generate::Args),
}

fn run(cli: Cli, out: &mut Output) -> Result<ExitCode> {
    let mut paths = cli.from;
    if let Some(Command::Why(args)) = &cli.command {
        paths.extend_from_slice(&args.files);
    }
    let source = &Source::new(paths, cli.device, cli.exclude_device)?;
    let Some(command) = cli.command else {
        return super::overview::run(&cli.owner, source, out);
    };
    if cli.owner != OwnerArgs::default() {
        return Err(Error::new("--pid, --name and --cgroup belong to a command")
            .remedy("put them after it, as in `rdmascope qp --pid 4711`"));
    }
    match command {
        Command::Tree(args) => super::tree::run(&args, source, out),
        Command::Ctx(args) => list::run(&args, source, out),
        Command::Pd(args) => list::run(&args, source, out),
        Command::Qp(args) => list::run(&args, source, out),
        Command::Cq(args) => list::run(&args, source, out),
        Command::Mr(args) => list::run_mr(&args, source, out),
        Command::Srq(args) => list::run(&args, source, out),
        Command::Cm(args) => list::run(&args, source, out),
        Command::Ports(args) => super::ports::run(&args, source, out),
        Command::Rds(args) => super::rds::run(&args, source, out),
        Command::Raw(args) => super::raw::run(&args, source, out),
        Command::Wqe(args) => super::wqe::run(&args, source, out),
        Command::Check(args) => super::check::run(&args, source, out),
        Command::Why(args) => super::why::run(&args, source, out),
        Command::Run(args) => super::run::run(&args, source, out),
        Command::Record(args) => super::record::run(&args, source, out),
        Command::Events(args) => super::events::run(&args, source, out),
        Command::Top(args) => super::top::run(&args, source, out),
        Command::Snapshot(args) => super::snapshot::run(&args, source, out),
        Command::Diff(args) => super::diff::run(&args, source, out),
        Command::Metrics(args) => super::metrics::run(&args, source, out),
        Command::Generate(args) => super::generate::run(&args, Cli::command(), out),
    }
}

pub fn main() -> ExitCode {
    if let Some(status) = super::run::witness::serve_if_asked() {
        return status;
    }
    let cli = Cli::parse();
    let mut out = Output::new("rdmascope", cli.json);
    out.set_colour(cli.color);
    let result = run(cli, &mut out);
    out.finish(result)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_well_formed_and_has_examples() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands() {
            let help = command
                .get_after_help()
                .map(ToString::to_string)
                .unwrap_or_default();
            assert!(help.contains("Examples:"), "{command} has none");
        }
    }
}
