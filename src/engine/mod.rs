//! The operator: it follows the rules' files and the cluster, and carries plans out.

mod activate;
mod controller;
mod coverage;
mod crds;
mod dispatch;
mod election;
mod events;
mod exporter;
mod file_events;
mod leadership;
mod logging;
mod metrics;
mod offload;
mod options;
mod parents;
mod queue;
mod readers;
mod readiness;
mod reconcile;
mod reload;
mod retire;
mod rollout;
mod rule_errors;
mod rules;
mod run;
mod server;
mod supervisor;
mod triggers;
mod watches;
mod world;

pub(crate) use crds::breaking_changes;
pub(crate) use logging::json_layer;
pub use options::{Election, Options, Pod};
pub use run::{RunError, run};
pub(crate) use run::{Stop, run_until_stopped};
