// SPDX-License-Identifier: GPL-2.0

//! The `rdmascope` program: arguments in, text out. The library does the rest.

mod cli;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand, ValueHint};
use rdmascope::model::{CmId, Context, Cq, Mr, Pd, Qp, Srq};
use rdmascope::print::Output;
use rdmascope::{Error, Result};

use cli::owner::OwnerArgs;
use cli::{list, Source};

const EXAMPLES: &str = "\
Examples:
  rdmascope                          devices, and what each process holds
  rdmascope why                      which queues are stuck, and the cause
  rdmascope qp --name ib_write_bw    one program's QPs and their peers
  rdmascope snapshot node1.json.gz   save everything,
  rdmascope --from node1.json.gz mr  and read it on any machine

Exit status: 0 for success, 1 if why has findings or diff has differences, 2 for an error.
Colour is used only on a terminal, and not if NO_COLOR is set.";

/// Show what the RDMA stack holds, who owns it, and why a queue has stopped
///
/// Without a command, it shows the devices and each owner's objects and memory.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    owner: OwnerArgs,

    /// Read a snapshot, not this machine ("-" is standard input)
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Global options")]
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

    /// Print JSON
    #[arg(short, long, global = true, help_heading = "Global options")]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Tree(cli::tree::Args),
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
  rdmascope mr --cgroup /system.slice/postgresql.service")]
    Mr(list::Args<Mr>),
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
    Rds(cli::rds::Args),
    Raw(cli::raw::Args),
    Wqe(cli::wqe::Args),
    Why(cli::why::Args),
    Top(cli::top::Args),
    Snapshot(cli::snapshot::Args),
    Diff(cli::diff::Args),
    Metrics(cli::metrics::Args),
    Generate(cli::generate::Args),
}

fn run(cli: Cli, out: &mut Output) -> Result<ExitCode> {
    let source = &Source {
        files: cli.from,
        device: cli.device,
    };
    let Some(command) = cli.command else {
        return cli::overview::run(&cli.owner, source, out);
    };
    if cli.owner != OwnerArgs::default() {
        return Err(Error::new("--pid, --name and --cgroup belong to a command")
            .remedy("put them after it, as in `rdmascope qp --pid 4711`"));
    }
    match command {
        Command::Tree(args) => cli::tree::run(&args, source, out),
        Command::Ctx(args) => list::run(&args, source, out),
        Command::Pd(args) => list::run(&args, source, out),
        Command::Qp(args) => list::run(&args, source, out),
        Command::Cq(args) => list::run(&args, source, out),
        Command::Mr(args) => list::run(&args, source, out),
        Command::Srq(args) => list::run(&args, source, out),
        Command::Cm(args) => list::run(&args, source, out),
        Command::Rds(args) => cli::rds::run(&args, source, out),
        Command::Raw(args) => cli::raw::run(&args, source, out),
        Command::Wqe(args) => cli::wqe::run(&args, source, out),
        Command::Why(args) => cli::why::run(&args, source, out),
        Command::Top(args) => cli::top::run(&args, source, out),
        Command::Snapshot(args) => cli::snapshot::run(&args, source, out),
        Command::Diff(args) => cli::diff::run(&args, source, out),
        Command::Metrics(args) => cli::metrics::run(&args, source, out),
        Command::Generate(args) => cli::generate::run(&args, Cli::command(), out),
    }
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let mut out = Output::new("rdmascope", cli.json);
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
