//! Requests about one object, each with a deadline.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE};
use http_body_util::BodyExt;
use kube::client::Body;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::{counter::Counter, family::Family};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use tower::ServiceExt;

use super::connect::{self, Answer, Transport, root_cause};
use super::discovery::Discovery;
use super::head::Head;
use super::{Backoff, ConnectError, Connection, Fence};
use crate::object::{Failure, FailureKind, Fetched, MANAGER, Request, Resource, Verb};

pub(super) const JSON: &str = "application/json";
const MERGE_PATCH: &str = "application/merge-patch+json";

#[derive(Clone)]
pub struct Client {
    pub(super) shared: Arc<Shared>,
    dry_run: bool,
    fence: Option<Fence>,
}

pub(super) struct Shared {
    http: Transport,
    default_namespace: String,
    pub timeout: Duration,
    pub discovery: Discovery,
    requests: Family<RequestLabels, Counter>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
pub struct RequestLabels {
    verb: &'static str,
    /// 0 for a request that got no answer.
    code: u16,
}

/// One HTTP request.
pub(super) struct Call<'a> {
    /// As RBAC and the audit log name it.
    pub verb: &'static str,
    pub method: Method,
    pub path: String,
    pub accept: &'static str,
    pub body: Option<(&'static str, &'a Value)>,
}

impl Call<'_> {
    pub fn get(verb: &'static str, path: String) -> Self {
        Call { verb, method: Method::GET, path, accept: JSON, body: None }
    }
}

/// An object as the server sent it.
pub struct Reply(Bytes);

impl Reply {
    /// Its `resourceVersion`, which costs far less than reading it.
    pub fn version(&self) -> Option<u64> {
        Head::of(std::str::from_utf8(&self.0).ok()?).ok()?.resource_version.parse().ok()
    }

    pub fn read(&self) -> Result<Fetched, Failure> {
        Ok(Fetched::new(serde_json::from_slice(&self.0).map_err(unreadable)?))
    }
}

/// Percent-encodes all that could end a path's segment or a query's value.
pub(super) fn escape(text: &str, into: &mut String) {
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~:".contains(&byte) {
            into.push(byte.into());
        } else {
            let _ = write!(into, "%{byte:02X}");
        }
    }
}

pub(super) fn api_path(api_version: &str) -> String {
    [if api_version.contains('/') { "/apis/" } else { "/api/" }, api_version].concat()
}

pub(super) fn collection_path(resource: &Resource, namespace: &str) -> String {
    let mut path = api_path(&resource.kind.api_version);
    if resource.namespaced && !namespace.is_empty() {
        path.push_str("/namespaces/");
        escape(namespace, &mut path);
    }
    path + "/" + &resource.plural
}

pub(super) fn broken(error: &dyn std::error::Error) -> Failure {
    Failure::new(FailureKind::Transient, format!("the connection to the API server failed: {}", root_cause(error)))
}

/// The message gives only a position, since the text may be a Secret.
pub(super) fn unreadable(error: serde_json::Error) -> Failure {
    let message = format!("the API server's answer cannot be read, at column {}", error.column());
    Failure::new(FailureKind::Transient, message)
}

impl Client {
    /// Connects, and makes sure that a server answers.
    pub async fn connect(connection: &Connection) -> Result<Client, ConnectError> {
        let config = connection.config().await?;
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let default_namespace = config.default_namespace.clone();
        let http = connect::transport(config).map_err(|error| ConnectError::Config(error.to_string()))?;
        let (timeout, discovery, requests) = (connection.request_timeout, Discovery::default(), Family::default());
        let client = Client {
            shared: Arc::new(Shared { http, default_namespace, timeout, discovery, requests }),
            dry_run: false,
            fence: None,
        };
        let (mut backoff, give_up) = (Backoff::up_to(Duration::from_secs(1)), Instant::now() + Duration::from_secs(1));
        loop {
            match client.fetch(Call::get("get", "/version".into())).await {
                Err(failure) if failure.kind == FailureKind::Transient && Instant::now() < give_up => {
                    backoff.wait().await
                }
                Err(failure) if !failure.answered || failure.message == "Unauthorized" => {
                    let cause = failure.message.trim_start_matches("the connection to the API server failed: ").into();
                    return Err(ConnectError::Unreachable { server, cause });
                }
                _ => return Ok(client),
            }
        }
    }

    /// The namespace of the kubeconfig's context, or of the pod.
    pub fn default_namespace(&self) -> &str {
        &self.shared.default_namespace
    }

    /// A client whose writes the server checks and answers, but does not store.
    pub fn dry_run(&self) -> Client {
        Client { dry_run: true, ..self.clone() }
    }

    /// A client that writes only while the fence is open.
    pub fn behind(&self, fence: Fence) -> Client {
        Client { fence: Some(fence), ..self.clone() }
    }

    /// Counts every request.
    pub fn requests(&self) -> &Family<RequestLabels, Counter> {
        &self.shared.requests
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
        let dry_run = self.dry_run || matches!(verb, Verb::DryRunCreate(_));
        let options;
        let (label, method, body) = match verb {
            Verb::Get => ("get", Method::GET, None),
            Verb::Apply(body) => ("apply", Method::PATCH, Some(("application/apply-patch+yaml", body))),
            Verb::Patch(body) | Verb::PatchStatus(body) => ("patch", Method::PATCH, Some((MERGE_PATCH, body))),
            Verb::Create(body) | Verb::DryRunCreate(body) => ("create", Method::POST, Some((JSON, body))),
            Verb::Replace(body) => ("update", Method::PUT, Some((JSON, body))),
            Verb::Delete { uid, version } => {
                // The server ignores the query of a delete that has a body.
                options = json!({
                    "preconditions": {"uid": uid, "resourceVersion": version},
                    "propagationPolicy": "Background",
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
            if self.fence.as_ref().is_some_and(|fence| !fence.is_open()) {
                return Err(Failure::new(FailureKind::Transient, "this replica does not hold the Lease"));
            }
            let when = |holds: bool, text| if holds { text } else { "" };
            let status = when(matches!(verb, Verb::PatchStatus(_)), "/status");
            let force = when(matches!(verb, Verb::Apply(_)), "&force=true");
            path.extend([status, "?fieldManager=", MANAGER, force, when(dry_run, "&dryRun=All")]);
        }
        let reply = self.fetch(Call { verb: label, method, path, accept: JSON, body }).await;
        reply.map(Reply).map_err(|failure| self.explain_missing(resource, failure))
    }

    /// The whole body of a successful answer.
    pub(super) async fn fetch(&self, call: Call<'_>) -> Result<Bytes, Failure> {
        let deadline = Instant::now() + self.shared.timeout;
        self.collect(self.open(call, deadline).await?, deadline).await
    }

    async fn collect(&self, body: Answer, deadline: Instant) -> Result<Bytes, Failure> {
        let body = timeout_at(deadline, body.collect()).await.map_err(|_| self.late())?;
        Ok(body.map_err(|error| broken(&*error))?.to_bytes())
    }

    fn late(&self) -> Failure {
        Failure::new(FailureKind::Transient, format!("the API server did not answer in {:?}", self.shared.timeout))
    }

    /// The body of a successful answer, yet to be read.
    pub(super) async fn open(&self, call: Call<'_>, deadline: Instant) -> Result<Answer, Failure> {
        let mut request = http::Request::builder().method(call.method).uri(&call.path).header(ACCEPT, call.accept);
        let mut body = Body::empty();
        if let Some((content_type, value)) = call.body {
            request = request.header(CONTENT_TYPE, content_type);
            body = crate::object::json::to_yaml_safe_bytes(value).into();
        }
        let request = request.body(body).map_err(|error| Failure::new(FailureKind::Invalid, error.to_string()))?;
        let answer = match timeout_at(deadline, self.shared.http.clone().oneshot(request)).await {
            Ok(answer) => answer.map_err(|error| broken(&*error)),
            Err(_) => Err(self.late()),
        };
        let code = answer.as_ref().map_or(0, |answer| answer.status().as_u16());
        self.shared.requests.get_or_create(&RequestLabels { verb: call.verb, code }).inc();
        tracing::debug!(verb = call.verb, path = call.path, code, "request");
        let body = answer?.into_body();
        if (200..300).contains(&code) {
            return Ok(body);
        }
        let status: Value = serde_json::from_slice(&self.collect(body, deadline).await?).unwrap_or_default();
        let mut failure = Failure::from_status(code, &status);
        // The server names an object that is not there, but not a resource.
        if code == 404 && status["details"]["name"].is_null() {
            failure.kind = FailureKind::KindMissing;
        }
        Err(failure)
    }
}
