//! Reading a cluster without changing it: how its parents stand, and what rules would do to them.

pub mod diff;
pub(crate) mod eval;
mod mirror;
pub mod status;

pub use mirror::Mirror;

use crate::cluster::patiently;
