//! Planning parents under a version that does not run yet, with no write, to learn whether any wants a certain step.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::controller::Controller;
use super::queue::{Key, Queue};
use super::watches::Watches;
use super::world::Live;
use crate::cluster::Client;
use crate::kinds::Kind;
use crate::object::{Failure, FailureKind, Fetched, Name, Object, Request, Resource, Verb};
use crate::plan::{self, Input, Memory, Mode, Operator, Query, World};
use crate::rule::{Lookup, Step, Target};

/// Whether `step` of `next` has an object for any parent that `running` serves.
pub async fn any_parent_needs(
    client: &Client,
    watches: &Watches,
    queue: &Queue,
    running: &Controller,
    next: &Operator,
    step: &Step,
) -> bool {
    let has_same_parents = running.operator.rule.watch.kind.same_as(&next.rule.watch.kind);
    let Some(target) = step.target().filter(|_| has_same_parents) else { return false };
    // The running rule cannot tell which of the next one's names come from a Secret.
    let client = &client.discreet();
    for watch in running.watches.of_parents() {
        for parent in &watch.read(|cache| cache.all().cloned().collect::<Vec<_>>()) {
            let parent = &parent.expanded();
            // Of no rule, so that the queue does not take the trial for the parent's job.
            let key = &Key { rule: "".into(), subject: parent.name.clone().into() };
            let (subscriptions, written, was_displaced) = Default::default();
            let live = Live {
                client,
                watches,
                queue,
                controller: running,
                key,
                parent: &parent.name,
                subscriptions,
                written,
                was_displaced,
            };
            let input = Input {
                operator: next,
                parent,
                resource: watch.resource(),
                record_in_status: false,
                shard: watches.coverage().shard(),
                now: Timestamp::now(),
                hold_deletes: None,
                mode: Mode { assume_ready: true, ..Mode::default() },
            };
            let mut trial = Trial { live, parent, target, is_needed: false };
            Box::pin(plan::reconcile(&input, &mut Memory::default(), &mut trial)).await;
            if trial.is_needed {
                return true;
            }
            tokio::task::yield_now().await;
        }
    }
    false
}

/// Reads as the engine does, and sends nothing.
struct Trial<'a> {
    live: Live<'a>,
    parent: &'a Object,
    /// Known by its address, since other steps may have an equal one.
    target: &'a Target,
    is_needed: bool,
}

impl World for Trial<'_> {
    async fn resource(&mut self, kind: &Kind) -> Result<Arc<Resource>, Failure> {
        let resource = self.live.resource(kind).await;
        self.is_needed |= resource.is_err() && *kind == self.target.kind;
        resource
    }

    async fn child(&mut self, target: &Target, name: &Name) -> Result<Option<Arc<Object>>, Failure> {
        self.is_needed |= std::ptr::eq(target, self.target);
        self.live.child(target, name).await
    }

    fn stamped(&mut self) -> Vec<(Arc<Resource>, Arc<Object>)> {
        Vec::new()
    }

    async fn lookup(&mut self, lookup: &Lookup, query: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        self.is_needed |= std::ptr::eq(&lookup.target, self.target);
        self.live.lookup(lookup, query).await
    }

    async fn send(&mut self, request: Request<'_>) -> Result<Fetched, Failure> {
        let parent = self.parent.to_json();
        match request.verb {
            Verb::Apply(manifest) => Ok(Fetched::new(manifest.clone())),
            _ if *request.name == self.parent.name && parent["kind"] == request.resource.kind.name => {
                Ok(Fetched::new(parent))
            }
            _ => Err(Failure::new(FailureKind::Transient, "a trial sends nothing")),
        }
    }

    fn random(&mut self, length: usize) -> Result<String, Failure> {
        Ok("x".repeat(length))
    }

    fn admit(&mut self) -> bool {
        true
    }
}
