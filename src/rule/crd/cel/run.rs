//! Running a schema's `x-kubernetes-validations` on a value.

use kube_cel::cel::Value;
use serde_json::Value as Json;

use super::eval::evaluate;
use super::input::{Unordered, import};
use super::parser::parse;
use super::syntax::Expr;
use super::values::{Stop, optional};
use crate::object::json;
use crate::rule::crd::VALIDATIONS;

/// What `oldSelf` is.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::rule::crd) enum Old {
    /// The object is being created.
    Absent,
    Unchanged,
}

/// Each rule that the value breaks, as `.path: message`. What only the server can tell is left to it.
pub(in crate::rule::crd) fn broken_rules(schema: &Json, value: &Json, old: Old) -> Vec<String> {
    let mut faults = Vec::new();
    walk(schema, vec![(String::new(), value)], old, &mut faults);
    faults
}

fn has_rules(schema: &Json) -> bool {
    let fields = schema["properties"].as_object().into_iter().flat_map(|fields| fields.values());
    let mut inner = fields.chain(schema.get("items")).chain(schema.get("additionalProperties"));
    schema.get(VALIDATIONS).is_some() || inner.any(has_rules)
}

/// Takes all the values of one schema together, so that each rule is parsed once.
fn walk(schema: &Json, mut values: Vec<(String, &Json)>, old: Old, faults: &mut Vec<String>) {
    values.retain(|(_, value)| !value.is_null());
    if values.is_empty() {
        return;
    }
    for validation in json::items(&schema[VALIDATIONS]) {
        let Some(rule) = validation["rule"].as_str().and_then(|text| parse(text).ok()) else { continue };
        if old == Old::Absent && validation["optionalOldSelf"] != true && rule.reads("oldSelf") {
            continue;
        }
        for (path, value) in &values {
            let at = format!("{path}{}", validation["fieldPath"].as_str().unwrap_or_default());
            let fault = fault(validation, &rule, schema, value, old);
            faults.extend(fault.map(|fault| format!(".{}: {fault}", at.trim_start_matches('.'))));
        }
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let given = values.iter().filter_map(|(path, value)| Some((value.get(name)?, path)));
        walk(field, given.map(|(value, path)| (format!("{path}.{name}"), value)).collect(), old, faults);
    }
    if has_rules(&schema["items"]) {
        let items = values.iter().flat_map(|(path, list)| {
            json::items(list).iter().enumerate().map(move |(index, item)| (format!("{path}[{index}]"), item))
        });
        walk(&schema["items"], items.collect(), old, faults);
    }
    if has_rules(&schema["additionalProperties"]) {
        let entries = values.iter().flat_map(|(path, map)| {
            map.as_object().into_iter().flatten().map(move |(key, value)| (format!("{path}.{key}"), value))
        });
        walk(&schema["additionalProperties"], entries.collect(), old, faults);
    }
}

fn fault(validation: &Json, rule: &Expr, schema: &Json, value: &Json, old: Old) -> Option<String> {
    let mut unordered = Unordered::default();
    let value = import(value, schema, &mut unordered).ok()?;
    let before = match validation["optionalOldSelf"] == true {
        true => optional((old == Old::Unchanged).then(|| value.clone())),
        false => value.clone(),
    };
    let variables = [("self", value), ("oldSelf", before)];
    match evaluate(rule, &variables, &unordered) {
        Ok(Value::Bool(false)) => {}
        Err(Stop::Failed(error)) => return Some(format!("rule evaluation error: {error}")),
        _ => return None,
    }
    let computed = validation["messageExpression"].as_str().and_then(|text| parse(text).ok());
    Some(match (computed.map(|message| evaluate(&message, &variables, &unordered)), validation["message"].as_str()) {
        (Some(Ok(Value::String(message))), _) => message.to_string(),
        (_, Some(message)) => message.into(),
        _ => format!("failed rule: {}", validation["rule"].as_str().unwrap_or_default()),
    })
}
