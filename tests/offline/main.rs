//! Tests that need no cluster.

mod api_changes;
mod cases;
mod command_line;
mod compatibility;
mod docs;
mod filters;
mod hazards;
mod health;
mod layout;
mod limits;
mod mistakes;
mod packaging;
mod packaging_olm;
mod patches;
mod planner;
mod planning;
mod properties;
mod scaffold;
mod shipped;
mod spellings;
mod stand_in;
mod steps;
mod templates;
mod time;
mod values;
mod waiting;
