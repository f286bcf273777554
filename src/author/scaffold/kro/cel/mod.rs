//! CEL, as kro has it, to Jinja.

mod calls;
mod functions;
mod literals;
mod loops;
mod names;
mod opaque;
mod operators;
mod scope;
mod sketch;
mod spelling;
mod syntax;
mod term;
mod translate;

pub(super) use names::Names;
pub(super) use scope::{Scope, head, is_within, unnested};
pub(super) use sketch::{Sketch, blend};
pub(super) use syntax::{Piece, condition_fields, parse, pieces};
pub(super) use term::{Level, Term, Unconvertible};
pub(super) use translate::{Absence, Translator};
