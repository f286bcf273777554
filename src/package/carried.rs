//! The API versions that a bundle goes on serving for its package's earlier versions.
//!
//! A cluster may have stored parents in any of them, and OLM refuses an upgrade to a CRD that lacks such a version.

use std::collections::BTreeSet;
use std::sync::Arc;

use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::object::json::items;
use crate::rule::Rule;

/// One version of one CRD, as a ClusterServiceVersion names it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Api {
    /// `PLURAL.GROUP`
    pub name: String,
    pub version: String,
}

/// The APIs of a version that was bundled before.
pub struct Provided {
    pub version: Version,
    pub apis: BTreeSet<Api>,
    /// Whether no cluster has anything left of the versions before it.
    pub forgets: bool,
}

/// Those in a ClusterServiceVersion's `customresourcedefinitions`.
pub fn owned(descriptions: &Value) -> BTreeSet<Api> {
    items(&descriptions["owned"]).iter().filter_map(|api| Api::deserialize(api).ok()).collect()
}

/// All that the versions before this one serve.
pub fn served_before(provided: &[Provided], version: &Version) -> BTreeSet<Api> {
    let earlier = || provided.iter().filter(|it| it.version < *version);
    let start = earlier().filter(|it| it.forgets).map(|it| &it.version).max();
    earlier().filter(|it| Some(&it.version) >= start).flat_map(|it| &it.apis).cloned().collect()
}

/// Those of `apis` whose CRD the rules define without that version.
pub fn unlisted(mut apis: BTreeSet<Api>, rules: &[Arc<Rule>]) -> BTreeSet<Api> {
    let crds = || rules.iter().filter_map(|rule| rule.crd.as_ref());
    apis.retain(|api| crds().any(|crd| crd.name() == api.name && crd.versions().all(|name| name != api.version)));
    apis
}
