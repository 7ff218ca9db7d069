// SPDX-License-Identifier: GPL-2.0

//! Findings, and how they are assembled from chains of observations.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use super::Cause;
use crate::model::{Owner, Process, ProcessState};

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
    /// Tells apart objects with one number: the device's place in the scene, and a GSI QP's port.
    #[serde(skip)]
    pub(super) scope: (usize, u32),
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

type Key = (Cause, (usize, u32), SubjectKind, u32);

impl Observation {
    /// Says of `subject` that it `predicate`.
    pub(super) fn new(cause: Cause, subject: Subject, predicate: impl fmt::Display) -> Self {
        Self {
            cause,
            summary: format!("{subject} {predicate}"),
            subject,
            evidence: Vec::new(),
            remedy: None,
        }
    }

    pub(super) fn fact(self, fact: impl Into<String>) -> Self {
        self.facts([fact.into()])
    }

    pub(super) fn facts(mut self, facts: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(facts);
        self
    }

    pub(super) fn remedy(mut self, remedy: impl Into<String>) -> Self {
        self.remedy = Some(remedy.into());
        self
    }

    /// Makes this the consequence of `causes`, or a root if there are none.
    pub(super) fn because(self, causes: Option<Chain>) -> Chain {
        match causes {
            Some(mut chain) => {
                chain.0.consequences.push(self);
                chain
            }
            None => self.root(),
        }
    }

    pub(super) fn root(self) -> Chain {
        Chain(Finding {
            root: self,
            consequences: Vec::new(),
        })
    }

    fn key(&self) -> Key {
        let subject = &self.subject;
        (self.cause, subject.scope, subject.kind, subject.id)
    }

    /// A stopped owner explains much and proves nothing, so it is only ever evidence.
    fn mention_stopped_owner(self) -> Self {
        match &self.subject.process {
            Some(process) if process.state == ProcessState::Stopped => {
                let pid = process.pid;
                self.fact(format!(
                    "its owner is stopped, by a signal or a debugger (kill -CONT {pid} resumes it)"
                ))
            }
            _ => self,
        }
    }
}

/// Observations from a root cause to one symptom, each caused by the one before.
pub(super) struct Chain(Finding);

/// Makes one finding of the chains that share a root, and says each thing once.
pub(super) fn merge(chains: Vec<Chain>) -> Vec<Finding> {
    let mut findings = BTreeMap::new();
    let mut said = BTreeSet::new();
    for Chain(Finding { root, consequences }) in chains {
        let key = root.key();
        let finding = findings.entry(key).or_insert_with(|| Finding {
            root: root.mention_stopped_owner(),
            consequences: Vec::new(),
        });
        for mut consequence in consequences {
            if said.insert((key, consequence.key())) {
                consequence.remedy = None;
                finding.consequences.push(consequence);
            }
        }
    }
    findings.into_values().collect()
}
