//! Who owns which field: reading and rewriting `managedFields`.

use serde_json::{Map, Value, json};

use super::digest::Digest;
use super::stamp::IGNORE_ANNOTATION;
use super::{FieldPath, MANAGER, json};

pub(super) fn is_main(entry: &Value) -> bool {
    entry["subresource"].as_str().is_none_or(str::is_empty)
}

pub(super) fn is_ours(entry: &Value) -> bool {
    entry["manager"] == MANAGER && is_main(entry)
}

pub(super) fn is_our_apply(entry: &Value) -> bool {
    is_ours(entry) && entry["operation"] == "Apply"
}

/// The other field manager that wrote last, its status aside.
pub(super) fn last_editor(entries: &[Value]) -> Option<&str> {
    let others = entries.iter().filter(|entry| entry["manager"] != MANAGER && entry["subresource"] != "status");
    others.max_by_key(|entry| entry["time"].as_str())?["manager"].as_str()
}

/// A hash of the fields in `owned` and their values in `object`, but for those that the object says to ignore.
/// It changes when someone alters, takes, reorders or removes one of them, and at no other time.
pub(super) fn fingerprint(object: &Value, owned: &Value) -> u64 {
    let mut digest = Digest::default();
    let ignored = object["metadata"]["annotations"][IGNORE_ANNOTATION].as_str();
    match ignored.and_then(|paths| serde_json::from_str::<Vec<String>>(paths).ok()) {
        Some(paths) => {
            let mut rest = object.clone();
            paths.iter().filter_map(|path| path.parse::<FieldPath>().ok()).for_each(|path| path.remove(&mut rest));
            hash_owned(&rest, owned, &mut digest);
        }
        None => hash_owned(object, owned, &mut digest),
    }
    digest.finish()
}

/// Whether a member of a list's field set, whose JSON is `key`, stands for this item.
pub(super) fn selects(member: &str, key: &Value, item: &Value) -> bool {
    match key.as_object() {
        Some(key) if member.starts_with("k:") => key.iter().all(|(name, value)| item[name] == *value),
        _ => item == key,
    }
}

pub(super) fn hash_owned(value: &Value, owned: &Value, digest: &mut Digest) {
    let Some(members) = owned.as_object().filter(|members| !members.is_empty()) else {
        return digest.json(value);
    };
    if let Value::Array(items) = value {
        let keyed: Vec<(&String, Value, &Value)> = members
            .iter()
            .filter_map(|(member, inner)| Some((member, serde_json::from_str(member.get(2..)?).ok()?, inner)))
            .collect();
        // In the live order, since ownership does not record that `env` was reordered.
        for item in items {
            if let Some((member, _, inner)) = keyed.iter().find(|(member, key, _)| selects(member, key, item)) {
                digest.text(member);
                if inner.as_object().is_some_and(|inner| !inner.is_empty()) {
                    hash_owned(item, inner, digest);
                }
            }
        }
        return;
    }
    for (member, inner) in members {
        if let Some(field) = member.strip_prefix("f:").and_then(|key| value.get(key)) {
            // Only fields with a value leave a mark, so a map that holds nothing but ignored fields leaves none.
            if inner.as_object().is_none_or(Map::is_empty) {
                digest.text(member);
            }
            hash_owned(field, inner, digest);
        }
    }
}

/// The entries after other managers' fields have become ours, so that the next apply removes what `manifest`
/// lacks. Data, labels, annotations and finalizers that it lacks stay theirs. None if nothing would move.
pub fn take_over(entries: &[Value], manifest: &Value) -> Option<Vec<Value>> {
    let keeps_all = crate::kinds::Kind::of(manifest).holds_data();
    let mut entries = entries.to_vec();
    let mut taken = json!({});
    for entry in &mut entries {
        // What the control plane sets, such as a claim's volume, cannot be unset.
        let is_system = entry["manager"] == "kube-controller-manager" || entry["manager"] == "kube-scheduler";
        if is_our_apply(entry) || !is_main(entry) || is_system {
            continue;
        }
        let Some(theirs) = entry.get_mut("fieldsV1").and_then(Value::as_object_mut) else { continue };
        let moved = split(theirs, manifest, &|member| {
            keeps_all || matches!(member, "f:metadata" | "f:data" | "f:binaryData" | "f:status")
        });
        json::merge(&mut taken, moved.into());
    }
    if taken == json!({}) {
        return None;
    }
    entries.retain(|entry| entry["fieldsV1"] != json!({}));
    Some(claim(entries, manifest, taken))
}

/// Takes members out of `theirs`: whole, or where `sparing` only as far as `manifest` has them.
fn split(theirs: &mut Map<String, Value>, manifest: &Value, sparing: &dyn Fn(&str) -> bool) -> Map<String, Value> {
    let mut moved = Map::new();
    theirs.retain(|member, inner| {
        let written = member.strip_prefix("f:").and_then(|key| manifest.get(key));
        match (sparing(member), written, inner.as_object_mut()) {
            (true, None, _) => true,
            (true, Some(written @ Value::Object(_)), Some(inner)) if !inner.is_empty() => {
                let part = split(inner, written, &|_| true);
                if !part.is_empty() {
                    moved.insert(member.clone(), part.into());
                }
                !inner.is_empty()
            }
            _ => {
                moved.insert(member.clone(), inner.take());
                false
            }
        }
    });
    moved
}

/// Removes from `object` what an apply would have, had the object's entries been `before`: the fields that were
/// ours alone, and that our apply in `after` no longer has. A dry run cannot be told of a [`take_over`].
pub fn drop_released(object: &mut Value, before: &[Value], after: &[Value]) {
    let others = before.iter().filter(|entry| !is_our_apply(entry));
    let mut kept = json!({});
    for entry in others.chain(after.iter().filter(|entry| is_our_apply(entry))) {
        json::merge(&mut kept, entry["fieldsV1"].clone());
    }
    before.iter().filter(|entry| is_our_apply(entry)).for_each(|ours| drop_unkept(object, &ours["fieldsV1"], &kept));
}

fn drop_unkept(value: &mut Value, owned: &Value, kept: &Value) {
    for (member, inner) in owned.as_object().into_iter().flatten() {
        let stays = |part: &mut Value| kept.get(member).inspect(|kept| drop_unkept(part, inner, kept)).is_some();
        match (member.get(2..), &mut *value) {
            (Some(name), Value::Object(fields)) => fields.retain(|key, field| key != name || stays(field)),
            (Some(key), Value::Array(items)) => {
                let key = serde_json::from_str(key).unwrap_or_default();
                items.retain_mut(|item| !selects(member, &key, item) || stays(item));
            }
            _ => {}
        }
    }
}

/// The entries with `fields` added to our apply.
pub fn claim(mut entries: Vec<Value>, manifest: &Value, fields: Value) -> Vec<Value> {
    match entries.iter_mut().find(|entry| is_our_apply(entry)) {
        Some(ours) => json::merge(&mut ours["fieldsV1"], fields),
        None => entries.push(json!({
            "manager": MANAGER, "operation": "Apply", "apiVersion": manifest["apiVersion"],
            "fieldsType": "FieldsV1", "fieldsV1": fields,
        })),
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owned() -> Value {
        json!({"f:replicas": {}, "f:env": {r#"k:{"name":"A"}"#: {".": {}, "f:value": {}}, r#"k:{"name":"B"}"#: {".": {}, "f:value": {}}}})
    }

    #[test]
    fn the_fingerprint_follows_our_values_and_their_order_but_not_what_others_add() {
        let (a, b, c) = (json!({"name": "A", "value": "1"}), json!({"name": "B", "value": "2"}), json!({"name": "C"}));
        let of = |object: Value| fingerprint(&object, &owned());
        let applied = of(json!({"replicas": 1, "env": [a, b]}));
        assert_eq!(applied, of(json!({"replicas": 1, "paused": true, "env": [c, a, b]})));
        assert_ne!(applied, of(json!({"replicas": 2, "env": [a, b]})));
        assert_ne!(applied, of(json!({"replicas": 1, "env": [b, a]})));
        assert_ne!(applied, of(json!({"env": [a, b]})));
    }

    #[test]
    fn the_fingerprint_stays_when_an_ignored_field_is_changed_and_taken() {
        let with = |replicas| json!({"metadata": {"annotations": {IGNORE_ANNOTATION: r#"[".replicas"]"#}}, "replicas": replicas, "a": 1});
        assert_eq!(
            fingerprint(&with(1), &json!({"f:replicas": {}, "f:a": {}})),
            fingerprint(&with(5), &json!({"f:a": {}}))
        );
    }

    #[test]
    fn taking_over_leaves_data_that_the_manifest_lacks_with_its_owner() {
        let theirs = json!({"manager": "kubectl", "operation": "Update", "fieldsV1": {"f:data": {"f:a": {}, "f:b": {}}, "f:type": {}}});
        let entries = take_over(&[theirs], &json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": ""}})).unwrap();
        assert_eq!(entries[0]["fieldsV1"], json!({"f:data": {"f:b": {}}}));
        assert_eq!(entries[1]["fieldsV1"], json!({"f:data": {"f:a": {}}, "f:type": {}}));
    }
}
