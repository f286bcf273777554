//! What is known of built-in kinds without asking a cluster: plural, scope, field types and health.

mod builtin;
mod free_text;
mod generation;
mod health;
mod kind;
mod shape;

pub use builtin::{Builtin, builtins, metadata_shape, named_type};
pub(crate) use free_text::is_free_text;
pub use generation::is_behind;
pub(crate) use generation::is_stale;
pub(crate) use health::UNSEEN;
pub use health::{Health, condition, health};
pub use kind::{Kind, builtin, group_of};
pub use shape::Shape;
