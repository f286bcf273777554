//! Small changes to manifests that kubectl applies, or once did, and that a child cannot have as they are.

use std::collections::HashSet;

use super::manifest::Manifest;
use crate::author::scaffold::edit::{self, at_mut, entries, text};
use crate::yaml::{Content, Entry, Node};

const WORKLOADS: &[&str] = &["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"];

/// Versions that are no longer served, the kinds that kept their fields, and where those are now.
const MOVED: &[(&str, &[&str], &str)] = &[
    ("apiregistration.k8s.io/v1beta1", &["APIService"], "apiregistration.k8s.io/v1"),
    ("apps/v1beta1", WORKLOADS, "apps/v1"),
    ("apps/v1beta2", WORKLOADS, "apps/v1"),
    ("autoscaling/v2beta2", &["HorizontalPodAutoscaler"], "autoscaling/v2"),
    ("batch/v1beta1", &["CronJob"], "batch/v1"),
    ("extensions/v1beta1", WORKLOADS, "apps/v1"),
    ("extensions/v1beta1", &["NetworkPolicy"], "networking.k8s.io/v1"),
    ("policy/v1beta1", &["PodDisruptionBudget"], "policy/v1"),
    (
        "rbac.authorization.k8s.io/v1beta1",
        &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"],
        "rbac.authorization.k8s.io/v1",
    ),
    ("scheduling.k8s.io/v1beta1", &["PriorityClass"], "scheduling.k8s.io/v1"),
    ("storage.k8s.io/v1beta1", &["CSIDriver", "StorageClass"], "storage.k8s.io/v1"),
];

/// Gives a sentence for each change.
pub(super) fn mend(object: &mut Manifest) -> Vec<String> {
    let mut notes = Vec::from_iter(name(object));
    notes.extend(upgrade(object));
    notes.extend(remove_repeats(object));
    notes
}

fn name(object: &mut Manifest) -> Option<String> {
    let Content::Map(metadata) = &mut at_mut(&mut object.node, &["metadata"])?.content else { return None };
    let is_unnamed = metadata.iter().all(|entry| entry.key != "name");
    let entry = metadata.iter_mut().find(|entry| is_unnamed && entry.key == "generateName")?;
    object.name = entry.value.as_str()?.trim_end_matches(['-', '.']).into();
    entry.key = "name".into();
    edit::set(&mut entry.value, object.name.as_str());
    Some(format!(
        "{} had only `generateName`, and now has that as its name: a child must be found again",
        object.title()
    ))
}

fn upgrade(object: &mut Manifest) -> Option<String> {
    let kind = &object.kind;
    let (old, _, new) =
        MOVED.iter().find(|(old, kinds, _)| *old == kind.api_version && kinds.contains(&&*kind.name))?;
    // An empty selector meant no pods, and now means all.
    if kind.name == "PodDisruptionBudget" && entries(&object.node, &["spec", "selector"]).is_empty() {
        return None;
    }
    if WORKLOADS.contains(&&*kind.name) && object.node.at(&["spec", "selector"]).is_none() {
        select_own_pods(&mut object.node);
    }
    edit::set(at_mut(&mut object.node, &["apiVersion"])?, *new);
    object.kind.api_version = (*new).into();
    Some(format!("{} is now {new}: {old} is no longer served. Some defaults differ", object.title()))
}

/// Writes out the selector that the old versions had by default.
fn select_own_pods(workload: &mut Node) -> Option<()> {
    let labels = workload.at(&["spec", "template", "metadata", "labels"])?.clone();
    let place = labels.place.clone();
    let entry = |key: &str, value| Entry { key: key.into(), place: place.clone(), value };
    let selector = Node { place: place.clone(), content: Content::Map(vec![entry("matchLabels", labels)]) };
    let Content::Map(spec) = &mut at_mut(workload, &["spec"])?.content else { return None };
    spec.insert(0, entry("selector", selector));
    Some(())
}

/// A server-side apply refuses a list with a key twice, which a create accepts.
fn remove_repeats(object: &mut Manifest) -> Vec<String> {
    let (title, mut notes) = (object.title(), Vec::new());
    if object.pod().is_none() {
        return notes;
    }
    edit::walk(&mut object.node, &mut |keys, node| {
        let Content::List(items) = &mut node.content else { return };
        let identity: fn(&Node) -> String = match keys {
            [.., "containers" | "initContainers", "env"] | [.., "imagePullSecrets"] => |it| text(it, &["name"]).into(),
            [.., "containers" | "initContainers", "ports"] => port,
            _ => return,
        };
        let mut seen = HashSet::new();
        items.reverse();
        items.retain(|item| {
            let is_last = seen.insert(identity(item));
            if !is_last {
                let (list, key) = (keys[keys.len() - 1], identity(item));
                notes
                    .push(format!("{title} had {key} twice in `{list}`, which an apply refuses; the last one is kept"));
            }
            is_last
        });
        items.reverse();
    });
    notes
}

fn port(port: &Node) -> String {
    let protocol = port.get("protocol").and_then(Node::as_str).unwrap_or("TCP");
    format!("{}/{protocol}", port.get("containerPort").map(Node::to_json).unwrap_or_default())
}
