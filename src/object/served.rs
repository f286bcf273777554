//! All that a cluster serves.

use std::collections::BTreeSet;

use super::digest::Digest;
use crate::kinds::{self, Kind};

/// The version of Kubernetes whose kinds are built in.
const BUILT_IN_VERSION: &str = "v1.34.0";

#[derive(Debug)]
pub struct Served {
    /// Such as `v1.34.3`.
    pub(crate) version: String,
    /// Each `GROUP/VERSION`, and each `GROUP/VERSION/KIND`.
    pub(crate) api_versions: BTreeSet<String>,
    pub(crate) digest: u64,
}

impl Served {
    pub(crate) fn new(version: String, api_versions: BTreeSet<String>) -> Served {
        let digest = Digest::of(&Vec::from_iter(api_versions.iter().chain([&version]).map(String::as_str)));
        Served { version, api_versions, digest }
    }

    /// The built-in kinds, and these.
    pub(crate) fn without_cluster(more: impl IntoIterator<Item = Kind>) -> Served {
        let all = kinds::builtins().iter().map(|known| Kind::new(known.api_version, known.kind)).chain(more);
        let entries = all.flat_map(|kind| [format!("{}/{}", kind.api_version, kind.name), kind.api_version]);
        Served::new(BUILT_IN_VERSION.into(), entries.collect())
    }
}
