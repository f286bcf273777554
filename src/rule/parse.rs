//! One document to a rule: the top-level keys.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::charts::Loader;
use super::format::check_format;
use super::keys;
use super::library::{Imports, Library};
use super::section::Section;
use super::{
    Action, Condition, DeclaredScope, ENGINE_CONDITIONS, EnvVar, Finalize, Inputs, Origin, RECORD_FIELD, Rollout, Rule,
    StatusPart, Step, Watch, crd, health, kind, order, reads, scope, secrecy, steps, time,
};
use crate::kinds::Kind;
use crate::object::digest::Digest;
use crate::object::{Selector, is_dns_label, is_label_value};
use crate::template::health::Table;
use crate::template::{Compiler, MapTree, Read, Tree};
use crate::yaml::{Diagnostic, Diagnostics, Node, Place};

const DEFAULT_ROLLOUT_TIMEOUT: Duration = Duration::from_secs(600);
/// Vars, lookups, children and patches together.
const MAX_STEPS: usize = 1000;

/// The rule, unless it has an error. Either way every mistake is in `found`.
pub(super) fn rule(
    node: &Node,
    libraries: &BTreeMap<String, Arc<Library>>,
    charts: &mut Loader,
    found: &mut Diagnostics,
) -> Option<Rule> {
    if node.entry("watch").is_none() && node.entry("apiVersion").is_some() && node.entry("metadata").is_some() {
        let error = Diagnostic::error(&node.place, "this is a Kubernetes object, not a rule");
        found.push(
            error.help("keep parents and other manifests outside the rules folder, or name one file with --rules"),
        );
        return None;
    }
    let errors = found.errors();
    let top = Section::new(node, keys::RULE, "a rule", &node.place, found);
    if !check_format(&top, found) {
        return None;
    }
    let imports = Imports::new(&top, libraries, found);
    let mut scopes = Vec::new();
    let watch = watch(&top, &mut scopes, found);
    let finalize = top.section("finalize", keys::FINALIZE, found);
    let status = status(&top, found);
    let parent = crd::Parent {
        kind: &watch.kind,
        group_place: &node.at(&["watch", "apiVersion"]).unwrap_or(node).place,
        plural: watch.plural.as_deref(),
        status_keys: status.iter().filter_map(|part| part.key.as_deref()).collect(),
        has_computed_status_keys: status.iter().any(|part| part.key.is_none()),
    };
    let (crd, renames) =
        top.section("crd", keys::CRD, found).map(|it| crd::parse(&it, &parent, &imports.types, found)).unzip();
    let own_health = health::parse(&top, found);
    let health = imports.health.iter().copied().chain(&own_health);
    let mut rule = Rule {
        name: top.string("name", found).map_or_else(|| watch.kind.name.to_lowercase(), String::from),
        formerly: Vec::new(),
        place: top.place("watch").clone(),
        digest: 0,
        revision: 0,
        reads_parent: false,
        crd,
        renames: renames.unwrap_or_default(),
        env: env(&top, found),
        steps: steps::parse(&top, finalize.as_ref(), &watch.kind, (charts, &mut scopes), found),
        scopes,
        dependents: Default::default(),
        expire: time::expire(&top, found),
        timing: Default::default(),
        former_finalizers: former_finalizers(&top, found),
        health: Table(health.map(|it| (it.pattern.clone(), it.check.clone())).collect()),
        conditions: conditions(&top, found),
        finalize: finalize.map(|section| Finalize {
            timeout: section.duration("timeout", found),
            ordered: section.flag("ordered", found),
        }),
        permissions: permissions(&top, found),
        rollout: rollout(&top, found),
        status,
        watch,
    };
    name(&top, &mut rule, found);
    // Values can add a delete hook that the chart's files do not show.
    for step in rule.steps.iter_mut().filter(|_| rule.finalize.as_ref().is_some_and(|it| !it.ordered)) {
        if let Action::Child(child) = &mut step.action
            && let Origin::Chart(chart) = &mut child.origin
        {
            chart.has_delete_hooks = true;
        }
    }
    if rule.charts().any(|(_, chart)| chart.has_delete_hooks) {
        rule.finalize.get_or_insert(Finalize { timeout: None, ordered: false });
    }
    let mut imported = import_vars(&mut rule, &imports);
    imported.extend(imports.health.iter().map(|it| serde_json::json!([it.written.key, it.written.value.to_json()])));
    imported.extend(rule.charts().map(|(_, it)| Value::from(it.chart.package().digest())));
    if rule.steps.len() > MAX_STEPS {
        let message = format!("the rule is past the limit of {MAX_STEPS} vars, lookups and children");
        found.push(Diagnostic::error(&rule.place, message).help("use `for`, or split the rule"));
        return None;
    }
    rule.reads_parent = reads::all(&rule).iter().any(|read| read.root == "parent");
    scope::check(&rule, found);
    reads::check(&rule, &imports, found);
    if order::arrange(&mut rule, found) {
        secrecy::check(&mut rule, found);
        time::find_scheduled_jobs(&mut rule);
        super::projections::find(&mut rule);
    }

    let mut written = node.to_json();
    let rollout = written.as_object_mut().and_then(|keys| keys.remove("rollout"));
    let crd = rule.crd.as_ref().map(crd::Crd::revised_manifest);
    rule.revision = Digest::of_json(&serde_json::json!([written, imported, crd, steps::spellings(&rule)]));
    rule.digest = Digest::of_json(&serde_json::json!([rule.revision, rollout, steps::selectors(&rule)]));
    (found.errors() == errors).then_some(rule)
}

fn name(top: &Section, rule: &mut Rule, found: &mut Diagnostics) {
    let formerly = top.strings("formerly", found);
    let written = top.get("name").map(|node| (rule.name.clone(), node.place.clone()));
    for (name, place) in written.iter().chain(&formerly).filter(|(name, _)| !is_dns_label(name)) {
        let help = "use at most 63 lower-case letters, digits and `-`";
        found.push(Diagnostic::error(place, format!("`{name}` cannot be a rule's name")).help(help));
    }
    rule.formerly = formerly.into_iter().map(|(name, _)| name).filter(|name| *name != rule.name).collect();
}

fn watch(top: &Section, scopes: &mut Vec<DeclaredScope>, found: &mut Diagnostics) -> Watch {
    let Some(section) = top.section("watch", keys::WATCH, found) else {
        return Watch { kind: Kind::new("", ""), plural: None, selector: Selector::default() };
    };
    let selector = section.get("selector").and_then(|node| {
        let parsed = Selector::from_json(&node.with_numbers_as_written().to_json());
        found.keep(parsed.map_err(|message| Diagnostic::error(&node.place, message).help(steps::SELECTOR_HELP)))
    });
    // That a kind is unknown is no news where the rule defines it.
    let mut about_kind = Diagnostics::default();
    let kind = kind::parse(section.get("apiVersion"), section.get("kind"), &mut about_kind);
    about_kind.into_sorted().into_iter().filter(|it| it.is_error() || !top.has("crd")).for_each(|it| found.push(it));
    scopes.extend(kind::scope(&section, &kind, found));
    Watch { kind, plural: kind::plural(&section, found), selector: selector.unwrap_or_default() }
}

fn former_finalizers(top: &Section, found: &mut Diagnostics) -> Vec<String> {
    let watch = top.section("watch", keys::WATCH, &mut Diagnostics::default());
    let written = watch.map(|watch| watch.strings("removeFinalizers", found)).unwrap_or_default();
    for (name, place) in &written {
        if ["orphan", "foregroundDeletion", "kubernetes"].contains(&&**name) || name.starts_with("bylaw.dev/") {
            let error = Diagnostic::error(place, format!("`{name}` is no former operator's finalizer"));
            found.push(error.help("leave it out; to rename a rule, use `formerly`"));
        }
    }
    written.into_iter().map(|(name, _)| name).collect()
}

fn env(top: &Section, found: &mut Diagnostics) -> BTreeMap<String, EnvVar> {
    let variables = top.entries("env", found).iter().map(|entry| {
        let default = (!entry.value.is_null()).then(|| found.keep(entry.value.text()).unwrap_or_default().to_owned());
        (entry.key.clone(), EnvVar { default, place: entry.place.clone() })
    });
    variables.collect()
}

fn status(top: &Section, found: &mut Diagnostics) -> Vec<StatusPart> {
    for entry in top.entries("status", found) {
        if entry.key == "conditions"
            || entry.key == RECORD_FIELD
            || (top.has("crd") && entry.key == "observedGeneration")
        {
            let error = Diagnostic::error(&entry.place, format!("the engine writes `status.{}` itself", entry.key));
            found.push(error.help("use another name; extra conditions go under the top-level `conditions`"));
        }
    }
    let Some(Tree::Map(map)) = top.get("status").map(|node| Compiler::new(found).tree(node)) else { return Vec::new() };
    let part = |key, map| StatusPart { key, tree: Tree::Map(Box::new(map)), inputs: Inputs::default() };
    if map.when.is_some() || map.merge.is_some() || map.entries.iter().any(|(key, _)| key.as_str().is_none()) {
        return vec![part(None, *map)];
    }
    let alone = |entry| MapTree { place: map.place.clone(), each: None, when: None, merge: None, entries: vec![entry] };
    map.entries.iter().map(|entry| part(entry.0.as_str().map(String::from), alone(entry.clone()))).collect()
}

fn conditions(top: &Section, found: &mut Diagnostics) -> Vec<Condition> {
    let mut conditions = Vec::new();
    for entry in top.entries("conditions", found) {
        let mut refuse =
            |place: &Place, message: String, help: &str| found.push(Diagnostic::error(place, message).help(help));
        if top.has("crd") && ENGINE_CONDITIONS.contains(&&*entry.key) {
            let message = format!("the engine writes the condition `{}` itself", entry.key);
            refuse(&entry.place, message, "use another type, or change when a child is ready with its `ready`");
        } else if entry.key.is_empty() || !entry.key.split('/').all(is_label_value) {
            refuse(&entry.place, format!("`{}` cannot be a condition's type", entry.key), "use one CamelCase word");
        }
        let section = Section::new(&entry.value, keys::CONDITION, "a condition", &entry.place, found);
        let mut compiler = Compiler::new(found);
        let reason = section.get("reason").map(|node| compiler.tree(node));
        let message = section.get("message").map(|node| compiler.tree(node));
        if let Some(when) = section.get("when").and_then(|node| compiler.expression(node)) {
            let (name, inputs) = (entry.key.clone(), Inputs::default());
            conditions.push(Condition { name, when, reason, message, inputs, may_show_secret: false });
        }
    }
    conditions
}

fn permissions(top: &Section, found: &mut Diagnostics) -> Vec<Value> {
    let rules = top.items("permissions", found).iter().map(|node| {
        let section = Section::new(node, keys::PERMISSION, "a permission", &node.place, found);
        let lists = keys::PERMISSION.iter().filter(|key| section.get(key.name).is_some()).map(|key| {
            (key.name.to_owned(), section.strings(key.name, found).into_iter().map(|(text, _)| text).collect::<Value>())
        });
        lists.collect::<Value>()
    });
    rules.collect()
}

fn rollout(top: &Section, found: &mut Diagnostics) -> Option<Rollout> {
    let section = top.section("rollout", keys::ROLLOUT, found)?;
    let timeout = section.duration("timeout", found).unwrap_or(DEFAULT_ROLLOUT_TIMEOUT);
    Some(Rollout { batch: found.keep(section.get("batch")?.count(1_000_000))?, timeout })
}

/// Adds the library vars that the rule reads and does not define, and gives their text. The rest may read
/// fields that this rule's parents lack, so they are left out.
fn import_vars(rule: &mut Rule, imports: &Imports) -> Vec<Value> {
    let mut imported = Vec::new();
    loop {
        let reads = reads::all(rule);
        let is_read = |name: &str, read: &Read| read.root == "vars" && read.key(0).is_none_or(|key| key == name);
        let is_defined = |name: &str| rule.steps.iter().any(|step| step.group() == "vars" && step.id == name);
        let wanted =
            imports.vars.iter().find(|(var, _)| !is_defined(&var.key) && reads.iter().any(|it| is_read(&var.key, it)));
        let Some((var, tree)) = wanted else { return imported };
        imported.push(var.value.to_json());
        rule.steps.push(Step::new(var, Action::Var(tree.clone())));
    }
}
