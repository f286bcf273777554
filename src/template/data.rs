//! The values that templates see, and their way back to JSON.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use minijinja::value::{Enumerator, Object as JinjaObject, ObjectExt, ValueKind};
use minijinja::{Error, ErrorKind, State, Value};
use serde_json::Value as Json;

use super::gap::{Fault, Gap};
use super::path::CLOCK;
use crate::kinds::Shape;
use crate::object::Object;
use crate::yaml::{Place, suggest};

/// The work that one parent may cost, in minijinja's fuel: an instruction, or 64 bytes handled.
const MAX_WORK: u64 = 2_000_000;
/// The JSON that one parent may render.
const MAX_OUTPUT: usize = 16 << 20;
const MAX_DEPTH: usize = 100;
/// What any value counts as, beyond its text.
const VALUE_BYTES: usize = 32;

/// A value in a template's context. The default is `none`.
#[derive(Debug, Clone, Default)]
pub struct Data(pub(super) Value);

impl Data {
    pub fn json(value: &Json) -> Data {
        Data(from_json(value, &Shape::Any))
    }

    /// Like [`Data::json`], but reading a field that `shape` lacks is an error.
    pub fn shaped(value: &Json, shape: &Arc<Shape>) -> Data {
        Data(from_shaped(value, shape))
    }

    /// A live object. It is parsed only if a template looks inside.
    pub fn live(object: Arc<Object>, ready: bool) -> Data {
        Data::judged(object, Some(ready))
    }

    /// The same. Without a verdict, the context's [`Judge`] is asked if a template wants one.
    pub(crate) fn judged(object: Arc<Object>, ready: Option<bool>) -> Data {
        Data(Value::from_object(Live { object, ready, parsed: OnceLock::new() }))
    }

    /// A live object, or a list of them, with each one's JSON changed.
    pub fn edit_live(&self, edit: &impl Fn(&mut Json)) -> Data {
        if let Some(live) = self.0.downcast_object_ref::<Live>() {
            let mut json = live.object.to_json();
            edit(&mut json);
            return Data::judged(Object::new(json), live.ready);
        }
        let items = self.0.try_iter().ok().filter(|_| self.0.kind() == ValueKind::Seq);
        items.map_or_else(Data::default, |items| Data::list(items.map(|item| Data(item).edit_live(edit))))
    }

    /// Reading it fails with this message.
    pub fn failure(message: String) -> Data {
        Data(invalid(message).into())
    }

    pub fn list(items: impl IntoIterator<Item = Data>) -> Data {
        Data(items.into_iter().map(|item| item.0).collect::<Vec<_>>().into())
    }

    pub fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Data)>) -> Data {
        Data(Value::from_pairs(entries.into_iter().map(|(key, value)| (key, value.0))))
    }
}

/// The names that an expression can read. Adding one makes a new context and leaves this one as it is.
#[derive(Debug, Clone, Default)]
pub struct Context(Option<Arc<Binding>>);

#[derive(Debug)]
struct Binding {
    name: Box<str>,
    value: Value,
    outer: Context,
}

impl Context {
    pub fn with(&self, name: &str, value: Data) -> Context {
        Context(Some(Arc::new(Binding { name: name.into(), value: value.0, outer: self.clone() })))
    }

    pub(crate) fn with_judge(&self, judge: Judge) -> Context {
        self.with(JUDGE, Data(Value::from_object(judge)))
    }

    pub(super) fn root(&self) -> Value {
        self.0.clone().map_or(Value::UNDEFINED, Value::from_dyn_object)
    }
}

impl JinjaObject for Binding {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Value> {
        let mut bindings = std::iter::successors(Some(self), |binding| binding.outer.0.as_ref());
        bindings.find(|binding| &*binding.name == key).map(|binding| binding.value.clone())
    }
}

/// What is left of the work and output allowed to one parent.
#[derive(Debug)]
pub struct Budget {
    work: u64,
    output: usize,
    /// Of the last program that failed, with its place.
    fault: Option<Box<(Place, Fault)>>,
}

impl Default for Budget {
    fn default() -> Budget {
        Budget { work: MAX_WORK, output: MAX_OUTPUT, fault: None }
    }
}

impl Budget {
    pub(super) fn work(&mut self, fuel: u64) -> Result<(), Error> {
        self.work = self.work.saturating_sub(fuel);
        if self.work == 0 { Err(ErrorKind::OutOfFuel.into()) } else { Ok(()) }
    }

    pub(super) fn output(&mut self, bytes: usize) -> Result<(), Error> {
        self.output = self.output.saturating_sub(bytes + VALUE_BYTES);
        if self.output == 0 {
            return Err(invalid(format!("the output is past the limit of {} MiB", MAX_OUTPUT >> 20)));
        }
        Ok(())
    }

    pub(super) fn note_fault(&mut self, place: &Place, fault: Fault) {
        self.fault = Some(Box::new((place.clone(), fault)));
    }

    /// What else is known of the error that was just met at this place.
    pub(crate) fn take_fault(&mut self, at: &Place) -> Option<Fault> {
        let (place, fault) = *self.fault.take()?;
        (place.range() == at.range() && place.source.path == at.source.path).then_some(fault)
    }

    pub(super) fn output_used(&self) -> usize {
        MAX_OUTPUT - self.output
    }
}

pub(super) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

/// minijinja tells undefined from none; rules do not.
pub(super) fn is_none(value: &Value) -> bool {
    value.is_undefined() || value.is_none()
}

fn from_shaped(value: &Json, shape: &Arc<Shape>) -> Value {
    match (value, &**shape) {
        (Json::Object(entries), Shape::Object(declared)) => {
            let fields = entries.iter().map(|(key, value)| {
                let value = declared
                    .get(key.as_str())
                    .map_or_else(|| from_json(value, &Shape::Any), |it| from_shaped(value, it));
                (key.as_str().into(), value)
            });
            Value::from_object(Declared { fields: fields.collect(), shape: shape.clone() })
        }
        _ => from_json(value, shape),
    }
}

pub(super) fn from_json(value: &Json, shape: &Shape) -> Value {
    let inner = |value| match shape {
        Shape::List(inner) | Shape::Map(inner) => from_shaped(value, inner),
        _ => from_json(value, &Shape::Any),
    };
    match value {
        Json::Null => ().into(),
        Json::Bool(value) => (*value).into(),
        Json::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(signed), _) => signed.into(),
            (_, Some(unsigned)) => unsigned.into(),
            _ => number.as_f64().into(),
        },
        Json::String(text) => text.into(),
        Json::Array(items) => items.iter().map(inner).collect::<Vec<_>>().into(),
        Json::Object(entries) => Value::from_pairs(entries.iter().map(|(key, value)| (key, inner(value)))),
    }
}

/// What is absent inside a list or map is left out; a null that came as data stays.
pub(super) fn to_json(value: &Value, budget: &mut Budget) -> Result<Json, Error> {
    to_json_at(value, budget, 0)
}

pub(super) fn check_depth(depth: usize) -> Result<(), Error> {
    if depth > MAX_DEPTH {
        return Err(invalid(format!("the value is nested past the limit of {MAX_DEPTH} levels")));
    }
    Ok(())
}

/// The JSON of a live object, which tells its size without parsing it.
pub(super) fn live_text(value: &Value) -> Option<&str> {
    value.downcast_object_ref::<Live>().map(|live| live.object.text())
}

fn to_json_at(value: &Value, budget: &mut Budget, depth: usize) -> Result<Json, Error> {
    check_depth(depth)?;
    if let Some(live) = value.downcast_object_ref::<Live>() {
        budget.output(live.object.text().len())?;
        return Ok(live.object.to_json());
    }
    budget.output(value.as_str().map_or(0, str::len))?;
    Ok(match value.kind() {
        ValueKind::Undefined | ValueKind::None => Json::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::String => value.as_str().into(),
        ValueKind::Number => match serde_json::to_value(value) {
            Ok(Json::Number(number)) => match number.as_f64() {
                // `6 / 2` gives 3.0, which a field for integers must take as 3.
                Some(float) if float.fract() == 0.0 && float.abs() < 2f64.powi(53) => (float as i64).into(),
                _ => number.into(),
            },
            _ => return Err(invalid("the number is too large for JSON, or is not a number")),
        },
        ValueKind::Seq | ValueKind::Iterable => {
            let mut items = Vec::new();
            for item in value.try_iter()?.checked() {
                let item = item?;
                let converted = to_json_at(&item, budget, depth + 1)?;
                items.extend((!item.is_undefined()).then_some(converted));
            }
            items.into()
        }
        ValueKind::Map => {
            let mut entries = serde_json::Map::new();
            for (key, item) in value.as_object().and_then(|map| map.try_iter_pairs()).into_iter().flatten() {
                let key = to_text(&key)?;
                budget.output(key.len())?;
                if !item.is_undefined() {
                    entries.insert(key, to_json_at(&item, budget, depth + 1)?);
                }
            }
            entries.into()
        }
        other => return Err(invalid(format!("a value of type {other} cannot be rendered"))),
    })
}

/// How a value reads in text: booleans in lower case, lists and maps as JSON, and none not at all.
pub(super) fn to_text(value: &Value) -> Result<String, Error> {
    match value.kind() {
        ValueKind::Undefined | ValueKind::None => Err(invalid(
            "a value in this text is none; give it a `| default(...)`, or guard it with `$if` or `{% if %}`",
        )
        .with_source(Gap::InText)),
        ValueKind::Bool => Ok(value.is_true().to_string()),
        ValueKind::String | ValueKind::Number => Ok(value.to_string()),
        _ => Ok(to_json(value, &mut Budget::default())?.to_string()),
    }
}

/// Tells `is ready` whether an object is, by more than what is built in.
#[derive(Clone)]
pub(crate) struct Judge(pub Arc<IsReady>);

/// The context holds the clock.
type IsReady = dyn Fn(&Arc<Object>, &Context) -> bool + Send + Sync;

const JUDGE: &str = "__judge";

impl JinjaObject for Judge {}

impl std::fmt::Debug for Judge {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Judge")
    }
}

/// The test `is ready`. A list is ready when all its items are.
pub(super) fn is_ready(state: &State, value: &Value) -> Result<bool, Error> {
    let judge = |object: &Arc<Object>| match state.lookup(JUDGE).and_then(|it| it.downcast_object::<Judge>()) {
        Some(judge) => judge.0(object, &Context::default().with(CLOCK, Data(state.lookup(CLOCK).unwrap_or_default()))),
        None => object.health.is_ready(),
    };
    if let Some(live) = value.downcast_object_ref::<Live>() {
        return Ok(live.ready.unwrap_or_else(|| judge(&live.object)));
    }
    match value.kind() {
        ValueKind::Undefined | ValueKind::None => Ok(false),
        ValueKind::Map => Ok(judge(&Object::new(to_json(value, &mut Budget::default())?))),
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter()?.try_fold(true, |all, item| Ok(all && is_ready(state, &item)?))
        }
        other => Err(invalid(format!("only an object can be ready, not a {other}"))),
    }
}

/// A map whose fields a schema declares.
#[derive(Debug)]
struct Declared {
    fields: BTreeMap<Arc<str>, Value>,
    shape: Arc<Shape>,
}

impl JinjaObject for Declared {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Value> {
        match (self.fields.get(key), &*self.shape) {
            (None, Shape::Object(declared)) if !declared.contains_key(key) => {
                let help = suggest(key, declared.keys().map(|name| &**name));
                Some(invalid(format!("the schema declares no field `{key}`; {help}")).into())
            }
            (value, _) => value.cloned(),
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.mapped_enumerator(|this| Box::new(this.fields.keys().map(Value::from)))
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.fields.len())
    }
}

#[derive(Debug)]
struct Live {
    object: Arc<Object>,
    ready: Option<bool>,
    parsed: OnceLock<Value>,
}

impl Live {
    fn parsed(&self) -> &Value {
        self.parsed.get_or_init(|| serde_json::from_str(self.object.text()).unwrap_or_default())
    }
}

impl JinjaObject for Live {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.parsed().as_object()?.get_value(key)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.parsed().as_object().map_or(Enumerator::Empty, |map| map.enumerate())
    }

    fn is_true(self: &Arc<Self>) -> bool {
        true
    }
}
