//! Planning a case's parent, and laying out what came of it for expectations to be held against.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Map, Value, json};

use super::case::Case;
use crate::kinds::Kind;
use crate::object::stamp;
use crate::plan::{Fixtures, Operator, Reason, Report};
use crate::rule::Rule;
use crate::yaml::Diagnostic;

#[derive(Default)]
pub(super) struct Planned {
    /// `children` by id, `status`, and `conditions` by type.
    pub view: Value,
    /// Each child that is held back, with what it waits for.
    pub waiting: Vec<(String, String)>,
    /// Why the parent is invalid or cannot be rendered.
    pub errors: Vec<String>,
    /// The children that have failed. That is a state which a case can set up, and no error of the rule.
    pub failed: Vec<String>,
}

pub(super) fn of(case: &Case, rules: &[Arc<Rule>]) -> Result<Planned, Diagnostic> {
    // The process's own variables are not read, so a case gives the same result anywhere.
    let operator = Operator::new(case.rule.clone(), |name| case.env.get(name).map(|value| (*value).into()))
        .map_err(|unset| Diagnostic::error(&case.place, unset.message).help("give it under the case's `env`"))?;
    let namespace = case.parent["metadata"]["namespace"].as_str().unwrap_or("default");
    let fixtures = Fixtures::new(rules, namespace, case.objects.clone());
    Ok(match fixtures.plan_in_detail(&operator, &case.parent, case.preview) {
        Ok(report) => planned(case.rule, report),
        Err(faults) => Planned { errors: faults, ..Planned::default() },
    })
}

fn planned(rule: &Rule, Report { outcome, problems, .. }: Report) -> Planned {
    let mut result = Planned::default();
    let mut children = Map::new();
    for (step, child) in rule.children() {
        let mut listed = problems.iter().map(|problem| &problem.listed);
        let wait = listed.find(|it| it.reason == Reason::Waiting && it.child.as_ref() == Some(&step.id));
        result.waiting.extend(wait.map(|why| (step.id.clone(), why.message.clone())));
        let mut objects = outcome.rendered.iter().filter(|it| it.id == step.id).map(|it| readable(&it.manifest));
        let value = match child.each {
            Some(_) => Some(objects.collect::<Value>()).filter(|list| wait.is_none() || *list != json!([])),
            None => objects.next(),
        };
        children.extend(value.map(|value| (step.id.clone(), value)));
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
    result
}

/// A manifest without the marks that every child has, and with a Secret's data as text too.
fn readable(manifest: &Value) -> Value {
    let mut manifest = manifest.clone();
    let labels = [stamp::MANAGED_BY_LABEL, stamp::RULE_LABEL, stamp::CHILD_LABEL, stamp::PARENT_LABEL];
    for (part, marks) in [("labels", &labels[..]), ("annotations", &[stamp::STAMP_ANNOTATION])] {
        if let Some(metadata) = manifest["metadata"].as_object_mut()
            && let Some(Value::Object(entries)) = metadata.get_mut(part)
        {
            entries.retain(|key, _| !marks.contains(&key.as_str()));
            if entries.is_empty() {
                metadata.remove(part);
            }
        }
    }
    if let Some(data) = manifest["data"].as_object().filter(|_| Kind::of(&manifest).is_secret()) {
        let text = |encoded: &Value| String::from_utf8(BASE64_STANDARD.decode(encoded.as_str()?).ok()?).ok();
        manifest["stringData"] = data.iter().filter_map(|(key, value)| Some((key.clone(), text(value)?))).collect();
    }
    manifest
}
