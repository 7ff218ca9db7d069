// SPDX-License-Identifier: GPL-2.0

//! `rdmascope raw` on lines that were pasted from a log.

use std::io::Write;

use serde::Serialize;

use super::print::{Output, Style};
use crate::drivers::mlx5::logged;
use crate::model::CompletionStatus;
use crate::rules::base::failed_work;
use crate::Result;

#[derive(Serialize)]
pub struct Decoded {
    /// Its number in the file, from 1.
    line: usize,
    text: String,
    meaning: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<CompletionStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    qpn: Option<u32>,
}

fn meaning(status: CompletionStatus) -> &'static str {
    use CompletionStatus::*;

    match status {
        LocLenErr => "a message was longer than its receive, or than the port allows",
        LocQpOpErr => "the work request does not suit its QP",
        LocProtErr => "a buffer is not inside an MR of the QP's PD that has its lkey",
        WrFlushErr => "the QP was in error already: look for an earlier completion",
        LocAccessErr => "the peer's write with immediate data was not allowed here",
        RemInvReqErr => "the peer's receive was too short, or its QP does not allow the operation",
        RemAccessErr => "the peer has no MR with that rkey, range and access",
        RemOpErr => "the peer could not use its own receive",
        RetryExcErr => "the peer did not answer: it has gone, is not in RTR, or is not reached",
        RnrRetryExcErr => "the peer had no receive posted",
        _ => "only the card's maker can tell more, from the vendor syndrome",
    }
}

fn meaning_of_refusal(status: u8) -> &'static str {
    match status {
        0x01 | 0x04 => "the card is in a bad state: look for earlier lines about its health",
        0x02 => "this firmware does not have that command",
        0x03 => {
            "an argument was refused; which one, only the card's maker can tell from the syndrome"
        }
        0x05 | 0x0a => "an object that the command names does not exist",
        0x06 => "the object is still in use",
        0x08 | 0x0f => "the card has no more objects of that kind, or no memory for them",
        0x09 | 0x10 => "the object is not in a state that takes the command",
        _ => "only the card's maker can tell more, from the syndrome",
    }
}

fn decode_line((at, line): (usize, &str)) -> Option<Decoded> {
    let (text, status, qpn) = if let Some(it) = logged::completion(line) {
        let work = it.failure()?;
        (
            format!("QP {}: {}", it.qpn(), failed_work(&work, it.index())),
            work.status,
            Some(it.qpn()),
        )
    } else if let Some((status, vendor)) = logged::printed_status(line) {
        let number = u32::from(status);
        (format!("a request completed with {status} (status {number}) and vendor syndrome {vendor:#x}"), status, None)
    } else {
        let (name, status, syndrome) = logged::refused_command(line)?;
        return Some(Decoded {
            line: at + 1,
            text: format!(
                "the firmware refused {name} with status {status:#x} and syndrome {syndrome:#x}"
            ),
            meaning: meaning_of_refusal(status),
            status: None,
            qpn: None,
        });
    };
    Some(Decoded {
        line: at + 1,
        text,
        meaning: meaning(status),
        status: Some(status),
        qpn,
    })
}

pub fn decode(text: &str) -> Vec<Decoded> {
    text.lines().enumerate().filter_map(decode_line).collect()
}

pub fn print(all: &[Decoded], out: &mut Output) -> Result<()> {
    if out.json {
        return out.print_json(&all);
    }
    for it in all {
        let text = out.paint(Style::Heading, &it.text);
        writeln!(out, "line {}: {text}\n  {}", it.line, it.meaning)?;
    }
    Ok(())
}
