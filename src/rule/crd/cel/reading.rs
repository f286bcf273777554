//! The mistakes in a CEL rule that keep its file from loading. All others are for `check` and for the server to find.

use serde_json::Value;

use super::mistake::Mistake;
use super::parser::{Refusal, parse};
use super::syntax::{Expr, Kind, Selection};
use super::view::element;
use super::{is_within_limits, on_large_stack};
use crate::rule::crd::{EMBEDDED, PRESERVE};
use crate::yaml::{Diagnostic, Diagnostics, Place};

/// Reports a CEL rule that does not parse, or that reads a field of `self` which `schema` lacks.
pub(in crate::rule::crd) fn check_rule(rule: &str, schema: &Value, place: &Place, found: &mut Diagnostics) {
    let crate_accepts = || on_large_stack(|| kube_cel::cel::Program::compile(rule).is_ok()) == Some(true);
    let expr = match parse(rule) {
        Ok(expr) => expr,
        // A newer server may know more syntax, so it takes two parsers to refuse a rule.
        Err(Refusal::Syntax(_)) if is_within_limits(rule) && crate_accepts() => return,
        Err(cause) => return found.push(Diagnostic::error(place, format!("invalid CEL: {cause}")).help(cause.help())),
    };
    for root in ["self", "oldSelf"] {
        let chains = expr.outside_scopes_of(root).into_iter().filter_map(chain);
        for (name, holder) in chains.filter(|it| it[0] == root).filter_map(|it| undeclared(&it[1..], schema)) {
            let Mistake { message, help, .. } = Mistake::unknown_field(name, holder);
            found.push(Diagnostic::error(&place.find(name), format!("the CEL rule {message}")).help(help));
        }
    }
}

/// The names in `self.a.b`, or in `has(self.a.b)`.
fn chain(expr: &Expr) -> Option<Vec<&str>> {
    match &expr.kind {
        Kind::Select(operand, name, Selection::Presence) => Some([operand.dotted()?, vec![name]].concat()),
        _ => expr.dotted(),
    }
}

/// The first of these names that is no field, with the schema that lacks it.
fn undeclared<'n, 's>(names: &[&'n str], mut schema: &'s Value) -> Option<(&'n str, &'s Value)> {
    for name in names {
        let is_closed = schema[PRESERVE] != true && schema[EMBEDDED] != true && element(schema).is_none();
        match schema["properties"].as_object().filter(|_| is_closed && !name.contains("__"))?.get(*name) {
            Some(field) => schema = field,
            None => return Some((name, schema)),
        }
    }
    None
}
