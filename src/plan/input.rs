//! What the planner is given.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::Operator;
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
