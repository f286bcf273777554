//! Why a template could not be parsed or run, and where.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

/// Boxed, so that the results that the evaluator passes around stay small.
#[derive(Debug)]
pub(crate) struct Fault(Box<Details>);

#[derive(Debug)]
pub(crate) struct Details {
    pub message: String,
    pub cause: Cause,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    pub is_inside_tpl: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    /// The template or its data is wrong. Some functions swallow this, as `toYaml` does.
    Mistake,
    /// The budget is spent. Nothing swallows this.
    Limit,
    /// `fail`, `required` or the host gave the message, so it is shown as it is.
    Refusal,
}

impl Fault {
    pub fn new(message: impl Into<String>) -> Fault {
        Fault::caused(Cause::Mistake, message)
    }

    #[cold]
    pub fn caused(cause: Cause, message: impl Into<String>) -> Fault {
        Fault(Box::new(Details { message: message.into(), cause, file: None, line: None, is_inside_tpl: false }))
    }

    pub fn on_line(mut self, line: u32) -> Fault {
        self.line = Some(line);
        self
    }

    /// The message of a mistake, for a function that goes on after one.
    pub fn forgive(self) -> Result<String> {
        if self.cause == Cause::Mistake { Ok(self.0.message) } else { Err(self) }
    }
}

impl Deref for Fault {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Fault {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}
