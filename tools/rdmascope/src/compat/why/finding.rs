// SPDX-License-Identifier: GPL-2.0

//! Findings.

use std::fmt;

use serde::Serialize;

use super::Cause;
use crate::model::{Owner, Process};

/// A root cause and what follows from it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// The thing to put right.
    #[serde(flatten)]
    pub root: Observation,
    /// What it has led to. Each comes after its own cause.
    pub consequences: Vec<Observation>,
}

/// One thing that is wrong with one object. Its text quotes names that others chose.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Observation {
    /// What is wrong.
    #[serde(flatten)]
    pub cause: Cause,
    /// With what.
    pub subject: Subject,
    /// The two as a sentence.
    pub summary: String,
    /// The facts that show it.
    pub evidence: Vec<String>,
    /// What to try. A consequence has none: its root's remedy comes first.
    pub remedy: Option<String>,
}

/// The object of an [`Observation`].
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Subject {
    /// The name of its host.
    pub host: String,
    /// The name of its device.
    pub device: String,
    /// What it is.
    pub kind: SubjectKind,
    /// Its number.
    pub id: u32,
    /// Who holds it. Nobody holds a port.
    pub owner: Option<Owner>,
    /// The owner, if it is a process that `/proc` described.
    pub process: Option<Process>,
    /// The owner, in words.
    #[serde(skip)]
    pub owner_text: Option<String>,
    /// How a sentence names its device.
    #[serde(skip)]
    pub(super) place: String,
}

/// What a [`Subject`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SubjectKind {
    /// A port.
    Port,
    /// A queue pair.
    Qp,
    /// A completion queue.
    Cq,
    /// A shared receive queue.
    Srq,
    /// An rdma_cm id.
    Cm,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = match self.kind {
            SubjectKind::Port => "port",
            SubjectKind::Qp => "QP",
            SubjectKind::Cq => "CQ",
            SubjectKind::Srq => "SRQ",
            SubjectKind::Cm => "CM id",
        };
        write!(f, "{noun} {} on {}", self.id, self.place)
    }
}
