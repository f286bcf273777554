//! Whether a change of a CRD would break the objects stored under it.

use serde_json::Value;

use super::path::SpecPath;
use super::{PRESERVE, installed, rename_guard};

/// What `new` would break of that which `live` allows, each as `spec.path: change`.
pub fn breaking_changes(live: &Value, new: &Value) -> Vec<String> {
    breaking_changes_without(live, new, &[])
}

/// The same, if no stored object sets the former names that are `unused`.
pub(crate) fn breaking_changes_without(live: &Value, new: &Value, unused: &[SpecPath]) -> Vec<String> {
    let mut changes = Vec::new();
    if live["spec"]["scope"] != new["spec"]["scope"] {
        changes.push("the scope changes".into());
    }
    if let Some((stored, wanted)) = rename_guard::stored_schema(live, unused).zip(installed::spec_schema(new)) {
        compare(&stored, wanted, "spec", &mut changes);
        let mut of_renames = rename_guard::breaking_changes(live, &stored, new);
        of_renames.retain(|change| !changes.contains(change));
        changes.extend(of_renames);
    }
    changes
}

fn type_of(schema: &Value) -> &str {
    if schema["x-kubernetes-int-or-string"] == true { "intOrString" } else { schema["type"].as_str().unwrap_or("any") }
}

fn compare(old: &Value, new: &Value, path: &str, changes: &mut Vec<String>) {
    let mut note = |change: String| changes.push(format!("{path}: {change}"));
    match (type_of(old), type_of(new)) {
        (_, "any") => return,
        ("integer", "number" | "intOrString") | ("string", "intOrString") => {}
        (from, to) if from != to => return note(format!("the type changes from {from} to {to}")),
        _ => {}
    }
    for key in
        ["minimum", "minLength", "minItems", "minProperties", "maximum", "maxLength", "maxItems", "maxProperties"]
    {
        let sign = if key.starts_with("min") { 1.0 } else { -1.0 };
        if new[key].as_f64().is_some_and(|bound| old[key].as_f64().is_none_or(|before| (bound - before) * sign > 0.0)) {
            note(format!("{key} narrows to {}", new[key]));
        }
    }
    if let Some(allowed) = new["enum"].as_array()
        && old["enum"].as_array().is_none_or(|before| before.iter().any(|choice| !allowed.contains(choice)))
    {
        note(format!("the enum narrows to {}", new["enum"]));
    }
    for key in ["pattern", "x-kubernetes-list-type", "x-kubernetes-list-map-keys"] {
        if new.get(key).is_some_and(|value| *value != old[key] && value != "atomic") {
            note(format!("{} becomes {}", key.trim_start_matches("x-kubernetes-"), new[key]));
        }
    }
    let is_open = |schema: &Value| schema[PRESERVE] == true || schema.get("additionalProperties").is_some();
    if (old[PRESERVE] == true && new[PRESERVE] != true) || (is_open(old) && !is_open(new)) {
        note("undeclared fields are no longer kept".into());
    }
    for name in new["required"].as_array().into_iter().flatten() {
        let field = name.as_str().unwrap_or_default();
        let was_required = old["required"].as_array().is_some_and(|before| before.contains(name));
        let had_default = old["properties"][field].get("default").is_some();
        // A default is filled in on reading, and so need not have been stored.
        if (!was_required || had_default) && new["properties"][field].get("default").is_none() {
            changes.push(format!("{path}.{field}: becomes required"));
        }
    }
    for (name, field) in old["properties"].as_object().into_iter().flatten() {
        match new["properties"].get(name).or(new.get("additionalProperties")) {
            Some(successor) => compare(field, successor, &format!("{path}.{name}"), changes),
            None if new[PRESERVE] == true => {}
            None => changes.push(format!("{path}.{name}: is removed")),
        }
    }
    for key in ["items", "additionalProperties"] {
        if let Some((old, new)) = old.get(key).zip(new.get(key)) {
            compare(old, new, &format!("{path}[*]"), changes);
        }
    }
}
