//! Turns rules into what installs them: plain manifests, or a bundle and a catalog for the Operator Lifecycle Manager.

mod bundle;
mod catalog;
mod config_map;
mod csv;
mod folder;
mod install;
mod pod;
mod rbac;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

pub use bundle::Bundle;
pub use catalog::Catalog;
pub use csv::{Listing, Maintainer};
pub use install::Install;
pub use pod::OWN_VARIABLES;

use crate::rule::Rule;
use crate::yaml::Source;

/// Rules, and the pod that runs them.
pub struct Operator {
    /// Of the Deployment and its ServiceAccount, and the start of every other name.
    pub name: String,
    pub image: String,
    pub replicas: u16,
    pub env: BTreeMap<String, String>,
    pub rules: Vec<Arc<Rule>>,
    /// What the rules were read from, libraries included.
    pub files: Vec<Arc<Source>>,
}

impl Operator {
    fn labels(&self) -> Value {
        json!({"app.kubernetes.io/name": "bylaw", "app.kubernetes.io/instance": self.name})
    }

    fn object(&self, api_version: &str, kind: &str, name: &str) -> Value {
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "labels": self.labels()}})
    }

    fn crds(&self) -> impl Iterator<Item = &Value> {
        self.rules.iter().filter_map(|rule| Some(&rule.crd.as_ref()?.manifest))
    }

    fn config_map_name(&self) -> String {
        format!("{}-rules", self.name)
    }

    fn config_map(&self) -> Result<Value> {
        let mut config_map = self.object("v1", "ConfigMap", &self.config_map_name());
        config_map["data"] = json!(config_map::data(&self.files)?);
        Ok(config_map)
    }
}
