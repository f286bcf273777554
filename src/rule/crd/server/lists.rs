//! List types, map types and the keys of lists.

use serde_json::Value;

use super::fault::{Fault, Trail};
use crate::object::json;
use crate::yaml::suggest;

const LIST_TYPE: &str = "x-kubernetes-list-type";
const MAP_TYPE: &str = "x-kubernetes-map-type";
const KEYS: &str = "x-kubernetes-list-map-keys";

pub(super) fn check(schema: &Value, at: &Trail, faults: &mut Vec<Fault>) {
    let mut refuse =
        |key: &str, problem: &str, help: &str| faults.push(at.key(key).fault(format!("`{at}` {problem}"), help));
    for (key, kind) in [(LIST_TYPE, "array"), (MAP_TYPE, "object")] {
        if !schema[key].is_null() && schema["type"] != kind {
            return refuse(key, &format!("cannot have `{key}`"), &format!("it is for `type: {kind}`"));
        }
    }
    let (items, keys, list_type) = (&schema["items"], json::items(&schema[KEYS]), schema[LIST_TYPE].as_str());
    let is_granular = match items["type"].as_str() {
        Some("object") => items[MAP_TYPE] != "atomic",
        Some("array") => items[LIST_TYPE] == "set" || items[LIST_TYPE] == "map",
        _ => false,
    };
    match list_type {
        Some("set" | "map") if items["nullable"] == true => {
            refuse(LIST_TYPE, "has items that may be null", "only an atomic list can; drop `nullable`");
        }
        Some("set") if is_granular => {
            let help = format!("make it a list of type `map` with a key, or give its items `{MAP_TYPE}: atomic`");
            refuse(LIST_TYPE, "is a set whose items are not atomic", &help);
        }
        Some("map") if keys.is_empty() => {
            refuse(LIST_TYPE, "is a list of type `map` without keys", &format!("add `{KEYS}`"))
        }
        Some("map") if items["type"] != "object" => {
            refuse(LIST_TYPE, "is a list of type `map` whose items have no fields", "make it a `set`");
        }
        Some("map") => {
            for (index, name) in keys.iter().enumerate() {
                let twice = keys[..index].contains(name).then(|| "it is listed twice".into());
                if let Some(help) = twice.or_else(|| key_mistake(name, items)) {
                    refuse(KEYS, &format!("cannot have the key `{}`", name.as_str().unwrap_or_default()), &help);
                }
            }
        }
        _ if !keys.is_empty() => {
            refuse(KEYS, "has keys, and is no list of type `map`", "make it one, or drop the keys")
        }
        _ => {}
    }
}

fn key_mistake(key: &Value, items: &Value) -> Option<String> {
    let name = key.as_str().unwrap_or_default();
    let Some(field) = items["properties"].get(name) else {
        return Some(suggest(
            name,
            items["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str()),
        ));
    };
    if field["type"] == "array" || field["type"] == "object" {
        Some("a key is a string, a number or a boolean".into())
    } else if field["nullable"] == true {
        Some("a key cannot be `nullable`".into())
    } else if field["default"].is_null() && !json::items(&items["required"]).contains(key) {
        Some("a key must be required, or have a default".into())
    } else {
        None
    }
}
