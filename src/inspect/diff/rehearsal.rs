//! A world for the planner in which reads are real and writes are dry runs.
//!
//! A dry run leaves nothing behind, so what depends on an earlier write of the same plan is answered here.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::Setting;
use super::given::Given;
use crate::cluster::{Client, Index, Scope, parent_term};
use crate::inspect::mirror::Shared;
use crate::inspect::patiently;
use crate::kinds::Kind;
use crate::object::stamp::RULE_LABEL;
use crate::object::{
    Failure, FailureKind, Fetched, Name, Object, Request, Resource, Selector, Served, Verb, fields, json,
};
use crate::plan::{Query, World};
use crate::rule::crd::installed;
use crate::rule::{Find, Lookup, Reach, Rule, Target};

/// The children of all parents, for each kind that a rule makes.
pub(super) type Children = Vec<(Arc<Resource>, Shared)>;

pub(super) async fn children(setting: &Setting<'_>, rule: &Rule, parents: &Resource) -> Result<Children, Failure> {
    let mut stays_home = BTreeMap::new();
    for (_, child) in rule.children() {
        *stays_home.entry(&child.target.kind).or_insert(parents.namespaced) &= child.target.reach == Reach::Parent;
    }
    let mut children = Vec::new();
    for (kind, stays_home) in stays_home {
        let resource = match setting.mirror.client().resource(kind).await {
            Err(failure) if failure.kind == FailureKind::KindMissing => continue,
            resource => resource?,
        };
        let namespace = if stays_home { setting.namespace.into() } else { String::new() };
        let scope =
            Scope { namespace, selector: Selector::default().and_has(RULE_LABEL), ..Scope::all(resource.clone()) };
        children.push((resource, setting.mirror.cache(scope, Index::Parent).await?));
    }
    Ok(children)
}

/// One object that the plan met.
#[derive(Default)]
pub(super) struct Trace {
    pub before: Option<Arc<Object>>,
    /// As the last write would leave it.
    pub after: Option<Arc<Object>>,
    deleted: bool,
    /// Its `managedFields`, if the plan took fields over from other managers.
    owners: Option<Vec<Value>>,
    /// The last dry run that passed, of what an apply would give once the way is cleared.
    trial: Option<Arc<Object>>,
}

pub(super) struct Rehearsal<'a> {
    setting: &'a Setting<'a>,
    given: &'a Given,
    client: Client,
    children: &'a Children,
    kind: &'a Kind,
    /// As the plan would leave it. Its CRD may be yet to change, so the server cannot judge writes to it.
    pub parent: Value,
    pub traces: BTreeMap<(Kind, Name), Trace>,
    /// Every Secret that was read.
    pub secrets: Vec<Arc<Object>>,
}

impl<'a> Rehearsal<'a> {
    pub fn new(
        setting: &'a Setting,
        given: &'a Given,
        kind: &'a Kind,
        parent: &Arc<Object>,
        children: &'a Children,
    ) -> Rehearsal<'a> {
        let client = setting.mirror.client().dry_run();
        let secrets = kind.is_secret().then(|| parent.clone()).into_iter().collect();
        Rehearsal { setting, given, client, children, kind, parent: parent.to_json(), traces: BTreeMap::new(), secrets }
    }

    async fn ask(&self, request: Request<'_>) -> Result<Fetched, Failure> {
        patiently(|| self.client.send(request.clone())).await
    }

    fn trace(&mut self, kind: &Kind, name: &Name) -> &mut Trace {
        self.traces.entry((kind.clone(), name.clone())).or_default()
    }

    fn note_secrets(&mut self, kind: &Kind, objects: &[Arc<Object>]) {
        self.secrets.extend(objects.iter().filter(|_| kind.is_secret()).cloned());
    }

    fn saw(&mut self, kind: &Kind, object: &Arc<Object>) {
        self.note_secrets(kind, std::slice::from_ref(object));
        self.trace(kind, &object.name).before = Some(object.clone());
    }

    /// A kind whose CRD one of the rules would install.
    fn promised(&self, kind: &Kind) -> Option<Arc<Resource>> {
        let crd = self.setting.rules.iter().filter(|rule| rule.watch.kind == *kind).find_map(|it| it.crd.as_ref())?;
        installed::stored_resource(&crd.manifest)
    }

    /// The patch that does to the stored object what the plan's last write and this patch would do together.
    fn on_top_of_last_write(&mut self, kind: &Kind, name: &Name, patch: &Value) -> Value {
        let Trace { before: Some(before), after: Some(after), .. } = self.trace(kind, name) else {
            return patch.clone();
        };
        let mut wanted = after.to_json();
        json::merge(&mut wanted, patch.clone());
        json::drop_nulls(&mut wanted);
        json::merge_patch(&before.to_json(), &wanted).unwrap_or_else(|| patch.clone())
    }

    /// Each dry run starts from the stored object, so what it changes is laid over the plan's last write.
    async fn apply_patch(&mut self, request: Request<'_>) -> Result<Fetched, Failure> {
        let (kind, name) = (&request.resource.kind, request.name);
        let before = match self.trace(kind, name).before.clone() {
            Some(before) => before,
            None => match (self.ask(Request { verb: Verb::Get, ..request }).await, self.given.get(kind, name)) {
                (Err(failure), Some(written)) if is_absent(&failure) => Object::new(written.clone()),
                (reply, _) => reply?.object,
            },
        };
        self.saw(kind, &before);
        let reply = match request.verb {
            // Only a file has the target, so the server has nothing to apply to.
            Verb::ApplyAs { body, .. } if before.meta().uid.is_empty() => {
                let mut object = before.to_json();
                json::merge(&mut object, body.clone());
                object["metadata"].as_object_mut().map(|metadata| metadata.remove("uid"));
                Fetched::new(object)
            }
            _ => self.ask(request).await?,
        };
        let mut after = self.trace(kind, name).after.as_ref().unwrap_or(&before).to_json();
        json::merge_patch(&before.to_json(), &reply.object.to_json())
            .into_iter()
            .for_each(|it| json::merge(&mut after, it));
        json::drop_nulls(&mut after);
        let after = Object::new(after);
        self.note_secrets(kind, std::slice::from_ref(&after));
        self.trace(kind, name).after = Some(after);
        Ok(reply)
    }

    /// Where owner references are enforced, the server refuses one to a kind that it does not serve yet.
    async fn without_unknown_owner(&self, body: &Value) -> Option<Value> {
        self.parent["metadata"]["resourceVersion"].is_null().then_some(())?;
        self.client.resource(self.kind).await.err()?;
        let mut body = body.clone();
        body["metadata"].as_object_mut()?.remove("ownerReferences");
        Some(body)
    }

    /// Makes up for the failures that come only from an earlier write having been a dry run.
    async fn apply(&mut self, resource: &Arc<Resource>, name: &Name, body: &Value) -> Result<Fetched, Failure> {
        let (kind, as_sent) = (&resource.kind, || Ok(Fetched::new(body.clone())));
        let (namespaces, namespace) = (Kind::new("v1", "Namespace"), Name::new("", name.namespace()));
        let is_namespace_new =
            self.trace(&namespaces, &namespace).after.is_some() || self.given.get(&namespaces, &namespace).is_some();
        let unowned = self.without_unknown_owner(body).await;
        let trace = self.trace(kind, name);
        if trace.deleted {
            return as_sent();
        }
        let (taken_over, trial) = (trace.owners.clone().zip(trace.before.clone()), trace.trial.clone());
        let send = async |verb: Verb<'_>| self.ask(Request { resource, name, verb }).await;
        match (send(Verb::Apply(unowned.as_ref().unwrap_or(body))).await, taken_over) {
            (Err(failure), _) if failure.kind == FailureKind::NotFound && is_namespace_new => as_sent(),
            (Err(failure), _) if failure.kind == FailureKind::KindMissing && self.promised(kind).is_some() => as_sent(),
            // What was taken over and is not in the manifest would go. The server then puts its defaults back.
            (Ok(reply), Some((owners, live))) => {
                let mut object = reply.object.to_json();
                fields::drop_released(&mut object, &owners, &reply.managed_fields);
                match json::merge_patch(&live.to_json(), &object) {
                    Some(patch) => send(Verb::Patch(&patch)).await,
                    None => Ok(reply),
                }
            }
            // What stands in the way would be gone by now.
            (Err(failure), _) if failure.kind == FailureKind::Invalid => {
                trial.map(|object| Fetched { object, managed_fields: Vec::new() }).ok_or(failure)
            }
            (reply, _) => reply,
        }
    }
}

fn is_absent(failure: &Failure) -> bool {
    matches!(failure.kind, FailureKind::NotFound | FailureKind::KindMissing)
}

impl World for Rehearsal<'_> {
    async fn resource(&mut self, kind: &Kind) -> Result<Arc<Resource>, Failure> {
        match self.client.resource(kind).await {
            Err(failure) if failure.kind == FailureKind::KindMissing => self.promised(kind).ok_or(failure),
            resource => resource,
        }
    }

    async fn child(&mut self, target: &Target, name: &Name) -> Result<Option<Arc<Object>>, Failure> {
        let cache = self.children.iter().find(|(resource, _)| resource.kind == target.kind);
        let found = cache.and_then(|(_, cache)| cache.lock().get(name).cloned());
        Ok(found.inspect(|object| self.saw(&target.kind, object)))
    }

    fn stamped(&mut self) -> Vec<(Arc<Resource>, Arc<Object>)> {
        let name = Name::of(&self.parent);
        let term = parent_term(&self.kind.name, name.namespace(), name.name());
        let is_named =
            |object: &&Arc<Object>| object.meta().stamp().is_some_and(|it| it.names_parent(self.kind, &name));
        let of_kind = |(resource, cache): &(Arc<Resource>, Shared)| {
            cache.lock().filed(term, "").filter(is_named).map(|it| (resource.clone(), it.clone())).collect::<Vec<_>>()
        };
        self.children.iter().flat_map(of_kind).collect()
    }

    async fn list(
        &mut self,
        resource: &Arc<Resource>,
        namespace: &str,
        selector: Selector,
    ) -> Result<Vec<Arc<Object>>, Failure> {
        let scope = Scope { namespace: namespace.into(), selector, ..Scope::all(resource.clone()) };
        patiently(|| self.client.list(&scope)).await
    }

    async fn served(&mut self) -> Result<Arc<Served>, Failure> {
        self.client.served().await
    }

    async fn lookup(&mut self, lookup: &Lookup, query: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        let resource = self.resource(&lookup.target.kind).await?;
        let found = match (query, &lookup.find) {
            (Query::Name(name), _) => {
                self.ask(Request { resource: &resource, name, verb: Verb::Get }).await.map(|it| vec![it.object])
            }
            (Query::Selector { namespace, selector }, find) => {
                let common = if let Find::Selector { common, .. } = find { common } else { selector };
                let scope = Scope { namespace: namespace.clone(), selector: common.clone(), ..Scope::all(resource) };
                let cache = self.setting.mirror.cache(scope, Index::Labels).await;
                cache.map(|cache| cache.lock().select(namespace, selector))
            }
        };
        let mut found = match found {
            Err(failure) if is_absent(&failure) => Vec::new(),
            found => found?,
        };
        self.note_secrets(&lookup.target.kind, &found);
        self.given.overlay(&lookup.target.kind, query, &mut found);
        self.note_secrets(&lookup.target.kind, &found);
        // As in the engine, since the limits on a template count what it is given.
        if let Some(projection) = &lookup.projection {
            found.iter_mut().for_each(|object| *object = object.projected(projection));
        }
        Ok(found)
    }

    async fn send(&mut self, request: Request<'_>) -> Result<Fetched, Failure> {
        let Request { resource, name, verb } = request;
        let kind = &resource.kind;
        if let Verb::ApplyAs { .. } = verb {
            return self.apply_patch(request).await;
        } else if kind == self.kind && *name == Name::of(&self.parent) {
            if let Verb::Patch(patch) | Verb::PatchStatus(patch) = verb {
                json::merge(&mut self.parent, patch.clone());
                json::drop_nulls(&mut self.parent);
            }
            return Ok(Fetched::new(self.parent.clone()));
        }
        let reply = match verb {
            Verb::Apply(body) => self.apply(resource, name, body).await?,
            Verb::Patch(patch) => {
                let patch = self.on_top_of_last_write(kind, name, patch);
                self.ask(Request { verb: Verb::Patch(&patch), ..request }).await?
            }
            _ => self.ask(request).await?,
        };
        match verb {
            Verb::Get => self.saw(kind, &reply.object),
            Verb::Delete { .. } | Verb::DeleteOrphaning { .. } => self.trace(kind, name).deleted = true,
            // One with no precondition only probes for a freeze.
            Verb::DryRunPatch(patch) if patch["metadata"]["resourceVersion"].is_null() => {}
            Verb::DryRunPatch(_) => self.trace(kind, name).trial = Some(reply.object.clone()),
            Verb::DryRunCreate(_) => {}
            Verb::Patch(patch) if patch["metadata"]["managedFields"].is_array() => {
                self.trace(kind, name).owners = patch["metadata"]["managedFields"].as_array().cloned();
            }
            _ => {
                self.note_secrets(kind, std::slice::from_ref(&reply.object));
                self.trace(kind, name).after = Some(reply.object.clone());
            }
        }
        Ok(reply)
    }

    fn random(&mut self, length: usize) -> Result<String, Failure> {
        Ok("x".repeat(length))
    }

    fn admit(&mut self) -> bool {
        true
    }
}
