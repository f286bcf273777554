//! Talking to an API server: requests, discovery, lists, watches, informers and Leases. It knows no rules.

mod api;
mod backoff;
mod cache;
mod client;
mod connect;
mod discovery;
mod error;
mod fence;
mod head;
mod informer;
mod lease;
mod list;
mod path;
mod reflector;
mod scope;
mod store;
mod task;

pub(crate) use backoff::patiently;
pub use backoff::{Backoff, delay_after};
pub use cache::{Cache, Index, Shift, parent_term, term};
pub use client::Client;
pub(crate) use connect::transport;
pub use connect::{ConnectError, Connection};
pub use fence::Fence;
pub(crate) use informer::Informer;
pub use lease::Lease;
pub use list::Item;
pub use reflector::Signal;
pub(crate) use scope::Namespaces;
pub use scope::Scope;
pub(crate) use store::{Health, Mode, Notice};
pub(crate) use task::{Crash, Restart, Task, catch_panic, spawn_logged};
