//! The ClusterServiceVersion: how OLM installs a bundle, and how a console shows it.

use std::collections::BTreeSet;
use std::str::FromStr;

use semver::Version;
use serde::Serialize;
use serde_json::{Value, json};

use super::Operator;
use super::delivery::Delivery;
use super::history::{self, History};
use super::rbac::{Grants, Permissions, stays_in_namespace};
use super::scope::Scope;
use crate::kinds::Kind;
use crate::rule::crd::Crd;
use crate::rule::{RECORD_FIELD, Rule};

/// What people read about a package before they install it.
pub struct Listing {
    pub display_name: Option<String>,
    pub description: Option<String>,
    pub provider: Option<String>,
    pub keywords: Vec<String>,
    pub maintainers: Vec<Maintainer>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Maintainer {
    name: String,
    email: String,
}

impl FromStr for Maintainer {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.trim().strip_suffix('>').and_then(|text| text.rsplit_once('<'));
        match parts.map(|(name, email)| (name.trim(), email.trim())) {
            Some((name, email)) if !name.is_empty() && email.contains('@') => {
                Ok(Self { name: name.into(), email: email.into() })
            }
            _ => Err("write it as 'NAME <EMAIL>'"),
        }
    }
}

/// What one version's ClusterServiceVersion is made from.
pub(super) struct Csv<'a> {
    pub operator: &'a Operator,
    pub version: &'a Version,
    pub listing: &'a Listing,
    pub examples: &'a [Value],
    pub history: &'a History,
}

impl Csv<'_> {
    pub fn name(&self) -> String {
        format!("{}.v{}", self.operator.name, self.version)
    }

    pub fn manifest(&self, delivery: &Delivery) -> Value {
        let (operator, listing) = (self.operator, self.listing);
        let kinds: BTreeSet<_> = operator.rules.iter().map(|rule| rule.watch.kind.name.as_str()).collect();
        let description = (listing.description.clone())
            .unwrap_or_else(|| format!("An operator for {}.", Vec::from_iter(kinds).join(", ")));
        let mut csv = json!({
            "apiVersion": "operators.coreos.com/v1alpha1",
            "kind": "ClusterServiceVersion",
            "metadata": {
                "name": self.name(),
                "annotations": {
                    "alm-examples": json!(self.examples).to_string(),
                    history::ANNOTATION: json!(self.history).to_string(),
                    "capabilities": "Basic Install",
                    "containerImage": operator.image,
                    "description": description.lines().next().unwrap_or_default(),
                },
            },
            "spec": {
                "version": self.version.to_string(),
                "displayName": listing.display_name.as_ref().unwrap_or(&operator.name),
                "description": description,
                "keywords": listing.keywords,
                "maintainers": listing.maintainers,
                "customresourcedefinitions": {"owned": Vec::from_iter(operator.rules.iter().flat_map(|it| self.owned(it)))},
                "installModes": self.install_modes(),
                "install": {"strategy": "deployment", "spec": self.strategy(delivery)},
                "relatedImages": [{"name": "bylaw", "image": operator.image}],
            },
        });
        if let Some(provider) = &listing.provider {
            csv["spec"]["provider"] = json!({"name": provider});
        }
        csv
    }

    /// OLM wants a description of each version that a CRD serves.
    fn owned(&self, rule: &Rule) -> Vec<Value> {
        let Some(crd) = &rule.crd else { return Vec::new() };
        let carried = self.history.carried.iter().filter(|api| api.name == crd.name()).map(|api| api.version.as_str());
        crd.versions().chain(carried).map(|version| describe(rule, crd, version)).collect()
    }

    fn install_modes(&self) -> Value {
        let rules = &self.operator.rules;
        let confinable = rules.iter().all(|rule| stays_in_namespace(rule, rules));
        let limited = ["OwnNamespace", "SingleNamespace", "MultiNamespace"].map(|mode| (mode, confinable));
        let modes = limited.into_iter().chain([("AllNamespaces", true)]);
        modes.map(|(mode, supported)| json!({"type": mode, "supported": supported})).collect()
    }

    /// OLM grants `permissions` in the operator's namespace and in each that it serves.
    fn strategy(&self, delivery: &Delivery) -> Value {
        let (operator, scope) = (self.operator, Scope::OperatorGroup(self.version));
        let mut permissions = Permissions::of(&operator.rules, scope);
        let to_undo = self.history.to_undo(&operator.rules);
        to_undo.iter().for_each(|trace| permissions.add_undoing(trace));
        let Permissions { mut served, named, mut cluster } = permissions;
        served.absorb(Grants::at_home([operator.instance(None)]));
        // A bundle cannot put a Role in a namespace of its choice.
        named.into_values().for_each(|grants| cluster.absorb(grants));
        let spec = operator.deployment_spec(scope, None, delivery, &to_undo);
        let mut strategy = json!({"deployments": [{"name": operator.name, "label": operator.labels(), "spec": spec}]});
        for (key, grants) in [("permissions", served), ("clusterPermissions", cluster)] {
            let rules = grants.policy_rules();
            if !rules.is_empty() {
                strategy[key] = json!([{"serviceAccountName": operator.name, "rules": rules}]);
            }
        }
        strategy
    }
}

fn describe(rule: &Rule, crd: &Crd, version: &str) -> Value {
    let (kind, schema) = (&rule.watch.kind, crd.schema());
    let children: BTreeSet<_> = rule.children().filter_map(|(_, child)| versioned(&child.target.kind, rule)).collect();
    let resources = children.iter().map(|kind| json!({"kind": kind.name, "version": kind.version(), "name": ""}));
    json!({
        "name": crd.name(),
        "kind": kind.name,
        "version": version,
        "displayName": title(&kind.name),
        "description": schema["description"],
        "resources": Vec::from_iter(resources),
        "specDescriptors": descriptors(rule.renames.schema(crd), spec_widget),
        "statusDescriptors": descriptors(&schema["properties"]["status"], status_widget),
    })
}

/// A console asks the cluster for this very version, so a kind that a chart lists gets the one that the chart writes.
fn versioned(kind: &Kind, rule: &Rule) -> Option<Kind> {
    if !kind.has_any_version() {
        return Some(kind.clone());
    }
    let written = rule.charts().flat_map(|(_, it)| it.chart.survey().kinds.clone());
    written.map(|(api_version, name)| Kind::new(&api_version, &name)).find(|it| it.same_as(kind))
}

/// One for each field, with the console's widget for it where there is one.
fn descriptors(schema: &Value, widget: fn(&str, &Value) -> Option<&'static str>) -> Vec<Value> {
    let fields = schema["properties"].as_object().into_iter().flatten();
    let shown = fields.filter(|(name, _)| !matches!(name.as_str(), RECORD_FIELD | "observedGeneration"));
    let describe = |(name, field): (&String, &Value)| {
        let mut descriptor = json!({"path": name, "displayName": title(name)});
        if field["description"].is_string() {
            descriptor["description"] = field["description"].clone();
        }
        if let Some(widget) = widget(name, field) {
            descriptor["x-descriptors"] = json!([format!("urn:alm:descriptor:{widget}")]);
        }
        descriptor
    };
    shown.map(describe).collect()
}

fn spec_widget(_name: &str, field: &Value) -> Option<&'static str> {
    match field["type"].as_str()? {
        // The console makes a menu of the schema's own values.
        _ if field["enum"].is_array() => None,
        "boolean" => Some("com.tectonic.ui:booleanSwitch"),
        "integer" | "number" => Some("com.tectonic.ui:number"),
        "string" => Some("com.tectonic.ui:text"),
        _ => None,
    }
}

fn status_widget(name: &str, _field: &Value) -> Option<&'static str> {
    (name == "conditions").then_some("io.kubernetes.conditions")
}

/// `deploymentName` as `Deployment Name`.
fn title(name: &str) -> String {
    let mut title = String::new();
    for letter in name.chars() {
        match title.chars().next_back() {
            None => title.extend(letter.to_uppercase()),
            Some(last) if last.is_lowercase() && letter.is_uppercase() => title.extend([' ', letter]),
            Some(_) => title.push(letter),
        }
    }
    title
}
