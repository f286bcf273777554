//! The values of a template, with as much of their Go types as a template can tell.
//!
//! Maps are shared and mutable, as in Go, so values can form cycles and chains of any length. Every walk over them
//! goes through [`Budget::descend`], and they are freed by a loop and not by recursion.

use std::sync::{Arc, Weak};
use std::{fmt, mem};

use parking_lot::Mutex;

use super::budget::Budget;
use super::fault::Result;
use super::semver::Version;
use super::text::Str;
use super::time::Time;

#[derive(Clone, Default)]
pub(crate) enum Value {
    /// What a pipeline gives for nil. It has every field, and each is missing too.
    #[default]
    Missing,
    /// A nil that a list or a map holds, or a key that a map lacks. Asking for a field of it is an error.
    Nil,
    Bool(bool),
    Int(i64, IntType),
    Float(f64),
    Str(Str),
    Bytes(Arc<[u8]>),
    List(List),
    Map(Map),
    Record(Arc<Record>),
    Time(Arc<Time>),
    Version(Arc<Version>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum IntType {
    Int,
    Int64,
    Uint8,
    Uint64,
    Duration,
    Month,
    Weekday,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ListType {
    Any,
    /// A nil `[]interface {}`, which JSON and YAML write as null.
    Nil,
    Strings,
    NilStrings,
    Ints,
    Lists,
    Pointers,
    /// `.Capabilities.APIVersions`. While it is empty, it stands for the set that the context has.
    ApiVersions,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MapType {
    Any,
    /// A nil map, which JSON and YAML write as null.
    Nil,
    /// A key that it lacks gives the empty string.
    Strings,
    /// `.Values` and the top-level context, which have a few methods.
    Values,
    Files,
}

#[derive(Clone)]
pub(crate) struct List {
    items: Arc<Items>,
    pub of: ListType,
}

struct Items(Vec<Value>);

/// Clones are the same map.
#[derive(Clone)]
pub(crate) struct Map {
    cell: Arc<Mutex<Contents>>,
    pub of: MapType,
}

struct Contents {
    entries: Arc<Entries>,
    /// Whether the lists and maps among the entries still belong to the original of a lazy copy.
    is_borrowed: bool,
}

/// Sorted by key.
#[derive(Clone)]
pub(crate) struct Entries(Vec<(Str, Value)>);

/// A map that can be emptied at the end of a render, if a cycle has kept it alive.
pub(super) struct WeakMap(Weak<Mutex<Contents>>);

/// A Go struct.
pub(crate) struct Record {
    pub type_name: &'static str,
    pub fields: Vec<Field>,
}

#[derive(Clone)]
pub(crate) struct Field {
    pub name: &'static str,
    pub role: Role,
    pub value: Value,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// Written to JSON under this key.
    Always(&'static str),
    UnlessEmpty(&'static str),
    /// The result of a method that takes nothing.
    Method,
}

impl Value {
    pub fn text(text: impl AsRef<[u8]>) -> Value {
        Value::Str(Str::new(text))
    }

    pub fn int(number: i64) -> Value {
        Value::Int(number, IntType::Int)
    }

    pub fn int64(number: i64) -> Value {
        Value::Int(number, IntType::Int64)
    }

    pub fn list(of: ListType, items: Vec<Value>) -> Value {
        Value::List(List::new(of, items))
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Value::Missing | Value::Nil)
    }

    pub fn is_container(&self) -> bool {
        matches!(self, Value::List(_) | Value::Map(_))
    }

    /// What `if` asks, and the opposite of `empty`.
    pub fn is_true(&self) -> bool {
        match self {
            Value::Missing | Value::Nil => false,
            Value::Bool(truth) => *truth,
            Value::Int(number, _) => *number != 0,
            Value::Float(number) => *number != 0.0,
            _ => self.length() != Some(0),
        }
    }

    pub fn length(&self) -> Option<usize> {
        match self {
            Value::Str(text) => Some(text.len()),
            Value::Bytes(bytes) => Some(bytes.len()),
            Value::List(list) => Some(list.len()),
            Value::Map(map) => Some(map.cell.lock().entries.len()),
            _ => None,
        }
    }

    /// Of a string or a `[]byte`. Anything else has none.
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Value::Str(text) => text,
            Value::Bytes(bytes) => bytes,
            _ => &[],
        }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Value::Map(map) = self { Some(map) } else { None }
    }

    /// As a list or a map would hold it.
    pub fn stored(&self) -> Value {
        if self.is_nil() { Value::Nil } else { self.clone() }
    }

    /// `%T`.
    pub fn type_name(&self) -> &'static str {
        match self {
            Value::Missing | Value::Nil => "<nil>",
            Value::Int(_, IntType::Duration) => "time.Duration",
            Value::Int(_, IntType::Month) => "time.Month",
            Value::Int(_, IntType::Weekday) => "time.Weekday",
            Value::Bool(_) | Value::Int(..) | Value::Float(_) | Value::Str(_) => self.kind_name(),
            Value::Bytes(_) => "[]uint8",
            Value::List(list) => match list.of {
                ListType::Any | ListType::Nil => "[]interface {}",
                ListType::Strings | ListType::NilStrings => "[]string",
                ListType::Ints => "[]int",
                ListType::Lists => "[][]interface {}",
                ListType::Pointers => "[]*struct",
                ListType::ApiVersions => "chartutil.VersionSet",
            },
            Value::Map(map) => match map.of {
                MapType::Any | MapType::Nil => "map[string]interface {}",
                MapType::Strings => "map[string]string",
                MapType::Values => "chartutil.Values",
                MapType::Files => "engine.files",
            },
            Value::Record(record) => record.type_name,
            Value::Time(_) => "time.Time",
            Value::Version(_) => "*semver.Version",
        }
    }

    /// `kindOf`.
    pub fn kind_name(&self) -> &'static str {
        match self {
            Value::Missing | Value::Nil => "invalid",
            Value::Bool(_) => "bool",
            Value::Int(_, IntType::Int | IntType::Month | IntType::Weekday) => "int",
            Value::Int(_, IntType::Int64 | IntType::Duration) => "int64",
            Value::Int(_, IntType::Uint8) => "uint8",
            Value::Int(_, IntType::Uint64) => "uint64",
            Value::Float(_) => "float64",
            Value::Str(_) => "string",
            Value::Bytes(_) | Value::List(_) => "slice",
            Value::Map(_) => "map",
            _ if self.type_name().starts_with('*') => "ptr",
            Value::Record(_) | Value::Time(_) | Value::Version(_) => "struct",
        }
    }

    /// A deep copy that is made level by level, as it is used. The original must never change afterwards.
    pub fn lazy_copy(&self) -> Value {
        match self {
            Value::Map(map) => Value::Map(map.lazy_copy()),
            Value::List(list) if list.iter().any(Value::is_container) => {
                Value::list(list.of, list.iter().map(Value::lazy_copy).collect())
            }
            _ => self.clone(),
        }
    }

    /// `reflect.DeepEqual`.
    pub(super) fn equals(&self, other: &Value, budget: &mut Budget, depth: usize) -> Result<bool> {
        budget.work(1)?;
        Ok(match (self, other) {
            (Value::Bool(a), Value::Bool(b)) => a == b,
            (Value::Int(a, a_type), Value::Int(b, b_type)) => a == b && a_type == b_type,
            (Value::Float(a), Value::Float(b)) => a == b,
            (Value::Str(a), Value::Str(b)) => budget.scan(a.len().min(b.len())).map(|()| a == b)?,
            (Value::Bytes(a), Value::Bytes(b)) => budget.scan(a.len()).map(|()| a == b)?,
            (Value::Time(a), Value::Time(b)) => a == b,
            (Value::Version(a), Value::Version(b)) => budget.scan(a.original.len()).map(|()| a == b)?,
            (Value::List(a), Value::List(b)) => {
                a.of == b.of && a.len() == b.len() && all_equal(a.iter().zip(b.iter()), budget, depth)?
            }
            (Value::Record(a), Value::Record(b)) => {
                let pairs = a.fields.iter().zip(&b.fields).map(|(a, b)| (&a.value, &b.value));
                a.type_name == b.type_name && all_equal(pairs, budget, depth)?
            }
            (Value::Map(a), Value::Map(b)) if a.of == b.of => {
                let (a, b) = (a.peek(), b.peek());
                let pairs = || a.iter().zip(b.iter());
                budget.work(pairs().map(|(a, _)| 1 + a.0.len() / 64).sum())?;
                let has_same_keys = a.len() == b.len() && pairs().all(|(a, b)| a.0 == b.0);
                Arc::ptr_eq(&a, &b) || (has_same_keys && all_equal(pairs().map(|(a, b)| (&a.1, &b.1)), budget, depth)?)
            }
            _ => self.is_nil() && other.is_nil(),
        })
    }
}

fn all_equal<'v>(
    pairs: impl Iterator<Item = (&'v Value, &'v Value)>,
    budget: &mut Budget,
    depth: usize,
) -> Result<bool> {
    let depth = budget.descend(depth)?;
    for (a, b) in pairs {
        if !a.equals(b, budget, depth)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Only the type, since a value may be secret, and may hold itself.
impl fmt::Debug for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.type_name())
    }
}

impl List {
    pub fn new(of: ListType, items: Vec<Value>) -> List {
        List { items: Arc::new(Items(items)), of }
    }
}

impl std::ops::Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.items.0
    }
}

impl std::ops::Deref for Entries {
    type Target = [(Str, Value)];

    fn deref(&self) -> &[(Str, Value)] {
        &self.0
    }
}

impl Entries {
    fn find(&self, key: &[u8]) -> Result<usize, usize> {
        self.binary_search_by(|(known, _)| (**known).cmp(key))
    }
}

impl Contents {
    /// The entries, to be handed out or changed.
    fn own(&mut self) -> &mut Arc<Entries> {
        if mem::take(&mut self.is_borrowed) && self.entries.iter().any(|(_, value)| value.is_container()) {
            let copies = self.entries.iter().map(|(key, value)| (key.clone(), value.lazy_copy()));
            self.entries = Arc::new(Entries(copies.collect()));
        }
        &mut self.entries
    }
}

impl Map {
    /// Of two entries with one key, the later counts.
    pub fn new(of: MapType, mut entries: Vec<(Str, Value)>) -> Map {
        if !entries.is_sorted_by(|a, b| a.0 < b.0) {
            entries.reverse();
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            entries.dedup_by(|a, b| a.0 == b.0);
        }
        Map { cell: Arc::new(Mutex::new(Contents { entries: Arc::new(Entries(entries)), is_borrowed: false })), of }
    }

    pub fn from_pairs<'k>(of: MapType, pairs: impl IntoIterator<Item = (&'k str, Value)>) -> Map {
        Map::new(of, pairs.into_iter().map(|(key, value)| (Str::new(key), value)).collect())
    }

    pub fn empty() -> Map {
        Map::new(MapType::Any, Vec::new())
    }

    /// The same map, under another type.
    pub fn typed(&self, of: MapType) -> Map {
        Map { cell: self.cell.clone(), of }
    }

    pub fn lazy_copy(&self) -> Map {
        Map { cell: Arc::new(Mutex::new(Contents { entries: self.peek(), is_borrowed: true })), of: self.of }
    }

    pub fn get(&self, key: &[u8]) -> Option<Value> {
        let mut contents = self.cell.lock();
        let index = contents.entries.find(key).ok()?;
        let entries = if contents.entries[index].1.is_container() { contents.own() } else { &contents.entries };
        Some(entries[index].1.clone())
    }

    /// What a field or an index gives, which for a key that the map lacks depends on its type.
    pub(super) fn get_or_zero(&self, key: &[u8]) -> Value {
        self.get(key).unwrap_or_else(|| match self.of {
            MapType::Strings => Value::text(""),
            MapType::Files => Value::Bytes(Arc::default()),
            MapType::Any | MapType::Nil | MapType::Values => Value::Nil,
        })
    }

    /// The entries as they are now.
    pub fn entries(&self) -> Arc<Entries> {
        self.cell.lock().own().clone()
    }

    /// The entries, only to be read: no list or map among them may be kept or changed.
    pub fn peek(&self) -> Arc<Entries> {
        self.cell.lock().entries.clone()
    }

    /// Sets or removes a key, and tells what that took.
    pub fn change(&self, key: &Str, value: Option<Value>) -> Change {
        let mut contents = self.cell.lock();
        let shared = contents.own();
        let copied = if Arc::strong_count(shared) > 1 { shared.len() } else { 0 };
        let (found, entries) = (shared.find(key), &mut Arc::make_mut(shared).0);
        match (found, value) {
            (Ok(index), Some(value)) => entries[index].1 = value,
            (Ok(index), None) => drop(entries.remove(index)),
            (Err(index), Some(value)) => entries.insert(index, (key.clone(), value)),
            (Err(_), None) => {}
        }
        Change { copied, moved: entries.len() - found.unwrap_or_else(|index| index) }
    }

    pub(super) fn is(&self, other: &Map) -> bool {
        Arc::ptr_eq(&self.cell, &other.cell)
    }

    pub(super) fn downgrade(&self) -> WeakMap {
        WeakMap(Arc::downgrade(&self.cell))
    }
}

/// Numbers of entries.
pub(crate) struct Change {
    pub copied: usize,
    pub moved: usize,
}

impl WeakMap {
    pub fn clear(&self) {
        if let Some(cell) = self.0.upgrade() {
            cell.lock().entries = Arc::new(Entries(Vec::new()));
        }
    }
}

impl Drop for Items {
    fn drop(&mut self) {
        release(self.0.drain(..));
    }
}

impl Drop for Entries {
    fn drop(&mut self) {
        release(self.0.drain(..).map(|(_, value)| value));
    }
}

/// Empties each list and map before its last owner lets go, so that no drop leads to another.
fn release(values: impl Iterator<Item = Value>) {
    let mut pending = Vec::new();
    values.for_each(|value| take_apart(value, &mut pending));
    while let Some(value) = pending.pop() {
        take_apart(value, &mut pending);
    }
}

fn take_apart(value: Value, pending: &mut Vec<Value>) {
    match value {
        Value::List(list) => {
            if let Some(mut items) = Arc::into_inner(list.items) {
                pending.extend(items.0.drain(..).filter(Value::is_container));
            }
        }
        Value::Map(map) => {
            if let Some(mut entries) = Arc::into_inner(map.cell).and_then(|it| Arc::into_inner(it.into_inner().entries))
            {
                pending.extend(entries.0.drain(..).map(|(_, value)| value).filter(Value::is_container));
            }
        }
        _ => {}
    }
}

impl Record {
    pub fn get(&self, name: &[u8]) -> Option<&Value> {
        self.fields.iter().find(|field| field.name.as_bytes() == name).map(|field| &field.value)
    }

    /// The keys and values that JSON has, in their order.
    pub(super) fn serialized(&self) -> Vec<(Str, Value)> {
        let entry = |field: &Field| match field.role {
            Role::Always(key) => Some((Str::new(key), field.value.clone())),
            Role::UnlessEmpty(key) if field.value.is_true() => Some((Str::new(key), field.value.clone())),
            Role::UnlessEmpty(_) | Role::Method => None,
        };
        self.fields.iter().filter_map(entry).collect()
    }
}
