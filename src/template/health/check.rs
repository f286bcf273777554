//! What describes health, and who gave it.

use crate::template::Program;

/// Expressions over `self`.
#[derive(Debug)]
pub(crate) struct Check {
    pub ready: Option<Program>,
    pub failed: Option<Program>,
}

/// Who says how an object's health is told. A later one overrules an earlier.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Source {
    BuiltIn,
    /// The `health` of the rule or of a library.
    Rule,
    /// The child's own `ready` and `failed`.
    Child,
}
