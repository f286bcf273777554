//! Turns rules into what installs them: plain manifests, or a bundle and a catalog for the Operator Lifecycle Manager.

mod bundle;
mod carried;
mod catalog;
mod config_map;
mod csv;
mod delivery;
mod earlier;
pub(crate) mod escalation;
mod folder;
mod history;
mod install;
mod pod;
mod rbac;
mod scope;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

pub use bundle::Bundle;
pub use catalog::Catalog;
pub use csv::{Listing, Maintainer};
pub(crate) use delivery::{Delivery, ImageFolder};
pub(crate) use earlier::{Earlier, overlooked};
pub(crate) use history::History;
pub use install::Install;
pub use pod::OWN_VARIABLES;

use self::carried::Api;
use self::scope::Scope;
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

    /// `carried` are versions to serve besides those that the rules list.
    fn crds(&self, carried: &BTreeSet<Api>) -> impl Iterator<Item = Value> {
        self.rules.iter().filter_map(|rule| {
            let crd = rule.crd.as_ref()?;
            let mut manifest = crd.manifest.clone();
            for api in carried.iter().filter(|api| api.name == crd.name()) {
                crate::rule::crd::versions::add(&mut manifest["spec"], &api.version, true);
            }
            crate::rule::crd::installed::set_selector(&mut manifest, &rule.watch.selector, &Value::Null);
            Some(manifest)
        })
    }

    /// OLM applies a bundle's ConfigMap before it checks the CRDs. Under one name for all versions, the running pod
    /// would load the rules of an upgrade that is then refused.
    fn config_map_name(&self, scope: Scope) -> String {
        match scope {
            Scope::Cluster | Scope::Namespaces(_) => format!("{}-rules", self.name),
            Scope::OperatorGroup(version) => format!("{}-rules-v{version}", self.name),
        }
    }

    fn config_map(&self, scope: Scope) -> Result<Value> {
        let mut config_map = self.object("v1", "ConfigMap", &self.config_map_name(scope));
        config_map::fill(&mut config_map, &self.files, &self.rules)?;
        Ok(config_map)
    }

    /// The CRDs in its charts' `crds/`, which it creates only where it may manage CRDs.
    pub(crate) fn crds_of_charts(&self) -> BTreeSet<&str> {
        let charts = self.rules.iter().flat_map(|rule| rule.charts());
        charts.flat_map(|(_, chart)| &chart.crds).map(String::as_str).collect()
    }
}
