//! Reading the parents that are asked about, and the children that their records name.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use super::kinds;
use super::question::{Question, scope, stamped};
use super::rollout::{Rollout, Tally};
use super::tree::{Conditions, Parent};
use crate::cluster::{Index, Scope};
use crate::inspect::Mirror;
use crate::inspect::mirror::Shared;
use crate::kinds::Kind;
use crate::object::stamp::Stamp;
use crate::object::{Failure, FailureKind, Name, Object};
use crate::plan::record::{Entry, Location};
use crate::plan::stored::Stored;
use crate::rule::{RECORD_FIELD, built_in_health};

#[derive(Default, Serialize)]
pub struct Survey {
    pub parents: Vec<Parent>,
    pub rollouts: Vec<Rollout>,
    /// What could not be read.
    #[serde(skip)]
    pub gaps: Vec<String>,
}

/// A [`Survey`], with each parent's next wake-up.
#[derive(Default, Serialize)]
pub(crate) struct Overview {
    pub parents: Vec<Timed>,
    pub rollouts: Vec<Rollout>,
    #[serde(skip)]
    pub gaps: Vec<String>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Timed {
    #[serde(flatten)]
    pub parent: Parent,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wakes_at: Option<Timestamp>,
}

impl std::ops::Deref for Timed {
    type Target = Parent;

    fn deref(&self) -> &Parent {
        &self.parent
    }
}

pub async fn survey(mirror: &Mirror, question: &Question<'_>) -> Result<Survey> {
    let Overview { parents, rollouts, gaps } = overview(mirror, question).await?;
    Ok(Survey { parents: parents.into_iter().map(|it| it.parent).collect(), rollouts, gaps })
}

pub(crate) async fn overview(mirror: &Mirror, question: &Question<'_>) -> Result<Overview> {
    let mut survey = Overview::default();
    let mut rollouts = Tally::default();
    for served in kinds::of_parents(mirror, question, &mut survey.gaps).await? {
        let resource = &served.resource;
        if !resource.namespaced && !question.cluster_scoped {
            continue;
        }
        let scope = Scope { name: question.name.map(String::from), ..scope(resource, question.namespace) };
        let objects: Vec<_> = match mirror.cache(scope, Index::None).await {
            Ok(cache) => cache.lock().all().cloned().collect(),
            Err(failure) if failure.kind == FailureKind::KindMissing => continue,
            Err(failure) if failure.kind == FailureKind::Forbidden && question.kind.is_none() => {
                survey.gaps.push(failure.message);
                continue;
            }
            Err(failure) => return Err(failure).with_context(|| format!("cannot list {}", resource.plural)),
        };
        let mut children = Children { mirror, namespace: question.namespace, caches: HashMap::new() };
        for object in objects {
            let json = object.to_json();
            let found = Stored::all(&json);
            // The engine writes conditions only under a rule with `crd`, whose record is in the status if that can hold it.
            let reporter = found.iter().find(|it| it.location == Location::Status).map(|it| it.rule.clone());
            let is_awaited = json["status"].get(RECORD_FIELD).is_none() && served.awaits(&json);
            let mut records: Vec<Stored> = found.into_iter().filter_map(|it| it.record.ok()).collect();
            children.read(records.iter().flat_map(|it| &it.record.children)).await;
            records.retain(|stored| !children.is_inherited(stored, &resource.kind, &object.name));
            let conditions = match &reporter {
                Some(rule) => Conditions::Of(rule),
                None if is_awaited => Conditions::Awaited,
                None if records.is_empty() => continue,
                None => Conditions::None,
            };
            let health =
                |entry: &Entry| Ok(children.live(entry)?.map(|object| built_in_health(&entry.kind(), &object)));
            let wakes_at = records.iter().filter_map(|stored| stored.extras.wake).min();
            survey.parents.push(Timed { parent: Parent::new(&json, &records, conditions, health), wakes_at });
            records.iter().for_each(|stored| rollouts.add(&stored.record, &object.name));
        }
    }
    // One parent says nothing of how far a rollout has come.
    survey.rollouts = if question.name.is_some() { Vec::new() } else { rollouts.under_way() };
    Ok(survey)
}

/// The children that records name.
struct Children<'a> {
    mirror: &'a Mirror,
    namespace: &'a str,
    caches: HashMap<(Kind, &'a str), Result<Shared, Failure>>,
}

impl<'a> Children<'a> {
    /// Whoever asks about one namespace may be allowed no other, so all are read only for a child that is elsewhere.
    fn place_of(&self, entry: &Entry) -> (Kind, &'a str) {
        (entry.kind(), if entry.namespace == self.namespace { self.namespace } else { "" })
    }

    async fn read(&mut self, entries: impl Iterator<Item = &Entry>) {
        let places = entries.map(|entry| self.place_of(entry)).filter(|place| !self.caches.contains_key(place));
        let places: BTreeSet<_> = places.collect();
        let caches = join_all(places.iter().map(|(kind, namespace)| stamped(self.mirror, kind, namespace))).await;
        self.caches.extend(places.into_iter().zip(caches));
    }

    /// None for a child that is not there.
    fn live(&self, entry: &Entry) -> Result<Option<Arc<Object>>, Failure> {
        let Some(cache) = self.caches.get(&self.place_of(entry)) else { return Ok(None) };
        Ok(cache.clone()?.lock().get(&entry.name()).cloned())
    }

    /// Whether the record is another object's, as that of a Deployment is on its ReplicaSets.
    fn is_inherited(&self, stored: &Stored, kind: &Kind, name: &Name) -> bool {
        if let Some(seal) = stored.extras.seal {
            return seal != Stamp::seal(kind, name);
        }
        let live = stored.record.children.iter().filter_map(|entry| self.live(entry).ok()?);
        let mut claims = live.filter_map(|child| Some(child.meta().stamp()?.names_parent(kind, name))).peekable();
        claims.peek().is_some() && !claims.any(|is_own| is_own)
    }
}
