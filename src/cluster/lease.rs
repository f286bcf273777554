//! Holding a Lease. Each write compares and swaps, and no clock but our own is believed.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Client;
use crate::kinds::Kind;
use crate::object::{Failure, FailureKind, Name, Request, Resource, Verb, json};

pub struct Lease {
    client: Client,
    resource: Arc<Resource>,
    pub name: Name,
    pub identity: String,
    pub duration: Duration,
    /// As last read or written; null if there is none.
    stored: Value,
    /// Until when another may be at work, going by when we saw the Lease change.
    taken_until: Instant,
}

impl Lease {
    pub fn new(client: Client, name: Name, identity: String, duration: Duration) -> Lease {
        let kind = Kind::new("coordination.k8s.io/v1", "Lease");
        let resource = Arc::new(Resource { kind, plural: "leases".into(), namespaced: true, has_status: false });
        Lease { client, resource, name, identity, duration, stored: Value::Null, taken_until: Instant::now() }
    }

    /// Empty if nobody holds it.
    pub fn holder(&self) -> &str {
        self.stored["spec"]["holderIdentity"].as_str().unwrap_or_default()
    }

    fn is_ours(&self) -> bool {
        self.holder() == self.identity
    }

    /// Takes or renews the Lease. False if another has it.
    pub async fn claim(&mut self) -> Result<bool, Failure> {
        if self.is_ours() && self.try_write(true).await? {
            return Ok(true);
        }
        self.read().await?;
        Ok((self.is_ours() || Instant::now() >= self.taken_until) && self.try_write(true).await?)
    }

    /// Lets another take it at once.
    pub async fn release(&mut self) -> Result<(), Failure> {
        // A renewal whose reply was not awaited may have changed it.
        if self.is_ours() && !self.try_write(false).await? {
            self.read().await?;
            if self.is_ours() {
                self.try_write(false).await?;
            }
        }
        Ok(())
    }

    async fn read(&mut self) -> Result<(), Failure> {
        let now = match self.send(Verb::Get).await {
            Err(failure) if failure.kind == FailureKind::NotFound => Value::Null,
            found => found?,
        };
        if now["spec"] != self.stored["spec"] {
            // The holder of a Lease that was deleted does not know so yet.
            let last = if now.is_null() { &self.stored["spec"] } else { &now["spec"] };
            let is_free = last["holderIdentity"].as_str().is_none_or(|it| it.is_empty() || it == self.identity);
            let seconds = last["leaseDurationSeconds"].as_u64().filter(|_| !is_free);
            self.taken_until = Instant::now() + Duration::from_secs(seconds.unwrap_or(0));
        }
        self.stored = now;
        Ok(())
    }

    /// False if the Lease is no longer as it was read.
    async fn try_write(&mut self, held: bool) -> Result<bool, Failure> {
        let now = format!("{:.6}", Timestamp::now());
        let mut body = self.stored.clone();
        let spec = json!({
            "holderIdentity": if held { self.identity.as_str() } else { "" },
            "leaseDurationSeconds": self.duration.as_secs_f64().ceil() as u64,
            "renewTime": now,
        });
        let Kind { api_version, name: kind } = &self.resource.kind;
        let metadata = json!({"name": self.name.name()});
        json::merge(&mut body, json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}));
        if !self.is_ours() {
            body["spec"]["acquireTime"] = now.into();
            body["spec"]["leaseTransitions"] = body["spec"]["leaseTransitions"].as_u64().map_or(0, |n| n + 1).into();
        }
        match self.send(if self.stored.is_null() { Verb::Create(&body) } else { Verb::Replace(&body) }).await {
            Ok(stored) => self.stored = stored,
            Err(failure) if failure.kind == FailureKind::Stale => return Ok(false),
            Err(failure) if failure.kind == FailureKind::NotFound && !self.stored.is_null() => return Ok(false),
            Err(failure) => return Err(failure),
        }
        Ok(true)
    }

    async fn send(&self, verb: Verb<'_>) -> Result<Value, Failure> {
        Ok(self.client.send(Request { resource: &self.resource, name: &self.name, verb }).await?.object.to_json())
    }
}
