//! Other controllers' CRDs, which `bylaw dev` installs before the engine looks for their kinds.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::input::{files, read_objects};
use crate::kinds::Kind;
use crate::object::json;
use crate::rule::{Rule, scope};
use crate::yaml::Node;

/// The CRDs among the objects to apply, but for the rules' own. What cannot be read is left for kubectl to report.
pub fn among(paths: &[PathBuf], rules: &[Arc<Rule>]) -> Vec<Value> {
    let objects = paths.iter().flat_map(|path| files(path)).flat_map(|file| read_objects(&file).unwrap_or_default());
    let is_foreign_crd = |object: &Value| {
        Kind::of(object).is("apiextensions.k8s.io", "CustomResourceDefinition")
            && kinds(object).all(|kind| scope::defining(&kind, rules).is_none())
    };
    objects.map(|object| Node::to_json(&object)).filter(is_foreign_crd).collect()
}

/// The kind of a CRD, at each version that it serves.
pub fn kinds(crd: &Value) -> impl Iterator<Item = Kind> {
    let spec = &crd["spec"];
    json::items(&spec["versions"]).iter().filter(|version| version["served"] == true).filter_map(|version| {
        let api_version = format!("{}/{}", spec["group"].as_str()?, version["name"].as_str()?);
        Some(Kind::new(&api_version, spec["names"]["kind"].as_str()?))
    })
}
