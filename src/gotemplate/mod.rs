//! Go's `text/template` as Helm sets it up, with Sprig's functions and Helm's own.
//!
//! A text is parsed once into a [`File`], whose templates join a [`Library`]. An [`Evaluator`] runs them in a
//! [`Context`], which holds the one budget of a render and its only ways out to the world.

mod budget;
mod context;
mod evaluator;
mod fault;
mod format;
pub(crate) mod functions;
mod glob;
mod json;
mod lexer;
mod library;
mod methods;
mod number;
mod parser;
mod quote;
pub(crate) mod re2;
pub(crate) mod semver;
pub(crate) mod syntax;
mod text;
mod time;
mod toml;
mod value;
pub(crate) mod yaml;

pub(crate) use budget::Budget;
pub(crate) use context::{Context, Draw, Host};
pub(crate) use evaluator::Evaluator;
pub(crate) use fault::Fault;
pub(crate) use glob::Glob;
pub(crate) use json::{from_json, to_json};
pub(crate) use library::Library;
pub(crate) use parser::parse;
pub(crate) use quote::is_printable;
pub(crate) use syntax::File;
pub(crate) use text::Str;
pub(crate) use value::{Field, ListType, Map, MapType, Record, Role, Value};
