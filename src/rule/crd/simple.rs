//! The SimpleSchema notation, `type | marker=value ...`, to OpenAPI.

use serde_json::{Map, Value, json};

use super::field::{Field, default_to};
use super::formerly::Markers;
use super::{DURATION, MAX_DURATION_LENGTH, PRESERVE, markers};
use crate::kinds;
use crate::yaml::{Content, Diagnostic, Diagnostics, Entry, Node, Place, suggest};

const SCALARS: [&str; 7] = ["string", "integer", "boolean", "float", "object", "quantity", "intOrString"];
const QUANTITY: &str = r"^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$";
/// Named types can multiply each other, so what they expand to is bounded.
const MAX_FIELDS: usize = 20_000;
const MAX_DEPTH: usize = 32;

pub(super) struct Types<'a> {
    /// The rule's own come first, and so win over a library's.
    named: Vec<&'a Entry>,
    /// The names being expanded now.
    trail: Vec<&'a str>,
    fields: usize,
    pub formerly: Markers,
}

impl<'a> Types<'a> {
    pub fn new(named: Vec<&'a Entry>) -> Types<'a> {
        Types { named, trail: Vec::new(), fields: 0, formerly: Markers::default() }
    }

    /// Reports the mistakes of a named type, which may not be used anywhere.
    pub fn check(&mut self, entry: &'a Entry, found: &mut Diagnostics) {
        if SCALARS.contains(&&*entry.key) {
            found.push(
                Diagnostic::error(&entry.place, format!("`{}` is a built-in type", entry.key))
                    .help("choose another name"),
            );
        }
        self.of_type(&entry.key, &entry.place, found);
    }

    /// An object with these fields.
    pub fn fields(&mut self, entries: &[Entry], found: &mut Diagnostics) -> Value {
        let mut properties = Map::new();
        let mut required = Vec::new();
        for entry in entries {
            let Some(mut field) = self.field(&entry.value, found) else {
                // Its readers are not at fault.
                properties.insert(entry.key.clone(), json!({PRESERVE: true}));
                continue;
            };
            self.formerly.tag(&mut field.schema, field.formerly);
            required.extend(field.required.then_some(&entry.key));
            properties.insert(entry.key.clone(), field.schema);
        }
        let mut schema = json!({"type": "object", "properties": properties});
        if !required.is_empty() {
            required.sort();
            schema["required"] = json!(required);
        }
        schema
    }

    fn field(&mut self, node: &Node, found: &mut Diagnostics) -> Option<Field> {
        match &node.content {
            Content::Map(entries) => {
                let mut schema = self.fields(entries, found);
                let has_default = |name: &str| schema["properties"][name].get("default").is_some();
                let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
                if entries.iter().any(|entry| has_default(&entry.key)) && required.all(has_default) {
                    default_to(&mut schema, json!({}));
                }
                Some(Field::new(schema))
            }
            Content::Scalar(Value::String(text)) => {
                let (name, written) = text.split_once('|').unwrap_or((text, ""));
                let mut field = self.of_type(name.trim(), &node.place, found)?;
                markers::apply(written, &mut field, &node.place, found);
                Some(field)
            }
            _ => {
                let help =
                    "write `string`, `integer | default=1`, a map of fields, or \"[]string\" in quotes for a list";
                found.push(Diagnostic::error(&node.place, "expected a type").help(help));
                None
            }
        }
    }

    fn of_type(&mut self, name: &str, place: &Place, found: &mut Diagnostics) -> Option<Field> {
        self.fields += 1;
        if self.fields > MAX_FIELDS || self.trail.len() > MAX_DEPTH || name.matches('[').count() > MAX_DEPTH {
            if self.fields <= MAX_FIELDS + 1 {
                let message =
                    format!("the schema is past the limit of {MAX_FIELDS} fields, or of {MAX_DEPTH} nested types");
                found.push(Diagnostic::error(place, message).help("use `object` for a part that need not be checked"));
            }
            return None;
        }
        let schema = if let Some(item) = name.strip_prefix("[]") {
            json!({"type": "array", "items": self.element(item, place, found)?})
        } else if let Some(value) = name.strip_prefix("map[string]") {
            json!({"type": "object", "additionalProperties": self.element(value, place, found)?})
        } else if let Some(own) = name.strip_prefix("k8s.") {
            // One of these weighs as much as many written fields.
            self.fields += 50;
            found.keep(kinds::named_type(own).map_err(|known| {
                let help = suggest(own, known.iter().map(String::as_str));
                Diagnostic::error(&place.find(own), format!("Kubernetes has no type `{own}`")).help(help)
            }))?
        } else {
            let either = json!([{"type": "integer"}, {"type": "string"}]);
            match name {
                "string" | "boolean" | "integer" => json!({"type": name}),
                "float" => json!({"type": "number"}),
                "object" => json!({"type": "object", PRESERVE: true}),
                "intOrString" => json!({"anyOf": either, "x-kubernetes-int-or-string": true}),
                "quantity" => json!({"anyOf": either, "x-kubernetes-int-or-string": true, "pattern": QUANTITY}),
                // Rules may have had a type of this name before it was built in.
                "duration" if self.named.iter().all(|entry| entry.key != name) => {
                    json!({"type": "string", "pattern": DURATION, "maxLength": MAX_DURATION_LENGTH})
                }
                _ => return self.named(name, place, found),
            }
        };
        Some(Field::new(schema))
    }

    fn element(&mut self, name: &str, place: &Place, found: &mut Diagnostics) -> Option<Value> {
        let Field { mut schema, formerly, .. } = self.of_type(name.trim(), place, found)?;
        self.formerly.tag(&mut schema, formerly);
        schema.as_object_mut()?.remove("default");
        Some(schema)
    }

    fn named(&mut self, name: &str, place: &Place, found: &mut Diagnostics) -> Option<Field> {
        let Some(entry) = self.named.iter().copied().find(|entry| entry.key == name) else {
            let help = match name {
                "int" | "int32" | "int64" => "did you mean `integer`?".into(),
                "bool" => "did you mean `boolean`?".into(),
                "number" | "double" => "did you mean `float`?".into(),
                "array" | "list" => "write a list as \"[]string\"".into(),
                _ if name.contains('=') => "put a `|` between the type and its markers".into(),
                _ if name.starts_with("map") => "write a map as `map[string]string`".into(),
                _ => suggest(
                    name,
                    SCALARS.into_iter().chain(["duration"]).chain(self.named.iter().map(|entry| entry.key.as_str())),
                ),
            };
            found.push(Diagnostic::error(&place.find(name), format!("unknown type `{name}`")).help(help));
            return None;
        };
        if self.trail.contains(&name) {
            let message = format!("a type contains itself: {} -> {name}", self.trail.join(" -> "));
            found.push(
                Diagnostic::error(&place.find(name), message)
                    .help("a CRD cannot recurse; use `object` for the inner one"),
            );
            return None;
        }
        self.trail.push(&entry.key);
        let field = match &entry.value.content {
            // Unlike an inline map, it gets no default of its own.
            Content::Map(entries) => Some(Field::new(self.fields(entries, found))),
            _ => self.field(&entry.value, found),
        };
        self.trail.pop();
        field
    }
}
