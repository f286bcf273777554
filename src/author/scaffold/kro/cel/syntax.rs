//! Finding the `${...}` in a string, and parsing what is inside.

use std::sync::LazyLock;

use kube_cel::cel::IdedExpr;
use kube_cel::cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue};
use kube_cel::cel::parser::Parser;
use regex::{Captures, Regex};

use super::term::{Result, refuse};
use crate::rule::crd::cel::{is_within_limits, on_large_stack};

pub enum Piece<'a> {
    Text(&'a str),
    Expression(&'a str),
}

/// As for kro, a `${` that is never closed is text.
pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut done) = (Vec::new(), 0);
    for (start, _) in text.match_indices("${") {
        let inside = start + 2;
        let Some(length) = (start >= done).then(|| expression_length(&text[inside..])).flatten() else { continue };
        pieces.extend((start > done).then(|| Piece::Text(&text[done..start])));
        pieces.push(Piece::Expression(&text[inside..inside + length]));
        done = inside + length + 1;
    }
    pieces.extend((done < text.len()).then(|| Piece::Text(&text[done..])));
    pieces
}

/// Up to the closing brace. Only double quotes hide a brace from kro.
fn expression_length(text: &str) -> Option<usize> {
    let (mut depth, mut is_quoted, mut bytes) = (0usize, false, text.bytes().enumerate());
    while let Some((at, byte)) = bytes.next() {
        match (byte, is_quoted) {
            (b'\\', true) => drop(bytes.next()),
            (b'"', _) => is_quoted = !is_quoted,
            (b'{', false) => depth += 1,
            (b'}', false) if depth == 0 => return Some(at),
            (b'}', false) => depth -= 1,
            _ => {}
        }
    }
    None
}

pub fn parse(source: &str) -> Result<IdedExpr> {
    if !is_within_limits(source) {
        return refuse("it is too long or too deeply nested");
    }
    let source = respelt(source)?;
    match on_large_stack(|| Parser::new().enable_optional_syntax(true).parse(&source).ok()).flatten() {
        Some(expression) => Ok(expression),
        None => refuse("it is not CEL"),
    }
}

/// The parser misreads escaped quotes, raw and triple-quoted strings, and doubled signs.
fn respelt(source: &str) -> Result<String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?s)(?<odd>[rR]?(?:"""|''')|!\s*!|--)|//[^\n]*|[rR](?<raw>"[^"]*"|'[^']*')|(?<quoted>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    if let Some(odd) = TOKEN.captures_iter(source).find_map(|token| token.name("odd")) {
        return refuse(format!("`{}` cannot be read here", odd.as_str()));
    }
    let respell = |token: &Captures| match (token.name("raw"), token.name("quoted")) {
        (Some(raw), _) => raw.as_str().replace('\\', r"\x5c"),
        (_, Some(text)) => text.as_str().replace(r"\\", r"\x5c").replace(r"\'", r"\x27").replace("\\\"", r"\x22"),
        _ => String::new(),
    };
    Ok(TOKEN.replace_all(source, respell).into_owned())
}

pub fn as_text(expression: &IdedExpr) -> Option<&str> {
    match &expression.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}

pub fn as_name(expression: &IdedExpr) -> Option<&str> {
    match &expression.expr {
        Expr::Ident(name) => Some(name),
        _ => None,
    }
}

/// The name of a call, as in `size` or `json.marshal`, and its operands, a method's receiver first.
pub fn signature(call: &CallExpr) -> (String, Vec<&IdedExpr>) {
    const LIBRARIES: [&str; 9] = ["base64", "cel", "hash", "json", "lists", "optional", "random", "runtime", "strings"];
    /// A variable or a resource may have a library's name.
    const METHODS: [&str; 6] = ["size", "contains", "startsWith", "endsWith", "split", "join"];
    let target = call.target.as_deref();
    match target.and_then(as_name).filter(|name| LIBRARIES.contains(name) && !METHODS.contains(&&*call.func_name)) {
        Some(library) => (format!("{library}.{}", call.func_name), call.args.iter().collect()),
        None => (call.func_name.clone(), target.into_iter().chain(&call.args).collect()),
    }
}

/// The operands, if it is a call of this name with this many.
pub fn as_call<'e, const N: usize>(expression: &'e IdedExpr, name: &str) -> Option<[&'e IdedExpr; N]> {
    let Expr::Call(call) = &expression.expr else { return None };
    let (found, operands) = signature(call);
    operands.try_into().ok().filter(|_| found == name)
}

/// The value and the Jinja test for the two sides of `type(value) == string`.
pub fn as_type_test<'e>(a: &'e IdedExpr, b: &IdedExpr) -> Option<(&'e IdedExpr, &'static str)> {
    const TESTS: [(&str, &str); 5] =
        [("string", "string"), ("int", "integer"), ("bool", "boolean"), ("map", "mapping"), ("list", "sequence")];
    let [value] = as_call(a, "type")?;
    Some((value, TESTS.iter().find(|(name, _)| as_name(b) == Some(name))?.1))
}

/// The entries of a map that is written out, with text or bare names for keys.
fn entries<'e>(
    expression: &'e IdedExpr,
    key: fn(&'e IdedExpr) -> Option<&'e str>,
) -> Option<Vec<(&'e str, &'e IdedExpr)>> {
    let Expr::Map(map) = &expression.expr else { return None };
    let entries = map.entries.iter().map(|entry| match &entry.expr {
        EntryExpr::MapEntry(entry) => Some((key(&entry.key)?, &entry.value)),
        EntryExpr::StructField(_) => None,
    });
    entries.collect()
}

pub fn as_fields(expression: &IdedExpr) -> Option<Vec<(&str, &IdedExpr)>> {
    entries(expression, as_text).filter(|fields| !fields.is_empty())
}

/// The type and the other fields of a `runtime.newCondition({...})`.
pub fn condition_fields(expression: &IdedExpr) -> Option<(&str, Vec<(&str, &IdedExpr)>)> {
    let [fields] = as_call(expression, "runtime.newCondition")?;
    let mut fields = entries(fields, |key| as_name(key).or_else(|| as_text(key)))?;
    let (_, name) = fields.remove(fields.iter().position(|(key, _)| *key == "type")?);
    Some((as_text(name)?, fields))
}
