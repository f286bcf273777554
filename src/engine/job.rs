//! What the queue's jobs are about, how urgent they are, and how they end.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::object::{Name, Object};

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub rule: Arc<str>,
    pub subject: Subject,
}

/// What a job is about.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    /// The rule as a whole. Its job finds the parents that left the selector unseen. It sorts before any parent.
    Rule,
    Parent(Name),
}

impl From<Name> for Subject {
    fn from(parent: Name) -> Subject {
        Subject::Parent(parent)
    }
}

/// Shows the parent's name, if there is one.
impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Subject::Rule => Ok(()),
            Subject::Parent(name) => name.fmt(f),
        }
    }
}

/// Why a job is enqueued.
#[derive(Debug, Clone, PartialEq)]
pub enum Cause {
    /// The write that made this `resourceVersion`. If that was the running job's own, it needs no other.
    Write(u64),
    /// Such a write to a child that was there before, with the child as it then was.
    Update(Arc<Object>),
    /// Anything else, which always needs a job.
    Other,
}

impl Cause {
    /// The write that left an object as it is. A version that is not a number tells no writes apart.
    pub fn write_of(object: &Object) -> Cause {
        if object.version == 0 { Cause::Other } else { Cause::Write(object.version) }
    }

    pub fn is_among(&self, written: &[u64]) -> bool {
        match self {
            Cause::Write(version) => written.contains(version),
            Cause::Update(child) => written.contains(&child.version),
            Cause::Other => false,
        }
    }
}

/// How urgent a job is, the most urgent first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    Edit,
    Event,
    Backlog,
    /// The retries of parents whose requests keep hanging.
    Hung,
}

/// What the end of a job means for the next.
#[derive(Default)]
pub struct Done {
    /// Whether to requeue it with backoff.
    pub failed: bool,
    pub requeue_after: Option<Duration>,
    /// When an answer about the time next changes.
    pub wake: Option<Timestamp>,
    /// The versions that its own writes made, which are no news to it.
    pub written: Vec<u64>,
}

impl Done {
    pub fn failure() -> Done {
        Done { failed: true, ..Done::default() }
    }
}
