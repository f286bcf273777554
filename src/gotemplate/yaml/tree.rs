//! What a document is read into: a template's value, or JSON for Kubernetes.

use std::borrow::Cow;

use serde_json::Value as Json;

use super::resolve::Scalar;
use crate::gotemplate::text::Str;
use crate::gotemplate::value::{ListType, Map, MapType, Value};

pub(crate) type Entries<'t, T> = Vec<(Cow<'t, str>, T)>;

pub(crate) trait Tree: Sized {
    /// About what a map takes in memory, before its entries.
    const MAP_BYTES: usize;

    fn scalar(scalar: Scalar) -> Self;

    fn list(items: Vec<Self>) -> Self;

    /// Of two entries with one key, the later counts.
    fn map(entries: Entries<Self>) -> Self;

    fn into_items(self) -> Result<Vec<Self>, Self>;

    fn into_entries(self) -> Option<Entries<'static, Self>>;
}

impl Tree for Value {
    const MAP_BYTES: usize = 96;

    fn scalar(scalar: Scalar) -> Value {
        match scalar {
            Scalar::Null => Value::Nil,
            Scalar::Bool(truth) => Value::Bool(truth),
            Scalar::Int(whole) => Value::Float(whole as f64),
            Scalar::Float(float) => Value::Float(float),
            Scalar::Str(text) => Value::text(&*text),
        }
    }

    fn list(items: Vec<Value>) -> Value {
        Value::list(ListType::Any, items)
    }

    fn map(entries: Entries<Value>) -> Value {
        Value::Map(Map::new(MapType::Any, entries.into_iter().map(|(key, value)| (Str::new(&*key), value)).collect()))
    }

    fn into_items(self) -> Result<Vec<Value>, Value> {
        if let Value::List(list) = &self { Ok(list.to_vec()) } else { Err(self) }
    }

    fn into_entries(self) -> Option<Entries<'static, Value>> {
        let entries = self.as_map()?.entries();
        Some(entries.iter().map(|(key, value)| (key.lossy().into_owned().into(), value.clone())).collect())
    }
}

impl Tree for Json {
    const MAP_BYTES: usize = 512;

    fn scalar(scalar: Scalar) -> Json {
        match scalar {
            Scalar::Null => Json::Null,
            Scalar::Bool(truth) => truth.into(),
            Scalar::Int(whole) => i64::try_from(whole).map_or((whole as f64).into(), Json::from),
            // Go writes `1.0` as `1`, and Kubernetes then reads an integer.
            Scalar::Float(float) if float.fract() == 0.0 && float.abs() < i64::MAX as f64 => (float as i64).into(),
            Scalar::Float(float) => float.into(),
            Scalar::Str(text) => text.into(),
        }
    }

    fn list(items: Vec<Json>) -> Json {
        Json::Array(items)
    }

    fn map(entries: Entries<Json>) -> Json {
        let mut map = serde_json::Map::new();
        map.extend(entries.into_iter().map(|(key, value)| (key.into_owned(), value)));
        Json::Object(map)
    }

    fn into_items(self) -> Result<Vec<Json>, Json> {
        if let Json::Array(items) = self { Ok(items) } else { Err(self) }
    }

    fn into_entries(self) -> Option<Entries<'static, Json>> {
        let Json::Object(map) = self else { return None };
        Some(map.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }
}
