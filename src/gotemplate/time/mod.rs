//! Go's moments and durations.

pub(super) mod duration;
mod layout;
mod moment;
mod parse;

pub(super) use layout::{MONTHS, WEEKDAYS, format};
pub(super) use moment::{Time, Zone};
pub(super) use parse::parse;
