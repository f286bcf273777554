//! Events, on parents and on the operator's own pod.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::options::Pod;
use crate::cluster::{Backoff, Client, Manner, spawn_logged};
use crate::kinds::Kind;
use crate::object::{FailureKind, MANAGER, Name, Request, Resource, Verb, dns_name};
use crate::plan::Event;

const ATTEMPTS: usize = 3;
/// How long an Event that hangs may hold up the worker that sends it.
const PATIENCE: Duration = Duration::from_secs(10);

static EVENTS: LazyLock<Arc<Resource>> = LazyLock::new(|| {
    Arc::new(Resource { kind: Kind::new("v1", "Event"), plural: "events".into(), namespaced: true, has_status: false })
});

/// Sends Events on the pod that the engine runs in.
#[derive(Clone)]
pub struct PodEvents {
    client: Client,
    name: Name,
    uid: Value,
}

impl PodEvents {
    pub fn new(client: Client, pod: &Pod) -> PodEvents {
        let name = Name::new(pod.namespace.as_deref().unwrap_or(client.default_namespace()), &pod.name);
        PodEvents { client, name, uid: json!(pod.uid) }
    }

    /// Sends an Event in the background.
    pub fn send(&self, event: Event) {
        let PodEvents { client, name, uid } = self.clone();
        spawn_logged("pod Event", async move { send(&client, &Kind::new("v1", "Pod"), &name, uid, &event).await });
    }
}

/// Sends an Event about an object. It is a courtesy: one that cannot be sent is dropped.
pub async fn send(client: &Client, kind: &Kind, about: &Name, uid: Value, event: &Event) {
    let now = Timestamp::now();
    let namespace = if about.namespace().is_empty() { "default" } else { about.namespace() };
    let name = Name::new(namespace, &format!("{}.{:x}", dns_name(about.name(), 200), now.as_nanosecond()));
    let time = format!("{now:.0}");
    let body = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": name.name()},
        "involvedObject": {
            "apiVersion": kind.api_version, "kind": kind.name, "namespace": about.namespace(), "name": about.name(), "uid": uid,
        },
        "type": if event.warning { "Warning" } else { "Normal" },
        "reason": event.reason,
        "message": event.message,
        "source": {"component": MANAGER},
        "reportingComponent": MANAGER,
        "firstTimestamp": time,
        "lastTimestamp": time,
        "count": 1,
    });
    let (client, mut backoff) = (client.in_manner(Manner::Courtesy), Backoff::up_to(Duration::from_secs(1)));
    for left in (0..ATTEMPTS).rev() {
        let request = client.send(Request { resource: &EVENTS, name: &name, verb: Verb::Create(&body) });
        let failure = match timeout(PATIENCE, request).await {
            Ok(Ok(_)) => return,
            Ok(Err(failure)) => failure,
            Err(_) => return tracing::warn!(about = %about, error = "no answer", "cannot send an Event"),
        };
        match failure.kind {
            FailureKind::Transient if left > 0 => backoff.wait().await,
            FailureKind::Stale | FailureKind::NamespaceTerminating | FailureKind::NotFound => return,
            _ => return tracing::warn!(about = %about, error = failure.message, "cannot send an Event"),
        }
    }
}
