//! Talking to an API server: requests, discovery, lists, watches and Leases. It knows no rules.

mod backoff;
mod cache;
mod client;
mod connect;
mod discovery;
mod fence;
mod head;
mod lease;
mod list;
mod watch;

pub use backoff::{Backoff, delay_after};
pub use cache::{Cache, Index, Shift, parent_term, term};
pub use client::Client;
pub(crate) use connect::transport;
pub use connect::{ConnectError, Connection};
pub use fence::Fence;
pub use lease::Lease;
pub use list::{Item, Scope};
pub use watch::Signal;
