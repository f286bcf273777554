//! The fields that rules' patches have set on an object, by its `managedFields`.

use serde_json::{Map, Value, json};

use super::digest::Digest;
use super::fields::{hash_owned, selects};
use super::{json, merge};

/// Followed by the rule's name and a slash.
const MANAGER_PREFIX: &str = "bylaw/";

/// One patch's share of an object.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Patched {
    pub manager: Box<str>,
    /// A hash of its fields and their values.
    pub fingerprint: u64,
    /// The field set, as JSON, of what only patches have set.
    alone: Box<str>,
}

/// The field manager of a rule's patch. `rest` tells it from the rule's other patches and parents.
pub(crate) fn manager(rule: &str, rest: &str) -> String {
    format!("{MANAGER_PREFIX}{rule}/{rest}")
}

fn is_patch(entry: &Value) -> bool {
    entry["manager"].as_str().is_some_and(|name| name.starts_with(MANAGER_PREFIX)) && entry["operation"] == "Apply"
}

impl Patched {
    pub(super) fn all(entries: &[Value], object: &Value) -> Box<[Patched]> {
        let of = |entry: &Value| {
            let (mut digest, mut alone) = (Digest::default(), entry["fieldsV1"].clone());
            hash_owned(object, &alone, &mut digest);
            entries.iter().filter(|it| !is_patch(it)).for_each(|other| subtract(&mut alone, &other["fieldsV1"]));
            let manager = entry["manager"].as_str().unwrap_or_default().into();
            Patched { manager, fingerprint: digest.finish(), alone: alone.to_string().into() }
        };
        entries.iter().filter(|entry| is_patch(entry)).map(of).collect()
    }

    pub fn rule(&self) -> &str {
        self.manager[MANAGER_PREFIX.len()..].split('/').next().unwrap_or_default()
    }

    /// Takes the fields that only patches have set out of the object's JSON.
    pub fn hide(&self, object: &mut Value) {
        remove(object, &serde_json::from_str(&self.alone).unwrap_or_default());
    }
}

/// The fields of a manager that lie on or under these paths, as a manifest. A list item that it has alone is left out,
/// since that goes whole.
pub(crate) fn required(live: &Value, entries: &[Value], manager: &str, paths: &[Vec<&str>]) -> Value {
    let (own, others): (Vec<_>, Vec<_>) = entries.iter().partition(|it| it["manager"] == manager);
    let mut manifest = json!({});
    for members in own.iter().flat_map(|entry| merge::leaves(&entry["fieldsV1"])) {
        let is_named = paths.iter().any(|path| merge::field_names(&members).starts_with(path));
        let item = members.iter().rposition(|member| member.starts_with("k:")).map(|last| &members[..=last]);
        if is_named && item.is_none_or(|item| others.iter().any(|other| merge::has(&other["fieldsV1"], item))) {
            merge::copy(live, &mut manifest, &members);
        }
    }
    manifest
}

fn is_leaf(set: &Value) -> bool {
    set.as_object().is_none_or(Map::is_empty)
}

fn subtract(set: &mut Value, theirs: &Value) {
    let Some(members) = set.as_object_mut() else { return };
    members.retain(|member, inner| {
        let Some(shared) = theirs.get(member) else { return true };
        // What they have a part of does not go whole.
        subtract(inner, &json!({".": {}}));
        subtract(inner, shared);
        !is_leaf(inner)
    });
}

/// A map or list that this leaves empty goes too.
fn remove(value: &mut Value, set: &Value) {
    let stays = |part: &mut Value, inner: &Value| {
        !is_leaf(inner) && inner.get(".").is_none() && {
            remove(part, inner);
            !(part.as_object().is_some_and(Map::is_empty) || part.is_array() && json::items(part).is_empty())
        }
    };
    for (member, inner) in set.as_object().into_iter().flatten() {
        match (member.get(2..), &mut *value) {
            (Some(name), Value::Object(fields)) => fields.retain(|key, field| key != name || stays(field, inner)),
            (Some(key), Value::Array(items)) => {
                let key = serde_json::from_str(key).unwrap_or_default();
                items.retain_mut(|item| !selects(member, &key, item) || stays(item, inner));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_patches_alone_have_set_is_hidden() {
        let (app, proxy) = (r#"k:{"name":"app"}"#, r#"k:{"name":"proxy"}"#);
        let mut object = json!({
            "metadata": {"name": "a", "annotations": {"sum": "1"}, "labels": {"shared": "x", "ours": "y"}},
            "containers": [{"name": "app", "image": "i", "args": ["-v"]}, {"name": "proxy", "defaulted": 1}],
        });
        let item = |field: &str| json!({".": {}, "f:name": {}, field: {}});
        let entries = [
            json!({"manager": "bylaw/r/a/0", "operation": "Apply", "fieldsV1": {
                "f:metadata": {"f:annotations": {"f:sum": {}}, "f:labels": {"f:shared": {}, "f:ours": {}}},
                "f:containers": {app: item("f:args"), proxy: item("f:image")},
            }}),
            json!({"manager": "kubectl", "operation": "Update", "fieldsV1": {
                "f:metadata": {"f:labels": {".": {}, "f:shared": {}}}, "f:containers": {app: item("f:image")},
            }}),
        ];
        let [patched] = &*Patched::all(&entries, &object) else { panic!("there is one patch") };
        patched.hide(&mut object);
        let containers = json!([{"name": "app", "image": "i"}]);
        assert_eq!(object, json!({"metadata": {"name": "a", "labels": {"shared": "x"}}, "containers": containers}));
        assert_eq!(patched.rule(), "r");
    }
}
