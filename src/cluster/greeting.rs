//! The first request to a cluster, which shows that an API server is there, and of what version.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::api::{Api, Call};
use super::backoff::Backoff;
use super::error::RequestError;
use super::version::Version;
use crate::object::FailureKind;

/// Gives the version, if the server tells it. The error is why the server is of no use to this client.
pub(super) async fn greet(api: &Api) -> Result<Option<Version>, String> {
    let (mut backoff, give_up) = (Backoff::up_to(Duration::from_secs(1)), Instant::now() + Duration::from_secs(1));
    let get = |path: &str| api.fetch(Call::get("get", path.into()));
    loop {
        match get("/version").await.map(|body| serde_json::from_slice::<Value>(&body)) {
            Ok(Ok(info)) => return Ok(info["gitVersion"].as_str().and_then(Version::parse)),
            Ok(Err(_)) => break,
            Err(error) if is_elsewhere(&error) => break,
            Err(error) if error.is_transient() && Instant::now() < give_up => backoff.wait().await,
            Err(error) => return error.unreachable_cause().map_or(Ok(None), Err),
        }
    }
    // A gateway may pass only the API's own paths on.
    match get("/api").await {
        Ok(body) if serde_json::from_slice::<Value>(&body).is_ok() => Ok(None),
        Err(error) if !is_elsewhere(&error) => error.unreachable_cause().map_or(Ok(None), Err),
        _ => Err("what answers there is no Kubernetes API; check the URL's scheme, port and path".into()),
    }
}

/// A 404, or the 400 with which a server for HTTPS answers plain HTTP.
fn is_elsewhere(error: &RequestError) -> bool {
    matches!(error, RequestError::Rejected(it) if matches!(it.kind, FailureKind::KindMissing | FailureKind::Invalid))
}
