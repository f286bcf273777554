//! Tests of the `bylaw` binary that need no cluster.

mod cases;
mod command_line;
mod mistakes;
mod packaging;
mod packaging_olm;
mod scaffold;
mod shipped;
