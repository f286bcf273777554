//! The schema that is served for a spec with renamed fields. It has every name, and validates the effective spec.

use serde_json::{Value, json};

use super::VALIDATIONS;
use super::cel::escape;
use super::effective::{Effective, Root, compares_with_old};
use super::formerly::{Placed, UNREADABLE_NAME};
use super::markers::push;
use super::note::Note;
use super::path::SpecPath;
use super::renames::Rename;
use super::rewrite::{Obstacle, rewrite};
use crate::yaml::{Diagnostic, Diagnostics};

/// The schema to serve in place of the `written` one, and what that cannot show.
pub(super) fn schema(written: &Value, placed: &[Placed], found: &mut Diagnostics) -> (Value, Note) {
    let renames: Vec<Rename> = placed.iter().map(|it| it.rename.clone()).collect();
    let spec = Effective { written, renames: &renames };
    let mut lifter = Lifter { spec, placed, found, rules: Vec::new(), required: Vec::new() };
    let mut served = written.clone();
    lifter.lift(&mut served, &SpecPath::default());
    let Lifter { rules, required, .. } = lifter;
    rules.into_iter().for_each(|rule| push(&mut served[VALIDATIONS], rule));
    renames.iter().for_each(|rename| add_former_names(&mut served, rename));
    (served, Note { fields: renames, required, ..Note::default() })
}

/// Moves to the spec each check that must see more than one name.
struct Lifter<'a> {
    spec: Effective<'a>,
    placed: &'a [Placed],
    found: &'a mut Diagnostics,
    rules: Vec<Value>,
    required: Vec<SpecPath>,
}

impl Lifter<'_> {
    fn lift(&mut self, schema: &mut Value, path: &SpecPath) {
        if !self.spec.differs_at(path) && !self.spec.holds_rename(path) {
            return;
        }
        retain(schema, VALIDATIONS, |validation| !self.lift_rule(validation, path));
        if self.spec.holds_rename(path) {
            retain(schema, "required", |name| !self.lift_required(&path.child(name.as_str().unwrap_or_default())));
        }
        let is_renamed = self.spec.renames.iter().any(|it| path.is_within(&it.field));
        if is_renamed && schema.get("items").or(schema.get("additionalProperties")).is_some_and(compares_with_old) {
            let message = format!("`{path}` cannot be renamed, since its items are compared with their last values");
            self.refuse(path, message, "the server cannot match items across two names; make all of it `immutable`");
        }
        for (name, field) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
            self.lift(field, &path.child(name));
        }
    }

    /// Whether the rule leaves its field.
    fn lift_rule(&mut self, validation: &Value, path: &SpecPath) -> bool {
        let (spec, text) = (self.spec, validation["rule"].as_str().unwrap_or_default());
        // Each name has a copy of such a rule.
        if !spec.holds_rename(path) && !text.contains("oldSelf") {
            return false;
        }
        let one_line = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let rewritten = match rewrite(text, path, spec) {
            Ok(rewritten) if rewritten.is_affected || spec.differs_at(path) => rewritten,
            Ok(_) => return false,
            Err(obstacle) => {
                let (at, fault, help) = explain(obstacle);
                self.refuse(&at, format!("the validation `{one_line}` of `{path}` {fault}"), help);
                return false;
            }
        };
        if !self.is_readable(path) {
            return false;
        }
        // The server runs a field's rule only where the field is, and one with `oldSelf` only where it was too.
        let roots = [Root::New].into_iter().chain(rewritten.is_transition.then_some(Root::Old));
        let absent: String = roots.map(|root| unless(&spec.has(root, path))).collect();
        let message = validation.get("message").cloned().unwrap_or_else(|| format!("failed rule: {one_line}").into());
        self.add(format!("{absent}{}", rewritten.rule), message, path);
        true
    }

    /// Whether a required field leaves its map's `required`.
    fn lift_required(&mut self, field: &SpecPath) -> bool {
        let spec = self.spec;
        if !spec.differs_at(field) || !self.is_readable(field) {
            return false;
        }
        if field.schema(spec.written).is_some_and(|schema| schema.get("default").is_none()) {
            let rule = format!("{}{}", unless(&spec.has(Root::New, &field.parent())), spec.has(Root::New, field));
            self.add(rule, "is required".into(), field);
            self.required.push(field.clone());
        }
        spec.renames.iter().any(|it| it.field.is_within(field))
    }

    fn add(&mut self, rule: String, message: Value, about: &SpecPath) {
        let mut validation = json!({"rule": rule, "message": message});
        if !about.is_spec() {
            let step = |key: &String| if key.contains('.') { format!("['{key}']") } else { format!(".{key}") };
            validation["fieldPath"] = about.0.iter().map(step).collect::<String>().into();
        }
        self.rules.push(validation);
    }

    fn is_readable(&mut self, path: &SpecPath) -> bool {
        let is_readable = path.0.iter().all(|key| escape(key).is_some());
        if !is_readable {
            self.refuse(path, format!("the checks of `{path}` cannot be kept beside this rename"), UNREADABLE_NAME);
        }
        is_readable
    }

    /// Reports at the marker of the rename that is nearest to a path.
    fn refuse(&mut self, path: &SpecPath, message: String, help: &str) {
        let nearest = self.placed.iter().max_by_key(|it| it.rename.names().map(|name| name.shared(path)).max());
        if let Some(Placed { place, .. }) = nearest {
            self.found.push(Diagnostic::error(place, message).help(help));
        }
    }
}

/// The field that is in the way, what the rule does with it, and the help.
fn explain(obstacle: Obstacle) -> (SpecPath, String, &'static str) {
    let (fault, help) = match &obstacle {
        Obstacle::WholeMap(map) => (
            format!("reads all of `{map}`, which holds a renamed field"),
            "read its fields one by one; in place of `immutable` on the map, put that on each field",
        ),
        Obstacle::Optional(field) => (format!("reads `{field}` with `.?`"), "a rename needs `has(...)` in its place"),
        Obstacle::TooManyCases(_) => ("reads too many renamed lists and maps".into(), "split it into several"),
    };
    let (Obstacle::WholeMap(at) | Obstacle::Optional(at) | Obstacle::TooManyCases(at)) = obstacle;
    (at, fault, help)
}

/// The start of a rule that holds unless `condition` does.
fn unless(condition: &str) -> String {
    if condition == "true" { String::new() } else { format!("!{condition} || ") }
}

/// Filters a list in a schema, and leaves no empty one.
fn retain(schema: &mut Value, key: &str, is_kept: impl FnMut(&Value) -> bool) {
    let Some(Value::Array(items)) = schema.get_mut(key) else { return };
    items.retain(is_kept);
    if items.is_empty() {
        schema.as_object_mut().map(|keys| keys.remove(key));
    }
}

/// Declares the field under each former name too, and leaves its default to the engine.
fn add_former_names(spec: &mut Value, Rename { field, formerly, default, .. }: &Rename) {
    for holder in field.holders() {
        if let Some(default) = holder.schema_mut(spec).and_then(|schema| schema.get_mut("default")) {
            field.below(&holder).remove(default);
        }
    }
    let Some(schema) = field.schema_mut(spec) else { return };
    schema.as_object_mut().map(|keys| keys.remove("default"));
    let mut former = schema.clone();
    former["description"] = format!("Deprecated: use {field}.").into();
    let names = formerly.iter().map(SpecPath::to_string).collect::<Vec<_>>().join(", ");
    let own = schema["description"].as_str().map(|text| format!("{}. ", text.trim_end_matches('.')));
    let default = default.as_ref().map(|default| format!(" Defaults to {default}."));
    schema["description"] =
        format!("{}Formerly {names}.{}", own.unwrap_or_default(), default.unwrap_or_default()).into();
    for name in formerly {
        for holder in name.holders() {
            if holder.schema(spec).is_none() {
                holder.in_schema().set(spec, json!({"type": "object", "description": "Deprecated."}));
            }
        }
        name.in_schema().set(spec, former.clone());
    }
}
