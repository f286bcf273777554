//! Sending one HTTP request to the API server. Every request passes here, has a deadline, and is counted.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE};
use http_body_util::BodyExt;
use kube::client::Body;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::{counter::Counter, family::Family};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use tower::ServiceExt;

use super::connect::{Answer, Transport};
use super::error::RequestError;
use crate::object::{Failure, FailureKind};

pub(super) const JSON: &str = "application/json";

pub(super) struct Api {
    transport: Transport,
    timeout: Duration,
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

impl Api {
    pub fn new(transport: Transport, timeout: Duration) -> Api {
        Api { transport, timeout, requests: Family::default() }
    }

    /// How long the server may take to answer.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn requests(&self) -> &Family<RequestLabels, Counter> {
        &self.requests
    }

    /// The whole body of a successful answer.
    pub async fn fetch(&self, call: Call<'_>) -> Result<Bytes, RequestError> {
        let deadline = Instant::now() + self.timeout;
        self.collect(self.open(call, deadline).await?, deadline).await
    }

    async fn collect(&self, body: Answer, deadline: Instant) -> Result<Bytes, RequestError> {
        let body = timeout_at(deadline, body.collect()).await.map_err(|_| RequestError::Timeout(self.timeout))?;
        Ok(body.map_err(|error| RequestError::connection(&*error))?.to_bytes())
    }

    /// The body of a successful answer, yet to be read.
    pub async fn open(&self, call: Call<'_>, deadline: Instant) -> Result<Answer, RequestError> {
        let mut request = http::Request::builder().method(call.method).uri(&call.path).header(ACCEPT, call.accept);
        let mut body = Body::empty();
        if let Some((content_type, value)) = call.body {
            request = request.header(CONTENT_TYPE, content_type);
            body = crate::object::json::to_yaml_safe_bytes(value).into();
        }
        let request = request
            .body(body)
            .map_err(|error| RequestError::Rejected(Failure::new(FailureKind::Invalid, error.to_string())))?;
        let answer = match timeout_at(deadline, self.transport.clone().oneshot(request)).await {
            Ok(answer) => answer.map_err(|error| RequestError::connection(&*error)),
            Err(_) => Err(RequestError::Timeout(self.timeout)),
        };
        let code = answer.as_ref().map_or(0, |answer| answer.status().as_u16());
        self.requests.get_or_create(&RequestLabels { verb: call.verb, code }).inc();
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
        Err(RequestError::Rejected(failure))
    }
}
