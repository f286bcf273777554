//! The names in a parent's status that belong to the engine.

/// The conditions that the engine itself writes.
pub const ENGINE_CONDITIONS: [&str; 3] = ["Ready", "Reconciling", "Stalled"];
/// The status field that holds the parent's record.
pub const RECORD_FIELD: &str = "bylaw";
