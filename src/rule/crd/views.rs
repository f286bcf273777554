//! The paths by which kubectl and autoscalers see a parent: its columns and its scale.

use serde_json::{Value, json};

use super::PRESERVE;
use super::path::SpecPath;
use super::renames::Rename;
use crate::object::{FieldPath, Segment};
use crate::rule::keys;
use crate::rule::section::Section;
use crate::template::JsonPath;
use crate::yaml::{Diagnostic, Diagnostics, Entry, Node, suggest};

/// The schema at a written path, as far as it can be told; an undeclared field gets a warning.
fn schema_at<'a>(node: &Node, mut schema: &'a Value, found: &mut Diagnostics) -> Option<&'a Value> {
    for segment in node.as_str()?.parse::<FieldPath>().ok()?.0 {
        schema = match (&segment, schema["properties"].as_object()) {
            (Segment::Key(key), Some(fields)) if schema[PRESERVE] != true => {
                found.keep(fields.get(key).ok_or_else(|| {
                    Diagnostic::warning(&node.place.find(key), format!("the parent has no field `{key}` there"))
                        .help(suggest(key, fields.keys().map(String::as_str)))
                }))?
            }
            (Segment::Key(_), _) => schema.get("additionalProperties")?,
            _ => schema.get("items")?,
        };
    }
    Some(schema)
}

/// As the API server wants a path: with a leading dot, and no braces or `$`.
fn dotted(path: &str) -> String {
    format!(".{}", path.trim().trim_matches(['{', '}']).trim_start_matches('$').trim_start_matches('.'))
}

/// The renamed field that a dotted path leads into, and the rest of the path.
fn renamed<'a>(path: &'a str, renames: &'a [Rename]) -> Option<(&'a Rename, &'a str)> {
    renames.iter().find_map(|rename| {
        let rest = path.strip_prefix(&format!(".{}", rename.field))?;
        (rest.is_empty() || rest.starts_with(['.', '['])).then_some((rename, rest))
    })
}

/// A path that finds a renamed field under any name. A column shows the first value that is found.
fn under_any_name(path: String, renames: &[Rename]) -> String {
    let Some((rename, rest)) = renamed(&path, renames) else { return path };
    let quoted = |name: &SpecPath| format!("'{}'", name.0.join("."));
    format!(".spec[{}]{rest}", rename.names().map(quoted).collect::<Vec<_>>().join(","))
}

pub(super) fn columns(section: &Section, schema: &Value, renames: &[Rename], found: &mut Diagnostics) -> Vec<Value> {
    let column = |name: &str, kind: &str, path: &str| json!({"name": name, "type": kind, "jsonPath": path});
    let mut columns = Vec::new();
    let written = section.entries("columns", found);
    for Entry { key, value, .. } in written {
        let Some(path) = found.keep(value.string()) else { continue };
        if let Err(message) = path.parse::<JsonPath>() {
            found.push(Diagnostic::warning(&value.place, message).help("write it like `.spec.size`"));
        }
        let kind = schema_at(value, schema, found).and_then(|field| field["type"].as_str());
        columns.push(column(
            key,
            kind.filter(|kind| ["integer", "number", "boolean"].contains(kind)).unwrap_or("string"),
            &under_any_name(dotted(path), renames),
        ));
    }
    let standard = [
        ("Ready", "string", r#".status.conditions[?(@.type=="Ready")].status"#),
        ("Reason", "string", r#".status.conditions[?(@.type=="Ready")].reason"#),
        ("Age", "date", ".metadata.creationTimestamp"),
    ];
    let missing = standard.into_iter().filter(|(name, ..)| written.iter().all(|entry| entry.key != *name));
    columns.extend(missing.map(|(name, kind, path)| column(name, kind, path)));
    columns
}

pub(super) fn subresources(section: &Section, schema: &Value, renames: &[Rename], found: &mut Diagnostics) -> Value {
    let mut subresources = json!({"status": {}});
    let Some(scale) = section.section("scale", keys::SCALE, found) else { return subresources };
    for (key, name, roots) in [
        ("spec", "specReplicasPath", &[".spec."][..]),
        ("status", "statusReplicasPath", &[".status."]),
        ("selector", "labelSelectorPath", &[".spec.", ".status."]),
    ] {
        let Some((node, path)) = scale.get(key).zip(scale.string(key, found).map(dotted)) else { continue };
        let kind = schema_at(node, schema, found).and_then(|field| field["type"].as_str());
        let wanted = if key == "selector" { "string" } else { "integer" };
        let is_rooted = roots.iter().any(|root| path.starts_with(root));
        if !is_rooted || kind.is_some_and(|kind| kind != wanted) {
            let example = if key == "spec" {
                ".spec.size"
            } else if key == "status" {
                ".status.replicas"
            } else {
                ".status.selector"
            };
            // The server looks only at how the path starts.
            let report = if is_rooted { Diagnostic::warning } else { Diagnostic::error };
            found.push(
                report(&node.place, format!("`scale.{key}` cannot be this path"))
                    .help(format!("name a field of type {wanted}, such as `{example}`")),
            );
        }
        if let Some((Rename { field, .. }, _)) = renamed(&path, renames) {
            let error =
                Diagnostic::error(&node.place, format!("`scale.{key}` cannot be `{field}`, which has `formerly`"));
            found
                .push(error.help("autoscalers would fail on parents that use the former name; keep this field's name"));
        }
        subresources["scale"][name] = path.into();
    }
    subresources
}
