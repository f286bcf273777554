//! Helm charts: their files, their values, their subcharts, and the objects that they render to. It follows Helm 3.18.

mod archive;
mod builtins;
mod coalesce;
mod error;
mod folder;
mod ignore;
mod metadata;
mod output;
mod package;
mod render;
mod schema;
mod source;
mod survey;
#[cfg(test)]
mod tests;
mod tree;
mod variant;

pub(crate) use builtins::{Capabilities, Release};
pub(crate) use error::Error;
pub(crate) use output::{DeletePolicy, Event, Manifest, Rendering};
pub(crate) use package::Package;
pub(crate) use render::Chart;

pub(crate) use crate::gotemplate::{Draw, Host};
