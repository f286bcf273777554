//! A rule's `crd` to a CustomResourceDefinition.

mod cel;
mod field;
mod guard;
pub mod installed;
mod markers;
mod parse;
mod simple;
mod validate;

use std::sync::Arc;

use serde_json::Value;

pub use guard::breaking_changes;
pub(super) use parse::{Parent, parse};
pub use validate::{apply_defaults, validate};

use crate::kinds::Shape;

/// A hash of the CRD's spec, by which the engine sees that it need not write.
pub const DIGEST_ANNOTATION: &str = "bylaw.dev/digest";
const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const VALIDATIONS: &str = "x-kubernetes-validations";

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

    /// The OpenAPI schema of a whole parent.
    pub fn schema(&self) -> &Value {
        &self.manifest["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    }
}
