//! How CEL sees a schema: the names and types of its fields, and how large the server takes its values to be.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::parser::is_keyword;
use super::types::{Object, Type};
use crate::object::json;
use crate::rule::crd::{EMBEDDED, INT_OR_STRING};

/// What has no bound of its own can be as large as a request.
pub(in crate::rule::crd) const MAX_REQUEST: u64 = 3 << 20;

/// What CEL can read of any embedded resource.
static RESOURCE: LazyLock<Value> = LazyLock::new(|| {
    let text = json!({"type": "string"});
    let metadata = json!({"type": "object", "properties": {"name": text, "generateName": text}});
    json!({"apiVersion": text, "kind": text, "metadata": metadata})
});

/// The identifier by which the API server lets CEL read a field, if there is one.
pub(in crate::rule::crd) fn escape(key: &str) -> Option<String> {
    let is_readable = key.chars().all(|c| c.is_ascii_alphanumeric() || "_.-/".contains(c))
        && key.starts_with(|c: char| !c.is_ascii_digit());
    is_readable.then(|| match is_keyword(key) {
        true => format!("__{key}__"),
        false => key
            .replace("__", "__underscores__")
            .replace('.', "__dot__")
            .replace('-', "__dash__")
            .replace('/', "__slash__"),
    })
}

/// The schema of a list's items or of a map's values.
pub(super) fn element(schema: &Value) -> Option<&Value> {
    let key = match schema["type"].as_str()? {
        "array" => "items",
        "object" => "additionalProperties",
        _ => return None,
    };
    schema.get(key).filter(|inner| inner.is_object())
}

/// None for a value that CEL cannot see.
pub(super) fn type_of(schema: &Value) -> Option<Type<'_>> {
    if schema[INT_OR_STRING] == true {
        return Some(Type::Dyn);
    }
    Some(match (schema["type"].as_str()?, schema["format"].as_str()) {
        ("array", _) => type_of(element(schema)?)?.list(),
        ("object", _) => match element(schema) {
            Some(value) => Type::String.map_to(type_of(value)?),
            None => Type::Object(Object(schema)),
        },
        ("string", Some("byte")) => Type::Bytes,
        ("string", Some("duration")) => Type::Duration,
        ("string", Some("date" | "date-time")) => Type::Timestamp,
        ("string", _) => Type::String,
        ("boolean", _) => Type::Bool,
        ("number", _) => Type::Double,
        ("integer", _) => Type::Int,
        _ => return None,
    })
}

/// The schema of the field that has this escaped name.
pub(super) fn field<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    let declared = &schema["properties"];
    if schema[EMBEDDED] == true && RESOURCE.get(name).is_some() {
        let metadata = &declared["metadata"]["properties"];
        let texts = [&declared["kind"], &declared["apiVersion"], &metadata["name"], &metadata["generateName"]];
        if texts.iter().any(|text| text["type"] != "string") {
            return RESOURCE.get(name);
        }
    }
    if !name.contains("__") {
        return declared.get(name).filter(|_| !is_keyword(name));
    }
    declared.as_object()?.iter().find(|(key, _)| escape(key).is_some_and(|it| it == name)).map(|(_, field)| field)
}

/// A keyword such as `maxItems`. The server takes a negative one for 0.
pub(in crate::rule::crd) fn bound(schema: &Value, keyword: &str) -> Option<u64> {
    schema[keyword].as_f64().map(|bound| bound as u64)
}

/// The fewest bytes that a value takes in JSON.
pub(in crate::rule::crd) fn min_bytes(schema: &Value) -> u64 {
    match type_of(schema) {
        Some(Type::Dyn | Type::Int | Type::Double) => 1,
        Some(Type::Duration) => 3,
        Some(Type::Bool) => 4,
        Some(Type::Timestamp) if schema["format"] == "date" => 12,
        Some(Type::Timestamp) => 21,
        Some(Type::Object(_)) => {
            let is_required = |name: &str| json::items(&schema["required"]).iter().any(|it| it == name);
            let given = (schema["properties"].as_object().into_iter().flatten())
                .filter(|(name, field)| is_required(name) && field["default"].is_null() && type_of(field).is_some());
            2 + given.map(|(name, field)| name.len() as u64 + min_bytes(field) + 4).sum::<u64>()
        }
        _ => 2,
    }
}

/// The most bytes, items or entries of a value, and the keyword that it lacks for that to be less.
pub(super) fn max_size(schema: &Value) -> (u64, Option<&'static str>) {
    let bounded = |keyword, each: u64, least: u64| match bound(schema, keyword) {
        Some(bound) => (bound.saturating_mul(each), None),
        None => ((MAX_REQUEST - 2) / least, Some(keyword)),
    };
    let (choices, inner) = (json::items(&schema["enum"]), || element(schema).map_or(0, min_bytes));
    match type_of(schema) {
        Some(Type::String) if !choices.is_empty() && schema["maxLength"].is_null() => {
            (choices.iter().filter_map(Value::as_str).map(str::len).max().unwrap_or_default() as u64, None)
        }
        // A character can take four bytes.
        Some(Type::String | Type::Dyn) => bounded("maxLength", 4, 1),
        Some(Type::Bytes) => bounded("maxLength", 1, 1),
        Some(Type::List(_)) => bounded("maxItems", 1, inner() + 1),
        Some(Type::Map(..)) => bounded("maxProperties", 1, inner() + 6),
        Some(Type::Timestamp) if schema["format"] == "date" => (12, None),
        Some(Type::Timestamp | Type::Duration) => (32, None),
        _ => (0, None),
    }
}
