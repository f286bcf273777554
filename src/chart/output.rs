//! Rendered text to objects and hooks, in the order in which Helm installs them. No error repeats the text.

use memchr::memmem;
use serde_json::Value as Json;

use super::error::Error;
use super::metadata::scalar_text;
use crate::gotemplate::{Budget, yaml};

/// Any other kind comes after these, by its name.
#[rustfmt::skip]
const INSTALL_ORDER: [&str; 36] = [
    "PriorityClass", "Namespace", "NetworkPolicy", "ResourceQuota", "LimitRange", "PodSecurityPolicy",
    "PodDisruptionBudget", "ServiceAccount", "Secret", "SecretList", "ConfigMap", "StorageClass", "PersistentVolume",
    "PersistentVolumeClaim", "CustomResourceDefinition", "ClusterRole", "ClusterRoleList", "ClusterRoleBinding",
    "ClusterRoleBindingList", "Role", "RoleList", "RoleBinding", "RoleBindingList", "Service", "DaemonSet", "Pod",
    "ReplicationController", "ReplicaSet", "Deployment", "HorizontalPodAutoscaler", "StatefulSet", "Job", "CronJob",
    "IngressClass", "Ingress", "APIService",
];

#[derive(Debug, Default)]
pub(crate) struct Rendering {
    /// In Helm's order of kinds, as they were written.
    pub objects: Vec<Manifest>,
    /// By weight and then by name. Those that are only for tests or rollbacks are left out.
    pub hooks: Vec<Hook>,
    /// From `crds/` of the enabled charts, without their `versions`.
    pub crds: Vec<Json>,
}

/// An object with a `kind`, and the template that made it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Manifest {
    pub file: String,
    pub json: Json,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Hook {
    pub manifest: Manifest,
    pub events: Vec<Event>,
    pub policies: Vec<DeletePolicy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
    PreDelete,
    PostDelete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DeletePolicy {
    BeforeCreation,
    Succeeded,
    Failed,
}

/// The events that a `helm.sh/hook` names. Helm skips a hook that has an unknown one, so that gives none.
pub(super) fn events(annotation: &str) -> Vec<Event> {
    let mut events = Vec::new();
    for name in annotation.to_lowercase().split(',') {
        events.push(match name.trim() {
            "pre-install" => Event::PreInstall,
            "post-install" => Event::PostInstall,
            "pre-upgrade" => Event::PreUpgrade,
            "post-upgrade" => Event::PostUpgrade,
            "pre-delete" => Event::PreDelete,
            "post-delete" => Event::PostDelete,
            "pre-rollback" | "post-rollback" | "test" | "test-success" => continue,
            _ => return Vec::new(),
        });
    }
    events
}

fn policies(annotation: Option<String>) -> Vec<DeletePolicy> {
    let policy = |name: &str| match name.trim() {
        "before-hook-creation" => Some(DeletePolicy::BeforeCreation),
        "hook-succeeded" => Some(DeletePolicy::Succeeded),
        "hook-failed" => Some(DeletePolicy::Failed),
        _ => None,
    };
    annotation
        .map_or(vec![DeletePolicy::BeforeCreation], |it| it.to_lowercase().split(',').filter_map(policy).collect())
}

fn annotation(object: &Json, name: &str) -> Option<String> {
    scalar_text(object.get("metadata")?.get("annotations")?.get(name)?)
}

fn kind(object: &Json) -> &str {
    object["kind"].as_str().unwrap_or_default()
}

/// Each document of a file. Helm cuts at every line that starts with `---`, and trims each part, before it parses.
pub(super) fn documents(file: &str, text: &[u8], budget: &mut Budget) -> Result<Vec<Manifest>, Error> {
    let text = text.trim_ascii();
    let (mut start, mut manifests) = (if text.starts_with(b"---") { 3 } else { 0 }, Vec::new());
    for (end, number) in memmem::find_iter(text, b"\n---").chain([text.len()]).zip(1..) {
        let part = text[start..end].trim_ascii();
        start = end + 4;
        if part.is_empty() {
            continue;
        }
        let invalid = |problem: &str| Error::at(file, format!("document {number} of its output {problem}"));
        match yaml::read(&[part, b"\n"].concat(), budget)
            .map_err(|it| invalid(&format!("cannot be read: {}", it.message)))?
        {
            Json::Null => {}
            Json::Object(object) if object.is_empty() => {}
            json if !json.is_object() => return Err(invalid("is not an object")),
            json if kind(&json).is_empty() && annotation(&json, "helm.sh/hook").is_none() => {
                return Err(invalid("has no kind"));
            }
            json => manifests.push(Manifest { file: file.into(), json }),
        }
    }
    Ok(manifests)
}

/// The object itself, or the items of a `List`.
pub(super) fn open(Manifest { file, json }: Manifest) -> Result<Vec<Manifest>, Error> {
    let (mut pending, mut objects) = (vec![json], Vec::new());
    while let Some(mut json) = pending.pop() {
        let is_list = kind(&json) == "List" || (kind(&json).ends_with("List") && json["items"].is_array());
        if kind(&json).is_empty() {
            return Err(Error::at(file, "an object of its output has no kind"));
        } else if !is_list {
            objects.push(Manifest { file: file.clone(), json });
        } else if let Json::Array(mut items) = json["items"].take() {
            // The items of a list of one kind need not repeat it.
            for item in items.iter_mut().filter(|item| item.is_object() && item.get("kind").is_none()) {
                item["kind"] = kind(&json).trim_end_matches("List").into();
                item["apiVersion"] = json["apiVersion"].clone();
            }
            pending.extend(items.into_iter().rev().filter(|item| !item.is_null()));
        }
    }
    Ok(objects)
}

/// The documents of each file must be in the order in which they were written.
pub(super) fn arrange(mut documents: Vec<Manifest>) -> Result<Rendering, Error> {
    let rank = |kind: &str| INSTALL_ORDER.iter().position(|known| *known == kind).ok_or_else(|| kind.to_owned());
    documents.sort_by(|a, b| a.file.cmp(&b.file));
    documents.sort_by_cached_key(|document| rank(kind(&document.json)));
    let (mut rendering, mut hooks) = (Rendering::default(), Vec::new());
    for document in documents {
        match annotation(&document.json, "helm.sh/hook").map(|names| events(&names)) {
            None => rendering.objects.extend(open(document)?),
            Some(events) if events.is_empty() => {}
            Some(events) => hooks.push((document, events)),
        }
    }
    hooks.sort_by_cached_key(|(Manifest { json, .. }, _)| {
        let weight = annotation(json, "helm.sh/hook-weight").and_then(|weight| weight.parse::<i64>().ok());
        (weight.unwrap_or(0), scalar_text(&json["metadata"]["name"]))
    });
    for (document, events) in hooks {
        let policies = policies(annotation(&document.json, "helm.sh/hook-delete-policy"));
        let hook = |manifest| Hook { manifest, events: events.clone(), policies: policies.clone() };
        rendering.hooks.extend(open(document)?.into_iter().map(hook));
    }
    Ok(rendering)
}
