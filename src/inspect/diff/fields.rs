//! The fields in which two versions of an object differ.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use crate::object::json;

/// Null stands for a field that is absent.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Field {
    pub path: String,
    pub before: Value,
    pub after: Value,
}

pub(super) fn between(before: &Value, after: &Value) -> Vec<Field> {
    let mut fields = Vec::new();
    compare(before, after, "", &mut fields);
    fields
}

fn compare(before: &Value, after: &Value, path: &str, fields: &mut Vec<Field>) {
    let found = fields.len();
    match (before, after) {
        _ if json::same(before, after) => return,
        (Value::Object(old), Value::Object(new)) => {
            for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                let inner = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                compare(&before[key], &after[key], &inner, fields);
            }
            return;
        }
        (Value::Array(old), Value::Array(new)) => match names(old).zip(names(new)) {
            Some((old_names, new_names)) => {
                for name in old_names.union(&new_names) {
                    let [old, new] = [old, new].map(|items| items.iter().find(|item| item["name"] == *name));
                    compare(
                        old.unwrap_or(&Value::Null),
                        new.unwrap_or(&Value::Null),
                        &format!("{path}[{name}]"),
                        fields,
                    );
                }
            }
            None if old.len() == new.len() => {
                for (index, (old, new)) in old.iter().zip(new).enumerate() {
                    compare(old, new, &format!("{path}[{index}]"), fields);
                }
            }
            None => {}
        },
        _ => {}
    }
    // Also a list whose items only changed places.
    if fields.len() == found {
        fields.push(Field { path: path.into(), before: before.clone(), after: after.clone() });
    }
}

/// The items' names, if each has one of its own.
fn names(items: &[Value]) -> Option<BTreeSet<&str>> {
    let names: BTreeSet<&str> = items.iter().filter_map(|item| item["name"].as_str()).collect();
    (names.len() == items.len()).then_some(names)
}

/// `live` without the map keys that `manifest` lacks, which are mostly the server's defaults.
pub(super) fn narrow(live: &mut Value, manifest: &Value) {
    match (live, manifest) {
        (Value::Object(live), Value::Object(wanted)) => {
            live.retain(|key, _| wanted.contains_key(key));
            live.iter_mut().for_each(|(key, value)| narrow(value, &manifest[key]));
        }
        (Value::Array(live), Value::Array(_)) => {
            for (index, item) in live.iter_mut().enumerate() {
                crate::object::json::twin(item, index, manifest).into_iter().for_each(|twin| narrow(item, twin));
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn paths(before: Value, after: Value) -> Vec<String> {
        between(&before, &after).into_iter().map(|field| field.path).collect()
    }

    #[test]
    fn list_items_are_told_by_their_names_where_they_have_them() {
        let (a, b) = (json!({"name": "a", "value": 1}), json!({"name": "b", "value": 2}));
        assert_eq!(paths(json!({"env": [b]}), json!({"env": [a, {"name": "b"}]})), ["env[a]", "env[b].value"]);
        assert_eq!(paths(json!({"env": [a, b]}), json!({"env": [b, a]})), ["env"]);
        assert_eq!(paths(json!({"args": [1, 2]}), json!({"args": [1, 3]})), ["args[1]"]);
        assert_eq!(paths(json!({"args": [1, 2]}), json!({"args": [1]})), ["args"]);
    }
}
