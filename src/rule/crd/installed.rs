//! A CRD as a cluster has it.

use std::sync::Arc;

use serde_json::Value;

use crate::kinds::Kind;
use crate::object::stamp::MANAGED_BY_LABEL;
use crate::object::{MANAGER, Resource, Selector};

/// The `watch.selector` of the rule, if it has one. It tells `status` which objects are meant to be served.
const SELECTOR_ANNOTATION: &str = "bylaw.dev/selector";
/// A JSON list of every kind that the rule has had children of, by which they are found once it no longer names them.
pub(crate) const KINDS_ANNOTATION: &str = "bylaw.dev/child-kinds";

/// CRDs themselves.
pub fn resource() -> Arc<Resource> {
    let kind = Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    Arc::new(Resource { kind, plural: "customresourcedefinitions".into(), namespaced: false, has_status: true })
}

pub fn versions(crd: &Value) -> impl Iterator<Item = &Value> {
    crd["spec"]["versions"].as_array().into_iter().flatten()
}

pub fn stored_version(crd: &Value) -> Option<&Value> {
    versions(crd).find(|version| version["storage"] == true)
}

/// The schema of `spec` in the version that is stored.
pub(super) fn spec_schema(crd: &Value) -> Option<&Value> {
    Some(&stored_version(crd)?["schema"]["openAPIV3Schema"]["properties"]["spec"])
}

/// The objects that a CRD defines, at the version in which they are stored.
pub fn stored_resource(crd: &Value) -> Option<Arc<Resource>> {
    let (spec, version) = (&crd["spec"], stored_version(crd)?);
    let api_version = format!("{}/{}", spec["group"].as_str()?, version["name"].as_str()?);
    Some(Arc::new(Resource {
        kind: Kind::new(&api_version, spec["names"]["kind"].as_str()?),
        plural: spec["names"]["plural"].as_str()?.into(),
        namespaced: spec["scope"] == "Namespaced",
        has_status: !version["subresources"]["status"].is_null(),
    }))
}

/// Whether bylaw made it. Any other is left alone.
pub fn is_ours(crd: &Value) -> bool {
    crd["metadata"]["labels"][MANAGED_BY_LABEL] == MANAGER
}

/// The objects of the kind that its rule serves.
pub(crate) fn selector(crd: &Value) -> Selector {
    crd["metadata"]["annotations"][SELECTOR_ANNOTATION].as_str().and_then(|text| text.parse().ok()).unwrap_or_default()
}

pub(crate) fn has_selector(crd: &Value, selector: &Selector) -> bool {
    crd["metadata"]["annotations"][SELECTOR_ANNOTATION].as_str().unwrap_or_default() == selector.to_string()
}

/// Puts the selector in a manifest or a patch, unless it is empty and `live` has none to overwrite.
pub(crate) fn set_selector(manifest: &mut Value, selector: &Selector, live: &Value) {
    if !selector.is_empty() || !has_selector(live, selector) {
        manifest["metadata"]["annotations"][SELECTOR_ANNOTATION] = selector.to_string().into();
    }
}
