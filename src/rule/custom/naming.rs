//! Whether a rule has the kind, the version, the plural and the scope of a custom kind as its CRD has them.

use std::sync::Arc;

use super::catalog::{Catalog, Definition};
use crate::kinds::{self, Kind};
use crate::rule::{Action, Reach, Rule, Step, Target, scope};
use crate::yaml::{Diagnostic, Diagnostics, Place, nearest};

pub(super) fn check(rule: &Rule, rules: &[Arc<Rule>], catalog: &Catalog, found: &mut Diagnostics) {
    let watched = Target { kind: rule.watch.kind.clone(), plural: rule.watch.plural.clone(), reach: Reach::Parent };
    let of_steps =
        rule.steps.iter().filter(|step| step.chart().is_none()).filter_map(|it| Some((it.target()?, Some(it))));
    for (target, step) in of_steps.chain([(&watched, None)]) {
        let (kind, place) = (&target.kind, step.map_or(&rule.place, |step| &step.place));
        let mistakes = match catalog.definition(kind) {
            _ if kinds::builtin(kind).is_some() || scope::defining(kind, rules).is_some() => continue,
            None => vec![unknown_kind(kind, catalog, place)],
            Some(definition) => vec![
                unserved_version(kind, definition, place),
                wrong_plural(target, definition, rules, place),
                step.and_then(|step| leaves_namespace(rule, step, definition, rules, catalog))
                    .or_else(|| wrong_scope(rule, kind, definition, rules, place)),
            ],
        };
        mistakes.into_iter().flatten().for_each(|mistake| found.push(mistake));
    }
}

/// A group that the CRDs know nothing of is someone else's.
fn unknown_kind(kind: &Kind, catalog: &Catalog, place: &Place) -> Option<Diagnostic> {
    let siblings = Vec::from_iter(catalog.kinds().filter(|(group, _)| *group == kind.group()).map(|(_, name)| name));
    let groups = catalog.kinds().filter(|(_, name)| *name == kind.name).map(|(group, _)| group);
    let help = match nearest(&kind.name, siblings.iter().copied()).or_else(|| nearest(kind.group(), groups)) {
        Some(near) => format!("did you mean `{near}`?"),
        None if siblings.is_empty() => return None,
        None => "its fields are not checked; add its CRD with --crds".into(),
    };
    Some(Diagnostic::warning(place, format!("none of the CRDs defines {}", kind.qualified())).help(help))
}

fn unserved_version(kind: &Kind, definition: &Definition, place: &Place) -> Option<Diagnostic> {
    (!definition.versions.contains_key(kind.version())).then(|| {
        let served = Vec::from_iter(definition.versions.keys().map(String::as_str)).join(", ");
        Diagnostic::error(place, format!("the CRD of {} does not serve {}", kind.name, kind.version()))
            .help(format!("it serves {}", if served.is_empty() { "none" } else { &served }))
    })
}

fn wrong_plural(target: &Target, definition: &Definition, rules: &[Arc<Rule>], place: &Place) -> Option<Diagnostic> {
    let plural = scope::plural(target, rules);
    (plural != definition.plural).then(|| {
        let message = format!("the operator would get its permissions on `{plural}`, which is not the CRD's plural");
        Diagnostic::warning(place, message).help(format!("say `plural: {}`", definition.plural))
    })
}

fn leaves_namespace(
    rule: &Rule,
    step: &Step,
    definition: &Definition,
    rules: &[Arc<Rule>],
    catalog: &Catalog,
) -> Option<Diagnostic> {
    let (target, may_leave) = match &step.action {
        Action::Var(_) => return None,
        Action::Lookup(lookup) => (&lookup.target, lookup.cross_namespace),
        Action::Child(child) => (&child.target, child.cross_namespace),
        Action::Patch(patch) => (&patch.lookup.target, patch.lookup.cross_namespace),
    };
    let parent = catalog.definition(&rule.watch.kind).map(|it| it.namespaced).or(scope::known(&rule.watch.kind, rules));
    (!definition.namespaced && parent == Some(true) && !may_leave).then(|| {
        Diagnostic::error(&step.place, format!("a {} is cluster-scoped", target.kind.name))
            .help("say `crossNamespace: true` to let parents reach outside their namespace")
    })
}

fn wrong_scope(
    rule: &Rule,
    kind: &Kind,
    definition: &Definition,
    rules: &[Arc<Rule>],
    place: &Place,
) -> Option<Diagnostic> {
    let truth = if definition.namespaced { "Namespaced" } else { "Cluster" };
    let mistake = match rule.scopes.iter().find(|it| it.kind.same_as(kind) && it.namespaced != definition.namespaced) {
        Some(wrong) => Diagnostic::error(&wrong.place, format!("the CRD of {} has another scope", kind.name)),
        None if scope::is_namespaced(kind, rules) == definition.namespaced => return None,
        None => Diagnostic::warning(
            place,
            format!("`manifests` and `render` would guess the wrong scope for {}", kind.name),
        ),
    };
    Some(mistake.help(format!("say `scope: {truth}`")))
}
