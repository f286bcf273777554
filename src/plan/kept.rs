//! Values that the server keeps after the rule has dropped them.

use serde_json::Value;

use super::stored::Kept;
use crate::kinds::Kind;
use crate::object::Object;
use crate::object::digest::{Digest, hex};
use crate::object::merge::{self, Members};

/// What the server chooses for a Service that leaves it out, so that any value is right.
const ALLOCATED: [&str; 5] = ["nodePort", "healthCheckNodePort", "clusterIP", "clusterIPs", "ipFamilies"];

fn is_headless(value: &Value) -> bool {
    *value == "None" || value[0] == "None"
}

/// The fields that left our apply and still have their old value. It may be their default.
pub(super) fn suspects(kind: &Kind, before: &Object, after: &Object) -> Vec<Members> {
    if before.provenance.has_same_fields_as(&after.provenance) {
        return Vec::new();
    }
    let (ours, old, new) = (after.provenance.applied_fields(), before.to_json(), after.to_json());
    let mut dropped = merge::leaves(&before.provenance.applied_fields());
    dropped.retain(|members| {
        let (Some(field), Some(value)) =
            (members.last().and_then(|it| it.strip_prefix("f:")), merge::value_at(&new, members))
        else {
            return false;
        };
        let is_allocated = kind.is("", "Service") && ALLOCATED.contains(&field) && !is_headless(value);
        !merge::has(&ours, members) && merge::value_at(&old, members) == Some(value) && !is_allocated
    });
    dropped
}

/// The object without these fields, and without the fields beside them that nobody owns and that have the same text.
/// The server fills a pod's `serviceAccountName` in from its older name, `serviceAccount`.
pub(super) fn without(object: &Object, entries: &[Value], fields: &[Members]) -> Value {
    let (mut json, ours) = (object.to_json(), object.provenance.applied_fields());
    for (last, above) in fields.iter().filter_map(|members| members.split_last()) {
        let Some(Value::Object(map)) = merge::value_at_mut(&mut json, above) else { continue };
        let Some(value) = map.remove(&last[2..]).filter(Value::is_string) else { continue };
        map.retain(|key, other| {
            let members = [above, &[format!("f:{key}")]].concat();
            *other != value || merge::has(&ours, &members) || merge::is_theirs(entries, &members)
        });
    }
    json
}

/// Whether a value that comes back when it is removed is the field's default. `fresh` is the object as it would be
/// created, if the server would say.
pub(super) fn is_default(members: &[String], live: &Value, fresh: Option<&Value>) -> bool {
    let value = merge::value_at(live, members);
    fresh.map_or(!value.is_some_and(is_headless), |fresh| merge::value_at(fresh, members) == value)
}

/// How the record notes the value that the field has.
pub(super) fn note(members: &[String], live: &Value) -> Option<Kept> {
    let (uid, value) = (live["metadata"]["uid"].as_str()?, merge::value_at(live, members)?);
    Some(Kept { field: members.to_vec(), value: hex(Digest::of(&[uid, &value.to_string()])) })
}

/// Those of the noted values that the object still has, and that the rule has not taken up again.
pub(super) fn remaining(mut noted: Vec<Kept>, live: &Object) -> Vec<Kept> {
    if !noted.is_empty() {
        let (json, ours) = (live.to_json(), live.provenance.applied_fields());
        noted.retain(|kept| note(&kept.field, &json).as_ref() == Some(kept) && !merge::has(&ours, &kept.field));
    }
    noted
}
