// SPDX-License-Identifier: GPL-2.0

//! What the causes mean: one for `why --explain`, and all for the manual.

use std::io::{self, Write};

use serde_json::json;
use textwrap::{Options, WordSplitter};

use crate::cli::print::{Output, Style};
use crate::rules::{causes_of, Cause, Class};
use crate::Result;

const WIDTH: usize = 100;

const PREAMBLE: &str = "\
.. SPDX-License-Identifier: GPL-2.0
.. Made by \"rdmascope generate causes\" from tools/rdmascope/src/rules/.

======
Causes
======

These are what ``rdmascope why`` finds (:doc:`why`), and ``rdmascope why --explain CAUSE`` prints
one. The identifiers of causes and of their kinds are stable. ``stall NAME`` stages the scenario
named in brackets.
";

fn indented(text: &str) -> String {
    let options = Options::new(WIDTH).word_splitter(WordSplitter::NoHyphenation);
    textwrap::fill(text, options.initial_indent("  ").subsequent_indent("  "))
}

pub fn print(cause: &Cause, out: &mut Output) -> Result<()> {
    let Cause {
        id,
        family,
        explanation,
        scenarios,
        ..
    } = cause;
    if out.json {
        let keys = json!({"cause": id, "kind": family, "explanation": explanation, "scenarios": scenarios});
        return out.print_json(&keys);
    }
    writeln!(
        out,
        "{} (of the kind {family})",
        out.paint(Style::Heading, id)
    )?;
    writeln!(out, "{}", indented(explanation))?;
    for scenario in *scenarios {
        writeln!(out, "  To see it: stall {scenario} -- rdmascope why")?;
    }
    Ok(())
}

/// `Documentation/causes.rst`.
pub fn manual_page(out: &mut impl Write) -> io::Result<()> {
    write!(out, "{PREAMBLE}")?;
    list(out, "Findings", Class::Finding)?;
    list(out, "Warnings", Class::Warning)?;
    list(out, "What only a recorder finds", Class::Recorded)
}

fn list(out: &mut impl Write, title: &str, class: Class) -> io::Result<()> {
    let causes = Vec::from_iter(causes_of(class));
    writeln!(out, "\n{title}\n{}", "=".repeat(title.len()))?;
    for family in causes.chunk_by(|a, b| a.family == b.family) {
        let heading = format!("Kind ``{}``", family[0].family);
        writeln!(out, "\n{heading}\n{}", "-".repeat(heading.len()))?;
        for cause in family {
            let mut text = cause.explanation.replace('`', "``");
            if !cause.scenarios.is_empty() {
                text += &format!(" [{}]", cause.scenarios.join(", "));
            }
            writeln!(out, "\n``{cause}``\n{}", indented(&text))?;
        }
    }
    Ok(())
}
