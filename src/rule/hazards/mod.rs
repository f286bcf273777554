//! Warnings about rules that load and run, and can still do harm in a cluster.

mod breeding;
mod charts;
mod children;
mod demands;
mod futile;
mod patches;
mod quantities;
mod refusals;
mod relations;
mod sources;
mod statuses;

use super::{Rule, RuleSet};
use crate::yaml::{self, Diagnostic, Diagnostics, Node};

/// The set's own diagnostics and the hazards of its usable rules, in file order.
pub(crate) fn diagnose(set: &RuleSet) -> Vec<Diagnostic> {
    let mut found = Diagnostics::default();
    // A compiled rule does not tell what was written from what was defaulted, so its document is read again.
    let sources = set.files.iter().filter_map(|file| file.source.as_ref().ok());
    for document in sources.filter_map(|source| yaml::read(source).ok()).flatten() {
        if let Some(rule) = set.rules.iter().find(|rule| is_written_in(rule, &document)) {
            unnamed(rule, &document).into_iter().for_each(|warning| found.push(warning));
            children::check(rule, &document, &mut found);
            rule.crd.iter().for_each(|crd| super::crd::server::check(crd, &document, &mut found));
            charts::check(rule, &mut found);
            statuses::check(rule, &set.rules, &mut found);
            futile::check(rule, &mut found);
            refusals::check(rule, &mut found);
            patches::check(rule, &mut found);
            quantities::check(rule, &mut found);
        }
    }
    breeding::check(&set.rules, &mut found);
    set.diagnostics.iter().for_each(|diagnostic| found.push(diagnostic.clone()));
    found.into_sorted()
}

fn is_written_in(rule: &Rule, document: &Node) -> bool {
    let place = document.entry("watch").map(|watch| &watch.place);
    place.is_some_and(|place| place.range() == rule.place.range() && place.source.path == rule.place.source.path)
}

fn unnamed(rule: &Rule, document: &Node) -> Option<Diagnostic> {
    let (name, kind) = (&rule.name, &rule.watch.kind.name);
    (rule.crd.is_none() && document.get("name").is_none_or(Node::is_null)).then(|| {
        let message = format!(
            "this rule has no `name`, so it shares the identity `{name}`, and its children, with any other \
             operator's unnamed rule for {kind}"
        );
        Diagnostic::warning(&rule.place, message).help(format!(
            "give it a `name` of its own, with `formerly: [{name}]` if it has children already; \
             or write `name: {name}` to keep the present one"
        ))
    })
}
