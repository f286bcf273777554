//! TOML, written byte for byte as BurntSushi/toml does, since charts take checksums of it.

use std::io::Write as _;

use super::budget::Budget;
use super::fault::{Fault, Result};
use super::json::{CONTAINER_BYTES, ENTRY_BYTES, stand_in};
use super::text::Str;
use super::value::{ListType, Map, MapType, Value};
use super::{number, time};

pub(super) fn read(text: &str, budget: &mut Budget) -> Result<Value> {
    // The parser keeps every token, so it is paid for before it runs.
    budget.work(text.len())?;
    budget.allocate(text.len() * ENTRY_BYTES)?;
    let table = text.parse().map_err(|error: toml::de::Error| Fault::new(format!("toml: {}", error.message())))?;
    convert(&toml::Value::Table(table), budget, 0)
}

fn convert(value: &toml::Value, budget: &mut Budget, depth: usize) -> Result<Value> {
    let depth = budget.descend(depth)?;
    budget.allocate(CONTAINER_BYTES)?;
    Ok(match value {
        toml::Value::String(text) => Value::text(text),
        toml::Value::Integer(whole) => Value::int64(*whole),
        toml::Value::Float(float) => Value::Float(*float),
        toml::Value::Boolean(truth) => Value::Bool(*truth),
        toml::Value::Datetime(moment) => {
            let (text, layouts) =
                (moment.to_string(), ["2006-01-02T15:04:05Z07:00", "2006-01-02T15:04:05", "2006-01-02"]);
            let moment = layouts.iter().find_map(|layout| time::parse(layout, &text));
            moment.map_or_else(|| Value::text(&text), |moment| Value::Time(moment.into()))
        }
        toml::Value::Array(items) => {
            Value::list(ListType::Any, items.iter().map(|item| convert(item, budget, depth)).collect::<Result<_>>()?)
        }
        toml::Value::Table(table) => {
            let entries = table.iter().map(|(key, value)| Ok((Str::new(key), convert(value, budget, depth)?)));
            Value::Map(Map::new(MapType::Any, entries.collect::<Result<_>>()?))
        }
    })
}

pub(super) fn write(value: &Value, budget: &mut Budget) -> Result<Vec<u8>> {
    let mut writer = Writer { out: Vec::new(), path: Vec::new(), budget };
    match value {
        _ if is_table(value) => writer.table(value)?,
        _ if is_tables(value) => return Err(Fault::new("toml: top-level values must be Go maps or structs")),
        _ => writer.inline(value, 0)?,
    }
    Ok(writer.out)
}

fn is_table(value: &Value) -> bool {
    matches!(value, Value::Map(_) | Value::Record(_))
}

fn is_tables(value: &Value) -> bool {
    matches!(value, Value::List(list) if !list.is_empty() && list.iter().all(is_table))
}

struct Writer<'b> {
    out: Vec<u8>,
    path: Vec<Str>,
    budget: &'b mut Budget,
}

impl Writer<'_> {
    fn put(&mut self, text: impl AsRef<[u8]>) {
        self.out.extend_from_slice(text.as_ref());
    }

    /// With the tables last.
    fn entries(&mut self, table: &Value) -> Result<Vec<(Str, Value)>> {
        let mut entries = match table {
            Value::Map(map) => map.peek().to_vec(),
            Value::Record(record) => record.serialized(),
            _ => Vec::new(),
        };
        self.budget.work(entries.iter().map(|(_, value)| 1 + value.length().unwrap_or(0) / 16).sum())?;
        entries.sort_by_cached_key(|(_, value)| is_table(value) || is_tables(value));
        Ok(entries)
    }

    fn table(&mut self, table: &Value) -> Result<()> {
        let depth = self.budget.descend(self.path.len())?;
        for (key, value) in self.entries(table)? {
            self.path.push(key.clone());
            match &value {
                _ if stand_in(&value).as_ref().unwrap_or(&value).is_nil() => {}
                Value::List(tables) if is_tables(&value) => {
                    tables.iter().try_for_each(|table| self.section(table, ["[[", "]]\n"], true))?;
                }
                _ if is_table(&value) => self.section(&value, ["[", "]\n"], depth == 1)?,
                _ => {
                    self.put("  ".repeat(depth - 1));
                    self.pair(&key, &value, depth)?;
                    self.put("\n");
                }
            }
            self.path.pop();
        }
        Ok(())
    }

    fn section(&mut self, table: &Value, [open, close]: [&str; 2], follows_gap: bool) -> Result<()> {
        self.put(if follows_gap && !self.out.is_empty() { "\n" } else { "" });
        self.put("  ".repeat(self.path.len() - 1) + open);
        for (index, key) in self.path.clone().iter().enumerate() {
            self.put(if index > 0 { "." } else { "" });
            self.key(key)?;
        }
        self.put(close);
        self.table(table)
    }

    fn pair(&mut self, key: &[u8], value: &Value, depth: usize) -> Result<()> {
        self.key(key)?;
        self.put(" = ");
        self.inline(value, depth)
    }

    fn key(&mut self, key: &[u8]) -> Result<()> {
        if key.is_empty() || !key.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte)) {
            return self.string(key);
        }
        self.put(key);
        self.budget.scan(key.len())?;
        self.budget.allow_text(self.out.len())
    }

    fn inline(&mut self, value: &Value, depth: usize) -> Result<()> {
        let depth = self.budget.descend(depth)?;
        match value {
            Value::Missing | Value::Nil => return Err(Fault::new("toml: cannot encode array with nil element")),
            Value::Bool(truth) => self.put(truth.to_string()),
            Value::Int(whole, _) => self.put(whole.to_string()),
            Value::Float(float) if !float.is_finite() => self.put(float.to_string().to_lowercase()),
            Value::Float(float) if float.fract() == 0.0 => self.put(format!("{float}.0")),
            Value::Float(float) if float.abs() >= 1e-4 => self.put(number::as_json(*float)),
            Value::Float(float) => self.put(float.to_string()),
            Value::Str(text) => self.string(text)?,
            Value::Bytes(bytes) => self.put(format!("{bytes:?}")),
            Value::Time(moment) => self.put(time::format(moment, "2006-01-02T15:04:05.999999999Z07:00")),
            Value::Version(version) => self.string(version.to_string().as_bytes())?,
            Value::List(list) => {
                self.put("[");
                for (index, item) in list.iter().enumerate() {
                    self.put(if index > 0 { ", " } else { "" });
                    self.inline(item, depth)?;
                }
                self.put("]");
            }
            Value::Map(_) | Value::Record(_) => {
                let entries = self.entries(value)?;
                self.put("{");
                for (index, (key, value)) in entries.iter().enumerate().filter(|(_, entry)| !entry.1.is_nil()) {
                    self.pair(key, value, depth)?;
                    self.put(if index + 1 < entries.len() { ", " } else { "" });
                }
                self.put("}");
            }
        }
        self.budget.allow_text(self.out.len())
    }

    fn string(&mut self, text: &[u8]) -> Result<()> {
        self.budget.escape(text)?;
        self.put("\"");
        for &byte in text {
            match b"\"\\\x08\t\n\x0C\r".iter().position(|known| *known == byte) {
                Some(index) => self.put([b'\\', b"\"\\btnfr"[index]]),
                None if byte.is_ascii_control() => drop(write!(self.out, "\\u{byte:04x}")),
                None => self.out.push(byte),
            }
            self.budget.allow_text(self.out.len())?;
        }
        self.put("\"");
        Ok(())
    }
}
