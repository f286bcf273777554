//! The rules that keep an `immutable` field from being removed, after which it could be set to anything.
//!
//! The server runs a field's own rule only where the old and the new object both have the field. So the removal is
//! refused by what holds it: the spec, a value of a map, or an item of a list with keys.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::cel::escape;
use super::effective::Root;
use super::markers::add_validation;
use super::note::Note;
use super::path::SpecPath;
use super::{Crd, DIGEST_ANNOTATION, IMMUTABLE, VALIDATIONS, server};
use crate::object::digest::{Digest, hex};
use crate::object::json;
use crate::yaml::{Diagnostic, Diagnostics, Place};

const MESSAGE: &str = "cannot be changed, or removed once it is set";

/// Adds the rules to the schema of the spec that is written at `place`.
pub(super) fn forbid_removal(spec: &mut Value, place: &Place, found: &mut Diagnostics) {
    if !has_message(spec, &|message| message == IMMUTABLE) {
        return;
    }
    let mut guarded = spec.clone();
    // These run once for each item, which can take a CRD that the server accepted past its limit on cost.
    if guard_elements(&mut guarded) {
        if server::can_afford(&guarded) {
            *spec = guarded;
        } else if server::can_afford(spec) {
            let message = "an `immutable` field of a list's items or a map's values can be removed, and then set anew";
            let help =
                "a rule against that would cost too much; add `maxItems` or `maxProperties`, or require the field";
            found.push(Diagnostic::warning(place, message).help(help));
        }
    }
    guard(spec);
}

/// Whether a validation in this schema, at any depth, has such a message.
fn has_message(schema: &Value, is_such: &impl Fn(&str) -> bool) -> bool {
    let fields = schema["properties"].as_object().into_iter().flat_map(|fields| fields.values());
    let mut inner = fields.chain(schema.get("items")).chain(schema.get("additionalProperties"));
    json::items(&schema[VALIDATIONS]).iter().filter_map(|it| it["message"].as_str()).any(is_such)
        || inner.any(|inner| has_message(inner, is_such))
}

fn is_immutable(schema: &Value) -> bool {
    json::items(&schema[VALIDATIONS]).iter().any(|it| it["message"] == IMMUTABLE)
}

/// The immutable fields in a map, each with whether it can be absent while the map is there.
fn immutable_fields(schema: &Value) -> Vec<(SpecPath, bool)> {
    let mut fields = Vec::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten().filter(|it| escape(it.0).is_some()) {
        let is_optional = field.get("default").is_none() && !json::items(&schema["required"]).contains(&json!(name));
        let inner = if is_immutable(field) { vec![(SpecPath::default(), false)] } else { immutable_fields(field) };
        let own = SpecPath(vec![name.clone()]);
        fields.extend(inner.into_iter().map(|(path, may_be_absent)| (own.join(&path.0), may_be_absent || is_optional)));
    }
    fields
}

/// Whether it added any.
fn guard(holder: &mut Value) -> bool {
    let mut fields = immutable_fields(holder);
    fields.retain(|(_, may_be_absent)| *may_be_absent);
    for (path, _) in &fields {
        let rule = format!("!({}) || {}", Root::Old.has(path), Root::New.has(path));
        add_validation(holder, &rule, Some(&format!("{} {MESSAGE}", path.0.join("."))));
    }
    !fields.is_empty()
}

fn guard_elements(schema: &mut Value) -> bool {
    if is_immutable(schema) {
        return false;
    }
    let key = if schema["x-kubernetes-list-type"] == "map" { "items" } else { "additionalProperties" };
    let element = schema.get_mut(key).filter(|element| !is_immutable(element));
    let mut is_changed = element.is_some_and(|element| guard_elements(element) | guard(element));
    for field in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flat_map(|it| it.values_mut())
    {
        is_changed |= guard_elements(field);
    }
    is_changed
}

fn unguard(value: &mut Value) {
    if let Some(Value::Array(rules)) = value.get_mut(VALIDATIONS).filter(|rules| !json::items(rules).is_empty()) {
        rules.retain(|rule| !rule["message"].as_str().is_some_and(|message| message.ends_with(MESSAGE)));
        if rules.is_empty() {
            value.as_object_mut().map(|keys| keys.remove(VALIDATIONS));
        }
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(unguard),
        Value::Object(entries) => entries.values_mut().for_each(unguard),
        _ => {}
    }
}

impl Crd {
    /// The manifest as it counts towards a rule's revision: without these rules, which earlier releases did not
    /// write, so that an upgrade starts no rollout.
    pub(crate) fn revised_manifest(&self) -> Cow<'_, Value> {
        if !has_message(self.schema(), &|message| message.ends_with(MESSAGE)) {
            return Cow::Borrowed(&self.manifest);
        }
        let mut manifest = self.manifest.clone();
        unguard(&mut manifest["spec"]);
        manifest["metadata"]["annotations"][DIGEST_ANNOTATION] = hex(Digest::of_json(&manifest["spec"])).into();
        Note::of(&self.manifest).write(&mut manifest);
        Cow::Owned(manifest)
    }
}
