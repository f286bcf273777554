//! `bylaw dev --stand-in`: doing to the objects of a kind what its stand-in says.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::output;
use crate::author::stand_in::{Action, FINALIZER, StandIn};
use crate::cluster::{Client, Scope};
use crate::object::{FailureKind, Object, Request, Resource, Verb};
use crate::yaml::Diagnostic;

/// The control plane is local and holds little, so a list is cheap, and it serves as the timer too.
const POLL: Duration = Duration::from_millis(250);

/// One generation of one object, or its deletion.
#[derive(PartialEq, Eq, Hash)]
struct Version {
    uid: String,
    generation: i64,
    is_deleting: bool,
}

enum Progress {
    Since(Instant),
    /// It has its status, or why it cannot have it was shown.
    Done,
}

impl Version {
    fn of(object: &Object) -> Version {
        let meta = object.meta();
        Version { is_deleting: meta.is_deleting(), generation: meta.generation, uid: meta.uid.into() }
    }
}

pub async fn serve(client: &Client, stand_in: &StandIn) -> Infallible {
    let mut known = HashMap::new();
    loop {
        tokio::time::sleep(POLL).await;
        let Ok(resource) = client.resource(&stand_in.kind).await else {
            client.forget(&stand_in.kind);
            continue;
        };
        let Ok(objects) = client.list(&Scope::all(resource.clone())).await else { continue };
        let mut earlier = std::mem::take(&mut known);
        for object in objects {
            let version = Version::of(&object);
            let progress = earlier.remove(&version).unwrap_or(Progress::Since(Instant::now()));
            let due = match progress {
                Progress::Since(start) => stand_in.action(&object.meta(), start.elapsed()),
                Progress::Done => None,
            };
            let written = match &due {
                Some(action) => act(client, stand_in, &resource, &object, action).await,
                None => Ok(None),
            };
            match written {
                Ok(Some(object)) if due == Some(Action::GiveStatus) => {
                    known.insert(Version::of(&object), Progress::Done)
                }
                Ok(_) => known.insert(version, progress),
                Err(error) => {
                    let message = format!("{} {} gets no status: {}", resource.kind.name, object.name, error.message);
                    output::diagnostic(&Diagnostic { message, ..error });
                    known.insert(version, Progress::Done)
                }
            };
        }
    }
}

/// Gives the object as it was written; none if that is to be tried again.
async fn act(
    client: &Client,
    stand_in: &StandIn,
    resource: &Arc<Resource>,
    object: &Object,
    action: &Action,
) -> Result<Option<Arc<Object>>, Diagnostic> {
    let meta = object.meta();
    let mut patch = json!({"metadata": {"resourceVersion": meta.resource_version}});
    if *action == Action::GiveStatus {
        // Without the subresource, writing the status raises the generation.
        let generation = meta.generation + i64::from(!resource.has_status);
        patch["status"] = stand_in.status(&object.to_json(), generation, Timestamp::now())?;
    } else {
        let others = meta.finalizers.iter().map(String::as_str).filter(|it| *it != FINALIZER);
        patch["metadata"]["finalizers"] =
            others.chain((*action == Action::AddFinalizer).then_some(FINALIZER)).collect();
    }
    let is_subresource = *action == Action::GiveStatus && resource.has_status;
    let verb = if is_subresource { Verb::PatchStatus(&patch) } else { Verb::Patch(&patch) };
    match client.send(Request { resource, name: &object.name, verb }).await {
        Err(failure) if matches!(failure.kind, FailureKind::Invalid | FailureKind::Forbidden) => {
            Err(Diagnostic::error(&stand_in.place, failure.message))
        }
        reply => Ok(reply.ok().map(|fetched| fetched.object)),
    }
}
