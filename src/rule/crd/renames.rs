//! The fields of a spec that had other names, and the spec that a parent has in effect.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::path::SpecPath;
use super::{Crd, VALIDATIONS, apply_defaults, validate};
use crate::object::json;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Rename {
    pub field: SpecPath,
    /// The first that is set gives the value.
    pub formerly: Vec<SpecPath>,
    /// The engine's to apply. The server's would hide the value under a former name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    /// Whether a validation compares its value with the last one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub immutable: bool,
}

impl Rename {
    /// The new name, then the former ones.
    pub fn names(&self) -> impl Iterator<Item = &SpecPath> {
        std::iter::once(&self.field).chain(&self.formerly)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Renames {
    pub(super) fields: Vec<Rename>,
    /// The spec's schema as the rule has it, without the former names. Null if there are none.
    pub(super) written: Value,
}

/// A value under a former name that has no effect, since another name has another.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Overridden {
    pub former: SpecPath,
    pub by: SpecPath,
}

impl Renames {
    /// The schema of the spec that templates see.
    pub fn schema<'a>(&'a self, crd: &'a Crd) -> &'a Value {
        if self.fields.is_empty() { &crd.schema()["properties"]["spec"] } else { &self.written }
    }

    /// Each former name, with the present one.
    pub fn former_names(&self) -> impl Iterator<Item = (&SpecPath, &SpecPath)> {
        self.fields.iter().flat_map(|rename| rename.formerly.iter().map(|former| (former, &rename.field)))
    }

    /// Turns a stored spec into the one that templates see: new names only, and every default.
    pub fn make_effective(&self, crd: &Crd, spec: &mut Value) {
        for rename in &self.fields {
            if let Some(value) = rename.names().find_map(|name| name.get(spec)).cloned() {
                rename.field.set(spec, value);
            }
        }
        for (former, _) in self.former_names() {
            // A map that only former fields are in goes with them.
            former.steps().filter(|step| step.schema(&self.written).is_none()).for_each(|step| step.remove(spec));
        }
        apply_defaults(self.schema(crd), spec);
    }

    pub fn overridden(&self, spec: &Value) -> Vec<Overridden> {
        let mut overridden = Vec::new();
        for rename in &self.fields {
            let mut set = rename.names().filter_map(|name| Some((name, name.get(spec)?)));
            let Some((by, value)) = set.next() else { continue };
            let others = set.filter(|(_, other)| !json::same(value, other));
            overridden.extend(others.map(|(former, _)| Overridden { former: former.clone(), by: by.clone() }));
        }
        overridden
    }

    /// Each fault for which the API server would refuse a defaulted parent, as `.path: what is wrong`.
    pub fn faults(&self, crd: &Crd, parent: &Value) -> Vec<String> {
        if self.fields.is_empty() {
            return validate(crd.schema(), parent);
        }
        // The rules that were rewritten for the server can be past the limits of the CEL parser here.
        let mut served = crd.schema().clone();
        served["properties"]["spec"].as_object_mut().map(|spec| spec.remove(VALIDATIONS));
        let faults = validate(&served, parent);
        let Some(mut spec) = parent.get("spec").filter(|_| faults.is_empty()).cloned() else { return faults };
        self.make_effective(crd, &mut spec);
        let in_spec =
            |fault: String| format!(".spec{}", fault.strip_prefix(".:").map_or(fault.clone(), |it| format!(":{it}")));
        validate(&self.written, &spec).into_iter().map(in_spec).collect()
    }
}
