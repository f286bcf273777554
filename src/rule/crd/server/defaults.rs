//! Defaults, which must pass their own schema as they are written.

use serde_json::Value;

use super::fault::{Fault, Step, Trail};
use crate::object::is_dns_word;
use crate::rule::crd::cel::{Old, broken_rules};
use crate::rule::crd::validate::validate_default;
use crate::rule::crd::{EMBEDDED, PRESERVE, RESOURCE_FIELDS};

pub(super) fn check(schema: &Value, at: &Trail, faults: &mut Vec<Fault>) {
    let before = faults.len();
    // The server does not look at the defaults in a map's values, and has rules of its own for those in metadata.
    let is_checked = |step: &Step| match step {
        Step::Field(name) => name != "metadata" || schema[EMBEDDED] != true,
        other => *other != Step::Values,
    };
    for (at, inner) in at.inside(schema).filter(|(at, _)| at.0.last().is_some_and(is_checked)) {
        check(inner, &at, faults);
    }
    // The default of a map repeats those of its fields.
    let Some(default) = schema.get("default").filter(|it| !it.is_null() && faults.len() == before) else { return };
    let invalid = validate_default(schema, default)
        .into_iter()
        .next()
        .or_else(|| coercion_fault(schema, default, "", Undeclared::Pruned));
    let (fault, help) = match (invalid, broken_rules(schema, default, Old::Unchanged).into_iter().next()) {
        (Some(fault), _) => (fault, "the server checks a default as it is written; change it, or the schema"),
        (None, Some(fault)) => (
            fault,
            "the server runs the rules on a default with `oldSelf` equal to it; \
             allow that, and test each optional field with `has`",
        ),
        (None, None) => return,
    };
    let fault = fault.trim_start_matches([':', '.', ' ']);
    faults.push(at.key("default").fault(format!("the default of `{at}` is not valid: {fault}"), help));
}

/// What becomes of a map's undeclared fields. A list that keeps them does so for its items.
#[derive(Clone, Copy, PartialEq)]
enum Undeclared {
    Pruned,
    Kept,
}

/// A field that the server would prune, or an embedded resource that it would not take.
fn coercion_fault(schema: &Value, value: &Value, path: &str, inherited: Undeclared) -> Option<String> {
    let undeclared = if schema[PRESERVE] == true { Undeclared::Kept } else { inherited };
    if let Value::Array(items) = value {
        let fault = |(at, item)| coercion_fault(&schema["items"], item, &format!("{path}[{at}]"), undeclared);
        return items.iter().enumerate().find_map(fault);
    }
    let (entries, is_resource) = (value.as_object()?, schema[EMBEDDED] == true);
    if let Some(fault) = resource_fault(value).filter(|_| is_resource) {
        return Some(format!("{path}.{fault}"));
    }
    entries.iter().filter(|(name, _)| !is_resource || !RESOURCE_FIELDS.contains(&name.as_str())).find_map(
        |(name, inner)| match schema["properties"].get(name).or(schema.get("additionalProperties")) {
            Some(field) => coercion_fault(field, inner, &format!("{path}.{name}"), Undeclared::Pruned),
            None => (undeclared == Undeclared::Pruned).then(|| format!("{path}.{name}: is not declared")),
        },
    )
}

fn resource_fault(resource: &Value) -> Option<&'static str> {
    let text = |pointer| resource.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    if text("/apiVersion").is_empty() || text("/apiVersion").matches('/').count() > 1 {
        Some("apiVersion: must be one such as `apps/v1`")
    } else if !is_dns_word(&text("/kind").to_lowercase()) {
        Some("kind: must be one such as `Deployment`")
    } else {
        text("/metadata/name").contains(['/', '%']).then_some("metadata.name: cannot have `/` or `%`")
    }
}
