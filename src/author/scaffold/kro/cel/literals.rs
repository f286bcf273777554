//! CEL's constants, lists and maps in Jinja.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use kube_cel::cel::common::ast::LiteralValue;

use super::functions::overlay;
use super::term::{Form, Level, Presence, Term};
use crate::kinds::Shape;

pub fn constant(value: &LiteralValue) -> Term {
    let number = |code: String, shape: Shape| {
        let level = if code.starts_with('-') { Level::Sum } else { Level::Atom };
        Term::new(code, level, shape, &[])
    };
    match value {
        LiteralValue::Null => Term::none(),
        LiteralValue::Boolean(value) => Term::atom(value.inner().to_string(), Shape::Boolean),
        LiteralValue::String(text) => Term::text(text.inner()),
        LiteralValue::Int(value) => number(value.inner().to_string(), Shape::Integer),
        LiteralValue::UInt(value) => number(value.inner().to_string(), Shape::Integer),
        LiteralValue::Double(value) => number(format!("{:?}", value.inner()), Shape::Number),
        LiteralValue::Bytes(bytes) => Term::text(&BASE64_STANDARD.encode(bytes.inner())).formed(Form::Bytes),
    }
}

/// An item that is an empty optional is left out.
pub fn list(items: &[Term]) -> Term {
    let term = Term::list(&Vec::from_iter(items));
    if items.iter().all(|it| it.presence != Presence::Optional) {
        return term;
    }
    term.filter("reject('none') | list", &[], term.shape.clone()).formed(term.form)
}

/// An entry that is an empty optional is left out.
pub fn map(entries: &[(Term, Term)]) -> Term {
    let (optional, sure): (Vec<_>, Vec<_>) =
        entries.iter().map(|(key, value)| (key, value)).partition(|(_, it)| it.presence == Presence::Optional);
    optional.into_iter().fold(Term::map(&sure), |map, (key, value)| {
        overlay(&map, &value.is("none").choose(&Term::map(&[]), &Term::map(&[(key, value)])))
    })
}
