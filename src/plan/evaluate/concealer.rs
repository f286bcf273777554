//! Taking Secrets' values out of objects that cannot be worked out again: live ones, and those of charts.

use std::collections::HashSet;

use serde_json::Value;

use crate::kinds::{self, Kind};
use crate::plan::{HIDDEN, Mask};
use crate::rule::{Action, Rule};
use crate::template::Tree;

pub(super) struct Concealer<'a> {
    /// Knows the Secrets that were read.
    known: &'a Mask,
    /// Knows what templates have made of them.
    derived: Mask,
    /// What the rule or the parent's spec says. It is no secret, though a Secret may have it too.
    public: HashSet<String>,
}

impl<'a> Concealer<'a> {
    pub fn new(rule: &Rule, parent: &Value, known: &'a Mask) -> Concealer<'a> {
        let mut public = HashSet::new();
        for step in &rule.steps {
            let var = if let Action::Var(tree) = &step.action { Some(tree) } else { None };
            step.template().or(var).into_iter().for_each(|tree| add_literals(tree, &mut public));
        }
        // A patch may have put a Secret's value there.
        let spec = (!patches_with_secret(rule)).then_some(&parent["spec"]);
        for mut part in [&parent["metadata"]["name"], &parent["metadata"]["namespace"]].into_iter().chain(spec).cloned()
        {
            scalars(&mut part, &mut |value| _ = public.insert(value.to_string()));
        }
        Concealer { known, derived: Mask::default(), public }
    }

    pub fn learn(&mut self, derived: &str) {
        if !self.public.contains(&Value::from(derived).to_string()) {
            self.derived.add_generated(derived);
        }
    }

    /// Hides a Secret's data, and each value that is known where any text can stand. Elsewhere, an image or a name
    /// that happens to be in a Secret too is no secret.
    pub fn hide_known(&self, object: &mut Value) {
        let kind = Kind::of(object);
        for (key, part) in object.as_object_mut().into_iter().flatten() {
            match key.as_str() {
                "apiVersion" | "kind" => {}
                "data" | "stringData" if kind.is_secret() => scalars(part, &mut |value| {
                    if *value != "" {
                        *value = HIDDEN.into();
                    }
                }),
                "metadata" => self.hide_in(part, false),
                _ => self.hide_in(part, kinds::builtin(&kind).is_none() || key == "status" || kinds::is_free_text(key)),
            }
        }
    }

    fn hide_in(&self, value: &mut Value, is_free: bool) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item, is_free)),
            Value::Object(fields) => {
                for (key, field) in fields.iter_mut().filter(|(key, _)| !is_mark(key)) {
                    self.hide_in(field, is_free || kinds::is_free_text(key));
                }
            }
            Value::String(_) if is_free && !self.public.contains(&value.to_string()) => {
                self.known.value(value);
                self.derived.value(value);
            }
            _ => {}
        }
    }

    /// For an object that a Secret's value may have reached in any form and place: hides all that is not public, but
    /// for its identity and its status.
    pub fn hide_unknown(&self, object: &mut Value) {
        let mut hide = |value: &mut Value| {
            if !self.public.contains(&value.to_string()) {
                *value = HIDDEN.into();
            }
        };
        for (key, part) in object.as_object_mut().into_iter().flatten() {
            match key.as_str() {
                "apiVersion" | "kind" | "status" => {}
                "metadata" => {
                    let maps = part.as_object_mut().into_iter().flatten().filter(|(key, _)| kinds::is_free_text(key));
                    let entries = maps.filter_map(|(_, map)| map.as_object_mut()).flatten();
                    entries.filter(|(key, _)| !is_mark(key)).for_each(|(_, value)| hide(value));
                }
                _ => scalars(part, &mut hide),
            }
        }
    }

    /// For an object that may have been found by a Secret's value.
    pub fn hide_address(&self, object: &mut Value) {
        for (key, part) in object["metadata"].as_object_mut().into_iter().flatten() {
            match key.as_str() {
                "name" | "namespace" => self.known.name(part),
                "labels" => scalars(part, &mut |value| *value = HIDDEN.into()),
                _ => {}
            }
        }
    }
}

pub(super) fn patches_with_secret(rule: &Rule) -> bool {
    rule.patches().any(|(step, _)| step.inputs.secret)
}

/// Whether the engine writes this label or annotation.
pub(super) fn is_mark(key: &str) -> bool {
    key.starts_with("bylaw.dev/") || key == crate::object::stamp::MANAGED_BY_LABEL
}

pub(super) fn scalars(value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| scalars(item, visit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| scalars(field, visit)),
        _ => visit(value),
    }
}

fn add_literals(tree: &Tree, literals: &mut HashSet<String>) {
    match tree {
        Tree::Literal(value, _) => _ = literals.insert(value.to_string()),
        Tree::List(items, _) => items.iter().for_each(|item| add_literals(item, literals)),
        Tree::Map(map) => map.entries.iter().for_each(|(_, value)| add_literals(value, literals)),
        Tree::Value(_) | Tree::Text(_) => {}
    }
}
