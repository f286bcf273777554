//! Taking out of a manifest what the API server and controllers put in.

use serde_json::Value;

use super::manifest::Manifest;
use super::places::Places;
use super::sort;
use crate::author::scaffold::edit::{self, remove, text};
use crate::yaml::{Content, Entry, Node};

const KEPT_METADATA: [&str; 4] = ["name", "namespace", "labels", "annotations"];
/// Each is a whole key or the start of one.
const CONTROLLER_ANNOTATIONS: &[&str] = &[
    "autoscaling.alpha.kubernetes.io/conditions",
    "autoscaling.alpha.kubernetes.io/current-metrics",
    "batch.kubernetes.io/",
    "cloud.google.com/neg-status",
    "control-plane.alpha.kubernetes.io/leader",
    "deployment.kubernetes.io/",
    "deprecated.daemonset.template.generation",
    "endpoints.kubernetes.io/",
    "kubernetes.io/service-account.uid",
    "pv.kubernetes.io/",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/",
];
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

pub(super) fn clean(object: &mut Manifest, places: &Places) {
    let (is_live, is_stored_builtin) = (object.is_live, object.is_live && object.is_builtin());
    let is_custom = !object.is_builtin();
    if places.namespace(object).is_none() || object.written_namespace().is_empty() {
        drop_keys(&mut object.node, &["metadata"], &["namespace"]);
    }
    remove_filled(object);
    if is_stored_builtin {
        remove_allocated(object);
    }
    let node = &mut object.node;
    drop_keys(node, &[], &["status"]);
    remove(node, &["metadata"], |it| !KEPT_METADATA.contains(&&*it.key) && (is_live || it.key != "finalizers"));
    edit::walk(node, &mut |keys, node| {
        match keys {
            [.., "metadata", "annotations"] => remove(node, &[], |it| starts_with_any(it, CONTROLLER_ANNOTATIONS)),
            [.., "metadata"] => remove(node, &[], |entry| is_empty_map(&entry.value)),
            [.., "volumeClaimTemplates"] => drop_keys(node, &[], &["status"]),
            _ => {}
        }
        // A null that the server stored means something, as does one among a chart's values.
        let keeps_null = is_custom && (is_live || keys.contains(&"values")) && !keys.contains(&"metadata");
        remove(node, &[], |entry| {
            (entry.value.is_null() && !keeps_null) || (is_stored_builtin && is_default(keys, entry))
        });
    });
}

/// What a controller keeps writing, so that the engine would fight it.
fn remove_filled(object: &mut Manifest) {
    if sort::is_token(object) {
        drop_keys(&mut object.node, &[], &["data", "stringData"]);
    }
    if object.is("ClusterRole") && object.node.get("aggregationRule").is_some_and(|rule| !rule.is_null()) {
        drop_keys(&mut object.node, &[], &["rules"]);
    }
    let annotations = edit::entries(&object.node, &["metadata", "annotations"]);
    if annotations.iter().any(|entry| entry.key.contains("/inject-ca")) {
        edit::walk(&mut object.node, &mut |_, node| drop_keys(node, &[], &["caBundle"]));
    }
}

/// What the cluster chose for this one object, and would refuse to give another.
fn remove_allocated(Manifest { node, kind, .. }: &mut Manifest) {
    match kind.name.as_str() {
        "Service" => {
            drop_keys(node, &["spec"], &["clusterIPs", "ipFamilies", "healthCheckNodePort"]);
            remove(node, &["spec"], |entry| entry.key == "clusterIP" && entry.value.as_str() != Some("None"));
            edit::items_mut(node, &["spec", "ports"]).iter_mut().for_each(|port| drop_keys(port, &[], &["nodePort"]));
        }
        "PersistentVolume" => drop_keys(node, &["spec", "claimRef"], &["uid", "resourceVersion"]),
        "PersistentVolumeClaim" => drop_keys(node, &["spec"], &["volumeName"]),
        "ServiceAccount" => drop_keys(node, &[], &["secrets"]),
        "Pod" => {
            drop_keys(node, &["spec"], &["nodeName"]);
            edit::walk(node, &mut |keys, node| {
                if let ([.., "volumes" | "volumeMounts"], Content::List(items)) = (keys, &mut node.content) {
                    items.retain(|item| !text(item, &["name"]).starts_with("kube-api-access-"));
                }
            });
        }
        "Job" if node.at(&["spec", "manualSelector"]).is_none_or(|manual| manual.to_json() != true) => {
            drop_keys(node, &["spec"], &["selector"]);
            for keys in [&["metadata", "labels"][..], &["spec", "template", "metadata", "labels"]] {
                remove(node, keys, |entry| starts_with_any(entry, JOB_LABELS));
            }
        }
        _ => {}
    }
}

fn drop_keys(node: &mut Node, keys: &[&str], unwanted: &[&str]) {
    remove(node, keys, |entry| unwanted.contains(&&*entry.key));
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
