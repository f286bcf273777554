//! A stand-in file: what `bylaw dev` does to the objects of kinds whose controllers are not there.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::status::{self, Status};
use crate::kinds::{self, Kind};
use crate::object::Meta;
use crate::rule::files::{self, Sort};
use crate::rule::keys::{Form, Key, key, required};
use crate::rule::{self, Rule, Section, scope};
use crate::yaml::{self, Diagnostic, Diagnostics, Node, Place, suggest};

pub(crate) const FINALIZER: &str = "stand-in.bylaw.dev/deletion-delay";

const KEYS: &[Key] = &[
    required("apiVersion", Form::String, "The kind's group and version, such as `ec2.services.k8s.aws/v1alpha1`."),
    required("kind", Form::String, "The kind whose controller to stand in for."),
    required("status", Form::Template, "The status that each object gets."),
    key("delay", Form::Duration, "How long after its creation, or a change to its spec, it gets that."),
    key("deletionDelay", Form::Duration, "How long its deletion takes."),
];

/// The stand-in for the controller of one kind.
pub(crate) struct StandIn {
    pub kind: Kind,
    /// Where the kind is written.
    pub place: Place,
    status: Status,
    pace: Pace,
}

#[derive(Clone, Copy)]
struct Pace {
    delay: Duration,
    deletion: Duration,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Action {
    AddFinalizer,
    GiveStatus,
    RemoveFinalizer,
}

/// `defined` has the kinds of the CRDs that `dev` is to apply. Every mistake is in `found`.
pub(crate) fn read(path: &Path, rules: &[Arc<Rule>], defined: &[Kind], found: &mut Diagnostics) -> Vec<StandIn> {
    let source = match files::read(path, Sort::Rules) {
        _ if path.is_dir() => Err(Diagnostic::error(&Place::file(path), "this is a folder").help("name the file")),
        Ok(mut files) => files.swap_remove(0).source,
        Err(error) => Err(files::unreadable(path, &error)),
    };
    let Some(documents) = found.keep(source.and_then(|source| yaml::read(&source))) else { return Vec::new() };
    if documents.is_empty() {
        let error = Diagnostic::error(&Place::file(path), "this file names no kind");
        found.push(error.help("write a document with `apiVersion`, `kind` and `status`"));
    }
    let mut all: Vec<StandIn> = Vec::new();
    for document in &documents {
        let Some(stand_in) = StandIn::parse(document, found) else { continue };
        if all.iter().any(|earlier| earlier.kind.same_as(&stand_in.kind)) {
            let error = Diagnostic::error(&stand_in.place, "an earlier document has this kind");
            found.push(error.help("write one for each kind; its `status` can choose by `metadata.name`"));
        }
        found.keep(stand_in.check_kind(rules, defined));
        all.push(stand_in);
    }
    all
}

/// Each kind that the rules read or write, with its plural where they give one.
fn used(rules: &[Arc<Rule>]) -> impl Iterator<Item = (&Kind, Option<&str>)> {
    rules.iter().flat_map(|rule| {
        let targets = rule.steps.iter().filter_map(|step| step.target());
        targets.map(|it| (&it.kind, it.plural.as_deref())).chain([(&rule.watch.kind, rule.watch.plural.as_deref())])
    })
}

impl StandIn {
    fn parse(node: &Node, found: &mut Diagnostics) -> Option<StandIn> {
        if node.list().is_ok() {
            let error = Diagnostic::error(&node.place, "a stand-in file holds one kind in each document, not a list");
            found.push(error.help("put `---` between the kinds"));
            return None;
        }
        if node.get("kind").and_then(Node::as_str) == Some("CustomResourceDefinition") {
            found.push(Diagnostic::error(&node.place, "this is a CRD").help("give its file to `--apply`"));
            return None;
        }
        let errors = found.errors();
        let section = Section::new(node, KEYS, "a stand-in", &node.place, found);
        let kind = rule::parse_kind(section.get("apiVersion"), section.get("kind"), found);
        let [delay, deletion] = ["delay", "deletionDelay"].map(|key| match section.get(key).map(Node::text) {
            Some(Ok("0" | "0s")) => Duration::ZERO,
            _ => section.duration(key, found).unwrap_or_default(),
        });
        let status = Status::parse(section.get("status")?, found)?;
        let place = section.get("kind")?.place.clone();
        (found.errors() == errors).then_some(StandIn { kind, place, status, pace: Pace { delay, deletion } })
    }

    fn check_kind(&self, rules: &[Arc<Rule>], defined: &[Kind]) -> Result<(), Diagnostic> {
        let kind = &self.kind;
        if let Some(rule) = scope::defining(kind, rules) {
            let error = Diagnostic::error(&self.place, format!("the rule `{}` is the controller of {kind}", rule.name));
            return Err(error.help("name the kinds of its children"));
        }
        let known = || used(rules).map(|(kind, _)| kind).chain(defined);
        if kinds::builtin(kind).is_some() || known().any(|known| known == kind) {
            return Ok(());
        }
        let help = match known().find(|known| known.name == kind.name) {
            Some(known) => format!("write `apiVersion: {}`", known.api_version),
            None => suggest(&kind.name, known().map(|known| known.name.as_str())),
        };
        Err(Diagnostic::error(&self.place, format!("no rule uses {kind}, and `--apply` has no CRD for it")).help(help))
    }

    /// A CRD that takes any fields, for a kind that has none.
    pub fn open_crd(&self, rules: &[Arc<Rule>]) -> Value {
        let kind = &self.kind;
        let written = used(rules).find_map(|(other, plural)| plural.filter(|_| other.same_as(kind)));
        let plural = written.map_or_else(|| kind.guess_plural(), String::from);
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {
                "name": format!("{plural}.{}", kind.group()),
                // A group under k8s.io, such as the Gateway API's, is refused without it.
                "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"},
            },
            "spec": {
                "group": kind.group(),
                "names": {"kind": kind.name, "plural": plural},
                "scope": if scope::is_namespaced(kind, rules) { "Namespaced" } else { "Cluster" },
                "versions": [{
                    "name": kind.version(), "served": true, "storage": true, "subresources": {"status": {}},
                    "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
                }],
            },
        })
    }

    /// What is due for an object whose generation was first seen so long ago.
    pub fn action(&self, object: &Meta, age: Duration) -> Option<Action> {
        self.pace.action(object, age)
    }

    /// A merge patch of the object's status, with all that a schema may require of a condition.
    pub fn status(&self, object: &Value, generation: i64, now: Timestamp) -> Result<Value, Diagnostic> {
        let mut status = self.status.render(object, generation)?;
        for condition in status::conditions(&mut status) {
            for (key, value) in [("reason", "StandIn"), ("message", ""), ("lastTransitionTime", &format!("{now:.0}"))] {
                condition.entry(key).or_insert(value.into());
            }
        }
        Ok(status)
    }
}

impl Pace {
    fn action(self, object: &Meta, age: Duration) -> Option<Action> {
        let is_held = object.finalizers.iter().any(|it| it == FINALIZER);
        if object.is_deleting() {
            (is_held && age >= self.deletion).then_some(Action::RemoveFinalizer)
        } else if !is_held && !self.deletion.is_zero() {
            Some(Action::AddFinalizer)
        } else {
            (age >= self.delay).then_some(Action::GiveStatus)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Action::*;
    use super::*;

    #[test]
    fn an_object_is_held_first_then_reported_on_and_let_go_in_its_time() {
        let (held, deleted) = (Some(FINALIZER), Some("2026-01-01T00:00:00Z"));
        for (deletion, finalizer, timestamp, age, expected) in [
            (0, None, None, 1, None),
            (0, None, None, 2, Some(GiveStatus)),
            (3, None, None, 0, Some(AddFinalizer)),
            (3, held, None, 1, None),
            (3, held, None, 2, Some(GiveStatus)),
            (3, held, deleted, 2, None),
            (3, held, deleted, 3, Some(RemoveFinalizer)),
            (3, Some("other"), deleted, 9, None),
        ] {
            let pace = Pace { delay: Duration::from_secs(2), deletion: Duration::from_secs(deletion) };
            let metadata = json!({"finalizers": Vec::from_iter(finalizer), "deletionTimestamp": timestamp});
            let object = crate::object::Object::new(json!({"metadata": metadata}));
            assert_eq!(pace.action(&object.meta(), Duration::from_secs(age)), expected, "{metadata} at {age}");
        }
    }
}
