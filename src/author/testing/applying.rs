//! What a server-side apply makes of an object, as far as steps need it and no schema is known.

use serde_json::{Map, Value, json};

use crate::object::{MANAGER, Object, fields, json, merge};

/// The manager of all that an object had before it was patched.
const OWNER: &str = "owner";

/// After the engine's apply: the fields of the last apply that this one lacks are removed.
pub(super) fn applied(mut object: Value, manifest: &Value) -> Value {
    let mut before = json::items(&object["metadata"]["managedFields"]).to_vec();
    before.retain(|entry| entry["manager"] != OWNER);
    let others = before.iter().filter(|entry| entry["manager"] != MANAGER).cloned();
    let after = fields::claim(others.collect(), manifest, owned_by(manifest));
    fields::drop_released(&mut object, &before, &after);
    json::merge(&mut object, manifest.clone());
    json::drop_nulls(&mut object);
    object["metadata"]["managedFields"] = after.into();
    object
}

/// After a patch's apply. No field is ever in conflict.
pub(super) fn patched(mut object: Value, manifest: &Value, manager: &str) -> Value {
    let (live, mut unpatched) = (Object::new(object.clone()), object.clone());
    for fields in &live.patches {
        fields.hide(&mut unpatched);
        if *fields.manager == *manager {
            fields.hide(&mut object);
        }
    }
    let mut entries = json::items(&object["metadata"]["managedFields"]).to_vec();
    entries.retain(|entry| entry["manager"] != manager && entry["manager"] != OWNER);
    entries.push(json!({"manager": OWNER, "operation": "Update", "fieldsV1": owned_by(&unpatched)}));
    let mut object = merge::applied(&object, &entries[entries.len() - 1..], manifest);
    let owned = owned_by(manifest);
    entries.extend((owned != json!({})).then(|| json!({"manager": manager, "operation": "Apply", "fieldsV1": owned})));
    object["metadata"]["managedFields"] = entries.into();
    object
}

/// As in `managedFields`, which leave out an object's identity.
fn owned_by(manifest: &Value) -> Value {
    let mut fields = manifest.as_object().cloned().unwrap_or_default();
    if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
        metadata.retain(|key, _| !["name", "namespace", "uid", "resourceVersion", "managedFields"].contains(&&**key));
    }
    fields.retain(|key, field| key != "apiVersion" && key != "kind" && (key != "metadata" || *field != json!({})));
    field_set(&fields.into())
}

/// The items of a list are told apart if each has a `name`. Any other list is taken as a whole.
fn field_set(value: &Value) -> Value {
    let item = |item: &Value| {
        let mut set = field_set(item);
        set["."] = json!({});
        Some((format!("k:{}", json!({"name": item["name"].as_str()?})), set))
    };
    let members: Option<Map<_, _>> = match value {
        Value::Array(items) => items.iter().map(item).collect(),
        Value::Object(fields) => {
            Some(fields.iter().map(|(key, inner)| (format!("f:{key}"), field_set(inner))).collect())
        }
        _ => None,
    };
    members.unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_adds_to_a_named_list_and_its_withdrawal_leaves_the_object_as_it_was() {
        let with = |containers: Value| json!({"metadata": {"name": "a"}, "spec": {"containers": containers}});
        let before = with(json!([{"name": "app", "image": "i"}]));
        let after =
            patched(before.clone(), &with(json!([{"name": "app", "tty": true}, {"name": "proxy"}])), "bylaw/r/p");
        assert_eq!(after["spec"]["containers"], json!([{"name": "app", "image": "i", "tty": true}, {"name": "proxy"}]));
        assert_eq!(patched(after, &json!({"metadata": {"name": "a"}}), "bylaw/r/p")["spec"], before["spec"]);
    }
}
