//! Finding the charts that rules name, and parsing each only once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::chart::{Chart, Package};
use crate::object::dns_name;

/// What was found at each path that a rule names.
#[derive(Debug, Default, Clone)]
pub(crate) struct Charts {
    by_path: BTreeMap<PathBuf, Result<Arc<Chart>, String>>,
}

/// The name of the archive, beside the rule, that stands in for a chart where there are no folders: in a ConfigMap.
pub(crate) fn packed_name(written: &str) -> String {
    format!("chart-{}.tgz", dns_name(written, 200))
}

/// Where the chart is that a rule's file names.
pub(crate) fn locate(rule_file: &Path, written: &str) -> PathBuf {
    let folder = rule_file.parent().unwrap_or(Path::new(""));
    let (plain, packed) = (folder.join(written), folder.join(packed_name(written)));
    if !plain.exists() && packed.exists() { packed } else { plain }
}

/// Reads charts for one version of the rules.
pub(super) struct Loader<'a> {
    pub earlier: &'a Charts,
    pub loaded: Charts,
}

impl Loader<'_> {
    pub fn load(&mut self, path: PathBuf) -> Result<Arc<Chart>, String> {
        if let Some(known) = self.loaded.by_path.get(&path) {
            return known.clone();
        }
        let parsed = || self.loaded.by_path.values().chain(self.earlier.by_path.values()).flatten();
        let chart = Package::read(&path).and_then(|package| {
            let same = parsed().find(|chart| chart.package().digest() == package.digest());
            same.cloned().map_or_else(|| Chart::load(&package).map(Arc::new), Ok)
        });
        self.loaded.by_path.entry(path).or_insert(chart.map_err(|error| error.to_string())).clone()
    }
}
