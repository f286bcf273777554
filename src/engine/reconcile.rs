//! One job of the queue: planning a parent against the cluster, and keeping what came of it.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use tokio::time::Instant;

use super::controller::Controller;
use super::crds::RecordPlace;
use super::events;
use super::metrics::Metrics;
use super::queue::{Done, Key, Lane, Queue, Subject};
use super::watches::{Watches, stamped};
use super::world::Live;
use crate::cluster::{Client, Item, Scope};
use crate::object::{Failure, FailureKind, Name, Object, Request, Resource, Selector, Verb};
use crate::plan::record::Record;
use crate::plan::{self, Deletion, Input, Mode, Outcome, Reason, Report, State, Turn, Verdict};
use crate::rule::PATCH_PREFIX;

pub struct Reconciler {
    /// Writes only while this replica leads.
    pub client: Client,
    pub watches: Arc<Watches>,
    pub queue: Arc<Queue>,
    pub metrics: Arc<Metrics>,
}

impl Reconciler {
    pub async fn reconcile(&self, controller: &Controller, key: &Key) -> Done {
        let result = match &key.subject {
            Subject::Parent(name) => self.reconcile_parent(controller, key, name).await,
            Subject::Rule => Box::pin(self.enqueue_unselected(controller)).await,
        };
        result.unwrap_or_else(|failure| {
            tracing::warn!(error = failure.message, "cannot read parents");
            Done::failure()
        })
    }

    async fn reconcile_parent(&self, controller: &Controller, key: &Key, name: &Name) -> Result<Done, Failure> {
        let began = Instant::now();
        if let Some(outcome) = self.queue.take_updates(key).and_then(|it| controller.parents.absorb(name, &it)) {
            self.metrics.count(&controller.name, &outcome, began.elapsed());
            return Ok(Done { requeue_after: outcome.again_in, ..Done::default() });
        }
        let deleted = self.queue.deleted_children(key, std::mem::take);
        let Some((resource, parent)) = self.find(controller, name).await? else {
            controller.parents.forget(name);
            controller.advance_rollout(name, Turn::Done);
            return Ok(Done::default());
        };
        let mut memory = controller.parents.take_memory(name);
        memory.departed.extend(deleted);
        memory.propagation = controller.watches.of_parents().find_map(|watch| watch.propagation(name));
        let is_watched = controller.watches.of_parents().any(|watch| watch.cached(name).is_some());
        let input = Input {
            operator: &controller.operator,
            parent: &parent,
            resource: &resource,
            record_in_status: resource.has_status
                && controller.records.go_in_status(&controller.operator.rule, &parent),
            shard: self.watches.coverage().shard(),
            now: Timestamp::now(),
            hold_deletes: controller.hold_deletes_until.and_then(|until| until.checked_duration_since(began)),
            mode: Mode::default(),
        };
        let mut world = Live {
            client: &self.client,
            watches: &self.watches,
            queue: &self.queue,
            controller,
            key,
            parent: name,
            subscriptions: Vec::new(),
            written: Vec::new(),
            was_displaced: Default::default(),
        };
        let Report { mut outcome, deletions, wake, renders, .. } =
            plan::reconcile_in_detail(&input, &mut memory, &mut world).await;
        let Live { subscriptions, written, was_displaced, .. } = world;
        // Giving way to others is not worth an Event.
        if was_displaced.into_inner() {
            outcome.events.retain(|event| event.reason != Reason::RequestFailed.to_string());
        }

        controller.parents.store(name, outcome.state, memory, subscriptions);
        if outcome.state != State::Superseded {
            controller.advance_rollout(name, outcome.turn);
        }
        self.metrics.count_renders(&controller.name, renders);
        self.metrics.count(&controller.name, &outcome, began.elapsed());
        log(&outcome, &deletions);
        for event in &outcome.events {
            Box::pin(events::send(&self.client, &resource.kind, name, parent.meta().uid.into(), event)).await;
        }
        // The watch brings a superseded parent back sooner than its backoff does, unless the watch is broken.
        // Of one that has left the selector, no watch tells.
        let failed =
            outcome.retry || outcome.state == State::Superseded || (!is_watched && outcome.state != State::Released);
        Ok(Done { failed, requeue_after: outcome.again_in, wake, written })
    }

    /// The parent, if there is one to plan.
    async fn find(
        &self,
        controller: &Controller,
        name: &Name,
    ) -> Result<Option<(Arc<Resource>, Arc<Object>)>, Failure> {
        let wanted = &controller.operator.rule.watch;
        let watch = controller.watches.of_parents().find(|watch| watch.informer.scope().covers(name));
        let Some(watch) = watch else { return Ok(None) };
        // A watch that recovers enqueues all that it has.
        if watch.informer.synced().await.is_err() {
            return Ok(None);
        }
        let resource = self.client.resource(&wanted.kind).await?;
        let cached = watch.cached(name);
        if cached.is_some() || wanted.selector.is_empty() || resource.namespaced == name.namespace().is_empty() {
            return Ok(cached.map(|parent| (resource, parent)));
        }
        // To a watch, leaving its selector is like being deleted, but such a parent is still to be released.
        let parent = match Box::pin(self.client.send(Request { resource: &resource, name, verb: Verb::Get })).await {
            Err(failure) if failure.kind == FailureKind::NotFound => return Ok(None),
            reply => reply?.object,
        };
        Ok((!wanted.selector.matches_object(&parent.to_json())).then_some((resource, parent)))
    }

    /// Enqueues the parents that left the rule's selector while nobody watched.
    async fn enqueue_unselected(&self, controller: &Controller) -> Result<Done, Failure> {
        let rule = &controller.operator.rule;
        let resource = self.client.resource(&rule.watch.kind).await?;
        let has_left = |parent: &Arc<Object>| {
            let json = parent.to_json();
            let is_held = parent.meta().finalizers.iter().any(|finalizer| plan::is_held_by(rule, finalizer));
            // The engine may have died between writing a child and the record.
            let has_child = || {
                !stamped(controller.watches.all().chain(&controller.former.watches()), rule, &parent.name).is_empty()
            };
            !rule.watch.selector.matches_object(&json) && (is_held || Record::of(rule, &json).is_some() || has_child())
        };
        let metadata_only = controller.record_place == RecordPlace::Annotation;
        for scope in self.watches.coverage().parents(&resource, &Selector::default()) {
            let enqueue = |_, items: &[Item]| {
                for parent in items.iter().filter_map(Item::object).filter(has_left) {
                    controller.enqueue(parent.name.clone(), Lane::Backlog);
                }
            };
            self.client.pages(&Scope { metadata_only, ..scope }, enqueue).await?;
        }
        Ok(Done::default())
    }
}

/// The job's span gives the rule and the parent.
fn log(outcome: &Outcome, deletions: &[Deletion]) {
    for Deletion { kind, name, verdict, reason, is_confirmed } in deletions {
        let what = match verdict {
            _ if !is_confirmed => "child may be deleted, but the API server did not answer",
            Verdict::Pruned => "child pruned",
            _ => "child deleted",
        };
        tracing::info!(kind = %kind.name, name = %name.name(), reason, "{what}");
    }
    for change in outcome.changes.iter().filter(|change| change.verdict != Verdict::Pruned) {
        let what = match change.verdict {
            Verdict::Patched => "patch applied".into(),
            Verdict::Withdrawn => "patch withdrawn".into(),
            Verdict::Repaired if change.id.starts_with(PATCH_PREFIX) => "patch repaired".into(),
            verdict => format!("child {verdict:?}").to_lowercase(),
        };
        tracing::info!(kind = %change.kind.name, name = %change.name.name(), "{what}");
    }
    for event in &outcome.events {
        match event.warning {
            true => tracing::warn!(reason = %event.reason, "{}", event.message),
            false => tracing::info!(reason = %event.reason, "{}", event.message),
        }
    }
    tracing::debug!(state = ?outcome.state, "planned");
}
