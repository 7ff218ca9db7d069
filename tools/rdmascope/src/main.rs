// SPDX-License-Identifier: GPL-2.0

//! The `rdmascope` program: arguments in, text out. The library does the rest.

mod cli;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand, ValueHint};
use rdmascope::Result;

use cli::{Output, Source};

/// Show what the RDMA stack holds, who owns it, and why a queue has stopped
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,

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
    Rds(cli::rds::Args),
    Snapshot(cli::snapshot::Args),
}

fn run(command: Command, source: &Source, out: &mut Output) -> Result<ExitCode> {
    match command {
        Command::Rds(args) => cli::rds::run(&args, source, out),
        Command::Snapshot(args) => cli::snapshot::run(&args, source, out),
    }
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let source = Source {
        files: cli.from,
        device: cli.device,
    };
    let mut out = Output::new(cli.json);
    let result = run(cli.command, &source, &mut out);
    out.finish(result)
}
