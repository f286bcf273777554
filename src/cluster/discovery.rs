//! Finding out how a cluster serves a kind. Only the API that is asked about is read, so others may be down.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResource, APIResourceList};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::api::{Api, Call};
use super::error::unreadable;
use super::path::api_path;
use crate::kinds::Kind;
use crate::object::{Failure, FailureKind, Resource};

/// How long an answer that lacks a kind stands, so that many parents do not all ask again.
const FRESH: Duration = Duration::from_secs(1);

/// What one group and version serves, and when it said so.
type Listing = Option<(Instant, Result<Vec<APIResource>, Failure>)>;

#[derive(Default)]
pub(super) struct Discovery {
    known: Mutex<HashMap<Kind, Arc<Resource>>>,
    /// The kinds that are served without the verb `watch`.
    unwatchable: Mutex<HashSet<Kind>>,
    listings: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Listing>>>>,
}

async fn served(api: &Api, api_version: &str) -> Result<Vec<APIResource>, Failure> {
    match api.fetch(Call::get("get", api_path(api_version))).await.map_err(Failure::from) {
        Err(failure) if matches!(failure.kind, FailureKind::KindMissing | FailureKind::NotFound) => Ok(Vec::new()),
        body => Ok(serde_json::from_slice::<APIResourceList>(&body?).map_err(unreadable)?.resources),
    }
}

/// Those of a group, the preferred one first.
async fn versions(api: &Api, group: &str) -> Result<Vec<String>, Failure> {
    let group = match api.fetch(Call::get("get", format!("/apis/{group}"))).await.map_err(Failure::from) {
        Err(failure) if matches!(failure.kind, FailureKind::KindMissing | FailureKind::NotFound) => {
            return Ok(Vec::new());
        }
        body => serde_json::from_slice::<APIGroup>(&body?).map_err(unreadable)?,
    };
    Ok(group.preferred_version.into_iter().chain(group.versions).map(|it| it.group_version).collect())
}

fn missing(kind: &Kind) -> Failure {
    Failure::new(FailureKind::KindMissing, format!("the cluster does not serve {kind}"))
}

impl Discovery {
    /// The resource of a kind that was discovered before.
    pub fn known(&self, kind: &Kind) -> Option<Arc<Resource>> {
        self.known.lock().get(kind).cloned()
    }

    pub async fn discover(&self, api: &Api, kind: &Kind) -> Result<Arc<Resource>, Failure> {
        if !kind.has_any_version() {
            return self.discover_version(api, kind).await;
        }
        for api_version in versions(api, kind.group()).await? {
            match self.discover_version(api, &Kind::new(&api_version, &kind.name)).await {
                Err(failure) if failure.kind == FailureKind::KindMissing => {}
                found => return found.inspect(|it| drop(self.known.lock().insert(kind.clone(), it.clone()))),
            }
        }
        Err(missing(kind))
    }

    async fn discover_version(&self, api: &Api, kind: &Kind) -> Result<Arc<Resource>, Failure> {
        let listing = self.listings.lock().entry(kind.api_version.clone()).or_default().clone();
        let mut listing = listing.lock().await;
        let (_, served) = match listing.take().filter(|(read, _)| read.elapsed() < FRESH) {
            Some(fresh) => listing.insert(fresh),
            None => {
                let served = served(api, &kind.api_version).await;
                listing.insert((Instant::now(), served))
            }
        };
        let served = served.as_ref().map_err(Failure::clone)?;
        let found = served.iter().find(|it| it.kind == kind.name && !it.name.contains('/'));
        let found = found.ok_or_else(|| missing(kind))?;
        match found.verbs.is_empty() || found.verbs.iter().any(|verb| verb == "watch") {
            true => self.unwatchable.lock().remove(kind),
            false => self.unwatchable.lock().insert(kind.clone()),
        };
        let has_status = served.iter().any(|it| it.name.strip_suffix("/status") == Some(&found.name));
        let resource =
            Resource { kind: kind.clone(), plural: found.name.clone(), namespaced: found.namespaced, has_status };
        Ok(self.known.lock().entry(kind.clone()).or_insert(Arc::new(resource)).clone())
    }

    /// Whether a kind can be watched, as far as is known.
    pub fn can_watch(&self, kind: &Kind) -> bool {
        !self.unwatchable.lock().contains(kind)
    }

    pub fn forget(&self, kind: &Kind) {
        self.known.lock().retain(|_, resource| resource.kind != *kind);
        self.listings.lock().remove(&kind.api_version);
    }

    /// If the failure is that the resource is gone, forgets it and names its kind.
    pub fn explain_missing(&self, resource: &Resource, failure: Failure) -> Failure {
        if failure.kind != FailureKind::KindMissing {
            return failure;
        }
        self.forget(&resource.kind);
        missing(&resource.kind)
    }
}
