//! Loading a rule and planning a parent in this process, for the tests of templates and of the planner.

use std::sync::Arc;

use bylaw::kinds::Kind;
use bylaw::object::{Failure, Fetched, Name, Object, Request, Resource, Verb};
use bylaw::plan::{self, Fixtures, Input, Memory, Mode, Operator, Outcome, Preview, Query, World};
use bylaw::rule::{Lookup, RuleSet, Target};
use bylaw::yaml::{self, Source};
use futures_util::FutureExt;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

pub const WATCH: &str = "watch: {apiVersion: test.example/v1, kind: Widget}\n";

#[track_caller]
pub fn parse(text: &str) -> Value {
    yaml::read(&Source::new("test.yaml", text)).unwrap().first().map(|node| node.to_json()).unwrap_or_default()
}

/// A rule for Widgets, given all but its `watch`. The error is what the loader would print.
pub fn try_load(body: &str) -> Result<RuleSet, String> {
    let set = RuleSet::from_text("widget.yaml", &format!("{WATCH}{body}"));
    let errors: Vec<String> = set.errors().map(|error| error.render(false)).collect();
    if errors.is_empty() { Ok(set) } else { Err(errors.join("\n")) }
}

#[track_caller]
pub fn load(body: &str) -> RuleSet {
    try_load(body).unwrap_or_else(|errors| panic!("{errors}"))
}

pub fn widget(spec: Value) -> Value {
    let metadata =
        json!({"name": "a", "namespace": "default", "uid": "uid-a", "generation": 1, "resourceVersion": "1"});
    json!({"apiVersion": "test.example/v1", "kind": "Widget", "metadata": metadata, "spec": spec})
}

pub fn operator(set: &RuleSet) -> Operator {
    Operator::new(set.rules[0].clone(), |_| None).unwrap()
}

#[track_caller]
pub fn plan(set: &RuleSet, parent: &Value, objects: &[Value], preview: Preview) -> Outcome {
    Fixtures::new(&set.rules, "default", objects.to_vec()).plan(&operator(set), parent, preview).unwrap()
}

/// What a YAML template gives for this spec, in a child whose schema is unknown; null if it is left out.
pub fn render(template: &str, spec: &Value) -> Result<Value, String> {
    let template = template.replace('\n', "\n        ");
    let head = "children:\n  a:\n    template:\n      apiVersion: test.example/v1\n      kind: Thing\n      out:";
    let set = try_load(&format!("{head}\n        {template}\n"))?;
    let outcome = plan(&set, &widget(spec.clone()), &[], Preview::AllChildren);
    match outcome.problems.first() {
        Some(problem) => Err(problem.message.clone()),
        None => Ok(outcome.rendered[0].manifest["out"].clone()),
    }
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}

/// Fixtures that last from one pass to the next, and note each write.
pub struct Stage<'a> {
    fixtures: Fixtures<'a>,
    writes: Vec<String>,
}

impl<'a> Stage<'a> {
    pub fn new(set: &'a RuleSet, objects: Vec<Value>) -> Stage<'a> {
        Stage { fixtures: Fixtures::new(&set.rules, "default", objects), writes: Vec::new() }
    }

    fn request(&mut self, verb: Verb) -> (Arc<Resource>, Arc<Object>) {
        let resource = self.resource(&Kind::new("test.example/v1", "Widget")).now_or_never().unwrap().unwrap();
        let request = Request { resource: &resource, name: &Name::new("default", "a"), verb };
        let parent = self.fixtures.send(request).now_or_never().unwrap().unwrap().object;
        (resource, parent)
    }

    pub fn parent(&mut self) -> Value {
        self.request(Verb::Get).1.to_json()
    }

    pub fn edit(&mut self, patch: &Value) {
        self.request(Verb::Patch(patch));
    }

    /// Plans Widget `a` as an engine that has just started would, and gives its writes as `verb Kind/name`.
    pub fn pass(&mut self, set: &RuleSet, seconds: i64) -> Vec<String> {
        let parent = self.request(Verb::Get).1;
        self.plan_as_seen(set, &parent, seconds);
        std::mem::take(&mut self.writes)
    }

    /// Plans Widget `a` as a watch has given it.
    pub fn plan_as_seen(&mut self, set: &RuleSet, parent: &Arc<Object>, seconds: i64) -> Outcome {
        let resource = self.request(Verb::Get).0;
        let input = Input {
            operator: &operator(set),
            parent,
            resource: &resource,
            record_in_status: set.rules[0].crd.is_some(),
            shard: None,
            now: Timestamp::from_second(seconds).unwrap(),
            hold_deletes: None,
            mode: Mode { assume_ours: true, ..Mode::default() },
        };
        plan::reconcile(&input, &mut Memory::default(), self).now_or_never().unwrap()
    }
}

impl World for Stage<'_> {
    async fn resource(&mut self, kind: &Kind) -> Result<Arc<Resource>, Failure> {
        self.fixtures.resource(kind).await
    }

    async fn child(&mut self, target: &Target, name: &Name) -> Result<Option<Arc<Object>>, Failure> {
        self.fixtures.child(target, name).await
    }

    fn stamped(&mut self) -> Vec<(Arc<Resource>, Arc<Object>)> {
        self.fixtures.stamped()
    }

    async fn lookup(&mut self, lookup: &Lookup, query: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        self.fixtures.lookup(lookup, query).await
    }

    async fn send(&mut self, request: Request<'_>) -> Result<Fetched, Failure> {
        let verb = match request.verb {
            Verb::Get => None,
            Verb::Delete { .. } => Some("delete"),
            Verb::PatchStatus(_) => Some("report"),
            _ => Some("write"),
        };
        self.writes.extend(verb.map(|verb| format!("{verb} {}/{}", request.resource.kind.name, request.name.name())));
        let Verb::Apply(manifest) = request.verb else { return self.fixtures.send(request).await };
        // Without this proof that the stamp is ours, nothing could be pruned.
        let fields = json!({"f:metadata": {"f:annotations": {"f:bylaw.dev/stamp": {}}}});
        let mut manifest = manifest.clone();
        manifest["metadata"]["managedFields"] = json!([{"manager": "bylaw", "operation": "Apply", "fieldsV1": fields}]);
        self.fixtures.send(Request { verb: Verb::Apply(&manifest), ..request }).await
    }

    fn random(&mut self, length: usize) -> Result<String, Failure> {
        self.fixtures.random(length)
    }

    fn admit(&mut self) -> bool {
        self.fixtures.admit()
    }
}
