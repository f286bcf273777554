//! The keywords that a CRD's schema may have, and the form of each.

use std::collections::HashSet;

use serde_json::Value;

use super::fault::{Fault, Step, Trail, is_set};
use crate::object::json;
use crate::rule::crd::{EMBEDDED, INT_OR_STRING, PRESERVE, VALIDATIONS};
use crate::template::Pattern;
use crate::yaml::suggest;

#[derive(Clone, Copy)]
enum Form {
    Any,
    Text,
    Flag,
    Number,
    Whole,
    Map,
    List(&'static Form),
    OneOf(&'static [&'static str]),
    /// JSON Schema has it, and a CRD cannot. With the cure.
    Unsupported(&'static str),
}

const IN_PLACE: Form = Form::Unsupported("write the schema out in its place, or use `spec` with `types`");
const AS_CEL: Form = Form::Unsupported("check that with a CEL rule");
const NEEDLESS: Form = Form::Unsupported("leave it out");
const SCHEMA: &[(&str, Form)] = &[
    ("type", Form::OneOf(&["array", "boolean", "integer", "number", "object", "string"])),
    ("description", Form::Text),
    ("title", Form::Text),
    ("format", Form::Text),
    ("pattern", Form::Text),
    ("default", Form::Any),
    ("example", Form::Any),
    ("externalDocs", Form::Map),
    ("enum", Form::List(&Form::Any)),
    ("nullable", Form::Flag),
    ("minimum", Form::Number),
    ("maximum", Form::Number),
    ("multipleOf", Form::Number),
    ("exclusiveMinimum", Form::Flag),
    ("exclusiveMaximum", Form::Flag),
    ("minLength", Form::Whole),
    ("maxLength", Form::Whole),
    ("minItems", Form::Whole),
    ("maxItems", Form::Whole),
    ("minProperties", Form::Whole),
    ("maxProperties", Form::Whole),
    ("required", Form::List(&Form::Text)),
    ("properties", Form::Map),
    ("items", Form::Any),
    ("additionalProperties", Form::Any),
    ("allOf", Form::List(&Form::Map)),
    ("anyOf", Form::List(&Form::Map)),
    ("oneOf", Form::List(&Form::Map)),
    ("not", Form::Map),
    (PRESERVE, Form::Flag),
    (EMBEDDED, Form::Flag),
    (INT_OR_STRING, Form::Flag),
    (VALIDATIONS, Form::List(&Form::Map)),
    ("x-kubernetes-list-type", Form::OneOf(&["atomic", "set", "map"])),
    ("x-kubernetes-list-map-keys", Form::List(&Form::Text)),
    ("x-kubernetes-map-type", Form::OneOf(&["atomic", "granular"])),
    ("uniqueItems", Form::Unsupported("write `x-kubernetes-list-type: set`")),
    ("$ref", IN_PLACE),
    ("definitions", IN_PLACE),
    ("patternProperties", Form::Unsupported("use `additionalProperties`, and check the keys with a CEL rule")),
    ("dependencies", AS_CEL),
    ("additionalItems", AS_CEL),
    ("id", NEEDLESS),
    ("$schema", NEEDLESS),
];
const REFUSED_IF_EMPTY: [&str; 3] = ["additionalItems", "dependencies", "$ref"];
const DOCS: &[(&str, Form)] = &[("description", Form::Text), ("url", Form::Text)];
const VALIDATION: &[(&str, Form)] = &[
    ("rule", Form::Text),
    ("message", Form::Text),
    ("messageExpression", Form::Text),
    ("fieldPath", Form::Text),
    ("optionalOldSelf", Form::Flag),
    ("reason", Form::OneOf(&["FieldValueInvalid", "FieldValueForbidden", "FieldValueRequired", "FieldValueDuplicate"])),
];

impl Form {
    fn fits(self, value: &Value) -> bool {
        match self {
            _ if value.is_null() => true,
            Form::Any | Form::Unsupported(_) => true,
            Form::Text => value.is_string(),
            Form::Flag => value.is_boolean(),
            Form::Number => value.is_number(),
            Form::Whole => value.is_i64() || (value.is_f64() && value.as_f64().is_some_and(|it| it.fract() == 0.0)),
            Form::Map => value.is_object(),
            Form::List(item) => value.as_array().is_some_and(|items| items.iter().all(|it| item.fits(it))),
            Form::OneOf(choices) => choices.iter().any(|choice| value == choice),
        }
    }

    fn wanted(self) -> String {
        match self {
            Form::Any | Form::Unsupported(_) => "a value".into(),
            Form::Text => "a string".into(),
            Form::Flag => "true or false".into(),
            Form::Number => "a number".into(),
            Form::Whole => "a whole number".into(),
            Form::Map => "a map".into(),
            Form::List(item) => format!("a list, each item {}", item.wanted()),
            Form::OneOf(choices) => format!("one of {}", choices.join(", ")),
        }
    }
}

/// Checks a schema and all that are inside it.
pub(super) fn check(schema: &Value, at: &Trail, faults: &mut Vec<Fault>) {
    if !Form::Map.fits(schema) {
        return faults
            .push(at.fault(format!("`{at}` is {}, not a schema", json::describe(schema)), "write `{type: ...}`"));
    }
    entries(schema, SCHEMA, at, faults);
    entries(&schema["externalDocs"], DOCS, &at.key("externalDocs"), faults);
    let mut rules = HashSet::new();
    for (index, validation) in json::items(&schema[VALIDATIONS]).iter().enumerate() {
        let at = at.key(VALIDATIONS).then(Step::Index(index));
        entries(validation, VALIDATION, &at, faults);
        if let Some(rule) = validation["rule"].as_str().filter(|rule| !rules.insert(*rule) && is_read_strictly(&at)) {
            let fault = at.fault(format!("`{at}` has the CEL rule `{rule}` twice"), "an apply refuses that; keep one");
            faults.push(Fault { words: vec![rule.into()], ..fault });
        }
    }
    let mut refuse = |key: &str, problem: &str, help: &str| {
        faults.push(at.key(key).fault(format!("`{key}` of `{at}` {problem}"), help));
    };
    if schema["items"].is_array() && is_set(&schema["items"]) {
        refuse("items", "cannot be a list", "write one schema for all the items");
    }
    if !Form::Map.fits(&schema["additionalProperties"]) && !schema["additionalProperties"].is_boolean() {
        refuse("additionalProperties", "is not a schema", "write `{type: ...}`");
    }
    if schema[PRESERVE] == false {
        refuse(PRESERVE, "cannot be false", "leave it out");
    }
    if let Some(Err(fault)) = schema["pattern"].as_str().map(Pattern::check) {
        refuse("pattern", "is a regular expression that Go refuses", fault);
    }
    at.inside(schema).chain(at.branches(schema)).for_each(|(at, inner)| check(inner, &at, faults));
}

/// An apply does not look inside the schemas of items and values, where the server drops what it does not know.
fn is_read_strictly(at: &Trail) -> bool {
    !at.0.iter().any(|step| matches!(step, Step::Items | Step::Values))
}

fn entries(map: &Value, known: &[(&str, Form)], at: &Trail, faults: &mut Vec<Fault>) {
    for (key, value) in map.as_object().into_iter().flatten() {
        let fault = |message, help: &str| at.key(key).fault(message, help);
        match known.iter().find(|(name, _)| name == key).map(|(_, form)| *form) {
            Some(Form::Unsupported(cure))
                if is_set(value) || (REFUSED_IF_EMPTY.contains(&&**key) && !value.is_null()) =>
            {
                faults.push(fault(format!("`{at}` has `{key}`, which a CRD cannot have"), cure));
            }
            Some(form) if !form.fits(value) => {
                let help = match key.as_str() {
                    "required" => "list the names of the required fields on the map that holds them".into(),
                    "exclusiveMinimum" | "exclusiveMaximum" => "write true, with `minimum` or `maximum`".into(),
                    _ => format!("write {}", form.wanted()),
                };
                faults.push(fault(format!("`{key}` of `{at}` cannot be {value}"), &help));
            }
            Some(_) => {}
            None => {
                let supported = known.iter().filter(|(_, form)| !matches!(form, Form::Unsupported(_)));
                let help = match key.as_str() {
                    "const" => "write an `enum` of one value".into(),
                    _ => suggest(key, supported.map(|(name, _)| *name)),
                };
                let is_refused = is_read_strictly(at);
                faults.push(Fault { is_refused, ..fault(format!("`{at}` has the unknown keyword `{key}`"), &help) });
            }
        }
    }
}
