//! What a server-side apply would make of a live object, and which fields stand in its way.
//!
//! A dry run cannot be told of a change of `managedFields`. So the result is worked out here and sent as a dry-run patch.

use serde_json::{Map, Value, json};

use super::fields::{is_main, is_our_apply, selects};
use super::json;

/// A field or list item, as the members of `fieldsV1` that lead to it: `f:spec`, `f:ports`, `k:{"port":80}`.
pub(crate) type Members = Vec<String>;

/// Who owns what at one place of an object.
#[derive(Clone, Copy)]
struct Owners<'a> {
    ours: Option<&'a Value>,
    theirs: Option<&'a Value>,
}

impl<'a> Owners<'a> {
    fn at(self, member: &str) -> Owners<'a> {
        Owners { ours: self.ours.and_then(|it| it.get(member)), theirs: self.theirs.and_then(|it| it.get(member)) }
    }

    fn members(self) -> impl Iterator<Item = &'a String> {
        self.ours.into_iter().chain(self.theirs).filter_map(Value::as_object).flat_map(Map::keys)
    }

    /// Whether it goes when our apply no longer has it.
    fn is_ours_alone(self) -> bool {
        self.ours.is_some() && self.theirs.is_none()
    }

    /// Whether a map is owned as a whole, as a selector is.
    fn is_atomic(self) -> bool {
        self.ours.or(self.theirs).is_some() && self.members().next().is_none()
    }

    /// The fields that tell the items of a list apart. None for a list that is replaced whole.
    fn list_keys(self) -> Option<Vec<String>> {
        let key: Map<String, Value> =
            serde_json::from_str(self.members().find_map(|it| it.strip_prefix("k:"))?).ok()?;
        Some(key.into_iter().map(|(name, _)| name).collect())
    }
}

/// The fields of our apply, and those of all other entries.
fn field_sets(entries: &[Value]) -> [Value; 2] {
    let mut sets = [json!({}), json!({})];
    entries
        .iter()
        .for_each(|entry| json::merge(&mut sets[usize::from(!is_our_apply(entry))], entry["fieldsV1"].clone()));
    sets
}

fn member_of(item: &Value, keys: &[String]) -> String {
    format!("k:{}", keys.iter().filter_map(|key| Some((key, item.get(key)?.clone()))).collect::<Value>())
}

/// A manifest may leave out a key that has a default, such as a port's protocol.
fn is_same_item(written: &Value, live: &Value, keys: &[String]) -> bool {
    keys.iter().all(|key| written.get(key).is_none_or(|value| *value == live[key]))
}

/// The object after an apply of `manifest`, if its managers were `entries`; before the server's defaults.
pub(crate) fn applied(live: &Value, entries: &[Value], manifest: &Value) -> Value {
    let ([ours, theirs], mut object) = (field_sets(entries), live.clone());
    apply(&mut object, manifest, Owners { ours: Some(&ours), theirs: Some(&theirs) });
    object
}

/// `written` is null where the manifest has nothing.
fn apply(live: &mut Value, written: &Value, owners: Owners) {
    let list_keys = owners.list_keys();
    match (live, written, list_keys) {
        (Value::Object(fields), Value::Object(_) | Value::Null, _) if !owners.is_atomic() => {
            fields.retain(|key, _| !written[key].is_null() || !owners.at(&format!("f:{key}")).is_ours_alone());
            for (key, field) in fields.iter_mut() {
                apply(field, &written[key], owners.at(&format!("f:{key}")));
            }
            for (key, field) in written.as_object().into_iter().flatten() {
                fields.entry(key).or_insert_with(|| field.clone());
            }
        }
        (Value::Array(items), Value::Array(_) | Value::Null, Some(keys)) => {
            let mut new: Vec<&Value> = json::items(written).iter().collect();
            items.retain_mut(|item| {
                let owners = owners.at(&member_of(item, &keys));
                let written = new.iter().position(|it| is_same_item(it, item, &keys)).map(|index| new.remove(index));
                apply(item, written.unwrap_or(&Value::Null), owners);
                written.is_some() || !owners.is_ours_alone()
            });
            items.extend(new.into_iter().cloned());
        }
        (_, Value::Null, _) => {}
        (live, written, _) => *live = written.clone(),
    }
}

/// Takes out of `live` each field that an apply of `manifest` would set, but for the keys of list items.
pub(crate) fn remove_written(live: &mut Value, entries: &[Value], manifest: &Value) {
    /// Whether anything is left of it.
    fn stays(live: &mut Value, written: &Value, owners: Owners, keys: &[String]) -> bool {
        // Of a list that nobody manages, only its items can tell.
        let is_named = json::items(written).first().is_some_and(|item| item.get("name").is_some());
        let guess = || (is_named && !owners.is_atomic()).then(|| vec!["name".to_owned()]);
        match (live, written, owners.list_keys().or_else(guess)) {
            (_, Value::Null, _) => true,
            (Value::Object(fields), Value::Object(_), _) if !owners.is_atomic() && !fields.is_empty() => {
                let inner = |key: &str| owners.at(&format!("f:{key}"));
                fields.retain(|key, field| keys.contains(key) || stays(field, &written[key], inner(key), &[]));
                !fields.is_empty()
            }
            (Value::Array(items), Value::Array(all), Some(keys)) => {
                for item in items {
                    let written = all.iter().find(|it| is_same_item(it, item, &keys)).unwrap_or(&Value::Null);
                    let owners = owners.at(&member_of(item, &keys));
                    stays(item, written, owners, &keys);
                }
                true
            }
            _ => false,
        }
    }
    let [ours, theirs] = field_sets(entries);
    let [ours, theirs] = [&ours, &theirs].map(|set| Some(set).filter(|set| **set != json!({})));
    stays(live, manifest, Owners { ours, theirs }, &[]);
}

/// Copies one field to a manifest, with the keys of the list items on the way.
pub(super) fn copy(from: &Value, to: &mut Value, members: &[String]) {
    let Some((member, rest)) = members.split_first() else { return to.clone_from(from) };
    let Some(part) = step(from, member) else { return };
    if step(to, member).is_none() {
        match member.split_at_checked(2) {
            Some(("f:", name)) => json::merge(to, json!({name: {}})),
            Some((_, key)) => *to = json::items(to).iter().cloned().chain(serde_json::from_str(key).ok()).collect(),
            None => {}
        }
    }
    value_at_mut(to, &members[..1]).into_iter().for_each(|slot| copy(part, slot, rest));
}

/// A field or list item that our apply lacks and would leave in place.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Extra {
    pub members: Members,
    /// False for what the server or a webhook filled in.
    pub has_manager: bool,
}

/// Every extra, each as far up as it goes.
pub(crate) fn extras(live: &Value, entries: &[Value], manifest: &Value) -> Vec<Extra> {
    fn walk(live: &Value, written: &Value, owners: Owners, path: &mut Members, found: &mut Vec<Extra>) {
        let parts: Vec<(String, &Value, Option<&Value>)> = match (live, owners.list_keys()) {
            (Value::Object(fields), _) if !owners.is_atomic() => {
                fields.iter().map(|(key, field)| (format!("f:{key}"), field, written.get(key))).collect()
            }
            (Value::Array(items), Some(keys)) => {
                let written = |item| json::items(written).iter().find(|it| is_same_item(it, item, &keys));
                items.iter().map(|item| (member_of(item, &keys), item, written(item))).collect()
            }
            _ => Vec::new(),
        };
        for (member, part, written) in parts {
            let owners = owners.at(&member);
            path.push(member);
            match written {
                Some(written) => walk(part, written, owners, path, found),
                None if owners.is_ours_alone() => {}
                None => found.push(Extra { members: path.clone(), has_manager: owners.theirs.is_some() }),
            }
            path.pop();
        }
    }
    let ([ours, theirs], mut found) = (field_sets(entries), Vec::new());
    walk(live, manifest, Owners { ours: Some(&ours), theirs: Some(&theirs) }, &mut Vec::new(), &mut found);
    found
}

/// The entries with these extras ours alone, so that the next apply removes them.
pub(crate) fn claim_all(entries: &[Value], manifest: &Value, extras: &[Extra]) -> Vec<Value> {
    let (mut entries, mut claimed) = (entries.to_vec(), json!({}));
    for Extra { members, .. } in extras {
        let mut owned = json!({});
        for entry in entries.iter_mut().filter(|entry| !is_our_apply(entry)) {
            take_member(&mut entry["fieldsV1"], members).into_iter().for_each(|theirs| json::merge(&mut owned, theirs));
        }
        json::merge(&mut claimed, members.iter().rfold(owned, |inner, member| json!({member: inner})));
    }
    entries.retain(|entry| entry["fieldsV1"] != json!({}));
    super::fields::claim(entries, manifest, claimed)
}

/// Takes a member out of a field set, with the members above it that this leaves empty.
fn take_member(set: &mut Value, members: &[String]) -> Option<Value> {
    let ((first, rest), set) = (members.split_first()?, set.as_object_mut()?);
    if rest.is_empty() {
        return set.remove(first);
    }
    let taken = take_member(set.get_mut(first)?, rest)?;
    set.retain(|member, inner| member != first || *inner != json!({}));
    Some(taken)
}

/// The entries with other managers out of every field in which `live` is as `bare`. None if they are so already.
pub(crate) fn disown(entries: &[Value], live: &Value, bare: &Value) -> Option<Vec<Value>> {
    fn walk(set: &mut Map<String, Value>, live: &Value, bare: &Value) {
        set.retain(|member, inner| match (step(live, member), step(bare, member), inner.as_object_mut()) {
            _ if member == "." => false,
            (Some(live), Some(bare), Some(inner)) if !inner.is_empty() => {
                walk(inner, live, bare);
                !inner.is_empty()
            }
            (live, bare, _) => bare.is_none() || live != bare,
        });
    }
    let mut after = entries.to_vec();
    for entry in after.iter_mut().filter(|entry| !is_our_apply(entry) && is_main(entry)) {
        entry["fieldsV1"].as_object_mut().into_iter().for_each(|set| walk(set, live, bare));
    }
    after.retain(|entry| entry["fieldsV1"] != json!({}));
    (after != entries).then_some(after)
}

fn step<'v>(value: &'v Value, member: &str) -> Option<&'v Value> {
    match member.strip_prefix("f:") {
        Some(key) => value.get(key),
        None => {
            let key = serde_json::from_str(member.get(2..)?).ok()?;
            json::items(value).iter().find(|item| selects(member, &key, item))
        }
    }
}

pub(crate) fn value_at<'v>(object: &'v Value, members: &[String]) -> Option<&'v Value> {
    members.iter().try_fold(object, |value, member| step(value, member))
}

pub(crate) fn value_at_mut<'v>(object: &'v mut Value, members: &[String]) -> Option<&'v mut Value> {
    members.iter().try_fold(object, |value, member| match member.strip_prefix("f:") {
        Some(key) => value.get_mut(key),
        None => {
            let key = serde_json::from_str(member.get(2..)?).ok()?;
            value.as_array_mut()?.iter_mut().find(|item| selects(member, &key, item))
        }
    })
}

/// Whether a field set has this member, or members below it.
pub(crate) fn has(set: &Value, members: &[String]) -> bool {
    members.iter().try_fold(set, |set, member| set.get(member)).is_some()
}

/// Whether a manager other than our apply has this member.
pub(crate) fn is_theirs(entries: &[Value], members: &[String]) -> bool {
    entries.iter().any(|entry| !is_our_apply(entry) && has(&entry["fieldsV1"], members))
}

/// The members of a field set that have none below them.
pub(crate) fn leaves(set: &Value) -> Vec<Members> {
    let members = set.as_object().into_iter().flatten().filter(|(member, _)| *member != ".");
    let below = |(member, inner): (&String, &Value)| match inner.as_object().is_some_and(Map::is_empty) {
        true => vec![vec![member.clone()]],
        false => leaves(inner).into_iter().map(|rest| [vec![member.clone()], rest].concat()).collect(),
    };
    members.flat_map(below).collect()
}

/// The names of the fields on the way, without the list items.
pub(crate) fn field_names(members: &[String]) -> Vec<&str> {
    members.iter().filter_map(|member| member.strip_prefix("f:")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HTTP: &str = r#"k:{"port":80,"protocol":"TCP"}"#;
    const ADMIN: &str = r#"k:{"port":81,"protocol":"TCP"}"#;

    fn live() -> Value {
        let ports = json!([{"port": 80, "protocol": "TCP", "name": "old"}, {"port": 81, "protocol": "TCP"}]);
        json!({"spec": {"ports": ports, "selector": {"a": "1"}, "dropped": 1, "defaulted": 2, "added": 3}})
    }

    fn entries() -> Vec<Value> {
        let ours = json!({"f:ports": {HTTP: {".": {}, "f:port": {}, "f:name": {}}}, "f:selector": {}, "f:dropped": {}});
        let theirs = json!({"f:ports": {ADMIN: {".": {}, "f:port": {}}}, "f:added": {}});
        vec![
            json!({"manager": "bylaw", "operation": "Apply", "fieldsV1": {"f:spec": ours}}),
            json!({"manager": "kubectl", "operation": "Update", "fieldsV1": {"f:spec": theirs}}),
        ]
    }

    fn manifest() -> Value {
        json!({"spec": {"ports": [{"port": 80}], "selector": {"b": "2"}}})
    }

    #[test]
    fn an_apply_drops_what_was_ours_alone_and_keeps_what_others_and_the_server_added() {
        let ports = json!([{"port": 80, "protocol": "TCP"}, {"port": 81, "protocol": "TCP"}]);
        let expected = json!({"spec": {"ports": ports, "selector": {"b": "2"}, "defaulted": 2, "added": 3}});
        assert_eq!(applied(&live(), &entries(), &manifest()), expected);
    }

    #[test]
    fn what_an_apply_sets_is_removed_but_for_the_keys_of_items() {
        let table = [
            (json!({"added": 3, "new": 1}), json!({"added": null})),
            (json!({"selector": {"b": "2"}}), json!({"selector": null})),
            (
                json!({"ports": [{"port": 80, "name": "new"}]}),
                json!({"ports": [{"port": 80, "protocol": "TCP"}, {"port": 81, "protocol": "TCP"}]}),
            ),
        ];
        for (written, change) in table {
            let (mut rest, mut expected) = (live(), live());
            remove_written(&mut rest, &entries(), &json!({"spec": written}));
            json::merge(&mut expected["spec"], change);
            json::drop_nulls(&mut expected);
            assert_eq!(rest, expected, "{written}");
        }
    }

    #[test]
    fn a_claimed_extra_goes_with_the_next_apply_and_no_other_does() {
        let extras = extras(&live(), &entries(), &manifest());
        let listed: Vec<_> = extras.iter().map(|it| (field_names(&it.members).join("."), it.has_manager)).collect();
        let expected =
            [("spec.added", true), ("spec.defaulted", false), ("spec.ports.protocol", false), ("spec.ports", true)];
        assert_eq!(listed, expected.map(|(path, has_manager)| (path.to_owned(), has_manager)));

        let claimed = claim_all(&entries(), &manifest(), &[extras[1].clone(), extras[3].clone()]);
        assert_eq!(claimed[1]["fieldsV1"], json!({"f:spec": {"f:added": {}}}));
        let expected =
            json!({"spec": {"ports": [{"port": 80, "protocol": "TCP"}], "selector": {"b": "2"}, "added": 3}});
        assert_eq!(applied(&live(), &claimed, &manifest()), expected);
    }

    #[test]
    fn a_manager_is_left_with_only_what_it_added() {
        let all = json!({"f:added": {}, "f:defaulted": {}, "f:ports": {".": {}, HTTP: {".": {}, "f:port": {}}, ADMIN: {".": {}}}});
        let entries = [json!({"manager": "restore", "operation": "Update", "fieldsV1": {"f:spec": all}})];
        let bare = json!({"spec": {"ports": [{"port": 80, "protocol": "TCP"}], "defaulted": 2, "added": 0}});
        let after = disown(&entries, &live(), &bare).unwrap();
        assert_eq!(after[0]["fieldsV1"], json!({"f:spec": {"f:added": {}, "f:ports": {ADMIN: {".": {}}}}}));
        assert_eq!(disown(&after, &live(), &bare), None);
    }
}
