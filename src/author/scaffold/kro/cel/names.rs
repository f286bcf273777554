//! What the names in a definition's expressions stand for in a rule, and which fields are always there.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::term::{Form, Level, Presence, Term};
use crate::kinds::{self, Kind, Shape};
use crate::object::json::items;

/// The origin of the instance itself.
const PARENT: &str = "parent";
/// The origin of what `split` gives.
pub const PARTS: &str = "parts";

pub struct Names {
    spec: Arc<Shape>,
    /// The origins that are there whenever what holds them is.
    sure: BTreeSet<String>,
    resources: BTreeMap<String, Term>,
    /// The kinds of the resources that are instances of other definitions.
    pub instances: Vec<Kind>,
}

impl Names {
    /// `spec` is the OpenAPI schema of an instance's spec.
    pub fn new(spec: &Value) -> Names {
        let mut sure = BTreeSet::from([format!("{PARTS}[0]")]);
        for object in [PARENT, "object", "object[]"] {
            let fields = ["apiVersion", "kind", "metadata", "metadata.name", "metadata.namespace"];
            sure.extend(fields.map(|field| format!("{object}.{field}")));
        }
        sure.extend(["metadata.name", "metadata.namespace"].map(String::from));
        add_sure_fields("spec", spec, &mut sure);
        Names { spec: Shape::of(spec), sure, resources: BTreeMap::new(), instances: Vec::new() }
    }

    /// `group` is `children` or `lookups`.
    pub fn add_resource(&mut self, id: &str, group: &str, kind: &Kind, is_list: bool) {
        let one = self.object("", kind).shape;
        let shape = if is_list { Shape::List(one).into() } else { one };
        let code = self.field(&Term::atom(group, Shape::Any), id).code;
        let term = Term { shape, ..self.object(&code, kind) };
        self.resources.insert(id.into(), term);
    }

    pub fn object(&self, code: &str, kind: &Kind) -> Term {
        let shape = kinds::builtin(kind).map_or_else(|| Shape::Any.into(), |known| known.shape());
        let form = match kind {
            _ if kind.is_secret() => Form::Secret,
            _ if kind.is("", "ConfigMap") => Form::ConfigMap,
            _ if self.instances.contains(kind) => Form::Instance,
            _ => Form::Plain,
        };
        Term { origin: "object".into(), form, ..Term::atom(code, shape) }
    }

    pub fn resource(&self, id: &str) -> Option<&Term> {
        self.resources.get(id)
    }

    pub fn parent() -> Term {
        Term { origin: PARENT.into(), ..Term::atom(PARENT, Shape::Any) }
    }

    pub fn field(&self, of: &Term, key: &str) -> Term {
        let root = |shape| Term { origin: key.into(), ..Term::atom(key, shape) };
        match (of.origin.as_str(), key) {
            (PARENT, "spec") => return root(self.spec.clone()),
            (PARENT, "metadata") => return root(kinds::metadata_shape()),
            _ => {}
        }
        if let (Form::InstanceStatus, "state", Some(instance)) = (of.form, key, of.code.strip_suffix(".status")) {
            return state(&Term::new(instance, Level::Atom, Shape::Any, &[of]));
        }
        let key = &if matches!(*of.shape, Shape::Map(_)) { key.into() } else { unescaped(key) };
        let is_word = key.starts_with(|c: char| !c.is_ascii_digit())
            && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let step = if is_word { format!(".{key}") } else { format!("[{}]", Term::text(key).code) };
        let shape = of.shape.field(key).cloned().unwrap_or_else(|| of.item_shape());
        let term = Term::new(of.at(Level::Atom) + &step, Level::Atom, shape, &[of]).formed(of.form.of_field(key));
        let origin = format!("{}.{key}", of.origin);
        Term { presence: self.presence(of, &origin), origin, ..term }
    }

    pub fn index(&self, of: &Term, index: &Term) -> Term {
        let code = format!("{}[{}]", of.at(Level::Atom), index.code);
        let presence = self.presence(of, &format!("{}[{}]", of.origin, index.code));
        let term = Term::new(code, Level::Atom, of.item_shape(), &[of, index]).formed(of.form);
        Term { presence, origin: format!("{}[]", of.origin), ..term }
    }

    fn presence(&self, of: &Term, origin: &str) -> Presence {
        match of.presence {
            Presence::Optional => Presence::Optional,
            Presence::Sure if self.sure.contains(origin) => Presence::Sure,
            _ => Presence::Unsure,
        }
    }
}

/// A rule writes no `state`, but the condition from which kro has it.
fn state(instance: &Term) -> Term {
    let is_ready = instance.filter("condition", &[&Term::text("Ready")], Shape::Boolean);
    let mut state = is_ready.choose(&Term::text("ACTIVE"), &Term::text("IN_PROGRESS"));
    state.needs.extend((instance.code != "self").then(|| instance.is("not none").code));
    state
}

/// Kubernetes' CEL spells a field such as `max-size` as `max__dash__size`, and `in` as `__in__`.
fn unescaped(key: &str) -> String {
    const KEYWORDS: &str = "true false null in as break const continue else for function if import let loop package \
                            namespace return var void while";
    let inner = key.strip_prefix("__").and_then(|rest| rest.strip_suffix("__"));
    if let Some(keyword) = inner.filter(|inner| KEYWORDS.split(' ').any(|word| word == *inner)) {
        return keyword.into();
    }
    key.replace("__dash__", "-").replace("__dot__", ".").replace("__slash__", "/").replace("__underscores__", "__")
}

fn add_sure_fields(origin: &str, schema: &Value, sure: &mut BTreeSet<String>) {
    for (key, field) in schema["properties"].as_object().into_iter().flatten() {
        let origin = format!("{origin}.{key}");
        add_sure_fields(&origin, field, sure);
        if field.get("default").is_some() || items(&schema["required"]).iter().any(|it| it == key) {
            sure.insert(origin);
        }
    }
    if let Some(item) = schema.get("items") {
        add_sure_fields(&format!("{origin}[]"), item, sure);
    }
}
