//! Why a parent is not Ready, as data. `wording` turns it into text.

use std::time::Duration;

use super::Reason;
use super::mask::Unmasked;
use crate::kinds::Kind;
use crate::object::{Failure, FailureKind, Name};
use crate::template::RenderError;

/// A step, by its index in the rule.
pub(super) type StepIndex = usize;

#[derive(Debug, Clone)]
pub(super) struct Finding {
    pub subject: Subject,
    pub reason: Reason,
    pub detail: Detail,
}

/// What a problem is about.
#[derive(Debug, Clone)]
pub(super) enum Subject {
    /// The parent's state as a whole.
    Whole,
    /// A request about the parent itself.
    Parent,
    /// A step, and which of its objects if that is known.
    Step(StepIndex, Option<Name>),
    /// One of the objects of a step that is a chart.
    OfChart(StepIndex, Kind, Name),
    /// The write of the status.
    Status,
    /// A part of the rule's `status`, by index.
    StatusField(usize),
    /// One of the rule's `conditions`, by index.
    Condition(usize),
    /// The rule's `expire`.
    Expire,
    /// An object that is no longer wanted.
    Pruning(Kind, Name),
    /// A child of a parent that is deleted in order.
    Deleting(Kind, Name),
    /// An object whose patch is no longer wanted.
    Withdrawing(Kind, Name),
}

impl Subject {
    pub fn step(&self) -> Option<StepIndex> {
        if let Subject::Step(step, _) | Subject::OfChart(step, ..) = self { Some(*step) } else { None }
    }
}

#[derive(Debug, Clone)]
pub(super) enum Detail {
    /// It is a hook that has yet to end; with why it failed, if it has.
    Hook(Option<Unmasked<String>>),
    /// The hook with this kind and name, of the revision before, may still be at work.
    EarlierHook(String, Name),
    /// It is a Job or Pod of a hook that has run before, and no policy lets it be replaced.
    HookInTheWay,
    /// The Helm release with its name is of this other chart.
    OtherChart(String),
    /// Helm is changing the release with its name.
    HelmAtWork,
    Render(Unmasked<RenderError>),
    Request(Unmasked<Failure>),
    /// Its apply was refused for an immutable field, and it may not be deleted and made again.
    NotReplaced(Unmasked<Failure>, Obstacle),
    /// It was deleted to be made again, and a quota may still count the old object.
    QuotaLags,
    /// The server keeps these fields, which the rule has dropped.
    Kept(Unmasked<String>),
    /// It is a `once` Job that is gone, and nobody saw how it ended. With the token that lets it run again.
    EndUnseen(String),
    NamespaceTerminating,
    /// It was pruned and is still there, with these finalizers.
    StillTerminating(Vec<String>),
    /// It is a patch whose target is missing, or is being deleted.
    NoTarget,
    /// Another engine, with this name if it has given one, keeps overwriting the report.
    RivalEngine(Option<String>),
    /// It would be written again only because of the last write.
    Feedback,
    /// The parent was made by a chain of these rules that does not end.
    EndlessChain(Vec<String>),
    Unready(Unmasked<String>, Judge),
    Failed(Unmasked<String>, Judge),
    /// It reads something that is not there.
    Missing(Awaited),
    /// It needs the value with this name, which is none.
    Late(String),
    /// It comes `after` a child that is not ready.
    Dependency(StepIndex),
    /// These keys of it are due to rotate, and this step has not been ready since they last did.
    RotationWaits(Vec<String>, StepIndex),
    /// The object that has its name is being deleted.
    Terminating,
    /// It is gone, and is not made again for a parent that is being deleted.
    GoneWithParent,
    /// It differs from the rule while the parent is paused.
    Paused,
    /// Children must be deleted while the parent is paused.
    DeletionPaused,
    /// Nothing tells whether the parent was deleted with `--cascade=orphan`.
    PropagationUnknown,
    RenderedTwice,
    /// Two items of a patch's `for` set one field of one object differently.
    ItemsDisagree,
    /// Its name is taken.
    Taken(Holder),
    /// It is the `finalize` Job of an earlier parent with the same name.
    RanForEarlierParent,
    /// Its repairs are slowed for this long.
    Contested(Rival, Duration),
    /// It would be replaced, but the rule's file may be half written for this long.
    FileUnsettled(Duration),
    Finalizing,
    /// The parent is not Ready this long after a rollout admitted it.
    RolloutHalted(Duration),
    /// The record has this version, which is from a later release.
    LaterRecord(u64),
}

/// Why a child with `update: recreate` is not replaced.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Obstacle {
    Retained,
    /// The rule's rendering of it is as before, or it is not known what that was.
    Unchanged,
    /// It is a StatefulSet that someone else has scaled, and its successor would scale down.
    Scaled,
    RivalEngine,
}

/// What finds a child unready.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Judge {
    BuiltIn,
    /// The child's own expressions, or the rule's `health`.
    Rule,
}

/// What a reader waits for: a step, or one object of a lookup.
#[derive(Debug, Clone)]
pub(super) struct Awaited {
    pub step: StepIndex,
    pub object: Option<Name>,
    /// The name of the value that the step itself waits for.
    pub value: Option<String>,
}

impl Awaited {
    pub fn step(step: StepIndex) -> Awaited {
        Awaited { step, object: None, value: None }
    }
}

/// Whose an object is, if it is not this parent's.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Holder {
    Nobody,
    Controller { kind: String, name: String },
    Parent { kind: String, name: Name, rule: String },
}

/// What keeps undoing a repair.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Rival {
    /// With its field manager, if that is known.
    Editor(Option<String>),
    Deleter,
}

impl Detail {
    pub fn reason(&self) -> Reason {
        match self {
            Detail::Render(_) => Reason::RenderFailed,
            Detail::Request(failure) | Detail::NotReplaced(failure, _) => match failure.kind() {
                FailureKind::Invalid => Reason::Invalid,
                FailureKind::Forbidden | FailureKind::NamespaceTerminating => Reason::Forbidden,
                FailureKind::KindMissing => Reason::KindMissing,
                FailureKind::FieldConflict => Reason::Conflict,
                _ => Reason::RequestFailed,
            },
            Detail::Kept(_) => Reason::Invalid,
            Detail::EndUnseen(_) => Reason::JobEndUnseen,
            Detail::EndlessChain(_) => Reason::EndlessChain,
            Detail::Unready(..) | Detail::StillTerminating(_) => Reason::Progressing,
            Detail::Failed(..) | Detail::Hook(Some(_)) => Reason::ChildFailed,
            Detail::Hook(None) | Detail::EarlierHook(..) => Reason::Progressing,
            Detail::HelmAtWork => Reason::Waiting,
            Detail::HookInTheWay | Detail::OtherChart(_) => Reason::Conflict,
            Detail::Missing(_)
            | Detail::Late(_)
            | Detail::NoTarget
            | Detail::Dependency(_)
            | Detail::RotationWaits(..)
            | Detail::Terminating
            | Detail::GoneWithParent
            | Detail::QuotaLags
            | Detail::NamespaceTerminating
            | Detail::FileUnsettled(_) => Reason::Waiting,
            Detail::Paused | Detail::DeletionPaused => Reason::Paused,
            Detail::RenderedTwice | Detail::ItemsDisagree | Detail::Taken(_) | Detail::RanForEarlierParent => {
                Reason::Conflict
            }
            Detail::Contested(..) | Detail::RivalEngine(_) | Detail::Feedback => Reason::Contested,
            Detail::PropagationUnknown => Reason::FinalizeFailed,
            Detail::Finalizing => Reason::Finalizing,
            Detail::RolloutHalted(_) => Reason::RolloutHalted,
            Detail::LaterRecord(_) => Reason::RecordUnreadable,
        }
    }

    pub fn is_failure(&self, kind: FailureKind) -> bool {
        matches!(self, Detail::Request(failure) | Detail::NotReplaced(failure, _) if failure.kind() == kind)
    }

    /// When to reconcile the parent again for this, short of an event.
    pub fn requeue(&self) -> Requeue {
        match self {
            // Admission may relent, though the content stays the same.
            Detail::Request(failure) if failure.is_denial() => Requeue::WithBackoff,
            // What was refused for its content is refused until the content changes.
            _ if self.is_failure(FailureKind::Invalid) => Requeue::After(Duration::from_secs(600)),
            Detail::Contested(_, delay) | Detail::FileUnsettled(delay) => Requeue::After(*delay),
            Detail::Request(_) | Detail::NotReplaced(..) | Detail::QuotaLags | Detail::HelmAtWork => {
                Requeue::WithBackoff
            }
            // No watch covers someone else's object.
            _ if self.reason() == Reason::Conflict => Requeue::WithBackoff,
            _ => Requeue::Never,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Requeue {
    Never,
    WithBackoff,
    After(Duration),
}

/// The parent is no longer as it was read, so its reconcile ends.
#[derive(Debug)]
pub(super) struct Superseded;

/// Why some work stopped.
#[derive(Debug)]
pub(super) enum Stop {
    Problem(Detail),
    Superseded,
}

impl Stop {
    pub fn is_failure(&self, kind: FailureKind) -> bool {
        matches!(self, Stop::Problem(detail) if detail.is_failure(kind))
    }
}

impl From<Detail> for Stop {
    fn from(detail: Detail) -> Stop {
        Stop::Problem(detail)
    }
}

impl From<RenderError> for Stop {
    fn from(error: RenderError) -> Stop {
        Stop::Problem(Detail::Render(error.into()))
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Stop {
        Stop::Problem(Detail::Request(failure.into()))
    }
}

impl From<Superseded> for Stop {
    fn from(_: Superseded) -> Stop {
        Stop::Superseded
    }
}
