//! The path of a field from `spec`, through maps with declared fields.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Empty for the spec itself.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SpecPath(pub Vec<String>);

impl SpecPath {
    pub fn is_spec(&self) -> bool {
        self.0.is_empty()
    }

    pub fn join(&self, keys: &[String]) -> SpecPath {
        SpecPath([&self.0[..], keys].concat())
    }

    pub fn child(&self, key: &str) -> SpecPath {
        self.join(&[key.into()])
    }

    pub fn prefix(&self, length: usize) -> SpecPath {
        SpecPath(self.0[..length].to_vec())
    }

    pub fn parent(&self) -> SpecPath {
        self.prefix(self.0.len().saturating_sub(1))
    }

    /// The maps that hold it, from the spec down.
    pub fn holders(&self) -> impl Iterator<Item = SpecPath> {
        (0..self.0.len()).map(|length| self.prefix(length))
    }

    /// The paths that lead to it, from the first key down to itself.
    pub fn steps(&self) -> impl Iterator<Item = SpecPath> {
        (1..=self.0.len()).map(|length| self.prefix(length))
    }

    /// Whether it is `other`, or inside that.
    pub fn is_within(&self, other: &SpecPath) -> bool {
        self.0.starts_with(&other.0)
    }

    /// Whether `other` is inside it.
    pub fn holds(&self, other: &SpecPath) -> bool {
        other.is_within(self) && other != self
    }

    /// How many keys both start with.
    pub fn shared(&self, other: &SpecPath) -> usize {
        self.0.iter().zip(&other.0).take_while(|(own, other)| own == other).count()
    }

    /// Its keys after those of a path that it is within.
    pub fn below(&self, holder: &SpecPath) -> SpecPath {
        SpecPath(self.0[holder.0.len()..].to_vec())
    }

    pub fn get<'v>(&self, value: &'v Value) -> Option<&'v Value> {
        self.0.iter().try_fold(value, |value, key| value.get(key)).filter(|value| !value.is_null())
    }

    pub fn remove(&self, value: &mut Value) {
        let Some((last, holders)) = self.0.split_last() else { return };
        let holder = holders.iter().try_fold(value, |value, key| value.get_mut(key));
        holder.and_then(Value::as_object_mut).map(|holder| holder.remove(last));
    }

    /// Makes the maps that are missing on the way. Where something else is in the way, nothing is set.
    pub fn set(&self, value: &mut Value, new: Value) {
        let slot = self.0.iter().try_fold(value, |value, key| {
            if value.is_null() {
                *value = json!({});
            }
            Some(value.as_object_mut()?.entry(key).or_insert(Value::Null))
        });
        if let Some(slot) = slot {
            *slot = new;
        }
    }

    /// Where a schema declares it.
    pub fn in_schema(&self) -> SpecPath {
        SpecPath(self.0.iter().flat_map(|key| ["properties".into(), key.clone()]).collect())
    }

    pub fn schema<'v>(&self, spec: &'v Value) -> Option<&'v Value> {
        self.0.iter().try_fold(spec, |schema, key| schema.get("properties")?.get(key))
    }

    pub fn schema_mut<'v>(&self, spec: &'v mut Value) -> Option<&'v mut Value> {
        self.0.iter().try_fold(spec, |schema, key| schema.get_mut("properties")?.get_mut(key))
    }
}

impl fmt::Display for SpecPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("spec")?;
        self.0.iter().try_for_each(|key| write!(f, ".{key}"))
    }
}
