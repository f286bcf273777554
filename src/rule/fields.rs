//! Checking what a template writes against the field names and types of its kind.

use serde_json::Value;

use super::repeats;
use crate::kinds::{self, Kind, Shape};
use crate::object::json;
use crate::template::{MapTree, Tree};
use crate::yaml::{Diagnostic, Diagnostics, Place, nearest};

/// Fields in which text is a percentage or a port's name, so that a number in quotes is refused.
const NUMBER_OR_WORD: [&str; 5] = [".maxSurge", ".maxUnavailable", ".minAvailable", ".port", ".targetPort"];

/// Also turns a number written where a string is wanted into the text as written, so that `1.10` keeps its zero.
pub(super) fn check(template: &mut Tree, shape: &Shape, kind: &Kind, found: &mut Diagnostics) {
    let mut checker = Checker { kind, found };
    match template {
        Tree::Map(map) if kinds::builtin(kind).is_none() => {
            for (_, metadata) in map.entries.iter_mut().filter(|(key, _)| key.as_str() == Some("metadata")) {
                checker.tree(metadata, &kinds::metadata_shape(), "metadata");
            }
        }
        Tree::Map(map) => checker.map(map, shape, ""),
        _ => {}
    }
}

/// A field that `shape` lacks: an error if it looks like a slip, else a warning, since clusters outgrow this program.
pub(super) fn unknown_field(name: &str, shape: &Shape, owner: &str, place: &Place) -> Option<Diagnostic> {
    let Shape::Object(fields) = shape else { return None };
    let message = format!("{owner} has no field `{name}`");
    let has_it = |inner: &Shape| matches!(inner, Shape::Object(inner) if inner.contains_key(name));
    Some(match (nearest(name, fields.keys().map(|known| &**known)), fields.iter().find(|(_, inner)| has_it(inner))) {
        _ if fields.contains_key(name) => return None,
        (Some(known), _) => Diagnostic::error(place, message).help(format!("did you mean `{known}`?")),
        (None, Some((parent, _))) => {
            Diagnostic::warning(place, message).help(format!("`{parent}` has one: does it belong under that?"))
        }
        (None, None) => Diagnostic::warning(place, message)
            .help("check its spelling and indentation, unless it is newer than this bylaw"),
    })
}

struct Checker<'a> {
    kind: &'a Kind,
    found: &'a mut Diagnostics,
}

impl Checker<'_> {
    fn tree(&mut self, tree: &mut Tree, shape: &Shape, path: &str) {
        let written = match (&mut *tree, shape) {
            (Tree::Value(_) | Tree::Literal(Value::Null, _), _) | (_, Shape::Any) => return,
            (Tree::Literal(value @ Value::Number(_), place), Shape::String) => return *value = place.text().into(),
            (Tree::Literal(Value::Bool(_), _), Shape::String)
            | (Tree::Literal(Value::Number(_), _), Shape::IntOrString) => return,
            (Tree::Literal(Value::String(text), place), Shape::IntOrString)
                if text.parse::<u32>().is_ok() && NUMBER_OR_WORD.iter().any(|field| path.ends_with(field)) =>
            {
                let message = format!("`{path}` of a {} cannot be a number in quotes", self.kind.name);
                return self.found.push(Diagnostic::error(place, message).help("write it without quotes"));
            }
            (Tree::Literal(value, _), _) if shape.admits(value) => return,
            (Tree::Literal(value, _), _) => json::describe(value),
            (Tree::Text(_), Shape::String | Shape::IntOrString) => return,
            (Tree::Text(_), _) => "text",
            (Tree::List(items, _), Shape::List(item)) => {
                items.iter_mut().for_each(|each| self.tree(each, item, &format!("{path}[]")));
                return repeats::in_builtin(items, self.kind, path).into_iter().for_each(|it| self.found.push(it));
            }
            (Tree::List(..), _) => "a list",
            (Tree::Map(map), _) if map.merge.is_some() && map.entries.is_empty() => return,
            (Tree::Map(map), Shape::Object(_) | Shape::Map(_)) => return self.map(map, shape, path),
            (Tree::Map(_), _) => "a map",
        };
        let help = match (written, shape) {
            ("text", _) => "only a string that is exactly one `{{ expression }}` keeps its type",
            ("a string", Shape::Integer | Shape::Number | Shape::Boolean) => "write it without quotes",
            (_, Shape::List(_)) => "start each item with `- `",
            ("a list", _) => "leave out the `- `",
            _ => "see `kubectl explain` for this field",
        };
        let message = format!("`{path}` of a {} is {}, not {written}", self.kind.name, shape.describe());
        self.found.push(Diagnostic::error(tree.place(), message).help(help));
    }

    fn map(&mut self, map: &mut MapTree, shape: &Shape, path: &str) {
        for (key, value) in &mut map.entries {
            let (inner, name) = match (key.as_str(), shape) {
                (Some(name), _) => (shape.field(name), name),
                (None, Shape::Map(values)) => (Some(values), "*"),
                (None, _) => continue,
            };
            if let Some(inner) = inner {
                self.tree(value, inner, format!("{path}.{name}").trim_start_matches('.'));
                continue;
            }
            let owner = if path.is_empty() {
                format!("a {}", self.kind.name)
            } else {
                format!("`{path}` of a {}", self.kind.name)
            };
            unknown_field(name, shape, &owner, key.place()).into_iter().for_each(|it| self.found.push(it));
        }
    }
}
