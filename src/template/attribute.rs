//! The filters that follow an `attribute` path, where minijinja's own fail below something absent.
//!
//! Its `groupby`, `max`, `min`, `sum` and `unique` take such a path for none already.

use std::borrow::Cow;

use minijinja::value::{Kwargs, Rest, ValueOrKwargs};
use minijinja::{Error, State, Value, filters};

type Arguments = Rest<ValueOrKwargs>;

/// The path of the value in each of [`keyed`]'s pairs.
const KEY: &str = "0";

/// What a dotted path leads to, as it would in an expression.
fn follow(item: &Value, path: &str) -> Result<Value, Error> {
    let mut steps = path.split('.');
    steps.try_fold(item.clone(), |value, step| attr(&value, &step.parse::<usize>().map_or(step.into(), Value::from)))
}

pub(super) fn attr(value: &Value, key: &Value) -> Result<Value, Error> {
    if value.is_undefined() { Ok(Value::UNDEFINED) } else { value.get_item(key) }
}

/// Each item after what `find` makes of it, so that minijinja's filter has a path that is always there.
fn keyed(items: &Value, find: impl Fn(&Value) -> Result<Value, Error>) -> Result<Value, Error> {
    let pairs = items.try_iter()?.checked().map(|item| item.and_then(|item| Ok(vec![find(&item)?, item].into())));
    pairs.collect::<Result<Vec<Value>, _>>().map(Value::from)
}

fn with_attribute(kwargs: &Kwargs, attribute: &str) -> Result<Kwargs, Error> {
    let others = kwargs.args().filter(|name| *name != "attribute").map(|name| Ok((name, kwargs.peek::<Value>(name)?)));
    others.chain([Ok(("attribute", attribute.into()))]).collect()
}

pub(super) fn map(state: &mut State, items: Value, args: Arguments) -> Result<Vec<Value>, Error> {
    let kwargs = args.first().and_then(|first| Kwargs::try_from(Value::clone(first)).ok());
    let path = kwargs.as_ref().and_then(|kwargs| kwargs.peek::<Option<Value>>("attribute").ok()?);
    let Some((kwargs, path)) = kwargs.zip(path) else { return filters::map(state, items, args) };
    let pairs = keyed(&items, |item| path.as_str().map_or_else(|| attr(item, &path), |path| follow(item, path)))?;
    filters::map(state, pairs, Rest(vec![Value::from(with_attribute(&kwargs, KEY)?).into()]))
}

/// minijinja's `selectattr` or `rejectattr`.
type Choose = fn(&mut State, Value, Cow<str>, Option<Cow<str>>, Arguments) -> Result<Vec<Value>, Error>;

pub(super) fn choosing(
    choose: Choose,
) -> impl Fn(&mut State, Value, String, Option<String>, Arguments) -> Result<Vec<Value>, Error> {
    move |state, items, path, test, args| {
        let pairs = keyed(&items, |item| follow(item, &path))?;
        let chosen = choose(state, pairs, KEY.into(), test.map(Cow::from), args)?;
        chosen.iter().map(|pair| pair.get_item_by_index(1)).collect()
    }
}

/// With one attribute, minijinja takes an item whose path breaks off for equal to every other, which is no order.
pub(super) fn sort(state: &State, items: Value, kwargs: Kwargs) -> Result<Value, Error> {
    let written = kwargs.peek::<Option<Value>>("attribute")?;
    let Some(path) = written.as_ref().and_then(Value::as_str).filter(|path| path.contains('.') && !path.contains(','))
    else {
        return filters::sort(state, items, kwargs);
    };
    let pairs = keyed(&items, |item| follow(item, path.trim()))?;
    let sorted = filters::sort(state, pairs, with_attribute(&kwargs, KEY)?)?;
    sorted.try_iter()?.map(|pair| pair.get_item_by_index(1)).collect::<Result<Vec<_>, _>>().map(Value::from)
}
