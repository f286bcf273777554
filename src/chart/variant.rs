//! A chart with some of its subcharts turned off, and all that follows from that alone, ready for many renders.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::builtins::{self, enabled_dependencies};
use super::coalesce::{Nulls, at_path, coalesce, fill};
use super::error::Error;
use super::metadata::Dependency;
use super::source::is_partial;
use super::tree::Tree;
use crate::gotemplate::{Library, Map, MapType, Str, Value};

/// No longer path leads to values that a template could walk.
const MAX_IMPORT_DEPTH: usize = 100;

pub(super) struct Variant {
    /// Only the enabled charts, with imported values among their defaults.
    pub tree: Tree,
    pub library: Library,
    /// In the order in which Helm renders them, which shows when one changes the values.
    pub outputs: Vec<Output>,
    /// `.Chart`, by the chart's id.
    charts: BTreeMap<usize, Value>,
}

/// A template that is rendered for its own sake.
pub(super) struct Output {
    pub path: Arc<str>,
    pub chart: usize,
    /// `.Template`. Never changed.
    pub template: Map,
}

/// The top-level `.` of each chart, by its id.
pub(super) type Scopes = BTreeMap<usize, Map>;

/// The ids of the subcharts that conditions and tags turn off. `values` is not changed.
pub(super) fn disabled(tree: &Tree, values: &Map) -> Result<Vec<usize>, Error> {
    let mut ids = Vec::new();
    let is_optional = |entry: &Dependency| !entry.condition.0.is_empty() || entry.tags.is_some();
    if tree.all().iter().filter_map(|chart| chart.dependency.as_ref()).any(is_optional) {
        let values = values.lazy_copy();
        coalesce(tree, &values, Nulls::Remove)?;
        find_disabled(tree, &values, std::slice::from_ref(&values), &mut ids);
    }
    Ok(ids)
}

/// `tag_holders` are the values that may have `tags`, with those that win first.
fn find_disabled(chart: &Tree, values: &Map, tag_holders: &[Map], ids: &mut Vec<usize>) {
    let flag = |found: Option<Value>| if let Some(Value::Bool(truth)) = found { Some(truth) } else { None };
    let tag = |name: &str| flag(tag_holders.iter().find_map(|it| it.get(b"tags")?.as_map()?.get(name.as_bytes())));
    for child in &chart.children {
        let verdict = child.dependency.as_ref().and_then(|entry| {
            let by_condition = entry.condition.0.trim().split(',').find_map(|path| flag(at_path(values, path)));
            by_condition.or_else(|| entry.tags.iter().flatten().filter_map(|name| tag(&name.0)).max())
        });
        if verdict == Some(false) {
            ids.push(child.id);
        } else if let Some(Value::Map(inner)) = values.get(&child.name) {
            find_disabled(child, &inner, &[tag_holders, &[child.defaults.lazy_copy()]].concat(), ids);
        }
    }
}

impl Variant {
    pub fn new(whole: &Tree, disabled: &[usize]) -> Result<Variant, Error> {
        let mut tree = whole.clone();
        prepare(&mut tree, disabled)?;
        let (all, mut files) = (tree.all(), Vec::new());
        for chart in &all {
            let placed = |path| Arc::<str>::from(format!("{}/{path}", chart.path));
            files.extend(chart.source.templates.iter().map(|(path, file)| (placed(path), file, chart)));
        }
        // The deepest first, so that a parent's definitions replace those of its subcharts.
        files.sort_by_cached_key(|(path, ..)| std::cmp::Reverse((path.matches('/').count(), path.clone())));
        let (mut library, mut outputs) = (Library::default(), Vec::new());
        for (path, file, chart) in files {
            library.add(&path, file);
            if !is_partial(&path) {
                let entries =
                    [("BasePath", Value::text(format!("{}/templates", chart.path))), ("Name", Value::text(&*path))];
                outputs.push(Output { template: Map::from_pairs(MapType::Values, entries), path, chart: chart.id });
            }
        }
        let charts = all.iter().map(|chart| (chart.id, builtins::chart(chart))).collect();
        Ok(Variant { tree, library, outputs, charts })
    }

    /// `values` must be coalesced.
    pub fn scopes(&self, values: &Map, release: &Value, capabilities: &Value) -> Scopes {
        let mut scopes = Scopes::new();
        self.add_scope(&self.tree, values, [release, capabilities], &mut scopes);
        scopes
    }

    fn add_scope(
        &self,
        chart: &Tree,
        values: &Map,
        shared @ [release, capabilities]: [&Value; 2],
        scopes: &mut Scopes,
    ) -> Map {
        let mut subcharts = Vec::new();
        for child in &chart.children {
            let inner = values.get(&child.name).and_then(|it| it.as_map().cloned()).unwrap_or_else(Map::empty);
            subcharts.push((child.name.clone(), Value::Map(self.add_scope(child, &inner, shared, scopes))));
        }
        let entries = [
            ("Capabilities", capabilities.clone()),
            ("Chart", self.charts.get(&chart.id).cloned().unwrap_or(Value::Nil)),
            ("Files", Value::Map(chart.source.files.lazy_copy())),
            ("Release", release.clone()),
            ("Subcharts", Value::Map(Map::new(MapType::Any, subcharts))),
            ("Values", Value::Map(values.typed(MapType::Values))),
        ];
        let scope = Map::from_pairs(MapType::Any, entries);
        scopes.insert(chart.id, scope.typed(MapType::Values));
        scope
    }
}

impl Output {
    /// The `.` with which it starts.
    pub fn enter(&self, scopes: &Scopes) -> Value {
        scopes.get(&self.chart).map_or(Value::Nil, |scope| {
            scope.change(&Str::new("Template"), Some(Value::Map(self.template.lazy_copy())));
            Value::Map(scope.clone())
        })
    }
}

/// Takes the disabled subcharts out, and puts what `import-values` brings under each chart's own values.
fn prepare(chart: &mut Tree, disabled: &[usize]) -> Result<(), Error> {
    chart.children.retain(|child| !disabled.contains(&child.id));
    chart.children.iter_mut().try_for_each(|child| prepare(child, disabled))?;
    if enabled_dependencies(chart).next().is_none() {
        return Ok(());
    }
    let (values, imported) = (Map::empty(), Map::empty());
    coalesce(chart, &values, Nulls::Keep)?;
    for entry in enabled_dependencies(chart) {
        for (from, to) in entry.imports() {
            let Some(Value::Map(table)) = at_path(&values, &format!("{}.{from}", entry.key())) else { continue };
            let names = to.rsplit('.').take(if to == "." { 0 } else { MAX_IMPORT_DEPTH });
            let wrapped =
                names.fold(table.lazy_copy(), |inner, name| Map::from_pairs(MapType::Any, [(name, Value::Map(inner))]));
            fill(&imported, &wrapped, Nulls::Keep);
        }
    }
    chart.defaults = values.lazy_copy();
    fill(&chart.defaults, &imported, Nulls::Keep);
    Ok(())
}
