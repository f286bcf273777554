//! Finding the charts that rules name, and parsing each only once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::File;
use super::listing::{self, Listing};
use crate::chart::{Chart, Package};
use crate::object::dns_name;
use crate::yaml::{self, Source};

/// A chart as one file of rules names it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mention {
    pub file: PathBuf,
    pub written: String,
}

pub(crate) type Listings = BTreeMap<Mention, Arc<Listing>>;

/// What was found of each chart that the rules name.
#[derive(Debug, Default, Clone)]
pub(crate) struct Charts {
    pub listings: Listings,
    loaded: BTreeMap<Mention, Result<Arc<Chart>, String>>,
}

impl Charts {
    /// The listings of those that could be loaded.
    pub fn usable(&self) -> impl Iterator<Item = (&Mention, &Arc<Listing>)> {
        self.listings.iter().filter(|(mention, _)| self.loaded.get(*mention).is_some_and(Result::is_ok))
    }

    fn at(&self, listing: &Listing) -> Option<Arc<Chart>> {
        let (mention, _) = self.usable().find(|(_, other)| ***other == *listing)?;
        self.loaded.get(mention)?.clone().ok()
    }
}

/// The name of the archive, beside the rule, that stands in for a chart where there are no folders: in a ConfigMap.
pub(crate) fn packed_name(written: &str) -> String {
    format!("chart-{}.tgz", dns_name(written, 200))
}

impl Mention {
    /// Where the chart is now, and its files.
    fn list(&self) -> Arc<Listing> {
        let folder = self.file.parent().unwrap_or(Path::new(""));
        let (plain, packed) = (folder.join(&self.written), folder.join(packed_name(&self.written)));
        Arc::new(Listing::of(if !listing::is_there(&plain) && packed.exists() { packed } else { plain }))
    }
}

/// Lists the charts that these files name, also in rules that have mistakes.
pub(crate) fn list(files: &[File]) -> Listings {
    let mentions = files.iter().filter_map(|file| file.source.as_ref().ok()).flat_map(mentions);
    mentions.map(|mention| (mention.clone(), mention.list())).collect()
}

fn mentions(source: &Arc<Source>) -> Vec<Mention> {
    // This runs at every poll, and most files need not be parsed for it.
    let is_key = |(at, _): (usize, &str)| {
        !source.text[..at].ends_with(|it: char| it.is_alphanumeric() || it == '/')
            && source.text[at + "chart".len()..].trim_start_matches(['"', '\'', ' ']).starts_with(':')
    };
    let documents = source.text.match_indices("chart").any(is_key).then(|| yaml::read(source).ok()).flatten();
    let sections = documents.iter().flatten().flat_map(|it| [it.get("children"), it.at(&["finalize", "children"])]);
    let children = sections.flatten().filter_map(|section| section.map().ok()).flatten();
    let paths = children.filter_map(|child| child.value.get("chart")?.as_str());
    paths.map(|written| Mention { file: source.path.clone(), written: written.into() }).collect()
}

/// Reads charts for one version of the rules.
pub(super) struct Loader<'a> {
    earlier: &'a Charts,
    charts: Charts,
}

impl<'a> Loader<'a> {
    /// Each chart is taken only as it was listed.
    pub fn new(earlier: &'a Charts, listings: Listings) -> Loader<'a> {
        Loader { earlier, charts: Charts { listings, loaded: BTreeMap::new() } }
    }

    pub fn load(&mut self, file: &Path, written: &str) -> Result<Arc<Chart>, String> {
        let mention = Mention { file: file.into(), written: written.into() };
        let listing = self.charts.listings.get(&mention).cloned().unwrap_or_else(|| mention.list());
        let known = self.charts.at(&listing).or_else(|| self.earlier.at(&listing));
        let chart = known.map_or_else(|| self.read(&mention, &listing), Ok);
        self.charts.loaded.insert(mention, chart.clone());
        chart
    }

    fn read(&self, mention: &Mention, listing: &Listing) -> Result<Arc<Chart>, String> {
        let package = Package::read(&listing.path).map_err(|error| error.to_string())?;
        if *mention.list() != *listing {
            return Err("its files changed while they were read".into());
        }
        let mut parsed = self.charts.loaded.values().chain(self.earlier.loaded.values()).flatten();
        match parsed.find(|chart| chart.package().digest() == package.digest()) {
            Some(same) => Ok(same.clone()),
            None => Chart::load(&package).map(Arc::new).map_err(|error| error.to_string()),
        }
    }

    pub fn finish(self) -> Charts {
        self.charts
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use crate::rule::{self, RuleSet};

    #[test]
    fn a_chart_is_taken_only_as_it_was_listed_and_is_not_read_again_while_that_holds() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
        fs::create_dir(folder.path().join("web")).unwrap();
        write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
        let child = r#"{"chart": web, kinds: [Service]}"#;
        write("a.yaml", &format!("watch: {{apiVersion: a.example/v1, kind: A}}\nchildren: {{web: {child}}}"));
        let first = rule::load(folder.path());
        let again = |set: &RuleSet| set.update_with(first.files.clone(), first.charts.listings.clone());

        write("web/values.yaml", "size: 2");
        assert_eq!(again(&first).rules[0].digest, first.rules[0].digest);
        assert!(again(&RuleSet::default()).errors().any(|it| it.message.contains("changed while they were read")));
        assert_ne!(first.update(first.files.clone()).rules[0].digest, first.rules[0].digest);
    }
}
