//! The constants in an expression that the server checks when it compiles it.

use super::checker::Typed;
use super::mistake::Mistake;
use super::syntax::{Call, Expr, Item, Kind, descend};
use super::types::Type;
use crate::rule::crd::formats;
use crate::template::Pattern;

pub(super) fn check(expr: &Expr, typed: &Typed) -> Result<(), Mistake> {
    walk(expr, typed, Mixing::Refused)
}

/// Whether the items of a literal may be of several types.
#[derive(Clone, Copy, PartialEq)]
enum Mixing {
    Refused,
    Allowed,
}

fn walk(expr: &Expr, typed: &Typed, mut mixing: Mixing) -> Result<(), Mistake> {
    let type_of = |item: &Item| match typed.of(&item.value) {
        Type::Optional(inner) if item.is_optional => &**inner,
        plain => plain,
    };
    match &expr.kind {
        Kind::Call(call) if call.name == "format" => {
            mixing = Mixing::Allowed;
            format(call, typed)?;
        }
        Kind::Call(call) => arguments(call)?,
        Kind::List(items) if mixing == Mixing::Refused => alike(items.iter().map(type_of))?,
        Kind::Map(entries) if mixing == Mixing::Refused => {
            alike(entries.iter().map(|(key, _)| typed.of(key)))?;
            alike(entries.iter().map(|(_, item)| type_of(item)))?;
        }
        _ => {}
    }
    expr.kind.children().into_iter().try_for_each(|child| descend(|| walk(child, typed, mixing)))
}

fn alike<'t>(mut types: impl Iterator<Item = &'t Type<'t>>) -> Result<(), Mistake> {
    let Some(first) = types.next() else { return Ok(()) };
    types.find(|other| *other != first).map_or(Ok(()), |other| {
        let message = format!("has a list or map of both {first} and {other}");
        Err(Mistake::new(message, "give all its items one type, or wrap each in `dyn(...)`"))
    })
}

fn arguments(call: &Call) -> Result<(), Mistake> {
    let (name, text) = (call.name.as_str(), |index: usize| call.args.get(index).and_then(Expr::text));
    if let ("matches" | "find" | "findAll", Some(pattern)) = (name, text(1)) {
        let invalid = |fault| Mistake::new("has a regular expression that Go refuses", fault).at(name);
        return Pattern::check(pattern).map_err(invalid);
    }
    let Some(text) = text(0) else { return Ok(()) };
    let help = match name {
        "duration" if !formats::matches(formats::GO_DURATION, text) => "write it like `1h30m`; the largest unit is `h`",
        "timestamp" if !formats::is_valid("date-time", text) => "write it like `2030-01-31T00:00:00Z`",
        "int" if text.parse::<i64>().is_err() => "write a whole number",
        "uint" if text.parse::<u64>().is_err() => "write a whole number",
        "double" if text.parse::<f64>().is_err() && !text.contains(['x', 'X']) => "write a number",
        "bool" if !formats::matches("^([01tTfF]|[tT]rue|TRUE|[fF]alse|FALSE)$", text) => "write true or false",
        _ => return Ok(()),
    };
    Err(Mistake::new(format!("takes `{text}` for a {name}"), help).at(text))
}

/// The clauses of `'%d'.format([...])` against the arguments, where both are written out.
fn format(call: &Call, typed: &Typed) -> Result<(), Mistake> {
    let [template, Expr { kind: Kind::List(items), .. }] = &call.args[..] else { return Ok(()) };
    let Some(mut rest) = template.text() else { return Ok(()) };
    let refuse = |help: String| Err(Mistake::new("has a `format` that does not fit its arguments", help).at("format"));
    let mut given = items.iter().map(|item| typed.of(&item.value));
    while let Some((_, clause)) = rest.split_once('%') {
        if let Some(after) = clause.strip_prefix('%') {
            rest = after;
            continue;
        }
        let precise = clause.strip_prefix('.').filter(|digits| digits.starts_with(|c: char| c.is_ascii_digit()));
        let mut letters = precise.map_or(clause, |it| it.trim_start_matches(|c: char| c.is_ascii_digit())).chars();
        let Some(verb) = letters.next().filter(|verb| "sdfebxXo".contains(*verb)) else {
            return refuse("its clauses are %s, %d, %f, %e, %b, %x, %X and %o, and %% for a percent sign".into());
        };
        let Some(of) = given.next() else { return refuse("it has more clauses than arguments".into()) };
        let fits = match (verb, of) {
            (_, Type::Dyn) => true,
            ('s', _) => !matches!(of, Type::Object(_) | Type::Named(_) | Type::Optional(_)),
            ('f' | 'e', _) => matches!(of, Type::Double | Type::String),
            ('b', Type::Bool) | ('x' | 'X', Type::String | Type::Bytes) => true,
            _ => matches!(of, Type::Int | Type::Uint),
        };
        if !fits {
            return refuse(format!("`%{verb}` cannot show {of}"));
        }
        rest = letters.as_str();
    }
    if given.next().is_some() { refuse("it has more arguments than clauses".into()) } else { Ok(()) }
}
