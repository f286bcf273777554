//! Checking what rules say of custom kinds against those kinds' CRDs.

mod catalog;
mod naming;
mod objects;

use std::sync::Arc;

pub(crate) use self::catalog::Catalog;
use super::sketch::Sketch;
use super::{Rule, reads};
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
