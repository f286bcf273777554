//! Events, on parents and on the operator's own pod.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::Engine;
use crate::cluster::{Backoff, Client};
use crate::kinds::Kind;
use crate::object::{FailureKind, MANAGER, Name, Object, Request, Resource, Verb, dns_name};
use crate::plan::Event;

const ATTEMPTS: usize = 3;

static EVENTS: LazyLock<Arc<Resource>> = LazyLock::new(|| {
    Arc::new(Resource { kind: Kind::new("v1", "Event"), plural: "events".into(), namespaced: true, has_status: false })
});

impl Engine {
    pub(super) async fn tell_parent(&self, kind: &Kind, parent: &Object, event: &Event) {
        send(&self.client, kind, &parent.name, parent.meta().uid.into(), event).await;
    }

    /// Says in the log, and on the pod, that a rule is not running as written.
    pub(super) fn rule_failed(&self, error: String) {
        tracing::error!(error = %error, "rule failed");
        let Some(pod) = &self.options.pod else { return };
        let (client, uid) = (self.unfenced.clone(), json!(pod.uid));
        let name = Name::new(pod.namespace.as_deref().unwrap_or(client.default_namespace()), &pod.name);
        let event = Event { warning: true, reason: "RuleFailed".into(), message: error };
        tokio::spawn(async move { send(&client, &Kind::new("v1", "Pod"), &name, uid, &event).await });
    }
}

/// An Event is a courtesy: one that cannot be sent is dropped.
async fn send(client: &Client, kind: &Kind, about: &Name, uid: Value, event: &Event) {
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
    let mut backoff = Backoff::up_to(Duration::from_secs(1));
    for left in (0..ATTEMPTS).rev() {
        let Err(failure) = client.send(Request { resource: &EVENTS, name: &name, verb: Verb::Create(&body) }).await
        else {
            return;
        };
        match failure.kind {
            FailureKind::Transient if left > 0 => backoff.wait().await,
            FailureKind::Stale | FailureKind::NamespaceTerminating | FailureKind::NotFound => return,
            _ => return tracing::warn!(about = %about, error = failure.message, "cannot send an Event"),
        }
    }
}
