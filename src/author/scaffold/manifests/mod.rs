//! A rule from plain manifests, whose children follow their parent's name and namespace where that is safe.

mod catalog;
mod cautions;
mod child;
mod claims;
mod clean;
mod cue;
mod fields;
mod files;
mod import;
mod labels;
mod manifest;
mod mend;
mod mention;
mod names;
mod naming;
mod permissions;
mod places;
mod settings;
mod sort;
mod template;
mod text;
mod verify;
