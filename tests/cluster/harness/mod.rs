//! What the cluster tests are written with.
//!
//! A [`World`] is one test's corner of a shared control plane: a namespace, an API group and a folder of rules.
//! Text given to it may say `$NS`, `$GROUP` and `$ID`. Objects are named `kind/name`, or `kind/name@namespace`.
//!
//! ```ignore
//! let world = World::new();
//! world.widget_rule("crd: {spec: {size: integer}}\nchildren: ...");
//! let engine = world.run();
//! world.widget("a", "size: 2");
//! world.ready("widget/a");
//! world.wait("deployment/a", "/spec/replicas", 2);
//! engine.assert_quiet();
//! ```

mod api;
mod engine;
mod expect;
#[path = "../../../src/chart/tests/helm.rs"]
mod helm;
mod proxy;
mod relay;
mod wait;
mod webhook;
mod world;

pub use bylaw::sandbox::{Access, Options};
pub use engine::{Engine, Launch};
pub use expect::{after_collection, condition, recorded, uid};
pub use helm::command as helm_command;
pub use proxy::{Call, Fault, Proxy};
pub use relay::{Handshake, Relay};
pub use serde_json::{Value, json};
pub use wait::{eventually, patience, stays, until, within};
pub use webhook::Webhook;
pub use world::{User, World, repository, succeed};

/// Fails unless the text holds each of the parts.
#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}
