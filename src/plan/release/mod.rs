//! A child that is a Helm chart: one release for each item of its `for`.
//!
//! `lifecycle.rs` takes a release through its revision. It has `render.rs` give the objects, `hooks.rs` run the hooks,
//! and `objects.rs` write each object as any child is written.

mod draws;
mod hooks;
mod host;
mod job;
mod lifecycle;
mod manifest;
mod objects;
mod reader;
mod render;
mod takeover;

pub(super) use objects::Releases;
