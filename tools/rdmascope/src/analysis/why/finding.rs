// SPDX-License-Identifier: GPL-2.0

//! Findings, and how they are assembled from chains of observations.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde::{Serialize, Serializer};

use super::evidence::Evidence;
use super::subject::SubjectKey;
use super::{causes, Cause, Subject};
use crate::model::{Certainty, Incident, ProcessState, Statement};

/// A root cause and what follows from it.
#[derive(Serialize)]
pub struct Finding<'a> {
    /// The thing to put right.
    #[serde(flatten)]
    pub root: Observation<'a>,
    /// What it has led to. Each comes after its own cause.
    pub consequences: Vec<Observation<'a>>,
}

impl<'a> Finding<'a> {
    /// The root, then the consequences.
    pub fn observations(&self) -> impl Iterator<Item = &Observation<'a>> {
        [&self.root].into_iter().chain(&self.consequences)
    }

    /// It in words alone.
    pub fn incident(&self) -> Incident {
        Incident {
            root: self.root.statement(),
            consequences: Vec::from_iter(self.consequences.iter().map(Observation::statement)),
        }
    }
}

/// One thing that is wrong with one object. Its text quotes names that others chose.
pub struct Observation<'a> {
    /// What is wrong.
    pub cause: &'static Cause,
    /// With what.
    pub subject: Subject<'a>,
    /// How sure that is.
    pub certainty: Certainty,
    /// The facts that show it.
    pub evidence: Vec<Evidence<'a>>,
    /// What to try. A consequence has none: its root's remedy comes first.
    pub remedy: Option<Cow<'static, str>>,
    predicate: Cow<'static, str>,
    /// Whether that is a whole sentence, and does not follow the subject.
    stands_alone: bool,
}

impl Serialize for Observation<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Keys<'a> {
            #[serde(flatten)]
            cause: &'a Cause,
            subject: Subject<'a>,
            summary: String,
            evidence: &'a [Evidence<'a>],
            remedy: Option<&'a str>,
            certainty: Certainty,
        }

        let keys = Keys {
            cause: self.cause,
            subject: self.subject,
            summary: self.summary(),
            evidence: &self.evidence,
            remedy: self.remedy.as_deref(),
            certainty: self.certainty,
        };
        keys.serialize(serializer)
    }
}

type Key = (&'static str, SubjectKey);

impl<'a> Observation<'a> {
    /// Says of `subject`, for certain, that it `predicate`.
    pub(super) fn new(
        cause: &'static Cause,
        subject: impl Into<Subject<'a>>,
        predicate: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self {
            cause,
            subject: subject.into(),
            certainty: Certainty::Certain,
            evidence: Vec::new(),
            remedy: None,
            predicate: predicate.into(),
            stands_alone: false,
        }
    }

    /// Says of `subject`, for certain, a `sentence` that need not begin with it.
    pub(super) fn stating(cause: &'static Cause, subject: Subject<'a>, sentence: String) -> Self {
        Self {
            stands_alone: true,
            ..Self::new(cause, subject, sentence)
        }
    }

    /// The cause and the subject as a sentence.
    pub fn summary(&self) -> String {
        match self.stands_alone {
            true => self.predicate.to_string(),
            false => format!("{} {}", self.subject, self.predicate),
        }
    }

    fn statement(&self) -> Statement {
        Statement {
            cause: self.cause.id.into(),
            kind: self.cause.family.into(),
            subject: self.subject.named(),
            summary: self.summary(),
            evidence: self.evidence.iter().map(ToString::to_string).collect(),
            remedy: self.remedy.as_deref().map(String::from),
            certainty: self.certainty,
            time_ns: None,
        }
    }

    /// Adds a piece of evidence, if its facts are known.
    pub(super) fn with(mut self, evidence: impl Into<Option<Evidence<'a>>>) -> Self {
        if let Some(evidence) = evidence.into() {
            // There can be a hundred thousand observations, each with two or three.
            self.evidence.reserve_exact(1);
            self.evidence.push(evidence);
        }
        self
    }

    pub(super) fn remedy(mut self, remedy: impl Into<Cow<'static, str>>) -> Self {
        self.remedy = Some(remedy.into());
        self
    }

    pub(super) fn only_likely_if(mut self, doubt: bool) -> Self {
        if doubt {
            self.certainty = Certainty::Likely;
        }
        self
    }

    /// Makes this the consequence of `causes`, or a root if there are none.
    pub(super) fn because(self, causes: Option<Chain<'a>>) -> Chain<'a> {
        match causes {
            Some(mut chain) => {
                chain.0.consequences.push(self);
                chain
            }
            None => self.root(),
        }
    }

    pub(super) fn root(self) -> Chain<'a> {
        Chain(Finding {
            root: self,
            consequences: Vec::new(),
        })
    }

    fn key(&self) -> Key {
        (self.cause.id, self.subject.key())
    }

    /// A stopped owner explains much, even where nothing proves that it is the cause.
    fn mention_stopped_owner(self) -> Self {
        let stopped = self
            .subject
            .process()
            .filter(|it| it.state == ProcessState::Stopped)
            .filter(|_| self.cause.family != causes::polling::OWNER_STOPPED.family);
        self.with(stopped.map(|process| Evidence::OwnerStopped { pid: process.pid }))
    }
}

/// Observations from a root cause to one symptom, each caused by the one before.
pub(super) struct Chain<'a>(Finding<'a>);

impl Chain<'_> {
    /// Puts all of it in doubt.
    pub fn only_likely(mut self) -> Self {
        let Finding { root, consequences } = &mut self.0;
        for seen in consequences.iter_mut().chain([root]) {
            seen.certainty = Certainty::Likely;
        }
        self
    }
}

/// Makes one finding of the chains that share a root, and says each thing once.
#[derive(Default)]
pub(super) struct Merger<'a> {
    findings: Vec<Finding<'a>>,
    by_root: HashMap<Key, usize>,
    said: HashSet<(usize, Key)>,
}

impl<'a> Merger<'a> {
    pub fn extend(&mut self, chain: Option<Chain<'a>>) {
        let Some(Chain(Finding { root, consequences })) = chain else {
            return;
        };
        let certainty = root.certainty;
        let position = *self.by_root.entry(root.key()).or_insert_with(|| {
            self.findings.push(root.mention_stopped_owner().root().0);
            self.findings.len() - 1
        });
        let finding = &mut self.findings[position];
        finding.root.certainty = finding.root.certainty.max(certainty);
        if finding.consequences.is_empty() {
            finding.consequences.reserve_exact(consequences.len());
        }
        for mut consequence in consequences {
            if self.said.insert((position, consequence.key())) {
                consequence.remedy = None;
                finding.consequences.push(consequence);
            }
        }
    }

    /// The findings and the warnings, each in the order of their causes and then of their subjects.
    pub fn finish(self) -> (Vec<Finding<'a>>, Vec<Finding<'a>>) {
        drop((self.by_root, self.said));
        let rank = |root: &Observation| causes::all().position(|cause| cause.id == root.cause.id);
        let mut findings = self.findings;
        findings.sort_by_cached_key(|Finding { root, .. }| (rank(root), root.subject.key()));
        let count = findings.partition_point(|it| rank(&it.root) < Some(causes::FINDINGS.len()));
        let mut warnings = findings.split_off(count);

        // What has stopped is slow too, and saying so would only bury the finding.
        if !warnings.is_empty() {
            let seen = findings.iter().flat_map(Finding::observations);
            let named: HashSet<_> = seen.map(|seen| seen.subject.key()).collect();
            warnings.retain(|warning| !named.contains(&warning.root.subject.key()));
        }
        (findings, warnings)
    }
}
