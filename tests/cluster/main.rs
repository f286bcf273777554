//! Tests of the `bylaw` binary against a real API server. `harness` says how to write one.

pub mod harness;

mod sandbox;
