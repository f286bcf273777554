//! Checking what rules say of custom kinds against those kinds' CRDs.

mod catalog;
mod naming;
mod objects;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) use self::catalog::Catalog;
use super::sketch::Sketch;
use super::{Rule, reads, scope};
use crate::kinds;
use crate::yaml::{Diagnostic, Diagnostics, Severity};

/// The kinds that the rules define themselves are checked too, with warnings only, since such rules load.
pub(crate) fn check(rules: &[Arc<Rule>], given: &Catalog, found: &mut Diagnostics) {
    let (mut own, mut of_own) = (Catalog::default(), Diagnostics::default());
    rules.iter().filter_map(|rule| rule.crd.as_ref()).for_each(|crd| own.add(crd.manifest.clone()));
    let given = given.without(&own);
    for rule in rules {
        naming::check(rule, rules, &given, found);
        reads::check_custom(rule, &|kind| given.shape(kind), found);
        for step in &rule.steps {
            let Some((object, target)) = Sketch::of(rule, step).zip(step.target()) else { continue };
            for (catalog, found) in [(&given, &mut *found), (&own, &mut of_own)] {
                if let Some(version) = catalog.version(&target.kind) {
                    objects::check(rule, object, &target.kind, version, found);
                }
            }
        }
    }
    of_own.into_sorted().into_iter().for_each(|it| found.push(Diagnostic { severity: Severity::Warning, ..it }));
}

/// The custom kinds that the rules use, and of which neither they nor the catalog have a CRD.
pub(crate) fn unchecked(rules: &[Arc<Rule>], given: &Catalog) -> BTreeSet<String> {
    let targets = rules.iter().flat_map(|rule| &rule.steps).filter_map(|step| step.target()).map(|it| &it.kind);
    let used = targets.chain(rules.iter().map(|rule| &rule.watch.kind)).filter(|kind| kinds::builtin(kind).is_none());
    let unknown = used.filter(|kind| given.definition(kind).is_none() && scope::defining(kind, rules).is_none());
    unknown.map(|kind| kind.qualified()).collect()
}
