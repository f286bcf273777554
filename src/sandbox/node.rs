//! A stand-in for a node, its scheduler and its storage: it reports on pods and claims, and runs nothing.

use super::client::client;
use anyhow::{Context, Result};
use futures_util::TryStreamExt;
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions, WatchEvent, WatchParams};
use kube::core::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use crate::object::json::items;
use std::path::PathBuf;
use std::time::Duration;
use tokio::runtime::Runtime;

pub const NODE_NAME: &str = "stand-in";
/// A pod with an image that starts so runs but is never ready, and never finishes.
pub const NEVER_READY_IMAGE: &str = "stand-in/never-ready";
/// A Job's pod with an image that starts so fails. Any other such pod is never ready.
pub const FAILING_IMAGE: &str = "stand-in/failing";

/// These would miss the node's heartbeat and the claims' volumes, and undo its reports. Every version of
/// Kubernetes knows them by these, their old names.
pub const REPLACED_CONTROLLERS: &[&str] = &["nodelifecycle", "persistentvolume-binder"];

const CLAIM: &str = "PersistentVolumeClaim";

/// The stand-in at work on a thread of its own, until dropped.
pub struct Node(Option<Runtime>);

impl Node {
    pub fn start(kubeconfig: PathBuf) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let (registered, outcome) = std::sync::mpsc::channel();
        runtime.spawn(async move {
            let client = match register(kubeconfig).await {
                Ok(client) => client,
                Err(error) => return drop(registered.send(Err(error))),
            };
            let _ = registered.send(Ok(()));
            tokio::join!(follow(&client, "Pod", run_pod), follow(&client, CLAIM, bind_claim));
        });
        let node = Self(Some(runtime));
        outcome.recv()?.context("cannot register the stand-in node")?;
        Ok(node)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // Unlike a plain drop, this is allowed inside another runtime.
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

/// Objects are plain JSON here: the typed ones would add megabytes to the program, and so to the operator's memory.
fn api(client: Client, kind: &str, namespace: Option<&str>) -> Api<DynamicObject> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", kind));
    match namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, &resource),
        None => Api::all_with(client, &resource),
    }
}

async fn register(kubeconfig: PathBuf) -> Result<Client> {
    let client = client(&kubeconfig).await?;
    let nodes = api(client.clone(), "Node", None);
    let node = serde_json::from_value(json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": NODE_NAME, "labels": {"kubernetes.io/hostname": NODE_NAME, "kubernetes.io/os": "linux"}},
        "status": {"conditions": [{"type": "Ready", "status": "True", "reason": "StandIn"}]},
    }))?;
    // A restored cluster has it already.
    if nodes.get_opt(NODE_NAME).await?.is_none() {
        nodes.create(&PostParams::default(), &node).await?;
    }
    // The server taints every new node as not ready.
    nodes.patch(NODE_NAME, &PatchParams::default(), &Patch::Merge(json!({"spec": {"taints": null}}))).await?;
    Ok(client)
}

/// Calls `act` on every object of a kind, and again whenever it changes.
async fn follow<F: Future<Output = kube::Result<()>>>(
    client: &Client,
    kind: &str,
    act: impl Fn(Client, DynamicObject) -> F,
) {
    let api = api(client.clone(), kind, None);
    let act = |object| {
        let outcome = act(client.clone(), object);
        async {
            match outcome.await {
                // The object has changed since, and the watch will say so.
                Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(()),
                outcome => outcome,
            }
        }
    };
    loop {
        let session = async {
            let list = api.list(&ListParams::default()).await?;
            for object in list.items {
                act(object).await?;
            }
            let version = list.metadata.resource_version.unwrap_or_default();
            let mut events = Box::pin(api.watch(&WatchParams::default(), &version).await?);
            while let Some(event) = events.try_next().await? {
                if let WatchEvent::Added(object) | WatchEvent::Modified(object) = event {
                    act(object).await?;
                }
            }
            kube::Result::<()>::Ok(())
        };
        if let Err(error) = session.await {
            tracing::debug!(%error, "the stand-in node starts over");
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Ready,
    NotReady,
    Succeeded,
    Failed,
}

impl Fate {
    fn of(pod: &DynamicObject, spec: &Value) -> Self {
        let uses = |image| {
            items(&spec["containers"]).iter().filter_map(|it| it["image"].as_str()).any(|used| used.starts_with(image))
        };
        let of_job = pod.owner_references().iter().any(|owner| owner.kind == "Job");
        match (uses(NEVER_READY_IMAGE), uses(FAILING_IMAGE), of_job) {
            (true, _, _) | (_, true, false) => Self::NotReady,
            (_, true, true) => Self::Failed,
            (_, _, true) => Self::Succeeded,
            _ => Self::Ready,
        }
    }

    fn reported(status: &Value) -> Option<Self> {
        let ready = items(&status["conditions"]).iter().any(|it| it["type"] == "Ready" && it["status"] == "True");
        match status["phase"].as_str()? {
            "Succeeded" => Some(Self::Succeeded),
            "Failed" => Some(Self::Failed),
            "Running" => Some(if ready { Self::Ready } else { Self::NotReady }),
            _ => None,
        }
    }

    fn status(self, spec: &Value) -> Value {
        let now = Timestamp::now().to_string();
        let ended = |code, reason| json!({"terminated": {"exitCode": code, "reason": reason, "finishedAt": now}});
        let (phase, state) = match self {
            Self::Ready | Self::NotReady => ("Running", json!({"running": {"startedAt": now}})),
            Self::Succeeded => ("Succeeded", ended(0, "Completed")),
            Self::Failed => ("Failed", ended(1, "Error")),
        };
        let ready = self == Self::Ready;
        let containers = items(&spec["containers"]).iter().map(|container| {
            json!({
                "name": container["name"], "image": container["image"], "imageID": "",
                "ready": ready, "restartCount": 0, "state": state,
            })
        });
        let conditions = [("PodScheduled", true), ("Initialized", true), ("ContainersReady", ready), ("Ready", ready)]
            .map(|(name, holds)| {
                json!({"type": name, "status": if holds { "True" } else { "False" }, "lastTransitionTime": now})
            });
        json!({"phase": phase, "startTime": now, "conditions": conditions, "containerStatuses": Value::from_iter(containers)})
    }
}

async fn run_pod(client: Client, pod: DynamicObject) -> kube::Result<()> {
    let pods = api(client, "Pod", pod.namespace().as_deref());
    let (name, spec) = (pod.name_any(), &pod.data["spec"]);
    if pod.metadata.deletion_timestamp.is_some() {
        if pod.metadata.deletion_grace_period_seconds != Some(0) {
            let same_pod = Preconditions { uid: pod.uid(), resource_version: None };
            pods.delete(&name, &DeleteParams::default().grace_period(0).preconditions(same_pod)).await?;
        }
        return Ok(());
    }
    if spec["nodeName"].is_null() {
        if items(&spec["schedulingGates"]).is_empty() {
            let binding = json!({"metadata": {"name": name}, "target": {"kind": "Node", "name": NODE_NAME}});
            pods.create_subresource::<_, Value>("binding", &name, &PostParams::default(), &binding).await?;
        }
        return Ok(());
    }
    let (fate, reported) = (Fate::of(&pod, spec), Fate::reported(&pod.data["status"]));
    if reported != Some(fate) && !matches!(reported, Some(Fate::Succeeded | Fate::Failed)) {
        report(&pods, &pod, fate.status(spec)).await?;
    }
    Ok(())
}

async fn bind_claim(client: Client, claim: DynamicObject) -> kube::Result<()> {
    if claim.data["status"]["phase"] != "Pending" {
        return Ok(());
    }
    let spec = &claim.data["spec"];
    let status =
        json!({"phase": "Bound", "accessModes": spec["accessModes"], "capacity": spec["resources"]["requests"]});
    report(&api(client, CLAIM, claim.namespace().as_deref()), &claim, status).await
}

/// Writes the status, unless the object has changed since it was seen.
async fn report(api: &Api<DynamicObject>, object: &DynamicObject, status: Value) -> kube::Result<()> {
    let patch = json!({"metadata": {"resourceVersion": object.resource_version()}, "status": status});
    api.patch_status(&object.name_any(), &PatchParams::default(), &Patch::Merge(patch)).await.map(drop)
}
