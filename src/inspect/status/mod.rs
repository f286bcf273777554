//! How parents and their children stand, from their records, stamps and CRDs. It needs no rule.

mod earlier;
mod kinds;
mod question;
mod rollout;
mod survey;
mod tree;

pub use question::Question;
pub use rollout::Rollout;
pub(crate) use survey::{Overview, Timed, overview};
pub use survey::{Survey, survey};
pub use tree::{Child, Parent, State};
