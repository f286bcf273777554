//! Talking to an API server: requests, discovery, lists, watches and Leases. It knows no rules.

mod api;
mod backoff;
mod cache;
mod client;
mod connect;
mod discovery;
mod error;
mod fence;
mod head;
mod lease;
mod list;
mod path;
mod reflector;
mod scope;

pub use backoff::{Backoff, delay_after};
pub use cache::{Cache, Index, Shift, parent_term, term};
pub use client::Client;
pub(crate) use connect::transport;
pub use connect::{ConnectError, Connection};
pub use fence::Fence;
pub use lease::Lease;
pub use list::Item;
pub use reflector::Signal;
pub(crate) use scope::Namespaces;
pub use scope::Scope;
