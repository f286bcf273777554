//! From an object as Helm would send it to one that a server-side apply takes.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::kinds::{self, Kind};
use crate::object::{dns_name, json};
use crate::plan::expand::encode_string_data;
use crate::plan::record::ANNOTATION_PREFIX;

/// Also gives it its namespace, if it names none. `salt` stands in for what the server would add to a `generateName`.
pub(super) fn prepare(manifest: &mut Value, namespace: &str, salt: &str) -> Result<(), String> {
    let kind = Kind::of(manifest);
    json::drop_nulls(manifest);
    manifest.as_object_mut().map(|fields| fields.remove("status"));
    let metadata = json::map_at(manifest, "metadata")?;
    if let Some(Value::String(prefix)) = metadata.remove("generateName") {
        metadata.entry("name").or_insert_with(|| dns_name(&format!("{prefix}{salt}"), 63).into());
    }
    if metadata.get("name").is_none_or(|name| name == "") {
        return Err("it has no name".into());
    }
    if metadata.get("namespace").is_none_or(|written| written == "") {
        metadata.insert("namespace".into(), namespace.into());
    }
    for part in ["labels", "annotations"] {
        let entries = metadata.get_mut(part).and_then(Value::as_object_mut);
        entries.into_iter().for_each(|it| it.retain(|key, _| !key.starts_with(ANNOTATION_PREFIX) && !is_mark(key)));
    }
    if kind.is_secret() {
        encode_string_data(manifest)?;
    } else if kinds::builtin(&kind).is_some() {
        drop_repeats(&mut manifest["spec"]);
        manifest.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    }
    Ok(())
}

/// Values can add any annotation, and these decide what the engine deletes.
fn is_mark(key: &str) -> bool {
    key.strip_prefix("bylaw.dev/").is_some_and(|name| name != "paused")
}

/// Helm installs a list that repeats a key, and an apply refuses it. Of two variables the last counts, of two ports the first.
fn drop_repeats(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_repeats),
        Value::Object(fields) => {
            for (key, field) in fields.iter_mut() {
                let mut seen = HashSet::new();
                match (key.as_str(), &mut *field) {
                    ("env" | "imagePullSecrets", Value::Array(items)) => {
                        // It stays where it first stood, since later ones may refer to it.
                        let all = items.clone();
                        items.retain(|item| seen.insert(item["name"].clone()));
                        for item in items.iter_mut().filter(|_| seen.len() < all.len()) {
                            *item = all.iter().rfind(|other| other["name"] == item["name"]).unwrap_or(item).clone();
                        }
                    }
                    ("ports", Value::Array(items)) => items.retain(|item| {
                        let protocol = item["protocol"].as_str().unwrap_or("TCP");
                        item.get("containerPort").is_none() || seen.insert(json!([item["containerPort"], protocol]))
                    }),
                    _ => drop_repeats(field),
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_helm_tolerates_and_an_apply_does_not_is_taken_out() {
        let env = |entries: &[(&str, &str)]| {
            Value::from_iter(entries.iter().map(|(name, value)| json!({"name": name, "value": value})))
        };
        let ports = [json!({"containerPort": 1}), json!({"containerPort": 1, "protocol": "UDP"})];
        let container = json!({
            "env": env(&[("A", "1"), ("B", "$(A)"), ("A", "2")]),
            "ports": [ports[0], {"containerPort": 1, "protocol": "TCP", "name": "again"}, ports[1]],
            "args": null,
        });
        let metadata = json!({"generateName": "a-", "annotations": {"bylaw.dev/hook": "x", "team": "y"}});
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}, "status": {}});
        prepare(&mut pod, "n", "7").unwrap();
        let spec = json!({"containers": [{"env": env(&[("A", "2"), ("B", "$(A)")]), "ports": ports}]});
        let metadata = json!({"name": "a-7", "namespace": "n", "annotations": {"team": "y"}});
        assert_eq!(pod, json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
    }
}
