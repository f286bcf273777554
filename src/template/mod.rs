//! A YAML tree plus a context gives JSON. Jinja runs only inside strings, so data can never change the tree's shape.

mod attribute;
mod cidr;
mod compile;
mod condition;
mod data;
mod filters;
mod flatten;
mod gap;
pub(crate) mod health;
mod jsonpath;
mod literals;
mod path;
mod pattern;
mod program;
mod quantity;
mod reads;
mod render;
mod rewrite;
mod search;
mod time;
mod uses;
mod version;
mod waiting;
mod weigh;

pub(crate) use compile::Role;
pub use compile::{Compiler, Loop, MapTree, Tree};
pub(crate) use data::Judge;
pub use data::{Budget, Context, Data};
pub(crate) use gap::Gap;
pub use jsonpath::JsonPath;
pub use path::Read;
pub(crate) use path::{Guard, Taken, Use};
pub(crate) use pattern::Pattern;
pub use program::{Program, RenderError};
pub(crate) use time::Clock;
