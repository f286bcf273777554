//! An object as a file has it, and what applying that would make of the live one.

use serde_json::{Value, json};

use crate::object::{MANAGER, json};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub(super) struct Written {
    pub object: Value,
    /// It has the keys that the file had when it was last applied, as far as the live object tells.
    last: Value,
}

impl Written {
    /// `live` is the object as the server sent it, or null.
    pub fn new(object: Value, live: &Value) -> Written {
        let noted = live["metadata"]["annotations"][LAST_APPLIED].as_str().and_then(|it| serde_json::from_str(it).ok());
        let appliers = json::items(&live["metadata"]["managedFields"]).iter().filter(|entry| {
            let manager = entry["manager"].as_str().and_then(|name| name.split('/').next());
            entry["operation"] == "Apply" && entry["subresource"].is_null() && manager != Some(MANAGER)
        });
        let last = noted.unwrap_or_else(|| match Vec::from_iter(appliers)[..] {
            [only] => keys_of(&only["fieldsV1"]),
            _ => Value::Null,
        });
        Written { object: without_servers_part(object), last: without_servers_part(last) }
    }

    /// What the file has dropped goes, what others have set stays, and a list is replaced whole.
    pub fn applied_to(&self, live: Option<&Value>) -> Value {
        let mut object = live.cloned().unwrap_or_else(|| json!({}));
        let (mut last, written) = (self.last.clone(), &self.object);
        let metadata = last.as_object_mut().and_then(|fields| fields.remove("metadata")).unwrap_or_default();
        withdraw(&mut object, &last, written);
        for part in ["labels", "annotations"] {
            if let Some(entries) = object["metadata"].get_mut(part) {
                withdraw(entries, &metadata[part], &written["metadata"][part]);
            }
        }
        json::merge(&mut object, written.clone());
        json::drop_nulls(&mut object);
        object
    }
}

/// The maps of a field manager's set.
fn keys_of(fields: &Value) -> Value {
    let entries = fields.as_object().into_iter().flatten();
    entries.filter_map(|(key, inner)| Some((key.strip_prefix("f:")?, keys_of(inner)))).collect()
}

/// Without what only the server or a controller sets, as `kubectl get -o yaml` prints it.
fn without_servers_part(mut object: Value) -> Value {
    let Some(fields) = object.as_object_mut() else { return json!({}) };
    fields.remove("status");
    let mut metadata = fields.remove("metadata").and_then(|it| it.as_object().cloned()).unwrap_or_default();
    metadata.retain(|key, _| ["name", "namespace", "labels", "annotations"].contains(&key.as_str()));
    metadata.get_mut("annotations").and_then(Value::as_object_mut).map(|it| it.remove(LAST_APPLIED));
    object["metadata"] = metadata.into();
    object
}

fn withdraw(live: &mut Value, last: &Value, written: &Value) {
    let Some((fields, last)) = live.as_object_mut().zip(last.as_object()) else { return };
    fields.retain(|key, _| !last.contains_key(key) || written.get(key).is_some());
    for (key, field) in fields {
        last.get(key).into_iter().for_each(|last| withdraw(field, last, &written[key]));
    }
}
