//! Checking CEL rules, and guarding against the depth and the panics of their parser.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::PRESERVE;
use crate::yaml::{Diagnostic, Diagnostics, Place, suggest};

/// The CEL parser recurses on nesting.
const MAX_RULE_NESTING: usize = 32;
const MAX_RULE_LENGTH: usize = 4096;

/// Whether a rule is short and shallow enough to be parsed.
pub(crate) fn is_within_limits(rule: &str) -> bool {
    let depths = rule.chars().scan(0usize, |depth, c| {
        *depth = (*depth + usize::from("([{".contains(c))).saturating_sub(usize::from(")]}".contains(c)));
        Some(*depth)
    });
    rule.len() <= MAX_RULE_LENGTH && depths.max() <= Some(MAX_RULE_NESTING)
}

/// Reports a CEL rule that does not parse, or that reads a field of `self` which `schema` lacks.
pub(super) fn check_rule(rule: &str, schema: &Value, place: &Place, found: &mut Diagnostics) {
    static FIELD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)\b(?:self|oldSelf)((?:\.\w+)+)(\(?)").expect("the pattern is valid"));
    if !is_within_limits(rule) {
        let message =
            format!("the CEL rule is past the limit of {MAX_RULE_LENGTH} characters or {MAX_RULE_NESTING} levels");
        return found.push(Diagnostic::error(place, message).help("split it into several"));
    }
    if let Some(cause) = syntax_error(rule) {
        let help = "CEL is not Jinja: write `&&`, `||`, `!` and `has(self.field)`";
        return found.push(Diagnostic::error(place, format!("invalid CEL: {cause}")).help(help));
    }
    for path in FIELD.captures_iter(rule) {
        let mut keys: Vec<&str> = path[1].split('.').skip(1).collect();
        keys.truncate(keys.len() - usize::from(!path[2].is_empty()));
        let mut schema = schema;
        for key in keys {
            let Some(fields) =
                schema["properties"].as_object().filter(|_| schema[PRESERVE] != true && !key.contains("__"))
            else {
                break;
            };
            let Some(field) = fields.get(key) else {
                let help = if key == "spec" {
                    "`self` is the spec already".into()
                } else {
                    suggest(key, fields.keys().map(String::as_str))
                };
                found.push(
                    Diagnostic::error(&place.find(key), format!("the CEL rule reads `{key}`, which is not declared"))
                        .help(help),
                );
                break;
            };
            schema = field;
        }
    }
}

fn syntax_error(rule: &str) -> Option<String> {
    let error = on_large_stack(|| kube_cel::cel::Program::compile(rule).err().map(|error| error.to_string()));
    let text = error.unwrap_or_else(|| Some("it cannot be parsed".into()))?;
    let first = text.lines().next().unwrap_or_default();
    let cause = first.split_once("Syntax error: ").map_or(first, |(_, cause)| cause);
    Some(cause.split(" expecting ").next().unwrap_or(cause).into())
}

/// Runs `work` on a thread of its own, since the CEL parser has deep frames and panics on some malformed input.
/// Gives none after a panic.
pub(crate) fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, work).ok()?.join().ok()
    })
}
