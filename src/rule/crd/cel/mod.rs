//! CEL as the API server has it: its syntax, its types, its estimate of cost, and running it.

mod checker;
mod compile;
mod cost;
mod estimate;
mod eval;
mod input;
mod lexer;
mod library;
mod literals;
mod macros;
mod mistake;
mod parser;
mod prices;
mod reading;
mod run;
mod syntax;
mod types;
mod values;
mod view;

pub(super) use compile::{Purpose, compile};
pub(super) use cost::Cost;
pub(super) use reading::check_rule;
pub(super) use run::{Old, broken_rules};
pub(super) use view::{MAX_REQUEST, bound, escape, min_bytes};

/// The `cel` crate's parser recurses on nesting.
const MAX_RULE_NESTING: usize = 32;
const MAX_RULE_LENGTH: usize = 4096;

/// Whether a rule is short and shallow enough for the `cel` crate's parser.
pub(crate) fn is_within_limits(rule: &str) -> bool {
    let depths = rule.chars().scan(0usize, |depth, c| {
        *depth = (*depth + usize::from("([{".contains(c))).saturating_sub(usize::from(")]}".contains(c)));
        Some(*depth)
    });
    rule.len() <= MAX_RULE_LENGTH && depths.max() <= Some(MAX_RULE_NESTING)
}

/// Runs `work` on a thread of its own, since the `cel` crate's parser has deep frames and panics on some malformed input.
/// Gives none after a panic.
pub(crate) fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, work).ok()?.join().ok()
    })
}
