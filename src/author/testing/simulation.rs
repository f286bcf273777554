//! Fixtures that last from step to step, and do what the steps need of an API server and its garbage collector.

use std::sync::Arc;

use futures_util::FutureExt;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::applying::{applied, patched};
use crate::kinds::Kind;
use crate::object::stamp::{SHARD_LABEL, STAMP_ANNOTATION, Stamp};
use crate::object::{Failure, Fetched, Name, Object, Request, Resource, Served, Verb, json};
use crate::plan::{self, Fixtures, Input, Memory, Mode, Operator, Query, Reason, Report, World};
use crate::rule::{Lookup, Target};

pub(super) const PARENT_UID: &str = "00000000-0000-0000-0000-000000000000";
pub(super) const MAX_RECONCILES: usize = 30;
/// Holds a deleted child until the next step, as its controller would for a while.
const FINALIZER: &str = "stand-in.bylaw.dev/next-step";

pub(super) struct Simulation<'a> {
    fixtures: Fixtures<'a>,
    operator: &'a Operator,
    parent: Name,
    /// The last `resourceVersion` that was given out.
    version: u64,
    step: usize,
    deleted: Vec<(String, String)>,
    /// What the last reconcile rendered, in order.
    rendered: Vec<Name>,
    /// The id of each child that waited in it, with the reason.
    waiting: Vec<(String, String)>,
}

pub(super) struct Settled {
    /// Of the last reconcile; none if there was no parent to reconcile.
    pub report: Option<Report>,
    /// The id and the name of each child that was deleted on the way.
    pub deleted: Vec<(String, String)>,
    pub has_expired: bool,
}

impl<'a> Simulation<'a> {
    /// The error has each fault of the parent.
    pub fn new(mut fixtures: Fixtures<'a>, operator: &'a Operator, parent: &Value) -> Result<Self, Vec<String>> {
        let mut parent = fixtures.validated(operator, parent)?;
        parent["metadata"]["uid"] = PARENT_UID.into();
        let objects = std::mem::take(fixtures.objects_mut());
        let (deleted, rendered, waiting) = Default::default();
        let mut simulation = Simulation {
            fixtures,
            operator,
            parent: Name::of(&parent),
            version: 0,
            step: 0,
            deleted,
            rendered,
            waiting,
        };
        objects.into_iter().chain([parent]).for_each(|object| drop(simulation.store(object)));
        Ok(simulation)
    }

    fn find(&self, kind: &Kind, name: &Name) -> Option<&Value> {
        self.fixtures.position(kind, name).map(|index| &self.fixtures.objects()[index])
    }

    pub fn parent(&self) -> Option<&Value> {
        self.find(&self.operator.rule.watch.kind, &self.parent)
    }

    fn child_id<'o>(&self, object: &'o Value) -> Option<&'o str> {
        let stamp = Stamp::parse(object["metadata"]["annotations"][STAMP_ANNOTATION].as_str()?)?;
        stamp.names_parent(&self.operator.rule.watch.kind, &self.parent).then_some(stamp.child)
    }

    /// The objects of a child, in the order of its `for`.
    pub fn children(&self, id: &str) -> Vec<Value> {
        let objects = self.fixtures.objects().iter().filter(|object| self.child_id(object) == Some(id));
        let mut objects: Vec<Value> = objects.cloned().collect();
        objects.sort_by_key(|object| self.rendered.iter().position(|it| *it == Name::of(object)).unwrap_or(usize::MAX));
        objects
    }

    pub fn why_waiting(&self, id: &str) -> Option<&str> {
        self.waiting.iter().find(|(waiting, _)| waiting == id).map(|(_, why)| why.as_str())
    }

    /// Creates an object, or merges this into the one with its name.
    pub fn merge(&mut self, object: Value) {
        let name = Name::of(&self.fixtures.as_stored(object.clone()));
        let mut merged = self.find(&Kind::of(&object), &name).cloned().unwrap_or_default();
        json::merge(&mut merged, object);
        json::drop_nulls(&mut merged);
        self.store(self.fixtures.as_stored(merged));
    }

    /// The error has each fault, and then the parent stays as it was.
    pub fn change_parent(&mut self, change: Value) -> Result<(), Vec<String>> {
        let Some(mut parent) = self.parent().cloned() else { return Ok(()) };
        json::merge(&mut parent, change);
        json::drop_nulls(&mut parent);
        self.store(self.fixtures.validated(self.operator, &parent)?);
        Ok(())
    }

    pub fn delete_parent(&mut self) {
        if let Some(parent) = self.parent().cloned() {
            self.store(self.terminating(parent));
        }
    }

    /// Sets the clock, and lets the children go that the last step deleted.
    pub fn begin_step(&mut self, now: Option<Timestamp>) {
        self.step += 1;
        now.into_iter().for_each(|now| self.fixtures.set_now(now));
        self.fixtures.objects_mut().retain(|object| !finalizers(object).contains(&FINALIZER.into()));
    }

    /// Reconciles until that changes nothing. None if it goes on and on.
    pub fn settle(&mut self) -> Option<Settled> {
        let (mut report, mut version, mut has_expired) = (None, None, false);
        for _ in 0..MAX_RECONCILES {
            self.collect_garbage();
            match self.parent().cloned() {
                Some(parent) if version.replace(self.version) != Some(self.version) => {
                    has_expired |= report.insert(self.reconcile(parent)).has_expired;
                }
                _ => return Some(Settled { report, deleted: std::mem::take(&mut self.deleted), has_expired }),
            }
        }
        None
    }

    fn reconcile(&mut self, parent: Value) -> Report {
        let operator = self.operator;
        let input = Input {
            mode: Mode { keep_manifests: true, assume_ready: false, assume_ours: true },
            record_in_status: operator.rule.crd.is_some(),
            resource: &self.fixtures.describe(&operator.rule.watch.kind),
            shard: parent["metadata"]["labels"][SHARD_LABEL].as_str(),
            parent: &Object::new(parent.clone()),
            operator,
            hold_deletes: None,
            now: self.fixtures.now(),
        };
        let report = plan::reconcile_in_detail(&input, &mut Memory::default(), self).now_or_never();
        let report = report.expect("fixtures answer at once");
        self.rendered = report.outcome.rendered.iter().map(|it| Name::of(&it.manifest)).collect();
        let waits = report.problems.iter().map(|it| &it.listed).filter(|it| it.reason == Reason::Waiting);
        self.waiting = waits.filter_map(|it| Some((it.child.clone()?, it.message.clone()))).collect();
        report
    }

    /// Lets a deleted parent go once nothing holds it, and deletes what it owns.
    fn collect_garbage(&mut self) {
        if !self.parent().is_some_and(|parent| is_terminating(parent) && finalizers(parent).is_empty()) {
            return;
        }
        self.fixtures.objects_mut().retain(|object| object["metadata"]["uid"] != PARENT_UID);
        for object in self.fixtures.objects().to_vec() {
            if json::items(&object["metadata"]["ownerReferences"]).iter().any(|owner| owner["uid"] == PARENT_UID) {
                self.delete(object);
            }
        }
    }

    fn terminating(&self, mut object: Value) -> Value {
        object["metadata"]["deletionTimestamp"] = self.fixtures.now().to_string().into();
        object
    }

    fn delete(&mut self, object: Value) -> Value {
        if is_terminating(&object) {
            return object;
        }
        self.deleted.extend(self.child_id(&object).map(|id| (id.to_owned(), Name::of(&object).name().to_owned())));
        let mut object = self.terminating(object);
        object["metadata"]["finalizers"] = finalizers(&object).iter().cloned().chain([FINALIZER.into()]).collect();
        self.store(object)
    }

    /// Puts an object in place of the one with its name, and gives it as it is stored.
    fn store(&mut self, object: Value) -> Value {
        let index = self.fixtures.position(&Kind::of(&object), &Name::of(&object));
        let objects = self.fixtures.objects_mut();
        let index = index.unwrap_or_else(|| {
            objects.push(Value::Null);
            objects.len() - 1
        });
        if let Some(changed) = versioned(&objects[index], object, self.version + 1) {
            (objects[index], self.version) = (changed, self.version + 1);
        }
        objects[index].clone()
    }
}

/// The new object, with the UID, generation and version that a server gives it. None if nothing has changed.
fn versioned(old: &Value, mut new: Value, version: u64) -> Option<Value> {
    let generation = match old["metadata"]["generation"].as_i64() {
        Some(generation) => generation.saturating_add(i64::from(!body(old).eq(body(&new)))),
        None => new["metadata"]["generation"].as_i64().unwrap_or(1),
    };
    let uid = [old, &new].iter().find_map(|it| it["metadata"]["uid"].as_str()).map(String::from);
    new["metadata"]["uid"] = uid.unwrap_or_else(|| format!("00000000-0000-0000-0000-{version:012}")).into();
    new["metadata"]["generation"] = generation.into();
    new["metadata"]["resourceVersion"] = old["metadata"]["resourceVersion"].clone();
    (new != *old).then(|| {
        new["metadata"]["resourceVersion"] = version.to_string().into();
        new
    })
}

/// The fields whose change raises the generation.
fn body(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten().filter(|(key, _)| *key != "metadata" && *key != "status")
}

fn finalizers(object: &Value) -> &[Value] {
    json::items(&object["metadata"]["finalizers"])
}

fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

impl World for Simulation<'_> {
    async fn send(&mut self, request: Request<'_>) -> Result<Fetched, Failure> {
        let (kind, name) = (&request.resource.kind, request.name);
        let stored = match (request.verb, self.find(kind, name).cloned()) {
            (Verb::Apply(manifest), old) => self.store(applied(old.unwrap_or_else(|| json!({})), manifest)),
            (Verb::ApplyAs { body, manager, .. }, Some(old)) => self.store(patched(old, body, manager)),
            (Verb::Delete { .. }, Some(old)) if old["metadata"]["uid"] == PARENT_UID => {
                self.store(self.terminating(old))
            }
            (Verb::Delete { .. } | Verb::DeleteOrphaning { .. }, Some(old)) => self.delete(old),
            _ => {
                let mut trial = self.fixtures.clone();
                let reply = trial.send(request.clone()).await?;
                let Some(index) = trial.position(kind, name) else { return Ok(reply) };
                self.store(trial.objects_mut().swap_remove(index))
            }
        };
        Ok(Fetched::new(stored))
    }

    fn stamped(&mut self) -> Vec<(Arc<Resource>, Arc<Object>)> {
        let children = self.fixtures.objects().iter().filter(|object| self.child_id(object).is_some());
        children.map(|object| (self.fixtures.describe(&Kind::of(object)), Object::new(object.clone()))).collect()
    }

    fn admit(&mut self) -> bool {
        true
    }

    async fn served(&mut self) -> Result<Arc<Served>, Failure> {
        self.fixtures.served().await
    }

    async fn lookup(&mut self, lookup: &Lookup, query: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        self.fixtures.lookup(lookup, query).await
    }

    async fn resource(&mut self, kind: &Kind) -> Result<Arc<Resource>, Failure> {
        Ok(self.fixtures.describe(kind))
    }

    /// Each step has a value of its own, so that a rotation shows.
    fn random(&mut self, length: usize) -> Result<String, Failure> {
        match self.step {
            0 => self.fixtures.random(length),
            step => Ok(format!("step{step}").chars().cycle().take(length).collect()),
        }
    }

    async fn child(&mut self, target: &Target, name: &Name) -> Result<Option<Arc<Object>>, Failure> {
        self.fixtures.child(target, name).await
    }
}
