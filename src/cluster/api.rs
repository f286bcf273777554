//! Sending one HTTP request to the API server. Every request passes here, has a deadline, and is counted.
//!
//! It is sent again only where the server has plainly not acted on it: after a pause that the server asked for, with a
//! renewed credential, and while a 403 may be a passing one. All other retries are the caller's to decide.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER};
use http_body_util::BodyExt;
use kube::client::Body;
use parking_lot::Mutex;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::{counter::Counter, family::Family};
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tower::ServiceExt;

use super::backoff::Backoff;
use super::credential::Credential;
use super::denials::{Denials, is_by_admission};
use super::error::RequestError;
use super::fence::Fence;
use super::pauses::{self, Extent, Pause, Pauses};
use super::transport::{Answer, Shareable, Transport};
use crate::object::{Failure, FailureKind};

pub(super) const JSON: &str = "application/json";

/// How long one request waits, in all, for pauses to end.
const MAX_WAIT: Duration = Duration::from_secs(15);
const MAX_COURTESY_WAIT: Duration = Duration::from_secs(2);

/// Clones share their connections, and what the server has told them.
#[derive(Clone)]
pub(super) struct Api {
    shared: Arc<Shared>,
    pub manner: Manner,
    /// Must be open for each write.
    pub fence: Option<Fence>,
    /// Whether the log may show paths.
    pub logs_paths: bool,
}

struct Shared {
    credential: Arc<Credential>,
    timeout: Duration,
    requests: Family<RequestLabels, Counter>,
    read_pauses: Mutex<Pauses>,
    write_pauses: Mutex<Pauses>,
    denials: Mutex<Denials>,
    rewinds: watch::Sender<()>,
}

/// How long a request holds out against refusals that may pass.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Manner {
    /// It waits for pauses, and takes a 403 at its word, since someone waits for the answer.
    Prompt,
    /// It waits for pauses, and believes a 403 only once that has lasted.
    Persistent,
    /// It waits for short pauses only, since it can be dropped.
    Courtesy,
    /// It is never held back, since its caller has a deadline to weigh a pause against.
    Urgent,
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

    /// The path without its query.
    fn target(&self) -> &str {
        self.path.split_once('?').map_or(&self.path, |(target, _)| target)
    }

    /// The target without an object's name and subresource.
    fn collection(&self) -> &str {
        match self.verb {
            "list" | "watch" | "create" => self.target(),
            _ => self.target().trim_end_matches("/status").rsplit_once('/').map_or("", |(collection, _)| collection),
        }
    }
}

/// A successful answer, yet to be read.
pub(super) struct Opened {
    pub body: Answer,
    /// When the request that it answers was sent.
    pub sent: Instant,
}

/// An answer other than success.
struct Refusal {
    code: u16,
    failure: Failure,
    pause: Option<Duration>,
}

impl Api {
    pub fn new(credential: Arc<Credential>, timeout: Duration) -> Api {
        let (requests, read_pauses, write_pauses, denials, rewinds) = Default::default();
        let shared = Shared { credential, timeout, requests, read_pauses, write_pauses, denials, rewinds };
        Api { shared: Arc::new(shared), manner: Manner::Prompt, fence: None, logs_paths: true }
    }

    /// How long the server may take to answer.
    pub fn timeout(&self) -> Duration {
        self.shared.timeout
    }

    pub fn requests(&self) -> &Family<RequestLabels, Counter> {
        &self.shared.requests
    }

    /// Tells every watch when the cluster is found to have gone back in time.
    pub fn rewinds(&self) -> &watch::Sender<()> {
        &self.shared.rewinds
    }

    /// When the pauses that were asked of a collection's requests end.
    pub fn paused_until(&self, collection: &str) -> Option<Instant> {
        let Shared { read_pauses, write_pauses, .. } = &*self.shared;
        [read_pauses, write_pauses].iter().filter_map(|pauses| pauses.lock().end_within(collection)).max()
    }

    /// The whole body of a successful answer.
    pub async fn fetch(&self, call: Call<'_>) -> Result<Bytes, RequestError> {
        let Opened { body, sent } = self.open(&call).await?;
        self.collect(body, sent).await
    }

    async fn collect(&self, body: Answer, sent: Instant) -> Result<Bytes, RequestError> {
        let body = timeout_at(sent + self.timeout(), body.collect()).await;
        let body = body.map_err(|_| RequestError::Timeout(self.timeout()))?;
        Ok(body.map_err(|error| RequestError::connection(&*error))?.to_bytes())
    }

    pub async fn open(&self, call: &Call<'_>) -> Result<Opened, RequestError> {
        let Shared { credential, denials, read_pauses, write_pauses, .. } = &*self.shared;
        let pauses = if call.method == Method::GET { read_pauses } else { write_pauses };
        let give_up = Instant::now() + if self.manner == Manner::Courtesy { MAX_COURTESY_WAIT } else { MAX_WAIT };
        let (mut backoff, mut is_renewed) = (Backoff::up_to(Duration::from_secs(1)), false);
        let mut denied_since = None;
        loop {
            let pause = if self.manner == Manner::Urgent { None } else { pauses.lock().admit(call.target()) };
            match pause {
                Some(pause) if pause.until > give_up => return Err(RequestError::Busy(pause.failure)),
                Some(pause) => {
                    sleep_until(pause.until).await;
                    continue;
                }
                None => {}
            }
            let (transport, generation) = credential.transport();
            let answer = self.send(transport, call).await;
            let is_rejected = match &answer {
                Ok(answer) => answer.as_ref().is_err_and(|refusal| refusal.code == 401),
                Err(error) => error.is_tls_alert(),
            };
            if is_rejected && !std::mem::replace(&mut is_renewed, true) {
                let renewal = timeout(self.timeout(), credential.renew(generation));
                if Box::pin(renewal).await == Ok(true) {
                    continue;
                }
            }
            let is_denied = matches!(&answer, Ok(Err(refusal)) if refusal.is_denial());
            if !is_denied {
                denied_since = None;
                denials.lock().not_denied(call.verb, call.collection());
            }
            let Refusal { code, failure, pause } = match answer? {
                Ok(opened) if self.manner == Manner::Urgent => return Ok(opened),
                Ok(opened) => {
                    pauses.lock().succeeded();
                    return Ok(opened);
                }
                Err(refusal) => refusal,
            };
            if let Some(pause) = pause {
                self.note_pause(pauses, call, pause, &failure);
                // After any other error a write may have been stored, so its caller must look first.
                if matches!(code, 429 | 503) && self.manner != Manner::Urgent {
                    continue;
                }
            }
            if is_denied && self.manner == Manner::Persistent {
                let since = *denied_since.get_or_insert_with(Instant::now);
                if !denials.lock().is_believed(call.verb, call.collection(), since) {
                    backoff.wait().await;
                    continue;
                }
            }
            return Err(RequestError::refused(code, failure));
        }
    }

    fn note_pause(&self, pauses: &Mutex<Pauses>, call: &Call, length: Duration, failure: &Failure) {
        // Leases have a share of the server to themselves.
        let is_own = self.manner == Manner::Urgent || is_by_admission(&failure.message);
        let pause = Pause { until: Instant::now() + length, failure: failure.clone() };
        pauses.lock().refused(call.target(), pause, if is_own { Extent::Path } else { Extent::MaybeServer });
    }

    /// Sends a request once. The outer error is for one that got no answer.
    async fn send(&self, transport: Transport, call: &Call<'_>) -> Result<Result<Opened, Refusal>, RequestError> {
        let unsent = |kind, message| RequestError::Rejected(Failure::new(kind, message));
        if call.method != Method::GET && self.fence.as_ref().is_some_and(|fence| !fence.is_open()) {
            return Err(unsent(FailureKind::Transient, "this replica does not hold the Lease".into()));
        }
        let mut request = http::Request::builder().method(&call.method).uri(&call.path).header(ACCEPT, call.accept);
        if matches!(call.verb, "list" | "watch") {
            request = request.extension(Shareable);
        }
        let mut body = Body::empty();
        if let Some((content_type, value)) = call.body {
            request = request.header(CONTENT_TYPE, content_type);
            body = crate::object::json::to_yaml_safe_bytes(value).into();
        }
        let request = request.body(body).map_err(|error| unsent(FailureKind::Invalid, error.to_string()))?;
        let sent = Instant::now();
        let answer = match timeout_at(sent + self.timeout(), transport.oneshot(request)).await {
            Ok(answer) => answer.map_err(|error| RequestError::connection(&*error)),
            Err(_) => Err(RequestError::Timeout(self.timeout())),
        };
        let code = answer.as_ref().map_or(0, |answer| answer.status().as_u16());
        self.requests().get_or_create(&RequestLabels { verb: call.verb, code }).inc();
        let path = if self.logs_paths { &call.path } else { "(withheld)" };
        tracing::debug!(verb = call.verb, path, code, "request");
        let answer = answer?;
        if (200..300).contains(&code) {
            return Ok(Ok(Opened { body: answer.into_body(), sent }));
        }
        let retry_after = answer.headers().get(RETRY_AFTER).cloned();
        let status: Value = serde_json::from_slice(&self.collect(answer.into_body(), sent).await?).unwrap_or_default();
        let mut failure = Failure::from_status(code, &status);
        // The server names an object that is not there, but not a resource.
        if code == 404 && status["details"]["name"].is_null() {
            failure.kind = FailureKind::KindMissing;
        }
        let pause = pauses::asked_for(code, retry_after.as_ref().and_then(|value| value.to_str().ok()), &status);
        Ok(Err(Refusal { code, failure, pause }))
    }
}

impl Refusal {
    /// Whether it is a 403 that a server which is starting might give.
    fn is_denial(&self) -> bool {
        self.failure.kind == FailureKind::Forbidden && !is_by_admission(&self.failure.message)
    }
}
