//! A definition's SimpleSchema, respelt where the same words would mean something else in a rule.

use std::collections::BTreeSet;

use super::tree;
use crate::author::scaffold::identifier::unique;
use crate::rule::crd::markers::{self, Written};
use crate::yaml::{Content, Entry, Node};

/// kro lets a definition have types of these names, and a rule does not.
const BUILT_IN: [&str; 2] = ["quantity", "intOrString"];

pub struct Schema {
    pub spec: Node,
    pub types: Vec<(String, Node)>,
    pub notes: Vec<String>,
}

struct Respeller<'a> {
    named: &'a [Entry],
    /// The named types that give a field a default, as kro reads them.
    defaulted: BTreeSet<&'a str>,
    /// The named types that make a field required.
    required: BTreeSet<&'a str>,
    added: Vec<(String, Node)>,
    notes: Vec<String>,
}

impl Schema {
    pub fn convert(spec: &[Entry], named: &[Entry]) -> Schema {
        let (defaulted, required, added, notes) = Default::default();
        let mut it = Respeller { named, defaulted, required, added, notes };
        // A type may name later ones. With all that is required known first, no verdict on a default is taken back.
        while let Some(entry) = named.iter().find(|e| !it.required.contains(&*e.key) && it.is_required(&e.value)) {
            it.required.insert(&entry.key);
        }
        while let Some(entry) = named.iter().find(|e| !it.defaulted.contains(&*e.key) && it.has_default(&e.value)) {
            it.defaulted.insert(&entry.key);
        }
        let mut types = Vec::new();
        for Entry { key, value, .. } in named {
            let converted = match &value.content {
                Content::Map(entries) => it.fields(entries),
                _ => it.field(key, value),
            };
            types.push((it.type_name(key), converted));
        }
        let spec = it.fields(spec);
        types.extend(it.added);
        Schema { spec, types, notes: it.notes }
    }
}

impl Respeller<'_> {
    fn is_required(&self, field: &Node) -> bool {
        let Some((name, markers)) = parts(field) else { return false };
        self.required.contains(name) || markers.iter().any(|it| it.name == "required" && flag(&it.value) == "true")
    }

    fn has_default(&self, field: &Node) -> bool {
        match (&field.content, parts(field)) {
            (Content::Map(entries), _) => {
                entries.iter().all(|it| !self.is_required(&it.value))
                    && entries.iter().any(|it| self.has_default(&it.value))
            }
            (_, Some((name, markers))) => {
                self.defaulted.contains(name) || markers.iter().any(|it| it.name == "default")
            }
            _ => false,
        }
    }

    fn fields(&mut self, entries: &[Entry]) -> Node {
        tree::map(entries.iter().map(|it| (&it.key, self.field(&it.key, &it.value))))
    }

    fn field(&mut self, key: &str, field: &Node) -> Node {
        let Content::Map(entries) = &field.content else {
            return self.line(key, field).map_or_else(|| field.clone(), tree::scalar);
        };
        let fields = self.fields(entries);
        let required = Vec::from_iter(entries.iter().filter(|it| self.is_required(&it.value)));
        if required.is_empty() || !required.iter().all(|it| self.has_default(&it.value)) {
            return fields;
        }
        // Written in place, this map would get a default, which kro does not give it. A named type gets none.
        let is_taken =
            |name: &str| self.named.iter().any(|it| it.key == name) || self.added.iter().any(|it| it.0 == name);
        let name = unique(&format!("{}Fields", key.replace(|c: char| !c.is_alphanumeric(), "")), is_taken);
        self.added.push((name.clone(), fields));
        tree::scalar(name)
    }

    /// None if the field can stay as it is.
    fn line(&mut self, key: &str, field: &Node) -> Option<String> {
        let (name, markers) = parts(field)?;
        // kro takes a range on any type, and the API server ignores it on all but numbers.
        let is_no_number = ["string", "boolean", "object"].contains(&name) || name.contains('[');
        let is_idle = |it: &&Written| ["minimum", "maximum"].contains(&it.name) && is_no_number;
        let idle =
            markers.iter().find(is_idle).map(|it| format!("`{}` of `{key}` is left out: it is no number", it.name));
        let mut spelt = Vec::from_iter(
            markers.iter().filter(|it| !is_idle(it)).map(|it| format!("{}={}", it.name, respelt(it, name))),
        );
        self.notes.extend(idle);
        let is_map = self.named.iter().any(|it| it.key == name && it.value.map().is_ok());
        if is_map && self.defaulted.contains(name) && markers.iter().all(|it| it.name != "default") {
            spelt.push("default={}".into());
        }
        if markers.iter().any(Written::lacks_quotes) {
            self.notes
                .push(format!("a marker of `{key}` has spaces and no quotes; all its words are taken as its value"));
        }
        let name = self.type_name(name);
        Some(if spelt.is_empty() { name } else { format!("{name} | {}", spelt.join(" ")) })
    }

    fn type_name(&self, written: &str) -> String {
        let innermost = written.rsplit(']').next().unwrap_or(written).trim();
        let clashes = BUILT_IN.contains(&innermost) && self.named.iter().any(|it| it.key == innermost);
        if clashes { format!("{written}Type") } else { written.into() }
    }
}

/// A field's type and markers. What cannot be read is left for `check` to explain.
fn parts(field: &Node) -> Option<(&str, Vec<Written<'_>>)> {
    let text = field.as_str()?;
    let (name, written) = text.split_once('|').unwrap_or((text, ""));
    Some((name.trim(), markers::split(written, &field.place).ok()?))
}

/// Go has more ways to write a boolean.
fn flag(value: &str) -> &str {
    match value {
        "1" | "t" | "T" | "TRUE" | "True" => "true",
        "0" | "f" | "F" | "FALSE" | "False" => "false",
        other => other,
    }
}

/// The marker's value as a rule must have it, on a field of this type.
fn respelt(marker: &Written, of_type: &str) -> String {
    if ["required", "immutable", "uniqueItems"].contains(&marker.name) {
        return flag(&marker.value).into();
    }
    // To kro, single quotes are part of the value, and a string's default has JSON's escapes.
    let mut value = if marker.text.starts_with('\'') { marker.text.into() } else { marker.value.clone() };
    if marker.name == "default" && of_type == "string" {
        value = serde_json::from_str(&format!("\"{value}\"")).unwrap_or(value);
    }
    if value == marker.value && !marker.lacks_quotes() {
        return marker.text.into();
    }
    format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
}
