//! Reading all that a cluster serves, which a chart may ask about.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::api::{Api, Call};
use super::error::unreadable;
use crate::object::json::items;
use crate::object::{Failure, FailureKind, Served};

/// One answer has every group with its kinds.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";
const FRESH: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Catalog(Mutex<Option<(Instant, Arc<Served>)>>);

impl Catalog {
    pub async fn get(&self, api: &Api) -> Result<Arc<Served>, Failure> {
        let mut last = self.0.lock().await;
        let served = match last.clone() {
            Some((read, served)) if read.elapsed() < FRESH => return Ok(served),
            Some((_, served)) => Box::pin(read(api, &served.api_versions)).await.map_or(served, Arc::new),
            None => Arc::new(Box::pin(read(api, &BTreeSet::new())).await?),
        };
        *last = Some((Instant::now(), served.clone()));
        Ok(served)
    }
}

async fn read(api: &Api, earlier: &BTreeSet<String>) -> Result<Served, Failure> {
    let fetch = async |call: Call<'_>| serde_json::from_slice::<Value>(&api.fetch(call).await?).map_err(unreadable);
    let version = fetch(Call::get("get", "/version".into())).await?;
    let mut entries = BTreeSet::new();
    for path in ["/api", "/apis"] {
        let groups = fetch(Call { accept: AGGREGATED, ..Call::get("get", path.into()) }).await?;
        if groups["kind"] != "APIGroupDiscoveryList" {
            return Err(Failure::new(
                FailureKind::Transient,
                "charts need aggregated discovery, of Kubernetes 1.27 or later",
            ));
        }
        entries.extend(entries_of(&groups, earlier));
    }
    Ok(Served::new(version["gitVersion"].as_str().unwrap_or_default().into(), entries))
}

/// An API that is down keeps the kinds that it had, or a chart would drop its objects of them.
fn entries_of(groups: &Value, earlier: &BTreeSet<String>) -> Vec<String> {
    let mut entries = Vec::new();
    for group in items(&groups["items"]) {
        for version in items(&group["versions"]) {
            let name = version["version"].as_str().unwrap_or_default();
            let group = group["metadata"]["name"].as_str().filter(|group| !group.is_empty());
            let api_version = group.map_or(name.into(), |group| format!("{group}/{name}"));
            let prefix = format!("{api_version}/");
            let kinds = items(&version["resources"]).iter().filter_map(|it| it["responseKind"]["kind"].as_str());
            entries.extend(kinds.map(|kind| format!("{prefix}{kind}")));
            if version["freshness"] == "Stale" {
                entries.extend(earlier.iter().filter(|entry| entry.starts_with(&prefix)).cloned());
            }
            entries.push(api_version);
        }
    }
    entries
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_api_that_is_down_keeps_its_kinds_and_one_that_is_gone_does_not() {
        let groups = json!({"items": [
            {"metadata": {}, "versions": [{"version": "v1", "resources": [{"responseKind": {"kind": "Pod"}}]}]},
            {"metadata": {"name": "down.example"}, "versions": [{"version": "v1", "freshness": "Stale"}]},
        ]});
        let earlier = ["down.example/v1/A", "gone.example/v1/B"].map(String::from).into();
        assert_eq!(entries_of(&groups, &earlier), ["v1/Pod", "v1", "down.example/v1/A", "down.example/v1"]);
    }
}
