//! One job of the queue: planning a parent against the cluster, and keeping what came of it.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use tokio::time::Instant;

use super::Engine;
use super::queue::{Done, Key, Lane};
use super::served::{Served, Slot};
use super::world::{Live, stamped};
use crate::cluster::{Item, Scope};
use crate::object::{Failure, FailureKind, Name, Object, Request, Resource, Selector, Verb};
use crate::plan::record::Record;
use crate::plan::{self, Input, Memory, Mode, Outcome, State, Turn};

pub async fn visit(engine: &Engine, served: &Served, key: &Key) -> Done {
    let is_sweep = key.parent == Name::default();
    let result = if is_sweep { Box::pin(sweep(engine, served)).await } else { plan(engine, served, key).await };
    result.unwrap_or_else(|failure| {
        tracing::warn!(rule = &*key.rule, parent = %key.parent, error = failure.message, "cannot read parents");
        Done { failed: true, ..Done::default() }
    })
}

async fn plan(engine: &Engine, served: &Served, key: &Key) -> Result<Done, Failure> {
    let departed = engine.queue.departed(key, std::mem::take);
    let Some((resource, parent)) = find(engine, served, &key.parent).await? else {
        served.ledger.lock().remove(&key.parent);
        take_turn(engine, served, &key.parent, Turn::Done);
        return Ok(Done::default());
    };
    let began = Instant::now();
    let kept = served.ledger.lock().get_mut(&key.parent).and_then(|slot| slot.memory.take());
    let mut memory = kept.map_or_else(Memory::default, |memory| *memory);
    memory.departed.extend(departed);
    let watches = || served.parents.iter().map(|parents| &parents.watch);
    memory.cascade = watches().find_map(|watch| watch.cascade(&key.parent));
    let is_watched = watches().any(|watch| watch.read(|cache| cache.get(&key.parent).is_some()));
    let input = Input {
        operator: &served.operator,
        parent: &parent,
        resource: &resource,
        record_in_status: served.record_in_status && resource.has_status,
        shard: engine.options.shard.as_deref(),
        now: Timestamp::now(),
        hold_deletes: served.hold_deletes_until.and_then(|until| until.checked_duration_since(began)),
        mode: Mode::default(),
    };
    let mut world = Live { engine, served, key, interests: Vec::new(), written: Vec::new() };
    let outcome = plan::reconcile(&input, &mut memory, &mut world).await;
    let Live { interests, written, .. } = world;

    let memory = (!memory.is_empty()).then(|| Box::new(memory));
    keep(served, &key.parent, Slot { state: outcome.state, memory, interests: interests.into() });
    if outcome.state != State::Superseded {
        take_turn(engine, served, &key.parent, outcome.turn);
    }
    engine.metrics.count(&served.name, &outcome, began.elapsed());
    log(key, &outcome);
    for event in &outcome.events {
        Box::pin(engine.tell_parent(&resource.kind, &parent, event)).await;
    }
    // The watch brings a superseded parent back sooner than its backoff does, unless the watch is broken.
    // Of one that has left the selector, no watch tells.
    let failed =
        outcome.retry || outcome.state == State::Superseded || (!is_watched && outcome.state != State::Released);
    Ok(Done { failed, again_in: outcome.again_in, written })
}

/// The parent, if there is one to plan.
async fn find(engine: &Engine, served: &Served, name: &Name) -> Result<Option<(Arc<Resource>, Arc<Object>)>, Failure> {
    let watch = &served.operator.rule.watch;
    let Some(parents) = served.parents.iter().find(|parents| parents.watch.covers(name)) else { return Ok(None) };
    // A watch that recovers wakes all that it has.
    if parents.watch.settled().await.is_err() {
        return Ok(None);
    }
    let resource = engine.client.resource(&watch.kind).await?;
    let cached = parents.watch.read(|cache| cache.get(name).cloned());
    if cached.is_some() || watch.selector.is_empty() || resource.namespaced == name.namespace().is_empty() {
        return Ok(cached.map(|parent| (resource, parent)));
    }
    // To a watch, leaving its selector is like being deleted, but such a parent is still to be released.
    let parent = match Box::pin(engine.client.send(Request { resource: &resource, name, verb: Verb::Get })).await {
        Err(failure) if failure.kind == FailureKind::NotFound => return Ok(None),
        reply => reply?.object,
    };
    Ok((!watch.selector.matches_object(&parent.to_json())).then_some((resource, parent)))
}

fn keep(served: &Served, parent: &Name, mut slot: Slot) {
    let mut ledger = served.ledger.lock();
    let earlier = ledger.remove(parent).unwrap_or_default();
    if slot.state == State::Superseded {
        // The plan was cut short, and may not have come to all that the parent reads.
        slot.state = earlier.state;
        if slot.interests.len() < earlier.interests.len() {
            slot.interests = earlier.interests;
        }
    }
    if slot.state != State::Released {
        ledger.insert(parent.clone(), slot);
    }
}

fn take_turn(engine: &Engine, served: &Served, parent: &Name, turn: Turn) {
    if let Some(gate) = &mut *served.gate.lock() {
        gate.note(parent, turn);
        gate.invite(Timestamp::now()).iter().for_each(|next| engine.queue.wake(&served.name, next, Lane::Event, 0));
    }
}

fn log(key: &Key, outcome: &Outcome) {
    let (rule, parent) = (&*key.rule, tracing::field::display(&key.parent));
    for change in &outcome.changes {
        let verdict = format!("{:?}", change.verdict).to_lowercase();
        tracing::info!(rule, parent, kind = %change.kind.name, name = %change.name.name(), "child {verdict}");
    }
    for event in &outcome.events {
        match event.warning {
            true => tracing::warn!(rule, parent, reason = %event.reason, "{}", event.message),
            false => tracing::info!(rule, parent, reason = %event.reason, "{}", event.message),
        }
    }
    tracing::debug!(rule, parent, state = ?outcome.state, "planned");
}

/// Wakes the parents that left the rule's selector while nobody watched.
async fn sweep(engine: &Engine, served: &Served) -> Result<Done, Failure> {
    let rule = &served.operator.rule;
    let resource = engine.client.resource(&rule.watch.kind).await?;
    let has_left = |parent: &Arc<Object>| {
        let json = parent.to_json();
        let is_held = parent.meta().finalizers.iter().any(|finalizer| plan::is_held_by(rule, finalizer));
        // The engine may have died between writing a child and the record.
        let has_child = || !stamped(served.watches.iter(), rule, &parent.name).is_empty();
        !rule.watch.selector.matches_object(&json) && (is_held || Record::of(rule, &json).is_some() || has_child())
    };
    for scope in engine.parent_scopes(&resource, &Selector::default()) {
        let wake = |_, items: &[Item]| {
            for parent in items.iter().filter_map(Item::object).filter(has_left) {
                engine.queue.wake(&served.name, &parent.name, Lane::Backlog, 0);
            }
        };
        engine.client.pages(&Scope { metadata_only: !served.record_in_status, ..scope }, wake).await?;
    }
    Ok(Done::default())
}
