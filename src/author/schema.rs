//! JSON Schemas for editors, made from the tables that the parsers check against.

use serde_json::{Map, Value, json};

use super::testing;
use crate::rule::keys::{self, Form, Key};

const DRAFT: &str = "http://json-schema.org/draft-07/schema#";

/// Of one document in a rule file: a rule or a library.
pub fn of_rules() -> Value {
    json!({
        "$schema": DRAFT,
        "title": "A bylaw rule or library",
        "if": {"required": ["library"]},
        "then": section(keys::LIBRARY),
        "else": section(keys::RULE),
        "definitions": {"field": {
            "description": "`type | marker=value ...`, or a map of fields.",
            "type": ["string", "object"],
            "additionalProperties": form(&Form::Schema),
        }},
    })
}

/// Of one document in a `*.test.yaml` file.
pub fn of_tests() -> Value {
    let mut schema = section(testing::CASE);
    schema["$schema"] = DRAFT.into();
    schema["title"] = "A bylaw test case".into();
    schema["required"].as_array_mut().into_iter().for_each(|keys| keys.retain(|key| key != "expect"));
    schema["anyOf"] = json!([{"required": ["expect"]}, {"required": ["steps"]}]);
    schema
}

fn section(keys: &[Key]) -> Value {
    let described = keys.iter().map(|key| {
        let mut schema = form(&key.form);
        schema["description"] = key.doc.into();
        (key.name.to_owned(), schema)
    });
    json!({
        // A key with nothing after it counts as an empty map or list, here and below.
        "type": ["object", "null"],
        "properties": described.collect::<Map<_, _>>(),
        "required": keys.iter().filter(|key| key.required).map(|key| key.name).collect::<Value>(),
        "additionalProperties": false,
    })
}

fn form(written: &Form) -> Value {
    match written {
        Form::Any | Form::Template => json!({}),
        Form::String => json!({"type": "string"}),
        Form::Boolean => json!({"type": "boolean"}),
        Form::Count => json!({"type": "integer", "minimum": 1}),
        Form::Duration => json!({"type": "string", "examples": ["90s", "10m", "1h30m"]}),
        Form::Expression => json!({"type": ["string", "boolean"]}),
        Form::Selector => json!({"type": ["object", "string"]}),
        Form::Schema => json!({"$ref": "#/definitions/field"}),
        Form::OneOf(choices) => json!({"enum": choices}),
        Form::List(Form::String) => json!({"type": ["array", "string", "null"], "items": form(&Form::String)}),
        Form::List(item) => json!({"type": ["array", "null"], "items": form(item)}),
        Form::Named(value) => json!({"type": ["object", "null"], "additionalProperties": form(value)}),
        Form::Section(keys) if keys.iter().map(|it| it.name).eq(keys::CHILD.iter().map(|it| it.name)) => {
            json!({"if": {"required": ["chart"]}, "then": section(keys::CHART), "else": section(keys)})
        }
        Form::Section(keys) => section(keys),
    }
}
