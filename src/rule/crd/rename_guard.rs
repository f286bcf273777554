//! What a change of a CRD's renames would break, beyond that which a comparison of its schemas shows.

use serde_json::Value;

use super::installed::spec_schema;
use super::markers::push;
use super::note::Note;
use super::path::SpecPath;
use super::renames::Rename;
use super::validate::filled_default;
use crate::object::json::items;

/// The former names of `live` whose values `new` would no longer give to their fields.
pub(crate) fn dropped_names(live: &Value, new: &Value) -> Vec<SpecPath> {
    let (old, new) = (Note::of(live), Note::of(new));
    old.fields.iter().flat_map(|rename| dropped(rename, &new)).cloned().collect()
}

fn dropped<'a>(rename: &'a Rename, new: &Note) -> impl Iterator<Item = &'a SpecPath> {
    let successor = new.naming(&rename.field);
    rename.formerly.iter().filter(move |former| successor.is_none_or(|it| it.names().all(|name| name != *former)))
}

/// The spec's schema that stored objects are known to fit: with all that is required, and without the former names
/// that are `unused`.
pub(super) fn stored_schema(live: &Value, unused: &[SpecPath]) -> Option<Value> {
    let mut spec = spec_schema(live)?.clone();
    for field in Note::of(live).required {
        if let Some((holder, name)) = field.parent().schema_mut(&mut spec).zip(field.0.last()) {
            push(&mut holder["required"], name.as_str().into());
        }
    }
    for former in unused {
        former.in_schema().remove(&mut spec);
        for holder in Vec::from_iter(former.holders()).iter().rev() {
            let fields = holder.schema(&spec).and_then(|schema| schema["properties"].as_object());
            if fields.is_some_and(|fields| fields.is_empty()) {
                holder.in_schema().remove(&mut spec);
            }
        }
    }
    Some(spec)
}

/// Each as `spec.path: change`. `stored` is the [`stored_schema`] of `live`.
pub(super) fn breaking_changes(live: &Value, stored: &Value, new: &Value) -> Vec<String> {
    let (old, schema, new) = (Note::of(live), spec_schema(new).unwrap_or_default(), Note::of(new));
    let mut changes = Vec::new();
    for rename in &old.fields {
        let field = &rename.field;
        // One that has left the schema is reported as removed.
        let reused = dropped(rename, &new).filter(|former| former.schema(stored).and(former.schema(schema)).is_some());
        changes.extend(reused.map(|former| format!("{former}: is no longer read as {field}")));
        let default = match new.naming(field) {
            Some(successor) => successor.default.clone(),
            None => field.schema(schema).and_then(filled_default),
        };
        if rename.immutable && rename.default.is_some() && rename.default != default {
            changes.push(format!("{field}: is immutable, and its default, which parents do not store, changes"));
        }
    }
    let newly_required = new.required.iter().filter(|field| !is_always_given(field, stored, &old, &new));
    changes.extend(newly_required.map(|field| format!("{field}: becomes required")));
    changes
}

/// Whether each stored object has this field under some name, if it has anything that makes the map around it.
fn is_always_given(field: &SpecPath, stored: &Value, old: &Note, new: &Note) -> bool {
    let names = |path: SpecPath| {
        let formers = new.fields.iter().filter(|it| it.field.is_within(&path)).flat_map(|it| &it.formerly);
        let as_before = |name: &SpecPath| old.naming(name).map_or(name, |rename| &rename.field).clone();
        Vec::from_iter(formers.chain([&path]).filter(|name| name.schema(stored).is_some()).map(as_before))
    };
    // A default is filled in on reading, and so need not have been stored.
    let was_required = |step: SpecPath| {
        let required = step.parent().schema(stored).map_or(&[][..], |holder| items(&holder["required"]));
        required.iter().any(|name| name.as_str() == step.0.last().map(String::as_str))
            && step.schema(stored).is_some_and(|schema| schema.get("default").is_none())
    };
    let sources = names(field.clone());
    let implies_field = |given: &SpecPath| sources.iter().any(|it| it.steps().skip(it.shared(given)).all(was_required));
    names(field.parent()).iter().all(implies_field)
}
