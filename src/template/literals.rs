//! Checking the patterns, constraints and schedules that a template spells out, so that a bad one shows at load.

use minijinja::machinery::ast::{CallArg, Expr};

use super::pattern::{self, Part};
use super::version::Constraint;
use super::{search, time};
use crate::yaml::{Diagnostic, Place};

/// What is wrong with the literal arguments of a filter or a test, or of the one that it calls by name.
pub(super) fn check(name: &str, arguments: &[CallArg], place: &Place) -> Option<Diagnostic> {
    let text = |index: usize| match arguments.get(index)? {
        CallArg::Pos(Expr::Const(constant)) => constant.value.as_str(),
        _ => None,
    };
    match name {
        "map" | "select" | "reject" => check(text(0)?, &arguments[1..], place),
        "selectattr" | "rejectattr" => check(text(1)?, &arguments[2..], place),
        "matching" | "regex_findall" => check_pattern(text(0)?, None, place),
        "regex_replace" => check_pattern(text(0)?, text(1), place),
        "version" => text(0).filter(|text| Constraint::parse(text).is_none()).map(|text| {
            Diagnostic::error(&place.find(text), format!("`{text}` is not a constraint on versions"))
                .help("write it like `>=1.2, <2`; the signs are =, !=, <, <=, >, >=, ~ and ^, and `||` means or")
        }),
        "later" | "cron" | "between" => time::check_literals(name, arguments, place),
        _ => None,
    }
}

fn check_pattern(text: &str, replacement: Option<&str>, place: &Place) -> Option<Diagnostic> {
    let pattern = match search::check(text) {
        Ok(pattern) => pattern,
        Err(fault) => {
            let error = Diagnostic::error(&place.find(text), format!("the pattern is not valid: {fault}"));
            return Some(error.help("write a regular expression in Go's syntax, as for a schema's `pattern`"));
        }
    };
    // Jinja has read the string's escapes before the pattern is parsed.
    let is_digit_escape = |c: char| ('\u{1}'..='\u{7}').contains(&c);
    if text.contains('\u{8}') {
        let warning = Diagnostic::warning(&place.find(r"\b"), r"in a Jinja string, `\b` is a backspace");
        return Some(warning.help(r"write `\\b` for the edge of a word"));
    }
    let replacement = replacement?;
    if replacement.contains(is_digit_escape) {
        let warning = Diagnostic::warning(place, r"in a replacement, `\1` is a control character and not a group");
        return Some(warning.help("write `${1}`"));
    }
    pattern::parts(replacement).iter().find_map(|part| match part {
        Part::Group(name) if pattern.groups(name).is_empty() => {
            let message = format!("the pattern has no group `{name}`, so nothing takes its place");
            let help = "write `${1}` where a letter, a digit or `_` follows, and `$$` for a dollar";
            Some(Diagnostic::warning(&place.find(replacement), message).help(help))
        }
        _ => None,
    })
}
