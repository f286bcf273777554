//! Planning one parent in a rehearsal, and telling what its writes would change.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::fields::{self, Field};
use super::given::Given;
use super::proposal::{Origin, Proposal};
use super::rehearsal::{Children, Rehearsal, Trace};
use super::{Setting, secrets};
use crate::kinds::{self, Kind};
use crate::object::stamp::{CHILD_LABEL, SHARD_LABEL};
use crate::object::{Name, Object, Resource};
use crate::plan::record::Record;
use crate::plan::stored::Stored;
use crate::plan::{self, Cause, HIDDEN, Input, Memory, Mode, Operator, Outcome, Reason, Report, Verdict, Worded};
use crate::rule::{ENGINE_CONDITIONS, PATCH_PREFIX, RECORD_FIELD, Rule};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Create,
    Adopt,
    Update,
    Recreate,
    Prune,
    /// The parent itself is deleted, since its `expire` has come.
    Expire,
}

/// A write to one object.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub action: Action,
    pub parent: String,
    /// The child's id, or `patches.ID`; none for the parent itself.
    pub id: Option<String>,
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub restarts_pods: bool,
    pub fields: Vec<Field>,
}

/// What would keep a parent from being as its rule says, and does not already.
#[derive(Serialize)]
pub struct Problem {
    pub parent: String,
    pub reason: String,
    pub message: String,
}

/// Whether the rule selects the object, or has done.
pub(super) fn is_concerned(rule: &Rule, object: &Object) -> bool {
    let meta = object.meta();
    rule.watch.selector.matches(|key| meta.label(key)) || Record::of(rule, &object.to_json()).is_some()
}

pub(super) async fn plan(
    setting: &Setting<'_>,
    given: &Given,
    operator: &Operator,
    resource: &Arc<Resource>,
    Proposal { parent, origin }: &Proposal,
    children: &Children,
) -> (Vec<Change>, Vec<(Problem, Cause)>) {
    let (rule, stored) = (&operator.rule, parent.to_json());
    let input = Input {
        operator,
        parent,
        resource,
        record_in_status: rule.crd.is_some(),
        shard: stored["metadata"]["labels"][SHARD_LABEL].as_str(),
        now: Timestamp::now(),
        hold_deletes: None,
        mode: Mode { assume_ready: true, ..Mode::default() },
    };
    let mut rehearsal = Rehearsal::new(setting, given, &resource.kind, parent, children);
    let Report { outcome, problems, has_expired, .. } =
        plan::reconcile_in_detail(&input, &mut Memory::default(), &mut rehearsal).await;

    let new_change = |action, id, kind: &Kind, name: &Name, fields: Vec<Field>| Change {
        parent: parent.name.to_string(),
        api_version: kind.api_version.clone(),
        kind: kind.name.clone(),
        namespace: name.namespace().into(),
        name: name.name().into(),
        restarts_pods: false,
        action,
        id,
        fields,
    };
    let mut changes = Vec::new();
    for ((kind, name), trace) in &rehearsal.traces {
        let Some((action, id)) = action(kind, name, trace, &outcome) else { continue };
        // A patch that has left the rule may have held a Secret's value.
        let step = rule.steps.iter().find(|step| step.writes() && step.record_id() == id);
        let is_secret = step.map_or(id.starts_with(PATCH_PREFIX), |step| step.inputs.secret);
        let mut change = new_change(action, Some(id), kind, name, Vec::new());
        if let Some((before, after)) = trace.before.as_ref().zip(trace.after.as_ref()) {
            let is_stored = !before.meta().uid.is_empty();
            let [mut before, after] = [before, after].map(|object| intent(object));
            if action == Action::Recreate {
                fields::narrow(&mut before, &after);
            }
            change.fields = fields::between(&before, &after);
            // What only a file has, has no pods yet.
            change.restarts_pods = is_stored && restarts_pods(kind, &change, &after);
            secrets::hide(&mut change.fields, kind, is_secret, &rehearsal.secrets);
        }
        changes.push(change);
    }
    let mut own = match origin {
        Origin::Both(live) => fields::between(&intent(live), &intent(parent)),
        Origin::Cluster | Origin::File => Vec::new(),
    };
    own.retain(|field| field.path != "apiVersion");
    let is_patched = rule.patches().any(|(step, _)| step.inputs.secret);
    secrets::hide(&mut own, &resource.kind, is_patched, &rehearsal.secrets);
    own.extend(fields::between(&report(rule, &stored), &report(rule, &rehearsal.parent)));
    changes.extend(match origin {
        Origin::File => Some(new_change(Action::Create, None, &resource.kind, &parent.name, Vec::new())),
        _ => (!own.is_empty()).then(|| new_change(Action::Update, None, &resource.kind, &parent.name, own)),
    });
    changes.extend(has_expired.then(|| new_change(Action::Expire, None, &resource.kind, &parent.name, Vec::new())));
    (changes, new_problems(rule, problems, &stored))
}

/// What would be done to an object, and its id. An apply that changes no value is a write all the same.
fn action(kind: &Kind, name: &Name, trace: &Trace, outcome: &Outcome) -> Option<(Action, String)> {
    let Some(change) = outcome.changes.iter().rfind(|change| change.kind == *kind && change.name == *name) else {
        return Some((Action::Update, trace.after.as_ref()?.meta().label(CHILD_LABEL)?.into()));
    };
    let action = match change.verdict {
        Verdict::Pruned => Action::Prune,
        Verdict::Recreated => Action::Recreate,
        Verdict::Adopted => Action::Adopt,
        _ if trace.before.is_none() => Action::Create,
        _ => Action::Update,
    };
    Some((action, change.id.clone()))
}

/// An object without what the server keeps for itself.
fn intent(object: &Object) -> Value {
    let mut object = object.to_json();
    object["status"] = Value::Null;
    for key in ["resourceVersion", "generation", "uid", "creationTimestamp"] {
        object["metadata"].as_object_mut().map(|metadata| metadata.remove(key));
    }
    let annotations = object["metadata"].get_mut("annotations").and_then(Value::as_object_mut);
    annotations.map(|annotations| annotations.remove("deprecated.daemonset.template.generation"));
    crate::object::json::drop_nulls(&mut object);
    object
}

/// What a rule writes on a parent, short of the engine's record and conditions, which follow from the children.
fn report(rule: &Rule, parent: &Value) -> Value {
    let mut status = parent["status"].as_object().cloned().unwrap_or_default();
    status.retain(|key, _| key != RECORD_FIELD && key != "observedGeneration");
    // The Helm operator leaves a release's Secrets in plain text here, and its notes in a condition.
    let manifest = status.get_mut("deployedRelease").and_then(|release| release.get_mut("manifest"));
    let is_of_helm = manifest.map(|manifest| *manifest = HIDDEN.into()).is_some();
    let conditions = parent["status"]["conditions"].as_array().into_iter().flatten().filter_map(|condition| {
        let name = condition["type"].as_str().filter(|name| rule.crd.is_none() || !ENGINE_CONDITIONS.contains(name))?;
        let mut shown = Value::from_iter(["status", "reason", "message"].map(|key| (key, condition[key].clone())));
        if is_of_helm && name == "Deployed" {
            shown["message"] = HIDDEN.into();
        }
        Some((name, shown))
    });
    status.insert("conditions".into(), conditions.collect());
    json!({"metadata": {"finalizers": parent["metadata"]["finalizers"]}, "status": status})
}

fn restarts_pods(kind: &Kind, change: &Change, after: &Value) -> bool {
    let changes =
        |start: &str, end: &str| change.fields.iter().any(|it| it.path.starts_with(start) && it.path.ends_with(end));
    let rolls = after["spec"]["updateStrategy"]["type"] != "OnDelete" && after["spec"]["paused"] != true;
    let is_recreated = change.action == Action::Recreate;
    match (kind.group(), kind.name.as_str()) {
        ("apps", "Deployment" | "DaemonSet") if is_recreated => true,
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet") => rolls && changes("spec.template.", ""),
        ("apps", "ReplicaSet") | ("batch", "Job") => is_recreated,
        ("", "Pod") => is_recreated || changes("spec.containers[", "].image"),
        _ => false,
    }
}

/// Those that the parent does not have already, health aside.
fn new_problems(rule: &Rule, problems: Vec<Worded>, parent: &Value) -> Vec<(Problem, Cause)> {
    let listed = Stored::of(rule, parent).and_then(|found| found.record.ok()?.extras.problems);
    let is_known = |worded: &Worded| match &listed {
        Some(listed) => listed.iter().any(|known| known.covers(&worded.listed)),
        // An earlier release left its problems only as text.
        None => {
            let message = kinds::condition(parent, "Ready").and_then(|ready| ready["message"].as_str());
            message.is_some_and(|message| message.contains(&worded.problem.message))
        }
    };
    let is_news = |worded: &Worded| match worded.problem.reason {
        Reason::Progressing | Reason::ChildFailed | Reason::Finalizing => false,
        // A paused parent's problem is the same whatever differs.
        Reason::Paused => true,
        _ => !is_known(worded),
    };
    let problems = problems.into_iter().filter(is_news).map(|Worded { problem, cause, .. }| {
        let (parent, reason) = (Name::of(parent).to_string(), problem.reason.to_string());
        (Problem { parent, reason, message: problem.message }, cause)
    });
    problems.collect()
}
