//! Warnings about what other controllers report: a value that may be late, and readiness that nothing describes.

use std::sync::Arc;

use crate::kinds;
use crate::rule::late::{unguarded_statuses, uses};
use crate::rule::{Action, Rule, reads, scope};
use crate::yaml::{Diagnostic, Diagnostics};

pub(super) fn check(rule: &Rule, rules: &[Arc<Rule>], found: &mut Diagnostics) {
    let mut reported = Vec::new();
    for step in rule.steps.iter().filter(|step| step.writes()) {
        for read in unguarded_statuses(rule, &uses(reads::programs(step)), &|_| true) {
            let key = (read.place.source.path.clone(), read.place.range(), read.spelling());
            if !reported.contains(&key) {
                let message = format!("`{}` may not be there yet when `{}` is rendered", key.2, step.label());
                let help = "add `| wait` to hold it back until then, or `| default(...)` to go on without";
                found.push(Diagnostic::warning(&read.place_of(read.path.len()), message).help(help));
                reported.push(key);
            }
        }
        for (id, place) in step.after() {
            let awaited = rule.steps.iter().find_map(|other| match &other.action {
                Action::Child(child) if other.id == *id && child.ready.is_none() => Some(&child.target.kind),
                _ => None,
            });
            let Some(kind) = awaited.filter(|kind| kind.group().contains('.')) else { continue };
            if kinds::builtin(kind).is_none()
                && scope::defining(kind, rules).is_none()
                && !rule.criteria(kind).tell_readiness()
            {
                let message =
                    format!("nothing says when a {} is ready, so one with no status yet counts as ready", kind.name);
                let help = format!(
                    "give `{id}` a `ready`, or write `health: {{{}.{}: {{ready: self | condition('Ready')}}}}`",
                    kind.name,
                    kind.group()
                );
                found.push(Diagnostic::warning(place, message).help(help));
            }
        }
    }
}
