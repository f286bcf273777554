//! A world made of objects from files, for planning without a cluster.

use std::sync::Arc;

use futures_util::FutureExt;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{Input, Memory, Mode, Operator, Outcome, Query, Report, World};
use crate::kinds::{self, Kind};
use crate::object::{
    Failure, FailureKind, Fetched, Name, Object, Request, Resource, Served, Verb, is_dns_subdomain, json,
};
use crate::rule::{Lookup, Rule, Target, crd, scope};

/// The objects that there are, and the rules that define kinds.
#[derive(Clone)]
pub struct Fixtures<'a> {
    rules: &'a [Arc<Rule>],
    namespace: &'a str,
    objects: Vec<Value>,
    now: Option<Timestamp>,
}

/// What is taken for granted of children that the fixtures do not have.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Preview {
    /// They turn ready at once, so that every child shows.
    AllChildren,
    /// They are as just created, so that `after` and the status are as in a cluster.
    FirstPass,
}

impl<'a> Fixtures<'a> {
    /// A namespaced object that names no namespace is put in `namespace`.
    pub fn new(rules: &'a [Arc<Rule>], namespace: &'a str, objects: Vec<Value>) -> Fixtures<'a> {
        let mut fixtures = Fixtures { rules, namespace, objects: Vec::new(), now: None };
        fixtures.objects = objects.into_iter().map(|object| fixtures.as_stored(object)).collect();
        fixtures
    }

    /// Without this it is the start of 1970.
    pub(crate) fn set_now(&mut self, now: Timestamp) {
        self.now = Some(now);
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.now.unwrap_or(Timestamp::UNIX_EPOCH)
    }

    pub(crate) fn objects(&self) -> &[Value] {
        &self.objects
    }

    pub(crate) fn objects_mut(&mut self) -> &mut Vec<Value> {
        &mut self.objects
    }

    fn crd_of(&self, kind: &Kind) -> Option<&'a crd::Crd> {
        scope::defining(kind, self.rules)?.crd.as_ref()
    }

    pub(crate) fn describe(&self, kind: &Kind) -> Arc<Resource> {
        Arc::new(Resource {
            kind: kind.clone(),
            plural: kind.guess_plural(),
            namespaced: scope::is_namespaced(kind, self.rules),
            has_status: true,
        })
    }

    /// As the API server would hold it.
    pub(crate) fn as_stored(&self, mut object: Value) -> Value {
        let kind = Kind::of(&object);
        let namespace = match (self.describe(&kind).namespaced, object["metadata"]["namespace"].as_str()) {
            (true, written) => json!(written.unwrap_or(self.namespace)),
            (false, _) => Value::Null,
        };
        json::merge(&mut object, json!({"metadata": {"namespace": namespace}}));
        json::drop_nulls(&mut object["metadata"]);
        if let Some(rule) = scope::defining(&kind, self.rules).filter(|rule| rule.serves(&kind)) {
            object["apiVersion"] = rule.watch.kind.api_version.as_str().into();
        }
        if let Some(crd) = self.crd_of(&kind) {
            crd::apply_defaults(crd.schema(), &mut object);
        }
        if kind.is_secret() {
            // What is not text is left for the server to refuse.
            drop(super::expand::encode_string_data(&mut object));
        }
        object
    }

    /// Plans one parent, which is first defaulted and validated as the API server would. The error has each fault.
    pub fn plan(&self, operator: &Operator, parent: &Value, preview: Preview) -> Result<Outcome, Vec<String>> {
        self.plan_in_detail(operator, parent, preview).map(|report| report.outcome)
    }

    /// The parent as the API server would store it, or each fault that it would refuse it for.
    pub(crate) fn validated(&self, operator: &Operator, parent: &Value) -> Result<Value, Vec<String>> {
        let mut parent = self.as_stored(parent.clone());
        let resource = self.describe(&operator.rule.watch.kind);
        let mut faults = Vec::new();
        let name = Name::of(&parent);
        if name.name().is_empty() {
            faults.push("metadata.name: is required, as text".into());
        } else if kinds::builtin(&resource.kind).is_none() && !is_dns_subdomain(name.name()) {
            faults.push("metadata.name: must be lower-case letters, digits, `-` and `.`".into());
        }
        for (part, entries) in ["labels", "annotations"].map(|part| (part, parent["metadata"][part].as_object())) {
            let wrong = entries.into_iter().flatten().filter(|(_, value)| !value.is_string());
            faults.extend(wrong.map(|(key, _)| format!("metadata.{part}.{key}: must be a string; put it in quotes")));
        }
        if let Some(crd) = &operator.rule.crd {
            faults.extend(
                operator.rule.renames.faults(crd, &parent).iter().map(|fault| fault.trim_start_matches('.').to_owned()),
            );
        }
        if !faults.is_empty() {
            return Err(faults);
        }
        if !parent["metadata"]["deletionTimestamp"].is_null() && parent["metadata"]["finalizers"].is_null() {
            parent["metadata"]["finalizers"] = json!([super::finalizer(&operator.rule.name)]);
        }
        if let Some(now) = self.now.filter(|_| parent["metadata"]["creationTimestamp"].is_null()) {
            parent["metadata"]["creationTimestamp"] = format!("{now:.0}").into();
        }
        Ok(parent)
    }

    pub(crate) fn plan_in_detail(
        &self,
        operator: &Operator,
        parent: &Value,
        preview: Preview,
    ) -> Result<Report, Vec<String>> {
        let parent = self.validated(operator, parent)?;
        let (resource, name) = (self.describe(&operator.rule.watch.kind), Name::of(&parent));
        let mut world = self.clone();
        world.objects.retain(|other| !(Kind::of(other).same_as(&resource.kind) && Name::of(other) == name));
        world.objects.push(parent.clone());
        let shard = parent["metadata"]["labels"][crate::object::stamp::SHARD_LABEL].as_str();
        let input = Input {
            operator,
            parent: &Object::new(parent.clone()),
            resource: &resource,
            record_in_status: operator.rule.crd.is_some(),
            shard,
            now: self.now(),
            hold_deletes: None,
            mode: Mode { keep_manifests: true, assume_ready: preview == Preview::AllChildren, assume_ours: true },
        };
        let mut memory = Memory::default();
        Ok(super::reconcile_in_detail(&input, &mut memory, &mut world).now_or_never().expect("fixtures answer at once"))
    }

    pub(crate) fn position(&self, kind: &Kind, name: &Name) -> Option<usize> {
        self.objects
            .iter()
            .position(|it| it["kind"] == kind.name && Name::of(it) == *name && Kind::of(it).same_as(kind))
    }
}

impl World for Fixtures<'_> {
    async fn resource(&mut self, kind: &Kind) -> Result<Arc<Resource>, Failure> {
        Ok(self.describe(kind))
    }

    async fn child(&mut self, target: &Target, name: &Name) -> Result<Option<Arc<Object>>, Failure> {
        Ok(self.position(&target.kind, name).map(|index| Object::new(self.objects[index].clone())))
    }

    fn stamped(&mut self) -> Vec<(Arc<Resource>, Arc<Object>)> {
        Vec::new()
    }

    /// A kind is served if a rule defines it, or if there is an object of it.
    async fn served(&mut self) -> Result<Arc<Served>, Failure> {
        let defined = self.rules.iter().map(|rule| rule.watch.kind.clone());
        Ok(Arc::new(Served::without_cluster(self.objects.iter().map(Kind::of).chain(defined))))
    }

    async fn lookup(&mut self, lookup: &Lookup, query: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        let matches = |object: &&Value| match query {
            Query::Name(name) => Name::of(object) == *name,
            Query::Selector { namespace, selector } => {
                (namespace.is_empty() || Name::of(object).namespace() == namespace) && selector.matches_object(object)
            }
        };
        let of_kind = self.objects.iter().filter(|object| Kind::of(object).same_as(&lookup.target.kind));
        let as_cached = |object: &Value| Fetched::projected(object.clone(), lookup.projection.as_deref()).object;
        Ok(of_kind.filter(matches).map(as_cached).collect())
    }

    async fn send(&mut self, Request { resource, name, verb }: Request<'_>) -> Result<Fetched, Failure> {
        let index = match (self.position(&resource.kind, name), verb) {
            (Some(index), _) => index,
            (None, Verb::Apply(_)) => {
                self.objects.push(Value::Null);
                self.objects.len() - 1
            }
            (None, _) => {
                return Err(Failure::new(
                    FailureKind::NotFound,
                    format!("{} {name} is not among the objects", resource.kind.name),
                ));
            }
        };
        if let Verb::Apply(body) | Verb::Patch(body) | Verb::PatchStatus(body) = verb {
            json::merge(&mut self.objects[index], body.clone());
            json::drop_nulls(&mut self.objects[index]);
        }
        Ok(Fetched::new(self.objects[index].clone()))
    }

    /// Output that is compared and committed must be the same each time, and must not pass for a real password.
    fn random(&mut self, length: usize) -> Result<String, Failure> {
        Ok("generated".chars().cycle().take(length).collect())
    }

    fn admit(&mut self) -> bool {
        true
    }
}
