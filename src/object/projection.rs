//! The fields of an object that are read, so that a cache need hold no others.

use std::collections::BTreeMap;

use serde_json::Value;

use super::stamp::STAMP_ANNOTATION;

/// One step down into a value.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Descent {
    Field(String),
    /// Each item of a list, or each value of a map.
    Each,
}

/// What is kept of each object.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Projection {
    root: Part,
    /// Whether `is ready` is asked of it.
    pub reads_health: bool,
}

/// What is kept of one value: its type at least, and so all of a scalar.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
struct Part {
    is_whole: bool,
    below: BTreeMap<Descent, Part>,
}

/// Keeps what identifies an object.
impl Default for Projection {
    fn default() -> Projection {
        let mut projection = Projection { root: Part::default(), reads_health: false };
        ["name", "namespace", "uid"].into_iter().for_each(|key| projection.keep_field(&["metadata", key]));
        projection
    }
}

impl Projection {
    /// Keeps the value at a path, but nothing in it.
    pub fn touch(&mut self, path: &[Descent]) {
        self.part(path);
    }

    pub fn keep_whole(&mut self, path: &[Descent]) {
        if let Some(part) = self.part(path) {
            *part = Part { is_whole: true, below: BTreeMap::new() };
        }
    }

    pub fn keep_field(&mut self, keys: &[&str]) {
        self.keep_whole(&Vec::from_iter(keys.iter().map(|key| Descent::Field((*key).into()))));
    }

    pub fn keeps_all(&self) -> bool {
        self.root.is_whole
    }

    /// None if it lies in a part that is kept whole.
    fn part(&mut self, path: &[Descent]) -> Option<&mut Part> {
        path.iter().try_fold(&mut self.root, |part, step| {
            (!part.is_whole).then(|| part.below.entry(step.clone()).or_default())
        })
    }

    /// Drops the other fields. A stamp stays, since it tells the engine's own writes from others'.
    pub(super) fn apply(&self, object: &mut Value) {
        let stamp = object["metadata"]["annotations"].get(STAMP_ANNOTATION).cloned();
        trim(object, &[&self.root]);
        if let Some(stamp) = stamp {
            object["metadata"]["annotations"][STAMP_ANNOTATION] = stamp;
        }
    }
}

/// Leaves what any of the parts keeps.
fn trim(value: &mut Value, parts: &[&Part]) {
    if parts.iter().any(|part| part.is_whole) {
        return;
    }
    let stays = |key: Option<&str>, inner: &mut Value| {
        let leads_there = |step: &Descent| match step {
            Descent::Field(name) => key == Some(name),
            Descent::Each => true,
        };
        let below = parts.iter().flat_map(|part| &part.below).filter(|(step, _)| leads_there(step));
        let below = Vec::from_iter(below.map(|(_, part)| part));
        !below.is_empty() && {
            trim(inner, &below);
            true
        }
    };
    match value {
        Value::Object(fields) => fields.retain(|key, field| stays(Some(key), field)),
        Value::Array(items) => items.retain_mut(|item| stays(None, item)),
        _ => {}
    }
}
