//! From a rule, a parent and what is read, to values and to the objects that are wanted. Nothing here writes.

mod context;
mod lookup;
mod names;
mod patch;
mod place;
pub(super) mod rotation;
mod secret;
mod template;
mod values;

pub(super) use lookup::look_up;
pub(super) use patch::{Expansion, PatchTemplate};
pub(super) use place::{locate, recorded_resource};
pub(super) use secret::{Generated, encode_string_data};
pub(super) use template::{HELM_POLICY, Template};
pub(super) use values::{Evaluated, Items, Presence, Values};
