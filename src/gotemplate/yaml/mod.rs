//! YAML as Helm has it: go-yaml v2, behind the round trip through JSON that sigs.k8s.io/yaml adds.
//!
//! Charts depend on this dialect and not on the standard. They take checksums of what it writes, and it reads much
//! that a YAML 1.2 parser refuses, such as a quoted text or a `[...]` that goes on at a lesser indent.

mod order;
mod read;
mod resolve;
mod scan;
mod tree;
mod write;

pub(crate) use read::read;
pub(super) use write::{Dialect, write};
