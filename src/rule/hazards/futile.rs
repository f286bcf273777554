//! Warnings about what a child says in vain: fields that have no effect or that a controller takes back, and names
//! that are taken.

use std::collections::HashMap;

use crate::kinds;
use crate::rule::sketch::{Sketch, bare_path};
use crate::rule::{Child, Rule, Step, Update};
use crate::template::Tree;
use crate::yaml::{Diagnostic, Diagnostics};

#[derive(Clone, Copy)]
struct Written<'a> {
    step: &'a Step,
    child: &'a Child,
    object: Sketch<'a>,
}

pub(super) fn check(rule: &Rule, found: &mut Diagnostics) {
    let written = |step| Some(Written { step, object: Sketch::of(rule, step)?, child: step.child()? });
    let all = Vec::from_iter(rule.steps.iter().filter_map(written));
    let scalers =
        Vec::from_iter(all.iter().filter(|it| it.child.target.kind.is("autoscaling", "HorizontalPodAutoscaler")));
    for it in &all {
        let warnings = [
            generates_name(it),
            writes_status(it),
            empties_aggregate(it),
            is_own_parent(rule, it),
            repeats_name(it),
            scalers.iter().find_map(|scaler| fights_scaler(it, scaler)),
        ];
        warnings.into_iter().flatten().for_each(|warning| found.push(warning));
    }
    shared_names(&all, found);
}

fn generates_name(Written { object, .. }: &Written) -> Option<Diagnostic> {
    let metadata = object.get("metadata").filter(|it| it.get("generateName").is_some() && it.get("name").is_none())?;
    let message = "`generateName` has no effect: a child must be found again, so this one gets its parent's name";
    let help = "write a `name`; for a new object at each change, end it in a `sha256` of what changes";
    Some(Diagnostic::warning(metadata.place_of("generateName"), message).help(help))
}

fn writes_status(Written { child, object, .. }: &Written) -> Option<Diagnostic> {
    let kind = &child.target.kind;
    // What `kubectl create --dry-run` prints has a status of zeros and empty maps.
    let is_meant = object.get("status").is_some_and(|status| !status.tree.reads().is_empty());
    (is_meant && kinds::builtin(kind).is_some() && !kind.is("", "Node")).then(|| {
        let message = format!("the API server ignores the `status` of a {} that is applied", kind.name);
        Diagnostic::warning(object.place_of("status"), message)
            .help("remove it; the parent's goes under the rule's `status`")
    })
}

/// Whether the engine puts back a field that another has changed.
fn repairs(child: &Child, field: &str) -> bool {
    let may_ignore = |tree: &Tree| !tree.reads().is_empty() || mentions(tree, field);
    child.update != Update::Once && !child.ignore.as_ref().is_some_and(may_ignore)
}

fn mentions(paths: &Tree, field: &str) -> bool {
    match paths {
        Tree::List(paths, _) => paths.iter().any(|path| mentions(path, field)),
        _ => paths.as_str().is_none_or(|path| path.contains(field) || path.trim_matches('.') == "spec"),
    }
}

fn empties_aggregate(Written { child, object, .. }: &Written) -> Option<Diagnostic> {
    let is_role = child.target.kind.is("rbac.authorization.k8s.io", "ClusterRole");
    (is_role && object.get("aggregationRule").is_some() && object.has("rules") && repairs(child, "rules")).then(|| {
        let message = "Kubernetes fills the `rules` of an aggregated ClusterRole, and each repair would undo that";
        Diagnostic::warning(object.place_of("rules"), message).help("remove `rules`")
    })
}

fn is_own_parent(rule: &Rule, Written { step, child, object }: &Written) -> Option<Diagnostic> {
    let is_parent = child.target.kind.same_as(&rule.watch.kind) && object.has_parents_name();
    (is_parent && object.lacks_at("metadata.namespace")).then(|| {
        Diagnostic::warning(&step.place, "this child has its parent's kind and name, so it would be its own parent")
            .help("give it another `metadata.name`; to set fields of the parent, write it under `patches`")
    })
}

/// The spellings of its namespace and its name.
fn address(object: Sketch) -> Option<(String, String)> {
    let namespace = match object.at("metadata.namespace") {
        Some(namespace) => namespace.spelling()?,
        None => object.lacks_at("metadata.namespace").then(|| "{{metadata.namespace}}".into())?,
    };
    Some((namespace, object.name()?))
}

fn repeats_name(Written { child, object, .. }: &Written) -> Option<Diagnostic> {
    let (each, (namespace, name)) = (child.each.as_ref().filter(|_| child.when.is_none())?, address(*object)?);
    let address = namespace + &name;
    let varies = |variable: &String| address.match_indices(variable).any(|(at, _)| !address[..at].ends_with('.'));
    (!each.names.iter().any(varies)).then(|| {
        Diagnostic::warning(&each.items.place, "every item gives this child the same name, so only the first is made")
            .help(format!("put `{}` in its `metadata.name`", each.names[0]))
    })
}

fn shared_names(all: &[Written], found: &mut Diagnostics) {
    let mut taken = HashMap::<_, Vec<&Written>>::new();
    for it in all.iter().filter(|it| it.child.each.is_none()) {
        let Some(address) = address(it.object) else { continue };
        let earlier = taken.entry((it.child.target.kind.qualified(), it.child.finalizing, address)).or_default();
        let is_wanted_too = |other: &&&Written| match (&it.child.when, &other.child.when) {
            (Some(one), Some(other)) => one.place.text() == other.place.text(),
            _ => true,
        };
        if let Some(other) = earlier.iter().find(is_wanted_too) {
            let message = format!("`{}` is a {} of the same name", other.step.label(), it.child.target.kind.name);
            let help = "give one another `metadata.name`; a child without one has its parent's";
            found.push(Diagnostic::warning(&it.step.place, message).help(help));
        }
        earlier.push(it);
    }
}

fn fights_scaler(Written { child, object, .. }: &Written, scaler: &Written) -> Option<Diagnostic> {
    let (replicas, target) = (object.at("spec.replicas")?, scaler.object.at("spec.scaleTargetRef")?);
    // An expression may give none while the autoscaler is wanted.
    let is_set = match replicas.tree {
        Tree::Value(program) => scaler.child.when.is_none() && bare_path(program).is_some(),
        _ => true,
    };
    let is_target =
        target.text_at("kind")? == child.target.kind.name && target.get("name")?.spelling()? == object.name()?;
    (is_target && is_set && child.when.is_none() && repairs(child, "replicas")).then(|| {
        let message = format!(
            "`{}` scales this {}, and each repair would undo that",
            scaler.step.label(),
            child.target.kind.name
        );
        Diagnostic::warning(replicas.place(), message).help("say `ignore: [.spec.replicas]` beside its `template`")
    })
}
