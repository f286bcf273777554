//! Structural schemas: each value has one type, and `anyOf` and its like only narrow what it may be.

use serde_json::{Value, json};

use super::fault::{Fault, Trail, is_set};
use super::lists;
use crate::rule::crd::{EMBEDDED, INT_OR_STRING, PRESERVE, VALIDATIONS};

const FORBIDDEN_IN_BRANCH: [&str; 9] = [
    "type",
    "title",
    "description",
    "nullable",
    PRESERVE,
    EMBEDDED,
    INT_OR_STRING,
    VALIDATIONS,
    "x-kubernetes-list-map-keys",
];
/// These count even when they are empty.
const ABSENT_IN_BRANCH: [&str; 3] = ["default", "x-kubernetes-list-type", "x-kubernetes-map-type"];

pub(super) fn check(schema: &Value, at: &Trail, faults: &mut Vec<Fault>) {
    let (kind, values) = (&schema["type"], &schema["additionalProperties"]);
    let mut refuse = |problem: &str, help: &str| faults.push(at.fault(format!("`{at}` {problem}"), help));
    if !is_set(kind) && schema[INT_OR_STRING] != true && schema[PRESERVE] != true {
        refuse("has no `type`", &format!("add one, or `{PRESERVE}: true` for any value"));
    }
    if kind == "array" && !schema["items"].is_object() {
        refuse("is a list without `items`", "add the schema of its items, as in `items: {type: string}`");
    }
    if is_set(&schema["properties"]) && (values.is_object() || values == false) {
        refuse("has both `properties` and `additionalProperties`", "keep one; undeclared fields are dropped anyway");
    }
    for other in [PRESERVE, EMBEDDED].into_iter().filter(|other| schema[INT_OR_STRING] == true && schema[other] == true)
    {
        refuse(&format!("has both `{INT_OR_STRING}` and `{other}`"), "keep one");
    }
    if let Some(help) = embedding_mistake(schema).filter(|_| schema[EMBEDDED] == true) {
        refuse("cannot be an embedded resource", help);
    }
    lists::check(schema, at, faults);
    for (at, branch) in at.branches(&branches_to_check(schema)) {
        narrowing(branch, &at, faults);
    }
    at.inside(schema).for_each(|(at, inner)| check(inner, &at, faults));
}

fn embedding_mistake(schema: &Value) -> Option<&'static str> {
    let is_not = |name: &str, kind: &str| schema["properties"].get(name).is_some_and(|field| field["type"] != kind);
    if schema["type"] != "object" || !schema["additionalProperties"].is_null() {
        Some("give it `type: object`, and no `additionalProperties`")
    } else if schema[PRESERVE] != true && !is_set(&schema["properties"]) {
        Some("give it `properties`, or `x-kubernetes-preserve-unknown-fields: true`")
    } else if is_not("apiVersion", "string") || is_not("kind", "string") || is_not("metadata", "object") {
        Some("its `apiVersion` and `kind` must be strings, and its `metadata` an object")
    } else {
        None
    }
}

/// A schema's `allOf` and its like, without the two spellings of an integer or a string, which may name types.
fn branches_to_check(schema: &Value) -> Value {
    let given = ["allOf", "anyOf", "oneOf", "not"].into_iter().filter_map(|key| Some((key, schema.get(key)?.clone())));
    let mut branches: Value = given.collect();
    for pointer in ["/anyOf", "/allOf/0/anyOf"] {
        let is_exempt = |it: &&mut Value| **it == json!([{"type": "integer"}, {"type": "string"}]);
        branches.pointer_mut(pointer).filter(is_exempt).map(Value::take);
    }
    branches
}

/// Checks a schema inside `anyOf` or its like.
fn narrowing(schema: &Value, at: &Trail, faults: &mut Vec<Fault>) {
    let set = FORBIDDEN_IN_BRANCH.into_iter().filter(|key| is_set(&schema[key]));
    let present = ABSENT_IN_BRANCH.into_iter().chain(["additionalProperties"]).filter(|key| !schema[key].is_null());
    for key in set.chain(present).filter(|key| *key != "additionalProperties" || schema[key] != false) {
        let help = match key {
            "type" => format!("a value has one type, outside the branches; for two, write `{INT_OR_STRING}: true`"),
            _ => "move it outside the branches, which may only narrow a value".into(),
        };
        faults.push(at.key(key).fault(format!("`{at}` has `{key}` inside `allOf`, `anyOf`, `oneOf` or `not`"), help));
    }
    if schema["properties"].get("metadata").is_some() {
        let message = format!("`{at}` names `metadata` inside `allOf`, `anyOf`, `oneOf` or `not`");
        faults.push(at.field("metadata").fault(message, "check that field with a CEL rule"));
    }
    at.inside(schema).chain(at.branches(schema)).for_each(|(at, inner)| narrowing(inner, &at, faults));
}
