//! A YAML tree plus a context gives JSON. Jinja runs only inside strings, so data can never change the tree's shape.

mod compile;
mod data;
mod filters;
mod jsonpath;
mod program;
mod reads;
mod render;
mod rewrite;
mod weigh;

pub use compile::{Compiler, Loop, MapTree, Tree};
pub use data::{Budget, Context, Data};
pub use jsonpath::JsonPath;
pub use program::{Program, RenderError};
pub use reads::Read;
