//! Finding out how a cluster serves a kind. Only the API that is asked about is read, so others may be down.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, APIResourceList};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Client;
use super::client::{Call, api_path, unreadable};
use crate::kinds::Kind;
use crate::object::{Failure, FailureKind, Resource};

/// How long an answer that lacks a kind stands, so that many parents do not all ask again.
const FRESH: Duration = Duration::from_secs(1);

/// What one group and version serves, and when it said so.
type Listing = Option<(Instant, Result<Vec<APIResource>, Failure>)>;

#[derive(Default)]
pub(super) struct Discovery {
    known: Mutex<HashMap<Kind, Arc<Resource>>>,
    listings: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Listing>>>>,
}

fn missing(kind: &Kind) -> Failure {
    Failure::new(FailureKind::KindMissing, format!("the cluster does not serve {kind}"))
}

impl Client {
    pub async fn resource(&self, kind: &Kind) -> Result<Arc<Resource>, Failure> {
        if let Some(known) = self.shared.discovery.known.lock().get(kind) {
            return Ok(known.clone());
        }
        Box::pin(self.discover(kind)).await
    }

    async fn discover(&self, kind: &Kind) -> Result<Arc<Resource>, Failure> {
        let discovery = &self.shared.discovery;
        let listing = discovery.listings.lock().entry(kind.api_version.clone()).or_default().clone();
        let mut listing = listing.lock().await;
        let (_, served) = match listing.take().filter(|(read, _)| read.elapsed() < FRESH) {
            Some(fresh) => listing.insert(fresh),
            None => {
                let served = self.served(&kind.api_version).await;
                listing.insert((Instant::now(), served))
            }
        };
        let served = served.as_ref().map_err(Failure::clone)?;
        let found = served.iter().find(|it| it.kind == kind.name && !it.name.contains('/'));
        let found = found.ok_or_else(|| missing(kind))?;
        let has_status = served.iter().any(|it| it.name.strip_suffix("/status") == Some(&found.name));
        let resource =
            Resource { kind: kind.clone(), plural: found.name.clone(), namespaced: found.namespaced, has_status };
        Ok(discovery.known.lock().entry(kind.clone()).or_insert(Arc::new(resource)).clone())
    }

    async fn served(&self, api_version: &str) -> Result<Vec<APIResource>, Failure> {
        match self.fetch(Call::get("get", api_path(api_version))).await {
            Err(failure) if matches!(failure.kind, FailureKind::KindMissing | FailureKind::NotFound) => Ok(Vec::new()),
            body => Ok(serde_json::from_slice::<APIResourceList>(&body?).map_err(unreadable)?.resources),
        }
    }

    /// Makes the next [`Client::resource`] ask again.
    pub fn forget(&self, kind: &Kind) {
        self.shared.discovery.known.lock().remove(kind);
        self.shared.discovery.listings.lock().remove(&kind.api_version);
    }

    pub(super) fn explain_missing(&self, resource: &Resource, failure: Failure) -> Failure {
        if failure.kind != FailureKind::KindMissing {
            return failure;
        }
        self.forget(&resource.kind);
        missing(&resource.kind)
    }
}
