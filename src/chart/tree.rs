//! A chart with its subcharts under the names by which it uses them. One source may stand under several aliases.

use std::sync::Arc;

use serde_json::Value as Json;

use super::error::Error;
use super::metadata::Dependency;
use super::source::Source;
use crate::gotemplate::{Map, Str};

const MAX_CHARTS: usize = 1000;

#[derive(Clone)]
pub(super) struct Tree {
    /// Its number among all charts of the whole tree.
    pub id: usize,
    pub name: Str,
    /// Such as `parent/charts/alias`.
    pub path: String,
    pub source: Arc<Source>,
    /// The values that lie under those of its parent or of the release. Never changed.
    pub defaults: Map,
    /// The entry of the parent's `Chart.yaml` that can turn it off.
    pub dependency: Option<Dependency>,
    pub children: Vec<Tree>,
}

impl Tree {
    pub fn new(source: Source) -> Result<Tree, Error> {
        let (source, mut count) = (Arc::new(source), 0);
        let name = &source.metadata.name.0;
        Tree::grow(&source, name, name.clone(), true, &mut count)
    }

    /// Helm reads aliases and conditions only as far down as every chart on the way lists its dependencies.
    fn grow(source: &Arc<Source>, name: &str, path: String, is_listed: bool, count: &mut usize) -> Result<Tree, Error> {
        let id = std::mem::replace(count, *count + 1);
        if id >= MAX_CHARTS {
            return Err(Error::at(path, format!("the subcharts are past the limit of {MAX_CHARTS}")));
        }
        let is_listed = is_listed && source.metadata.dependencies.is_some();
        let listed = if is_listed { source.metadata.dependencies() } else { &[] };
        let unlisted = source.subcharts.iter().filter(|it| !listed.iter().any(|entry| entry.is_met_by(&it.metadata)));
        let met = listed
            .iter()
            .filter_map(|entry| Some((source.subcharts.iter().find(|it| entry.is_met_by(&it.metadata))?, entry.key())));
        let mut children: Vec<Tree> = Vec::new();
        for (subchart, name) in unlisted.map(|it| (it, it.metadata.name.0.as_str())).chain(met) {
            let child = Tree::grow(subchart, name, format!("{path}/charts/{name}"), is_listed, count)?;
            // Two versions of one chart have the same paths, and the later takes them.
            children.retain(|earlier| earlier.name != child.name);
            children.push(Tree { dependency: listed.iter().find(|entry| entry.key() == name).cloned(), ..child });
        }
        let defaults = source.values.clone();
        Ok(Tree { id, name: Str::new(name), path, source: source.clone(), defaults, dependency: None, children })
    }

    /// This chart and all below it, each before its subcharts.
    pub fn all(&self) -> Vec<&Tree> {
        [self].into_iter().chain(self.children.iter().flat_map(Tree::all)).collect()
    }

    pub fn crd_heads(&self) -> Vec<Json> {
        self.all().iter().flat_map(|chart| chart.source.crd_heads.clone()).collect()
    }

    pub fn crds(&self) -> Vec<Json> {
        // Each was read once when the chart was loaded, so none fails here.
        self.all().iter().flat_map(|chart| chart.source.crds(&chart.path).unwrap_or_default()).collect()
    }
}
