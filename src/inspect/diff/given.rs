//! The objects in the files of a diff.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use super::Setting;
use super::written::Written;
use crate::inspect::patiently;
use crate::kinds::Kind;
use crate::object::{FailureKind, Name, Object, Request, Verb};
use crate::plan::{Fixtures, Query};
use crate::rule::{Rule, scope};

/// By `Kind.group` and name. Of two with one name, the later counts.
#[derive(Default)]
pub(crate) struct Given(BTreeMap<String, BTreeMap<Name, Written>>);

impl Given {
    /// Keeps the parents, what the rules look up, and Namespaces. `home` is for those that name no namespace.
    pub async fn new(setting: &Setting<'_>, home: &str, objects: Vec<Value>) -> Result<Given> {
        let (mut given, fixtures) = (Given::default(), Fixtures::new(&[], home, Vec::new()));
        let client = setting.mirror.client();
        for object in objects {
            let kind = Kind::of(&object);
            let is_read = setting.rules.iter().any(|rule| Given::concerns(rule, &kind));
            if !is_read && !kind.is("", "Namespace") {
                continue;
            }
            let resource = match client.resource(&kind).await {
                Err(failure) if failure.kind == FailureKind::KindMissing => None,
                resource => Some(resource.with_context(|| format!("cannot look for {kind}"))?),
            };
            let mut object = fixtures.as_stored(object);
            if !resource.as_ref().map_or_else(|| scope::is_namespaced(&kind, setting.rules), |it| it.namespaced) {
                object["metadata"].as_object_mut().map(|metadata| metadata.remove("namespace"));
            }
            let (name, mut live) = (Name::of(&object), Value::Null);
            if let Some(resource) = resource.as_ref().filter(|_| is_read) {
                let reply = patiently(|| client.exchange(Request { resource, name: &name, verb: Verb::Get })).await;
                live = match reply.and_then(|reply| reply.whole()) {
                    Err(failure) if failure.kind == FailureKind::NotFound => Value::Null,
                    live => live.with_context(|| format!("cannot read the {} {name}", kind.name))?,
                };
            }
            given.0.entry(kind.qualified()).or_default().insert(name, Written::new(object, &live));
        }
        Ok(given)
    }

    /// Whether objects of this kind are the rule's parents, or are looked up by it.
    pub fn concerns(rule: &Rule, kind: &Kind) -> bool {
        rule.serves(kind) || rule.all_lookups().any(|lookup| lookup.target.kind.same_as(kind))
    }

    pub(super) fn of_kind(&self, kind: &Kind) -> impl Iterator<Item = (&Name, &Written)> + use<'_> {
        self.0.get(&kind.qualified()).into_iter().flatten()
    }

    pub(super) fn get(&self, kind: &Kind, name: &Name) -> Option<&Value> {
        self.0.get(&kind.qualified())?.get(name).map(|written| &written.object)
    }

    /// Makes what a query found in the cluster what it would find once the files are applied.
    pub(super) fn overlay(&self, kind: &Kind, query: &Query, found: &mut Vec<Arc<Object>>) {
        for (name, written) in self.of_kind(kind) {
            let live = found.iter().position(|it| it.name == *name).map(|index| found.remove(index).to_json());
            let object = written.applied_to(live.as_ref());
            let matches = match query {
                Query::Name(wanted) => wanted == name,
                Query::Selector { namespace, selector } => {
                    (namespace.is_empty() || namespace == name.namespace()) && selector.matches_object(&object)
                }
            };
            if matches {
                found.insert(found.partition_point(|it| it.name < *name), Object::new(object));
            }
        }
    }
}
