//! Go's own functions, and those that choose between values, tell their types, or end the render.

use std::cmp::Ordering;
use std::io::Write as _;

use super::function::{Argument, Function, function};
use crate::gotemplate::context::Context;
use crate::gotemplate::fault::{Cause, Fault, Result};
use crate::gotemplate::format::{display, sprint, sprintf};
use crate::gotemplate::quote::is_printable;
use crate::gotemplate::semver::{self, Version};
use crate::gotemplate::text::runes;
use crate::gotemplate::value::{IntType, Value};

pub const FUNCTIONS: &[Function] = &[
    function("not empty", "a", |_, a| Ok(Value::Bool(!a[0].is_true()))),
    function("len", "a", |_, a| {
        let length = a[0].length().ok_or_else(|| Fault::new(format!("len of type {}", a[0].type_name())))?;
        Ok(Value::int(length as i64))
    }),
    function("index", "aa*", index),
    function("call", "aa*", |_, a| Err(Fault::new(format!("non-function of type {}", a[0].type_name())))),
    function("eq", "aaa*", |cx, a| {
        a[1..].iter().try_fold(false, |found, other| Ok(found || equal(cx, &a[0], other)?)).map(Value::Bool)
    }),
    function("ne", "aa", |cx, a| Ok(Value::Bool(!equal(cx, &a[0], &a[1])?))),
    function("lt", "aa", |cx, a| Ok(Value::Bool(order(cx, a)?.is_lt()))),
    function("le", "aa", |cx, a| Ok(Value::Bool(order(cx, a)?.is_le()))),
    function("gt", "aa", |cx, a| Ok(Value::Bool(order(cx, a)?.is_gt()))),
    function("ge", "aa", |cx, a| Ok(Value::Bool(order(cx, a)?.is_ge()))),
    function("print", "a*", |cx, a| sprint(a, &mut cx.budget).and_then(|text| cx.text(text))),
    function("printf", "sa*", |cx, a| sprintf(a[0].bytes(), &a[1..], &mut cx.budget).and_then(|text| cx.text(text))),
    function("println", "a*", |cx, a| {
        let mut out = Vec::new();
        for (index, value) in a.iter().enumerate() {
            out.extend((index > 0).then_some(b' '));
            display(&mut out, value, &mut cx.budget)?;
        }
        cx.text([&out[..], b"\n"].concat())
    }),
    function("html", "a*", |cx, a| escape(cx, a, html)),
    function("js", "a*", |cx, a| escape(cx, a, javascript)),
    function("urlquery", "a*", |cx, a| escape(cx, a, url_query)),
    function("hello", "", |_, _| Ok(Value::text("Hello!"))),
    function("default", "aa*", |_, a| Ok(a.get(1).filter(|given| given.is_true()).unwrap_or(&a[0]).clone())),
    function("coalesce", "a*", |_, a| Ok(a.iter().find(|value| value.is_true()).cloned().unwrap_or_default())),
    function("all", "a*", |_, a| Ok(Value::Bool(a.iter().all(Value::is_true)))),
    function("any", "a*", |_, a| Ok(Value::Bool(a.iter().any(Value::is_true)))),
    function("ternary", "aab", |_, a| Ok(a[usize::from(!a[2].is_true())].clone())),
    function("typeOf", "a", |_, a| Ok(Value::text(a[0].type_name()))),
    function("kindOf", "a", |_, a| Ok(Value::text(a[0].kind_name()))),
    function("typeIs", "sa", |_, a| Ok(Value::Bool(a[0].bytes() == a[1].type_name().as_bytes()))),
    function("typeIsLike", "sa", |_, a| {
        let name = a[1].type_name();
        Ok(Value::Bool([name, name.trim_start_matches('*')].contains(&&*a[0].lossy())))
    }),
    function("kindIs", "sa", |_, a| Ok(Value::Bool(a[0].bytes() == a[1].kind_name().as_bytes()))),
    function("deepEqual", "aa", |cx, a| a[0].equals(&a[1], &mut cx.budget, 0).map(Value::Bool)),
    function("fail", "s", |_, a| Err(Fault::caused(Cause::Refusal, a[0].lossy()))),
    function("required", "sa", |_, a| match &a[1] {
        Value::Str(text) if text.is_empty() => Err(Fault::caused(Cause::Refusal, a[0].lossy())),
        Value::Missing | Value::Nil => Err(Fault::caused(Cause::Refusal, a[0].lossy())),
        given => Ok(given.clone()),
    }),
    function("lookup", "ssss", |cx, a| cx.lookup([&a[0].lossy(), &a[1].lossy(), &a[2].lossy(), &a[3].lossy()])),
    function("getHostByName", "s", |_, _| Ok(Value::text(""))),
    function("semver", "s", |cx, a| Ok(Value::Version(version(cx, &a[0])?.into()))),
    function("semverCompare", "ss", |cx, a| {
        cx.budget.work(a[0].bytes().len() * (1 + a[1].bytes().len() / 64))?;
        let holds = semver::satisfies(&version(cx, &a[1])?, &a[0].lossy());
        holds.map(Value::Bool).ok_or_else(|| Fault::new("improper constraint"))
    }),
];

fn version(context: &mut Context, text: &Value) -> Result<Version> {
    context.budget.work(text.bytes().len() / 4)?;
    context.budget.allocate(size_of::<Version>() + 2 * text.bytes().len())?;
    Version::parse(&text.lossy()).ok_or_else(|| Fault::new("Invalid Semantic Version"))
}

fn index(context: &mut Context, arguments: &[Value]) -> Result<Value> {
    if arguments[0].is_nil() {
        return Err(Fault::new("index of untyped nil"));
    }
    arguments[1..].iter().try_fold(arguments[0].clone(), |whole, key| {
        let at = usize::try_from(key.whole()).unwrap_or(usize::MAX);
        let byte = |bytes: &[u8]| bytes.get(at).map(|byte| Value::Int((*byte).into(), IntType::Uint8));
        let found = match (&whole, key) {
            (Value::Map(map), Value::Str(key)) => {
                context.budget.scan(key.len()).map(|()| Some(map.get_or_zero(key)))?
            }
            (Value::List(list), Value::Int(..)) => list.get(at).cloned(),
            (Value::Str(text), Value::Int(..)) => byte(text),
            (Value::Bytes(bytes), Value::Int(..)) => byte(bytes),
            (Value::Nil, _) => return Err(Fault::new("index of nil pointer")),
            _ => return Err(Fault::new(format!("cannot index {} with {}", whole.type_name(), key.type_name()))),
        };
        found.ok_or_else(|| Fault::new("index out of range"))
    })
}

fn equal(context: &mut Context, a: &Value, b: &Value) -> Result<bool> {
    match (a, b) {
        _ if a.is_nil() || b.is_nil() => Ok(a.is_nil() && b.is_nil()),
        (Value::Int(a, _), Value::Int(b, _)) => Ok(a == b),
        _ if a.kind_name() != b.kind_name() => Err(incompatible(a, b)),
        _ if a.is_container() => Err(Fault::new(format!("non-comparable type {}", a.type_name()))),
        _ => a.equals(b, &mut context.budget, 0),
    }
}

fn order(context: &mut Context, both: &[Value]) -> Result<Ordering> {
    match (&both[0], &both[1]) {
        (Value::Int(a, _), Value::Int(b, _)) => Ok(a.cmp(b)),
        // Go takes `gt` for "not `le`", so NaN is greater than everything.
        (Value::Float(a), Value::Float(b)) => Ok(a.partial_cmp(b).unwrap_or(Ordering::Greater)),
        (Value::Str(a), Value::Str(b)) => context.budget.scan(a.len().min(b.len())).map(|()| a.cmp(b)),
        (a, b) => Err(incompatible(a, b)),
    }
}

fn incompatible(a: &Value, b: &Value) -> Fault {
    Fault::new(format!("incompatible types for comparison: {} and {}", a.type_name(), b.type_name()))
}

type Escaper = fn(&mut Vec<u8>, &[u8], Option<char>) -> std::io::Result<()>;

fn escape(context: &mut Context, values: &[Value], write: Escaper) -> Result<Value> {
    let shown = |value: &Value| if value.is_nil() { Value::text("<no value>") } else { value.clone() };
    let (text, mut out) = (sprint(&Vec::from_iter(values.iter().map(shown)), &mut context.budget)?, Vec::new());
    context.budget.work(text.len() / 2)?;
    for (bytes, rune) in runes(&text) {
        let _ = write(&mut out, bytes, rune);
        context.budget.allow_text(out.len())?;
    }
    context.text(out)
}

fn html(out: &mut Vec<u8>, bytes: &[u8], rune: Option<char>) -> std::io::Result<()> {
    out.write_all(match rune {
        Some('"') => b"&#34;",
        Some('\'') => b"&#39;",
        Some('&') => b"&amp;",
        Some('<') => b"&lt;",
        Some('>') => b"&gt;",
        Some('\0') => "\u{FFFD}".as_bytes(),
        _ => bytes,
    })
}

fn javascript(out: &mut Vec<u8>, bytes: &[u8], rune: Option<char>) -> std::io::Result<()> {
    match rune {
        Some('\\' | '\'' | '"') => out.write_all(&[b'\\', bytes[0]]),
        Some(rune) if "<>&=".contains(rune) || !(is_printable(rune) || rune == '\u{7F}') => {
            write!(out, "\\u{:04X}", u32::from(rune))
        }
        _ => out.write_all(bytes),
    }
}

fn url_query(out: &mut Vec<u8>, bytes: &[u8], rune: Option<char>) -> std::io::Result<()> {
    match rune {
        Some(' ') => out.write_all(b"+"),
        Some('a'..='z' | 'A'..='Z' | '0'..='9' | '-' | '_' | '.' | '~') => out.write_all(bytes),
        _ => bytes.iter().try_for_each(|byte| write!(out, "%{byte:02X}")),
    }
}
