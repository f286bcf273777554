//! A value of a schema as the API server gives it to a rule.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube_cel::cel::Value;
use serde_json::Value as Json;

use super::types::Type;
use super::values::{self, Evaluated, Stop};
use super::view;

/// The sets and the lists with keys in an imported value, by their addresses. Their order does not count.
#[derive(Default)]
pub(super) struct Unordered(HashSet<*const Vec<Value>>);

impl Unordered {
    pub fn has(&self, value: &Value) -> bool {
        matches!(value, Value::List(items) if self.0.contains(&Arc::as_ptr(items)))
    }

    /// As on the server, the list on the left decides whether order counts.
    pub fn equal(&self, left: &Value, right: &Value) -> bool {
        match (left, right) {
            _ if left == right => true,
            (Value::List(a), Value::List(b)) if a.len() == b.len() => match self.has(left) {
                true => b.iter().all(|wanted| a.iter().any(|item| self.equal(item, wanted))),
                false => a.iter().zip(b.iter()).all(|(a, b)| self.equal(a, b)),
            },
            _ => false,
        }
    }
}

pub(super) fn import(value: &Json, schema: &Json, unordered: &mut Unordered) -> Evaluated {
    let (of, inner) = (view::type_of(schema), view::element(schema));
    let parsed = |name, text: &str| values::from_library(name, false, vec![text.into()]).map_err(|_| Stop::Unsure);
    Ok(match (value, of) {
        (Json::Null, _) => Value::Null,
        (Json::Bool(flag), _) => Value::Bool(*flag),
        (Json::Number(number), of) => match (number.as_i64(), number.as_f64().unwrap_or_default(), of) {
            (_, float, Some(Type::Double)) | (None, float, None) => Value::Float(float),
            (whole, float, _) => Value::Int(whole.unwrap_or(float as i64)),
        },
        (Json::String(text), Some(Type::Bytes)) => BASE64_STANDARD.decode(text).map_err(|_| Stop::Unsure)?.into(),
        (Json::String(text), Some(Type::Duration)) => parsed("duration", text)?,
        (Json::String(day), _) if schema["format"] == "date" => parsed("timestamp", &format!("{day}T00:00:00Z"))?,
        (Json::String(text), Some(Type::Timestamp)) => parsed("timestamp", text)?,
        (Json::String(text), _) => text.as_str().into(),
        (Json::Array(items), _) => {
            let items = items.iter().map(|item| import(item, inner.unwrap_or_default(), unordered));
            let items = Arc::new(items.collect::<Result<Vec<_>, _>>()?);
            if matches!(schema["x-kubernetes-list-type"].as_str(), Some("set" | "map")) {
                unordered.0.insert(Arc::as_ptr(&items));
            }
            Value::List(items)
        }
        (Json::Object(entries), _) => {
            // A field that is null is absent, and an entry of a map is not.
            let entries =
                entries.iter().filter(|(_, value)| inner.is_some() || !value.is_null()).map(|(key, value)| {
                    let name = view::escape(key).filter(|_| inner.is_none()).unwrap_or_else(|| key.clone());
                    Ok((name, import(value, inner.unwrap_or(&schema["properties"][key]), unordered)?))
                });
            entries.collect::<Result<HashMap<_, _>, _>>()?.into()
        }
    })
}
