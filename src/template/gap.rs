//! What a program that failed was missing.

use std::sync::Arc;

use minijinja::Error;

use super::Use;

/// The errors that come from a value that is not there.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("a value is none")]
pub(crate) enum Gap {
    /// The input of `wait`.
    Awaited,
    /// A var that waits for the value of this name.
    Passed(String),
    InText,
}

/// What is known of a program's failure beyond its message.
#[derive(Debug, Clone)]
pub(crate) struct Fault {
    pub gap: Option<Gap>,
    pub uses: Arc<[Use]>,
}

pub(super) fn gap_of(error: &Error) -> Option<Gap> {
    let mut chain = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    chain.find_map(|cause| cause.downcast_ref::<Gap>()).cloned()
}
