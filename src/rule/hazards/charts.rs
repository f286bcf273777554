//! A warning about a chart through which a parent's author could get more than a namespace's own objects.

use super::sources::behind_vars;
use crate::kinds;
use crate::rule::{ChartChild, Rule, Step};
use crate::yaml::{Diagnostic, Diagnostics};

pub(super) fn check(rule: &Rule, found: &mut Diagnostics) {
    for (step, chart) in rule.charts().filter(|(_, chart)| !chart.is_trusted) {
        let items = step.each().into_iter().flat_map(|each| &each.items.reads);
        let reads = behind_vars(rule, chart.values.reads().into_iter().chain(items).collect());
        let is_authored = |root: &str, key| {
            root == "spec"
                || root == "parent"
                || (root == "metadata" && matches!(key, None | Some("labels" | "annotations")))
        };
        let powers = powers(rule, step, chart);
        if !powers.is_empty() && reads.iter().any(|read| is_authored(&read.root, read.key(0))) {
            let message = format!(
                "a parent's author gives this chart values, and so can make it render anything: here that means {}",
                powers.join(", ")
            );
            let help =
                "say `trusted: true` if they may have the operator's rights; else take these out, or fix the values";
            found.push(Diagnostic::warning(&step.place, message).help(help));
        }
    }
}

fn powers(rule: &Rule, step: &Step, chart: &ChartChild) -> Vec<String> {
    let is_wide = |kind: &&kinds::Kind| {
        let namespaced = kinds::builtin(kind).map(|known| known.namespaced).or(rule.declared_scope(kind));
        kind.group() == "rbac.authorization.k8s.io" || namespaced == Some(false)
    };
    let wide = chart.kinds.iter().map(|child| &child.target.kind).filter(is_wide);
    let mut powers: Vec<_> = wide.map(|kind| format!("any {}", kind.name)).collect();
    powers.extend(step.child().filter(|child| child.cross_namespace).map(|_| "objects in any namespace".into()));
    let secrets = chart.reads.iter().find(|read| read.target.kind.is_secret());
    powers.extend(secrets.map(|_| "reading every Secret of the namespace".into()));
    powers
}
