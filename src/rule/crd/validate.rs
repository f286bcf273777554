//! Defaulting and validating a value as the API server would.

use serde_json::Value;

use super::cel::{Old, broken_rules};
use super::{EMBEDDED, INT_OR_STRING, PRESERVE, RESOURCE_FIELDS, formats};
use crate::object::json;
use crate::template::Pattern;
use crate::yaml::suggest;

/// Drops nulls, and fills in what is absent and has a default.
pub fn apply_defaults(schema: &Value, value: &mut Value) {
    match value {
        Value::Object(entries) => {
            for (name, field) in schema["properties"].as_object().into_iter().flatten() {
                if entries.get(name).is_some_and(Value::is_null) && field["nullable"] != true {
                    entries.remove(name);
                }
                if let Some(default) = field.get("default").filter(|_| !entries.contains_key(name)) {
                    entries.insert(name.clone(), default.clone());
                }
                entries.get_mut(name).into_iter().for_each(|value| apply_defaults(field, value));
            }
            if let Some(each) = schema.get("additionalProperties").filter(|each| each.is_object()) {
                entries.retain(|_, value| !value.is_null() || each["nullable"] == true);
                entries.values_mut().for_each(|value| apply_defaults(each, value));
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| apply_defaults(&schema["items"], item)),
        _ => {}
    }
}

/// A schema's default, with the defaults inside it.
pub(super) fn filled_default(schema: &Value) -> Option<Value> {
    let mut default = schema.get("default")?.clone();
    apply_defaults(schema, &mut default);
    Some(default)
}

/// Each fault of a defaulted value, as `.path: what is wrong`.
pub fn validate(schema: &Value, value: &Value) -> Vec<String> {
    faults_of(schema, value, Subject::Object)
}

/// The same for a default, which the server does not check for duplicates, or for being an integer or a string.
pub(super) fn validate_default(schema: &Value, default: &Value) -> Vec<String> {
    faults_of(schema, default, Subject::Default)
}

#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Object,
    Default,
    /// One of `anyOf` or its like, which names only the fields that it narrows.
    Branch,
}

fn faults_of(schema: &Value, value: &Value, subject: Subject) -> Vec<String> {
    let mut faults = Vec::new();
    check(schema, value, "", subject, &mut faults);
    if faults.is_empty() { broken_rules(schema, value, Old::Absent) } else { faults }
}

fn check(schema: &Value, value: &Value, path: &str, subject: Subject, faults: &mut Vec<String>) {
    let integer =
        value.is_i64() || value.as_f64().is_some_and(|number| number.fract() == 0.0 && number.abs() < 2f64.powi(53));
    let (typed, wanted) = match schema["type"].as_str() {
        _ if value.is_null() && schema["nullable"] == true => return,
        _ if schema[INT_OR_STRING] == true && subject != Subject::Default => {
            (integer || value.is_string(), "an integer or a string")
        }
        Some("string") => (value.is_string(), "a string"),
        Some("integer") => (integer, "an integer"),
        Some("number") => (value.is_number(), "a number"),
        Some("boolean") => (value.is_boolean(), "a boolean"),
        Some("array") => (value.is_array(), "a list"),
        Some("object") => (value.is_object(), "a map"),
        _ => (true, ""),
    };
    if !typed {
        return faults.push(format!("{path}: must be {wanted}, not {}", json::describe(value)));
    }
    if subject == Subject::Object && has_duplicates(schema, value) {
        faults.push(format!("{path}: has the same item twice"));
    }
    if !value.is_null() {
        faults.extend(branch_fault(schema, value, path));
    }
    faults.extend(constraints(schema, value).into_iter().map(|fault| format!("{path}: {fault}")));
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                check(&schema["items"], item, &format!("{path}[{index}]"), subject, faults);
            }
        }
        Value::Object(entries) => {
            let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            faults.extend(
                required.filter(|name| !entries.contains_key(*name)).map(|name| format!("{path}.{name}: is required")),
            );
            for (name, value) in entries {
                match (
                    schema["properties"].get(name).or(schema.get("additionalProperties")),
                    schema["properties"].as_object(),
                ) {
                    (Some(Value::Bool(false)), _) => faults.push(format!("{path}.{name}: is not allowed")),
                    (Some(field), _) => check(field, value, &format!("{path}.{name}"), subject, faults),
                    _ if schema[EMBEDDED] == true && RESOURCE_FIELDS.contains(&name.as_str()) => {}
                    (None, Some(fields)) if schema[PRESERVE] != true && subject != Subject::Branch => {
                        faults.push(format!(
                            "{path}.{name}: is not declared; {}",
                            suggest(name, fields.keys().map(String::as_str))
                        ));
                    }
                    _ => {}
                }
            }
        }
        _ => {}
    }
}

fn constraints(schema: &Value, value: &Value) -> Vec<String> {
    let mut faults = Vec::new();
    let measured = match value {
        Value::Number(number) => number.as_f64().map(|number| (number, "minimum", "maximum", "be", "")),
        Value::String(text) => Some((text.chars().count() as f64, "minLength", "maxLength", "have", " characters")),
        Value::Array(items) => Some((items.len() as f64, "minItems", "maxItems", "have", " items")),
        Value::Object(entries) => Some((entries.len() as f64, "minProperties", "maxProperties", "have", " keys")),
        _ => None,
    };
    if let Some((size, low, high, verb, unit)) = measured {
        for (key, exclusive, words, sign) in [
            (low, "exclusiveMinimum", ["at least", "above"], 1.0),
            (high, "exclusiveMaximum", ["at most", "below"], -1.0),
        ] {
            let exclusive = value.is_number() && schema[exclusive] == true;
            if schema[key].as_f64().is_some_and(|bound| (size - bound) * sign < 0.0 || (exclusive && size == bound)) {
                faults.push(format!("must {verb} {} {}{unit}", words[usize::from(exclusive)], schema[key]));
            }
        }
    }
    if let Some(choices) = schema["enum"]
        .as_array()
        .filter(|choices| !choices.is_empty() && !choices.iter().any(|choice| json::same(choice, value)))
    {
        faults.push(format!("must be one of {}", choices.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")));
    }
    if let Some((pattern, text)) = schema["pattern"].as_str().zip(value.as_str())
        && Pattern::new(pattern).is_ok_and(|pattern| !pattern.is_match(text))
    {
        faults.push(format!("must match {pattern}"));
    }
    if let Some((format, text)) = schema["format"].as_str().zip(value.as_str())
        && !formats::is_valid(format, text)
    {
        faults.push(format!("must have the format {format}"));
    }
    if let Some((number, factor)) = value.as_f64().zip(schema["multipleOf"].as_f64()) {
        // The server cuts the factor off for a whole number, and allows for rounding among others.
        let used = if value.is_i64() { factor.trunc() } else { factor };
        let (ratio, slack) = (number / used, if value.is_i64() { 0.0 } else { 1e-9 });
        if used <= 0.0 || (ratio - ratio.round()).abs() > slack * ratio.abs() {
            faults.push(format!("must be a multiple of {used}"));
        }
    }
    faults
}

fn has_duplicates(schema: &Value, value: &Value) -> bool {
    let (Some(items), Some("set" | "map")) = (value.as_array(), schema["x-kubernetes-list-type"].as_str()) else {
        return false;
    };
    let identity = |item: &Value| match schema["x-kubernetes-list-map-keys"].as_array() {
        Some(keys) => keys.iter().filter_map(Value::as_str).map(|key| item[key].to_string()).collect(),
        None => vec![item.to_string()],
    };
    items.iter().map(identity).collect::<std::collections::HashSet<_>>().len() < items.len()
}

/// What is wrong by `allOf`, `anyOf`, `oneOf` or `not`.
fn branch_fault(schema: &Value, value: &Value, path: &str) -> Option<String> {
    let fault = |branch: &Value| {
        let mut faults = Vec::new();
        check(branch, value, path, Subject::Branch, &mut faults);
        faults.into_iter().next()
    };
    let passing = |key: &str| {
        let branches = json::items(&schema[key]);
        (!branches.is_empty()).then(|| branches.iter().filter(|branch| fault(branch).is_none()).count())
    };
    if passing("anyOf") == Some(0) {
        Some(format!("{path}: must pass at least one schema of `anyOf`"))
    } else if passing("oneOf").is_some_and(|count| count != 1) {
        Some(format!("{path}: must pass exactly one schema of `oneOf`"))
    } else if schema["not"].is_object() && fault(&schema["not"]).is_none() {
        Some(format!("{path}: must not pass the schema of `not`"))
    } else {
        json::items(&schema["allOf"]).iter().find_map(fault)
    }
}
