//! The filters and tests of the template language. No error here repeats a value, which may be a secret.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use minijinja::value::{Kwargs, Rest, ValueKind, ValueOrKwargs};
use minijinja::{AutoEscape, Environment, Error, State, UndefinedBehavior, Value};
use serde_json::Value as Json;

use super::data::{self, Budget, from_json, invalid, is_none, to_text};
use super::{JsonPath, attribute, cidr, flatten, quantity, search, time, version, weigh};
use crate::kinds::Shape;
use crate::object::{self, digest, json};
use crate::yaml::{self, Source};

/// The work that one string may cost; it also bounds what the string can allocate, at 64 bytes a unit.
pub(super) const MAX_FUEL: u64 = 500_000;

pub(super) const CONCAT: &str = "bylaw:concat";
pub(super) const EQUAL: &str = "bylaw:equal";
pub(super) const UNEQUAL: &str = "bylaw:unequal";
pub(super) const BEFORE_SLICE: &str = "bylaw:before-slice";
pub(super) const AFTER_SLICE: &str = "bylaw:after-slice";
pub(super) const WEIGH_ONE: &str = "bylaw:weigh";
pub(super) const WEIGH_SEVERAL: &str = "bylaw:weigh-several";
pub(super) const WEIGH_SEARCHED: &str = "bylaw:weigh-searched";
/// A global that holds 1.
pub(super) const ONCE: &str = "__once";
/// A global that holds the empty string.
pub(super) const NOTHING: &str = "__nothing";

pub(super) const FILTERS: &[&str] = &[
    "abs",
    "attr",
    "b64decode",
    "b64encode",
    "batch",
    "bool",
    "capitalize",
    "chain",
    "cidr_subnet",
    "condition",
    "count",
    "d",
    "default",
    "dictsort",
    "dns_name",
    "e",
    "escape",
    "first",
    "flatten",
    "float",
    "format",
    "from_json",
    "from_yaml",
    "groupby",
    "indent",
    "int",
    "items",
    "join",
    "jsonpath",
    "last",
    "later",
    "length",
    "lines",
    "list",
    "lower",
    "map",
    "max",
    "merge",
    "min",
    "pprint",
    "quantity",
    "regex_findall",
    "regex_replace",
    "reject",
    "rejectattr",
    "replace",
    "required",
    "reverse",
    "round",
    "safe",
    "select",
    "selectattr",
    "sha256",
    "slice",
    "sort",
    "split",
    "string",
    "sum",
    "title",
    "to_json",
    "to_quantity",
    "to_yaml",
    "tojson",
    "trim",
    "unique",
    "upper",
    "urlencode",
    "wait",
    "zip",
];

pub(super) const TESTS: &[&str] = &[
    "boolean",
    "defined",
    "divisibleby",
    "endingwith",
    "eq",
    "equalto",
    "escaped",
    "even",
    "false",
    "filter",
    "float",
    "ge",
    "greaterthan",
    "gt",
    "in",
    "int",
    "integer",
    "iterable",
    "le",
    "lessthan",
    "lower",
    "lt",
    "mapping",
    "matching",
    "ne",
    "none",
    "number",
    "odd",
    "past",
    "ready",
    "safe",
    "sameas",
    "sequence",
    "startingwith",
    "string",
    "test",
    "true",
    "undefined",
    "upper",
    "version",
];

pub(super) const FUNCTIONS: &[&str] = &["between", "cron", "dict", "namespace", "range"];

/// How one of minijinja's filters is made to treat none and booleans as rules do.
#[derive(Clone, Copy, PartialEq)]
enum Adapt {
    /// None gives none, and booleans read as text.
    Text,
    /// None gives none.
    Pass,
    /// None is an empty map.
    Empty,
    /// It calls another filter by name, which must be the adapted one.
    Caller,
    /// Its indent is bounded, since no fuel is charged for it.
    Indent,
}

const MAX_INDENT: usize = 16;

/// minijinja's filters keep their names, since the adapters call them; programs are compiled to call the adapters.
const ADAPTED: &[(&str, Adapt)] = &[
    ("bylaw:capitalize", Adapt::Text),
    ("bylaw:e", Adapt::Text),
    ("bylaw:escape", Adapt::Text),
    ("bylaw:format", Adapt::Text),
    ("bylaw:indent", Adapt::Text),
    ("bylaw:lines", Adapt::Text),
    ("bylaw:lower", Adapt::Text),
    ("bylaw:replace", Adapt::Text),
    ("bylaw:safe", Adapt::Text),
    ("bylaw:split", Adapt::Text),
    ("bylaw:title", Adapt::Text),
    ("bylaw:trim", Adapt::Text),
    ("bylaw:upper", Adapt::Text),
    ("bylaw:urlencode", Adapt::Text),
    ("bylaw:abs", Adapt::Pass),
    ("bylaw:first", Adapt::Pass),
    ("bylaw:float", Adapt::Pass),
    ("bylaw:int", Adapt::Pass),
    ("bylaw:last", Adapt::Pass),
    ("bylaw:round", Adapt::Pass),
    ("bylaw:count", Adapt::Empty),
    ("bylaw:dictsort", Adapt::Empty),
    ("bylaw:items", Adapt::Empty),
    ("bylaw:length", Adapt::Empty),
    ("bylaw:map", Adapt::Caller),
    ("bylaw:tojson", Adapt::Indent),
];

fn unadapted(adapter: &str) -> &str {
    adapter.trim_start_matches("bylaw:")
}

pub(super) fn adapter(filter: &str) -> Option<&'static str> {
    ADAPTED.iter().map(|(adapter, _)| *adapter).find(|adapter| unadapted(adapter) == filter)
}

pub(super) static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut env = Environment::new();
    env.set_undefined_behavior(UndefinedBehavior::Chainable);
    env.set_auto_escape_callback(|_| AutoEscape::None);
    env.set_fuel(Some(MAX_FUEL));
    env.set_recursion_limit(100);
    env.set_formatter(|out, state, value| Ok(out.write_str(&to_text(&weigh::one(state, value)?)?)?));
    env.remove_global("debug");
    env.add_global(NOTHING, "");
    env.add_global(ONCE, 1);
    env.add_filter(WEIGH_ONE, weigh::one);
    env.add_filter(WEIGH_SEVERAL, weigh::several);
    env.add_filter(WEIGH_SEARCHED, weigh::searched);

    for &(adapter, how) in ADAPTED {
        env.add_filter(adapter, move |state: &mut State, args: Rest<ValueOrKwargs>| {
            adapt(state, unadapted(adapter), how, args.into_values())
        });
    }
    let equal = |a: &Value, b: &Value| a == b || (is_none(a) && is_none(b));
    env.add_filter(EQUAL, equal);
    env.add_filter(UNEQUAL, move |a: &Value, b: &Value| !equal(a, b));
    env.add_filter(CONCAT, |a: &Value, b: &Value| Ok::<_, Error>(to_text(a)? + &to_text(b)?));
    // Unpacked, this leaves a copy of the subject under the slice's operands.
    env.add_filter(BEFORE_SLICE, |operands: Rest<Value>| {
        operands.iter().rev().chain(operands.first()).cloned().collect::<Vec<_>>()
    });
    env.add_filter(
        AFTER_SLICE,
        |subject: &Value, slice: Value| if is_none(subject) { Value::UNDEFINED } else { slice },
    );
    env.add_filter("default", default);
    env.add_filter("d", default);
    env.add_filter("join", join);
    env.add_filter("required", required);
    env.add_filter("wait", super::waiting::wait);
    env.add_filter("condition", super::condition::condition);
    env.add_filter("merge", merge);
    env.add_filter("jsonpath", jsonpath);
    env.add_filter("dns_name", dns_name);
    env.add_filter("to_json", |state: &State, value: &Value| Ok::<_, Error>(to_json(state, value)?.to_string()));
    env.add_filter("to_yaml", |state: &State, value: &Value| {
        let text = yaml::write(&to_json(state, value)?).map_err(|_| invalid("to_yaml: the value cannot be written"))?;
        Ok::<_, Error>(text)
    });
    env.add_filter("attr", attribute::attr);
    env.add_filter("map", attribute::map);
    env.add_filter("selectattr", attribute::choosing(minijinja::filters::selectattr));
    env.add_filter("rejectattr", attribute::choosing(minijinja::filters::rejectattr));
    env.add_filter("sort", attribute::sort);
    env.add_filter("cidr_subnet", cidr::subnet);
    env.add_filter("flatten", flatten::flatten);
    env.add_filter("quantity", quantity::to_number);
    env.add_filter("to_quantity", quantity::to_text);
    env.add_filter("regex_findall", search::find_all);
    env.add_filter("regex_replace", search::replace);
    env.add_test("matching", search::is_matching);
    env.add_test("version", version::is_version);
    env.add_filter("later", time::later);
    env.add_test("past", time::is_past);
    env.add_function("cron", time::cron);
    env.add_function("between", time::between);
    add_text_filter(&mut env, "string", |text| Ok(text.into()));
    add_text_filter(&mut env, "sha256", |text| Ok(digest::sha256_hex(text.as_bytes()).into()));
    add_text_filter(&mut env, "b64encode", |text| Ok(BASE64_STANDARD.encode(text).into()));
    add_text_filter(&mut env, "b64decode", |text| {
        let bytes = BASE64_STANDARD.decode(text.replace(['\n', '\r'], "")).map_err(|_| "the text is not base64")?;
        Ok(String::from_utf8(bytes).map_err(|_| "the bytes are not UTF-8 text; copy them without decoding")?.into())
    });
    add_text_filter(&mut env, "from_json", |text| {
        Ok(from_json(&serde_json::from_str(text).map_err(|_| "the text is not JSON")?, &Shape::Any))
    });
    add_text_filter(&mut env, "from_yaml", |text| match yaml::read(&Source::new("", text)).as_deref() {
        Ok([]) => Ok(Value::UNDEFINED),
        Ok([document]) => Ok(from_json(&document.to_json(), &Shape::Any)),
        Ok(_) => Err("the text has several documents"),
        Err(_) => Err("the text is not YAML"),
    });

    env.add_test("none", is_none);
    env.add_test("undefined", is_none);
    env.add_test("defined", |value: &Value| !is_none(value));
    env.add_test("ready", data::is_ready);
    env
});

fn add_text_filter(
    env: &mut Environment<'static>,
    name: &'static str,
    filter: fn(&str) -> Result<Value, &'static str>,
) {
    env.add_filter(name, move |state: &State, value: &Value| {
        if is_none(value) {
            return Ok(Value::UNDEFINED);
        }
        let text = to_text(value)?;
        // Parsing costs far more for each byte than the copying that fuel is measured in.
        state.consume_fuel(text.len() as u64 / if name.starts_with("from_") { 4 } else { 64 })?;
        let result = filter(&text);
        if name == "from_yaml" && text.contains('*') {
            // Aliases make much of little text, even where it is refused in the end.
            let mut budget = Budget::default();
            let made = result.as_ref().ok().and_then(|value| data::to_json(value, &mut budget).ok());
            weigh::charge(state, made.map_or(MAX_FUEL / 2, |_| budget.output_used() as u64 / 8))?;
        }
        result.map_err(|cause| invalid(format!("{name}: {cause}")))
    });
}

fn adapt(state: &mut State, filter: &str, how: Adapt, mut args: Vec<Value>) -> Result<Value, Error> {
    let is_wide = |arg: &Value| {
        let indent = if arg.is_kwargs() { arg.get_attr("indent").unwrap_or_default() } else { arg.clone() };
        indent.as_usize() > Some(MAX_INDENT)
    };
    if how == Adapt::Indent && args.iter().skip(1).any(is_wide) {
        return Err(invalid(format!("{filter}: the indent is past the limit of {MAX_INDENT}")));
    }
    match args.first_mut() {
        Some(_) if how == Adapt::Indent => {}
        Some(_) if how == Adapt::Caller => {
            if let Some(adapter) = args.get(1).and_then(Value::as_str).and_then(adapter) {
                args[1] = adapter.into();
            }
        }
        Some(subject) if is_none(subject) && how == Adapt::Empty => *subject = super::Data::map([]).0,
        Some(subject) if is_none(subject) => return Ok(Value::UNDEFINED),
        _ => {}
    }
    if how == Adapt::Text {
        // Only these two put their arguments into the text.
        let printed = if matches!(filter, "format" | "replace") { args.len() } else { 1 };
        // These print a map's values one by one.
        let by_key = filter == "urlencode"
            || (filter == "format" && args.first().and_then(Value::as_str).is_some_and(|it| it.contains("%(")));
        for arg in args.iter_mut().take(printed).filter(|arg| !arg.is_kwargs()) {
            *arg = if by_key && arg.kind() == ValueKind::Map {
                let entries = arg.try_iter()?.map(|key| Ok((key.clone(), arg.get_item(&key)?)));
                let present = entries.collect::<Result<Vec<_>, Error>>()?.into_iter().filter(|(_, it)| !is_none(it));
                let printed = present.map(|(key, value)| Ok((key, printable(&value)?)));
                Value::from_pairs(printed.collect::<Result<Vec<_>, Error>>()?)
            } else {
                printable(arg)?
            };
        }
    }
    state.apply_filter(filter, &args)
}

/// A value that minijinja prints as rules do.
fn printable(value: &Value) -> Result<Value, Error> {
    Ok(if matches!(value.kind(), ValueKind::String | ValueKind::Number) {
        value.clone()
    } else {
        to_text(value)?.into()
    })
}

fn to_json(state: &State, value: &Value) -> Result<Json, Error> {
    let mut budget = Budget::default();
    let json = data::to_json(value, &mut budget)?;
    state.consume_fuel(budget.output_used() as u64 / 64)?;
    Ok(json)
}

fn default(value: &Value, fallback: Option<&Value>, when_falsy: Option<bool>, kwargs: Kwargs) -> Result<Value, Error> {
    let when_falsy = when_falsy.or(kwargs.get("boolean")?).unwrap_or(false);
    kwargs.assert_all_used()?;
    let replaced = is_none(value) || (when_falsy && !value.is_true());
    Ok(if replaced { fallback.cloned().unwrap_or_default() } else { value.clone() })
}

fn join(state: &State, items: &Value, separator: Option<&str>, kwargs: Kwargs) -> Result<String, Error> {
    let attribute: Option<&str> = kwargs.get("attribute")?;
    kwargs.assert_all_used()?;
    let mut text = String::new();
    for (index, item) in items.try_iter()?.checked().enumerate() {
        let mut keys = attribute.into_iter().flat_map(|path| path.split('.'));
        let item = keys.try_fold(item?, |item, key| attribute::attr(&item, &key.into()))?;
        let (separator, item) = (separator.filter(|_| index > 0).unwrap_or_default(), to_text(&item)?);
        state.consume_fuel(1 + (separator.len() + item.len()) as u64 / 64)?;
        text.extend([separator, &item]);
    }
    Ok(text)
}

fn required(value: &Value, message: Option<&str>) -> Result<Value, Error> {
    if is_none(value) { Err(invalid(message.unwrap_or("a required value is absent"))) } else { Ok(value.clone()) }
}

/// Deep-merges maps; later ones win.
fn merge(state: &State, maps: Rest<Value>) -> Result<Value, Error> {
    let mut merged = Json::Object(Default::default());
    for map in maps.iter().filter(|map| !is_none(map)) {
        if map.kind() != ValueKind::Map {
            return Err(invalid(format!("merge takes maps, not a {}", map.kind())));
        }
        json::merge(&mut merged, to_json(state, map)?);
    }
    Ok(from_json(&merged, &Shape::Any))
}

fn jsonpath(state: &State, value: &Value, path: &str) -> Result<Value, Error> {
    const CACHED: usize = 1024;
    static PARSED: LazyLock<Mutex<HashMap<String, Arc<JsonPath>>>> = LazyLock::new(Mutex::default);
    let parsed = || PARSED.lock().unwrap_or_else(PoisonError::into_inner);
    state.consume_fuel(path.len() as u64)?;
    let known = parsed().get(path).cloned();
    let query = match known {
        Some(query) => query,
        None => {
            let query = Arc::new(path.parse().map_err(|_| invalid("jsonpath: the path is not valid"))?);
            let mut parsed = parsed();
            if parsed.len() >= CACHED {
                parsed.clear();
            }
            parsed.entry(path.into()).or_insert(query).clone()
        }
    };
    if is_none(value) {
        return Ok(Vec::<Value>::new().into());
    }
    let subject = to_json(state, value)?;
    state.consume_fuel(query.cost(&subject))?;
    let found = query.find(&subject).map_err(invalid)?;
    let mut items = Vec::new();
    for item in found {
        state.consume_fuel(
            1 + match item {
                Json::Object(_) | Json::Array(_) => item.to_string().len() as u64 / 16,
                _ => item.as_str().map_or(0, str::len) as u64 / 64,
            },
        )?;
        items.push(from_json(item, &Shape::Any));
    }
    Ok(items.into())
}

fn dns_name(value: &Value, length: Option<usize>, kwargs: Kwargs) -> Result<Value, Error> {
    let length = length.or(kwargs.get("length")?).unwrap_or(63);
    kwargs.assert_all_used()?;
    if !(8..=253).contains(&length) {
        return Err(invalid("dns_name: the length must be from 8 to 253"));
    }
    Ok(if is_none(value) { Value::UNDEFINED } else { object::dns_name(&to_text(value)?, length).into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_filter_and_test_exists() {
        let holds =
            |expression: String| ENVIRONMENT.compile_expression(&expression).unwrap().eval(()).unwrap().is_true();
        FILTERS.iter().for_each(|name| assert!(holds(format!("'{name}' is filter")), "{name}"));
        TESTS.iter().for_each(|name| assert!(holds(format!("'{name}' is test")), "{name}"));
    }
}
