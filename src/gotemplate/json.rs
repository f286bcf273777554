//! Values to and from JSON, as `encoding/json` has it.

use std::io::Write as _;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value as Json;

use super::budget::Budget;
use super::fault::{Fault, Result};
use super::text::{Str, runes};
use super::value::{ListType, Map, MapType, Value};
use super::{number, time};

/// About what a list's item or a map's entry takes in memory.
pub(super) const ENTRY_BYTES: usize = 48;
/// About what an empty list or map takes.
pub(super) const CONTAINER_BYTES: usize = 96;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Numbers {
    /// As Kubernetes reads an object.
    WholeAreInt64,
    Float64,
}

/// Whole numbers become int64.
pub(crate) fn from_json(json: &Json, budget: &mut Budget) -> Result<Value> {
    convert(json, Numbers::WholeAreInt64, budget, 0)
}

pub(super) fn convert(json: &Json, numbers: Numbers, budget: &mut Budget, depth: usize) -> Result<Value> {
    budget.work(1)?;
    budget.allocate(ENTRY_BYTES)?;
    Ok(match json {
        Json::Null => Value::Nil,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(number) => match number.as_i64().filter(|_| numbers == Numbers::WholeAreInt64) {
            Some(whole) => Value::int64(whole),
            None => Value::Float(number.as_f64().unwrap_or_default()),
        },
        Json::String(text) => budget.allocate(text.len()).map(|()| Value::text(text))?,
        Json::Array(items) => {
            let depth = budget.descend(depth)?;
            budget.allocate(CONTAINER_BYTES)?;
            let items = items.iter().map(|item| convert(item, numbers, budget, depth));
            Value::list(ListType::Any, items.collect::<Result<_>>()?)
        }
        Json::Object(entries) => {
            let depth = budget.descend(depth)?;
            budget.allocate(CONTAINER_BYTES + entries.keys().map(String::len).sum::<usize>())?;
            let entries =
                entries.iter().map(|(key, value)| Ok((Str::new(key), convert(value, numbers, budget, depth)?)));
            Value::Map(Map::new(MapType::Any, entries.collect::<Result<_>>()?))
        }
    })
}

pub(crate) fn to_json(value: &Value, budget: &mut Budget) -> Result<Json> {
    serde_json::from_slice(&write(value, Style::Raw, budget)?).map_err(|error| Fault::new(error.to_string()))
}

/// What stands for a value in JSON, if that is not the value itself.
pub(super) fn stand_in(value: &Value) -> Option<Value> {
    match value {
        Value::Bytes(bytes) => Some(Value::text(STANDARD.encode(bytes))),
        Value::Time(moment) => Some(Value::text(time::format(moment, "2006-01-02T15:04:05.999999999Z07:00"))),
        Value::Version(version) => Some(Value::text(version.to_string())),
        Value::List(list) if matches!(list.of, ListType::Nil | ListType::NilStrings) => Some(Value::Nil),
        Value::Map(map) if map.of == MapType::Nil && !value.is_true() => Some(Value::Nil),
        _ => None,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Compact,
    Indented,
    /// Compact, with `<`, `>` and `&` as they are.
    Raw,
}

pub(super) fn write(value: &Value, style: Style, budget: &mut Budget) -> Result<Vec<u8>> {
    let mut writer = Writer { out: Vec::new(), style, budget };
    writer.value(value, 0)?;
    Ok(writer.out)
}

struct Writer<'b> {
    out: Vec<u8>,
    style: Style,
    budget: &'b mut Budget,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        self.budget.work(1)?;
        match stand_in(value).as_ref().unwrap_or(value) {
            Value::Bool(truth) => drop(write!(self.out, "{truth}")),
            Value::Int(whole, _) => drop(write!(self.out, "{whole}")),
            Value::Float(float) if float.is_finite() => self.out.extend(number::as_json(*float).bytes()),
            Value::Float(float) => {
                return Err(Fault::new(format!("json: unsupported value: {}", number::general(*float, None))));
            }
            Value::Str(text) => self.string(text)?,
            Value::List(list) => self.members(*b"[]", &mut list.iter().map(|item| (None, item)), depth)?,
            Value::Map(map) => self.object(&map.peek(), depth)?,
            Value::Record(record) => self.object(&record.serialized(), depth)?,
            _ => self.out.extend_from_slice(b"null"),
        }
        self.budget.allow_text(self.out.len())
    }

    fn object(&mut self, entries: &[(Str, Value)], depth: usize) -> Result<()> {
        self.members(*b"{}", &mut entries.iter().map(|(key, value)| (Some(key), value)), depth)
    }

    fn members(
        &mut self,
        [open, close]: [u8; 2],
        members: &mut dyn Iterator<Item = (Option<&Str>, &Value)>,
        depth: usize,
    ) -> Result<()> {
        let (inner, mut is_empty) = (self.budget.descend(depth)?, true);
        self.out.push(open);
        for (key, value) in members {
            if !std::mem::take(&mut is_empty) {
                self.out.push(b',');
            }
            self.new_line(inner);
            if let Some(key) = key {
                self.string(key)?;
                self.out.extend_from_slice(if self.style == Style::Indented { b": " } else { b":" });
            }
            self.value(value, inner)?;
        }
        if !is_empty {
            self.new_line(depth);
        }
        self.out.push(close);
        Ok(())
    }

    fn new_line(&mut self, depth: usize) {
        if self.style == Style::Indented {
            self.out.push(b'\n');
            self.out.resize(self.out.len() + 2 * depth, b' ');
        }
    }

    fn string(&mut self, text: &[u8]) -> Result<()> {
        self.budget.escape(text)?;
        self.out.push(b'"');
        for (bytes, rune) in runes(text) {
            let _ = match rune {
                Some('"' | '\\') => self.out.write_all(&[b'\\', bytes[0]]),
                Some('\u{8}') => self.out.write_all(b"\\b"),
                Some('\u{C}') => self.out.write_all(b"\\f"),
                Some('\n') => self.out.write_all(b"\\n"),
                Some('\r') => self.out.write_all(b"\\r"),
                Some('\t') => self.out.write_all(b"\\t"),
                Some('<' | '>' | '&') if self.style == Style::Raw => self.out.write_all(bytes),
                Some(rune @ (..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}')) => {
                    write!(self.out, "\\u{:04x}", u32::from(rune))
                }
                Some(_) => self.out.write_all(bytes),
                None => self.out.write_all(b"\\ufffd"),
            };
            self.budget.allow_text(self.out.len())?;
        }
        self.out.push(b'"');
        Ok(())
    }
}
