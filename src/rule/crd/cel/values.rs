//! CEL's values, and the functions over them. Those of the libraries are `kube_cel`'s.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use kube_cel::KubeCelExt;
use kube_cel::cel::common::ast::{CallExpr, Expr};
use kube_cel::cel::objects::{Key, Opaque, OptionalValue};
use kube_cel::cel::{Context, ExecutionError, IdedExpr, Value};

use super::library;
use super::syntax::Call;
use super::types::Type;
use crate::rule::crd::formats;
use crate::template::Pattern;

/// Why an expression has no value.
#[derive(Debug, Clone)]
pub(super) enum Stop {
    /// The server would fail too.
    Failed(String),
    /// Only the server can tell.
    Unsure,
}

pub(super) type Evaluated = Result<Value, Stop>;

pub(super) fn no_overload() -> Stop {
    Stop::Failed("No such overload".into())
}

#[derive(Debug, PartialEq, Eq)]
struct TypeValue(String);

impl Opaque for TypeValue {
    fn runtime_type_name(&self) -> &str {
        "type"
    }
}

/// The value that stands for a type, without its parameters.
pub(super) fn of_type(of: &Type) -> Value {
    Value::Opaque(Arc::new(TypeValue(of.replacing(&|_| Type::Dyn).to_string().split('(').take(1).collect())))
}

fn type_of(value: &Value) -> Type<'static> {
    match value {
        Value::List(_) => Type::Dyn.list(),
        Value::Map(_) => Type::Dyn.map_to(Type::Dyn),
        Value::Int(_) => Type::Int,
        Value::UInt(_) => Type::Uint,
        Value::Float(_) => Type::Double,
        Value::String(_) => Type::String,
        Value::Bytes(_) => Type::Bytes,
        Value::Bool(_) => Type::Bool,
        Value::Duration(_) => Type::Duration,
        Value::Timestamp(_) => Type::Timestamp,
        Value::Null => Type::Null,
        Value::Opaque(opaque) => match opaque.runtime_type_name() {
            "optional_type" => Type::Dyn.optional(),
            "type" => Type::Of(Box::new(Type::Dyn)),
            "net.IP" => Type::Named("ip"),
            "net.CIDR" => Type::Named("cidr"),
            _ => Type::Dyn,
        },
        Value::Function(..) => Type::Dyn,
    }
}

pub(super) fn optional(value: Option<Value>) -> Value {
    Value::Opaque(Arc::new(value.map_or_else(OptionalValue::none, OptionalValue::of)))
}

/// What an optional holds. None for any other value.
pub(super) fn held(value: &Value) -> Option<Option<&Value>> {
    <&OptionalValue>::try_from(value).ok().map(OptionalValue::value)
}

pub(super) fn key(value: Value) -> Result<Key, Stop> {
    value.try_into().map_err(|_| Stop::Unsure)
}

/// How many items, entries or bytes it has.
pub(super) fn length(value: &Value) -> Option<usize> {
    match value {
        Value::List(items) => Some(items.len()),
        Value::Map(map) => Some(map.map.len()),
        Value::String(text) => Some(text.len()),
        Value::Bytes(bytes) => Some(bytes.len()),
        _ => None,
    }
}

fn element(holder: &Value, index: &Value) -> Result<Option<Value>, Stop> {
    match (holder, index) {
        (Value::List(items), Value::Int(at)) => Ok(usize::try_from(*at).ok().and_then(|at| items.get(at)).cloned()),
        (Value::Map(map), _) => Ok(map.map.get(&key(index.clone())?).cloned()),
        _ => Err(Stop::Unsure),
    }
}

pub(super) fn call(call: &Call, mut args: Vec<Value>) -> Evaluated {
    Ok(match (call.name.as_str(), &mut args[..]) {
        ("!_", [Value::Bool(flag)]) => Value::Bool(!*flag),
        ("dyn", [value]) => value.clone(),
        ("type", [value]) => of_type(&type_of(value)),
        ("size", [Value::String(text)]) => Value::Int(text.chars().count() as i64),
        ("size", [value]) => Value::Int(length(value).ok_or_else(no_overload)? as i64),
        ("matches", [Value::String(text), Value::String(pattern)]) => {
            Value::Bool(Pattern::new(pattern).map_err(|_| Stop::Unsure)?.is_match(text))
        }
        ("_in_", [item, Value::List(items)]) => Value::Bool(items.contains(item)),
        ("_in_", [key, map @ Value::Map(_)]) => Value::Bool(element(map, key)?.is_some()),
        ("_[_]" | "_[?_]", [holder, index]) => match held(holder) {
            Some(inner) => optional(inner.map(|inner| element(inner, index)).transpose()?.flatten()),
            None if call.name == "_[?_]" => optional(element(holder, index)?),
            None => element(holder, index)?.ok_or_else(|| match index {
                Value::String(key) => Stop::Failed(format!("No such key: {key}")),
                _ => Stop::Failed("Index out of bounds".into()),
            })?,
        },
        ("_+_", [Value::List(items), Value::List(more)]) => {
            Arc::make_mut(items).extend(more.iter().cloned());
            Value::List(items.clone())
        }
        ("@mapInsert", [Value::Map(map), rest @ ..]) => {
            let more = match rest {
                [name, value] => vec![(key(name.clone())?, value.clone())],
                [Value::Map(more)] => more.map.iter().map(|(key, value)| (key.clone(), value.clone())).collect(),
                _ => return Err(no_overload()),
            };
            if more.into_iter().any(|(key, value)| Arc::make_mut(&mut map.map).insert(key, value).is_some()) {
                return Err(Stop::Failed("a key is there twice".into()));
            }
            Value::Map(map.clone())
        }
        ("optional.of", [value]) => optional(Some(value.clone())),
        ("optional.none", []) => optional(None),
        ("first", [Value::List(items)]) => optional(items.first().cloned()),
        ("last", [Value::List(items)]) => optional(items.last().cloned()),
        ("string", [Value::Bool(flag)]) => flag.to_string().into(),
        ("int", [Value::Timestamp(moment)]) => Value::Int(moment.timestamp()),
        ("-_", [Value::Int(number)]) => Value::Int(number.checked_neg().ok_or(Stop::Failed("Overflow".into()))?),
        (name, args) if library_differs(name, args) => return Err(Stop::Unsure),
        (_, args) if is_misapplied(call, args) => return Err(no_overload()),
        _ => return from_library(&call.name, call.is_method, args),
    })
}

/// Whether `kube_cel` may answer otherwise than the server.
fn library_differs(name: &str, args: &[Value]) -> bool {
    match (name, args) {
        // Go prints these in ways of its own.
        ("string", [Value::Float(_) | Value::Duration(_) | Value::Timestamp(_)]) => true,
        ("format", [_, Value::List(items)]) => {
            !items.iter().all(|item| matches!(item, Value::String(_) | Value::Int(_) | Value::Bool(_)))
        }
        // It ignores a time zone.
        (_, [Value::Timestamp(_), Value::String(_)]) => true,
        // It normalises a URL, which Go leaves as it is.
        ("url" | "isURL", [Value::String(text)]) => {
            let is_plain = formats::matches(r"^[a-z]+://[a-z][-.a-z0-9]*(:\d{4,5})?([/?]|$)", text);
            !is_plain && formats::is_valid("uri", text)
        }
        ("getEscapedPath" | "isInteger" | "format.named", _) | ("optional.ofNonZeroValue", [Value::Timestamp(_)]) => {
            true
        }
        _ => false,
    }
}

/// Whether the function exists, but not for these values. Only a `dyn` gets so far on the server.
fn is_misapplied(call: &Call, args: &[Value]) -> bool {
    let fits = |(value, wanted): (&Value, &Type)| match (type_of(value), wanted) {
        (Type::Dyn, _) | (_, Type::Dyn | Type::Variable(_)) => true,
        (given, _) => std::mem::discriminant(&given) == std::mem::discriminant(wanted),
    };
    let mut candidates =
        library::overloads(&call.name).iter().filter(|it| it.parameters.len() == args.len()).peekable();
    candidates.peek().is_some() && !candidates.any(|overload| args.iter().zip(&overload.parameters).all(fits))
}

pub(super) fn from_library(name: &str, is_method: bool, args: Vec<Value>) -> Evaluated {
    thread_local! {
        static FUNCTIONS: Context<'static> = Context::default().with_all();
    }
    let node = |expr| IdedExpr { id: 0, expr };
    let mut names: Vec<_> = (0..args.len()).map(|index| node(Expr::Ident(format!("arg{index}")))).collect();
    let target = (is_method && !names.is_empty()).then(|| Box::new(names.remove(0)));
    let call = node(Expr::Call(CallExpr { func_name: name.into(), target, args: names }));
    let evaluate = |functions: &Context| {
        let mut scope = functions.new_inner_scope();
        for (index, value) in args.into_iter().enumerate() {
            scope.add_variable_from_value(format!("arg{index}"), value);
        }
        scope.resolve(&call)
    };
    match catch_unwind(AssertUnwindSafe(|| FUNCTIONS.with(evaluate))) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(
            error @ (ExecutionError::FunctionError { .. }
            | ExecutionError::DivisionByZero(_)
            | ExecutionError::RemainderByZero(_)
            | ExecutionError::Overflow(..)),
        )) => Err(Stop::Failed(error.to_string())),
        _ => Err(Stop::Unsure),
    }
}
