// SPDX-License-Identifier: GPL-2.0

//! `rdmascope generate`: the man page and shell completions, from the definitions behind `--help`.

use std::io::{self, Write};
use std::process::ExitCode;

use crate::Result;
use clap::{Command, ValueEnum};
use clap_complete::Shell;
use clap_mangen::Man;

use super::print::Output;

/// Print the man page, or completions for a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rdmascope generate man | man -l -
  rdmascope generate bash > ~/.local/share/bash-completion/completions/rdmascope")]
pub struct Args {
    /// What to print
    what: Artifact,
}

#[derive(Clone, Copy, ValueEnum)]
enum Artifact {
    Man,
    Bash,
    Zsh,
    Fish,
    /// The manual's page on the causes that `why` finds
    #[value(hide = true)]
    Causes,
}

pub fn run(args: &Args, mut command: Command, out: &mut Output) -> Result<ExitCode> {
    // Into memory first: clap_complete panics if a write fails.
    let mut text = Vec::new();
    let mut complete = |shell| clap_complete::generate(shell, &mut command, "rdmascope", &mut text);
    match args.what {
        Artifact::Bash => complete(Shell::Bash),
        Artifact::Zsh => complete(Shell::Zsh),
        Artifact::Fish => complete(Shell::Fish),
        Artifact::Causes => super::why::explain::manual_page(&mut text)?,
        Artifact::Man => man_page(command, &mut text)?,
    }
    out.write_all(&text)?;
    Ok(ExitCode::SUCCESS)
}

/// One page for all commands, where clap_mangen would make one for each.
fn man_page(command: Command, out: &mut Vec<u8>) -> io::Result<()> {
    let man = Man::new(command.clone()).section("8");
    man.render_title(out)?;
    man.render_name_section(out)?;
    man.render_synopsis_section(out)?;
    man.render_description_section(out)?;
    man.render_options_section(out)?;
    verbatim(&command, out)?;

    writeln!(out, ".SH COMMANDS")?;
    for command in command.get_subcommands() {
        let name = format!("rdmascope {}", command.get_name());
        let man = Man::new(command.clone().bin_name(&name).disable_help_flag(true));
        let mut sections = Vec::new();
        man.render_synopsis_section(&mut sections)?;
        man.render_description_section(&mut sections)?;
        man.render_options_section(&mut sections)?;
        writeln!(out, ".SS \"{name}\"")?;
        for line in String::from_utf8_lossy(&sections).lines() {
            writeln!(
                out,
                "{}",
                if line.starts_with(".SH") { ".PP" } else { line }
            )?;
        }
        verbatim(command, out)?;
    }
    writeln!(
        out,
        ".SH \"SEE ALSO\"\n.BR rdma (8),\n.BR rdma\\-resource (8),\n.BR rxe (7)"
    )
}

/// A command's examples, with their line breaks.
fn verbatim(command: &Command, out: &mut Vec<u8>) -> io::Result<()> {
    let Some(examples) = command.get_after_help() else {
        return Ok(());
    };
    let mut roff = clap_mangen::roff::Roff::new();
    roff.control("PP", []).control("nf", []);
    roff.text([clap_mangen::roff::roman(examples.to_string())]);
    roff.control("fi", []).to_writer(out)
}
