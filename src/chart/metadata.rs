//! `Chart.yaml`, and the `requirements.yaml` of older charts.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

use crate::gotemplate::is_printable;
use crate::gotemplate::semver::{self, Version};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub name: Line,
    pub home: Line,
    pub sources: Option<Vec<Line>>,
    pub version: Line,
    pub description: Line,
    pub keywords: Option<Vec<Line>>,
    pub maintainers: Option<Vec<Maintainer>>,
    pub icon: Line,
    pub api_version: Line,
    pub condition: Line,
    pub tags: Line,
    pub app_version: Line,
    pub deprecated: Option<bool>,
    pub annotations: Option<BTreeMap<String, Json>>,
    pub kube_version: Line,
    pub dependencies: Option<Vec<Dependency>>,
    pub r#type: Line,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Maintainer {
    pub name: Line,
    pub email: Line,
    pub url: Line,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Dependency {
    pub name: Line,
    pub version: Line,
    pub repository: Line,
    pub condition: Line,
    pub tags: Option<Vec<Line>>,
    pub import_values: Option<Vec<Import>>,
    pub alias: Line,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "an entry of import-values must be a name, or have a child and a parent")]
pub(super) enum Import {
    Export(String),
    Paths { child: String, parent: String },
}

/// Any scalar, as one line of text.
#[derive(Clone, Debug, Default)]
pub(super) struct Line(pub String);

impl<'de> Deserialize<'de> for Line {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Line, D::Error> {
        let text =
            scalar_text(&Json::deserialize(reader)?).ok_or_else(|| serde::de::Error::custom("expected a string"))?;
        let spaced = text.chars().map(|rune| if rune.is_whitespace() { ' ' } else { rune });
        Ok(Line(spaced.filter(|rune| is_printable(*rune)).collect()))
    }
}

/// Helm takes a number or a boolean where it wants a string.
pub(super) fn scalar_text(json: &Json) -> Option<String> {
    match json {
        Json::Null => Some(String::new()),
        Json::String(text) => Some(text.clone()),
        Json::Bool(_) | Json::Number(_) => Some(json.to_string()),
        Json::Array(_) | Json::Object(_) => None,
    }
}

/// Whether both are well formed, and the version meets the constraint.
pub(super) fn is_within(version: &str, constraint: &str) -> bool {
    Version::parse(version).and_then(|version| semver::satisfies(&version, constraint)) == Some(true)
}

impl Metadata {
    pub fn new(json: Json) -> Result<Metadata, String> {
        let mut metadata = Metadata::deserialize(json).map_err(|error| error.to_string())?;
        if metadata.api_version.0.is_empty() {
            metadata.api_version.0 = "v1".into();
        }
        metadata.check().map(|()| metadata)
    }

    fn check(&self) -> Result<(), String> {
        if self.name.0.is_empty() || self.name.0.contains('/') {
            return Err("`name` is required, and may hold no `/`".into());
        } else if Version::parse(&self.version.0).is_none() {
            return Err("`version` is required, and must be a version such as 1.2.3".into());
        } else if !matches!(&*self.r#type.0, "" | "application" | "library") {
            return Err("`type` must be application or library".into());
        }
        let mut seen = BTreeSet::new();
        for dependency in self.dependencies() {
            if !dependency.alias.0.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
                return Err(format!("the alias of `{}` may hold only letters, digits, `_` and `-`", dependency.name.0));
            } else if !seen.insert(dependency.key()) {
                return Err(format!("more than one dependency has the name or alias `{}`", dependency.key()));
            }
        }
        Ok(())
    }

    pub fn dependencies(&self) -> &[Dependency] {
        self.dependencies.as_deref().unwrap_or_default()
    }

    pub fn is_library(&self) -> bool {
        self.r#type.0 == "library"
    }
}

impl Dependency {
    /// The subchart's name in its parent's values and in paths.
    pub fn key(&self) -> &str {
        if self.alias.0.is_empty() { &self.name.0 } else { &self.alias.0 }
    }

    pub fn is_met_by(&self, chart: &Metadata) -> bool {
        self.name.0 == chart.name.0 && is_within(&chart.version.0, &self.version.0)
    }

    /// Each import's path in the subchart's values, and in the parent's, where `.` is the top.
    pub fn imports(&self) -> impl Iterator<Item = (String, &str)> {
        self.import_values.iter().flatten().map(|import| match import {
            Import::Export(name) => (format!("exports.{name}"), "."),
            Import::Paths { child, parent } => (child.clone(), parent.as_str()),
        })
    }
}
