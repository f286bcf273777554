//! `.Release`, `.Capabilities` and `.Chart`, with the fields and types that Helm gives them.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::metadata::{Dependency, Line, Maintainer, scalar_text};
use super::tree::Tree;
use crate::gotemplate::{Field, ListType, Map, MapType, Record, Role, Value};

/// The Helm whose behaviour charts get.
const HELM_VERSION: &str = "v3.18.5";

#[derive(Clone, Debug)]
pub(crate) struct Release {
    pub name: String,
    pub namespace: String,
    pub revision: u32,
    /// Otherwise it is an upgrade.
    pub is_install: bool,
    /// What `now` gives.
    pub now: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Capabilities {
    /// Such as `v1.34.3`.
    pub version: String,
    /// Both `group/version` and `group/version/Kind`.
    pub api_versions: BTreeSet<String>,
}

fn record(type_name: &'static str, fields: impl Into<Vec<Field>>) -> Value {
    Value::Record(Arc::new(Record { type_name, fields: fields.into() }))
}

fn plain(name: &'static str, value: Value) -> Field {
    Field { name, role: Role::Always(name), value }
}

fn optional(name: &'static str, key: &'static str, value: Value) -> Field {
    Field { name, role: Role::UnlessEmpty(key), value }
}

fn line(name: &'static str, key: &'static str, text: &Line) -> Field {
    optional(name, key, Value::text(&text.0))
}

fn lines(all: &Option<Vec<Line>>) -> Value {
    let of = if all.is_some() { ListType::Strings } else { ListType::NilStrings };
    Value::list(of, all.iter().flatten().map(|line| Value::text(&line.0)).collect())
}

impl Release {
    pub(super) fn to_value(&self) -> Value {
        let entries = [
            ("IsInstall", Value::Bool(self.is_install)),
            ("IsUpgrade", Value::Bool(!self.is_install)),
            ("Name", Value::text(&self.name)),
            ("Namespace", Value::text(&self.namespace)),
            ("Revision", Value::int(self.revision.into())),
            ("Service", Value::text("Helm")),
        ];
        Value::Map(Map::from_pairs(MapType::Any, entries))
    }
}

impl Capabilities {
    pub(super) fn to_value(&self) -> Value {
        let mut numbers = self.version.trim_start_matches('v').split('.');
        let mut number = |name| plain(name, Value::text(numbers.next().unwrap_or("0")));
        let method = |name| Field { name, role: Role::Method, value: Value::text(&self.version) };
        let version = plain("Version", Value::text(&self.version));
        let kubernetes = [version, number("Major"), number("Minor"), method("GitVersion"), method("String")];
        let helm = [
            optional("Version", "version", Value::text(HELM_VERSION)),
            optional("GitCommit", "git_commit", Value::text("")),
            optional("GitTreeState", "git_tree_state", Value::text("")),
            optional("GoVersion", "go_version", Value::text("")),
        ];
        let fields = [
            plain("KubeVersion", record("chartutil.KubeVersion", kubernetes)),
            plain("APIVersions", Value::list(ListType::ApiVersions, Vec::new())),
            plain("HelmVersion", record("version.BuildInfo", helm)),
        ];
        record("*chartutil.Capabilities", fields)
    }
}

/// `.Chart`. It lists only the dependencies that are enabled.
pub(super) fn chart(chart: &Tree) -> Value {
    let metadata = &chart.source.metadata;
    let annotations = metadata.annotations.iter().flatten();
    let annotations =
        annotations.map(|(key, value)| (key.as_str(), Value::text(scalar_text(value).unwrap_or_default())));
    let maintainers = metadata.maintainers.iter().flatten().map(maintainer);
    let dependencies = enabled_dependencies(chart).map(dependency);
    let mut fields = vec![
        optional("Name", "name", Value::Str(chart.name.clone())),
        line("Home", "home", &metadata.home),
        optional("Sources", "sources", lines(&metadata.sources)),
        line("Version", "version", &metadata.version),
        line("Description", "description", &metadata.description),
        optional("Keywords", "keywords", lines(&metadata.keywords)),
        optional("Maintainers", "maintainers", Value::list(ListType::Pointers, maintainers.collect())),
        line("Icon", "icon", &metadata.icon),
        line("APIVersion", "apiVersion", &metadata.api_version),
        line("Condition", "condition", &metadata.condition),
        line("Tags", "tags", &metadata.tags),
        line("AppVersion", "appVersion", &metadata.app_version),
        optional("Deprecated", "deprecated", Value::Bool(metadata.deprecated == Some(true))),
        optional("Annotations", "annotations", Value::Map(Map::from_pairs(MapType::Strings, annotations))),
        line("KubeVersion", "kubeVersion", &metadata.kube_version),
        optional("Dependencies", "dependencies", Value::list(ListType::Pointers, dependencies.collect())),
        line("Type", "type", &metadata.r#type),
    ];
    let embedded = Field { name: "Metadata", role: Role::Method, value: record("chart.Metadata", fields.clone()) };
    fields.extend([plain("IsRoot", Value::Bool(chart.id == 0)), embedded]);
    record("struct { chart.Metadata; IsRoot bool }", fields)
}

pub(super) fn enabled_dependencies(chart: &Tree) -> impl Iterator<Item = &Dependency> {
    let is_enabled = |entry: &&Dependency| chart.children.iter().any(|child| *child.name == *entry.key().as_bytes());
    chart.source.metadata.dependencies().iter().filter(is_enabled)
}

fn maintainer(Maintainer { name, email, url }: &Maintainer) -> Value {
    record("*chart.Maintainer", [line("Name", "name", name), line("Email", "email", email), line("URL", "url", url)])
}

fn dependency(entry: &Dependency) -> Value {
    let imports = entry.imports().map(|(child, parent)| {
        Value::Map(Map::from_pairs(MapType::Strings, [("child", Value::text(child)), ("parent", Value::text(parent))]))
    });
    let fields = [
        Field { name: "Name", role: Role::Always("name"), value: Value::text(entry.key()) },
        line("Version", "version", &entry.version),
        Field { name: "Repository", role: Role::Always("repository"), value: Value::text(&entry.repository.0) },
        line("Condition", "condition", &entry.condition),
        optional("Tags", "tags", lines(&entry.tags)),
        optional("Enabled", "enabled", Value::Bool(true)),
        optional("ImportValues", "import-values", Value::list(ListType::Any, imports.collect())),
        line("Alias", "alias", &entry.alias),
    ];
    record("*chart.Dependency", fields)
}
