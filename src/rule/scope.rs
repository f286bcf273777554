//! Whether a kind is namespaced, and its plural, as far as rules tell without a cluster.

use std::sync::Arc;

use super::{Action, DeclaredScope, Reach, Rule, Step, Target};
use crate::kinds::{self, Kind};
use crate::yaml::{Diagnostic, Diagnostics};

/// The rule whose CRD defines the kind.
pub fn defining<'a>(kind: &Kind, rules: &'a [Arc<Rule>]) -> Option<&'a Rule> {
    rules.iter().map(Arc::as_ref).find(|rule| rule.crd.is_some() && rule.watch.kind.same_as(kind))
}

/// For someone else's kind with no `scope` this is a guess, from how the rules use it.
pub fn is_namespaced(kind: &Kind, rules: &[Arc<Rule>]) -> bool {
    known(kind, rules).unwrap_or_else(|| {
        let (mut has_none, mut has_one) = (false, false);
        for rule in rules {
            let children = rule.children().map(|(_, it)| (&it.target, it.cross_namespace));
            let targets = children.chain(rule.all_lookups().map(|it| (&it.target, it.cross_namespace)));
            for (target, crosses) in targets.filter(|(target, _)| target.kind.same_as(kind)) {
                // With no namespace written, `crossNamespace` can only mean that the kind has none.
                has_none |= crosses && target.reach == Reach::Parent;
                has_one |= target.reach != Reach::Parent || (!crosses && known(&rule.watch.kind, rules) == Some(true));
            }
        }
        has_one || !has_none
    })
}

/// The plural that is written here, else the one that any rule gives the kind, else a guess.
pub(crate) fn plural(target: &Target, rules: &[Arc<Rule>]) -> String {
    let defined = || defining(&target.kind, rules).map(Rule::parent_plural);
    let written_in = |rule: &Arc<Rule>| {
        let targets = rule.steps.iter().filter_map(Step::target).map(|it| (&it.kind, &it.plural));
        let all = targets.chain([(&rule.watch.kind, &rule.watch.plural)]);
        all.filter(|(kind, _)| kind.same_as(&target.kind)).find_map(|(_, plural)| plural.clone())
    };
    let known = target.plural.clone().or_else(defined).or_else(|| rules.iter().find_map(written_in));
    known.unwrap_or_else(|| target.kind.guess_plural())
}

pub(super) fn known(kind: &Kind, rules: &[Arc<Rule>]) -> Option<bool> {
    let defined = || Some(defining(kind, rules)?.crd.as_ref()?.namespaced);
    kinds::builtin(kind)
        .map(|known| known.namespaced)
        .or_else(defined)
        .or_else(|| rules.iter().find_map(|rule| rule.declared_scope(kind)))
}

impl Rule {
    /// Whether the kind is namespaced, if a `scope` of this rule says.
    pub(crate) fn declared_scope(&self, kind: &Kind) -> Option<bool> {
        self.scopes.iter().find(|it| it.kind.same_as(kind)).map(|it| it.namespaced)
    }
}

/// Reports a wrong `scope`, and what is sure to leave a namespaced parent's namespace without saying so.
pub(super) fn check(rule: &Rule, found: &mut Diagnostics) {
    let known = |kind: &Kind| {
        let own = rule.crd.as_ref().filter(|_| kind.same_as(&rule.watch.kind)).map(|crd| crd.namespaced);
        own.or(kinds::builtin(kind).map(|known| known.namespaced)).or(rule.declared_scope(kind))
    };
    for DeclaredScope { kind, place, .. } in rule.scopes.iter().filter(|it| known(&it.kind) != Some(it.namespaced)) {
        let truth = if known(kind) == Some(true) { "namespaced" } else { "cluster-scoped" };
        let message = format!("a {} is {truth}, as Kubernetes or another part of this rule says", kind.name);
        found.push(Diagnostic::error(place, message).help("correct this `scope`, or leave it out"));
    }
    if known(&rule.watch.kind) != Some(true) {
        return;
    }
    for step in &rule.steps {
        let (target, allowed) = match &step.action {
            Action::Var(_) => continue,
            Action::Lookup(lookup) => (&lookup.target, lookup.cross_namespace),
            Action::Child(child) => (&child.target, child.cross_namespace),
            Action::Patch(patch) => (&patch.lookup.target, patch.lookup.cross_namespace),
        };
        let help = "say `crossNamespace: true` to let parents reach outside their namespace";
        match &target.reach {
            _ if allowed => {}
            _ if known(&target.kind) == Some(false) => {
                found.push(
                    Diagnostic::error(&step.place, format!("a {} is cluster-scoped", target.kind.name)).help(help),
                );
            }
            Reach::Namespace(namespace) => {
                let message = format!("this works only for parents in the namespace `{namespace}`");
                found.push(
                    Diagnostic::warning(&step.place, message).help(format!("leave the namespace out, or {help}")),
                );
            }
            _ => {}
        }
    }
}
