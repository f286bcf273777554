//! What helps to write rules, without a cluster: starting one, testing one, and describing the format to editors.

pub mod scaffold;
pub mod schema;
pub(crate) mod stand_in;
mod status;
pub mod testing;
