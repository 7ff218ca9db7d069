// SPDX-License-Identifier: GPL-2.0

//! The `rds-info` program: the kernel's RDS records under their usual flags, and `-m` for MRs.

mod tables;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use clap_mangen::Man;
use rdmascope::cli::print::{rds_table, Output, Table};
use rdmascope::sources::rds::{stock::Queue, Info};
use rdmascope::Result;

const PROGRAM: &str = "rds-info";

/// Show the state of RDS in this network namespace. With no flag, show all that is available.
#[derive(Parser)]
#[command(name = PROGRAM, version)]
struct Cli {
    /// Counters
    #[arg(short = 'c')]
    counters: bool,
    /// Sockets
    #[arg(short = 'k')]
    sockets: bool,
    /// Connections
    #[arg(short = 'n')]
    connections: bool,
    /// Messages that have arrived and not been read
    #[arg(short = 'r')]
    receive: bool,
    /// Messages that have not been sent
    #[arg(short = 's')]
    send: bool,
    /// Messages that have been sent and not acknowledged
    #[arg(short = 't')]
    retransmit: bool,
    /// TCP connections (needs rds_tcp)
    #[arg(short = 'T')]
    tcp: bool,
    /// IB connections (needs rds_rdma)
    #[arg(short = 'I')]
    ib: bool,
    /// The MRs that each socket holds (needs rds_mr_info and CAP_NET_ADMIN)
    #[arg(short = 'm')]
    mrs: bool,
    /// Accepted for scripts: every column is always shown
    #[arg(short = 'v')]
    _verbose: bool,
    /// Accepted for scripts: IPv6 is always shown too
    #[arg(short = 'a')]
    _all: bool,
    /// Print the man page
    #[arg(long, hide = true)]
    man: bool,
}

/// Whether a table was asked for, its title, and how to fill it.
type Section = (bool, &'static str, fn(&Info) -> Result<Table>);

fn sections(cli: &Cli) -> [Section; 9] {
    [
        (cli.counters, "Counters:", tables::counters),
        (cli.sockets, "RDS Sockets:", tables::sockets),
        (cli.connections, "RDS Connections:", tables::connections),
        (cli.receive, "Receive Message Queue:", |info| {
            tables::messages(info, Queue::Receive)
        }),
        (cli.send, "Send Message Queue:", |info| {
            tables::messages(info, Queue::Send)
        }),
        (cli.retransmit, "Retransmit Message Queue:", |info| {
            tables::messages(info, Queue::Retransmit)
        }),
        (cli.tcp, "TCP Connections:", tables::tcp),
        (cli.ib, "RDS IB Connections:", tables::ib),
        (cli.mrs, rds_table::TITLE, |info| {
            Ok(rds_table::table(&info.mrs()?))
        }),
    ]
}

fn run(cli: &Cli, out: &mut Output) -> Result<ExitCode> {
    if cli.man {
        Man::new(Cli::command()).section("8").render(out)?;
        return Ok(ExitCode::SUCCESS);
    }
    let info = Info::open()?;
    let sections = sections(cli);
    let everything = sections.iter().all(|(asked, ..)| !asked);
    let mut status = ExitCode::SUCCESS;
    let mut gap = "";

    for (_, title, fill) in sections.iter().filter(|(asked, ..)| *asked || everything) {
        match fill(&info) {
            Ok(table) => {
                writeln!(out, "{gap}{title}")?;
                table.print(out)?;
                gap = "\n";
            }
            Err(error) if everything => out.note(error.to_string()),
            // One missing table does not cost the others.
            Err(error) => status = Output::new(PROGRAM, false).finish(Err(error)),
        }
    }
    Ok(status)
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let mut out = Output::new(PROGRAM, false);
    let result = run(&cli, &mut out);
    out.finish(result)
}
