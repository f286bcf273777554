//! Lays values over a chart's defaults, as Helm 3 does.
//!
//! This works on shared maps, as Helm does, because it shows: a subchart's nested globals reach its parent.

use super::error::Error;
use super::tree::Tree;
use crate::gotemplate::{Map, MapType, Str, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nulls {
    /// A null takes its key away, with the default.
    Remove,
    /// A null stays, to do that later.
    Keep,
}

/// Fills `values` in with the defaults of the chart and of its subcharts.
pub(super) fn coalesce(chart: &Tree, values: &Map, nulls: Nulls) -> Result<(), Error> {
    let defaults = chart.defaults.lazy_copy();
    for (key, default) in defaults.entries().iter() {
        match (values.get(key), default) {
            (None, _) => put(values, key, default.clone()),
            (Some(Value::Nil), _) if nulls == Nulls::Remove => drop(values.change(key, None)),
            (Some(Value::Map(given)), Value::Map(default)) => {
                let is_for_subchart = chart.children.iter().any(|child| child.name == *key);
                fill(&given, default, if is_for_subchart { Nulls::Keep } else { nulls });
            }
            _ => {}
        }
    }
    for child in &chart.children {
        let Value::Map(inner) = values.get(&child.name).unwrap_or_else(|| Value::Map(Map::empty())) else {
            return Err(Error::at(&child.path, "the values for this subchart must be a map"));
        };
        share_globals(&inner, values);
        coalesce(child, &inner, nulls)?;
        put(values, &child.name, Value::Map(inner));
    }
    Ok(())
}

fn put(map: &Map, key: &Str, value: Value) {
    map.change(key, Some(value));
}

/// Gives `values` what only `defaults` has. Values are at most 100 levels deep, which bounds this.
pub(super) fn fill(values: &Map, defaults: &Map, nulls: Nulls) {
    for (key, default) in defaults.entries().iter() {
        match (values.get(key), default) {
            (None, _) => put(values, key, default.clone()),
            (Some(Value::Nil), _) if nulls == Nulls::Remove => drop(values.change(key, None)),
            (Some(Value::Map(given)), Value::Map(default)) => fill(&given, default, nulls),
            _ => {}
        }
    }
}

/// The parent's globals win over the subchart's, unless one has a map where the other has not.
fn share_globals(subchart: &Map, parent: &Map) {
    let key = Str::new("global");
    let globals = |values: &Map| values.get(&key).map_or(Some(Map::empty()), |found| found.as_map().cloned());
    let (Some(own), Some(inherited)) = (globals(subchart), globals(parent)) else { return };
    let mut entries = own.entries().to_vec();
    for (name, value) in inherited.entries().iter() {
        match (value, own.get(name)) {
            (Value::Map(table), existing @ (None | Some(Value::Map(_)))) => {
                let copy = Map::new(MapType::Any, table.entries().to_vec());
                existing.iter().filter_map(Value::as_map).for_each(|existing| fill(&copy, existing, Nulls::Keep));
                entries.push((name.clone(), Value::Map(copy)));
            }
            (Value::Map(_), _) | (_, Some(Value::Map(_))) => {}
            _ => entries.push((name.clone(), value.clone())),
        }
    }
    put(subchart, &key, Value::Map(Map::new(MapType::Any, entries)));
}

/// The value at a path such as `a.b.c`.
pub(super) fn at_path(values: &Map, path: &str) -> Option<Value> {
    path.split('.').try_fold(Value::Map(values.clone()), |outer, key| outer.as_map()?.get(key.as_bytes()))
}
