//! Items of a list that have the same key, which a server-side apply refuses.

use std::collections::HashSet;

use crate::kinds::Kind;
use crate::template::Tree;
use crate::yaml::{Diagnostic, Place, Severity};

/// The lists of built-in kinds that are merged by key, by the end of their path from the kind. No key is a set.
///
/// A rule that repeats a key in one with a mere warning loads, and its other children work.
const KEYED_LISTS: &[(&str, &[&str], Severity)] = &[
    (".containers", &["name"], Severity::Error),
    (".env", &["name"], Severity::Error),
    (".initContainers", &["name"], Severity::Error),
    (".spec.imagePullSecrets", &["name"], Severity::Error),
    (".volumeMounts", &["mountPath"], Severity::Error),
    (".volumes", &["name"], Severity::Error),
    ("ontainers[].ports", &["containerPort", "protocol"], Severity::Error),
    ("Service.spec.ports", &["port", "protocol"], Severity::Error),
    (".ephemeralContainers", &["name"], Severity::Warning),
    (".exitCodes.values", &[], Severity::Warning),
    (".hostAliases", &["ip"], Severity::Warning),
    (".matchConditions", &["name"], Severity::Warning),
    (".metadata.finalizers", &[], Severity::Warning),
    (".metadata.ownerReferences", &["uid"], Severity::Warning),
    (".onExitCodes.values", &[], Severity::Warning),
    (".resourceClaims", &["name"], Severity::Warning),
    (".resources.claims", &["name"], Severity::Warning),
    (".schedulingGates", &["name"], Severity::Warning),
    (".topologySpreadConstraints", &["topologyKey", "whenUnsatisfiable"], Severity::Warning),
    (".volumeDevices", &["devicePath"], Severity::Warning),
    (".webhooks", &["name"], Severity::Warning),
    ("CSIDriver.spec.volumeLifecycleModes", &[], Severity::Warning),
    ("EndpointSlice.endpoints[].addresses", &[], Severity::Warning),
    ("Node.spec.podCIDRs", &[], Severity::Warning),
    ("ServiceAccount.secrets", &["name"], Severity::Warning),
    ("ValidatingAdmissionPolicy.spec.variables", &["name"], Severity::Warning),
    ("ValidatingAdmissionPolicyBinding.spec.validationActions", &[], Severity::Warning),
];

/// For the list at `path` of a built-in kind, or of any kind's `metadata`.
pub(super) fn in_builtin(items: &[Tree], kind: &Kind, path: &str) -> Vec<Diagnostic> {
    let whole = format!("{}.{path}", kind.name);
    let Some((_, keys, severity)) = KEYED_LISTS.iter().find(|(end, ..)| whole.ends_with(end)) else {
        return Vec::new();
    };
    let keys = Vec::from_iter(keys.iter().map(|key| (*key, (*key == "protocol").then(|| "TCP".into()))));
    Vec::from_iter(find(items, &keys, path).into_iter().map(|it| Diagnostic { severity: *severity, ..it }))
}

/// An error for each item that is sure to repeat an earlier one. Each key comes with its default.
pub(super) fn find(items: &[Tree], keys: &[(&str, Option<String>)], path: &str) -> Vec<Diagnostic> {
    let (list, mut seen) = (path.rsplit('.').next().unwrap_or_default(), HashSet::new());
    let repeated = items.iter().filter_map(|item| identity(item, keys)).filter(|(key, _)| !seen.insert(key.clone()));
    let explain = |(_, place): (_, &Place)| {
        let what = keys.first().map_or("are".into(), |(key, _)| format!("have the {key}"));
        Diagnostic::error(place, format!("two items of `{list}` {what} {}", place.text()))
            .help("the API server refuses that; remove or change one")
    };
    repeated.map(explain).collect()
}

fn identity<'t>(item: &'t Tree, keys: &[(&str, Option<String>)]) -> Option<(Vec<String>, &'t Place)> {
    let written = |tree: &Tree| match tree {
        Tree::Literal(value, _) => Some(value.as_str().map_or_else(|| value.to_string(), String::from)),
        Tree::Value(program) | Tree::Text(program) => Some(program.place.text().into()),
        Tree::List(..) | Tree::Map(_) => None,
    };
    let Some((first, _)) = keys.first() else {
        // An expression that gives none is no item.
        return Some((vec![written(item).filter(|_| !matches!(item, Tree::Value(_)))?], item.place()));
    };
    let Tree::Map(map) = item else { return None };
    let is_closed = map.merge.is_none() && map.entries.iter().all(|(key, _)| key.as_str().is_some());
    let part = |(key, default): &(&str, Option<String>)| match item.get(key) {
        Some(tree) => written(tree),
        None => default.clone().filter(|_| is_closed),
    };
    let parts = keys.iter().map(part).collect::<Option<_>>().filter(|_| map.when.is_none() && map.each.is_none())?;
    Some((parts, item.get(first).unwrap_or(item).place()))
}
