//! The planner: from a rule, a parent and what is observed, to the writes and the status that are wanted.
//!
//! It has no effects of its own. Each read, write and random value is asked of a [`World`], one at a time, and the
//! time is given to it. The engine answers from a cluster, `render` and `test` from fixtures, `diff` with dry runs.

mod child;
mod finalize;
mod fixtures;
mod job;
mod lookup;
mod manifest;
mod mask;
mod memory;
mod operator;
mod outcome;
mod ownership;
mod parent;
mod pass;
mod prune;
mod public;
pub mod record;
mod report;
mod rollout;
mod world;
mod write;

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

pub use finalize::Cascade;
pub use fixtures::{Fixtures, Preview};
pub use mask::{HIDDEN, Mask};
pub use memory::Memory;
pub use operator::Operator;
pub use outcome::{Change, Event, Outcome, Problem, Reason, Rendered, State, Verdict};
pub use parent::{finalizer, is_held_by};
pub use rollout::{Turn, turn};
pub use world::{Query, World};

use crate::object::{Object, Resource};

/// One parent, and the circumstances in which it is planned.
pub struct Input<'a> {
    pub operator: &'a Operator,
    pub parent: &'a Arc<Object>,
    pub resource: &'a Arc<Resource>,
    /// Whether the parent's CRD keeps the record in the status; else it goes in an annotation.
    pub record_in_status: bool,
    pub shard: Option<&'a str>,
    pub now: Timestamp,
    /// How long nothing may be deleted, since the rule is fresh and its file may be half written.
    pub hold_deletes: Option<Duration>,
    pub mode: Mode,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Mode {
    /// Gives each wanted child in [`Outcome::rendered`].
    pub keep_manifests: bool,
    /// Takes each child that it writes for ready, to see past `after`.
    pub assume_ready: bool,
    /// Takes any object with a child's name for that child, since fixtures carry no stamp.
    pub assume_ours: bool,
}

/// Brings one parent's children and status to what its rule wants, as far as they can be now.
pub async fn reconcile(input: &Input<'_>, memory: &mut Memory, world: &mut impl World) -> Outcome {
    pass::Pass::new(input, memory, world).run().await
}
