//! Building the CustomResourceDefinition that a rule's `crd` describes.

use serde_json::{Map, Value, json};

use super::field::default_to;
use super::note::Note;
use super::renames::Renames;
use super::{
    Crd, DIGEST_ANNOTATION, PRESERVE, VALIDATIONS, apply_defaults, cel, immutable, markers, served, simple, validate,
    versions, views,
};
use crate::kinds::{self, Kind, Shape};
use crate::object::digest::{Digest, hex};
use crate::object::stamp::MANAGED_BY_LABEL;
use crate::object::{MANAGER, is_dns_word};
use crate::rule::section::{Section, not_one_of};
use crate::rule::{RECORD_FIELD, keys, kind};
use crate::yaml::{Diagnostic, Diagnostics, Entry, Node, Place};

/// What the rest of a rule says about the kind that its `crd` defines.
pub(in crate::rule) struct Parent<'a> {
    pub kind: &'a Kind,
    /// Where the kind's API group is written.
    pub group_place: &'a Place,
    /// As written under `watch`.
    pub plural: Option<&'a str>,
    /// The status fields that the rule names.
    pub status_keys: Vec<&'a str>,
    /// Whether directives or templates can add other status fields.
    pub has_computed_status_keys: bool,
}

/// The CRD of a `crd` section, which may use the `imported` types of libraries. Every mistake is in `found`.
pub(in crate::rule) fn parse(
    section: &Section,
    parent: &Parent,
    imported: &[&Entry],
    found: &mut Diagnostics,
) -> (Crd, Renames) {
    let kind = parent.kind;
    if !kind.name.is_empty() && (!kind.group().contains('.') || kinds::builtin(kind).is_some()) {
        let error = Diagnostic::error(parent.group_place, format!("no CRD can define a kind in {}", kind.api_version));
        found
            .push(error.help("use a group of your own with a dot in it, such as `example.com/v1`, or leave `crd` out"));
    }
    let plural =
        kind::plural(section, found).or(parent.plural.map(String::from)).unwrap_or_else(|| kind.guess_plural());
    let namespaced = section.one_of("scope", &["Namespaced", "Cluster"], found) != Some("Cluster");
    let types = section.entries("types", found).iter().chain(imported.iter().copied()).collect();
    let mut types = simple::Types::new(types);
    section.entries("types", found).iter().for_each(|entry| types.check(entry, found));
    let (mut written, spec_required) = spec(section, &mut types, found);
    let placed = types.formerly.renames(&mut written, found);
    if section.get("openAPI").is_none() {
        immutable::forbid_removal(&mut written, section.place("spec"), found);
    }
    let (served, note) = served::schema(&written, &placed, found);
    let description = section.string("description", found).map(str::trim).filter(|text| !text.is_empty());
    let mut schema = json!({
        "type": "object",
        "description": description.map_or_else(|| format!("A {}, kept by bylaw.", kind.name), String::from),
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": written,
            "status": status_schema(section, parent, &mut types, found),
        },
    });
    if spec_required {
        schema["required"] = json!(["spec"]);
    }

    let mut names = json!({"kind": kind.name, "plural": plural, "singular": kind.name.to_lowercase()});
    for key in ["shortNames", "categories"].into_iter().filter(|key| section.get(key).is_some()) {
        let written = section.strings(key, found);
        for (name, place) in written.iter().filter(|(name, _)| !is_dns_word(name)) {
            found.push(
                Diagnostic::error(place, format!("`{name}` cannot be in `{key}`"))
                    .help("use lower-case letters and digits, starting with a letter"),
            );
        }
        names[key] = written.into_iter().map(|(name, _)| name).collect();
    }
    // Like templates, these name only the fields that the rule declares.
    let columns = views::columns(section, &schema, &note.fields, found);
    let subresources = views::subresources(section, &schema, &note.fields, found);
    schema["properties"]["spec"] = served;
    let mut spec = json!({
        "group": kind.group(),
        "scope": if namespaced { "Namespaced" } else { "Cluster" },
        "names": names,
        "versions": [{
            "name": kind.version(),
            "served": true,
            "storage": true,
            "additionalPrinterColumns": columns,
            "subresources": subresources,
            "schema": {"openAPIV3Schema": schema},
        }],
    });
    versions::parse(section, kind, found).iter().for_each(|name| versions::add(&mut spec, name, true));
    let (spec_shape, fields) = (Shape::of(&written), note.fields.clone());
    let renames = if fields.is_empty() { Renames::default() } else { Renames { fields, written } };
    let manifest = manifest(&format!("{plural}.{}", kind.group()), spec, note);
    (Crd { plural, namespaced, allow_breaking: section.flag("allowBreaking", found), spec_shape, manifest }, renames)
}

fn manifest(name: &str, spec: Value, note: Note) -> Value {
    let mut manifest = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": name,
            "labels": {MANAGED_BY_LABEL: MANAGER},
            "annotations": {DIGEST_ANNOTATION: hex(Digest::of_json(&spec))},
        },
        "spec": spec,
    });
    note.write(&mut manifest);
    manifest
}

/// The spec's schema, and whether a parent must have a spec.
fn spec(section: &Section, types: &mut simple::Types, found: &mut Diagnostics) -> (Value, bool) {
    let mut spec = match section.get("openAPI").filter(|node| found.keep(node.map()).is_some()) {
        Some(node) => {
            if section.get("spec").is_some() {
                found.push(
                    Diagnostic::error(section.place("openAPI"), "`crd` has both `spec` and `openAPI`").help("keep one"),
                );
            }
            let mut schema = node.to_json();
            if *schema.as_object_mut().map_or(&Value::Null, |it| it.entry("type").or_insert("object".into()))
                != "object"
            {
                found.push(
                    Diagnostic::error(&node.place, "the spec's schema must have `type: object`")
                        .help("write the schema of `spec` alone"),
                );
            }
            check_open_api(&schema, node, found);
            schema
        }
        None => types.fields(section.entries("spec", found), found),
    };
    for node in section.items("validations", found) {
        let validation = Section::new(node, keys::VALIDATION, "a validation", &node.place, found);
        let Some((rule, text)) = validation.get("rule").zip(validation.string("rule", found)) else { continue };
        let message = validation.string("message", found);
        markers::add_validation(&mut spec, text, message);
        let mut alone = json!({"type": "object", "properties": spec["properties"]});
        markers::add_validation(&mut alone, text, None);
        cel::check_rule(text, &alone, &rule.place, found);
    }
    if let Some(schema) = spec.as_object_mut() {
        schema.entry("description").or_insert("What is wanted.".into());
    }
    let mut empty = json!({});
    apply_defaults(&spec, &mut empty);
    let required = !validate(&spec, &empty).is_empty();
    if !required {
        default_to(&mut spec, json!({}));
    }
    (spec, required)
}

fn check_open_api(schema: &Value, node: &Node, found: &mut Diagnostics) {
    const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];
    if let Some((written, name)) = node.get("type").and_then(|it| Some((it, found.keep(it.string())?)))
        && !TYPES.contains(&name)
    {
        found.push(not_one_of("type", name, &TYPES, &written.place));
    }
    for rule in schema[VALIDATIONS].as_array().into_iter().flatten().filter_map(|it| it["rule"].as_str()) {
        cel::check_rule(rule, schema, &node.get(VALIDATIONS).unwrap_or(node).place, found);
    }
    let properties = node.get("properties").and_then(|fields| fields.map().ok()).unwrap_or_default();
    properties.iter().for_each(|field| check_open_api(&schema["properties"][&field.key], &field.value, found));
    for key in ["items", "additionalProperties"] {
        node.get(key).into_iter().for_each(|inner| check_open_api(&schema[key], inner, found));
    }
}

fn status_schema(section: &Section, parent: &Parent, types: &mut simple::Types, found: &mut Diagnostics) -> Value {
    let mut declared = types.fields(section.entries("status", found), found);
    types.formerly.refuse_in_status(&mut declared, found);
    loosen(&mut declared);
    let mut properties: Map<String, Value> = declared["properties"].as_object().cloned().unwrap_or_default();
    for key in &parent.status_keys {
        properties.entry(*key).or_insert_with(|| json!({PRESERVE: true}));
    }
    let text = json!({"type": "string"});
    let engine = json!({
        "observedGeneration": {"type": "integer", "format": "int64", "description": "The generation that this status is about."},
        "conditions": {
            "type": "array",
            "description": "Ready, Reconciling, Stalled, and the rule's own conditions.",
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["type"],
            // Each has one writer, and tracking its fields one by one would cost the server more than storing them.
            "items": {"type": "object", "x-kubernetes-map-type": "atomic", "required": ["type", "status"], "properties": {
                "type": text, "status": text, "reason": text, "message": text,
                "observedGeneration": {"type": "integer", "format": "int64"},
                "lastTransitionTime": {"type": "string", "format": "date-time"},
            }},
        },
        RECORD_FIELD: {
            "type": "object",
            "description": "The engine's record of this parent's children.",
            "x-kubernetes-map-type": "atomic",
            PRESERVE: true,
        },
    });
    properties.extend(engine.as_object().cloned().unwrap_or_default());
    // Without the default, kstatus takes a parent that no one has seen for one that is done.
    let mut schema = json!({"type": "object", "description": "What is observed.", "default": {"observedGeneration": -1}, "properties": properties});
    if parent.has_computed_status_keys {
        schema[PRESERVE] = true.into();
    }
    schema
}

/// A status field is absent until it is known, so it can be neither required nor defaulted.
fn loosen(schema: &mut Value) {
    let Some(keys) = schema.as_object_mut() else { return };
    keys.remove("default");
    keys.remove("required");
    keys.get_mut("properties")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(|it| it.values_mut())
        .for_each(loosen);
}
