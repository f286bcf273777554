//! What to do about one wanted object, and what to try when that is refused. These are pure functions.

use std::sync::Arc;
use std::time::Duration;

use super::desired::{Desired, Disposal, Phase, live_hash};
use super::ownership::{Identity, Ownership};
use super::problem::{Detail, Holder, Obstacle, Rival, StepIndex};
use super::record::{Entry, Finished};
use super::stored::Notes;
use super::{Verdict, delete, job, marks, refusal};
use crate::object::{Failure, Meta, Object};
use crate::rule::Update;

/// All that is known about one wanted object.
#[derive(Clone, Copy)]
pub(super) struct Situation<'a> {
    pub desired: &'a Desired,
    pub live: Option<&'a Arc<Object>>,
    /// The object as it was before an update that failed, and may have been stored in part.
    pub before_failed_update: Option<&'a Object>,
    /// What the record says of it.
    pub entry: Option<&'a Entry>,
    pub notes: Option<&'a Notes>,
    pub parent: &'a Identity<'a>,
    pub parent_is_deleting: bool,
    pub parent_is_paused: bool,
    /// Whether another engine may serve the parent too.
    pub parent_has_rival: bool,
    /// Whether the engine's own writes keep changing what the parent renders.
    pub parent_feeds_itself: bool,
    /// A child that it comes `after`, and that is not ready.
    pub unready_dependency: Option<StepIndex>,
    /// How long a repair must wait, since there have been many.
    pub repair_delay: Option<Duration>,
    /// Jobs as they were when they were deleted.
    pub departed: &'a [Arc<Object>],
    /// Whether a `once` Job that is gone may be started: a person has said so, or it cannot have run yet.
    pub may_rerun: bool,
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
    Write { verdict, extent: Extent::Marks, confirm_parent: true }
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
    let may_have_run = job::runs_once(desired) && entry.is_some_and(|entry| entry.finished.is_none());
    if may_have_run && !situation.may_rerun && !job::is_known_unfinished(desired, parent, situation.notes, departed) {
        return Action::Wait(Detail::EndUnseen(job::token(desired, parent, situation.notes)));
    }
    let verdict =
        if entry.is_some_and(|entry| entry.finished.is_none()) { Verdict::Repaired } else { Verdict::Created };
    let write = Write { verdict, extent: Extent::Manifest, confirm_parent: entry.is_some() };
    write_or_wait(situation, write)
}

fn when_present(situation: &Situation, live: &Arc<Object>, meta: &Meta) -> Action {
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
        let finished =
            entry.and_then(|entry| job::finished_earlier(desired, parent, entry, std::slice::from_ref(live)));
        return finished.map_or(Action::Wait(Detail::Terminating), Action::Finished);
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
    write_or_wait(situation, Write { verdict, extent: Extent::Manifest, confirm_parent })
}

fn write_or_wait(situation: &Situation, write: Write) -> Action {
    let dependency = situation.unready_dependency.filter(|_| write.extent == Extent::Manifest);
    let delay = situation.repair_delay.filter(|_| write.verdict == Verdict::Repaired);
    Action::Wait(match (dependency, delay) {
        _ if situation.is_read_only() => Detail::GoneWithParent,
        _ if situation.parent_is_paused => Detail::Paused,
        _ if situation.parent_feeds_itself
            && write.verdict != Verdict::Repaired
            && write.extent == Extent::Manifest =>
        {
            Detail::Feedback
        }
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

/// The write that makes a child retained or not, as the rule says. Its apply may have been held back or refused, and
/// can remove neither an owner reference that another field manager wrote, nor what an earlier such write added.
pub(super) fn mend_retention(situation: &Situation) -> Option<Write> {
    let Situation { desired, parent, .. } = *situation;
    let is_retained = desired.policy.disposal == Disposal::Retain;
    let is_wrongly_ordered =
        |live: &Object| live.provenance.has_patched_order && desired.policy.disposal != Disposal::Ordered;
    let live =
        situation.live.filter(|it| is_retained || it.provenance.has_patched_retention || is_wrongly_ordered(it))?;
    let meta = live.meta();
    let is_wrong = match is_retained {
        true => parent.is_owner_of(&meta) || !meta.is_retained(desired.kind()),
        // Retention ends only with an apply that went through.
        false => {
            (meta.is_retained(desired.kind()) || is_wrongly_ordered(live))
                && situation.entry.is_some_and(|it| it.applied == desired.applied_hash(&meta.uid))
                && !situation.parent_is_deleting
        }
    };
    let is_writable = !meta.uid.is_empty() && !meta.is_deleting() && !situation.parent_is_paused;
    (is_wrong && is_writable).then_some(mark(Verdict::Updated))
}

/// What to do about a refused apply.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Remedy {
    /// Remove the fields that others or the server added and that cannot stand beside ours, if that cures it.
    RemoveClashes,
    /// Delete the object, and create it again.
    Replace,
    /// Report the refusal, and why the object is not replaced.
    Explain(Obstacle),
}

/// None to report the refusal as it is.
pub(super) fn after_refusal(situation: &Situation, refusal: &Failure, tried: Option<Remedy>) -> Option<Remedy> {
    let Situation { desired, entry, notes, parent, .. } = *situation;
    let live = situation.live.filter(|_| tried.is_none())?;
    if !refusal::says_immutable(refusal, &[&desired.manifest, &live.to_json()]) {
        return (!refusal::invalid_fields(refusal).is_empty()).then_some(Remedy::RemoveClashes);
    }
    situation.ours().filter(|_| desired.policy.update == Update::Recreate)?;
    Some(match delete::obstacle_to_replacing(desired, live, entry, notes, parent) {
        Some(obstacle) => Remedy::Explain(obstacle),
        None if situation.parent_has_rival => Remedy::Explain(Obstacle::RivalEngine),
        None => Remedy::Replace,
    })
}

#[cfg(test)]
mod tests;
