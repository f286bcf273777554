//! Taking out of a manifest what the API server, kubectl, Helm and the engine put in.

use serde_json::Value;

use super::edit::{self, remove};
use super::sort::kind_of;
use crate::kinds;
use crate::yaml::{Content, Entry, Node};

const KEPT_METADATA: [&str; 4] = ["name", "namespace", "labels", "annotations"];
/// Each is a whole key or the start of one.
const TOOL_ANNOTATIONS: &[&str] = &[
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubectl.kubernetes.io/restartedAt",
    "deployment.kubernetes.io/",
    "deprecated.daemonset.template.generation",
    "autoscaling.alpha.kubernetes.io/",
    "batch.kubernetes.io/",
    "pv.kubernetes.io/",
    "volume.kubernetes.io/",
    "volume.beta.kubernetes.io/storage-provisioner",
    "argocd.argoproj.io/tracking-id",
    "meta.helm.sh/",
    "helm.sh/",
    "bylaw.dev/",
    // A hash that nothing will keep current, and that may be a Secret's.
    "checksum/",
];
const TOOL_LABELS: &[&str] = &["app.kubernetes.io/managed-by", "helm.sh/chart", "bylaw.dev/"];
const JOB_LABELS: &[&str] = &["batch.kubernetes.io/", "controller-uid", "job-name"];
/// Values that the API server fills in. Each is named by its last keys.
const DEFAULTS: &[(&[&str], &str)] = &[
    (&["spec", "progressDeadlineSeconds"], "600"),
    (&["spec", "revisionHistoryLimit"], "10"),
    (&["spec", "dnsPolicy"], "ClusterFirst"),
    (&["spec", "schedulerName"], "default-scheduler"),
    (&["spec", "terminationGracePeriodSeconds"], "30"),
    (&["spec", "restartPolicy"], "Always"),
    (&["spec", "sessionAffinity"], "None"),
    (&["spec", "internalTrafficPolicy"], "Cluster"),
    (&["spec", "ipFamilyPolicy"], "SingleStack"),
    (&["terminationMessagePath"], "/dev/termination-log"),
    (&["terminationMessagePolicy"], "File"),
];

/// The keys of the labels that these objects' selectors ask for. Such a label must stay, whoever set it.
pub fn selected_labels(objects: &[Node]) -> Vec<String> {
    let mut selected = Vec::new();
    for mut object in objects.iter().cloned() {
        edit::walk(&mut object, &mut |keys, node| match keys {
            [.., "selector" | "matchLabels"] => {
                selected.extend(edit::entries(node, &[]).iter().map(|it| it.key.clone()))
            }
            [.., "matchExpressions", "key"] => selected.extend(node.as_str().map(String::from)),
            _ => {}
        });
    }
    selected
}

pub fn clean(object: &mut Node, selected: &[String]) {
    let is_live = object.at(&["metadata", "uid"]).or(object.at(&["metadata", "resourceVersion"])).is_some();
    let kind = kind_of(object);
    let is_builtin = kinds::builtin(&kind).is_some();
    remove(object, &[], |entry| entry.key == "status");
    remove(object, &["metadata"], |entry| !KEPT_METADATA.contains(&&*entry.key));
    if is_live && is_builtin {
        remove_allocated(object, &kind.name);
    }
    edit::walk(object, &mut |keys, node| {
        match keys {
            [.., "metadata", "annotations"] => remove(node, &[], |entry| starts_with_any(entry, TOOL_ANNOTATIONS)),
            [.., "metadata", "labels"] => {
                remove(node, &[], |entry| starts_with_any(entry, TOOL_LABELS) && !selected.contains(&entry.key));
            }
            [.., "metadata"] => remove(node, &[], |entry| is_empty_map(&entry.value)),
            [.., "volumeClaimTemplates"] => remove(node, &[], |entry| entry.key == "status"),
            _ => {}
        }
        remove(node, &[], |entry| entry.value.is_null() || (is_live && is_builtin && is_default(keys, entry)));
    });
}

/// What the cluster chose for this one object, and would refuse to give another.
fn remove_allocated(object: &mut Node, kind: &str) {
    let drop = |node: &mut Node, keys: &[&str], names: &[&str]| remove(node, keys, |it| names.contains(&&*it.key));
    match kind {
        "Service" => {
            drop(object, &["spec"], &["clusterIPs", "ipFamilies", "healthCheckNodePort"]);
            remove(object, &["spec"], |entry| entry.key == "clusterIP" && entry.value.as_str() != Some("None"));
            edit::items_mut(object, &["spec", "ports"]).iter_mut().for_each(|port| drop(port, &[], &["nodePort"]));
        }
        "PersistentVolumeClaim" => drop(object, &["spec"], &["volumeName"]),
        "ServiceAccount" => drop(object, &[], &["secrets"]),
        "Pod" => drop(object, &["spec"], &["nodeName"]),
        "Job" if object.at(&["spec", "manualSelector"]).is_none_or(|manual| manual.to_json() != true) => {
            drop(object, &["spec"], &["selector"]);
            for keys in [&["metadata", "labels"][..], &["spec", "template", "metadata", "labels"]] {
                remove(object, keys, |entry| starts_with_any(entry, JOB_LABELS));
            }
        }
        _ => {}
    }
}

fn starts_with_any(entry: &Entry, starts: &[&str]) -> bool {
    starts.iter().any(|start| entry.key.starts_with(start))
}

fn is_empty_map(node: &Node) -> bool {
    matches!(&node.content, Content::Map(entries) if entries.is_empty())
}

fn is_default(keys: &[&str], entry: &Entry) -> bool {
    let value = match &entry.value.content {
        Content::Scalar(Value::String(text)) => text.clone(),
        Content::Scalar(other) => other.to_string(),
        _ => return is_empty_map(&entry.value) && ["resources", "securityContext"].contains(&&*entry.key),
    };
    let path = [keys, &[&entry.key]].concat();
    DEFAULTS.iter().any(|(last_keys, default)| path.ends_with(last_keys) && value == *default)
}
