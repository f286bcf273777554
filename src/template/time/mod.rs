//! What templates can ask about the time. Each answer holds until a known moment, which the clock notes.

mod clock;
mod functions;
mod schedule;
mod zoned;

pub(crate) use clock::Clock;
pub(super) use functions::{between, check_literals, cron, is_past, later};
