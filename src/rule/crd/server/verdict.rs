//! All the checks of a CRD, in the server's order.

use serde_json::Value;

use super::fault::{Fault, Trail};
use super::{defaults, keywords, names, places, rules, structure};
use crate::rule::crd::Crd;
use crate::yaml::{Diagnostic, Diagnostics, Node};

/// Reports why the API server would refuse the CRD of the rule that is written in `document`.
pub(crate) fn check(crd: &Crd, document: &Node, found: &mut Diagnostics) {
    let Some(written) = document.entry("crd") else { return };
    names::check(&crd.manifest, document, found);
    for fault in faults(crd.schema()) {
        let report = if fault.is_refused { Diagnostic::error } else { Diagnostic::warning };
        found.push(report(&places::of(&fault, written), fault.message).help(fault.help));
    }
}

/// Each stage relies on those before it, and so runs only if they have passed.
fn faults(schema: &Value) -> Vec<Fault> {
    let stages: [fn(&Value, &Trail, &mut Vec<Fault>); 4] =
        [keywords::check, structure::check, |schema, _, faults| faults.extend(rules::check(schema)), defaults::check];
    let mut faults = Vec::new();
    for stage in stages {
        stage(schema, &Trail::default(), &mut faults);
        if faults.iter().any(|fault| fault.is_refused) {
            break;
        }
    }
    faults
}
