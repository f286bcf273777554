//! What the API server would refuse in a rule's CRD.
//!
//! Only `check` asks. The engine leaves it to the server, which may be newer, or may have the CRD already.

mod defaults;
mod fault;
mod keywords;
mod lists;
mod names;
mod places;
mod rules;
mod structure;
mod verdict;

pub(super) use rules::can_afford;
pub(crate) use verdict::check;
