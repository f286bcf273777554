//! Giving each request its URL, its credential and a connection.
//!
//! A request has an HTTP/1.1 connection to itself, which is the cheapest, and takes nothing else with it if it dies. But
//! there is a watch for each kind in each namespace, so beyond the first few, lists and watches share HTTP/2 connections.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use http::header::{HeaderValue, USER_AGENT};
use http::{Request, Response};
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use hyper::body::Incoming;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::Config;
use kube::client::{Body, ConfigExt};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder};

use super::dial::{Connector, Dialer};
use super::multiplex::Multiplexer;

pub(crate) type Answer = UnsyncBoxBody<Bytes, BoxError>;
pub(crate) type Transport = BoxCloneSyncService<Request<Body>, Response<Answer>, BoxError>;

/// How many lists and watches have a connection to themselves, where the rest can share.
const UNSHARED: usize = 32;

/// Marks a list or a watch, in a request's extensions.
#[derive(Clone)]
pub(super) struct Shareable;

struct Connections {
    unshared: Client<Connector, Body>,
    shared: Multiplexer,
}

/// kube's own layers, without its task in between or its retries, which are the queue's to decide.
pub(super) fn transport(mut config: Config, dialer: &Dialer) -> Result<Transport, kube::Error> {
    config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("bylaw/", env!("CARGO_PKG_VERSION")))));
    let unshared = Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        // Less than the 90 s after which the server closes an idle connection.
        .pool_idle_timeout(Duration::from_secs(80))
        .http1_max_buf_size(32 * 1024)
        .build(dialer.offering(&["http/1.1"]));
    let shared = Multiplexer::new(dialer.offering(&["h2", "http/1.1"]));
    let connections = Arc::new(Connections { unshared, shared });
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service_fn(move |request| connections.clone().send(request));
    Ok(Transport::new(service))
}

impl Connections {
    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Response<Answer>, BoxError> {
        let (head, body) = request.into_parts();
        let slot = match head.extensions.get::<Shareable>().map(|_| Slot::take(UNSHARED)) {
            None => None,
            Some(Some(slot)) => Some(slot),
            Some(None) => match Box::pin(self.shared.send(&head)).await? {
                Some((response, stream)) => return Ok(holding(response, stream)),
                None => Some(Slot::take_while_files_last()?),
            },
        };
        Ok(holding(self.unshared.request(Request::from_parts(head, body)).await?, slot))
    }
}

/// Keeps a value for as long as the answer is read.
fn holding(response: Response<Incoming>, held: impl Send + 'static) -> Response<Answer> {
    let keep = move |error| {
        let _held = &held;
        BoxError::from(error)
    };
    response.map(|body| body.map_err(keep).boxed_unsync())
}

/// How many [`Slot`]s there are. Open files are limited for the process, and a renewed credential has new connections.
static SLOTS: AtomicUsize = AtomicUsize::new(0);

/// The right of a list or a watch to a connection of its own.
struct Slot;

impl Slot {
    fn take(limit: usize) -> Option<Slot> {
        let taken =
            SLOTS.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |slots| (slots < limit).then(|| slots + 1));
        taken.ok().map(|_| Slot)
    }

    /// Some files are left for writes, the Lease, the probes and the rules.
    fn take_while_files_last() -> Result<Slot, String> {
        static FILES: LazyLock<usize> = LazyLock::new(raise_file_limit);
        Slot::take(*FILES - (*FILES / 2).min(128)).ok_or_else(|| {
            format!("without HTTP/2 each watch needs an open file, and the limit of {} is too low: raise it", *FILES)
        })
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        SLOTS.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Raises the soft limit on open files to the hard one, as Go programs do, and gives the limit that holds.
fn raise_file_limit() -> usize {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let limit = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).map_or(current, |()| maximum);
    limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
}
