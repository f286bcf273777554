//! The `permissions` that Kubernetes demands of whoever makes roles and bindings, which cannot be derived.

use std::collections::BTreeSet;

use super::catalog::Catalog;
use super::manifest::RBAC_GROUP;
use crate::author::scaffold::edit::{scalar, text};

pub(super) struct Permissions {
    /// The rule's section.
    pub text: String,
    pub caution: Option<String>,
}

/// A role that is a child has its parent's name in its own, so the right to it cannot be limited by name.
pub(super) fn needed(catalog: &Catalog) -> Permissions {
    let (mut lines, mut own) = (Vec::new(), Vec::new());
    let mut grant = |resource: &str, rest: String| {
        lines.push(format!("  - {{apiGroups: [{RBAC_GROUP}], resources: [{resource}], {rest}}}\n"));
    };
    for (kind, resource) in [("Role", "roles"), ("ClusterRole", "clusterroles")] {
        let bindings = catalog.objects.iter().filter(|it| it.is_rbac() && text(&it.node, &["roleRef", "kind"]) == kind);
        let bound = BTreeSet::from_iter(bindings.map(|it| scalar(text(&it.node, &["roleRef", "name"]))));
        if catalog.objects.iter().any(|it| it.is(kind)) {
            grant(resource, format!("verbs: [{}escalate]", if bound.is_empty() { "" } else { "bind, " }));
            own.push(format!("make any {kind}"));
        } else if !bound.is_empty() {
            let names = Vec::from_iter(bound).join(", ");
            grant(resource, format!("resourceNames: [{names}], verbs: [bind]"));
            own.push(format!("bind the {kind} {names}"));
        }
    }
    if lines.is_empty() {
        return Permissions { text: String::new(), caution: None };
    }
    let caution = Some(format!(
        "`permissions` lets the operator {}, as it must for these children; \
         whoever may create a parent gets their rights for an image of their choice",
        own.join(" and ")
    ));
    let heading = "\npermissions: # without these, Kubernetes lets the operator grant only what it holds\n";
    Permissions { text: format!("{heading}{}", lines.concat()), caution }
}
