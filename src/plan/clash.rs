//! Which of the fields that others or the server added may be why an apply was refused.

use serde_json::Value;

use crate::kinds::Kind;
use crate::object::json;
use crate::object::merge::{Extra, field_names, value_at};

/// Each suspect costs a dry run.
const MAX_SUSPECTS: usize = 32;

/// Sets of suspects to try, each wider than the last. `invalid` has the fields that the refusal names.
pub(super) fn suspects(kind: &Kind, invalid: &[Vec<&str>], mut extras: Vec<Extra>) -> Vec<Vec<Extra>> {
    // Data is never given up for an apply. Of the metadata, only a restored owner reference can clash.
    extras.retain(|extra| match field_names(&extra.members)[..] {
        ["metadata", "ownerReferences"] => true,
        ["metadata" | "status" | "data" | "binaryData", ..] => false,
        _ => !kind.holds_data(),
    });
    // What another manager set is given up last, and so is the first to be put back.
    extras.sort_by_key(|extra| !extra.has_manager);
    let is_named = |extra: &Extra| {
        let path = field_names(&extra.members);
        invalid.iter().any(|field| field.starts_with(&path) && field.len() <= path.len() + 1)
    };
    let is_near = |extra: &Extra| {
        let path = field_names(&extra.members);
        let is_sibling =
            |field: &Vec<&str>| field.len() == path.len() && field[..path.len() - 1] == path[..path.len() - 1];
        let is_below = |field: &Vec<&str>| path.starts_with(field);
        // What is left of a map that the rule dropped may lack a required field at any depth.
        let is_above =
            |field: &Vec<&str>| field.starts_with(&path) && extra.members.last().is_some_and(|it| it.starts_with("f:"));
        invalid.iter().any(|field| is_sibling(field) || is_below(field) || is_above(field))
    };
    let tiers: [&dyn Fn(&Extra) -> bool; 3] =
        [&is_named, &|extra| is_named(extra) || (extra.has_manager && is_near(extra)), &|extra| {
            is_named(extra) || is_near(extra)
        }];
    let mut sets: Vec<Vec<Extra>> =
        tiers.iter().map(|tier| extras.iter().filter(|it| tier(it)).cloned().collect()).collect();
    sets.retain(|set| (1..=MAX_SUSPECTS).contains(&set.len()));
    sets.dedup();
    sets
}

/// The fields of a map that another manager added, of which only some may clash.
pub(super) fn parts(whole: &Extra, live: &Value) -> Vec<Extra> {
    let is_field = whole.members.last().is_some_and(|member| member.starts_with("f:"));
    let fields = value_at(live, &whole.members)
        .and_then(Value::as_object)
        .filter(|it| whole.has_manager && is_field && it.len() <= MAX_SUSPECTS);
    let part = |key| Extra { members: [&whole.members[..], &[format!("f:{key}")]].concat(), has_manager: true };
    fields.into_iter().flat_map(|fields| fields.keys().map(part)).collect()
}

/// Empties in `live` each map and list that the manifest has empty and an apply would leave so, and tells whether
/// there was one. The server turns these into null, which a CRD's schema refuses.
pub(super) fn clear_emptied(live: &mut Value, manifest: &Value, applied: &Value) -> bool {
    let is_empty = |value: &Value| {
        value.as_object().is_some_and(|it| it.is_empty()) || value.as_array().is_some_and(Vec::is_empty)
    };
    if is_empty(manifest) && is_empty(applied) && live != applied {
        *live = applied.clone();
        return true;
    }
    let mut any = false;
    match live {
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(key, field)| any |= clear_emptied(field, &manifest[key], &applied[key]));
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let [manifest, applied] =
                    [manifest, applied].map(|list| json::twin(item, index, list).unwrap_or(&Value::Null));
                any |= clear_emptied(item, manifest, applied);
            }
        }
        _ => {}
    }
    any
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suspects_are_the_named_field_then_others_fields_beside_it_and_never_data() {
        let extra = |(path, has_manager): (&str, bool)| {
            let member = |key: &str| if key == "[]" { "k:{}".into() } else { format!("f:{key}") };
            Extra { members: path.split('.').map(member).collect(), has_manager }
        };
        let extras = [
            ("spec.strategy.rollingUpdate", false),
            ("spec.ports.[]", true),
            ("spec.ports.[].protocol", false),
            ("spec.containers.[]", true),
            ("spec.containers.[].env.[].value", true),
            ("data.theirs", true),
            ("metadata.labels.theirs", true),
        ];
        let table = [
            ("spec.strategy.rollingUpdate", "spec.strategy.rollingUpdate"),
            ("spec.ports.name", "spec.ports | spec.ports spec.ports.protocol"),
            ("spec.containers.env.valueFrom", "spec.containers.env.value"),
            ("spec.containers.volumeMounts.name", ""),
            ("data", ""),
            ("metadata.labels", ""),
        ];
        for (invalid, expected) in table {
            let sets = suspects(&Kind::new("v1", "Thing"), &[invalid.split('.').collect()], extras.map(extra).to_vec());
            let show =
                |set: &Vec<Extra>| Vec::from_iter(set.iter().map(|it| field_names(&it.members).join("."))).join(" ");
            assert_eq!(Vec::from_iter(sets.iter().map(show)).join(" | "), expected, "{invalid}");
        }
    }
}
