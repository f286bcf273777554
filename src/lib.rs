//! bylaw: one program that becomes any Kubernetes operator.
//!
//! The command line and the rule format are the product. This library exists for the binary, the
//! tests and the benchmarks; `docs/architecture.md` describes its layers.

pub mod author;
mod chart;
pub mod cli;
pub mod cluster;
pub mod engine;
mod gotemplate;
pub mod inspect;
pub mod kinds;
pub mod object;
pub mod package;
pub mod plan;
pub mod rule;
pub mod sandbox;
pub mod template;
pub mod yaml;
