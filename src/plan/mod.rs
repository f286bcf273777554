//! The planner: from a rule, a parent and what is observed, to the writes and the status that are wanted.
//!
//! It has no effects of its own. Each read, write and random value is asked of a [`World`], one at a time, and the
//! time is given to it. The engine answers from a cluster, `render` and `test` from fixtures, `diff` with dry runs.

mod apply;
mod child;
mod clash;
mod contest;
mod decide;
mod delete;
mod desired;
mod evaluate;
mod expand;
mod expiry;
mod feedback;
mod finalize;
mod fixtures;
mod health;
mod input;
mod inventory;
mod job;
mod journal;
mod kept;
mod lineage;
mod marks;
mod mask;
mod memory;
mod operator;
mod outcome;
mod ownership;
mod packed;
mod parent;
mod patch;
mod patch_inventory;
mod patcher;
mod problem;
mod propagation;
mod prune;
mod reconcile;
pub mod record;
mod refusal;
mod release;
mod rendered;
mod report;
mod revision;
mod rivalry;
mod rollout;
mod roster;
mod rotator;
mod steps;
pub(crate) mod stored;
mod successor;
#[cfg(test)]
mod testing;
mod usage;
mod witness;
mod wording;
mod world;
mod writer;

pub(crate) use evaluate::{Evaluation, Unanswered, evaluate};
pub use fixtures::{Fixtures, Preview};
pub use input::{Input, Mode};
pub(crate) use journal::{Deletion, Report};
pub use mask::{HIDDEN, Mask};
pub(crate) use memory::Trace;
pub use memory::{Cascade, Memory};
pub use operator::Operator;
pub use outcome::{Change, Event, Outcome, Problem, Reason, Rendered, State, Turn, Verdict};
pub use parent::{finalizer, is_held_by};
pub use reconcile::reconcile;
pub(crate) use reconcile::reconcile_in_detail;
pub use rollout::turn;
pub(crate) use roster::Roster;
pub(crate) use stored::Propagation;
pub(crate) use wording::{Cause, Worded};
pub use world::{Query, World};
