//! The field names and types of a schema, without its constraints.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::{Map, Value};

#[derive(Debug, PartialEq)]
pub enum Shape {
    Any,
    String,
    Integer,
    Number,
    Boolean,
    /// An integer or a string; quantities too.
    IntOrString,
    List(Arc<Shape>),
    Map(Arc<Shape>),
    /// These fields and no others.
    Object(BTreeMap<Box<str>, Arc<Shape>>),
}

impl Shape {
    /// The shape of an OpenAPI schema that has no references.
    pub fn of(schema: &Value) -> Arc<Shape> {
        Shape::with_definitions(schema, &Map::new(), &mut HashMap::new())
    }

    pub(super) fn with_definitions(
        schema: &Value,
        definitions: &Map<String, Value>,
        named: &mut HashMap<String, Arc<Shape>>,
    ) -> Arc<Shape> {
        if let Some(name) = reference(schema) {
            if let Some(known) = named.get(name) {
                return known.clone();
            }
            // A type that contains itself meets this stand-in.
            named.insert(name.into(), Arc::new(Shape::Any));
            let shape = Shape::with_definitions(definitions.get(name).unwrap_or(&Value::Null), definitions, named);
            // These hold a schema or something else, and call themselves objects.
            let shape = if name.contains("JSON") { Arc::new(Shape::Any) } else { shape };
            named.insert(name.into(), shape.clone());
            return shape;
        }
        let mut inner = |schema: &Value| Shape::with_definitions(schema, definitions, named);
        Arc::new(match schema["type"].as_str() {
            _ if schema["x-kubernetes-int-or-string"] == true => Shape::IntOrString,
            _ if schema["x-kubernetes-preserve-unknown-fields"] == true => Shape::Any,
            Some("string") => Shape::String,
            Some("integer") => Shape::Integer,
            Some("number") => Shape::Number,
            Some("boolean") => Shape::Boolean,
            Some("array") => Shape::List(inner(&schema["items"])),
            Some("object") => match (schema["properties"].as_object(), schema.get("additionalProperties")) {
                (Some(fields), _) => {
                    Shape::Object(fields.iter().map(|(name, field)| (name.as_str().into(), inner(field))).collect())
                }
                (None, Some(values)) => Shape::Map(inner(values)),
                (None, None) => Shape::Any,
            },
            _ => Shape::Any,
        })
    }

    /// An object with these fields.
    pub fn object<const N: usize>(fields: [(&str, Arc<Shape>); N]) -> Arc<Shape> {
        Arc::new(Shape::Object(fields.into_iter().map(|(name, shape)| (name.into(), shape)).collect()))
    }

    /// The shape under `key`, where it is known.
    pub fn field(&self, key: &str) -> Option<&Arc<Shape>> {
        match self {
            Shape::Object(fields) => fields.get(key),
            Shape::Map(values) => Some(values),
            _ => None,
        }
    }

    pub fn describe(&self) -> &'static str {
        match self {
            Shape::Any => "any value",
            Shape::String => "a string",
            Shape::Integer => "an integer",
            Shape::Number => "a number",
            Shape::Boolean => "a boolean",
            Shape::IntOrString => "an integer or a string",
            Shape::List(_) => "a list",
            Shape::Map(_) | Shape::Object(_) => "a map",
        }
    }

    /// Whether `value` itself has this type; what it contains is not looked at.
    pub fn admits(&self, value: &Value) -> bool {
        let integer = value.is_i64() || value.is_u64();
        match self {
            Shape::Any => true,
            Shape::String => value.is_string(),
            Shape::Integer => integer,
            Shape::Number => value.is_number(),
            Shape::Boolean => value.is_boolean(),
            Shape::IntOrString => integer || value.is_string(),
            Shape::List(_) => value.is_array(),
            Shape::Map(_) | Shape::Object(_) => value.is_object(),
        }
    }

    /// Turns each number or boolean that stands where a string is wanted into its text.
    pub fn coerce(&self, value: &mut Value) {
        match (self, &mut *value) {
            (Shape::String, Value::Number(_) | Value::Bool(_)) => *value = value.to_string().into(),
            (Shape::IntOrString, Value::Number(number)) if number.is_f64() => *value = value.to_string().into(),
            (Shape::List(item), Value::Array(items)) => items.iter_mut().for_each(|value| item.coerce(value)),
            (_, Value::Object(entries)) => {
                for (key, value) in entries {
                    if let Some(shape) = self.field(key) {
                        shape.coerce(value);
                    }
                }
            }
            _ => {}
        }
    }
}

pub(super) fn reference(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}
