//! Whether a new version of a rule can work, judged while the last one still runs and before anything is written.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;

use super::controller::{Controller, RuleWatches};
use super::needs::{self, Need};
use super::queue::Queue;
use super::trial;
use super::watches::Watches;
use crate::cluster::{Client, Namespaces};
use crate::kinds::Kind;
use crate::object::{Failure, FailureKind, Name, Request, Resource, Verb};
use crate::plan::Operator;
use crate::rule::Reach;

/// In how many of the parents' namespaces a write is asked about, if it is not allowed in all.
const SAMPLED_NAMESPACES: usize = 16;

/// What keeps a version from working.
#[derive(Debug, thiserror::Error)]
#[error("the last version runs on until this one can work: {subject}: {failure}")]
pub struct Obstacle {
    /// The step, or the parents.
    subject: String,
    failure: Failure,
}

/// How far the activation has come.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// The parents' kind is not served yet. Rules that need each other's new kinds would wait for ever, so a kind that
    /// is missing is no obstacle to the CRD.
    BeforeOwnKind,
    Final,
}

pub struct Preflight<'a> {
    /// A dry-run client that a standby may use too.
    pub reviewer: &'a Client,
    pub watches: &'a Watches,
    pub queue: &'a Queue,
    pub running: &'a Controller,
    pub next: &'a Operator,
}

impl Preflight<'_> {
    /// `started` are the next version's watches.
    pub async fn check(&self, started: &RuleWatches, stage: Stage) -> Result<(), Obstacle> {
        let rule = &self.next.rule;
        let needs = needs::added(&self.running.operator.rule, rule);
        let mut unwanted = Vec::new();
        for need in &needs {
            if need.step.is_some_and(|step| unwanted.contains(&step)) {
                continue;
            }
            let Err(failure) = self.probe(need, started).await else { continue };
            // A chart's `kinds` are all that it could make, and many are for add-ons that a cluster may lack.
            let is_optional = |step: usize| rule.steps[step].chart().is_some() || needs::may_install(rule, step);
            let may_come = || stage == Stage::BeforeOwnKind || need.step.is_some_and(is_optional);
            if failure.kind == FailureKind::KindMissing && may_come() {
                continue;
            }
            let Some(index) = need.step else { return Err(Obstacle { subject: "the parents".into(), failure }) };
            let step = &rule.steps[index];
            if !needs::is_conditional(step)
                || trial::any_parent_needs(self.reviewer, self.watches, self.queue, self.running, self.next, step).await
            {
                return Err(Obstacle { subject: step.label(), failure });
            }
            unwanted.push(index);
        }
        Ok(())
    }

    async fn probe(&self, need: &Need, started: &RuleWatches) -> Result<(), Failure> {
        let resource = self.reviewer.resource(&need.kind).await?;
        let places = self.watches.coverage().namespaces(&resource, &need.reach, Namespaces::All);
        if need.verb == "list" {
            let watches: Vec<_> = started.all().filter(|watch| watch.resource().kind == resource.kind).collect();
            if watches.is_empty() {
                return Err(Failure::new(FailureKind::Transient, format!("{} is not watched yet", need.kind)));
            }
            let is_new = |watch: &&Arc<_>| !self.running.watches.all().any(|old| Arc::ptr_eq(old, watch));
            for watch in watches.into_iter().filter(is_new).collect::<Vec<_>>() {
                watch.informer.synced().await?;
            }
            return Ok(());
        }
        let is_polled = need.verb == "watch" && !self.reviewer.can_watch(&need.kind);
        if is_polled || (need.subresource.is_some() && !resource.has_status) {
            return Ok(());
        }
        // Every watch must open, but rights to single objects may be granted namespace by namespace, as parents come.
        let is_local = need.verb != "watch" && resource.namespaced && !matches!(need.reach, Reach::Namespace(_));
        for place in places {
            let may = self.is_allowed(need, &resource, place).await?
                || (is_local && self.suffices(need, &resource, place).await?);
            if !may {
                let subresource = need.subresource.map(|it| format!("/{it}")).unwrap_or_default();
                let place = if let Namespaces::Only(it) = place { format!(" in {it}") } else { String::new() };
                let (verb, plural, kind) = (need.verb, &resource.plural, &need.kind);
                let message = format!("it is forbidden to {verb} {plural}{subresource}{place}, for {kind}");
                return Err(Failure::new(FailureKind::Forbidden, message));
            }
        }
        Ok(())
    }

    /// For a place in which a verb is not allowed throughout: whether it is allowed where a parent is, or none is there.
    async fn suffices(&self, need: &Need, resource: &Resource, place: Namespaces<'_>) -> Result<bool, Failure> {
        let mut namespaces = BTreeSet::new();
        for watch in self.running.watches.of_parents() {
            watch.read(|cache| {
                let here = cache.all().filter(|parent| place.contain(&parent.name));
                namespaces.extend(here.map(|parent| parent.name.namespace().to_owned()));
            });
        }
        for namespace in namespaces.iter().take(SAMPLED_NAMESPACES) {
            if self.is_allowed(need, resource, Namespaces::from_field(namespace)).await? {
                return Ok(true);
            }
        }
        Ok(namespaces.is_empty())
    }

    /// Asks the server's authorizer. Where it will not say, the verb counts as allowed.
    async fn is_allowed(&self, need: &Need, of: &Resource, place: Namespaces<'_>) -> Result<bool, Failure> {
        let kind = Kind::new("authorization.k8s.io/v1", "SelfSubjectAccessReview");
        let review = json!({
            "apiVersion": kind.api_version,
            "kind": kind.name,
            "spec": {"resourceAttributes": {
                "verb": need.verb,
                "group": of.kind.group(),
                "resource": of.plural,
                "subresource": need.subresource,
                "name": need.name,
                "namespace": if let Namespaces::Only(namespace) = place { namespace } else { "" },
            }},
        });
        let plural = "selfsubjectaccessreviews".into();
        let resource = &Arc::new(Resource { kind, plural, namespaced: false, has_status: false });
        match self
            .reviewer
            .send(Request { resource, name: &Name::new("", "review"), verb: Verb::Create(&review) })
            .await
        {
            Ok(reply) => Ok(reply.object.to_json()["status"]["allowed"] != false),
            Err(failure) if failure.kind == FailureKind::Transient => Err(failure),
            Err(_) => Ok(true),
        }
    }
}
