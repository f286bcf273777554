//! Random `crd` sections, in both notations, of which the server accepts about half.

use super::expressions;
use crate::faults::dice::Dice;
use crate::harness::{Value, json};

const NAMES: [&str; 6] = ["a", "b", "c", "namespace", "d-e", "f"];
const BOUNDS: [u64; 7] = [1, 4, 16, 64, 250, 1000, 20_000];
/// Keywords that are added where they may or may not belong.
const ODDITIES: &str = r#"[
    {"nullable": true}, {"type": null}, {"x-kubernetes-preserve-unknown-fields": true}, {"uniqueItems": true},
    {"x-kubernetes-list-type": "set"}, {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["a"]},
    {"x-kubernetes-map-type": "atomic"}, {"x-kubernetes-embedded-resource": true}, {"x-kubernetes-int-or-string": true},
    {"additionalProperties": true}, {"additionalProperties": false}, {"pattern": "^[a-z]*$"}, {"pattern": "(?=a)"},
    {"minimum": 2}, {"multipleOf": 2}, {"minLength": 2}, {"minItems": 1}, {"minProperties": 1}, {"enum": ["a", "abc-1"]},
    {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, {"anyOf": [{"type": "string"}]}, {"not": {"maxLength": 1}},
    {"allOf": [{"maxItems": 1}]}, {"default": null}, {"default": 1}, {"default": {}}, {"required": ["a"]}
]"#;

pub fn crd(dice: &mut Dice) -> Value {
    let is_raw = dice.one_in(2);
    let spec = object(2, is_raw, dice);
    if is_raw {
        return json!({"openAPI": spec});
    }
    let mut types = json!({});
    let fields = fields(&spec, &mut types, dice);
    json!({"spec": fields, "types": types, "validations": spec["x-kubernetes-validations"]})
}

fn object(depth: u64, is_raw: bool, dice: &mut Dice) -> Value {
    let mut schema = json!({"type": "object", "properties": {}});
    let names: Vec<_> = NAMES.into_iter().filter(|name| *name == "a" || dice.one_in(5 - depth)).collect();
    for name in &names {
        schema["properties"][name] = field(depth, is_raw, dice);
    }
    if dice.one_in(2) || (depth == 2 && !dice.one_in(4)) {
        schema["required"] = json!(["a"]);
    }
    if depth == 2 || dice.one_in(5) {
        add_rule(&mut schema, is_raw, dice);
    }
    schema
}

fn field(depth: u64, is_raw: bool, dice: &mut Dice) -> Value {
    let scalar = |dice: &mut Dice| json!({"type": if dice.one_in(3) { "integer" } else { "string" }});
    let inner = |dice: &mut Dice| {
        let mut inner = if depth > 0 && dice.one_in(3) { object(depth - 1, is_raw, dice) } else { scalar(dice) };
        add_bound(&mut inner, dice);
        inner
    };
    let mut schema = match dice.below(12) {
        0..=2 => json!({"type": "array", "items": inner(dice)}),
        3 | 4 => json!({"type": "object", "additionalProperties": inner(dice)}),
        5 if depth > 0 => object(depth - 1, is_raw, dice),
        6 => json!({"type": dice.pick(&["number", "boolean"])}),
        7 => json!({"x-kubernetes-int-or-string": true}),
        8 if is_raw => json!({"type": "string", "format": dice.pick(&["date", "date-time", "duration"])}),
        _ => scalar(dice),
    };
    add_bound(&mut schema, dice);
    if dice.one_in(4) {
        schema["default"] = sample(&schema, dice);
    }
    if dice.one_in(6) {
        add_rule(&mut schema, is_raw, dice);
    }
    // The server panics on a rule inside a list or map that claims to be an integer or a string.
    let has_inner_rules = schema.as_object().unwrap().values().any(|inner| inner.to_string().contains("-validations"));
    if is_raw && dice.one_in(6) && !has_inner_rules {
        let oddities: Vec<Value> = serde_json::from_str(ODDITIES).unwrap();
        schema.as_object_mut().unwrap().extend(dice.pick(&oddities).unwrap().as_object().unwrap().clone());
        schema.as_object_mut().unwrap().retain(|key, value| key == "default" || !value.is_null());
    }
    schema
}

fn add_bound(schema: &mut Value, dice: &mut Dice) {
    let key = match letter(schema) {
        Some('s' | 'q') => "maxLength",
        _ if schema["type"] == "array" => "maxItems",
        _ if schema["additionalProperties"].is_object() => "maxProperties",
        _ => return,
    };
    if !dice.one_in(3) {
        schema[key] = json!(dice.pick(&BOUNDS));
    }
}

fn sample(schema: &Value, dice: &mut Dice) -> Value {
    match (schema["type"].as_str(), schema["format"].as_str()) {
        (_, Some("date")) => json!("2030-01-31"),
        (_, Some("date-time")) => json!("2030-01-31T10:00:00Z"),
        (_, Some(_)) => json!("90m"),
        (Some("string"), _) => json!(dice.pick(&["a", "abc-1", "10.1.1.1", "é", "1Gi"])),
        (Some("boolean"), _) => json!(dice.one_in(2)),
        (Some("array"), _) => (0..dice.below(3)).map(|_| sample(&schema["items"], dice)).collect(),
        (Some("object"), _) => {
            json!({"a": sample(schema.get("additionalProperties").unwrap_or(&schema["properties"]["a"]), dice)})
        }
        (None, _) if dice.one_in(2) => json!("50%"),
        _ => json!(dice.below(4)),
    }
}

/// The type by which [`expressions`] knows it.
fn letter(schema: &Value) -> Option<char> {
    let inner = schema.get("items").unwrap_or(&schema["additionalProperties"])["type"].as_str();
    Some(match (schema["type"].as_str(), schema["format"].as_str().or(inner)) {
        (Some("string"), Some("duration")) => 'd',
        (Some("string"), Some(_)) => 't',
        (Some("string"), None) => 's',
        (Some("integer"), _) => 'i',
        (Some("number"), _) => 'f',
        (Some("boolean"), _) => 'b',
        (Some("array"), Some("string")) => 'l',
        (Some("array"), Some("integer")) => 'n',
        (Some("object"), Some("string")) => 'm',
        (None, _) => 'q',
        _ => return None,
    })
}

fn reads(schema: &Value, path: &str) -> Vec<(String, char)> {
    let mut found = Vec::from_iter(letter(schema).map(|letter| (path.to_owned(), letter)));
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{}", name.replace('-', "__dash__"));
        found.push((format!("has({path})"), 'b'));
        found.extend(reads(field, &path));
    }
    if let Some(each) = schema.get("items").filter(|items| items["type"] == "object") {
        found.extend(reads(each, &format!("{path}[0]")));
        let mapped = letter(&json!({"type": "array", "items": each["properties"]["a"]}));
        found.extend(mapped.map(|letter| (format!("{path}.map(it, it.a)"), letter)));
    }
    found
}

fn add_rule(schema: &mut Value, is_raw: bool, dice: &mut Dice) {
    let mut reads = reads(schema, "self");
    reads.retain(|(_, letter)| *letter != 'b' || dice.one_in(3));
    let mut validation = json!({"rule": expressions::of_type('b', &reads, 1 + dice.below(3), dice)});
    if is_raw && dice.one_in(6) {
        validation["messageExpression"] = expressions::of_type('s', &reads, 2, dice).into();
    }
    schema["x-kubernetes-validations"] = json!([validation]);
}

/// The fields of an object in the short notation.
fn fields(schema: &Value, types: &mut Value, dice: &mut Dice) -> Value {
    let written = schema["properties"].as_object().unwrap().iter().map(|(name, field)| {
        let is_required = name == "a" && schema["required"].is_array();
        let (is_immutable, text) = (dice.one_in(6), notation(field, types, dice));
        (name.clone(), format!("{text} required={is_required} immutable={is_immutable}"))
    });
    written.collect()
}

fn notation(schema: &Value, types: &mut Value, dice: &mut Dice) -> String {
    let named = |written: Value, types: &mut Value| {
        let name = format!("T{}", types.as_object().unwrap().len());
        types[&name] = written;
        name
    };
    let mut text = match (schema["type"].as_str(), schema.get("items").or(schema.get("additionalProperties"))) {
        (Some("array"), Some(item)) => format!("[]{}", named(notation(item, types, dice).into(), types)),
        (_, Some(value)) => format!("map[string]{}", named(notation(value, types, dice).into(), types)),
        (Some("object"), _) => named(fields(schema, types, dice), types),
        (Some("number"), _) => "float".into(),
        (name, _) => name.unwrap_or("intOrString").into(),
    } + " |";
    if schema["items"]["type"] == "object" && dice.one_in(2) {
        text += " listMapKey=a";
    }
    for key in ["maxLength", "maxItems", "maxProperties", "default"].into_iter().filter(|key| !schema[key].is_null()) {
        text += &format!(" {key}={}", schema[key]);
    }
    if let Some(rule) = schema.pointer("/x-kubernetes-validations/0/rule") {
        text += &format!(" validation={rule}");
    }
    text
}
