//! CEL's types that Jinja lacks: bytes, hashes, URLs, addresses, versions and moments. Each is held as text.

use kube_cel::cel::common::ast::operators as cel;

use super::functions::sign_of;
use super::term::{Form, Level, Result, Term, refuse};
use crate::kinds::Shape;

const SEMVER: &str = concat!(
    "^(0|[1-9][0-9]*)([.](0|[1-9][0-9]*)){2}",
    "(-(0|[1-9][0-9]*|[0-9]*[A-Za-z-][0-9A-Za-z-]*)([.](0|[1-9][0-9]*|[0-9]*[A-Za-z-][0-9A-Za-z-]*))*)?",
    "([+][0-9A-Za-z-]+([.][0-9A-Za-z-]+)*)?$"
);

/// None if the call neither makes nor takes such a value.
pub fn apply(name: &str, operands: &[Term]) -> Option<Result<Term>> {
    if let Some(term) = [made, bytes, url, address, version, moment].iter().find_map(|group| group(name, operands)) {
        return Some(Ok(term));
    }
    let is_misread = |term: &Term| match term.form {
        form if form.is_json() => false,
        // Older releases of kro gave a Secret's values as base64 text, so they may be used as text.
        Form::Bytes => *term.shape == Shape::String && name == "size",
        _ => !["orValue", "or", "hasValue", "value", "optional.of", "dyn"].contains(&name),
    };
    let joins_bytes = name == cel::ADD && operands.iter().all(|it| it.form == Form::Bytes);
    let odd = operands.iter().find(|it| joins_bytes || is_misread(it))?;
    Some(refuse(format!("`{}` of {} has no counterpart", name.trim_matches(['_', '@']), odd.form.describe())))
}

fn made(name: &str, operands: &[Term]) -> Option<Term> {
    let form = match (name, operands) {
        ("url", [_]) => Form::Url,
        ("semver", [_] | [_, _]) => Form::Version,
        ("cidr", [_]) => Form::Range,
        ("ip", [a]) if a.form == Form::Plain => Form::Address,
        ("timestamp", [a]) if *a.shape != Shape::Integer => Form::Moment,
        ("duration", [_]) => Form::Duration,
        ("isSemver", [a]) => return Some(a.matches(&Term::text(SEMVER))),
        _ => return None,
    };
    Some(Term { shape: Shape::String.into(), ..operands[0].clone() }.formed(form))
}

fn bytes(name: &str, operands: &[Term]) -> Option<Term> {
    let [a] = operands else { return None };
    Some(match (name, a.form) {
        ("bytes", Form::Bytes) => a.clone(),
        ("bytes", Form::Plain) => a.filter("b64encode", &[], Shape::String).formed(Form::Bytes),
        ("base64.decode", Form::Plain | Form::Bytes) => a.clone().formed(Form::Bytes),
        ("base64.encode", Form::Bytes) => a.clone().formed(Form::Plain),
        ("string", Form::Bytes) => a.filter("b64decode", &[], Shape::String),
        ("hash.sha256", Form::Plain) => a.filter("sha256", &[], Shape::String).formed(Form::Hash),
        _ => return None,
    })
}

fn url(name: &str, operands: &[Term]) -> Option<Term> {
    let [a @ Term { form: Form::Url, .. }] = operands else { return None };
    let host = || a.replaced("^(?:[^:/?#]+:)?(?://(?:[^/?#]*@)?([^/?#]*))?.*$", "$1");
    Some(match name {
        "getScheme" => a.replaced("^(?:([^:/?#]+):)?.*$", "$1").filter("lower", &[], Shape::String),
        "getHost" => host(),
        "getHostname" => host().replaced(r"^\[|\]?:[0-9]*$|\]$", ""),
        "getPort" => host().replaced("^.*:([0-9]*)$|^.*$", "$1"),
        _ => return None,
    })
}

fn address(name: &str, operands: &[Term]) -> Option<Term> {
    let (a, number) = (operands.first()?, |digits: &str| Term::atom(digits, Shape::Integer));
    let is_v6 = |term: &Term| Term::text(":").compare("in", term);
    let (start, prefix) = (|term: &Term| term.replaced("/.*", ""), |term: &Term| term.replaced(".*/", ""));
    let length = |term: &Term| prefix(term).filter("int", &[], Shape::Integer);
    let masked = |term: &Term| term.filter("cidr_subnet(0, 0)", &[], Shape::String);
    let contains = |address: &Term| {
        let around = masked(&address.concat(&Term::text("/")).concat(&prefix(a)));
        is_v6(a).compare("==", &is_v6(address)).and(&around.compare("==", &masked(a)))
    };
    Some(match (name, a.form, &operands[1..]) {
        ("family", Form::Address, []) => is_v6(a).choose(&number("6"), &number("4")),
        ("ip", Form::Range, []) => start(a).formed(Form::Address),
        ("prefixLength", Form::Range, []) => length(a),
        ("masked", Form::Range, []) => masked(a).formed(Form::Range),
        ("containsIP", Form::Range, [b]) => contains(b),
        ("containsCIDR", Form::Range, [b]) => length(b).compare(">=", &length(a)).and(&contains(&start(b))),
        ("string", Form::Range | Form::Address, []) => a.clone().formed(Form::Plain),
        _ => return None,
    })
}

fn version(name: &str, operands: &[Term]) -> Option<Term> {
    let a = operands.first().filter(|it| it.form == Form::Version)?;
    let numbers = |term: &Term| {
        let padded = term.replaced("^v|[-+].*$", "").concat(&Term::text(".0.0"));
        padded.filter("split('.') | map('int') | list", &[], Shape::List(Shape::Integer.into()))
    };
    if let (Some(at), [_]) = (["major", "minor", "patch"].iter().position(|it| *it == name), operands) {
        return Some(Term::new(format!("{}[{at}]", numbers(a).at(Level::Atom)), Level::Atom, Shape::Integer, &[a]));
    }
    // Two pre-releases of one version have an order that no filter knows. One of them comes before the release.
    let is_release = |term: &Term| term.as_text().is_some_and(|text| !text.contains('-'));
    let [_, b] = operands else { return None };
    if b.form != Form::Version || !(is_release(a) || is_release(b)) {
        return None;
    }
    let [a, b] = [a, b].map(|term| {
        let rank = Term::list(&[&term.matches(&Term::text("^[^+]*-")).negated().filter("int", &[], Shape::Integer)]);
        numbers(term).slice(None, Some(&Term::atom("3", Shape::Integer))).infix("+", &rank, Level::Sum, Shape::Any)
    });
    Some(match name {
        "isLessThan" => a.compare("<", &b),
        "isGreaterThan" => a.compare(">", &b),
        cel::EQUALS | cel::NOT_EQUALS => a.compare(name.trim_matches('_'), &b),
        "compareTo" => sign_of(&a, &b),
        _ => return None,
    })
}

fn moment(name: &str, operands: &[Term]) -> Option<Term> {
    match (name, operands) {
        // A field such as `creationTimestamp` is a moment without saying so.
        (cel::ADD, [a, b]) if [Form::Plain, Form::Moment].contains(&a.form) && b.form == Form::Duration => {
            Some(a.filter("later", &[b], Shape::String).formed(Form::Moment))
        }
        ("string", [a]) if a.form == Form::Moment => Some(a.clone().formed(Form::Plain)),
        _ => None,
    }
}

/// A term as a field's value. kro would write a duration in a spelling of its own.
pub fn shown(term: Term) -> Result<Term> {
    match term.form {
        form if form.is_json() => Ok(term),
        Form::Bytes | Form::Moment => Ok(term),
        form => refuse(format!("{} as a field's value has no counterpart", form.describe())),
    }
}
