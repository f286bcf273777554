//! A throwaway Kubernetes control plane on this machine, for `bylaw dev`, the tests and the benchmarks.
//!
//! Everything here blocks. Nothing outlives the process that started it, however that process ends.

mod audit;
mod authority;
mod client;
mod control_plane;
mod install;
mod node;
mod programs;
mod releases;
mod snapshot;
mod tether;

pub use audit::{Audit, Request};
pub use authority::Access;
pub use client::client;
pub use control_plane::{Options, Sandbox};
pub use node::{FAILING_IMAGE, NEVER_READY_IMAGE, NODE_NAME};
pub use programs::Programs;
pub use snapshot::EtcdSnapshot;
pub use tether::Process;
