// SPDX-License-Identifier: GPL-2.0

//! What a rule says of one subject, and the edge from that to its cause.

use std::fmt::{self, Display, Formatter};
use std::num::NonZeroU64;
use std::rc::Rc;

use super::cause::{Cause, Class};
use crate::model::Certainty;
use crate::world::subject::{OwnerKey, Subject};

/// Words that are put together only when they are printed or stored.
pub type Sentence<'a> = Rc<dyn Display + 'a>;

struct Lazy<F>(F);

impl<F: Fn(&mut Formatter) -> fmt::Result> Display for Lazy<F> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.0(f)
    }
}

pub fn sentence<'a>(write: impl Fn(&mut Formatter) -> fmt::Result + 'a) -> Sentence<'a> {
    Rc::new(Lazy(write))
}

/// Makes a [`Sentence`] of the arguments of `format!`.
macro_rules! say {
    ($($format:tt)+) => {
        $crate::rules::base::sentence(move |f| write!(f, $($format)+))
    };
}
pub(crate) use say;

/// What leads from an observation towards its root.
#[derive(Clone)]
pub enum Edge<'a> {
    /// It follows from this one.
    Because(Observation<'a>),
    /// It lasts until this owner acts, so it follows from whatever blocks that owner.
    WaitsOn(OwnerKey),
}

/// One thing that is wrong with one subject. Its text quotes names that others chose.
#[derive(Clone)]
pub struct Observation<'a> {
    pub cause: &'static Cause,
    pub subject: Subject<'a>,
    pub certainty: Certainty,
    pub evidence: Vec<Sentence<'a>>,
    /// A consequence has none: its root's remedy comes first.
    pub remedy: Option<Sentence<'a>>,
    /// When it happened or was first seen, if a history tells.
    pub time_ns: Option<u64>,
    /// Whether, as a root, it is only a warning.
    pub is_warning: bool,
    /// Whether the subject's owner cannot go on while it lasts.
    pub blocks_owner: bool,
    /// Whether the subject is a QP that its driver failed because the link went down.
    pub with_link: bool,
    /// If the subject is a QP that failed over a request that was refused: when that was.
    pub refused_ns: Option<NonZeroU64>,
    /// Whether it was the QP at the other end that refused.
    pub refused_by_peer: bool,
    pub edge: Option<Box<Edge<'a>>>,
    predicate: Sentence<'a>,
    /// Whether the predicate is a whole sentence, and does not follow the subject.
    stands_alone: bool,
}

impl<'a> Observation<'a> {
    /// Says of `subject`, for certain, that it `predicate`.
    pub fn new(
        cause: &'static Cause,
        subject: impl Into<Subject<'a>>,
        predicate: impl Display + 'a,
    ) -> Self {
        Self {
            cause,
            subject: subject.into(),
            certainty: Certainty::Certain,
            evidence: Vec::new(),
            remedy: None,
            time_ns: None,
            is_warning: cause.class == Class::Warning,
            blocks_owner: false,
            with_link: false,
            refused_ns: None,
            refused_by_peer: false,
            edge: None,
            predicate: Rc::new(predicate),
            stands_alone: false,
        }
    }

    /// Says of `subject`, for certain, a `sentence` that need not begin with it.
    pub fn stating(
        cause: &'static Cause,
        subject: impl Into<Subject<'a>>,
        sentence: impl Display + 'a,
    ) -> Self {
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

    /// Adds a piece of evidence, if its facts are known.
    pub fn with(mut self, evidence: impl Into<Option<Sentence<'a>>>) -> Self {
        if let Some(evidence) = evidence.into() {
            // There can be a hundred thousand observations, each with two or three.
            self.evidence.reserve_exact(1);
            self.evidence.push(evidence);
        }
        self
    }

    pub fn with_if(self, holds: bool, evidence: Sentence<'a>) -> Self {
        self.with(holds.then_some(evidence))
    }

    pub fn remedy(mut self, remedy: impl Display + 'a) -> Self {
        self.remedy = Some(Rc::new(remedy));
        self
    }

    pub fn at(mut self, time_ns: u64) -> Self {
        self.time_ns = Some(time_ns);
        self
    }

    pub fn warning(mut self, is_warning: bool) -> Self {
        self.is_warning = is_warning;
        self
    }

    pub fn only_likely_if(mut self, doubt: bool) -> Self {
        if doubt {
            self.certainty = Certainty::Likely;
        }
        self
    }

    /// Puts it in doubt, and every cause that it has been given.
    pub fn all_only_likely(mut self) -> Self {
        self.edge = self.edge.take().map(|edge| match *edge {
            Edge::Because(cause) => Box::new(Edge::Because(cause.all_only_likely())),
            Edge::WaitsOn(_) => edge,
        });
        self.only_likely_if(true)
    }

    pub fn because(mut self, cause: impl Into<Option<Self>>) -> Self {
        if let Some(cause) = cause.into() {
            self.edge = Some(Box::new(Edge::Because(cause)));
        }
        self
    }

    /// Says that it lasts until the owner of `subject` acts, unless it has a cause.
    pub fn waits_on(mut self, subject: impl Into<Subject<'a>>) -> Self {
        let edge = || Some(Box::new(Edge::WaitsOn(subject.into().owner_key()?)));
        self.edge = self.edge.or_else(edge);
        self
    }
}
