//! Maps. `set`, `unset` and the merges change their first argument for everyone who holds it.

use super::function::{Argument, Function, function};
use crate::gotemplate::context::Context;
use crate::gotemplate::fault::{Fault, Result};
use crate::gotemplate::format::to_text;
use crate::gotemplate::value::{ListType, Map, MapType, Value};

pub const FUNCTIONS: &[Function] = &[
    function("dict", "a*", |cx, a| {
        let entry = |pair: &[Value]| {
            Ok((to_text(&pair[0], &mut cx.budget)?, pair.get(1).map_or_else(|| Value::text(""), Value::stored)))
        };
        let entries = a.chunks(2).map(entry).collect::<Result<_>>()?;
        cx.map(MapType::Any, entries)
    }),
    function("get", "ms", |_, a| Ok(a[0].map().get(a[1].bytes()).unwrap_or_else(|| Value::text("")))),
    function("hasKey", "ms", |_, a| Ok(Value::Bool(a[0].map().get(a[1].bytes()).is_some()))),
    function("set", "msa", |cx, a| {
        if a[0].is_nil() {
            return Err(Fault::new("assignment to entry in nil map"));
        }
        cx.change(&a[0].map(), &a[1].string(), Some(a[2].stored())).map(|()| plain(&a[0].map()))
    }),
    function("unset", "ms", |cx, a| cx.change(&a[0].map(), &a[1].string(), None).map(|()| plain(&a[0].map()))),
    function("pluck", "sm*", |cx, a| {
        cx.budget.scan(a.len() * a[0].bytes().len())?;
        cx.list(ListType::Any, a[1..].iter().filter_map(|map| map.map().get(a[0].bytes())).collect())
    }),
    function("keys", "m*", |cx, a| {
        let mut keys = Vec::new();
        for map in a {
            keys.extend(cx.texts(map.map().peek().iter().map(|(key, _)| key))?);
        }
        Ok(Value::list(ListType::Strings, keys))
    }),
    function("values", "m", |cx, a| {
        cx.list(ListType::Any, a[0].map().entries().iter().map(|it| it.1.clone()).collect())
    }),
    function("pick", "ms*", |cx, a| {
        cx.map(
            MapType::Any,
            a[1..].iter().filter_map(|key| Some((key.string(), a[0].map().get(key.bytes())?))).collect(),
        )
    }),
    function("omit", "ms*", |cx, a| {
        let entries = a[0].map().entries();
        cx.budget.work(entries.len() * a.iter().map(|key| 1 + key.bytes().len() / 64).sum::<usize>() / 4)?;
        let kept = entries.iter().filter(|(key, _)| a[1..].iter().all(|omitted| omitted.bytes() != &**key));
        cx.map(MapType::Any, kept.cloned().collect())
    }),
    function("dig", "saaa*", |cx, a| {
        let (keys, [default, start]) = a.split_last_chunk().ok_or_else(|| Fault::new("too few arguments"))?;
        let mut found = start.clone();
        for key in keys {
            let (Value::Map(map), Value::Str(key)) = (&found, key) else {
                return Err(Fault::new(format!("cannot look into {} with {}", found.type_name(), key.type_name())));
            };
            cx.budget.scan(key.len())?;
            let Some(next) = map.get(key) else { return Ok(default.clone()) };
            found = next;
        }
        Ok(found)
    }),
    function("merge mustMerge", "mm*", |cx, a| merge_all(cx, a, Winner::Destination)),
    function("mergeOverwrite mustMergeOverwrite", "mm*", |cx, a| merge_all(cx, a, Winner::Source)),
    function("deepCopy mustDeepCopy", "a", |cx, a| match &a[0] {
        Value::Missing | Value::Nil => Err(Fault::new("there is no value to copy")),
        value => deep_copy(cx, value, 0),
    }),
];

/// The same map, without the methods of `.Values`.
fn plain(map: &Map) -> Value {
    Value::Map(map.typed(if map.of == MapType::Values { MapType::Any } else { map.of }))
}

/// Whose value stays where both maps have a key. An empty value of the destination's always loses.
#[derive(Clone, Copy, PartialEq)]
enum Winner {
    Destination,
    Source,
}

fn merge_all(context: &mut Context, maps: &[Value], winner: Winner) -> Result<Value> {
    let mut destination = maps[0].map().into_owned();
    for source in maps[1..].iter().filter_map(Value::as_map) {
        merge(context, &destination, source, winner, 0)?;
        destination.of = MapType::Any;
    }
    Ok(plain(&destination))
}

fn merge(context: &mut Context, destination: &Map, source: &Map, winner: Winner, depth: usize) -> Result<()> {
    if destination.is(source) {
        return Ok(());
    }
    let depth = context.budget.descend(depth)?;
    for (key, theirs) in source.entries().iter() {
        context.budget.scan(key.len())?;
        let ours = destination.get(key).unwrap_or_default();
        let is_replaced = match (&ours, theirs) {
            (Value::Map(inner), Value::Map(theirs)) => {
                merge(context, inner, theirs, winner, depth)?;
                !ours.is_true()
            }
            _ => winner == Winner::Source || !(ours.is_true() || theirs.is_nil()),
        };
        if is_replaced {
            context.change(destination, key, Some(theirs.clone()))?;
        }
    }
    Ok(())
}

fn deep_copy(context: &mut Context, value: &Value, depth: usize) -> Result<Value> {
    match value {
        Value::List(list) => {
            let depth = context.budget.descend(depth)?;
            let items = list.iter().map(|item| deep_copy(context, item, depth)).collect::<Result<_>>()?;
            context.list(list.of, items)
        }
        Value::Map(map) => {
            let (depth, entries) = (context.budget.descend(depth)?, map.peek());
            let mut copies = Vec::with_capacity(entries.len());
            for (key, value) in entries.iter() {
                copies.push((key.clone(), deep_copy(context, value, depth)?));
            }
            context.map(map.of, copies)
        }
        _ => Ok(value.clone()),
    }
}
