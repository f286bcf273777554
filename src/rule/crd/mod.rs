//! A rule's `crd` to a CustomResourceDefinition.

pub(crate) mod cel;
mod effective;
mod field;
mod formats;
mod formerly;
mod guard;
mod immutable;
pub mod installed;
pub(crate) mod markers;
mod note;
mod parse;
mod path;
mod rename_guard;
mod renames;
mod rewrite;
mod served;
pub(super) mod server;
mod simple;
mod successor;
mod validate;
pub(crate) mod versions;
mod views;

use std::sync::Arc;

use serde_json::Value;

pub use guard::breaking_changes;
pub(crate) use guard::breaking_changes_without;
pub(super) use parse::{Parent, parse};
pub(crate) use path::SpecPath;
pub(crate) use rename_guard::dropped_names;
pub(crate) use renames::{Overridden, Renames};
pub use validate::{apply_defaults, validate};

use crate::kinds::Shape;

/// A hash of the CRD's spec, by which the engine sees that it need not write.
pub const DIGEST_ANNOTATION: &str = "bylaw.dev/digest";
const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
/// What the type `duration` accepts.
const DURATION: &str = r"^([0-9]+(\.[0-9]+)?(ms|s|m|h|d|w))+$";
const MAX_DURATION_LENGTH: u32 = 64;
const VALIDATIONS: &str = "x-kubernetes-validations";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const EMBEDDED: &str = "x-kubernetes-embedded-resource";
/// An embedded resource has these, whether or not they are declared.
const RESOURCE_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];
/// The message of the rule that the marker `immutable` writes.
const IMMUTABLE: &str = "this field cannot be changed";

#[derive(Debug)]
pub struct Crd {
    pub plural: String,
    pub namespaced: bool,
    pub allow_breaking: bool,
    pub spec_shape: Arc<Shape>,
    /// The whole CustomResourceDefinition.
    pub manifest: Value,
}

impl Crd {
    /// `PLURAL.GROUP`
    pub fn name(&self) -> &str {
        self.manifest["metadata"]["name"].as_str().unwrap_or_default()
    }

    /// The versions that the rule serves, the current one first.
    pub(crate) fn versions(&self) -> impl Iterator<Item = &str> {
        installed::versions(&self.manifest).filter_map(|version| version["name"].as_str())
    }

    /// The OpenAPI schema of a whole parent.
    pub fn schema(&self) -> &Value {
        &self.manifest["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    }
}
