//! The labels and annotations by which Argo CD, Flux, Helm and the like claim an object, and what they ask for it.

use std::collections::HashSet;

use super::manifest::Manifest;
use crate::author::scaffold::edit::{self, entries, items, remove, text};

const INSTANCE: &str = "app.kubernetes.io/instance";

/// Each is a whole key or the start of one.
const ANNOTATIONS: &[&str] = &[
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubectl.kubernetes.io/restartedAt",
    "argocd.argoproj.io/compare-options",
    "argocd.argoproj.io/hook",
    "argocd.argoproj.io/installation-id",
    "argocd.argoproj.io/sync-",
    "argocd.argoproj.io/tracking-id",
    "fluxcd.io/sync-checksum",
    "helm.fluxcd.io/",
    "helm.toolkit.fluxcd.io/",
    "kustomize.toolkit.fluxcd.io/",
    "meta.helm.sh/",
    "helm.sh/",
    "config.k8s.io/owning-inventory",
    "kapp.k14s.io/",
    "bylaw.dev/",
    "record.bylaw.dev/",
    // A hash that nothing will keep current, and that may be a Secret's.
    "checksum/",
];
const LABELS: &[&str] = &[
    "app.kubernetes.io/managed-by",
    "applyset.kubernetes.io/part-of",
    "argocd.argoproj.io/instance",
    "fluxcd.io/sync-gc-mark",
    "helm.toolkit.fluxcd.io/",
    "kustomize.toolkit.fluxcd.io/",
    "helm.sh/chart",
    "kapp.k14s.io/",
    "bylaw.dev/",
];

/// When a hook of Helm or Argo CD runs.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Hook {
    Apply,
    Delete,
    Test,
    /// At a moment that a rule does not have.
    Never,
}

/// The object's hook as it is written, and its meaning.
pub(super) fn hook(object: &Manifest) -> Option<(&str, Hook)> {
    let keys = ["helm.sh/hook", "argocd.argoproj.io/hook"];
    let written = keys.into_iter().map(|key| object.annotation(key)).find(|it| !it.is_empty())?;
    let moments = Vec::from_iter(written.split(',').map(|it| it.trim().to_lowercase()));
    let any = |endings: &[&str]| moments.iter().any(|it| endings.iter().any(|ending| it.ends_with(ending)));
    let hook = if any(&["install", "upgrade", "sync"]) {
        Hook::Apply
    } else if any(&["delete"]) {
        Hook::Delete
    } else if any(&["test", "test-success", "test-failure"]) {
        Hook::Test
    } else if any(&["rollback", "syncfail"]) {
        Hook::Never
    } else {
        Hook::Apply
    };
    Some((written, hook))
}

/// Whether its tool was told never to delete it.
pub(super) fn is_retained(object: &Manifest) -> bool {
    let flux = "kustomize.toolkit.fluxcd.io/prune";
    let mut argo = object.annotation("argocd.argoproj.io/sync-options").split(',').map(str::trim);
    object.annotation("helm.sh/resource-policy") == "keep"
        || [object.annotation(flux), object.label(flux)].contains(&"disabled")
        || argo.any(|option| ["Prune=false", "Delete=false"].contains(&option))
}

pub(super) fn is_tool_annotation(key: &str) -> bool {
    ANNOTATIONS.iter().any(|start| key.starts_with(start))
}

/// What the input as a whole says of which labels are claims, and which must stay all the same.
#[derive(Default)]
pub(super) struct Claims {
    /// The keys that any selector asks for.
    selected: HashSet<String>,
    /// The keys of selectors that may be for other objects than pods, such as a ServiceMonitor's.
    selected_objects: HashSet<String>,
    /// The values of the instance label on pods.
    instances: HashSet<String>,
    is_of_argo: bool,
}

impl Claims {
    pub fn new(objects: &[Manifest]) -> Claims {
        let mut claims = Claims { is_of_argo: objects.iter().any(is_of_argo), ..Claims::default() };
        for object in objects {
            let mut keys = Vec::new();
            edit::walk(&mut object.node.clone(), &mut |path, node| match path {
                [.., "selector" | "matchLabels"] => keys.extend(entries(node, &[]).iter().map(|it| it.key.clone())),
                [.., "matchExpressions", "key"] => keys.extend(node.as_str().map(String::from)),
                _ => {}
            });
            if !object.is_builtin() || object.is_rbac() {
                claims.selected_objects.extend(keys.iter().cloned());
            }
            claims.selected.extend(keys);
            claims.instances.extend(object.pod().map(|pod| text(pod, &["metadata", "labels", INSTANCE]).into()));
        }
        claims
    }

    pub fn remove_from(&self, object: &mut Manifest) {
        // Before 3.0, Argo CD claims an object by the instance label alone, which it does not put on pods.
        let is_unexplained = object.is_live
            && object.annotation("meta.helm.sh/release-name").is_empty()
            && !self.instances.contains(object.label(INSTANCE));
        let is_instance_a_claim = self.is_of_argo || is_unexplained;
        let own_selected = if object.is("Pod") { &self.selected } else { &self.selected_objects };
        edit::walk(&mut object.node, &mut |keys, node| match keys {
            [.., "metadata", "annotations"] => remove(node, &[], |entry| is_tool_annotation(&entry.key)),
            [outer @ .., "metadata", "labels"] => remove(node, &[], |entry| {
                let is_claim = LABELS.iter().any(|start| entry.key.starts_with(start))
                    || (entry.key == "heritage" && matches!(entry.value.as_str(), Some("Helm" | "Tiller")))
                    || (entry.key == INSTANCE && outer.is_empty() && is_instance_a_claim);
                is_claim && !if outer.is_empty() { own_selected } else { &self.selected }.contains(&entry.key)
            }),
            _ => {}
        });
    }
}

fn is_of_argo(object: &Manifest) -> bool {
    // Argo CD renders a chart itself, so its objects belong to no release. Nor do Helm's own hooks.
    let has_release = !object.annotation("meta.helm.sh/release-name").is_empty() || hook(object).is_some();
    let managers = items(&object.node, &["metadata", "managedFields"]);
    !object.annotation("argocd.argoproj.io/tracking-id").is_empty()
        || (object.is_live && object.label("app.kubernetes.io/managed-by") == "Helm" && !has_release)
        || managers.iter().any(|it| text(it, &["manager"]).starts_with("argocd-"))
}
