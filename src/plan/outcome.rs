//! What came of planning a parent.

use std::fmt;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::kinds::Kind;
use crate::object::Name;

#[derive(Debug, Default)]
pub struct Outcome {
    pub state: State,
    /// Why the parent is not Ready, the gravest first.
    pub problems: Vec<Problem>,
    /// The writes made to children and by patches, in order.
    pub changes: Vec<Change>,
    pub events: Vec<Event>,
    /// The wanted children and patches, if the mode keeps them.
    pub rendered: Vec<Rendered>,
    /// The parent's status as it should be, without the record, if the mode keeps manifests.
    pub status: Value,
    /// Whether something failed that no watch will report the end of.
    pub retry: bool,
    /// When a timeout or a pause ends.
    pub again_in: Option<Duration>,
    pub turn: Turn,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum State {
    Ready,
    #[default]
    Progressing,
    Stalled,
    /// The parent is not, or is no longer, this rule's to keep.
    Released,
    /// The parent changed on the way, and must be planned again.
    Superseded,
}

/// Where a parent stands in a rollout.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Turn {
    /// It has the rule's revision, or needs no turn.
    #[default]
    Done,
    /// It has an older revision.
    Waiting,
    /// It was admitted at this time, and has not been Ready since.
    Moving(Timestamp),
}

/// The reasons of the engine's conditions, the gravest first. Their names are public.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Reason {
    RecordUnreadable,
    FinalizeFailed,
    RolloutHalted,
    RenderFailed,
    Invalid,
    Conflict,
    Forbidden,
    KindMissing,
    ChildFailed,
    JobEndUnseen,
    EndlessChain,
    Paused,
    RequestFailed,
    Contested,
    Finalizing,
    Progressing,
    Waiting,
}

impl Reason {
    pub fn is_stalled(self) -> bool {
        self < Reason::Paused
    }

    pub(super) fn is_failure(self) -> bool {
        self.is_stalled() || self == Reason::RequestFailed
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Problem {
    pub reason: Reason,
    /// Safe to show: it holds no Secret's value.
    pub message: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub verdict: Verdict,
    pub id: String,
    pub kind: Kind,
    pub name: Name,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Verdict {
    Created,
    Updated,
    /// Put back as it was, after someone changed or deleted it.
    Repaired,
    Adopted,
    Recreated,
    Pruned,
    /// A patch's fields were set. Its id is `patches.ID`.
    Patched,
    Withdrawn,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    pub warning: bool,
    pub reason: String,
    pub message: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Rendered {
    pub id: String,
    /// As it is applied, but for preconditions.
    pub manifest: Value,
}
