//! Rules in place of kro's ResourceGraphDefinitions.

mod api;
mod cel;
mod definition;
mod draft;
mod input;
mod neighbours;
mod report;
mod resources;
mod sample;
mod schema;
mod stand_ins;
mod strings;
mod tree;

pub(crate) use input::{Input, census};
