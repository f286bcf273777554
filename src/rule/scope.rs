//! Whether a kind is namespaced, as far as rules tell without a cluster.

use std::sync::Arc;

use super::{Reach, Rule, Target};
use crate::kinds::{self, Kind};

/// The rule whose CRD defines the kind.
pub fn defining<'a>(kind: &Kind, rules: &'a [Arc<Rule>]) -> Option<&'a Rule> {
    rules.iter().map(Arc::as_ref).find(|rule| rule.crd.is_some() && rule.watch.kind.same_as(kind))
}

/// Unknown for someone else's kind.
pub fn is_namespaced(kind: &Kind, rules: &[Arc<Rule>]) -> Option<bool> {
    let defined = || Some(defining(kind, rules)?.crd.as_ref()?.namespaced);
    kinds::builtin(kind).map(|known| known.namespaced).or_else(defined)
}

/// The same, with a guess for someone else's kind.
pub fn seems_namespaced(kind: &Kind, rules: &[Arc<Rule>]) -> bool {
    // With no namespace written, `crossNamespace` can only mean that the kind has none.
    let says_not =
        |(target, crosses): (&Target, bool)| crosses && target.reach == Reach::Parent && target.kind.same_as(kind);
    is_namespaced(kind, rules).unwrap_or_else(|| {
        let children = rules.iter().flat_map(|rule| rule.children()).map(|(_, it)| (&it.target, it.cross_namespace));
        let lookups = rules.iter().flat_map(|rule| rule.lookups()).map(|(_, it)| (&it.target, it.cross_namespace));
        !children.chain(lookups).any(says_not)
    })
}
