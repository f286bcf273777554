//! The markers of a SimpleSchema field.

use serde_json::{Value, json};

use super::field::{Field, default_to};
use super::formerly::Marker;
use super::validate::{filled_default, validate_default};
use super::{DURATION, IMMUTABLE, INT_OR_STRING, MAX_DURATION_LENGTH, VALIDATIONS, cel, validate};
use crate::template::Pattern;
use crate::yaml::{self, Diagnostic, Diagnostics, Place, Source, suggest};

/// Each marker, with the OpenAPI types that can have it; empty for any.
const MARKERS: &[(&str, &[&str])] = &[
    ("required", &[]),
    ("default", &[]),
    ("description", &[]),
    ("enum", &["string", "integer", "number"]),
    ("minimum", &["integer", "number"]),
    ("maximum", &["integer", "number"]),
    ("immutable", &[]),
    ("pattern", &["string"]),
    ("minLength", &["string", "intOrString"]),
    ("maxLength", &["string", "intOrString"]),
    ("uniqueItems", &["array"]),
    ("minItems", &["array"]),
    ("maxItems", &["array"]),
    ("minProperties", &["object"]),
    ("maxProperties", &["object"]),
    ("listType", &["array"]),
    ("listMapKey", &["array"]),
    ("validation", &[]),
    ("formerly", &[]),
];

const RANGES: [(&str, &str); 4] =
    [("minimum", "maximum"), ("minLength", "maxLength"), ("minItems", "maxItems"), ("minProperties", "maxProperties")];

/// One `name=value`.
pub(crate) struct Written<'a> {
    pub name: &'a str,
    /// With its quotes and escapes.
    pub text: &'a str,
    pub value: String,
}

impl Written<'_> {
    pub fn lacks_quotes(&self) -> bool {
        self.text.contains(char::is_whitespace) && !self.text.starts_with(['"', '\'', '[', '{'])
    }
}

pub(super) fn apply(written: &str, field: &mut Field, place: &Place, found: &mut Diagnostics) {
    let mut markers = found.keep(split(written, place)).unwrap_or_default();
    // The default is checked against all the others.
    markers.sort_by_key(|marker| marker.name == "default");
    for marker in &markers {
        let (name, value) = (marker.name, marker.value.as_str());
        let at = place.find(&format!("{name}=")).find(name);
        let Some((_, types)) = MARKERS.iter().find(|(known, _)| *known == name) else {
            let help = match name {
                "min" | "max" => format!("did you mean `{name}imum`?"),
                _ => suggest(name, MARKERS.iter().map(|(known, _)| *known)),
            };
            found.push(Diagnostic::error(&at, format!("unknown marker `{name}`")).help(help));
            continue;
        };
        let kind =
            if field.schema[INT_OR_STRING] == true { Some("intOrString") } else { field.schema["type"].as_str() };
        if !types.is_empty() && !kind.is_some_and(|kind| types.contains(&kind)) {
            let help = format!(
                "it is for a field of type {}",
                types.join(" or ").replace("array", "list").replace("number", "float").replace("object", "map")
            );
            found.push(Diagnostic::error(&at, format!("this field cannot have `{name}`")).help(help));
        } else if let Err(help) = set(name, value, field, &at) {
            found.push(Diagnostic::error(&at, format!("`{name}` cannot be `{value}`")).help(help));
        } else if name == "validation" {
            cel::check_rule(value, &field.schema, &at, found);
        } else if marker.lacks_quotes() {
            let warning = Diagnostic::warning(&at, format!("`{name}` is taken to be all of `{value}`"));
            found.push(warning.help("put quotes around a value that has spaces"));
        }
    }
    let schema = &field.schema;
    warn_of_contradictions(&markers, schema, place, found);
    if schema["x-kubernetes-list-type"] == "map" && schema.get("x-kubernetes-list-map-keys").is_none() {
        found.push(
            Diagnostic::error(&place.find("listType"), "`listType=map` needs a key").help("add `listMapKey=name`"),
        );
    }
}

/// The server accepts these, but they do not do what they say.
fn warn_of_contradictions(markers: &[Written], schema: &Value, place: &Place, found: &mut Diagnostics) {
    let mut warn = |name, message: String, help| found.push(Diagnostic::warning(&place.find(name), message).help(help));
    let written = |name| markers.iter().find(|marker| marker.name == name);
    for (low, high) in RANGES {
        if schema[low].as_f64().zip(schema[high].as_f64()).is_some_and(|(low, high)| low > high) {
            warn(low, format!("`{low}` is above `{high}`"), "no value could pass; swap them");
        }
    }
    if written("uniqueItems").is_some_and(|it| it.value == "true") && schema["x-kubernetes-list-type"] == "atomic" {
        warn("uniqueItems", "`listType=atomic` undoes `uniqueItems`".into(), "only a set is kept unique; drop one");
    }
    let default = written("default").and_then(|_| filled_default(schema));
    if let Some(fault) = default.and_then(|default| validate(schema, &default).into_iter().next()) {
        let message = format!("the default is not valid in a parent: {}", fault.trim_start_matches([':', '.', ' ']));
        warn("default", message, "the server would refuse each parent that leaves this field out");
    }
}

/// `name=value` pairs. A value is a word, a quoted string, or a bracketed list or map.
pub(crate) fn split<'a>(mut rest: &'a str, place: &Place) -> Result<Vec<Written<'a>>, Diagnostic> {
    let mut markers = Vec::new();
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '|');
        let Some(word) = rest.split_whitespace().next() else { return Ok(markers) };
        let Some((name, _)) = word.split_once('=').filter(|(name, _)| !name.is_empty()) else {
            let help =
                format!("write `{word}=true`, with no space around `=`; put quotes around a value that has spaces");
            return Err(Diagnostic::error(&place.find(word), format!("`{word}` is not a `marker=value`")).help(help));
        };
        rest = &rest[name.len() + 1..];
        let (mut quote, mut depth, mut escaped) = (None, 0usize, false);
        let end = rest.char_indices().find(|&(at, c)| {
            match (quote, c) {
                _ if std::mem::take(&mut escaped) => {}
                (Some('"'), '\\') => escaped = true,
                (Some(open), _) if c == open => quote = None,
                (None, '"' | '\'') if at == 0 || depth > 0 => quote = Some(c),
                (None, '[' | '{') if at == 0 || depth > 0 => depth += 1,
                (None, ']' | '}') => depth = depth.saturating_sub(1),
                _ => {}
            }
            quote.is_none() && depth == 0 && c.is_whitespace()
        });
        let mut end = end.map_or(rest.len(), |(at, _)| at);
        if ["default", "description"].contains(&name) && end > 0 && !rest.starts_with(['"', '\'', '[', '{']) {
            end += loose_words(&rest[end..]);
        }
        let (text, after) = rest.split_at(end);
        let inside = |mark| text.strip_prefix(mark).and_then(|rest: &str| rest.strip_suffix(mark));
        let value = match (inside('"'), inside('\'')) {
            (Some(text), _) => text.replace("\\\"", "\"").replace("\\\\", "\\"),
            (_, Some(text)) => text.into(),
            _ if quote.is_some() || depth > 0 || text.starts_with(['"', '\'', '“', '‘']) => {
                let error = Diagnostic::error(&place.find(name), format!("the value of `{name}` is not closed"));
                return Err(error
                    .help("close its quote or bracket, with straight quotes, and put a space before the next marker"));
            }
            _ => text.into(),
        };
        markers.push(Written { name, text, value });
        rest = after;
    }
}

/// The length of the words that go on a value without quotes, as they do in schemas that were written for kro.
fn loose_words(text: &str) -> usize {
    let length = text.split_inclusive(char::is_whitespace).take_while(|word| !word.contains(['=', '|'])).map(str::len);
    let words = text[..length.sum()].trim_end();
    // A marker's name at the end has more likely lost its value.
    match words.rsplit_once(char::is_whitespace) {
        Some((before, last)) if MARKERS.iter().any(|(name, _)| *name == last) => before.trim_end().len(),
        _ => words.len(),
    }
}

fn read_yaml(text: &str) -> Option<Value> {
    Some(yaml::read(&Source::new("", text)).ok()?.first()?.to_json())
}

fn set(name: &str, value: &str, field: &mut Field, place: &Place) -> Result<(), String> {
    let schema = &mut field.schema;
    let is_duration = schema["pattern"] == DURATION;
    let flag = || read_yaml(value).and_then(|flag| flag.as_bool()).ok_or("write true or false");
    let number = |text: &str| read_yaml(text).filter(Value::is_number).ok_or("write a number");
    match name {
        "required" => field.required = flag()?,
        "formerly" if field.formerly.is_some() => return Err("it has `formerly` already; write `a,b` for two".into()),
        "formerly" => field.formerly = Some(Marker::parse(value, place)?),
        "pattern" if is_duration => return Err("a duration has a pattern of its own; use `validation`".into()),
        "maxLength" if is_duration && value.parse().is_ok_and(|length: u32| length > MAX_DURATION_LENGTH) => {
            return Err(format!("a duration has at most {MAX_DURATION_LENGTH} characters"));
        }
        "description" => schema[name] = value.into(),
        "minimum" | "maximum" => schema[name] = number(value)?,
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => {
            schema[name] = value.parse::<u32>().map_err(|_| "write a whole number")?.into();
        }
        "pattern" => {
            Pattern::check(value).map_err(|fault| format!("write a regular expression in RE2's syntax; {fault}"))?;
            schema[name] = value.into();
        }
        "enum" => {
            let list = value.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(value);
            let mut quote = None;
            let is_separator = |c: char| {
                match (quote, c) {
                    (Some(open), _) if c == open => quote = None,
                    (None, '"' | '\'') if list.len() < value.len() => quote = Some(c),
                    _ => {}
                }
                c == ',' && quote.is_none()
            };
            let choices = list.split(is_separator).map(|choice| choice.trim().trim_matches(['"', '\'']));
            let is_text = schema["type"] == "string";
            schema[name] =
                choices.map(|it| if is_text { Ok(it.into()) } else { number(it) }).collect::<Result<_, _>>()?;
        }
        "immutable" if flag()? => add_validation(schema, "self == oldSelf", Some(IMMUTABLE)),
        "validation" => add_validation(schema, value, None),
        "uniqueItems" if flag()? => {
            if schema["items"]["type"] == "object" {
                return Err("for a list of maps write `listType=map listMapKey=name`".into());
            }
            schema["x-kubernetes-list-type"] = "set".into();
        }
        "listType" if ["atomic", "set", "map"].contains(&value) => schema["x-kubernetes-list-type"] = value.into(),
        "listType" => return Err("write atomic, set or map".into()),
        "listMapKey" => value.split(',').try_for_each(|key| add_list_key(schema, key.trim()))?,
        "default" => set_default(schema, value)?,
        _ => {}
    }
    Ok(())
}

/// Adds an item that a list lacks, and makes the list if need be.
pub(super) fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) if items.contains(&item) => {}
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}

fn add_list_key(schema: &mut Value, key: &str) -> Result<(), String> {
    let fields = schema["items"]["properties"].as_object().ok_or("the list's items must have fields")?;
    let field = fields.get(key).ok_or_else(|| suggest(key, fields.keys().map(String::as_str)))?;
    // The API server demands that a key is always there.
    if field.get("default").is_none() {
        push(&mut schema["items"]["required"], key.into());
    }
    push(&mut schema["x-kubernetes-list-map-keys"], key.into());
    schema["x-kubernetes-list-type"] = "map".into();
    Ok(())
}

fn set_default(schema: &mut Value, text: &str) -> Result<(), String> {
    let default = match schema["type"].as_str() {
        Some("string") => text.into(),
        None => text.parse::<i64>().map_or_else(|_| text.into(), Value::from),
        Some(_) => read_yaml(text).ok_or("write a value of the field's type")?,
    };
    default_to(schema, default);
    if let Some(fault) = validate_default(schema, &schema["default"]).first().cloned() {
        schema.as_object_mut().map(|keys| keys.remove("default"));
        return Err(format!("the default must be valid: {}", fault.trim_start_matches([':', '.', ' '])));
    }
    Ok(())
}

pub(super) fn add_validation(schema: &mut Value, rule: &str, message: Option<&str>) {
    let mut validation = json!({"rule": rule});
    if let Some(message) = message {
        validation["message"] = message.trim().into();
    }
    push(&mut schema[VALIDATIONS], validation);
}
