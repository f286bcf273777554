//! Every way in which bylaw deletes an object, and the only place that sends a delete.
//!
//! | What | When | Decided by |
//! |---|---|---|
//! | A child that the rule no longer wants | After the steps | [`unwanted`] |
//! | Every child | The parent has left the rule's selector | [`on_release`] |
//! | A child that can carry no owner reference; under `finalize.ordered`, every child | The parent is deleted | [`on_deletion`] |
//! | A child with `update: recreate` | Its apply was refused for an immutable field | [`obstacle_to_replacing`] |
//! | A chart's hook | By its delete policy | `release/hooks.rs` |
//! | A chart's objects | The parent is deleted, and `post-delete` hooks follow | `release/lifecycle.rs` |
//! | The parent | Its `expire` has come | `expiry.rs` |
//!
//! The first three also pass [`is_deletable`] on the very version that is deleted. None is sent for a paused parent, or
//! while the rule's file may be half written. Any other child of a deleted parent is the garbage collector's to delete,
//! by its owner reference. `prune.rs` puts the first three in order.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::desired::{Desired, Disposal, live_hash, rendered_hash, uid_hash};
use super::expand::recorded_resource;
use super::inventory::{Candidate, Inventory, Pending};
use super::journal::{Deletion, Journal, Notice};
use super::ownership::{Identity, sealed_stamp};
use super::parent::Parent;
use super::problem::{Detail, Finding, Obstacle, StepIndex, Stop};
use super::record::Entry;
use super::stored::{Notes, Propagation};
use super::world::fetch;
use super::{Reason, Verdict, World, marks, successor, usage};
use crate::kinds::Health;
use crate::object::stamp::OWNED_LABEL;
use crate::object::{Failure, FailureKind, Meta, Object, Request, Resource, Verb};
use crate::rule::{Action, Rule, Step, Timing};

/// How often a delete is sent, if the object changes under it.
const ATTEMPTS: usize = 3;

/// Why an object is deleted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Grounds {
    Unwanted,
    ParentUnselected,
    ParentDeleted,
    /// The same, under `finalize.ordered`.
    Teardown,
    ImmutableFieldChanged,
    HookPolicy,
}

impl Grounds {
    fn words(self) -> &'static str {
        match self {
            Grounds::Unwanted => "the rule no longer wants it",
            Grounds::ParentUnselected => "its parent no longer matches watch.selector",
            Grounds::ParentDeleted | Grounds::Teardown => "its parent is deleted",
            Grounds::HookPolicy => "it is a hook whose delete policy says so",
            Grounds::ImmutableFieldChanged => "its rendering changed, and a field is immutable",
        }
    }
}

/// Deleting takes more proof than keeping. The stamp must be there, and not be one that someone added to an object
/// of theirs: we wrote it, or the object came with it from a backup, or the record has the object too.
fn is_prunable(parent: &Identity, candidate: &Candidate, object: &Object, meta: &Meta) -> bool {
    let is_stamped = sealed_stamp(&candidate.kind, &object.name, meta).is_some_and(|stamp| parent.is_our_stamp(&stamp));
    let is_genuine = object.managed.owns_stamp || object.provenance.was_created_stamped || candidate.is_recorded;
    let is_free = meta.controller().is_none_or(|owner| parent.is_named_by(owner));
    is_stamped && is_genuine && is_free && !meta.is_retained(&candidate.kind)
}

/// False if what was seen of it shows that it stays.
pub(super) fn may_go(parent: &Identity, candidate: &Candidate) -> bool {
    candidate.seen.as_ref().is_none_or(|object| is_prunable(parent, candidate, object, &object.meta()))
}

/// False if what was seen of it rules its deletion out.
pub(super) fn is_deletable(parent: &Identity, candidate: &Candidate) -> bool {
    candidate.seen.as_ref().is_none_or(|object| {
        let meta = object.meta();
        is_prunable(parent, candidate, object, &meta) && !meta.is_deleting()
    })
}

/// The candidates that no step wants, that nothing still uses, and whose replacement, if they have one, is in place.
pub(super) fn unwanted(
    parent: &Identity,
    inventory: &Inventory,
    findings: &[Finding],
    candidates: Vec<Candidate>,
) -> Vec<Candidate> {
    let is_unclaimed = |it: &&Candidate| !inventory.is_claimed(&it.key);
    if !candidates.iter().any(|it| is_unclaimed(&it)) {
        return Vec::new();
    }
    let outdated = outdated(parent.rule, inventory, &candidates);
    let is_used = |old: &Candidate| {
        outdated.iter().any(|(step, user)| {
            reads_child(parent.rule, *step, &old.id) || usage::refers_to(user, &old.kind, &old.name, parent.name)
        })
    };
    let is_awaited =
        |old: &Candidate| inventory.pending().iter().any(|new| may_replace(parent.rule, inventory, new, old));
    // A template that failed might have wanted anything.
    let is_in_doubt = findings.iter().any(|finding| finding.reason == Reason::RenderFailed);
    let is_free = |old: &&Candidate| match eager_step(parent.rule, &old.id) {
        Some(step) => is_fully_known(step, inventory, findings),
        None => !is_in_doubt && !is_awaited(old) && !is_used(old),
    };
    let has_ended = |old: &&Candidate| !is_earlier_run(parent.rule, inventory, old);
    candidates.iter().filter(is_unclaimed).filter(is_free).filter(has_ended).cloned().collect()
}

/// Whether it is a scheduled Job that still runs, though its schedule has fired again.
fn is_earlier_run(rule: &Rule, inventory: &Inventory, old: &Candidate) -> bool {
    let is_running = |job: &Arc<Object>| matches!(job.health, Health::Progressing(_)) && !job.meta().is_deleting();
    rule.children().any(|(step, child)| step.id == old.id && child.is_scheduled && child.target.kind.same_as(&old.kind))
        && inventory.entries().any(|entry| entry.id == old.id && inventory.is_claimed(&entry.key()))
        && old.seen.as_ref().is_some_and(is_running)
}

/// The step of the child with this id, if it says `prune: eager`.
pub(super) fn eager_step(rule: &Rule, id: &str) -> Option<StepIndex> {
    let is_eager = |step: &Step| matches!(&step.action, Action::Child(child) if child.is_pruned_eagerly);
    rule.steps.iter().position(|step| step.id == id && is_eager(step))
}

/// Whether no item of a step fails to render or waits.
fn is_fully_known(step: StepIndex, inventory: &Inventory, findings: &[Finding]) -> bool {
    let is_open = |it: &Finding| {
        it.subject.step() == Some(step)
            && matches!(it.detail, Detail::Render(_) | Detail::Late(_) | Detail::Missing(_) | Detail::Dependency(_))
    };
    !inventory.has_unrendered(step) && !findings.iter().any(is_open)
}

/// Whether a child that is not in place may be what the rule wants instead of an old object.
fn may_replace(rule: &Rule, inventory: &Inventory, new: &Pending, old: &Candidate) -> bool {
    let step = &rule.steps[new.step()];
    let is_child = matches!(step.action, Action::Child(_));
    let is_of_kind = step.target().is_some_and(|target| target.kind.same_as(&old.kind))
        || step.chart().is_some_and(|chart| chart.kind(&old.kind).is_some());
    // An id that has left the rule may have become any other.
    let has_left = !rule.children().any(|(step, _)| step.id == old.id);
    let is_new =
        || is_child && !matches!(new, Pending::Taken(_)) && inventory.entries().all(|entry| entry.id != step.id);
    (is_child && step.id == old.id)
        || (is_of_kind && (has_left || matches!(new, Pending::Unnamed(_))))
        || (has_left && is_new())
}

/// The live children that have yet to be updated, each with its step.
fn outdated(rule: &Rule, inventory: &Inventory, candidates: &[Candidate]) -> Vec<(StepIndex, Value)> {
    let step_of = |child: &Candidate| {
        let is_about = |pending: &&Pending| match pending {
            Pending::Unwritten(_, Some(key)) if *key == child.key => true,
            // An object that a child is leaving stays in use until the next is in place.
            _ => rule.steps[pending.step()].id == child.id && !inventory.is_claimed(&child.key),
        };
        inventory.pending().iter().find(is_about).map(Pending::step)
    };
    candidates.iter().filter_map(|child| Some((step_of(child)?, child.seen.as_ref()?.to_json()))).collect()
}

/// Whether a step reads the child with this id, itself or through vars.
fn reads_child(rule: &Rule, step: StepIndex, id: &str) -> bool {
    // A step comes after all that it reads.
    let mut is_read = vec![false; step + 1];
    is_read[step] = true;
    for (index, other) in rule.steps[..=step].iter().enumerate().rev() {
        match other.action {
            _ if !is_read[index] => {}
            Action::Child(_) if index != step && other.id == id => return true,
            Action::Child(_) | Action::Lookup(_) if index != step => {}
            _ => other.inputs.steps.iter().for_each(|&read| is_read[read] = true),
        }
    }
    false
}

/// What goes when a parent stops matching the rule's selector.
pub(super) fn on_release(candidates: Vec<Candidate>) -> Vec<Candidate> {
    candidates
}

/// Whether a deleted parent is to leave all as it is. If nobody saw how it was deleted, a child tells: only an orphan
/// deletion takes its owner reference away.
pub(super) fn is_orphaning(parent: &Identity, seen: Option<Propagation>, candidates: &[Candidate]) -> bool {
    let was_orphaned = |it: &Candidate| {
        let is_stripped = |object: &Arc<Object>| {
            let meta = object.meta();
            meta.controller().is_none() && (!it.is_ordered() || meta.label(OWNED_LABEL).is_some())
        };
        parent.can_own(&it.name) && it.seen.as_ref().is_some_and(is_stripped) && may_go(parent, it)
    };
    seen == Some(Propagation::Orphan) || candidates.iter().any(was_orphaned)
}

/// What the engine deletes with a parent that is not orphaning: every child if they go in order, and else those that
/// are beyond the garbage collector.
pub(super) fn on_deletion(parent: &Identity, mut candidates: Vec<Candidate>) -> (Vec<Candidate>, Grounds) {
    if parent.rule.is_ordered() || candidates.iter().any(|it| it.is_ordered() && may_go(parent, it)) {
        return (candidates, Grounds::Teardown);
    }
    candidates.retain(|it| !parent.can_own(&it.name));
    (candidates, Grounds::ParentDeleted)
}

/// Why a child may not be deleted and made again, though its apply was refused for an immutable field.
pub(super) fn obstacle_to_replacing(
    desired: &Desired,
    live: &Object,
    entry: Option<&Entry>,
    notes: Option<&Notes>,
    parent: &Identity,
) -> Option<Obstacle> {
    let (kind, meta) = (desired.kind(), live.meta());
    let holds_data = kind.holds_data() || !desired.generated.is_empty();
    if holds_data || desired.policy.disposal == Disposal::Retain || meta.is_retained(kind) {
        return Some(Obstacle::Retained);
    }
    let has_changed = match (notes.and_then(|notes| Some((&notes.object, notes.rendered.as_ref()?))), entry) {
        (Some((object, rendered)), _) => {
            *object == uid_hash(&meta.uid) && *rendered != rendered_hash(&meta.uid, desired.content)
        }
        // An earlier release hashed the rendering with the marks and the UID, so those must be as they were.
        (None, Some(entry)) => {
            let is_as_left =
                entry.live == live_hash(&meta.uid, live) && marks::hash_of_live(live, parent) == desired.marks;
            is_as_left && entry.applied != desired.applied_hash(&meta.uid)
        }
        (None, None) => false,
    };
    let is_unscaled = desired.manifest["spec"]["replicas"].is_null() && !desired.ignores_replicas();
    let would_shrink =
        kind.is("apps", "StatefulSet") && is_unscaled && live.to_json()["spec"]["replicas"].as_i64() > Some(1);
    if has_changed { would_shrink.then_some(Obstacle::Scaled) } else { Some(Obstacle::Unchanged) }
}

/// Carries deletions out.
pub(super) struct Deleter<'r, 'a, W> {
    pub world: &'r mut W,
    pub parent: &'r mut Parent<'a>,
    pub journal: &'r mut Journal<'a>,
}

/// How the deletion of one candidate ended.
pub(super) enum Pruned {
    /// It is gone, or is not ours to delete.
    Done,
    /// With its finalizers.
    Terminating(Vec<String>),
}

impl<W: World> Deleter<'_, '_, W> {
    /// Deletes a candidate, if it is provably ours.
    pub async fn prune(&mut self, candidate: &Candidate, grounds: Grounds) -> Result<Pruned, Stop> {
        let (Candidate { kind, name, id, .. }, parent) = (candidate, self.parent.identity());
        let Some(resource) = recorded_resource(self.world, kind, name).await? else { return Ok(Pruned::Done) };
        let (mut seen, mut attempts) = (candidate.seen.clone(), 0);
        let last = loop {
            let object = match seen.take() {
                Some(object) => Some(object),
                None => fetch(self.world, &resource, name).await?.map(|fetched| fetched.object),
            };
            let Some(object) = object.filter(|it| is_prunable(parent, candidate, it, &it.meta())) else {
                return Ok(Pruned::Done);
            };
            if object.meta().is_deleting() {
                break object;
            }
            attempts += 1;
            match self.send(&resource, &object, grounds).await {
                Ok(reply) => {
                    self.journal.changed(Verdict::Pruned, id, kind, name);
                    break reply;
                }
                Err(stop) if stop.is_failure(FailureKind::NotFound) => return Ok(Pruned::Done),
                Err(stop) if stop.is_failure(FailureKind::Stale) && attempts < ATTEMPTS => {}
                Err(stop) => return Err(stop),
            }
        };
        let meta = last.meta();
        Ok(if meta.is_deleting() { Pruned::Terminating(meta.finalizers) } else { Pruned::Done })
    }

    /// Deletes a child that has no [`obstacle_to_replacing`], if its successor could then be created.
    pub async fn make_way(&mut self, desired: &Desired, live: &Object) -> Result<(), Stop> {
        let old = live.to_json();
        match self.world.send(desired.request(Verb::DryRunCreate(&successor::trial(&desired.manifest, &old)))).await {
            Err(failure) if successor::is_only_in_the_way(&failure, &old) => {}
            Err(failure) => return Err(failure.into()),
            Ok(_) => return Err(Failure::changed_meanwhile().into()),
        }
        if let Some(delay) = self.parent.input().hold_deletes {
            return Err(Detail::FileUnsettled(delay).into());
        }
        let result = self.send(&desired.resource, live, Grounds::ImmutableFieldChanged).await;
        match result {
            Ok(_) => self.journal.warn(&Notice::Replaced(desired.step, desired.name.clone())),
            Err(stop) if stop.is_failure(FailureKind::NotFound) => {}
            Err(stop) => return Err(stop),
        }
        Ok(())
    }

    /// Deletes the parent, if it is still as it was read.
    pub async fn expire(&mut self, moment: Timestamp) -> Result<(), Stop> {
        let (input, identity) = (self.parent.input(), self.parent.identity());
        if let Some(delay) = input.hold_deletes {
            self.journal.requeue_after(delay);
            return Ok(());
        }
        let meta = self.parent.object().meta();
        let verb = Verb::Delete { uid: &meta.uid, version: &meta.resource_version };
        match self.world.send(Request { resource: input.resource, name: identity.name, verb }).await {
            Err(Failure { kind: FailureKind::NotFound | FailureKind::Stale, .. }) => return Err(Stop::Superseded),
            reply => reply?,
        };
        self.journal.expired((identity.rule.timing != Timing::Secret).then_some(moment));
        Ok(())
    }

    /// Gives the server's reply, which is the object if something still holds it.
    async fn send(&mut self, resource: &Arc<Resource>, object: &Object, grounds: Grounds) -> Result<Arc<Object>, Stop> {
        // A cache that lags, on a new leader say, could show a parent from before it wanted this child.
        self.parent.confirm(self.world).await?;
        self.parent.store_admission(self.world).await?;
        let meta = object.meta();
        let (uid, version, is_replaced) =
            (&*meta.uid, &*meta.resource_version, grounds == Grounds::ImmutableFieldChanged);
        // A StatefulSet's successor adopts its pods, and its claims could go with it.
        let verb = match is_replaced && resource.kind.is("apps", "StatefulSet") {
            true => Verb::DeleteOrphaning { uid, version },
            false => Verb::Delete { uid, version },
        };
        let reply = self.world.send(Request { resource, name: &object.name, verb }).await;
        if reply.as_ref().err().is_none_or(|failure| failure.kind == FailureKind::Transient && !failure.answered) {
            self.journal.deleted(Deletion {
                kind: resource.kind.clone(),
                name: object.name.clone(),
                verdict: if is_replaced { Verdict::Recreated } else { Verdict::Pruned },
                reason: grounds.words(),
                is_confirmed: reply.is_ok(),
            });
        }
        Ok(reply?.object)
    }
}

#[cfg(test)]
mod tests;
