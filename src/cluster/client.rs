//! A handle on one cluster, through which objects are read, written, listed and watched.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Method;
use prometheus_client::metrics::{counter::Counter, family::Family};
use serde_json::json;
use tokio::time::Instant;

use super::api::{Api, Call, JSON, Manner, RequestLabels};
use super::connect::{ConnectError, Connection, Endpoint};
use super::credential::Credential;
use super::discovery::Discovery;
use super::error::unreadable;
use super::fence::Fence;
use super::greeting::greet;
use super::head::Head;
use super::list::{Item, Lister};
use super::liveness::Pulse;
use super::path::{collection_path, escape};
use super::reflector::{Listing, Reflector, Signal};
use super::scope::Scope;
use super::served::Catalog;
use super::version::{Feature, OLDEST_TRIED, Version};
use crate::kinds::Kind;
use crate::object::{Failure, FailureKind, Fetched, MANAGER, Object, Request, Resource, Served, Verb};

const MERGE_PATCH: &str = "application/merge-patch+json";

#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    api: Api,
    dry_run: bool,
}

struct Shared {
    discovery: Discovery,
    catalog: Catalog,
    default_namespace: String,
    version: Option<Version>,
}

/// An object as the server sent it.
pub struct Reply(Bytes);

impl Reply {
    /// Its `resourceVersion`, which costs far less than reading it.
    pub fn version(&self) -> Option<u64> {
        Head::of(std::str::from_utf8(&self.0).ok()?).ok()?.resource_version.parse().ok()
    }

    pub fn read(&self) -> Result<Fetched, Failure> {
        self.whole().map(Fetched::new)
    }

    /// With the metadata that an [`Object`] leaves out.
    pub(crate) fn whole(&self) -> Result<serde_json::Value, Failure> {
        serde_json::from_slice(&self.0).map_err(unreadable)
    }
}

impl Client {
    /// Connects, and makes sure that a server answers.
    pub async fn connect(connection: &Connection) -> Result<Client, ConnectError> {
        let Endpoint { server, default_namespace, source, loaded } = connection.endpoint().await?;
        let api = Api::new(Credential::new(source, loaded), connection.request_timeout);
        let version = greet(&api).await.map_err(|cause| ConnectError::Unreachable { server, cause })?;
        let (discovery, catalog) = Default::default();
        let shared = Arc::new(Shared { discovery, catalog, default_namespace, version });
        Ok(Client { shared, api, dry_run: false })
    }

    /// The namespace of the kubeconfig's context, or of the pod.
    pub fn default_namespace(&self) -> &str {
        &self.shared.default_namespace
    }

    /// A warning, if the cluster is older than any on which every feature has been tried.
    pub(crate) fn age_warning(&self) -> Option<String> {
        let version = self.shared.version.filter(|version| *version < OLDEST_TRIED)?;
        Some(format!("Kubernetes {version} is older than {OLDEST_TRIED}, so some features may be missing"))
    }

    /// Why the cluster cannot give a feature, if it is known that it cannot.
    pub(crate) fn lacks(&self, feature: Feature) -> Option<String> {
        self.shared.version?.lacks(feature)
    }

    /// A client whose writes the server checks and answers, but does not store.
    pub fn dry_run(&self) -> Client {
        Client { dry_run: true, ..self.clone() }
    }

    /// A client that writes only while the fence is open.
    pub fn behind(&self, fence: Fence) -> Client {
        self.with(|api| api.fence = Some(fence))
    }

    /// A client that meets passing refusals in this manner.
    pub(crate) fn in_manner(&self, manner: Manner) -> Client {
        self.with(|api| api.manner = manner)
    }

    /// A client for names that may hold a Secret's value, which keeps its paths out of the log.
    pub(crate) fn discreet(&self) -> Client {
        self.with(|api| api.logs_paths = false)
    }

    fn with(&self, change: impl FnOnce(&mut Api)) -> Client {
        let mut client = self.clone();
        change(&mut client.api);
        client
    }

    /// What is left of a pause that the server asked of requests for a resource in a namespace.
    pub(super) fn pause_left(&self, resource: &Resource, namespace: &str) -> Duration {
        let until = self.api.paused_until(&collection_path(resource, namespace));
        until.map_or(Duration::ZERO, |until| until.saturating_duration_since(Instant::now()))
    }

    /// Has every watch list again, since the cluster has gone back in time.
    pub(super) fn note_rewind(&self) {
        self.api.rewinds().send_replace(());
    }

    /// Counts every request.
    pub fn requests(&self) -> &Family<RequestLabels, Counter> {
        self.api.requests()
    }

    pub async fn send(&self, request: Request<'_>) -> Result<Fetched, Failure> {
        self.exchange(request).await?.read()
    }

    /// Like [`Client::send`], but leaves the reply unread.
    pub async fn exchange(&self, Request { resource, name, verb }: Request<'_>) -> Result<Reply, Failure> {
        // Stamps and records give names, and others can edit those.
        if [name.namespace(), name.name()].iter().any(|part| matches!(*part, "." | "..")) || name.name().is_empty() {
            return Err(Failure::new(FailureKind::NotFound, format!("no object can have the name `{name}`")));
        }
        let dry_run = self.dry_run || matches!(verb, Verb::DryRunCreate(_) | Verb::DryRunPatch(_));
        let options;
        let (label, method, body) = match verb {
            Verb::Get => ("get", Method::GET, None),
            Verb::Apply(body) | Verb::ApplyAs { body, .. } => {
                ("apply", Method::PATCH, Some(("application/apply-patch+yaml", body)))
            }
            Verb::Patch(body) | Verb::PatchStatus(body) | Verb::DryRunPatch(body) => {
                ("patch", Method::PATCH, Some((MERGE_PATCH, body)))
            }
            Verb::Create(body) | Verb::DryRunCreate(body) => ("create", Method::POST, Some((JSON, body))),
            Verb::Replace(body) => ("update", Method::PUT, Some((JSON, body))),
            Verb::Delete { uid, version } | Verb::DeleteOrphaning { uid, version } => {
                // The server ignores the query of a delete that has a body.
                options = json!({
                    "preconditions": {"uid": uid, "resourceVersion": version},
                    "propagationPolicy": if matches!(verb, Verb::Delete { .. }) { "Background" } else { "Orphan" },
                    "dryRun": dry_run.then_some(["All"]),
                });
                ("delete", Method::DELETE, Some((JSON, &options)))
            }
        };
        let mut path = collection_path(resource, name.namespace());
        if method != Method::POST {
            path.push('/');
            escape(name.name(), &mut path);
        }
        if method != Method::GET {
            let when = |holds: bool, text| if holds { text } else { "" };
            let status = when(matches!(verb, Verb::PatchStatus(_)), "/status");
            let (manager, force) = match verb {
                Verb::ApplyAs { manager, force, .. } => (manager, force),
                _ => (MANAGER, matches!(verb, Verb::Apply(_))),
            };
            // Otherwise the server parses the body twice, for warnings that nobody reads.
            path.extend([status, "?fieldValidation=Ignore&fieldManager="]);
            escape(manager, &mut path);
            path.extend([when(force, "&force=true"), when(dry_run, "&dryRun=All")]);
        }
        let reply = self.api.fetch(Call { verb: label, method, path, accept: JSON, body }).await;
        reply
            .map(Reply)
            .map_err(|error| self.shared.discovery.explain_missing(resource, self.explain_age(error.into())))
    }

    /// An old server's refusal to create a Service reads like a passing fault of ours.
    fn explain_age(&self, failure: Failure) -> Failure {
        match self.lacks(Feature::ServiceByApply) {
            Some(message) if failure.message.starts_with("resourceVersion should not be set") => {
                Failure { kind: FailureKind::Invalid, message, ..failure }
            }
            _ => failure,
        }
    }

    /// How the cluster serves a kind. Only the first call for a kind makes a request.
    pub async fn resource(&self, kind: &Kind) -> Result<Arc<Resource>, Failure> {
        match self.shared.discovery.known(kind) {
            Some(resource) => Ok(resource),
            None => Box::pin(self.shared.discovery.discover(&self.api, kind)).await,
        }
    }

    pub(crate) async fn served(&self) -> Result<Arc<Served>, Failure> {
        self.shared.catalog.get(&self.api).await
    }

    /// Whether a kind that was discovered can be watched. One that cannot is polled.
    pub(crate) fn can_watch(&self, kind: &Kind) -> bool {
        self.shared.discovery.can_watch(kind)
    }

    /// Makes the next [`Client::resource`] ask again.
    pub fn forget(&self, kind: &Kind) {
        self.shared.discovery.forget(kind);
    }

    pub async fn list(&self, scope: &Scope) -> Result<Vec<Arc<Object>>, Failure> {
        let mut objects = Vec::new();
        self.pages(scope, |_, items| objects.extend(items.iter().filter_map(Item::object))).await?;
        Ok(objects)
    }

    /// Gives each page with the list's version, and returns the position to watch from.
    pub async fn pages(&self, scope: &Scope, take: impl FnMut(u64, &[Item])) -> Result<String, Failure> {
        self.lister(scope).pages(take).await
    }

    /// Whether there is any object, and the position to watch from.
    pub async fn peek(&self, scope: &Scope) -> Result<(bool, String), Failure> {
        self.lister(scope).peek().await.map(|peek| (!peek.is_empty, peek.position))
    }

    /// Whether the scope holds no object.
    pub(crate) async fn is_empty(&self, scope: &Scope) -> Result<bool, Failure> {
        Ok(self.lister(scope).peek().await?.is_empty)
    }

    /// Lists and watches a scope for ever. Without `with_list`, lists have no pages, and only changes are told.
    pub async fn follow(&self, scope: &Scope, with_list: bool, sink: impl FnMut(Signal)) {
        let listing = if with_list { Listing::Objects } else { Listing::PositionOnly };
        self.reflect(scope, listing, &Pulse::default(), sink).await;
    }

    /// Lists and watches a scope for ever.
    pub(super) async fn reflect(&self, scope: &Scope, listing: Listing, pulse: &Pulse, sink: impl FnMut(Signal)) {
        Reflector::new(self.lister(scope), listing, pulse, sink).run().await;
    }

    fn lister<'a>(&'a self, scope: &'a Scope) -> Lister<'a> {
        Lister { api: &self.api, discovery: &self.shared.discovery, scope }
    }
}
