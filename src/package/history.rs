//! What a bundle inherits from its package's earlier versions, so that it can prune and release what they left.
//!
//! OLM withdraws a version's permissions with it, and can pass through a version whose pod never leads. So every later
//! version carries what was taken out, and its ClusterServiceVersion lists that for the next.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::carried::{self, Api};
use super::rbac::is_always_retained;
use crate::rule::Rule;
use crate::rule::footprint::{ChildKind, Left, Trace};
use crate::rule::scope::is_namespaced;
use crate::rule::scope::plural;

/// On a ClusterServiceVersion. It holds a [`History`].
pub const ANNOTATION: &str = "bylaw.dev/history";

/// What one version, and those before it, may have left in a cluster.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    pub own: BTreeSet<Trace>,
    /// What earlier versions may have left besides.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub former: BTreeSet<Trace>,
    /// Whether its author has said that no cluster has anything left of earlier versions.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub forgets: bool,
    /// The API versions that it serves for earlier versions, and that its rules do not list.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub carried: BTreeSet<Api>,
}

/// A version that was bundled before.
pub struct Known {
    pub version: Version,
    pub history: History,
}

impl History {
    /// The history of these rules, if no version came before them.
    pub fn first(rules: &[Arc<Rule>]) -> History {
        History { own: rules.iter().flat_map(|rule| traces(rule, rules)).collect(), ..History::default() }
    }

    /// The history of these rules as `version`. If that is known, as when it is promoted, it inherits what it did then.
    pub fn after(known: &[Known], version: &Version, rules: &[Arc<Rule>]) -> History {
        let mut history = History::first(rules);
        let inherited = match known.iter().find(|it| it.version == *version) {
            Some(same) => {
                history.forgets = same.history.forgets;
                history.carried = carried::unlisted(same.history.carried.clone(), rules);
                same.history.former.clone()
            }
            None => left_before(known, version),
        };
        history.former = &inherited - &history.own;
        history
    }

    /// What these rules must be helped to undo. A rule takes its own finalizer off, and a removed rule's children stay.
    pub fn to_undo(&self, rules: &[Arc<Rule>]) -> Vec<&Trace> {
        let has_heir = |trace: &Trace| rules.iter().any(|rule| trace.is_inherited_by(rule));
        self.former.iter().filter(|trace| has_heir(trace) != (trace.left == Left::Finalizer)).collect()
    }

    /// From a ClusterServiceVersion's annotations. None for one that does not say.
    pub fn read(annotations: &Value) -> Result<Option<History>> {
        let parsed = annotations[ANNOTATION].as_str().map(serde_json::from_str).transpose();
        parsed.with_context(|| format!("its annotation {ANNOTATION} cannot be read"))
    }
}

/// All that the versions before this one may have left.
pub fn left_before(known: &[Known], version: &Version) -> BTreeSet<Trace> {
    let earlier = || known.iter().filter(|it| it.version < *version);
    let start = earlier().filter(|it| it.history.forgets).map(|it| &it.version).max();
    let remembered = earlier().filter(|it| Some(&it.version) >= start);
    remembered.flat_map(|it| it.history.own.iter().chain(&it.history.former)).cloned().collect()
}

fn traces(rule: &Rule, rules: &[Arc<Rule>]) -> Vec<Trace> {
    let trace = |name: &str, left, kind, plural| Trace {
        rule: name.into(),
        parent_api_version: rule.watch.kind.api_version.clone(),
        parent_kind: rule.watch.kind.name.clone(),
        left,
        plural,
        namespaced: is_namespaced(kind, rules),
    };
    let children = rule.children().map(|(_, child)| {
        let (target, kind) = (&child.target, ChildKind::new(&child.target.kind, &child.target.reach));
        let left = if is_always_retained(child) { Left::Retained(kind) } else { Left::Children(kind) };
        trace(&rule.name, left, &target.kind, plural(target, rules))
    });
    let holders = rule.names().filter(|_| rule.may_hold());
    let patches = rule.patches().filter(|(_, it)| !it.is_of_parent && !it.is_always_retained()).map(|(_, patch)| {
        let target = &patch.lookup.target;
        trace(
            &rule.name,
            Left::Patches(ChildKind::new(&target.kind, &target.reach)),
            &target.kind,
            plural(target, rules),
        )
    });
    children
        .chain(patches)
        .chain(holders.map(|name| trace(name, Left::Finalizer, &rule.watch.kind, rule.parent_plural())))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rule::RuleSet;

    const SERVICE: &str = "name: a\nchildren: {web: {template: {apiVersion: v1, kind: Service}}}";
    const HOLDS: &str = "name: a\nfinalize: {}";

    /// The plurals that the last of these versions carries rights for. One that starts with `!` forgets.
    fn carried(versions: &[&str]) -> Vec<String> {
        let (mut known, mut plurals) = (Vec::new(), Vec::new());
        for (minor, body) in (0..).zip(versions) {
            let text = format!("watch: {{apiVersion: v1, kind: ConfigMap}}\n{}", body.trim_start_matches('!'));
            let (rules, version) = (RuleSet::from_text("a.yaml", &text).rules, Version::new(1, minor, 0));
            assert_eq!(rules.len(), 1, "{text}");
            let history = match body.starts_with('!') {
                true => History { forgets: true, ..History::first(&rules) },
                false => History::after(&known, &version, &rules),
            };
            plurals = history.to_undo(&rules).iter().map(|trace| trace.plural.clone()).collect();
            known.push(Known { version, history });
        }
        plurals
    }

    #[test]
    fn a_version_carries_what_any_earlier_one_left_and_its_own_rules_cannot_undo() {
        for (versions, wanted) in [
            (&[SERVICE, SERVICE][..], &[][..]),
            (&[SERVICE, "name: a", "name: a"], &["services"]),
            (&[SERVICE, "name: b\nformerly: [a]"], &["services"]),
            (&[SERVICE, "name: b"], &[]),
            (&[&SERVICE.replace("children", "patches"), "name: a"], &["services"]),
            (&[HOLDS, "name: a"], &[]),
            (&[HOLDS, "name: a", "name: b"], &["configmaps"]),
            (&[HOLDS, "name: b", HOLDS], &[]),
            (&[SERVICE, "!name: a", "name: a"], &[]),
        ] {
            assert_eq!(carried(versions), wanted, "{versions:?}");
        }
    }
}
