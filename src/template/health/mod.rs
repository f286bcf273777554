//! Health that expressions describe: a child's own, a rule's `health`, and that of the ecosystems in `health.yaml`.

mod check;
mod explain;
mod judge;
mod table;

pub(crate) use check::{Check, Source};
pub(crate) use judge::{Criteria, Layer, Verdict};
pub(crate) use table::{Pattern, Table};
