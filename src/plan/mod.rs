//! The planner: from a rule, a parent and what is observed, to the writes and the status that are wanted.
//!
//! It has no effects of its own. Each read, write and random value is asked of a [`World`], one at a time, and the
//! time is given to it. The engine answers from a cluster, `render` and `test` from fixtures, `diff` with dry runs.

mod apply;
mod decide;
mod delete;
mod desired;
mod expand;
mod finalize;
mod fixtures;
mod input;
mod inventory;
mod job;
mod journal;
mod marks;
mod mask;
mod memory;
mod operator;
mod outcome;
mod ownership;
mod parent;
mod problem;
mod reconcile;
pub mod record;
mod report;
mod rollout;
mod steps;
pub(crate) mod stored;
#[cfg(test)]
mod testing;
mod wording;
mod world;

pub use fixtures::{Fixtures, Preview};
pub use input::{Input, Mode};
pub(crate) use journal::Report;
pub use mask::{HIDDEN, Mask};
pub use memory::{Cascade, Memory};
pub use operator::Operator;
pub use outcome::{Change, Event, Outcome, Problem, Reason, Rendered, State, Turn, Verdict};
pub use parent::{finalizer, is_held_by};
pub use reconcile::reconcile;
pub(crate) use reconcile::reconcile_in_detail;
pub use rollout::turn;
pub(crate) use wording::{Cause, Worded};
pub use world::{Query, World};
