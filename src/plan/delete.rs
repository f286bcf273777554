//! Every way in which bylaw deletes an object, and the only place that sends a delete.
//!
//! | What | When | Decided by |
//! |---|---|---|
//! | A child that the rule no longer wants | After the steps | [`unwanted`] |
//! | Every child | The parent has left the rule's selector | [`on_release`] |
//! | A child with no owner reference | The parent is deleted | [`on_deletion`] |
//! | A child with `update: recreate` | Its apply was refused | [`may_replace`] |
//!
//! The first three also pass [`is_deletable`] on the very version that is deleted. Any other child of a deleted parent
//! is the garbage collector's to delete, by its owner reference.

use std::sync::Arc;

use super::desired::Desired;
use super::expand::check_name;
use super::inventory::{Candidate, Inventory};
use super::journal::Journal;
use super::ownership::{Identity, sealed_stamp};
use super::parent::Parent;
use super::problem::{Detail, Finding, Stop, Subject, Superseded};
use super::world::fetch;
use super::{Cascade, Reason, Verdict, World};
use crate::kinds::Kind;
use crate::object::{Failure, FailureKind, Meta, Object, Request, Resource, Verb};
use crate::rule::Update;

/// How often a delete is sent, if the object changes under it.
const ATTEMPTS: usize = 3;

/// Deleting takes more proof than keeping: the stamp must be there, and written by our field manager.
pub(super) fn is_deletable(parent: &Identity, kind: &Kind, object: &Object, meta: &Meta) -> bool {
    let is_stamped = sealed_stamp(kind, &object.name, meta).is_some_and(|stamp| parent.is_our_stamp(&stamp));
    let is_free = meta.controller().is_none_or(|owner| parent.is_named_by(owner));
    is_stamped && object.managed.owns_stamp && is_free && !meta.is_retained(kind) && !meta.is_deleting()
}

/// False if what was seen of it rules its deletion out.
pub(super) fn may_delete(parent: &Identity, candidate: &Candidate) -> bool {
    candidate.seen.as_ref().is_none_or(|object| is_deletable(parent, &candidate.kind, object, &object.meta()))
}

/// The candidates that no step wants, and whose replacement, if they have one, is in place.
pub(super) fn unwanted(
    parent: &Identity,
    inventory: &Inventory,
    findings: &[Finding],
    mut candidates: Vec<Candidate>,
) -> Vec<Candidate> {
    // A template that failed might have wanted anything.
    if findings.iter().any(|finding| finding.reason == Reason::RenderFailed) {
        return Vec::new();
    }
    let awaits_replacement = |old: &Candidate| {
        // An id that has left the rule may have become any other.
        let is_in_rule = parent.rule.children().any(|(step, _)| step.id == old.id);
        inventory.pending().iter().any(|new| {
            let step = &parent.rule.steps[new.step];
            let is_of_kind = step.target().is_some_and(|target| target.kind.same_as(&old.kind));
            is_of_kind && (!is_in_rule || !new.is_named || step.id == old.id)
        })
    };
    candidates.retain(|old| !inventory.is_claimed(&old.key) && !awaits_replacement(old));
    candidates
}

/// What goes when a parent stops matching the rule's selector.
pub(super) fn on_release(candidates: Vec<Candidate>) -> Vec<Candidate> {
    candidates
}

/// What goes with a deleted parent and is beyond the garbage collector. Nothing does, if children are to be orphaned.
pub(super) fn on_deletion(
    parent: &Identity,
    cascade: Option<Cascade>,
    mut candidates: Vec<Candidate>,
) -> Vec<Candidate> {
    let was_orphaned = |it: &Candidate| {
        let is_unowned = |object: &Arc<Object>| object.meta().controller().is_none();
        parent.can_own(&it.name) && it.seen.as_ref().is_some_and(is_unowned) && may_delete(parent, it)
    };
    let is_orphaning = cascade == Some(Cascade::Orphan) || candidates.iter().any(was_orphaned);
    candidates.retain(|it| !is_orphaning && !parent.can_own(&it.name));
    candidates
}

/// Whether a child whose apply was refused as invalid may be deleted and made again.
pub(super) fn may_replace(desired: &Desired, verdict: Verdict) -> bool {
    desired.policy.update == Update::Recreate && verdict != Verdict::Adopted
}

/// Carries deletions out.
pub(super) struct Deleter<'r, 'a, W> {
    pub world: &'r mut W,
    pub parent: &'r mut Parent<'a>,
    pub journal: &'r mut Journal<'a>,
}

/// How the deletion of a candidate ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Progress {
    /// It is gone, or is not ours to delete.
    Done,
    Postponed,
}

impl<W: World> Deleter<'_, '_, W> {
    /// Deletes those of the candidates that are provably ours, and takes all that are done with off the inventory.
    pub async fn prune(
        &mut self,
        inventory: &mut Inventory,
        candidates: Vec<Candidate>,
    ) -> Result<Progress, Superseded> {
        let mut progress = Progress::Done;
        for candidate in candidates {
            match Box::pin(self.prune_one(&candidate)).await {
                Ok(Progress::Done) => inventory.forget(&candidate.key),
                Ok(Progress::Postponed) => progress = Progress::Postponed,
                Err(stop) => self.journal.add_stop(Subject::Pruning(candidate.kind, candidate.name), stop)?,
            }
        }
        Ok(progress)
    }

    async fn prune_one(&mut self, candidate: &Candidate) -> Result<Progress, Stop> {
        let Candidate { kind, name, id, .. } = candidate;
        if !may_delete(self.parent.identity(), candidate) {
            return Ok(Progress::Done);
        }
        if let Some(delay) = self.parent.input().hold_deletes {
            self.journal.requeue_after(delay);
            return Ok(Progress::Postponed);
        }
        let resource = match self.world.resource(kind).await {
            Err(failure) if failure.kind == FailureKind::KindMissing => return Ok(Progress::Done),
            resource => resource?,
        };
        // Whoever can edit the parent can edit its record, so it must not lead the engine to odd places.
        if check_name(&resource, name).is_err() || resource.namespaced == name.namespace().is_empty() {
            return Ok(Progress::Done);
        }
        let mut seen = candidate.seen.clone();
        for attempt in 1.. {
            let object = match seen.take() {
                Some(object) => Some(object),
                None => fetch(self.world, &resource, name).await?.map(|fetched| fetched.object),
            };
            let Some(object) = object.filter(|it| is_deletable(self.parent.identity(), kind, it, &it.meta())) else {
                break;
            };
            match self.send(&resource, &object).await {
                Ok(()) => self.journal.changed(Verdict::Pruned, id, kind, name),
                Err(stop) if stop.is_failure(FailureKind::NotFound) => {}
                Err(stop) if stop.is_failure(FailureKind::Stale) && attempt < ATTEMPTS => continue,
                Err(stop) => return Err(stop),
            }
            break;
        }
        Ok(Progress::Done)
    }

    /// Deletes a child for which [`may_replace`] holds, if its successor could be created.
    pub async fn make_way(&mut self, desired: &Desired, live: &Object) -> Result<(), Stop> {
        // An immutable field and an invalid one are refused alike, but only a valid manifest gets as far as "it exists".
        match self.world.send(desired.request(Verb::DryRunCreate(&desired.manifest))).await {
            Err(failure) if failure.kind == FailureKind::Stale => {}
            Err(failure) => return Err(failure.into()),
            Ok(_) => return Err(Failure::changed_meanwhile().into()),
        }
        if let Some(delay) = self.parent.input().hold_deletes {
            return Err(Detail::FileUnsettled(delay).into());
        }
        self.send(&desired.resource, live).await
    }

    async fn send(&mut self, resource: &Arc<Resource>, object: &Object) -> Result<(), Stop> {
        // A cache that lags, on a new leader say, could show a parent from before it wanted this child.
        self.parent.confirm(self.world).await?;
        self.parent.store_admission(self.world).await?;
        let meta = object.meta();
        let verb = Verb::Delete { uid: &meta.uid, version: &meta.resource_version };
        self.world.send(Request { resource, name: &object.name, verb }).await?;
        Ok(())
    }
}

#[cfg(test)]
mod tests;
