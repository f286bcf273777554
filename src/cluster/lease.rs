//! Holding a Lease. Each write compares and swaps, and no clock but our own is believed.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::api::Manner;
use super::client::Client;
use crate::kinds::Kind;
use crate::object::{Failure, FailureKind, Name, Request, Resource, Verb, json};

pub struct Lease {
    client: Client,
    resource: Arc<Resource>,
    pub name: Name,
    pub identity: String,
    pub duration: Duration,
    observed: Observed,
    /// The `resourceVersion` of the last reply.
    version: u64,
}

/// The Lease as last read or written, and when it may be taken.
struct Observed {
    /// Null if there is none.
    stored: Value,
    /// Until when another may be at work, going by when we saw the Lease change.
    taken_until: Instant,
}

impl Observed {
    fn nothing() -> Observed {
        Observed { stored: Value::Null, taken_until: Instant::now() }
    }

    fn holder(&self) -> Option<&str> {
        holder_of(&self.stored)
    }

    /// Takes in what a read found. Any change by another holder starts its duration again.
    fn update(&mut self, found: Value, identity: &str) {
        if found["spec"] != self.stored["spec"] {
            // The holder of a Lease that was deleted does not know so yet.
            let last = if found.is_null() { &self.stored } else { &found };
            let is_taken = holder_of(last).is_some_and(|holder| holder != identity);
            let seconds = last["spec"]["leaseDurationSeconds"].as_u64().filter(|_| is_taken);
            self.taken_until = Instant::now() + Duration::from_secs(seconds.unwrap_or(0));
        }
        self.stored = found;
    }

    fn may_claim(&self, identity: &str) -> bool {
        self.holder() == Some(identity) || Instant::now() >= self.taken_until
    }
}

fn holder_of(lease: &Value) -> Option<&str> {
    lease["spec"]["holderIdentity"].as_str().filter(|holder| !holder.is_empty())
}

/// Whom a write names as the holder.
#[derive(Clone, Copy, PartialEq)]
enum Holder {
    Us,
    Nobody,
}

impl Lease {
    pub fn new(client: Client, name: Name, identity: String, duration: Duration) -> Lease {
        let kind = Kind::new("coordination.k8s.io/v1", "Lease");
        let resource = Arc::new(Resource { kind, plural: "leases".into(), namespaced: true, has_status: false });
        let client = client.in_manner(Manner::Urgent);
        Lease { client, resource, name, identity, duration, observed: Observed::nothing(), version: 0 }
    }

    /// The identity of the holder; empty if there is none.
    pub fn holder(&self) -> &str {
        self.observed.holder().unwrap_or_default()
    }

    /// What is left of a pause that the server asked for. The Lease's requests do not wait for it by themselves.
    pub(crate) fn pause_left(&self) -> Duration {
        self.client.pause_left(&self.resource, self.name.namespace())
    }

    fn is_ours(&self) -> bool {
        self.holder() == self.identity
    }

    /// Takes or renews the Lease. False if another has it.
    pub async fn claim(&mut self) -> Result<bool, Failure> {
        if self.is_ours() && self.try_write(Holder::Us).await? {
            return Ok(true);
        }
        self.read().await?;
        Ok(self.observed.may_claim(&self.identity) && self.try_write(Holder::Us).await?)
    }

    /// Lets another take it at once.
    pub async fn release(&mut self) -> Result<(), Failure> {
        // A renewal whose reply was not awaited may have changed it.
        if self.is_ours() && !self.try_write(Holder::Nobody).await? {
            self.read().await?;
            if self.is_ours() {
                self.try_write(Holder::Nobody).await?;
            }
        }
        Ok(())
    }

    async fn read(&mut self) -> Result<(), Failure> {
        let found = match self.send(Verb::Get).await {
            Err(failure) if failure.kind == FailureKind::NotFound => Value::Null,
            found => found?,
        };
        self.observed.update(found, &self.identity);
        Ok(())
    }

    /// Writes the Lease. False if it is no longer as it was read.
    async fn try_write(&mut self, holder: Holder) -> Result<bool, Failure> {
        let now = format!("{:.6}", Timestamp::now());
        let mut body = self.observed.stored.clone();
        let spec = json!({
            "holderIdentity": if holder == Holder::Us { self.identity.as_str() } else { "" },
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
        match self.send(if self.observed.stored.is_null() { Verb::Create(&body) } else { Verb::Replace(&body) }).await {
            Ok(stored) => self.observed.stored = stored,
            Err(failure) if failure.kind == FailureKind::Stale => return Ok(false),
            Err(failure) if failure.kind == FailureKind::NotFound && !self.observed.stored.is_null() => {
                return Ok(false);
            }
            Err(failure) => return Err(failure),
        }
        Ok(true)
    }

    async fn send(&mut self, verb: Verb<'_>) -> Result<Value, Failure> {
        let lease = self.client.send(Request { resource: &self.resource, name: &self.name, verb }).await?.object;
        if lease.version < std::mem::replace(&mut self.version, lease.version) {
            self.client.note_rewind();
        }
        Ok(lease.to_json())
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    const DURATION: Duration = Duration::from_secs(15);
    const MOMENT: Duration = Duration::from_millis(1);

    fn lease(holder: &str, renewed: &str) -> Value {
        json!({"spec": {"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": renewed}})
    }

    #[tokio::test(start_paused = true)]
    async fn anothers_lease_is_taken_only_a_whole_duration_after_it_was_last_seen_to_change() {
        // Its own times are long past, and count for nothing.
        let (first, renewed) = (lease("other", "2001-01-01T00:00:00Z"), lease("other", "2001-01-01T00:00:03Z"));
        for last in [renewed, Value::Null] {
            let mut observed = Observed::nothing();
            for found in [&first, &last] {
                observed.update(found.clone(), "us");
                advance(DURATION - MOMENT).await;
                observed.update(found.clone(), "us");
                assert!(!observed.may_claim("us"), "{found}");
            }
            advance(MOMENT).await;
            assert!(observed.may_claim("us"), "{last}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_lease_that_is_absent_released_or_ours_is_taken_at_once() {
        assert!(Observed::nothing().may_claim("us"));
        for holder in ["", "us"] {
            let mut observed = Observed::nothing();
            observed.update(lease("other", "then"), "us");
            observed.update(lease(holder, "now"), "us");
            assert!(observed.may_claim("us"), "{holder:?}");
        }
    }
}
