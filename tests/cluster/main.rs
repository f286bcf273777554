//! Tests of the `bylaw` binary against a real API server. `harness` says how to write one.

pub mod harness;

mod authoring;
mod crds;
mod deletion;
mod dev;
mod diff;
mod examples;
mod fairness;
mod faults;
mod fixtures;
mod former_kinds;
mod half_written;
mod leadership;
mod lookups;
mod operators;
mod ordering;
mod outages;
mod ownership;
mod packaging;
mod packaging_olm;
mod packaging_pod;
mod parents;
mod process;
mod quiet;
mod reloading;
mod repair;
mod reporting;
mod retention;
mod rollout;
mod sandbox;
mod secrets;
mod shards;
mod status;
mod takeover;
mod tutorial;
