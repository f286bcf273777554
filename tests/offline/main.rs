//! Tests of the `bylaw` binary that need no cluster.

mod packaging;
mod packaging_olm;
