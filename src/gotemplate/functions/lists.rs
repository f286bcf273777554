//! Lists. Each function gives a new one.

use super::function::{Argument, Function, function};
use super::math::to_int;
use crate::gotemplate::context::Context;
use crate::gotemplate::fault::{Fault, Result};
use crate::gotemplate::value::{ListType, Value};

pub const FUNCTIONS: &[Function] = &[
    function("list tuple", "a*", |cx, a| list(cx, a.iter())),
    function("append push mustAppend mustPush", "aa", |cx, a| list(cx, items(&a[0])?.iter().chain(&a[1..]))),
    function("prepend mustPrepend", "aa", |cx, a| list(cx, a[1..].iter().chain(items(&a[0])?))),
    function("first mustFirst", "a", |_, a| Ok(items(&a[0])?.first().cloned().unwrap_or_default())),
    function("last mustLast", "a", |_, a| Ok(items(&a[0])?.last().cloned().unwrap_or_default())),
    function("rest mustRest", "a", |cx, a| list_or_nil(cx, items(&a[0])?.split_first().map(|(_, rest)| rest))),
    function("initial mustInitial", "a", |cx, a| list_or_nil(cx, items(&a[0])?.split_last().map(|(_, rest)| rest))),
    function("reverse mustReverse", "a", |cx, a| list(cx, items(&a[0])?.iter().rev())),
    function("compact mustCompact", "a", |cx, a| select(cx, &a[0], |_, _, item| Ok(item.is_true()))),
    function("uniq mustUniq", "a", |cx, a| select(cx, &a[0], |cx, kept, item| Ok(!holds(cx, kept, item)?))),
    function("without mustWithout", "aa*", |cx, a| select(cx, &a[0], |cx, _, item| Ok(!holds(cx, &a[1..], item)?))),
    function("has mustHas", "aa", |cx, a| Ok(Value::Bool(!a[1].is_nil() && holds(cx, items(&a[1])?, &a[0])?))),
    function("concat", "a*", |cx, a| {
        let mut all = Vec::new();
        for part in a {
            cx.budget.allocate(size_of_val(items(part)?))?;
            all.extend_from_slice(part.items());
        }
        cx.budget.work(all.len() / 4)?;
        Ok(Value::list(if all.is_empty() { ListType::Nil } else { ListType::Any }, all))
    }),
    function("slice mustSlice", "aa*", |cx, a| {
        let (Value::List(list), 1..) = (&a[0], items(&a[0])?.len()) else { return Ok(Value::Nil) };
        let mut bound = |index: usize, default: usize| match a.get(index) {
            Some(given) => to_int(cx, given).map(|bound| bound.try_into().unwrap_or(usize::MAX)),
            None => Ok(default),
        };
        let part =
            list.get(bound(1, 0)?..bound(2, list.len())?).ok_or_else(|| Fault::new("slice index out of bounds"))?;
        cx.list(list.of, part.to_vec())
    }),
    function("chunk mustChunk", "ia", |cx, a| {
        let size = a[0].whole().try_into().ok().filter(|size| *size > 0);
        let chunks = items(&a[1])?.chunks(size.ok_or_else(|| Fault::new("the size must be positive"))?);
        let chunks = chunks.map(|chunk| list(cx, chunk.iter())).collect::<Result<_>>()?;
        cx.list(ListType::Lists, chunks)
    }),
];

fn items(value: &Value) -> Result<&[Value]> {
    match value {
        Value::List(list) => Ok(list),
        _ => Err(Fault::new(format!("expected a list; got {}", value.type_name()))),
    }
}

fn list<'v>(context: &mut Context, items: impl Iterator<Item = &'v Value>) -> Result<Value> {
    context.list(ListType::Any, items.map(Value::stored).collect())
}

fn list_or_nil(context: &mut Context, items: Option<&[Value]>) -> Result<Value> {
    context.list(if items.is_some() { ListType::Any } else { ListType::Nil }, items.unwrap_or_default().to_vec())
}

/// `is_kept` is also given the items that were kept so far.
fn select(
    context: &mut Context,
    list: &Value,
    is_kept: impl Fn(&mut Context, &[Value], &Value) -> Result<bool>,
) -> Result<Value> {
    let mut kept = Vec::new();
    for item in items(list)? {
        context.budget.work(1)?;
        if is_kept(context, &kept, item)? {
            kept.push(item.clone());
        }
    }
    context.list(ListType::Any, kept)
}

fn holds(context: &mut Context, items: &[Value], wanted: &Value) -> Result<bool> {
    for item in items {
        if item.equals(wanted, &mut context.budget, 0)? {
            return Ok(true);
        }
    }
    Ok(false)
}
