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

#[allow(unused_imports)]
pub(crate) use {
    crate::gotemplate::{Draw, Host},
    builtins::{Capabilities, Release},
    error::Error,
    output::{DeletePolicy, Event, Hook, Manifest, Rendering},
    package::Package,
    render::Chart,
    survey::Survey,
};
