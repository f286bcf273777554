//! What to do about one wanted object, and what to try when that is refused. These are pure functions.

use std::sync::Arc;
use std::time::Duration;

use super::desired::{Desired, Disposal, Phase, live_hash};
use super::ownership::{Identity, Ownership};
use super::problem::{Detail, Holder, Rival, StepIndex};
use super::record::{Entry, Finished};
use super::{Verdict, delete, job, marks};
use crate::object::{Failure, FailureKind, Meta, Object};
use crate::rule::Update;

/// All that is known about one wanted object.
#[derive(Clone, Copy)]
pub(super) struct Situation<'a> {
    pub desired: &'a Desired,
    pub live: Option<&'a Arc<Object>>,
    /// What the record says of it.
    pub entry: Option<&'a Entry>,
    pub parent: &'a Identity<'a>,
    pub parent_is_deleting: bool,
    pub parent_is_paused: bool,
    /// A child that it comes `after`, and that is not ready.
    pub unready_dependency: Option<StepIndex>,
    /// How long a repair must wait, since there have been many.
    pub repair_delay: Option<Duration>,
    /// Jobs as they were when they were deleted.
    pub departed: &'a [Arc<Object>],
}

#[derive(Debug)]
pub(super) enum Action {
    /// It is as wanted.
    Keep,
    /// It is only read, since its parent is being deleted.
    Observe,
    /// It is a Job that ended like this and was cleaned up.
    Finished(Finished),
    Write(Write),
    /// It is ours or absent, and may not be written now.
    Wait(Detail),
    /// The live object is not this child.
    Refuse(Detail),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Write {
    pub verdict: Verdict,
    pub extent: Extent,
    /// Whether the parent must be read live first. What looks like drift may be the garbage collector at work on a
    /// parent whose deletion we have not seen.
    pub confirm_parent: bool,
    /// Whether others may have changed our fields since the last apply.
    pub may_have_drifted: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Extent {
    /// The whole manifest is applied.
    Manifest,
    /// Only the engine's marks are patched.
    Marks,
}

/// The patch of a child's marks alone.
const fn mark(verdict: Verdict) -> Write {
    Write { verdict, extent: Extent::Marks, confirm_parent: true, may_have_drifted: false }
}

pub(super) fn decide(situation: &Situation) -> Action {
    match situation.live {
        None => when_absent(situation),
        Some(live) => when_present(situation, live, &live.meta()),
    }
}

fn when_absent(situation: &Situation) -> Action {
    let Situation { desired, entry, parent, departed, .. } = *situation;
    if let Some(finished) = entry.and_then(|entry| job::finished_earlier(desired, parent, entry, departed)) {
        return Action::Finished(finished);
    }
    let verdict =
        if entry.is_some_and(|entry| entry.finished.is_none()) { Verdict::Repaired } else { Verdict::Created };
    let write = Write { verdict, extent: Extent::Manifest, confirm_parent: entry.is_some(), may_have_drifted: false };
    write_or_wait(situation, write)
}

fn when_present(situation: &Situation, live: &Object, meta: &Meta) -> Action {
    let Situation { desired, entry, parent, .. } = *situation;
    let is_adopting = match parent.ownership(desired.kind(), live, meta, entry.is_some()) {
        Ownership::Ours => false,
        Ownership::Other(Holder::Nobody) if desired.policy.adopt => true,
        Ownership::Other(holder) => return Action::Refuse(Detail::Taken(holder)),
    };
    if entry.is_none() && job::ran_for_earlier_parent(desired, parent, live, meta) {
        return Action::Refuse(Detail::RanForEarlierParent);
    }
    if meta.is_deleting() {
        return Action::Wait(Detail::Terminating);
    }
    if situation.is_read_only() {
        return Action::Observe;
    }
    let verdict = if is_adopting { Verdict::Adopted } else { Verdict::Updated };
    if desired.policy.update == Update::Once {
        return marks::patch(desired, parent, live).map_or(Action::Keep, |_| write_or_wait(situation, mark(verdict)));
    }
    let is_changed = entry.is_none_or(|entry| entry.applied != desired.applied_hash(&meta.uid));
    let may_have_drifted = entry.is_none_or(|entry| entry.live != live_hash(&meta.uid, live));
    let verdict = match (is_changed, may_have_drifted) {
        (false, false) => return Action::Keep,
        (false, true) if !is_adopting => Verdict::Repaired,
        _ => verdict,
    };
    let is_disowned = desired.policy.disposal == Disposal::OwnerReference && !parent.controls(meta);
    let confirm_parent = is_disowned || verdict == Verdict::Repaired;
    write_or_wait(situation, Write { verdict, extent: Extent::Manifest, confirm_parent, may_have_drifted })
}

fn write_or_wait(situation: &Situation, write: Write) -> Action {
    let dependency = situation.unready_dependency.filter(|_| write.extent == Extent::Manifest);
    let delay = situation.repair_delay.filter(|_| write.verdict == Verdict::Repaired);
    Action::Wait(match (dependency, delay) {
        _ if situation.is_read_only() => Detail::GoneWithParent,
        _ if situation.parent_is_paused => Detail::Paused,
        (Some(step), _) => Detail::Dependency(step),
        (None, Some(delay)) => {
            let editor = |live: &Arc<Object>| Rival::Editor(live.managed.last_editor.as_deref().map(String::from));
            Detail::Contested(situation.live.map_or(Rival::Deleter, editor), delay)
        }
        (None, None) => return Action::Write(write),
    })
}

impl Situation<'_> {
    fn is_read_only(&self) -> bool {
        self.parent_is_deleting && self.desired.policy.phase == Phase::Ordinary
    }

    /// The live object, if it is this parent's child already.
    pub fn ours(&self) -> Option<&Arc<Object>> {
        self.live.filter(|live| {
            self.parent.ownership(self.desired.kind(), live, &live.meta(), self.entry.is_some()) == Ownership::Ours
        })
    }
}

/// The write that makes a retained child so, if it is at risk. Its apply may have been held back or refused, and
/// cannot remove an owner reference that another field manager wrote.
pub(super) fn protect(situation: &Situation) -> Option<Write> {
    let Situation { desired, parent, .. } = *situation;
    let meta = situation.live.filter(|_| desired.policy.disposal == Disposal::Retain)?.meta();
    let is_at_risk = parent.is_owner_of(&meta) || !meta.is_retained(desired.kind());
    let is_writable = !meta.uid.is_empty() && !meta.is_deleting() && !situation.parent_is_paused;
    (is_at_risk && is_writable).then_some(mark(Verdict::Updated))
}

/// A way to get a refused apply through, in the order in which they are tried.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Remedy {
    /// The server defaulted `rollingUpdate`, and removes it only if it was ours.
    ClaimRollingUpdate,
    /// Their port or `valueFrom` cannot stand beside ours, and goes only if it is ours to drop.
    TakeOverFields,
    Recreate,
}

/// What to try next about an apply to a live object; none to report the refusal.
pub(super) fn after_refusal(
    situation: &Situation,
    write: &Write,
    refusal: &Failure,
    tried: Option<Remedy>,
) -> Option<Remedy> {
    let (desired, live) = (situation.desired, situation.live?);
    let applies = |remedy: &Remedy| match remedy {
        Remedy::ClaimRollingUpdate => {
            desired.manifest["spec"]["strategy"]["type"] == "Recreate"
                && !live.to_json()["spec"]["strategy"]["rollingUpdate"].is_null()
        }
        Remedy::TakeOverFields => write.may_have_drifted,
        Remedy::Recreate => delete::may_replace(desired, write.verdict),
    };
    let remedies = [Remedy::ClaimRollingUpdate, Remedy::TakeOverFields, Remedy::Recreate].into_iter();
    remedies.filter(|remedy| refusal.kind == FailureKind::Invalid && Some(*remedy) > tried).find(applies)
}

#[cfg(test)]
mod tests;
