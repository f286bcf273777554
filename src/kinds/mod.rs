//! What is known of built-in kinds without asking a cluster: plural, scope, field types and health.

mod builtin;
mod generation;
mod health;
mod kind;
mod shape;

pub use builtin::{Builtin, builtins, metadata_shape, named_type};
pub use generation::is_behind;
pub(crate) use generation::is_stale;
pub(crate) use health::UNSEEN;
pub use health::{Health, condition, health};
pub use kind::{Kind, builtin, group_of};
pub use shape::Shape;
