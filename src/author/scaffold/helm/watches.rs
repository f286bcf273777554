//! A rule for each entry of a Helm operator's watches.yaml, which takes that operator's parents and releases over.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::copy::ChartCopy;
use super::draft::{Drafter, Frame, OPEN_SCHEMA};
use super::needs::Trust;
use super::overrides::Overrides;
use super::project::Project;
use crate::author::scaffold::Draft;
use crate::author::scaffold::edit::scalar;
use crate::kinds::Kind;
use crate::object::json::items;
use crate::object::{Selector, dns_name, is_dns_subdomain, is_dns_word};
use crate::yaml::{self, Diagnostic, Node};

/// Where the operator's image has the project.
const HOME: &str = "/opt/helm";
const RELEASE_NAMESPACE: &str = "RELEASE_NAMESPACE";
const KEYS: [&str; 6] = ["group", "version", "kind", "chart", "selector", "overrideValues"];
const FINALIZERS: &str = "[helm.sdk.operatorframework.io/uninstall-release, uninstall-helm-release]";
const REPORT: &str = r#"
lookups:
  # Reads nothing. It is an empty list once all the release's objects are there, and none while it waits for one.
  applied: {for: "it in children.release[:0]", apiVersion: @API_VERSION@, kind: @KIND@, name: "{{ metadata.name }}"}

status:
  # The Helm operator also kept the manifest here, with its Secrets. This clears it.
  deployedRelease: {name: "{{ metadata.name }}"}

conditions: # the Helm operator's, beside Ready, Reconciling and Stalled
  Initialized: {when: true}
  Deployed:
    when: lookups.applied is not none
    reason: "{{ 'NotInstalled' if lookups.applied is none else 'InstallSuccessful' }}"
  # These replace what it may have left on a parent. Delete them once every parent has been served, and they go.
  ReleaseFailed: &superseded {when: none, reason: Superseded, message: See the condition Stalled.}
  Irreconcilable: *superseded
"#;
const EXPECTED: &str = "  conditions: {Deployed: true}\n  status: {deployedRelease: {manifest: null}}\n";

/// Whether these are the documents of a watches.yaml. No manifest is a list.
pub(crate) fn is_watches(documents: &[Node]) -> bool {
    matches!(documents, [only] if only.list().is_ok())
}

pub(crate) struct Migration {
    /// Each with its rule's name.
    pub drafts: Vec<(String, Draft)>,
    pub charts: Vec<ChartCopy>,
    /// About the project as a whole.
    pub notes: Vec<String>,
}

/// One entry.
struct Watch<'a> {
    node: &'a Node,
    kind: Kind,
    chart: &'a Path,
}

impl Migration {
    /// `list` is the watches.yaml in `folder`.
    pub fn plan(list: &Node, folder: &Path, rules: &Path) -> Result<Migration> {
        let (project, watches) = (Project::read(folder)?, list.list()?.iter().map(Watch::read));
        let watches = watches.collect::<Result<Vec<_>, _>>()?;
        if watches.is_empty() {
            return Err(Diagnostic::error(&list.place, "this watches nothing").into());
        }
        let mut migration = Migration { drafts: Vec::new(), charts: Vec::new(), notes: Vec::new() };
        for (index, watch) in watches.iter().enumerate() {
            if watches[..index].iter().any(|other| other.kind.same_as(&watch.kind)) {
                let error = Diagnostic::error(&watch.node.place, format!("{} is watched twice", watch.kind.name));
                return Err(error
                    .help("one rule serves all versions of a kind: keep the entry of the stored one")
                    .into());
            }
            let mut name = watch.kind.name.to_lowercase();
            if watches.iter().filter(|other| other.kind.name.eq_ignore_ascii_case(&name)).count() > 1 {
                name = dns_name(&format!("{name}-{}", watch.kind.group().replace('.', "-")), 63);
            }
            let chart = folder.join(watch.chart.strip_prefix(HOME).unwrap_or(watch.chart));
            let chart = ChartCopy::plan(&chart, rules, &migration.charts)?;
            let mut draft = watch.draft(&name, &project, &chart)?;
            draft.notes.iter_mut().for_each(|note| *note = format!("{}: {note}", watch.kind.name));
            migration.drafts.push((name, draft));
            migration.charts.push(chart);
        }
        migration.notes = [
            "these have no counterpart: the rollback of a failed upgrade, which stalls its parent instead, and the \
             parents' annotations upgrade-force, rollback-force, uninstall-wait and reconcile-period",
            "the project's CRDs are left as they are in the cluster if you install with `bylaw manifests --no-crds`",
            "scale the Helm operator to zero before bylaw starts. Deleting its CRDs would delete every release",
        ]
        .map(String::from)
        .into();
        Ok(migration)
    }
}

impl<'a> Watch<'a> {
    fn read(node: &'a Node) -> Result<Watch<'a>, Diagnostic> {
        if let Some(entry) = node.map()?.iter().find(|entry| ["role", "playbook"].contains(&&*entry.key)) {
            let error = Diagnostic::error(&entry.place, "this is an Ansible operator's watch");
            return Err(error.help("only a watch with a `chart` can become a rule"));
        }
        let field = |key: &str, is_valid: fn(&str) -> bool| {
            let value =
                node.get(key).ok_or_else(|| Diagnostic::error(&node.place, format!("this watch has no `{key}`")))?;
            let text = value.string()?;
            is_valid(text)
                .then_some(text)
                .ok_or_else(|| Diagnostic::error(&value.place, format!("`{text}` is no {key}")))
        };
        let api_version = format!("{}/{}", field("group", is_dns_subdomain)?, field("version", is_dns_word)?);
        let kind = Kind::new(&api_version, field("kind", |text| is_dns_word(&text.to_lowercase()))?);
        Ok(Watch { node, kind, chart: field("chart", |text| !text.is_empty())?.as_ref() })
    }

    fn given(&self, key: &str) -> Option<&'a Node> {
        self.node.get(key).filter(|value| !value.is_null())
    }

    fn draft(&self, name: &str, project: &Project, chart: &ChartCopy) -> Result<Draft> {
        let (kind, crd, mut notes) = (&self.kind, project.crd(&self.kind), self.without_counterpart()?);
        let mut head =
            format!("# {}: made from a Helm operator's watches.yaml, whose releases it takes over.\n", kind.name);
        head += &format!(
            "name: {}\nwatch:\n  apiVersion: {}\n  kind: {}\n",
            scalar(name),
            kind.api_version,
            scalar(&kind.name)
        );
        let selector = self.selector()?;
        head.extend(selector.iter().map(|selector| format!("  selector: {selector}\n")));
        head += &format!(
            "  removeFinalizers: {FINALIZERS}\n\ncrd: # one that is in the cluster already is left as it is\n"
        );
        head += &api(kind, crd, &mut notes)?;

        let mut overrides =
            Overrides::read(self.given("overrideValues").map(Node::map).transpose()?.unwrap_or_default())?;
        let mut options = String::new();
        if !overrides.values.is_null() {
            options += &format!(
                "    values: # `overrideValues` win over the spec\n      $merge: spec\n{}",
                indented(&overrides.values, 6)?
            );
        }
        if crd.is_some_and(|crd| crd["scope"] == "Cluster") {
            options += &format!("    namespace: \"{{{{ env.{RELEASE_NAMESPACE} }}}}\"\n");
            overrides.variables.insert(RELEASE_NAMESPACE.into());
            notes.push(format!("its parents have no namespace: give that of their releases in {RELEASE_NAMESPACE}"));
        }
        options += "    adopt: true # takes over the release with the parent's name\n";
        let (declared, env) = variables(&overrides, project, &mut notes);
        notes.extend(overrides.notes);

        let sample = sample(kind, project, selector.as_ref());
        let tail = REPORT.replace("@API_VERSION@", &kind.api_version).replace("@KIND@", &scalar(&kind.name));
        let expected = EXPECTED.into();
        let frame = Frame { head: head + &declared, options, tail, trust: Trust::Given, sample, env, expected };
        let mut draft = Drafter::new(frame, chart)?.draft()?;
        draft.notes.extend(notes);
        Ok(draft)
    }

    /// None if it selects all.
    fn selector(&self) -> Result<Option<Value>, Diagnostic> {
        let Some(node) = self.given("selector") else { return Ok(None) };
        // The operator ignores any other key, and so serves every parent.
        if let Some(entry) = node.map()?.iter().find(|it| !["matchLabels", "matchExpressions"].contains(&&*it.key)) {
            let error = Diagnostic::error(&entry.place, format!("the Helm operator ignores `{}` here", entry.key));
            return Err(error.help("put labels under `matchLabels`, or remove it"));
        }
        let mut written = node.with_numbers_as_written().to_json();
        crate::object::json::drop_nulls(&mut written);
        let selector = Selector::from_json(&written).map_err(|why| Diagnostic::error(&node.place, why))?;
        Ok((!selector.is_empty()).then_some(written))
    }

    fn without_counterpart(&self) -> Result<Vec<String>, Diagnostic> {
        let notes = self.node.map()?.iter().filter(|entry| !KEYS.contains(&&*entry.key)).filter_map(|entry| {
            let why = match &*entry.key {
                "watchDependentResources" if entry.value.to_json() != false => return None,
                "watchDependentResources" => "the chart's objects are always watched and repaired",
                "reconcilePeriod" => "watches drive all work, and nothing polls",
                "dryRunOption" => "`lookup` always reads the cluster",
                _ => "it is not a key that bylaw knows",
            };
            Some(format!("`{}` has no counterpart: {why}", entry.key))
        });
        Ok(notes.collect())
    }
}

/// The lines under `crd`, from the spec of the project's CRD.
fn api(kind: &Kind, crd: Option<&Value>, notes: &mut Vec<String>) -> Result<String> {
    let Some(crd) = crd else {
        let plural = kind.guess_plural();
        notes.push(format!("config/crd has no CRD for it, so it is taken to be namespaced, with the plural {plural}"));
        return Ok(format!("  plural: {}\n{OPEN_SCHEMA}", scalar(&plural)));
    };
    let versions = items(&crd["versions"]).iter().filter(|version| version["served"] != false);
    let (own, others): (Vec<_>, Vec<_>) = versions.partition(|version| version["name"] == kind.version());
    let (names, others) = (&crd["names"], Value::from_iter(others.iter().map(|version| version["name"].clone())));
    let mut lines = String::new();
    for (key, value) in [
        ("plural", &names["plural"]),
        ("scope", &crd["scope"]),
        ("shortNames", &names["shortNames"]),
        ("categories", &names["categories"]),
        ("versions", &others),
    ] {
        let written = value.as_str().map(scalar).or_else(|| items(value).first().map(|_| value.to_string()));
        lines.extend(written.map(|written| format!("  {key}: {written}\n")));
    }
    let own = own.first().copied().unwrap_or(&Value::Null);
    if !items(&own["additionalPrinterColumns"]).is_empty() || !own["subresources"]["scale"].is_null() {
        notes.push(
            "its CRD's columns and scale are not copied; write `crd.columns` and `crd.scale` if bylaw is to install it"
                .into(),
        );
    }
    // Its defaults are values too, and its checks hold in tests.
    let schema = &own["schema"]["openAPIV3Schema"]["properties"]["spec"];
    Ok(lines
        + &if schema["properties"].is_object() {
            format!("  openAPI:\n{}", indented(schema, 4)?)
        } else {
            OPEN_SCHEMA.into()
        })
}

/// The rule's `env`, and a test's values for the variables that have no default.
fn variables(overrides: &Overrides, project: &Project, notes: &mut Vec<String>) -> (String, BTreeMap<String, String>) {
    let (mut lines, mut examples) = (String::new(), BTreeMap::new());
    for name in &overrides.variables {
        // Unset, the Helm operator takes it for empty. Here that would change every release because of a forgotten flag.
        let default = project.variable(name).or(overrides.optional.contains(name).then_some(""));
        lines += &format!("  {}: {}\n", scalar(name), json!(default));
        if default.is_none() {
            examples.insert(name.clone(), if name == RELEASE_NAMESPACE { "default" } else { "example" }.into());
        }
    }
    if lines.is_empty() {
        return (lines, examples);
    }
    let names = Vec::from_iter(overrides.variables.iter().map(String::as_str)).join(", ");
    notes.push(format!("give bylaw the values that the running operator has for {names}, with `manifests --env`"));
    (format!("\nenv: # each with its default; null if it must be set\n{lines}"), examples)
}

/// The project's own, or an empty one, with the labels that make it a parent.
fn sample(kind: &Kind, project: &Project, selector: Option<&Value>) -> Value {
    let mut sample =
        json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": "sample"}, "spec": {}});
    if let Some(given) = project.sample(kind) {
        sample["metadata"]["name"] = given["metadata"]["name"].clone();
        sample["spec"] = given["spec"].as_object().cloned().unwrap_or_default().into();
    }
    let selector = selector.unwrap_or(&Value::Null);
    let demanded = items(&selector["matchExpressions"]).iter().filter_map(|it| match it["operator"].as_str()? {
        "In" => Some((it["key"].as_str()?, it["values"][0].clone())),
        "Exists" => Some((it["key"].as_str()?, "sample".into())),
        _ => None,
    });
    let equal = selector["matchLabels"].as_object().into_iter().flatten().map(|(key, it)| (key.as_str(), it.clone()));
    for (key, value) in demanded.chain(equal) {
        sample["metadata"]["labels"][key] = value.as_str().map_or_else(|| value.to_string(), String::from).into();
    }
    sample
}

fn indented(value: &Value, spaces: usize) -> Result<String> {
    Ok(yaml::write(value)?.lines().map(|line| format!("{:spaces$}{line}\n", "")).collect())
}
