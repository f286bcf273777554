//! A loaded chart, and what can be asked of it.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value as Json;

use super::builtins::{Capabilities, Release};
use super::coalesce::{Nulls, coalesce};
use super::error::Error;
use super::metadata::is_within;
use super::output::{self, Rendering};
use super::package::Package;
use super::source::Source;
use super::survey::{self, Survey};
use super::tree::Tree;
use super::variant::{self, Variant};
use crate::gotemplate::{Budget, Context, Evaluator, Host, Map, Str, Value, from_json, to_json};

const MAX_VARIANTS: usize = 16;

pub(crate) struct Chart {
    package: Package,
    tree: Tree,
    /// By the ids of the subcharts that are turned off.
    variants: Mutex<HashMap<Vec<usize>, Arc<Variant>>>,
}

impl Chart {
    /// Parses every template, so that a syntax error is found here.
    pub fn load(package: &Package) -> Result<Chart, Error> {
        let source = Source::load(&package.files)?;
        let refuse = |file, problem: &str| Err(Error::at(format!("{}/{file}", source.metadata.name.0), problem));
        let is_present = |name: &str| source.subcharts.iter().any(|subchart| subchart.metadata.name.0 == name);
        if source.metadata.is_library() {
            return refuse("Chart.yaml", "a library chart cannot be installed");
        } else if let Some(entry) = source.metadata.dependencies().iter().find(|entry| !is_present(&entry.name.0)) {
            let problem = format!("the dependency `{}` is not in charts/: run `helm dependency build`", entry.name.0);
            return refuse("Chart.yaml", &problem);
        } else if let Some(Err(problem)) = &source.schema {
            return refuse("values.schema.json", problem);
        }
        Ok(Chart { package: package.clone(), tree: Tree::new(source)?, variants: Mutex::default() })
    }

    pub fn name(&self) -> &str {
        &self.tree.source.metadata.name.0
    }

    pub fn version(&self) -> &str {
        &self.tree.source.metadata.version.0
    }

    pub fn package(&self) -> &Package {
        &self.package
    }

    /// Its own `values.yaml`, without the values of its subcharts.
    pub fn default_values(&self) -> Json {
        to_json(&Value::Map(self.tree.defaults.clone()), &mut Budget::default()).unwrap_or_default()
    }

    /// From `crds/` of the chart and of all its subcharts, enabled or not. They lack their `versions`.
    pub fn crds(&self) -> Vec<Json> {
        let mut crds = Vec::new();
        for crd in self.tree.crd_heads() {
            if !crds.contains(&crd) {
                crds.push(crd);
            }
        }
        crds
    }

    /// The same whole, which takes parsing them again.
    pub fn whole_crds(&self) -> Vec<Json> {
        self.tree.crds()
    }

    /// What the templates can do, whatever the values.
    pub fn survey(&self) -> Survey {
        survey::take(&self.tree)
    }

    /// Whole numbers in `values` are int64 to the templates, and all numbers of `values.yaml` are float64.
    pub fn render(
        &self,
        release: &Release,
        values: &Json,
        capabilities: &Capabilities,
        host: &mut dyn Host,
    ) -> Result<Rendering, Error> {
        self.check_kubernetes(&capabilities.version)?;
        Context::run(host, release.now, &capabilities.api_versions, |context| {
            self.render_in(context, release, values, capabilities)
        })
    }

    fn render_in(
        &self,
        context: &mut Context,
        release: &Release,
        values: &Json,
        capabilities: &Capabilities,
    ) -> Result<Rendering, Error> {
        let values = match from_json(values, &mut context.budget)? {
            Value::Map(values) => values,
            Value::Nil => Map::empty(),
            _ => return Err(Error::new("the values must be a map")),
        };
        let variant = self.variant(variant::disabled(&self.tree, &values)?)?;
        coalesce(&variant.tree, &values, Nulls::Remove)?;
        check_schemas(&variant.tree, &values, &mut context.budget)?;

        let scopes = variant.scopes(&values, &release.to_value(), &capabilities.to_value());
        let (mut evaluator, mut texts) = (Evaluator::new(context, &variant.library), Vec::new());
        for output in &variant.outputs {
            let text = evaluator.render(&Str::new(&*output.path), &output.enter(&scopes));
            texts.push((&output.path, text.map_err(|fault| Error::in_file(&output.path, fault))?));
        }
        let mut documents = Vec::new();
        for (path, text) in texts.into_iter().filter(|(path, _)| !path.ends_with("NOTES.txt")) {
            documents.extend(output::documents(path, &text, &mut context.budget)?);
        }
        Ok(Rendering { crds: variant.tree.crd_heads(), ..output::arrange(documents)? })
    }

    fn check_kubernetes(&self, version: &str) -> Result<(), Error> {
        let wanted = &self.tree.source.metadata.kube_version.0;
        if wanted.is_empty() || is_within(version, wanted) {
            return Ok(());
        }
        let problem = format!("the chart requires kubeVersion {wanted}, and this is Kubernetes {version}");
        Err(Error::at(format!("{}/Chart.yaml", self.name()), problem))
    }

    fn variant(&self, disabled: Vec<usize>) -> Result<Arc<Variant>, Error> {
        let mut variants = self.variants.lock();
        if let Some(variant) = variants.get(&disabled) {
            return Ok(variant.clone());
        } else if variants.len() >= MAX_VARIANTS {
            variants.clear();
        }
        let variant = Arc::new(Variant::new(&self.tree, &disabled)?);
        variants.insert(disabled, variant.clone());
        Ok(variant)
    }
}

fn check_schemas(chart: &Tree, values: &Map, budget: &mut Budget) -> Result<(), Error> {
    if let Some(schema) = &chart.source.schema {
        let json = to_json(&Value::Map(values.clone()), budget)?;
        let verdict = schema.as_ref().map_err(String::clone).and_then(|schema| schema.check(&json));
        verdict.map_err(|problem| Error::at(format!("{}/values.schema.json", chart.path), problem))?;
    }
    chart.children.iter().try_for_each(|child| match values.get(&child.name) {
        Some(Value::Map(inner)) => check_schemas(child, &inner, budget),
        _ => Ok(()),
    })
}

impl fmt::Debug for Chart {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Chart({} {}, {:?})", self.name(), self.version(), self.package)
    }
}
