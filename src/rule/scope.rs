//! Whether a kind is namespaced, as far as rules tell without a cluster.

use std::sync::Arc;

use super::{Reach, Rule};
use crate::kinds::{self, Kind};

/// The rule whose CRD defines the kind.
pub fn defining<'a>(kind: &Kind, rules: &'a [Arc<Rule>]) -> Option<&'a Rule> {
    rules.iter().map(Arc::as_ref).find(|rule| rule.crd.is_some() && rule.watch.kind.same_as(kind))
}

/// For someone else's kind this is a guess, from how the rules use it.
pub fn is_namespaced(kind: &Kind, rules: &[Arc<Rule>]) -> bool {
    known(kind, rules).unwrap_or_else(|| {
        let (mut has_none, mut has_one) = (false, false);
        for rule in rules {
            let children = rule.children().map(|(_, it)| (&it.target, it.cross_namespace));
            let targets = children.chain(rule.lookups().map(|(_, it)| (&it.target, it.cross_namespace)));
            for (target, crosses) in targets.filter(|(target, _)| target.kind.same_as(kind)) {
                // With no namespace written, `crossNamespace` can only mean that the kind has none.
                has_none |= crosses && target.reach == Reach::Parent;
                has_one |= target.reach != Reach::Parent || (!crosses && known(&rule.watch.kind, rules) == Some(true));
            }
        }
        has_one || !has_none
    })
}

fn known(kind: &Kind, rules: &[Arc<Rule>]) -> Option<bool> {
    let defined = || Some(defining(kind, rules)?.crd.as_ref()?.namespaced);
    kinds::builtin(kind).map(|known| known.namespaced).or_else(defined)
}
