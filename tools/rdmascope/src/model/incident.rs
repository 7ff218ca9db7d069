// SPDX-License-Identifier: GPL-2.0

//! A finding as it is printed and stored: in words, which outlive its objects.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

use super::{Owner, Process};

/// How well the facts support what is said.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Certainty {
    /// It is inferred, and something else could look the same.
    Likely,
    /// Facts about the object prove it.
    Certain,
}

/// A root cause and what followed from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    #[serde(flatten)]
    pub root: Statement,
    pub consequences: Vec<Statement>,
}

impl Incident {
    /// The root, then the consequences.
    pub fn statements(&self) -> impl Iterator<Item = &Statement> {
        [&self.root].into_iter().chain(&self.consequences)
    }
}

/// One thing that was wrong with one object. Its text quotes names that others chose.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    pub cause: String,
    /// The identifier of the cause's family.
    pub kind: String,
    pub subject: Named,
    /// The cause and the subject as a sentence.
    pub summary: String,
    pub evidence: Vec<String>,
    pub remedy: Option<String>,
    pub certainty: Certainty,
    /// When it happened or was first seen, in nanoseconds since 1970, unless it is of the present.
    pub time_ns: Option<u64>,
    /// Whether its subject is a QP that the driver failed because the link went down.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub with_link: bool,
    /// If its subject is a QP that failed over a request that was refused: when that was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused_ns: Option<NonZeroU64>,
    /// Whether it was the QP at the other end that refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refused_by_peer: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Named {
    pub host: String,
    /// The name of its device, which is empty if it never had one.
    pub device: String,
    /// What it is, as `qp` or `port`.
    pub kind: String,
    pub id: u32,
    pub owner: Option<Owner>,
    /// The owner, if it was a process.
    pub process: Option<Process>,
    /// A cgroup's path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// How a sentence names it.
    pub text: String,
}

impl Named {
    pub fn owner_text(&self) -> Option<String> {
        let mut text = self.owner.as_ref()?.describe(self.process.as_ref());
        let job = self.process.as_ref().and_then(Process::job);
        text.extend(job.map(|job| format!(" in {}", crate::text::safe(&job))));
        Some(text)
    }
}
