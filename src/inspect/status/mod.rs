//! How parents and their children stand, from their records, stamps and CRDs. It needs no rule.

mod kinds;
mod rollout;
mod tree;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use serde::Serialize;

pub use rollout::Rollout;
pub use tree::{Child, Parent, State};

use super::Mirror;
use super::mirror::Shared;
use crate::cluster::{Index, Scope};
use crate::kinds::Kind;
use crate::object::stamp::RULE_LABEL;
use crate::object::{Failure, FailureKind, Resource, Selector};
use crate::plan::record::{Entry, Record};

/// Which parents are asked about.
pub struct Question<'a> {
    /// As kubectl takes it: a kind, a plural or a short name, with or without its group.
    pub kind: Option<&'a str>,
    pub name: Option<&'a str>,
    /// Empty for all.
    pub namespace: &'a str,
    /// Whether cluster-scoped parents count.
    pub cluster_scoped: bool,
}

#[derive(Default, Serialize)]
pub struct Survey {
    pub parents: Vec<Parent>,
    pub rollouts: Vec<Rollout>,
    /// What could not be read.
    #[serde(skip)]
    pub gaps: Vec<String>,
}

pub async fn survey(mirror: &Mirror, question: &Question<'_>) -> Result<Survey> {
    let mut survey = Survey::default();
    let mut rollouts = rollout::Tally::default();
    for kinds::Served { resource, is_ours } in kinds::of_parents(mirror, question, &mut survey.gaps).await? {
        if !resource.namespaced && !question.cluster_scoped {
            continue;
        }
        let scope = Scope { name: question.name.map(String::from), ..scope(&resource, question.namespace) };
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
            let records: Vec<Record> = Record::all(&json).into_iter().filter_map(|(_, record)| record.ok()).collect();
            if is_ours || !records.is_empty() {
                children.read(records.iter().flat_map(|record| &record.children)).await;
                let reports =
                    is_ours || records.iter().any(|it| json["status"][crate::rule::RECORD_FIELD]["rule"] == it.rule);
                survey.parents.push(Parent::new(&json, &records, reports, |entry| children.health(entry)));
                records.iter().for_each(|record| rollouts.add(record, &object.name));
            }
        }
    }
    // One parent says nothing of how far a rollout has come.
    survey.rollouts = if question.name.is_some() { Vec::new() } else { rollouts.under_way() };
    Ok(survey)
}

/// A Secret's values are never fetched.
fn scope(resource: &Arc<Resource>, namespace: &str) -> Scope {
    let namespace = if resource.namespaced { namespace.into() } else { String::new() };
    Scope { namespace, metadata_only: resource.kind.is_secret(), ..Scope::all(resource.clone()) }
}

/// The objects of a kind that are children of any rule.
async fn stamped(mirror: &Mirror, kind: &Kind, namespace: &str) -> Result<Shared, Failure> {
    let resource = mirror.client().resource(kind).await?;
    let scope = Scope { selector: Selector::default().and_has(RULE_LABEL), ..scope(&resource, namespace) };
    mirror.cache(scope, Index::None).await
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
    fn health(&self, entry: &Entry) -> Result<Option<crate::kinds::Health>, Failure> {
        let Some(cache) = self.caches.get(&self.place_of(entry)) else { return Ok(None) };
        Ok(cache.clone()?.lock().get(&entry.name()).map(|object| object.health.clone()))
    }
}
