//! Planning a case's parent, and laying out what came of it for expectations to be held against.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::case::Case;
use super::simulation::PARENT_UID;
use crate::kinds::Kind;
use crate::object::stamp;
use crate::plan::{Reason, Report};
use crate::rule::{Action, Rule};
use crate::yaml::Diagnostic;

#[derive(Default)]
pub(super) struct Planned {
    /// `children` and any `patches` by id, `status`, and `conditions` by type.
    pub view: Value,
    /// Each child that is held back, with what it waits for.
    pub waiting: Vec<(String, String)>,
    /// Why the parent is invalid or cannot be rendered.
    pub errors: Vec<String>,
    /// The children that have failed. That is a state which a case can set up, and no error of the rule.
    pub failed: Vec<String>,
    /// The id and the name of each child that a step saw deleted.
    pub deleted: Vec<(String, String)>,
    pub is_parent_gone: bool,
    pub has_expired: bool,
    pub wake: Option<Timestamp>,
}

pub(super) fn of(case: &Case, rules: &[Arc<Rule>]) -> Result<Planned, Diagnostic> {
    let report = case.fixtures(rules).plan_in_detail(&case.operator()?, &case.parent, case.preview);
    Ok(report.map_or_else(refused, |report| planned(case.rule, report)))
}

/// Of a parent that is invalid.
pub(super) fn refused(faults: Vec<String>) -> Planned {
    Planned { errors: faults, ..Planned::default() }
}

pub(super) fn planned(rule: &Rule, Report { outcome, problems, wake, has_expired, .. }: Report) -> Planned {
    let mut result = Planned { wake, has_expired, ..Planned::default() };
    let (mut children, mut patches) = (Map::new(), Map::new());
    for step in &rule.steps {
        let (group, is_list) = match &step.action {
            Action::Child(child) => (&mut children, child.is_list()),
            Action::Patch(patch) => (&mut patches, patch.lookup.each.is_some()),
            Action::Var(_) | Action::Lookup(_) => continue,
        };
        let (id, mut listed) = (step.record_id(), problems.iter().map(|problem| &problem.listed));
        let wait = listed.find(|it| it.reason == Reason::Waiting && it.child.as_ref() == Some(&id));
        result.waiting.extend(wait.map(|why| (id.clone(), why.message.clone())));
        let mut objects = outcome.rendered.iter().filter(|it| it.id == id).map(|it| readable(&it.manifest));
        let value = match is_list {
            true => Some(objects.collect::<Value>()).filter(|list| wait.is_none() || *list != json!([])),
            false => objects.next(),
        };
        group.extend(value.map(|value| (step.id.clone(), value)));
    }
    for problem in outcome.problems.into_iter().filter(|problem| problem.reason.is_stalled()) {
        let is_state = matches!(problem.reason, Reason::ChildFailed | Reason::FinalizeFailed);
        if is_state { &mut result.failed } else { &mut result.errors }.push(problem.message);
    }
    let mut status = outcome.status.as_object().cloned().unwrap_or_default();
    let conditions = status.remove("conditions").unwrap_or_default();
    let conditions = conditions.as_array().into_iter().flatten().map(|condition| {
        let said = ["status", "reason", "message"].into_iter().filter(|key| condition[key] != "");
        let name = condition["type"].as_str().unwrap_or_default();
        (name.to_owned(), said.map(|key| (key, condition[key].clone())).collect::<Value>())
    });
    status.remove("observedGeneration");
    result.view = json!({"children": children, "status": status, "conditions": conditions.collect::<Map<_, _>>()});
    if rule.patches().next().is_some() {
        result.view["patches"] = patches.into();
    }
    result
}

/// A manifest without the marks that every child has, and with a Secret's data as text too.
fn readable(manifest: &Value) -> Value {
    let mut manifest = manifest.clone();
    let labels =
        [stamp::MANAGED_BY_LABEL, stamp::RULE_LABEL, stamp::CHILD_LABEL, stamp::PARENT_LABEL, stamp::ORDERED_LABEL];
    for (part, marks) in
        [("labels", &labels[..]), ("annotations", &[stamp::STAMP_ANNOTATION, stamp::ROTATED_ANNOTATION])]
    {
        if let Some(metadata) = manifest["metadata"].as_object_mut()
            && let Some(Value::Object(entries)) = metadata.get_mut(part)
        {
            entries.retain(|key, _| !marks.contains(&key.as_str()));
            if entries.is_empty() {
                metadata.remove(part);
            }
        }
    }
    if let Some(metadata) = manifest["metadata"].as_object_mut()
        && let Some(Value::Array(owners)) = metadata.get_mut("ownerReferences")
        && owners.pop_if(|owner| owner["uid"] == PARENT_UID).is_some()
        && owners.is_empty()
    {
        metadata.remove("ownerReferences");
    }
    if let Some(data) = manifest["data"].as_object().filter(|_| Kind::of(&manifest).is_secret()) {
        let text = |encoded: &Value| String::from_utf8(BASE64_STANDARD.decode(encoded.as_str()?).ok()?).ok();
        manifest["stringData"] = data.iter().filter_map(|(key, value)| Some((key.clone(), text(value)?))).collect();
    }
    manifest
}
