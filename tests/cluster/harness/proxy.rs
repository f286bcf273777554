//! A proxy on loopback between one client and the API server, which fails requests as a test tells it to.

use super::world::{RUNTIME, User, World};
use bylaw::sandbox::{self, Access};
use bytes::Bytes;
use futures_util::StreamExt;
use http::{Method, Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Close the connection without passing the request on.
    Drop,
    /// Pass the request on late.
    Delay(Duration),
    /// Accept the request and never answer.
    Hang,
    /// Pass the request on, then close the connection in place of the reply.
    LoseReply,
    /// Answer with this code. A watch gets its 410 as the API server sends it, in an event.
    Status(u16),
    /// Answer with this code, and a `Retry-After` of this many seconds.
    Pause(u16, u64),
    /// Open a watch, and end it with an error of this code.
    WatchError(u16),
}

/// A request, as a test sees it.
#[derive(Clone, Debug)]
pub struct Call {
    pub method: Method,
    pub path: String,
    pub query: String,
    /// The bearer token; empty if there is none.
    pub token: String,
}

impl Call {
    pub fn is_watch(&self) -> bool {
        self.query.split('&').any(|pair| matches!(pair, "watch=true" | "watch=1"))
    }

    pub fn is_write(&self) -> bool {
        self.method != Method::GET
    }

    /// Whether the path names this resource, such as `configmaps`.
    pub fn is_about(&self, plural: &str) -> bool {
        self.path.split('/').any(|segment| segment == plural)
    }
}

type Chooser = Box<dyn FnMut(&Call) -> Option<Fault> + Send>;
type Filter = Box<dyn Fn(&Call) -> bool + Send + Sync>;
type Error = Box<dyn std::error::Error + Send + Sync>;
type Body = UnsyncBoxBody<Bytes, Error>;

struct Shared {
    upstream: kube::Client,
    choose: Mutex<Chooser>,
    injected: Mutex<Vec<(Call, Fault)>>,
    held: watch::Sender<Filter>,
    connections: Mutex<JoinSet<()>>,
}

pub struct Proxy {
    /// Whom the API server takes the proxy's client for.
    pub user: User,
    /// Leads to the proxy.
    pub kubeconfig: PathBuf,
    shared: Arc<Shared>,
    listener: JoinHandle<()>,
}

impl World {
    /// A proxy that passes everything on until told otherwise. Use it with [`super::Launch::through`].
    pub fn proxy(&self) -> Proxy {
        let user = self.user(Access::Everything);
        let shared = Arc::new(Shared {
            upstream: RUNTIME.block_on(sandbox::client(&user.kubeconfig)).unwrap(),
            choose: Mutex::new(Box::new(|_| None)),
            injected: Mutex::default(),
            held: watch::Sender::new(Box::new(|_| false)),
            connections: Mutex::default(),
        });
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let kubeconfig = self.kubeconfig_for(&format!("http://{}", listener.local_addr().unwrap()));
        Proxy { user, kubeconfig, listener: RUNTIME.spawn(accept(listener, shared.clone())), shared }
    }

    /// Writes a kubeconfig with no credentials.
    pub fn kubeconfig_for(&self, server: &str) -> PathBuf {
        let path = self.folder.join(format!("{}.kubeconfig", super::world::next_number()));
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": server}}],
            "users": [{"name": "test", "user": {}}],
        });
        std::fs::write(&path, config.to_string()).unwrap();
        path
    }
}

impl Proxy {
    /// From now on, `choose` decides the fate of each new request.
    pub fn inject(&self, choose: impl FnMut(&Call) -> Option<Fault> + Send + 'static) {
        *self.shared.choose.lock().unwrap() = Box::new(choose);
    }

    /// Fails the next matching request, and no other.
    pub fn inject_once(&self, fault: Fault, matches: impl Fn(&Call) -> bool + Send + 'static) {
        let mut fault = Some(fault);
        self.inject(move |call| fault.take_if(|_| matches(call)));
    }

    /// Holds back the bodies of matching replies until [`Self::heal`], those of watches that are already open too.
    pub fn hold(&self, matches: impl Fn(&Call) -> bool + Send + Sync + 'static) {
        drop(self.shared.held.send_replace(Box::new(matches)));
    }

    /// Closes every open connection. What was held back is lost.
    pub fn cut(&self) {
        self.shared.connections.lock().unwrap().abort_all();
    }

    /// Ends [`Self::inject`] and [`Self::hold`].
    pub fn heal(&self) {
        self.inject(|_| None);
        self.hold(|_| false);
    }

    /// The faults so far.
    pub fn injected(&self) -> Vec<(Call, Fault)> {
        self.shared.injected.lock().unwrap().clone()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.listener.abort();
        self.cut();
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    while let Ok((stream, _)) = listener.accept().await {
        let _ = stream.set_nodelay(true);
        let for_requests = shared.clone();
        let service = hyper::service::service_fn(move |request| answer(for_requests.clone(), request));
        let connection = hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service);
        let mut connections = shared.connections.lock().unwrap();
        while connections.try_join_next().is_some() {}
        connections.spawn(async { drop(connection.await) });
    }
}

/// An error closes the connection.
async fn answer(shared: Arc<Shared>, request: Request<Incoming>) -> Result<Response<Body>, Error> {
    let (mut head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    let query = head.uri.query().unwrap_or_default().into();
    let token = head.headers.remove("authorization");
    let token = token.map(|value| value.to_str().unwrap().trim_start_matches("Bearer ").into()).unwrap_or_default();
    let call = Call { method: head.method.clone(), path: head.uri.path().into(), query, token };
    let fault = shared.choose.lock().unwrap()(&call);
    shared.injected.lock().unwrap().extend(fault.map(|fault| (call.clone(), fault)));
    match fault {
        Some(Fault::Drop) => return Err("dropped".into()),
        Some(Fault::Hang) => std::future::pending().await,
        Some(Fault::Delay(delay)) => tokio::time::sleep(delay).await,
        Some(Fault::Status(410)) if call.is_watch() => return Ok(watch_error(410)),
        Some(Fault::WatchError(code)) => return Ok(watch_error(code)),
        Some(Fault::Status(code)) => return Ok(json_reply(code, (code == 429).then_some(1), &status(code))),
        Some(Fault::Pause(code, seconds)) => return Ok(json_reply(code, Some(seconds), &status(code))),
        Some(Fault::LoseReply) | None => {}
    }
    head.headers.remove("host");
    let reply = shared.upstream.send(Request::from_parts(head, body.into())).await?;
    if fault == Some(Fault::LoseReply) {
        return Err("lost".into());
    }
    Ok(reply.map(|body| {
        let frames = BodyStream::new(body).then(move |frame| {
            let (mut held, call) = (shared.held.subscribe(), call.clone());
            async move {
                held.wait_for(|held| !held(&call)).await?;
                Ok(frame?)
            }
        });
        StreamBody::new(frames).boxed_unsync()
    }))
}

fn status(code: u16) -> Value {
    let reason = match code {
        410 => "Expired",
        429 => "TooManyRequests",
        503 => "ServiceUnavailable",
        _ => "InternalError",
    };
    json!({
        "apiVersion": "v1", "kind": "Status", "metadata": {},
        "status": "Failure", "code": code, "reason": reason, "message": "injected by the test",
    })
}

fn watch_error(code: u16) -> Response<Body> {
    json_reply(200, None, &json!({"type": "ERROR", "object": status(code)}))
}

fn json_reply(code: u16, retry_after: Option<u64>, body: &Value) -> Response<Body> {
    let mut response = Response::builder().status(code).header("content-type", "application/json");
    if let Some(seconds) = retry_after {
        response = response.header("retry-after", seconds);
    }
    response.body(Full::from(format!("{body}\n")).map_err(Error::from).boxed_unsync()).unwrap()
}
