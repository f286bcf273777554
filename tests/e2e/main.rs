//! bylaw as a pod on a cluster with a real kubelet. Run with `tests/e2e/run`.

mod chart;
mod cluster;
mod failover;
mod images;
mod node;
mod operators;
mod postgres;
mod reloader;
mod shell;
mod user;
