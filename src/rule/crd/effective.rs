//! CEL for the effective spec: whether a field is there, and its value, under whichever name it is stored.

use serde_json::Value;

use super::VALIDATIONS;
use super::cel::escape;
use super::path::SpecPath;
use super::renames::Rename;
use super::validate::filled_default;

/// Whether a validation in this schema, at any depth, reads `oldSelf`.
pub(super) fn compares_with_old(schema: &Value) -> bool {
    let mut rules = schema[VALIDATIONS].as_array().into_iter().flatten();
    let fields = schema["properties"].as_object().into_iter().flat_map(|fields| fields.values());
    let mut inner = fields.chain(schema.get("items")).chain(schema.get("additionalProperties"));
    rules.any(|it| it["rule"].as_str().is_some_and(|rule| rule.contains("oldSelf"))) || inner.any(compares_with_old)
}

/// The spec that a validation reads.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Root {
    New,
    Old,
}

impl Root {
    /// The value that is stored at a path.
    pub fn read(self, path: &SpecPath) -> String {
        let root = if self == Root::New { "self" } else { "oldSelf" };
        path.0.iter().fold(root.into(), |read, key| format!("{read}.{}", escape(key).unwrap_or_default()))
    }

    /// Whether a value is stored there.
    pub fn has(self, path: &SpecPath) -> String {
        path.steps().map(|step| format!("has({})", self.read(&step))).collect::<Vec<_>>().join(" && ")
    }
}

/// Where a field's value comes from.
#[derive(Clone)]
pub(super) enum Source {
    Stored(SpecPath),
    Default(Value),
}

/// The first source whose condition holds, else the field's own path.
pub(super) struct Sources {
    pub field: SpecPath,
    pub others: Vec<(String, Source)>,
}

impl Sources {
    /// One expression that has a branch for each source.
    pub fn choose(&self, mut branch: impl FnMut(&Source) -> String) -> String {
        let others: String =
            self.others.iter().map(|(when, source)| format!("{when} ? {} : ", branch(source))).collect();
        let own = branch(&Source::Stored(self.field.clone()));
        if others.is_empty() { own } else { format!("({others}{own})") }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Effective<'a> {
    /// The spec's schema as the rule has it.
    pub written: &'a Value,
    pub renames: &'a [Rename],
}

impl Effective<'_> {
    /// Whether the stored and the effective spec can differ at this path: it is in a renamed field, or in a map that a
    /// field has moved into, and that may thus be there in effect only.
    pub fn differs_at(&self, path: &SpecPath) -> bool {
        self.renames.iter().any(|it| it.formerly.iter().any(|former| it.field.shared(path) > it.field.shared(former)))
    }

    /// Whether it is a map with a renamed field inside, under any of its names.
    pub fn holds_rename(&self, path: &SpecPath) -> bool {
        self.renames.iter().flat_map(Rename::names).any(|name| path.holds(name))
    }

    /// The sources of the renamed field that this path is in, or of that field's neighbour.
    pub fn sources(&self, root: Root, path: &SpecPath) -> Sources {
        let depth = self.renames.iter().map(|it| it.field.parent().shared(path) + 1).max().unwrap_or_default();
        let field = path.prefix(depth.min(path.0.len()));
        let is_unset = format!("!({})", root.has(&field));
        let formers = self.renames.iter().filter(|it| it.field == field).flat_map(|it| &it.formerly);
        let stored = formers.map(|it| (format!("{is_unset} && {}", root.has(it)), Source::Stored(it.clone())));
        let default = field.schema(self.written).and_then(filled_default);
        let others = stored.chain(default.map(|default| (is_unset.clone(), Source::Default(default)))).collect();
        Sources { field, others }
    }

    /// Whether the effective spec has a value at this path.
    pub fn has(&self, root: Root, path: &SpecPath) -> String {
        if path.is_spec() {
            return "true".into();
        }
        if !self.differs_at(path) {
            return format!("({})", root.has(path));
        }
        let sources = self.sources(root, path);
        if sources.field != *path {
            let inner = path.below(&sources.field);
            return sources.choose(|source| match source {
                Source::Stored(at) => format!("({})", root.has(&at.join(&inner.0))),
                Source::Default(default) if inner.get(default).is_some() => self.has(root, &sources.field.parent()),
                Source::Default(_) => "false".into(),
            });
        }
        if path.schema(self.written).is_some_and(|schema| schema.get("default").is_some()) {
            return self.has(root, &path.parent());
        }
        let formers = self.renames.iter().filter(|it| it.field.is_within(path)).flat_map(|it| &it.formerly);
        format!("({})", std::iter::once(path).chain(formers).map(|it| root.has(it)).collect::<Vec<_>>().join(" || "))
    }
}

/// A value as CEL, of the type that the server gives a field with this schema.
pub(super) fn literal(value: &Value, schema: &Value) -> String {
    // The server wants one type for all the items of a literal.
    let item = |value: &Value, schema: &Value| match schema["type"].as_str() {
        Some(_) => literal(value, schema),
        None => format!("dyn({})", literal(value, schema)),
    };
    match value {
        Value::Number(number) if schema["type"] == "number" => format!("{:?}", number.as_f64().unwrap_or_default()),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|it| item(it, &schema["items"])).collect::<Vec<_>>().join(", "))
        }
        Value::Object(entries) => {
            let entry = |(key, value): (&String, &Value)| match schema["properties"].get(key) {
                Some(field) => {
                    format!("{}: dyn({})", Value::from(escape(key).unwrap_or(key.clone())), literal(value, field))
                }
                None => format!("{}: {}", Value::from(key.as_str()), item(value, &schema["additionalProperties"])),
            };
            format!("{{{}}}", entries.iter().map(entry).collect::<Vec<_>>().join(", "))
        }
        _ => value.to_string(),
    }
}
