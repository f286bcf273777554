//! Checking what a template writes against the schema of a custom kind.
//!
//! The engine knows no such schema, so unlike in a built-in kind it turns no number into text.

use std::collections::HashSet;

use serde_json::Value;

use super::catalog::Version;
use crate::kinds::{Kind, Shape};
use crate::object::json;
use crate::rule::sketch::{Sketch, bare_path};
use crate::rule::{Rule, crd, repeats};
use crate::template::{Program, Tree};
use crate::yaml::{Diagnostic, Diagnostics, Place, nearest, suggest};

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
/// What every object has, whatever its schema says.
const COMMON: [&str; 3] = ["apiVersion", "kind", "metadata"];

pub(super) fn check(rule: &Rule, object: Sketch, kind: &Kind, version: &Version, found: &mut Diagnostics) {
    Checker { rule, kind, seen: HashSet::new(), found }.map(object, &version.schema, "");
}

struct Checker<'a> {
    rule: &'a Rule,
    kind: &'a Kind,
    /// A var can stand in many places.
    seen: HashSet<(*const Tree, *const Value)>,
    found: &'a mut Diagnostics,
}

impl Checker<'_> {
    fn subject(&self, path: &str) -> String {
        if path.is_empty() { format!("a {}", self.kind.name) } else { format!("`{path}` of a {}", self.kind.name) }
    }

    fn part(&mut self, part: Sketch, schema: &Value, path: &str) {
        if !self.seen.insert((part.tree, schema)) {
            return;
        }
        let wanted = outer_shape(schema);
        let (written, help) = match (part.tree, &wanted) {
            (Tree::Literal(Value::Null, _), _) | (Tree::Text(_), Shape::String | Shape::IntOrString | Shape::Any) => {
                return;
            }
            (Tree::Value(program), _) => return self.expression(program, &wanted, path),
            (Tree::Literal(value, place), _) if wanted.admits(value) => {
                return self.literal(value, place, schema, path);
            }
            (Tree::Literal(value, _), Shape::String) => (json::describe(value), "put it in quotes"),
            (Tree::Literal(Value::String(_), _), Shape::Integer | Shape::Number | Shape::Boolean) => {
                ("a string", "write it without quotes")
            }
            (Tree::Literal(value, _), _) => (json::describe(value), "see `kubectl explain` for this field"),
            (Tree::Text(_), _) => ("text", "only a string that is exactly one `{{ expression }}` keeps its type"),
            (Tree::List(items, _), Shape::List(_) | Shape::Any) => return self.list(part, items, schema, path),
            (Tree::List(..), _) => ("a list", "leave out the `- `"),
            (Tree::Map(map), _) if map.merge.is_some() && map.entries.is_empty() => return,
            (Tree::Map(_), Shape::Map(_) | Shape::Any) => return self.map(part, schema, path),
            (Tree::Map(_), Shape::List(_)) => ("a map", "start each item with `- `"),
            (Tree::Map(_), _) => ("a map", "see `kubectl explain` for this field"),
        };
        let message = format!("{} is {}, not {written}", self.subject(path), wanted.describe());
        self.found.push(Diagnostic::error(part.place(), message).help(help));
    }

    fn literal(&mut self, value: &Value, place: &Place, schema: &Value, path: &str) {
        if let Some(fault) = crd::validate(schema, value).first() {
            let message = format!("{}: {}", self.subject(path), fault.trim_start_matches(['.', ':', ' ']));
            let choices = json::items(&schema["enum"]).iter().filter_map(Value::as_str);
            let near = value.as_str().and_then(|word| nearest(word, choices));
            let help = near.map_or("its CRD demands that".into(), |near| format!("did you mean `{near}`?"));
            self.found.push(Diagnostic::error(place, message).help(help));
        }
    }

    /// The type of an expression is known if it is nothing but a field of the parent's spec.
    fn expression(&mut self, program: &Program, wanted: &Shape, path: &str) {
        let Some((read, crd)) = bare_path(program).filter(|read| read.root == "spec").zip(self.rule.crd.as_ref())
        else {
            return;
        };
        let given = read.path.iter().flatten().try_fold(&crd.spec_shape, |shape, key| shape.field(key));
        let (given, example) = match given.map(|it| &**it) {
            Some(given @ Shape::String) => (given, Value::from("")),
            Some(given @ (Shape::Integer | Shape::Number)) => (given, 1.into()),
            Some(given @ Shape::Boolean) => (given, true.into()),
            Some(given @ Shape::List(_)) => (given, Value::Array(Vec::new())),
            Some(given @ (Shape::Map(_) | Shape::Object(_))) => (given, Value::Object(Default::default())),
            _ => return,
        };
        if !wanted.admits(&example) {
            let message = format!(
                "{} is {}, and `{}` is {}",
                self.subject(path),
                wanted.describe(),
                read.spelling(),
                given.describe()
            );
            let help = "convert it with a filter such as `| string` or `| int`, or change the field's type";
            self.found.push(Diagnostic::warning(&program.place, message).help(help));
        }
    }

    fn list(&mut self, list: Sketch, items: &[Tree], schema: &Value, path: &str) {
        list.items().for_each(|item| self.part(item, &schema["items"], &format!("{path}[]")));
        if matches!(schema["x-kubernetes-list-type"].as_str(), Some("map" | "set")) {
            let default = |key: &str| {
                let default = schema["items"]["properties"][key].get("default")?;
                Some(default.as_str().map_or_else(|| default.to_string(), String::from))
            };
            let keys = json::items(&schema["x-kubernetes-list-map-keys"]).iter().filter_map(Value::as_str);
            let keys = Vec::from_iter(keys.map(|key| (key, default(key))));
            repeats::find(items, &keys, path).into_iter().for_each(|error| self.found.push(error));
        }
    }

    fn map(&mut self, map: Sketch, schema: &Value, path: &str) {
        let is_object = path.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
        let is_common = |key: &str| is_object && COMMON.contains(&key);
        let fields = &schema["properties"];
        for (key, value) in map.entries() {
            let name = key.as_str().unwrap_or("*");
            match fields.get(name).or(schema.get("additionalProperties")) {
                _ if is_common(name) => {}
                Some(field) => self.part(value, field, format!("{path}.{name}").trim_start_matches('.')),
                None if key.as_str().is_none() || schema[PRESERVE] == true || schema["type"] != "object" => {}
                None => self.unknown_field(name, key.place(), fields, path),
            }
        }
        let required = json::items(&schema["required"]).iter().filter_map(Value::as_str);
        let missing = required.filter(|key| map.lacks(key) && !is_common(key) && fields[key].get("default").is_none());
        // The server drops the status of a new object, and a template that writes null means it.
        for key in missing.filter(|key| !(path.is_empty() && *key == "status") && map.tree.get(key).is_none()) {
            let warning = Diagnostic::warning(map.place(), format!("{} lacks `{key}`", self.subject(path)));
            self.found.push(warning.help("its CRD requires it; add it, unless a webhook does"));
        }
    }

    fn unknown_field(&mut self, name: &str, place: &Place, fields: &Value, path: &str) {
        let all = || fields.as_object().into_iter().flatten();
        let known = || all().map(|(key, _)| key.as_str());
        let help = match all().find(|(_, field)| field["properties"].get(name).is_some()) {
            Some((parent, _)) if nearest(name, known()).is_none() => {
                format!("`{parent}` has one: does it belong under that?")
            }
            _ => suggest(name, known()),
        };
        let message = format!("{} has no field `{name}`", self.subject(path));
        self.found.push(match known().next() {
            Some(_) => Diagnostic::error(place, message).help(help),
            None => Diagnostic::warning(place, message).help("its CRD declares none here, so the API server drops it"),
        });
    }
}

/// The type of the value itself, whatever it contains.
fn outer_shape(schema: &Value) -> Shape {
    match schema["type"].as_str() {
        _ if schema[INT_OR_STRING] == true => Shape::IntOrString,
        Some("string") => Shape::String,
        Some("integer") => Shape::Integer,
        Some("number") => Shape::Number,
        Some("boolean") => Shape::Boolean,
        Some("array") => Shape::List(Shape::Any.into()),
        Some("object") => Shape::Map(Shape::Any.into()),
        _ => Shape::Any,
    }
}
